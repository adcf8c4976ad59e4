//! Calls of the runtime's kernels.

use crate::builder::Result;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing,
};
use crate::ops::site::Site;
use crate::{Level, Op, ensure};

/// `core.matmul` on operands that step through memory by one stride per axis, in elements. With
/// 8-bit operands and an `i32` destination, the two `i32` zero points are subtracted first.
///
/// An optional region, the epilogue, updates the finished product, seen as a matrix with its last
/// axis as the columns. It takes `(row, column, destination)`; at the `loop` level, `(row_begin,
/// row_end, column_begin, column_end)` of a block.
pub static MATMUL: Definition = Definition {
    name: "kernel.matmul",
    signature: "(destination, a, b, a_strides.., b_strides.., [a_zero, b_zero]) -> destination",
    levels: Level::Kernel..=Level::Loop,
    effects: Effects::FillsDestinations(|_, _| 0..1),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Outlined,
    typing: Typing::Verifier(product),
};

/// `core.conv` or, if `transposed`, `core.conv_transpose`, with strides and an epilogue as in
/// [`MATMUL`].
pub static CONV: Definition = Definition {
    name: "kernel.conv",
    signature: "(destination, x, w, w_strides.., lows..) -> destination",
    levels: Level::Kernel..=Level::Loop,
    effects: Effects::FillsDestinations(|_, _| 0..1),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Outlined,
    typing: Typing::Verifier(product),
};

fn product(site: &Site) -> Result<()> {
    let ([destination, left, right], scalars) = site.leading()?;
    let rank = site.memory(destination, "its destination")?.rank().expect("memory has a rank");
    site.memory(left, "a factor")?;
    site.memory(right, "a factor")?;
    ensure!(rank >= 2, "needs a destination of rank 2 or more");
    let count = if *site.op() == Op::MatMulInto { 2 * rank } else { 2 * rank - 2 };
    let (indices, _) = scalars.split_at_checked(count).ok_or_else(|| site.wrong_count())?;
    site.are_indices(indices, "a stride")
}
