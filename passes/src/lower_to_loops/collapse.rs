//! Finds neighbouring axes of a kernel that one loop can walk.

use rustc_hash::FxHashSet;
use tenon_ir::build::Poly;
use tenon_ir::{Elementwise, Func, Op, Value};

/// The runs of axes that merge, as the number of axes in each.
pub(super) fn merged_runs(func: &Func, indices: &[Value], extents: &[Value]) -> Vec<usize> {
    let mut runs: Vec<usize> = Vec::new();
    for axis in 0..indices.len() {
        match runs.last_mut() {
            Some(run) if are_adjacent(func, indices[axis - 1], indices[axis], extents[axis]) => {
                *run += 1
            }
            _ => runs.push(1),
        }
    }
    runs
}

/// Whether two indices serve only to address memory, where a step of `outer` is a whole run of
/// `inner`.
fn are_adjacent(func: &Func, outer: Value, inner: Value, inner_extent: Value) -> bool {
    let Some((positions, derived)) = positions_from(func, [outer, inner]) else {
        return false;
    };
    let run = Poly::of(func, inner_extent);
    positions.into_iter().all(|position| {
        let position = Poly::of(func, position);
        let is_expanded = position.atoms().all(|atom| !derived.contains(&atom));
        let slopes = position.split(outer).zip(position.split(inner));
        is_expanded && slopes.is_some_and(|((outer, _), (inner, _))| outer == inner.times(&run))
    })
}

/// The positions that the indices flow into, and the sums and products on the way; `None` if they
/// have other uses.
fn positions_from(func: &Func, indices: [Value; 2]) -> Option<(Vec<Value>, FxHashSet<Value>)> {
    let mut positions = Vec::new();
    let mut derived = FxHashSet::default();
    let mut pending = indices.to_vec();
    while let Some(value) = pending.pop() {
        for found in func.uses(value) {
            match (func.op(found.op), found.operand) {
                (Op::Read, 1) | (Op::Write, 2) => positions.push(value),
                (Op::Map(Elementwise::Add | Elementwise::Sub | Elementwise::Mul), _) => {
                    let result = func.results(found.op)[0];
                    pending.extend(derived.insert(result).then_some(result));
                }
                _ => return None,
            }
        }
    }
    Some((positions, derived))
}
