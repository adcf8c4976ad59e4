//! What the planner and the emitter ask about a tensor.

use tenon_ir::build::Val;
use tenon_ir::{Loc, Op, Type};

use crate::indexing::is_unit;

/// A tensor's extents. Every tensor that fusion touches has passed a rule that needs its rank.
pub(super) fn extents(tensor: Val) -> Vec<Val> {
    match tensor.dims() {
        Ok(extents) => extents,
        // The builder keeps its first error, which ends the pass whatever is built meanwhile.
        Err(_) if tensor.builder().status().is_err() => Vec::new(),
        Err(error) => panic!("fusion has met a value of no known rank: {error:?}"),
    }
}

/// The extents that need a loop.
pub(super) fn non_unit_extents(tensor: Val) -> Vec<Val> {
    let mut extents = extents(tensor);
    extents.retain(|&extent| !is_unit(extent));
    extents
}

/// How many of a tensor's axes need a loop.
pub(super) fn non_unit_rank(tensor: Val) -> usize {
    non_unit_extents(tensor).len()
}

/// How many of the axes before `axis` need a loop.
pub(super) fn non_unit_axes_before(tensor: Val, axis: usize) -> usize {
    extents(tensor).into_iter().take(axis).filter(|&extent| !is_unit(extent)).count()
}

/// The axis along which a stored tensor's elements are neighbours, unless it has only one element.
pub(super) fn contiguous_axis(tensor: Val) -> Option<usize> {
    extents(tensor).into_iter().rposition(|extent| !is_unit(extent))
}

/// An index for every axis, given one for each axis that needs a loop.
pub(super) fn with_unit_axes<'b>(extents: &[Val<'b>], loop_index: &[Val<'b>]) -> Vec<Val<'b>> {
    let mut loop_index = loop_index.iter();
    let along = |&extent: &Val<'b>| {
        if is_unit(extent) {
            extent.builder().index(0)
        } else {
            *loop_index.next().expect("each non-unit axis has a loop")
        }
    };
    extents.iter().map(along).collect()
}

/// The parts of `index` along the axes that need a loop.
pub(super) fn without_unit_axes<'b>(extents: &[Val<'b>], index: &[Val<'b>]) -> Vec<Val<'b>> {
    let axes = extents.iter().zip(index);
    axes.filter(|&(&extent, _)| !is_unit(extent)).map(|(_, &along)| along).collect()
}

pub(super) fn is_scalar(value: Val) -> bool {
    value.builder().func().ty(value.value()).is_scalar()
}

pub(super) fn static_count(tensor: Val) -> Option<i64> {
    tensor.builder().func().ty(tensor.value()).as_tensor()?.static_count()
}

/// The type of a kernel's argument or result that stands for a tensor.
pub(super) fn declared_type(tensor: Val) -> Type {
    tensor.builder().func().ty(tensor.value()).clone()
}

/// The op that makes a tensor which the plan has a decision for, and its operands.
pub(super) fn planned_op(tensor: Val) -> (Op, Vec<Val>) {
    tensor.producer().expect("only the results of ops are planned")
}

/// Where the op that makes a tensor came from.
pub(super) fn loc_of(tensor: Val) -> Loc {
    let func = tensor.builder().func();
    func.def(tensor.value()).map_or_else(Loc::default, |id| func.loc(id).clone())
}
