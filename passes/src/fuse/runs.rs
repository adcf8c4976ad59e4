//! Repeats a short vector along one whole row in memory before it is broadcast further.
//!
//! With a value for each of an image's three channels, the innermost loop would have three trips.
//! With a stored row of them, the last two axes merge into one loop.

use tenon_ir::Op;
use tenon_ir::build::Val;

use super::groups::MIN_ROW;
use super::views::{extents, long_extents};
use crate::{Match, Pattern};

pub(super) const FILL_A_ROW_FIRST: Pattern = Pattern::new("fill-a-row-first", fill_a_row_first);

/// A row pays if it is longer than a few vectors and stays in the first-level cache.
const ROW_LENGTHS: std::ops::RangeInclusive<i64> = 32..=8192;
/// It must also be read this many times.
const MIN_ROWS: i64 = 4;

fn fill_a_row_first<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Broadcast, &[source, ..]) = (found.op(), found.operands()) else {
        return None;
    };
    let sizes = extents(found.result());
    let (outer, row) = sizes.split_at(sizes.len().checked_sub(2)?);
    (source.builder().product(outer).as_int()? >= MIN_ROWS && source.as_uniform().is_none())
        .then_some(())?;
    let row = source.flatten().broadcast(row);
    (extents(source).last() == sizes.last() && is_a_row_of_short_runs(source, row))
        .then(|| row.broadcast(&sizes))
}

pub(super) fn is_a_row_of_short_runs(source: Val, broadcast: Val) -> bool {
    let lengths =
        |tensor| long_extents(tensor).into_iter().map(Val::as_int).collect::<Option<Vec<_>>>();
    match (lengths(source).as_deref(), lengths(broadcast).as_deref()) {
        (Some(&[run]), Some(&[repeats, last])) => {
            run == last
                && run < MIN_ROW
                && run % 4 != 0
                && ROW_LENGTHS.contains(&repeats.saturating_mul(run))
        }
        _ => false,
    }
}
