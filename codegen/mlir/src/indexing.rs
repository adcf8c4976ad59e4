//! Gather and scatter. Each index is checked where it is used.

use tenon_ir::{Elementwise, INDEX_OUT_OF_RANGE, TensorType};

use crate::control::Vals;
use crate::elementwise;
use crate::writer::Val;

/// Which element of `x` each position of the indices stands for.
pub struct Addressing<'a, 'w> {
    pub x: Val<'w>,
    pub indices: &'a [Val<'w>],
    pub follows: &'a [Option<usize>],
    pub wrap: bool,
}

impl<'w> Addressing<'_, 'w> {
    pub fn gather(&self, ty: &TensorType) -> Val<'w> {
        let extents = self.x.extents();
        self.x
            .w
            .generate(ty, &self.indices[0].extents(), |at| self.x.read(&self.target(at, &extents)))
    }

    pub fn scatter(&self, updates: Val<'w>, combine: Option<Elementwise>) -> Val<'w> {
        let extents = self.x.extents();
        self.x.w.sweep(&updates.extents(), &[self.x], &|at, state| {
            let x = state[0];
            let target = self.target(at, &extents);
            let update = updates.read(at);
            let element = combine.map_or(update, |function| {
                elementwise::apply(function, &[x.read(&target), update])
            });
            vec![x.write(&target, element)]
        })[0]
    }

    fn target(&self, at: &[Val<'w>], extents: &[Val<'w>]) -> Vals<'w> {
        let mut indices = self.indices.iter();
        let along = |(follows, &extent): (&Option<usize>, &Val<'w>)| match *follows {
            Some(axis) => Some(at[axis]),
            None => indices.next().map(|indices| self.checked(indices.read(at), extent)),
        };
        self.follows.iter().zip(extents).filter_map(along).collect()
    }

    fn checked(&self, index: Val<'w>, extent: Val<'w>) -> Val<'w> {
        let position = if self.wrap { index.less(0).select(index + extent, index) } else { index };
        index.w.check(position.is_below(extent), INDEX_OUT_OF_RANGE, &[index, extent]);
        position
    }
}
