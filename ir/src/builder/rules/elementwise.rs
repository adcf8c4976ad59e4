//! Rules for the ops that work element by element.

use super::{Outcome, guards};
use crate::builder::{Result, Val};
use crate::{ElementType, Elementwise, Number, ensure};

pub(super) fn map<'b>(function: Elementwise, operands: &[Val<'b>]) -> Result<Outcome<'b>> {
    let element = guards::same_element(operands[0], operands[operands.len() - 1])?;
    ensure!(
        function.accepts(element),
        "{} is not defined for {element}",
        function.mnemonic()
    );
    let extents = guards::same_shape(operands, "the operands")?;
    Ok(Outcome::Tensor(
        if function.is_comparison() {
            ElementType::Bool
        } else {
            element
        },
        extents,
    ))
}

pub(super) fn cast(x: Val, to: ElementType) -> Result<Outcome> {
    Ok(if x.element()? == to {
        Outcome::Same(x)
    } else {
        Outcome::Tensor(to, x.dims()?)
    })
}

pub(super) fn bitcast(x: Val, to: ElementType) -> Result<Outcome> {
    ensure!(
        x.element()?.bits() == to.bits(),
        "{} and {to} differ in width",
        x.element()?
    );
    cast(x, to)
}

pub(super) fn select<'b>(
    condition: Val<'b>,
    if_true: Val<'b>,
    if_false: Val<'b>,
) -> Result<Outcome<'b>> {
    ensure!(
        condition.element()? == ElementType::Bool,
        "the condition must be boolean, not {}",
        condition.ty()
    );
    let element = guards::same_element(if_true, if_false)?;
    let extents = guards::same_shape(
        &[condition, if_true, if_false],
        "the condition and the arms",
    )?;
    Ok(match condition.as_uniform() {
        Some(Number::Int(0)) => Outcome::Same(if_false),
        Some(_) => Outcome::Same(if_true),
        None if if_true == if_false => Outcome::Same(if_true),
        None => Outcome::Tensor(element, extents),
    })
}
