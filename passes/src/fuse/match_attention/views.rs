//! Applies the views of a large tensor to the small ones that describe it.
//!
//! A *part* of a tensor is a scalar, or has the tensor's axes, with an extent of 1 along those on
//! which it does not vary. Further axes may follow. Views keep it that small wherever they can.

use std::ops::Range;

use tenon_ir::build::Val;
use tenon_ir::{Axes, Op};

use crate::indexing::is_unit;

/// How many ops are looked through, from an operand of attention back.
pub(super) const MAX_DEPTH: usize = 32;

pub(super) struct View<'b> {
    from: Vec<Val<'b>>,
    to: Vec<Val<'b>>,
    /// For each axis of the result, the axis of the source that moves with it, and with no other.
    sources: Vec<Option<usize>>,
    pub kind: Kind<'b>,
}

pub(super) enum Kind<'b> {
    Broadcast,
    Transpose {
        perm: Axes,
    },
    /// Apart from unit axes, only the axes `old` of the source change, into the axes `new`.
    Reshape {
        old: Range<usize>,
        new: Range<usize>,
    },
    /// With a step of 1.
    Slice {
        axis: usize,
        start: Val<'b>,
    },
}

impl<'b> View<'b> {
    /// The source of a value that is a view, and that view.
    pub(super) fn behind(value: Val<'b>) -> Option<(Val<'b>, Self)> {
        let (op, operands) = value.producer().filter(|(op, _)| op.is_view())?;
        let view = Self::of(&op, operands[0].dims().ok()?, value.dims().ok()?, &operands[1..])?;
        Some((operands[0], view))
    }

