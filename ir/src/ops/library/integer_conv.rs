//! `core.integer_conv`.

use super::LibraryOp;
use super::integer_matmul::{verify_zero_points, zero_points_fit};
use super::products::{ConvSettings, LOW_PADDING};
use super::row::{CallTypes, Epilogue, Input, Kernel, Layout, Scalars};
use crate::builder::{Result, Val};
use crate::ops::core::products::conv_extents;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Level, Op};

/// The `core.conv` in `i32` of `x - x_zero` and `w - w_zeros`, neither of which is stored. So the
/// padding adds nothing.
///
/// Each factor is `i8` or `ui8`, and its zero points have its type. Sums wrap, and never saturate.
pub static DEFINITION: Definition = Definition {
    name: "core.integer_conv",
    signature: "(x, w, w_zeros: [m], x_zero, low, high, ..) -> [n, out.., m]",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(rule),
};

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::Library(LibraryOp::IntegerConv { strides, dilations, groups }) = draft.op);
    let (&factors @ [x, w, _, _], pads) = draft.leading()?;
    let extents = conv_extents(x, w, pads, strides, dilations, *groups)?;
    zero_points_fit(factors)?;
    Ok(Outcome::Tensor(ElementType::I32, extents))
}

/// Its sums are staged, so that a quantised result is stored only as bytes.
pub static KERNEL: Kernel = Kernel {
    inputs: &[
        Input { name: "x", layout: Layout::RowMajor, is_packed: false },
        Input { name: "w", layout: Layout::Strided, is_packed: true },
        Input { name: "w_zeros", layout: Layout::Strided, is_packed: false },
    ],
    indices: &[LOW_PADDING],
    scalars: &[Scalars { name: "x_zero", element: |call| call.inputs[0].element(), count: |_| 1 }],
    takes_scratch: true,
    writes_columns: false,
    epilogue: Epilogue::Staged(ElementType::I32),
    arguments,
    work_per_element: |counts| counts[1],
    verify,
};

fn arguments(mut operands: Vec<Val>) -> Vec<Val> {
    let pads = operands.split_off(4);
    let x_zero = operands.remove(3);
    operands.extend(pads.into_iter().step_by(2));
    operands.push(x_zero);
    operands
}

fn verify(call: &CallTypes) -> Result<()> {
    attributes!(Op::Library(LibraryOp::IntegerConv { strides, dilations, groups }) = call.op);
    let settings = ConvSettings { strides, dilations, groups: *groups, is_transposed: false };
    settings.verify_extents(&verify_zero_points(call)?)
}
