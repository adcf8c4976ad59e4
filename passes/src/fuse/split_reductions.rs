//! `split-reductions`: splits a large reduction in two, so that the first stage reads memory in
//! order and can be shared among threads.
//!
//! ```mlir
//!                                              %blocks = core.reshape %x, 64, 16, 200
//!                                              %partial = core.reduce %blocks {axes = [1]}
//! %y = core.reduce %x {axes = [0]}       =>    %y = core.reduce %partial {axes = [0]}
//!   // %x is 1024x200
//! ```
//!
//! In one stage, a sum of columns would walk the whole height of its operand for each few columns,
//! and a sum of everything would run on one thread. What is left over after the last whole block is
//! reduced by itself, and joins the second stage.

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::ops::Axes;
use tenon_ir::{Diagnostic, Elementwise, Func, Level, Op, OpId, Value};

use super::replace::{find_all, replace_all};
use crate::{Context, Pass};

/// Fewer elements than this stay in the second-level cache, and are too few to share.
const MIN_ELEMENTS: i64 = 1 << 17;
/// How many rows the first stage combines into one: no more than the machine follows as streams.
const ROWS_PER_BLOCK: i64 = 16;
/// A reduction of columns with fewer rows than this is left whole.
const MIN_ROWS: i64 = 4 * ROWS_PER_BLOCK;
/// No more columns than this are summed in one pass anyway.
const FEW_COLUMNS: i64 = 32;
/// How many elements the first stage of a reduction of everything combines into one.
const ELEMENTS_PER_BLOCK: i64 = 4096;

pub(super) fn pass() -> Pass {
    Pass::on_functions("split-reductions", "Splits a large reduction in two stages", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    let reductions = find_all(func, |id| LargeReduction::of(func, id));
    let count = replace_all(func, "reduce-in-stages", &reductions, reduce_in_stages)?;
    context.count("reductions-split", count);
    Ok(())
}

struct LargeReduction {
    operand: Value,
    combine: Elementwise,
    axes: Axes,
    /// The reduced axis that is cut into blocks.
    split_axis: usize,
    block_size: i64,
}

impl LargeReduction {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let (Op::Reduce { combine, axes }, &[operand]) = (func.op(id), func.operands(id)) else {
            return None;
        };
        let shape = func.ty(operand).as_tensor()?.static_shape()?;
        let first = *axes.iter().find(|&&axis| shape[axis] > 1)?;
        let last = *axes.iter().rfind(|&&axis| shape[axis] > 1)?;
        let count_from = |axis: usize| {
            shape[axis..].iter().fold(1, |count: i64, &size| count.saturating_mul(size))
        };
        if count_from(first) < MIN_ELEMENTS {
            return None;
        }

        let reduces_everything =
            (0..shape.len()).all(|axis| axes.contains(&axis) || shape[axis] == 1);
        let reduces_tall_columns = count_from(last + 1) > FEW_COLUMNS && shape[last] >= MIN_ROWS;
        let (split_axis, block_size) = if reduces_everything {
            (first, (ELEMENTS_PER_BLOCK / count_from(first + 1)).max(1))
        } else if reduces_tall_columns {
            (last, ROWS_PER_BLOCK)
        } else {
            return None;
        };
        Some(Self { operand, combine: *combine, axes: axes.clone(), split_axis, block_size })
    }
}

fn reduce_in_stages<'b>(b: &'b Builder, found: &LargeReduction) -> Result<Val<'b>> {
    let LargeReduction { operand, combine, ref axes, split_axis, block_size } = *found;
    let x = b.val(operand);
    let shape = x.static_shape()?;
    let blocks = shape[split_axis] / block_size;
    let covered = blocks * block_size;

    let mut blocked_shape = shape.clone();
    blocked_shape.splice(split_axis..=split_axis, [blocks, block_size]);
    let blocked = x.slice(split_axis, 0, covered, 1).reshape(&b.indices(&blocked_shape));
    // The first stage takes the axis within a block and the reduced axes after it, all of which the
    // axis of blocks has moved up by one.
    let inner_axes = axes.iter().filter(|&&axis| axis >= split_axis && shape[axis] > 1);
    let inner_axes: Vec<_> = inner_axes.map(|axis| axis + 1).collect();
    let partial = blocked.reduce(combine, &inner_axes, true).squeeze(&[split_axis + 1]);
    let total = partial.reduce(combine, axes, false);

    let left_over = shape[split_axis] - covered;
    if left_over == 0 {
        return Ok(total);
    }
    let rest = x.slice(split_axis, covered, left_over, 1).reduce(combine, axes, false);
    Ok(total.map2(combine, rest))
}
