//! Rules for the ops that combine or order the elements along axes.

use super::{Outcome, guards};
use crate::builder::{Result, Val};
use crate::{ElementType, Elementwise, ensure};

fn combined_element(x: Val, combine: Elementwise) -> Result<ElementType> {
    let element = x.element()?;
    let is_reduction = combine.accepts(element) && combine.identity(element).is_some();
    ensure!(
        is_reduction,
        "cannot combine {element} elements with {}",
        combine.mnemonic()
    );
    Ok(element)
}

pub(super) fn reduce<'b>(x: Val<'b>, combine: Elementwise, axes: &[usize]) -> Result<Outcome<'b>> {
    let element = combined_element(x, combine)?;
    ensure!(
        axes.is_sorted_by(|a, b| a < b),
        "the axes {axes:?} do not ascend"
    );
    axes.iter()
        .try_for_each(|&axis| guards::has_axis(x, axis))?;
    let extents = x.dims()?;
    let kept: Vec<_> = (0..extents.len())
        .filter(|axis| !axes.contains(axis))
        .map(|axis| extents[axis])
        .collect();
    Ok(
        match axes.iter().all(|&axis| extents[axis].as_int() == Some(1)) {
            true => Outcome::Same(x.reshape(&kept)),
            false => Outcome::Tensor(element, kept),
        },
    )
}

pub(super) fn scan(x: Val, combine: Elementwise, axis: usize) -> Result<Outcome> {
    guards::has_axis(x, axis)?;
    Ok(Outcome::Tensor(combined_element(x, combine)?, x.dims()?))
}

pub(super) fn argsort(x: Val) -> Result<Outcome> {
    guards::has_axis(x, 0)?;
    ensure!(
        Elementwise::Lt.accepts(x.element()?),
        "cannot sort {}",
        x.ty()
    );
    Ok(Outcome::Tensor(ElementType::I64, x.dims()?))
}