    /// The view that an op is, between these extents. A slice needs its other operands too.
    pub(super) fn of(
        op: &Op,
        from: Vec<Val<'b>>,
        to: Vec<Val<'b>>,
        settings: &[Val<'b>],
    ) -> Option<Self> {
        match (op, settings) {
            (Op::Reshape, _) => Self::reshape(from, to),
            (Op::Transpose { perm }, _) => Some(Self::transpose(from, perm)),
            (Op::Broadcast, _) => {
                let added = to.len() - from.len();
                let source = |axis: usize| axis.checked_sub(added).filter(|&it| !is_unit(from[it]));
                let sources = (0..to.len()).map(source).collect();
                Some(Self { from, to, sources, kind: Kind::Broadcast })
            }
            (&Op::Slice { axis }, &[start, _, step]) if is_unit(step) => {
                let sources = (0..to.len()).map(Some).collect();
                Some(Self { from, to, sources, kind: Kind::Slice { axis, start } })
            }
            _ => None,
        }
    }

    pub(super) fn transpose(from: Vec<Val<'b>>, perm: &[usize]) -> Self {
        let to = perm.iter().map(|&axis| from[axis]).collect();
        let sources = perm.iter().copied().map(Some).collect();
        Self { from, to, sources, kind: Kind::Transpose { perm: perm.into() } }
    }

    /// `None` unless the axes that change are known to hold equally many elements.
    pub(super) fn reshape(from: Vec<Val<'b>>, to: Vec<Val<'b>>) -> Option<Self> {
        let non_unit = |extents: &[Val]| -> Vec<usize> {
            (0..extents.len()).filter(|&axis| !is_unit(extents[axis])).collect()
        };
        let old = non_unit(&from);
        let new = non_unit(&to);
        let mut old = &old[..];
        let mut new = &new[..];
        let mut sources = vec![None; to.len()];
        // Equal extents pair up from the end, where the keys are, and then from the start.
        while let ([old_rest @ .., source], [new_rest @ .., axis]) = (old, new)
            && from[*source] == to[*axis]
        {
            sources[*axis] = Some(*source);
            old = old_rest;
            new = new_rest;
        }
        while let ([source, old_rest @ ..], [axis, new_rest @ ..]) = (old, new)
            && from[*source] == to[*axis]
        {
            sources[*axis] = Some(*source);
            old = old_rest;
            new = new_rest;
        }

        let [old, new] = [old, new].map(|axes| match (axes.first(), axes.last()) {
            (Some(&first), Some(&last)) => first..last + 1,
            _ => 0..0,
        });
        let b = from.first().or(to.first())?.builder();
        let fits = b.poly(b.product(&from[old.clone()])) == b.poly(b.product(&to[new.clone()]));
        fits.then_some(Self { from, to, sources, kind: Kind::Reshape { old, new } })
    }

    pub(super) fn result_extents(&self) -> &[Val<'b>] {
        &self.to
    }

    /// The axis of the source that moves with an axis of the result.
    pub(super) fn source_axis(&self, axis: usize) -> Option<usize> {
        self.sources[axis]
    }

    /// The axis of the result that is an axis of the source, position for position.
    pub(super) fn result_axis(&self, source: usize) -> Option<usize> {
        let axis = self.sources.iter().position(|&found| found == Some(source))?;
        self.keeps(axis).then_some(axis)
    }

    /// Whether an axis of the result is one of the source, position for position.
    pub(super) fn keeps(&self, axis: usize) -> bool {
        let is_cut = matches!(self.kind, Kind::Slice { axis: cut, .. } if cut == axis);
        !is_cut && self.sources[axis].is_some_and(|source| self.from[source] == self.to[axis])
    }

    /// Whether an axis of the result comes from splitting or merging axes.
    pub(super) fn regroups(&self, axis: usize) -> bool {
        matches!(&self.kind, Kind::Reshape { new, .. } if new.contains(&axis))
    }

    /// Turns a part of the source into a part of the result. Along an axis that the view
    /// [keeps](Self::keeps), the part may have any extent.
    pub(super) fn apply(&self, part: Val<'b>) -> Val<'b> {
        let b = part.builder();
        b.expression(|| {
            let mut extents = part.dims()?;
            if extents.is_empty() {
                return Ok(part);
            }
            let mut sizes = self.sizes_for(&extents);
            Ok(match &self.kind {
                Kind::Broadcast => part.broadcast(&sizes),
                Kind::Transpose { perm } => {
                    let further = perm.len()..extents.len();
                    part.transpose(&perm.iter().copied().chain(further).collect::<Axes>())
                }
                &Kind::Slice { axis, .. } if is_unit(extents[axis]) => part,
                &Kind::Slice { axis, start } => part.slice(axis, start, sizes[axis], 1),
                Kind::Reshape { old, new } => {
                    // A part that varies along one of the axes that change must span them all.
                    if !extents[old.clone()].iter().copied().all(is_unit) {
                        extents[old.clone()].copy_from_slice(&self.from[old.clone()]);
                        sizes[new.clone()].copy_from_slice(&self.to[new.clone()]);
                    }
                    part.broadcast(&extents).reshape(&sizes)
                }
            })
        })
    }

    /// The extents that a part has after the view, if it does not vary along regrouped axes.
    fn sizes_for(&self, extents: &[Val<'b>]) -> Vec<Val<'b>> {
        let one = extents[0].builder().index(1);
        let size = |axis: usize| match self.sources[axis] {
            Some(source) if self.keeps(axis) => extents[source],
            Some(source) if !is_unit(extents[source]) => self.to[axis],
            Some(_) | None => one,
        };
        (0..self.to.len()).map(size).chain(extents[self.from.len()..].iter().copied()).collect()
    }
}

/// A tensor as a part of itself: without the repetitions that its views show.
pub(super) fn smallest(value: Val) -> Val {
    smallest_within(value, MAX_DEPTH)
}

fn smallest_within(value: Val, depth: usize) -> Val {
    if let Some(number) = value.as_uniform() {
        return value.like(number);
    }
    match View::behind(value) {
        Some((source, view)) if depth > 0 => view.apply(smallest_within(source, depth - 1)),
        _ => value,
    }
}

/// Whether a part may vary along an axis.
pub(super) fn varies(part: Val, axis: usize) -> bool {
    part.dims().is_ok_and(|extents| extents.get(axis).is_some_and(|&extent| !is_unit(extent)))
}

/// The value of every element, if it is known to be one value.
pub(super) fn uniform(value: Val) -> Option<f64> {
    value.as_uniform().map(|number| number.to_f64())
}
