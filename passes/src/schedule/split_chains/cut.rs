//! Where to cut the body of a vector loop, if it is one long chain.

use rustc_hash::FxHashSet;
use tenon_ir::{ElementType, Func, Op, Value};

use crate::schedule::cost;
use crate::schedule::loops::Loop;

/// A shorter chain than this overlaps the next step's well enough.
const MIN_CHAIN: usize = 15;
/// A longer body would take long to search.
const MAX_VECTORS: usize = 96;
/// To pass more vectors on would cost what the cut gains.
const MAX_PASSED_VECTORS: usize = 2;

/// What the first half passes on, if it ends in the middle third of the longest chain. It is the
/// fewest vectors, unless those are still too many.
pub(super) fn narrowest_cut(func: &Func, row: Loop) -> Option<Vec<Value>> {
    let depths = cost::chain_depths(func, row.body);
    let chain = depths.values().copied().max().filter(|&chain| chain >= MIN_CHAIN)?;
    // A load or a splat is as cheap to repeat as to pass on.
    let mut vectors = Vec::new();
    for id in func.ops(row.body).filter(|&id| !matches!(func.op(id), Op::Load | Op::Splat)) {
        vectors.extend(func.results(id).iter().filter(|result| depths.contains_key(result)));
    }
    if vectors.len() > MAX_VECTORS {
        return None;
    }

    let mut ends = vectors.clone();
    ends.retain(|end| (chain / 3..=2 * chain / 3).contains(&depths[end]));
    ends.sort_by_key(|end| depths[end].abs_diff(chain / 2));

    // The first half is all that is ready by its end. Where side chains branch, it is better to
    // leave those to the second.
    let ready_by = |end: &Value| -> FxHashSet<Value> {
        vectors.iter().copied().filter(|vector| depths[vector] <= depths[end]).collect()
    };
    let needed_for = |end: &Value| sources_of(func, *end, &vectors);
    let halves = ends.iter().map(ready_by).chain(ends.iter().map(needed_for));
    let passed = halves.map(|half| passed_on(func, &vectors, &half)).min_by_key(Vec::len)?;
    let is_mask = |&vector: &Value| func.ty(vector).element() == Some(ElementType::Bool);
    (passed.len() <= MAX_PASSED_VECTORS && !passed.iter().any(is_mask)).then_some(passed)
}

/// A vector, and all that it is made from. `vectors` are those of its loop, in order.
fn sources_of(func: &Func, end: Value, vectors: &[Value]) -> FxHashSet<Value> {
    let mut sources = FxHashSet::from_iter([end]);
    for &vector in vectors.iter().rev() {
        if sources.contains(&vector) {
            sources.extend(func.producer(vector).expect("an op of the loop makes it").1);
        }
    }
    sources
}

/// Those of `vectors` in the first half that some op outside it reads.
fn passed_on(func: &Func, vectors: &[Value], first_half: &FxHashSet<Value>) -> Vec<Value> {
    let is_inside = |id| func.results(id).first().is_some_and(|it| first_half.contains(it));
    let is_passed = |&vector: &Value| {
        first_half.contains(&vector) && func.uses(vector).iter().any(|used| !is_inside(used.op))
    };
    vectors.iter().copied().filter(is_passed).collect()
}
