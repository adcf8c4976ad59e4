//! Views as index maps: where each element of a view lies in its source, and what follows from that
//! for whoever reads through it.

use std::ops::Range;

use tenon_ir::build::{Poly, Val};
use tenon_ir::{ElementType, Op};

use super::tensors::{
    contiguous_axis, extents, is_scalar, non_unit_axes_before, non_unit_extents, non_unit_rank,
    static_count,
};
use crate::indexing::{is_unit, row_major_position};

/// One op that rearranges the elements of its source.
#[derive(Clone, Copy)]
pub(super) struct View<'a, 'b> {
    pub source: Val<'b>,
    result: Val<'b>,
    map: IndexMap<'a, 'b>,
}

#[derive(Clone, Copy)]
enum IndexMap<'a, 'b> {
    Reshape,
    Broadcast,
    Transpose { perm: &'a [usize] },
    Slice { axis: usize, start: Val<'b>, size: Val<'b>, step: Val<'b> },
    Window { axis: usize, stride: Val<'b>, dilation: Val<'b> },
    Tile,
}

/// How a view that is read once per element reads its source.
pub(super) enum Coverage {
    /// Each element exactly once.
    Exact,
    /// Each element about this many times on average.
    Average(f64),
    /// Each element any number of times.
    Repeated,
}

impl<'a, 'b> View<'a, 'b> {
    /// `None` if the op is no view.
    pub(super) fn of(op: &'a Op, operands: &[Val<'b>], result: Val<'b>) -> Option<Self> {
        let map = match (op, operands) {
            (Op::Reshape, _) => IndexMap::Reshape,
            (Op::Broadcast, _) => IndexMap::Broadcast,
            (Op::Transpose { perm }, _) => IndexMap::Transpose { perm },
            (&Op::Slice { axis }, &[_, start, size, step]) => {
                IndexMap::Slice { axis, start, size, step }
            }
            (&Op::Window { axis }, &[.., stride, dilation]) => {
                IndexMap::Window { axis, stride, dilation }
            }
            (Op::Tile, _) => IndexMap::Tile,
            _ => return None,
        };
        Some(Self { source: operands[0], result, map })
    }

    /// The index in the source of the element at `index`; `None` if the view [merges
    /// axes](Self::merges_axes).
    pub(super) fn source_index(&self, index: &[Val<'b>]) -> Option<Vec<Val<'b>>> {
        let b = self.source.builder();
        let mut moved = index.to_vec();
        match self.map {
            IndexMap::Reshape => {
                let sizes = extents(self.result);
                let parts = self.reshape_splits()?.into_iter();
                moved = parts
                    .map(|axes| row_major_position(b, &index[axes.clone()], &sizes[axes]))
                    .collect();
            }
            IndexMap::Broadcast => {
                let source = extents(self.source);
                let added = index.len() - source.len();
                moved.drain(..added);
                let sizes = extents(self.result);
                for (axis, &extent) in source.iter().enumerate() {
                    moved[axis] = broadcast_index(moved[axis], extent, sizes[added + axis]);
                }
            }
            IndexMap::Transpose { perm } => {
                for (&along, &axis) in index.iter().zip(perm) {
                    moved[axis] = along;
                }
            }
            IndexMap::Slice { axis, start, step, .. } => moved[axis] = start + index[axis] * step,
            IndexMap::Window { axis, stride, dilation } => {
                moved[axis] = index[axis] * stride + index[axis + 1] * dilation;
                moved.remove(axis + 1);
            }
            IndexMap::Tile => {
                let sizes = extents(self.result);
                for (axis, extent) in extents(self.source).into_iter().enumerate() {
                    if extent != sizes[axis] {
                        moved[axis] = index[axis] % extent;
                    }
                }
            }
        }
        Some(moved)
    }

    /// Whether it is a reshape that merges axes. An index in its source would take a division, so
    /// the source is stored, and its memory is read in the shape of the view.
    pub(super) fn merges_axes(&self) -> bool {
        matches!(self.map, IndexMap::Reshape) && self.reshape_splits().is_none()
    }

    /// For each axis of a reshape's source, the axes of the result that it splits into; `None` if
    /// any axes merge.
    fn reshape_splits(&self) -> Option<Vec<Range<usize>>> {
        let b = self.source.builder();
        let sizes = extents(self.result);
        let mut splits = Vec::new();
        let mut next = 0;
        for extent in extents(self.source) {
            let start = next;
            let wanted = b.poly(extent);
            let mut product = Poly::constant(1);
            while product != wanted {
                product = product.times(&b.poly(*sizes.get(next)?));
                next += 1;
            }
            splits.push(start..next);
        }
        Some(splits)
    }

    /// Whether it can be described by one stride per axis in the memory of its source.
    pub(super) fn is_strided(&self) -> bool {
        !matches!(self.map, IndexMap::Tile) && !is_scalar(self.source)
    }

    /// Whether its elements are a run of its source's, in order, so that it needs no copy.
    pub(super) fn is_contiguous(&self) -> bool {
        if is_scalar(self.source) || is_scalar(self.result) {
            return false;
        }
        match self.map {
            IndexMap::Reshape => true,
            IndexMap::Broadcast => self.only_adds_unit_axes(),
            IndexMap::Transpose { perm } => {
                let source = extents(self.source);
                perm.iter().filter(|&&axis| !is_unit(source[axis])).is_sorted()
            }
            IndexMap::Slice { axis, size, step, .. } => {
                non_unit_axes_before(self.source, axis) == 0 && (is_unit(size) || is_unit(step))
            }
            IndexMap::Window { .. } | IndexMap::Tile => false,
        }
    }

    /// Whether it leaves some elements of its source out, by design.
    pub(super) fn takes_a_part(&self) -> bool {
        matches!(self.map, IndexMap::Slice { .. })
    }

    /// Whether its neighbouring elements are far apart in its source.
    pub(super) fn scatters_neighbours(&self) -> bool {
        let (Some(from), Some(to)) = (contiguous_axis(self.source), contiguous_axis(self.result))
        else {
            return false;
        };
        match self.map {
            IndexMap::Transpose { perm } => perm[to] != from,
            IndexMap::Slice { axis, step, .. } => axis == from && (to != from || !is_unit(step)),
            IndexMap::Reshape | IndexMap::Broadcast | IndexMap::Window { .. } | IndexMap::Tile => {
                false
            }
        }
    }

    pub(super) fn coverage(&self) -> Coverage {
        let static_ratio =
            || Some(static_count(self.result)? as f64 / static_count(self.source)? as f64);
        match self.map {
            IndexMap::Reshape | IndexMap::Transpose { .. } => Coverage::Exact,
            IndexMap::Broadcast if self.only_adds_unit_axes() => Coverage::Exact,
            // An extent that may turn out to be 1 seldom does.
            IndexMap::Broadcast if non_unit_rank(self.source) == non_unit_rank(self.result) => {
                Coverage::Average(1.0)
            }
            IndexMap::Slice { .. } => Coverage::Average(static_ratio().unwrap_or(1.0)),
            IndexMap::Window { .. } => static_ratio().map_or(Coverage::Repeated, Coverage::Average),
            IndexMap::Broadcast | IndexMap::Tile => Coverage::Repeated,
        }
    }

    fn only_adds_unit_axes(&self) -> bool {
        non_unit_extents(self.source) == non_unit_extents(self.result)
    }

    /// How many of its leading non-unit axes are those of its source, index for index.
    pub(super) fn shared_leading_axes(&self) -> usize {
        let source = extents(self.source);
        let sizes = extents(self.result);
        let source_axes = (0..source.len()).filter(|&axis| !is_unit(source[axis]));
        let axes = (0..sizes.len()).filter(|&axis| !is_unit(sizes[axis]));
        match self.map {
            IndexMap::Reshape => {
                axes.zip(source_axes).take_while(|&(to, from)| sizes[to] == source[from]).count()
            }
            IndexMap::Transpose { perm } => {
                axes.zip(source_axes).take_while(|&(to, from)| perm[to] == from).count()
            }
            IndexMap::Slice { axis, .. } | IndexMap::Window { axis, .. } => {
                if drops_a_loop(source.iter().zip(&sizes).take(axis)) {
                    return 0;
                }
                non_unit_axes_before(self.source, axis)
            }
            IndexMap::Broadcast | IndexMap::Tile => {
                let added = sizes.len() - source.len();
                if drops_a_loop(source.iter().zip(&sizes[added..])) {
                    return 0;
                }
                let is_kept = |&axis: &usize| axis >= added && source[axis - added] == sizes[axis];
                axes.take_while(is_kept).count()
            }
        }
    }
}

/// The index along an axis of `extent` that is broadcast to `size`.
fn broadcast_index<'b>(index: Val<'b>, extent: Val<'b>, size: Val<'b>) -> Val<'b> {
    if is_unit(extent) {
        index.like(0)
    } else if extent == size {
        index
    } else {
        // Only the run shows whether the extent is the size or 1.
        index * extent.equal(size).cast(ElementType::I64)
    }
}

/// Whether an axis that an op keeps needs a loop in its operand but not in its result, given the
/// two extents of each. That happens where a check between the two has shown a dynamic extent to be
/// 1, and then their non-unit axes do not pair up.
pub(super) fn drops_a_loop<'a, 'b: 'a>(
    mut kept: impl Iterator<Item = (&'a Val<'b>, &'a Val<'b>)>,
) -> bool {
    kept.any(|(&operand, &result)| !is_unit(operand) && is_unit(result))
}
