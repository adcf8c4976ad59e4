//! Splits a large reduction in two, so that the first stage reads memory in order and can be shared
//! among threads.
//!
//! In one stage, a sum of columns would walk the whole height of its operand for each few columns,
//! and a sum of everything would run on one thread.

use tenon_ir::Op;
use tenon_ir::build::Val;

use crate::{Match, Pattern};

pub(super) const REDUCE_IN_STAGES: Pattern = Pattern::new("reduce-in-stages", reduce_in_stages);

/// Fewer elements than this stay in the second-level cache, and are too few to share.
const MIN_ELEMENTS: i64 = 1 << 17;
/// How many rows the first stage combines into one: no more than the machine follows as streams.
const ROWS: i64 = 16;
/// No more columns than this are summed in one pass anyway.
const FEW_COLUMNS: i64 = 32;
/// How many elements the first stage of a reduction of everything combines into one.
const RUN: i64 = 4096;

fn reduce_in_stages<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Reduce { combine, axes }, &[x]) = (found.op(), found.operands()) else {
        return None;
    };
    let b = x.builder();
    let shape = x.static_shape().ok()?;
    let long: Vec<_> = axes.iter().copied().filter(|&axis| shape[axis] > 1).collect();
    let count =
        |sizes: &[i64]| sizes.iter().fold(1, |count: i64, &size| count.saturating_mul(size));
    let (&first, &last) = long.first().zip(long.last())?;
    let (axis, block) = match count(&shape[last + 1..]) {
        _ if count(&shape[first..]) < MIN_ELEMENTS => return None,
        _ if found.result().count().as_int() == Some(1) => {
            (first, (RUN / count(&shape[first + 1..])).max(1))
        }
        columns if columns > FEW_COLUMNS && shape[last] >= 4 * ROWS => (last, ROWS),
        _ => return None,
    };
    let blocks = shape[axis] / block;
    let later = long.iter().filter(|&&other| other >= axis);
    let mut split = x.dims().ok()?;
    split.splice(axis..=axis, [blocks, block].map(|size| b.index(size)));
    let within: Vec<_> = later.map(|other| other + 1).collect();
    let partial =
        x.slice(axis, 0, blocks * block, 1).reshape(&split).reduce(*combine, &within, true);
    let mut total = partial.squeeze(&[axis + 1]).reduce(*combine, axes, false);
    if blocks * block < shape[axis] {
        let rest = x.slice(axis, blocks * block, shape[axis] - blocks * block, 1);
        total = total.map2(*combine, rest.reduce(*combine, axes, false));
    }
    Some(total)
}
