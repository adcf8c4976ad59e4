//! The ops on strings. Their meaning is the crate `tenon-strings`, which compiled code calls too.

use tenon_ir::{Dense, ElementType, Op, StringOp};
use tenon_runtime::host::{Controls, RunError, Tensor};

use crate::Result;
use crate::array::Output;
use crate::meter::Meter;

/// Folded strings may be this long together, even if those of each operand are shorter.
const FREELY_FOLDED_BYTES: usize = 4 << 10;
/// The working memory of a fold on strings, beyond a multiple of its operands'.
const FOLDING_BASE_BYTES: usize = 4 << 20;
const FOLDING_BYTES_PER_OPERAND_BYTE: usize = 16;

pub fn apply(meter: &Meter, op: &StringOp, operands: &[Tensor]) -> Result<Tensor<'static>> {
    meter.controls().poll()?;
    let kernel = tenon_strings::prepare(op, None).map_err(RunError::Failed)?;
    let result = kernel.run(operands, &meter.strings.borrow(), &mut meter.tally())?;
    meter.keep_strings(&result.view().into())?;
    // A copy counts as live for as long as it exists.
    let mut counted = Output::new(meter, result.element_type(), result.shape())?;
    meter.copy(counted.bytes_mut(), result.bytes())?;
    counted.finish()
}

/// What bounds an op on constants, which no request's controls do.
pub fn bounds_on_folding(op: &Op, operands: &[Dense]) -> Result<Controls> {
    let is_regex = matches!(op, Op::Strings(StringOp::Matches { .. } | StringOp::Replace { .. }));
    ensure!(!is_regex, "a regular expression may take too long to be folded");
    let has_strings = operands.iter().any(|dense| dense.element() == ElementType::Str);
    if !has_strings && !matches!(op, Op::Strings(_)) {
        return Ok(Controls::new());
    }
    let size = |dense: &Dense| dense.len() * dense.element().size() + text_len(dense);
    let operand_bytes: usize = operands.iter().map(size).sum();
    let limit = FOLDING_BASE_BYTES + FOLDING_BYTES_PER_OPERAND_BYTE * operand_bytes;
    Ok(Controls::new().memory_limit(limit))
}

/// Keeps a chain of folds from doubling its strings at each step.
pub fn check_growth(operands: &[Dense], result: &Dense) -> Result<()> {
    let most = operands.iter().map(text_len).fold(FREELY_FOLDED_BYTES, usize::max);
    ensure!(text_len(result) <= most, "the strings would grow too long to be folded");
    Ok(())
}

fn text_len(dense: &Dense) -> usize {
    dense.string_pool().map_or(0, |pool| pool.text_len())
}
