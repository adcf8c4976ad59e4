//! Views as index maps: where each element of a view lies in its operand.

use std::ops::Range;

use tenon_ir::build::{Builder, Poly, Val};
use tenon_ir::{Loc, Op, Type};

/// A ranked tensor's extents. Every tensor that fusion touches has passed a rule that needs its
/// rank.
pub(super) fn extents(tensor: Val) -> Vec<Val> {
    match tensor.dims() {
        Ok(extents) => extents,
        // The builder keeps its first error, which ends the pass whatever is built meanwhile.
        Err(_) if tensor.builder().status().is_err() => Vec::new(),
        Err(error) => panic!("fusion has met a value of no known rank: {error:?}"),
    }
}

pub(super) fn is_unit(extent: Val) -> bool {
    extent.as_int() == Some(1)
}

/// The extents other than 1: those that need a loop.
pub(super) fn long_extents(tensor: Val) -> Vec<Val> {
    extents(tensor).into_iter().filter(|&extent| !is_unit(extent)).collect()
}

/// How many of the axes before `axis` need a loop.
pub(super) fn long_axes_before(tensor: Val, axis: usize) -> usize {
    extents(tensor).into_iter().take(axis).filter(|&extent| !is_unit(extent)).count()
}

/// A full index from the indices of the axes that need a loop.
pub(super) fn spread_index<'b>(extents: &[Val<'b>], long: &[Val<'b>]) -> Vec<Val<'b>> {
    let mut long = long.iter().copied();
    extents
        .iter()
        .map(|&extent| (!is_unit(extent)).then(|| long.next()).flatten().unwrap_or(extent.like(0)))
        .collect()
}

/// The row-major position of an index.
pub(super) fn position<'b>(b: &'b Builder, index: &[Val<'b>], extents: &[Val<'b>]) -> Val<'b> {
    index
        .iter()
        .zip(extents)
        .fold(b.index(0), |position, (&index, &extent)| position * extent + index)
}

pub(super) fn static_count(tensor: Val) -> Option<i64> {
    tensor.ty().as_tensor()?.static_count()
}

/// For each axis of a reshape's operand, the result's axes that it splits into. `None` if any axes
/// merge, since the operand's index would then take a division.
pub(super) fn reshape_splits(source: Val, result: Val) -> Option<Vec<Range<usize>>> {
    let b = source.builder();
    let sizes = extents(result);
    let mut next = 0;
    let split = |extent: Val| {
        let start = next;
        let wanted = b.poly(extent);
        let mut product = Poly::constant(1);
        while product != wanted {
            product = product.times(&b.poly(*sizes.get(next)?));
            next += 1;
        }
        Some(start..next)
    };
    extents(source).into_iter().map(split).collect()
}

/// The index in a view's operand; `None` for a reshape that merges axes.
pub(super) fn source_index<'b>(
    op: &Op,
    operands: &[Val<'b>],
    result: Val<'b>,
    index: &[Val<'b>],
) -> Option<Vec<Val<'b>>> {
    let source = extents(operands[0]);
    let sizes = extents(result);
    let mut index = index.to_vec();
    match op {
        Op::Reshape => {
            let joined =
                |axes: Range<usize>| position(result.builder(), &index[axes.clone()], &sizes[axes]);
            return Some(reshape_splits(operands[0], result)?.into_iter().map(joined).collect());
        }
        Op::Broadcast => {
            let added = sizes.len() - source.len();
            let kept = |axis: usize| match is_unit(source[axis]) {
                true => index[added + axis].like(0),
                false => {
                    index[added + axis]
                        * source[axis].equal(sizes[added + axis]).cast(tenon_ir::ElementType::I64)
                }
            };
            return Some((0..source.len()).map(kept).collect());
        }
        Op::Transpose { perm } => {
            index.clone().into_iter().zip(perm).for_each(|(along, &axis)| index[axis] = along)
        }
        &Op::Slice { axis } => index[axis] = operands[1] + index[axis] * operands[3],
        &Op::Window { axis } => {
            index[axis] = index[axis] * operands[3] + index.remove(axis + 1) * operands[4]
        }
        _ => {
            for axis in (0..index.len()).filter(|&axis| source[axis] != sizes[axis]) {
                index[axis] = index[axis] % source[axis];
            }
        }
    }
    Some(index)
}

/// Whether a view's elements are a run of its operand's, in order, so that it needs no copy.
pub(super) fn is_contiguous(op: &Op, operands: &[Val], result: Val) -> bool {
    let source = operands[0];
    if source.ty().is_scalar() || result.ty().is_scalar() {
        return false;
    }
    match op {
        Op::Reshape => true,
        Op::Broadcast => long_extents(source) == long_extents(result),
        Op::Transpose { perm } => {
            perm.iter().filter(|&&axis| !is_unit(source.dim(axis))).is_sorted()
        }
        &Op::Slice { axis } => {
            long_axes_before(source, axis) == 0 && (is_unit(operands[2]) || is_unit(operands[3]))
        }
        _ => false,
    }
}

/// Whether neighbours along a view's last long axis are far apart in its operand.
pub(super) fn scatters_neighbours(op: &Op, operands: &[Val], result: Val) -> bool {
    let last_long = |tensor| extents(tensor).into_iter().rposition(|extent| !is_unit(extent));
    let (Some(from), Some(to)) = (last_long(operands[0]), last_long(result)) else {
        return false;
    };
    match op {
        Op::Transpose { perm } => perm[to] != from,
        &Op::Slice { axis } => axis == from && (to != from || !is_unit(operands[3])),
        _ => false,
    }
}

/// How many leading long axes of a view are the leading long axes of its operand, position for
/// position.
pub(super) fn shared_leading_axes(op: &Op, operands: &[Val], result: Val) -> usize {
    let source = extents(operands[0]);
    let sizes = extents(result);
    let long = (0..sizes.len()).filter(|&axis| !is_unit(sizes[axis]));
    match op {
        Op::Reshape => long_extents(operands[0])
            .into_iter()
            .zip(long_extents(result))
            .take_while(|(a, b)| a == b)
            .count(),
        Op::Transpose { perm } => {
            let source_long = (0..source.len()).filter(|&axis| !is_unit(source[axis]));
            long.zip(source_long).take_while(|&(axis, from)| perm[axis] == from).count()
        }
        &Op::Slice { axis } | &Op::Window { axis } => long_axes_before(operands[0], axis),
        _ => {
            let added = sizes.len() - source.len();
            long.take_while(|&axis| axis >= added && source[axis - added] == sizes[axis]).count()
        }
    }
}

/// The type of a kernel's argument or result that stands for a tensor.
pub(super) fn declared_type(tensor: Val) -> Type {
    tensor.builder().func().ty(tensor.value()).clone()
}

/// Where the op that makes a tensor came from.
pub(super) fn loc_of(tensor: Val) -> Loc {
    let func = tensor.builder().func();
    func.def(tensor.value()).map(|id| func.loc(id).clone()).unwrap_or_default()
}
