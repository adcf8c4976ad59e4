//! `core.half_matmul`.

use super::row::{CallTypes, Epilogue, Input, Kernel, Layout, extents_agree};
use crate::builder::{Result, Val, Vals};
use crate::ops::core::guards;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Level, ensure};

/// The product of each `f32` row of `a` with weights of `f16` or `bf16`, which are widened as they
/// are read.
pub static DEFINITION: Definition = Definition {
    name: "core.half_matmul",
    signature: "(a: [batch.., k], weights: [k, n]) -> [batch.., n]",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(rule),
};

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[a, weights] = draft.exactly()?;
    is_half(weights.element()?)?;
    let extents = product_extents(a, weights)?;
    let depths = [a.dim(a.rank()? - 1), weights.dim(0)];
    let what = "the inner dimensions of a matrix product";
    guards::same_extents(draft.builder, &depths[..1], &depths[1..], what)?;
    Ok(Outcome::Tensor(ElementType::F32, extents))
}

/// The extents of the product of `f32` rows with one matrix, whose depth is not checked.
pub(super) fn product_extents<'b>(a: Val<'b>, matrix: Val<'b>) -> Result<Vals<'b>> {
    let fits = a.element()? == ElementType::F32 && a.rank()? >= 1 && matrix.rank()? == 2;
    ensure!(fits, "cannot multiply {} by {}", a.ty(), matrix.ty());
    let mut extents = a.extents()?;
    extents.pop();
    extents.push(matrix.dim(1));
    guards::is_shape(&extents)?;
    Ok(extents)
}

fn is_half(element: ElementType) -> Result<()> {
    let is_half = matches!(element, ElementType::F16 | ElementType::BF16);
    ensure!(is_half, "expected weights of f16 or bf16, found {element}");
    Ok(())
}

/// Packed weights are no wider than they were.
pub static KERNEL: Kernel = Kernel {
    inputs: &[
        Input { name: "a", layout: Layout::RowMajor, is_packed: false },
        Input { name: "weights", layout: Layout::Strided, is_packed: true },
    ],
    indices: &[],
    scalars: &[],
    takes_scratch: true,
    writes_columns: false,
    epilogue: Epilogue::InPlace,
    arguments: |operands| operands,
    work_per_element: |counts| counts[1],
    verify,
};

fn verify(call: &CallTypes) -> Result<()> {
    verify_product(call)?;
    is_half(call.inputs[1].element())?;
    let depth = &call.input_dims(0)[call.rank() - 1..];
    extents_agree(depth, call.input_dims(1), "the inner dimension")
}

/// Judges a call whose inputs are `f32` rows and then matrices, the first of which has the columns
/// of the destination.
pub(super) fn verify_product(call: &CallTypes) -> Result<()> {
    let rows = CallTypes { inputs: call.inputs[..1].into(), ..*call };
    rows.have_one_rank(1)?;
    ensure!(rows.one_element()? == ElementType::F32, "needs rows of f32");
    let are_matrices = call.inputs[1..].iter().all(|input| input.rank() == Some(2));
    ensure!(are_matrices, "needs matrices after its rows");
    let (batch, columns) = call.destination_dims().split_at(call.rank() - 1);
    extents_agree(batch, call.input_dims(0), "the batch")?;
    extents_agree(columns, &call.input_dims(1)[1..], "the columns")
}
