//! `core.triangular_solve`.

use super::row::{CallTypes, Epilogue, Input, Kernel, Layout, extents_agree};
use crate::builder::Result;
use crate::ops::core::guards;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Level, ensure};

/// For each pair of a batch, the `x` for which `a x = b`, where `a` is triangular.
///
/// Only the `lower` triangle of `a` is read, or else only the upper. With `unit_diagonal`, its
/// diagonal is taken to be ones, and is not read either. A zero on the diagonal is divided by like
/// any number, which gives infinities and NaN.
pub static DEFINITION: Definition = Definition {
    name: "core.triangular_solve",
    signature: "(a: [batch.., n, n], b: [batch.., n, m]) -> [batch.., n, m]",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(rule),
};

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[a, b] = draft.exactly()?;
    let element = guards::same_element(a, b)?;
    can_solve(element)?;
    let rank = a.rank()?;
    ensure!(rank >= 2 && b.rank()? == rank, "cannot solve {} for {}", a.ty(), b.ty());
    let rows = a.dim(rank - 2);
    let columns = a.dim(rank - 1);
    let message = "a matrix of {} rows and {} columns is not square";
    draft.builder.check(rows.equal(columns), message, &[rows, columns])?;
    guards::same_extents(
        draft.builder,
        &a.extents()?[..rank - 1],
        &b.extents()?[..rank - 1],
        "a matrix and its right-hand sides",
    )?;
    Ok(Outcome::Tensor(element, b.extents()?))
}

fn can_solve(element: ElementType) -> Result<()> {
    let is_supported = matches!(element, ElementType::F32 | ElementType::F64);
    ensure!(is_supported, "cannot solve a system of {element}");
    Ok(())
}

/// `a` is strided, so that neither its transpose nor its broadcast over a batch is stored.
pub static KERNEL: Kernel = Kernel {
    inputs: &[
        Input { name: "a", layout: Layout::Strided, is_packed: false },
        Input { name: "b", layout: Layout::RowMajor, is_packed: false },
    ],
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
    can_solve(call.one_element()?)?;
    let x = call.destination_dims();
    let a = call.input_dims(0);
    let last = call.rank() - 1;
    extents_agree(x, call.input_dims(1), "an extent")?;
    extents_agree(&x[..last], a, "the batch and the rows")?;
    extents_agree(&x[last - 1..], &a[last..], "the side of a matrix")
}
