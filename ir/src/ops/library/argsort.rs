//! `core.argsort`.

use super::row::{CallTypes, Epilogue, Input, Kernel, Layout, extents_agree};
use crate::builder::Result;
use crate::ops::core::guards;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Elementwise, Level, ensure};

/// The positions that sort the last axis. Equal elements, the two zeros among them, keep their
/// order, and NaN is the greatest.
pub static DEFINITION: Definition = Definition {
    name: "core.argsort",
    signature: "(x) -> tensor of i64",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(rule),
};

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[x] = draft.exactly()?;
    guards::has_axis(x, 0)?;
    ensure!(Elementwise::Lt.accepts(x.element()?), "cannot sort {}", x.ty());
    Ok(Outcome::Tensor(ElementType::I64, x.extents()?))
}

/// Elements of 64 bits are sorted in scratch.
pub static KERNEL: Kernel = Kernel {
    inputs: &[Input { name: "x", layout: Layout::RowMajor, is_packed: false }],
    indices: &[],
    scalars: &[],
    takes_scratch: true,
    epilogue: Epilogue::None,
    arguments: |operands| operands,
    work_per_element: |_| 1,
    verify,
};

fn verify(call: &CallTypes) -> Result<()> {
    call.have_one_rank(1)?;
    let element = call.inputs[0].element();
    ensure!(Elementwise::Lt.accepts(element), "cannot sort {element} elements");
    let positions = call.destination.element();
    ensure!(positions == ElementType::I64, "needs a destination of i64, not {positions}");
    extents_agree(call.destination_dims(), call.input_dims(0), "an extent")
}
