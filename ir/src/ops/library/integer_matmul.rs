//! `core.integer_matmul`.

use super::products::verify_matmul_extents;
use super::row::{CallTypes, Epilogue, Input, Kernel, Layout, Scalars, extents_agree};
use crate::builder::{Result, Val};
use crate::ops::core::guards;
use crate::ops::core::products::matmul_extents;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Level, ensure};

/// The `core.matmul` in `i32` of `a - a_zero` and `b - b_zeros`, neither of which is stored.
///
/// Each factor is `i8` or `ui8`, and its zero points have its type. Sums wrap, and never saturate.
pub static DEFINITION: Definition = Definition {
    name: "core.integer_matmul",
    signature: "(a: [batch.., m, k], b: [batch.., k, n], b_zeros: [n], a_zero) -> [batch.., m, n]",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(rule),
};

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let operands @ [a, b, _, _] = *draft.exactly()?;
    let extents = matmul_extents(a, b)?;
    zero_points_fit(operands)?;
    Ok(Outcome::Tensor(ElementType::I32, extents))
}

/// Checks the types of two factors, and their zero points. The last axis of the weights has one
/// for each position.
pub(super) fn zero_points_fit([x, weights, weight_zeros, x_zero]: [Val; 4]) -> Result<()> {
    is_byte(guards::same_element(x, x_zero)?)?;
    is_byte(guards::same_element(weights, weight_zeros)?)?;
    ensure!(x_zero.rank()? == 0, "expected one zero point, found {}", x_zero.ty());
    let columns = weights.dim(weights.rank()? - 1);
    let what = "the columns and their zero points";
    guards::same_extents(x.builder(), &[columns], &weight_zeros.extents()?, what)?;
    Ok(())
}

fn is_byte(element: ElementType) -> Result<()> {
    let is_byte = matches!(element, ElementType::I8 | ElementType::U8);
    ensure!(is_byte, "expected 8-bit integers, found {element}");
    Ok(())
}

/// Its sums are staged, so that a quantised result is stored only as bytes.
pub static KERNEL: Kernel = Kernel {
    inputs: &[
        Input { name: "a", layout: Layout::Strided, is_packed: false },
        Input { name: "b", layout: Layout::Strided, is_packed: true },
        Input { name: "b_zeros", layout: Layout::Strided, is_packed: false },
    ],
    indices: &[],
    scalars: &[Scalars { name: "a_zero", element: |call| call.inputs[0].element(), count: |_| 1 }],
    takes_scratch: true,
    writes_columns: false,
    epilogue: Epilogue::Staged(ElementType::I32),
    arguments: |operands| operands,
    work_per_element: |counts| counts[1],
    verify,
};

fn verify(call: &CallTypes) -> Result<()> {
    verify_matmul_extents(&verify_zero_points(call)?)
}

/// Judges the element types of a call and its third input, and gives the call without that.
pub(super) fn verify_zero_points<'a>(call: &CallTypes<'a>) -> Result<CallTypes<'a>> {
    is_byte(call.inputs[0].element())?;
    is_byte(call.inputs[1].element())?;
    let zeros = call.inputs[2];
    let fits = zeros.element() == call.inputs[1].element() && zeros.rank() == Some(1);
    ensure!(fits, "needs a vector of zero points, of the type of its weights");
    let columns = &call.destination_dims()[call.rank() - 1..];
    extents_agree(columns, call.input_dims(2), "the columns")?;
    Ok(CallTypes { inputs: call.inputs[..2].into(), ..*call })
}
