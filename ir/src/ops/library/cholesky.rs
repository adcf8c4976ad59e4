//! `core.cholesky`.

use super::row::{CallTypes, Epilogue, Input, Kernel, Layout, extents_agree};
use crate::builder::Result;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Level, ensure};

/// For each symmetric matrix `a` of a batch, the lower triangular `l` for which `l lᵀ = a`. Only
/// the lower triangle of `a` is read, and the result has zeros above its diagonal.
///
/// If `a` is not positive definite, which shows in a pivot of zero or less, the whole lower
/// triangle of its result is NaN.
pub static DEFINITION: Definition = Definition {
    name: "core.cholesky",
    signature: "(a: [batch.., n, n]) -> [batch.., n, n]",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(rule),
};

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[a] = draft.exactly()?;
    let element = a.element()?;
    can_factor(element)?;
    let rank = a.rank()?;
    ensure!(rank >= 2, "expected matrices, found {}", a.ty());
    let rows = a.dim(rank - 2);
    let columns = a.dim(rank - 1);
    let message = "a matrix of {} rows and {} columns is not square";
    draft.builder.check(rows.equal(columns), message, &[rows, columns])?;
    Ok(Outcome::Tensor(element, a.extents()?))
}

fn can_factor(element: ElementType) -> Result<()> {
    let is_supported = matches!(element, ElementType::F32 | ElementType::F64);
    ensure!(is_supported, "cannot factor a matrix of {element}");
    Ok(())
}

/// It works in its destination.
pub static KERNEL: Kernel = Kernel {
    inputs: &[Input { name: "a", layout: Layout::RowMajor, is_packed: false }],
    indices: &[],
    scalars: &[],
    takes_scratch: false,
    writes_columns: false,
    epilogue: Epilogue::None,
    arguments: |operands| operands,
    work_per_element: |counts| counts[0].isqrt(),
    verify,
};

fn verify(call: &CallTypes) -> Result<()> {
    call.have_one_rank(2)?;
    can_factor(call.one_element()?)?;
    let factor = call.destination_dims();
    extents_agree(factor, call.input_dims(0), "an extent")?;
    extents_agree(&factor[call.rank() - 2..], &factor[call.rank() - 1..], "the side of a matrix")
}
