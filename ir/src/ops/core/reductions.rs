//! The ops that combine the elements along axes.

use super::guards;
use crate::builder::{Result, Val};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Elementwise, Level, Op, ensure};

/// Combines the elements along `axes`, in any order. The axes ascend, and are dropped.
pub static REDUCE: Definition = Definition {
    name: "core.reduce",
    signature: "(x) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(reduce),
};

fn reduce<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::Reduce { combine, axes } = draft.op);
    let &[x] = draft.exactly()?;
    let element = combined_element(x, *combine)?;
    ensure!(axes.is_sorted_by(|a, b| a < b), "the axes {axes:?} do not ascend");
    for &axis in axes {
        guards::has_axis(x, axis)?;
    }
    let extents = x.extents()?;
    let kept_axes = (0..extents.len()).filter(|axis| !axes.contains(axis));
    let kept = draft.builder.collect(kept_axes.map(|axis| extents[axis]));
    if axes.iter().all(|&axis| extents[axis].as_int() == Some(1)) {
        return Ok(Outcome::Folded(x.reshape(&kept)));
    }
    Ok(Outcome::Tensor(element, kept))
}

/// Combines each element with all before it along `axis`.
pub static SCAN: Definition = Definition {
    name: "core.scan",
    signature: "(x) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(scan),
};

fn scan<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::Scan { combine, axis } = draft.op);
    let &[x] = draft.exactly()?;
    guards::has_axis(x, axis)?;
    Ok(Outcome::Tensor(combined_element(x, combine)?, x.extents()?))
}

fn combined_element(x: Val, combine: Elementwise) -> Result<ElementType> {
    let element = x.element()?;
    ensure!(
        combine.reduces(element),
        "cannot combine {element} elements with {}",
        combine.mnemonic()
    );
    Ok(element)
}
