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
/// order, and NaN is the greatest. With a `count`, it gives only so many from the start.
pub static DEFINITION: Definition = Definition {
    name: "core.argsort",
    signature: "(x, count?) -> tensor of i64",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(rule),
};

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let (&[x], count) = draft.with_optional()?;
    guards::has_axis(x, 0)?;
    ensure!(Elementwise::Lt.accepts(x.element()?), "cannot sort {}", x.ty());
    let mut extents = x.extents()?;
    if let (Some(count), Some(extent)) = (count, extents.last_mut()) {
        guards::are_sizes(&[count], "the number of positions")?;
        let message = "cannot take {} positions of {}";
        draft.builder.check(count.less_equal(*extent), message, &[count, *extent])?;
        *extent = count;
    }
    Ok(Outcome::Tensor(ElementType::I64, extents))
}

/// The destination's last extent is the count.
pub static KERNEL: Kernel = Kernel {
    inputs: &[Input { name: "x", layout: Layout::RowMajor, is_packed: false }],
    indices: &[],
    scalars: &[],
    takes_scratch: true,
    writes_columns: false,
    epilogue: Epilogue::None,
    arguments: |operands| operands[..1].to_vec(),
    work_per_element: |_| 1,
    verify,
};

fn verify(call: &CallTypes) -> Result<()> {
    call.have_one_rank(1)?;
    let element = call.inputs[0].element();
    ensure!(Elementwise::Lt.accepts(element), "cannot sort {element} elements");
    let positions = call.destination.element();
    ensure!(positions == ElementType::I64, "needs a destination of i64, not {positions}");
    let last = call.rank() - 1;
    let [count, extent] = [call.destination_dims(), call.input_dims(0)].map(|dims| dims[last]);
    if let (Some(count), Some(extent)) = (count.as_static(), extent.as_static()) {
        ensure!(count <= extent, "cannot take {count} positions of {extent}");
    }
    extents_agree(&call.destination_dims()[..last], call.input_dims(0), "an extent")
}
