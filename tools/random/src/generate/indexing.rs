//! Steps whose positions are data.

use tenon_ir::ElementType::{Bool, I64};
use tenon_ir::Elementwise::{Add, Max, Min, Rem};
use tenon_ir::{Dense, LibraryOp, Op, Value};

use super::{Generator, Grade, Tensor};
use crate::case::PERIOD;

/// What a gather and a scatter have in common.
struct Addressing {
    follows: Vec<Option<usize>>,
    wrap: bool,
    indices: Vec<Value>,
    space: Vec<usize>,
}

impl Generator {
    pub(super) fn gather(&mut self, x: &Tensor) -> Option<Tensor> {
        let Addressing { follows, wrap, indices, space } = self.addressing(x)?;
        Some(self.view(Op::Gather { follows: follows.into(), wrap }, x, &indices, &space))
    }

    pub(super) fn scatter(&mut self, x: &Tensor) -> Option<Tensor> {
        let Addressing { follows, wrap, indices, space } = self.addressing(x)?;
        let updates = self.partner(x.element, &space, x);
        let combine = self
            .one_of(&[None, None, Some(Add), Some(Min), Some(Max)])
            .filter(|it| it.accepts(x.element));
        let grade = match combine {
            Some(Add) => x.grade.plus(updates.grade.summed(updates.count())),
            _ => x.grade.or(updates.grade),
        };
        let op = Op::Scatter { follows: follows.into(), wrap, combine };
        Some(self.view(op, x, &[vec![updates.value], indices].concat(), &x.shape).graded(grade))
    }

    /// Positions as values: counted, packed, sorted or searched for.
    pub(super) fn positions(&mut self, x: &Tensor) -> Option<Tensor> {
        let like = Tensor { element: I64, grade: Grade::INTEGER, ..x.clone() };
        let last = x.rank().checked_sub(1)?;
        let dims = self.dims(x);
        match self.rng.usize(..4) {
            0 => Some(self.positions_along(x, last)),
            1 => Some(self.derive(Op::Pack, &dims, &like, &[x.rank()])),
            _ if !x.grade.is_exact() => None,
            2 => {
                let keys = self.computable(x);
                let descending = self.rng.bool();
                let mut operands = vec![keys.value];
                let mut shape = x.shape.clone();
                if self.rng.bool() {
                    // Mostly few, since only those are selected before they are sorted.
                    let most = self.rng.usize(..=shape[last]);
                    shape[last] = self.rng.usize(..=most);
                    operands.push(self.size(shape[last]));
                }
                let op = Op::Library(LibraryOp::Argsort { descending });
                Some(self.derive(op, &operands, &like, &shape))
            }
            _ => {
                // How many there are is not known here, so that axis is summed away at once.
                let mask = self.cast(x, Bool);
                let found = self.derive(Op::NonZero, &[mask.value], &like, &[0, x.rank()]);
                Some(self.reduce(&found, Add, &[0]))
            }
        }
    }

    /// The position of each element of `x` along an axis.
    pub(super) fn positions_along(&mut self, x: &Tensor, axis: usize) -> Tensor {
        let like = Tensor { element: I64, grade: Grade::INTEGER, ..x.clone() };
        let mut sizes = vec![self.index(1); x.rank() - axis];
        sizes[0] = self.dim(x, axis);
        let mut shape = vec![1; sizes.len()];
        shape[0] = x.shape[axis];
        let iota = self.derive(Op::Iota, &sizes[..1], &like, &shape[..1]);
        let column = self.view(Op::Reshape, &iota, &sizes, &shape);
        self.broadcast(&column, &x.shape, x)
    }

    fn addressing(&mut self, x: &Tensor) -> Option<Addressing> {
        let indexed = [self.axis(x)?, self.axis(x)?];
        let indexed = &indexed[..self.one_of(&[1, 1, 1, 2])];
        let mut follows = Vec::new();
        let mut space = Vec::new();
        let mut own = 0..0;
        for (axis, &extent) in x.shape.iter().enumerate() {
            follows.push((!indexed.contains(&axis)).then_some(space.len()));
            if axis == indexed[0] {
                own = space.len()..space.len() + self.one_of(&[0, 1, 1, 1, 2]);
                space.extend(own.clone().map(|_| self.extent()));
            } else if !indexed.contains(&axis) {
                space.push(if self.one_in(10) { extent.div_ceil(2) } else { extent });
            }
        }
        if !self.fits(&space) || indexed.iter().any(|&axis| x.shape[axis] == 0) {
            return None;
        }
        // As in NumPy's `take`, the indices mostly vary along their own axes alone.
        let varies = |axis: usize| if own.contains(&axis) { space[axis] } else { 1 };
        let narrow: Vec<_> = if own.is_empty() {
            Vec::new()
        } else {
            (own.start..space.len()).map(varies).collect()
        };
        let wrap = self.rng.bool();
        let shape = if self.one_in(3) { space.clone() } else { narrow };
        let axes = (0..x.rank()).filter(|axis| indexed.contains(axis));
        let indices = axes.map(|axis| self.indices(x, axis, wrap, &shape, &space)).collect();
        Some(Addressing { follows, wrap, indices, space })
    }

    fn indices(
        &mut self,
        x: &Tensor,
        axis: usize,
        wrap: bool,
        shape: &[usize],
        space: &[usize],
    ) -> Value {
        let extent = x.shape[axis] as i64;
        let indices = if wrap && self.rng.bool() {
            let any = self.partner(I64, shape, x);
            let extent = self.full(&any, extent as f64);
            self.map(Rem, &[&any, &extent])
        } else {
            let least = if wrap { -extent } else { 0 };
            let pattern = Dense::vector(I64, (0..PERIOD).map(|_| self.rng.i64(least..extent)));
            self.leaf_of(shape, pattern)
        };
        self.broadcast(&indices, space, x).value
    }
}
