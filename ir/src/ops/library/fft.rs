//! `core.fft`.

pub mod composition;

use super::row::{CallTypes, Epilogue, Input, Kernel, Layout, extents_agree};
use crate::builder::Result;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{Dim, ElementType, Level, ensure};

/// The longest transform. Nothing interrupts one, or its planning, so it must take no more than
/// some milliseconds. Longer ones are left to the [`composition`].
pub const MAX_LENGTH: i64 = 1 << 18;

/// The discrete Fourier transform of each signal of `n` complex numbers, whose real and imaginary
/// parts lie along the last axis: `y[k] = Σ x[j] exp(-2πi jk / n)`. With `inverse`, the exponent is
/// positive, and the sum is not divided by `n`.
///
/// It fails if `n` is above [`MAX_LENGTH`].
pub static DEFINITION: Definition = Definition {
    name: "core.fft",
    signature: "(x: [batch.., n, 2]) -> [batch.., n, 2]",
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
    let element = x.element()?;
    can_transform(element)?;
    let extents = x.extents()?;
    let has_pairs = extents.len() >= 2 && extents[extents.len() - 1].as_int() == Some(2);
    ensure!(has_pairs, "expected signals of pairs, found {}", x.ty());
    let length = extents[extents.len() - 2];
    let message = "a transform of length {} is too long for one op";
    draft.builder.check(length.less_equal(MAX_LENGTH), message, &[length])?;
    Ok(Outcome::Tensor(element, extents))
}

fn can_transform(element: ElementType) -> Result<()> {
    ensure!(element.complex_type().is_some(), "cannot transform pairs of {element}");
    Ok(())
}

/// It works in its destination.
pub static KERNEL: Kernel = Kernel {
    inputs: &[Input { name: "x", layout: Layout::RowMajor, is_packed: false }],
    indices: &[],
    scalars: &[],
    takes_scratch: true,
    writes_columns: false,
    epilogue: Epilogue::None,
    arguments: |operands| operands,
    work_per_element: |counts| 2 * i64::from(counts[0].max(1).ilog2()),
    verify,
};

fn verify(call: &CallTypes) -> Result<()> {
    call.have_one_rank(2)?;
    can_transform(call.one_element()?)?;
    let spectra = call.destination_dims();
    extents_agree(spectra, call.input_dims(0), "an extent")?;
    ensure!(spectra.last() == Some(&Dim::Static(2)), "needs a last axis of 2 parts");
    Ok(())
}
