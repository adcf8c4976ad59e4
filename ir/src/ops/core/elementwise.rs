//! The ops that work element by element.

use super::guards;
use crate::builder::{Result, Val};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Elementwise, Func, Level, Number, Op, OpId, ensure};

/// `core.add`, `core.exp` and the other functions that [`Elementwise`] lists, each of which prints
/// under its own name. The operands have one shape and one element type.
pub static MAP: Definition = Definition {
    name: "core.map",
    signature: "(x..) -> tensor",
    levels: Level::ANY,
    effects: Effects::Pure(map_cannot_fail),
    mapping: Mapping::Elementwise,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(map),
};

fn map_cannot_fail(func: &Func, id: OpId) -> bool {
    let divides = matches!(func.op(id), Op::Map(Elementwise::Div | Elementwise::Rem));
    let may_fail = divides && func.may_divide_by_zero(func.operands(id)[1]);
    !may_fail && with_static_shapes(func, id)
}

fn map<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::Map(function) = draft.op);
    let operands = &draft.operands;
    if operands.len() != function.arity() {
        return Err(draft.wrong_count());
    }
    let element = guards::same_element(operands[0], operands[operands.len() - 1])?;
    ensure!(function.accepts(element), "{} is not defined for {element}", function.mnemonic());
    let extents = guards::same_shape(operands, "the operands")?;
    let result = if function.is_comparison() { ElementType::Bool } else { element };
    Ok(Outcome::Tensor(result, extents))
}

/// Converts each element to the type `to`, as [`ElementType::encode`] does.
pub static CAST: Definition = Definition {
    name: "core.cast",
    signature: "(x) -> tensor",
    levels: Level::ANY,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Elementwise,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(cast),
};

fn cast<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::Cast { to } = draft.op);
    let &[x] = draft.exactly()?;
    with_element(x, to)
}

/// The same bits as the type `to`, which has the same width.
pub static BITCAST: Definition = Definition {
    name: "core.bitcast",
    signature: "(x) -> tensor",
    levels: Level::ANY,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Elementwise,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(bitcast),
};

fn bitcast<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::Bitcast { to } = draft.op);
    let &[x] = draft.exactly()?;
    let from = x.element()?;
    ensure!(from.bits() == to.bits(), "{from} and {to} differ in width");
    with_element(x, to)
}

fn with_element(x: Val, element: ElementType) -> Result<Outcome> {
    if x.element()? == element {
        return Ok(Outcome::Folded(x));
    }
    let from = x.element()?;
    ensure!(![from, element].contains(&ElementType::Str), "cannot convert {from} to {element}");
    Ok(Outcome::Tensor(element, x.extents()?))
}

/// Takes each element from one of two tensors. All three operands have one shape.
pub static SELECT: Definition = Definition {
    name: "core.select",
    signature: "(condition, if_true, if_false) -> tensor",
    levels: Level::ANY,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Elementwise,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(select),
};

fn select<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[condition, if_true, if_false] = draft.exactly()?;
    ensure!(
        condition.element()? == ElementType::Bool,
        "the condition must be boolean, not {}",
        condition.ty()
    );
    let element = guards::same_element(if_true, if_false)?;
    let extents = guards::same_shape(&draft.operands, "the condition and the arms")?;
    Ok(match condition.as_uniform() {
        Some(Number::Int(0)) => Outcome::Folded(if_false),
        Some(_) => Outcome::Folded(if_true),
        None if if_true == if_false => Outcome::Folded(if_true),
        None => Outcome::Tensor(element, extents),
    })
}
