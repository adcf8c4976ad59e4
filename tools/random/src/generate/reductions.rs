//! Steps that combine elements along axes, and the chains that read a row more than once.

use tenon_ir::Elementwise::{self, *};
use tenon_ir::Op;

use super::grade::ROUNDING;
use super::{Generator, Grade, Tensor};

impl Generator {
    pub(super) fn reduction(&mut self, x: &Tensor) -> Option<Tensor> {
        let axes = self.axes(x)?;
        let (x, combine) = self.combinable(x)?;
        Some(if self.one_in(3) {
            self.reduce_keeping(&x, combine, &axes)
        } else {
            self.reduce(&x, combine, &axes)
        })
    }

    /// Each element against the sum or extreme of its row, as in a norm.
    pub(super) fn centred(&mut self, x: &Tensor) -> Option<Tensor> {
        let axes = self.axes(x)?;
        let (x, combine) = self.combinable(x)?;
        let function = Some(self.one_of(&[Sub, Sub, Add, Mul, Max]))
            .filter(|function| function.accepts(x.element))?;
        let row = self.reduce_keeping(&x, combine, &axes);
        let spread = self.broadcast(&row, &x.shape, &x);
        self.pool.extend((row.grade.error <= crate::TOLERANCE).then_some(row));
        Some(self.map(function, &[&x, &spread]))
    }

    pub(super) fn softmax(&mut self, x: &Tensor) -> Option<Tensor> {
        let axes = self.axes(x)?;
        let x = self.float(x);
        let (powers, weights) = self.softmax_along(&x, &axes);
        let is_usable = weights.grade.error <= crate::TOLERANCE;
        self.pool.extend((is_usable && self.rng.bool()).then_some(powers));
        Some(weights)
    }

    /// The exponentials, and those divided by their sum.
    pub(super) fn softmax_along(&mut self, x: &Tensor, axes: &[usize]) -> (Tensor, Tensor) {
        let most = self.reduce_keeping(x, Max, axes);
        let most = self.broadcast(&most, &x.shape, x);
        let shifted = self.map(Sub, &[x, &most]);
        let powers = self.map(Exp, &[&shifted]).graded(shifted.grade.through(1.0, 1.0));
        let total = self.reduce_keeping(&powers, Add, axes);
        let total = self.broadcast(&total, &x.shape, x);
        // Errors are relative to each weight, so they do not grow with the row.
        let grade = Grade { error: 2.0 * powers.grade.error + 32.0 * ROUNDING, ..powers.grade };
        let weights = self.map(Div, &[&powers, &total]).graded(grade);
        (powers, weights)
    }

    pub(super) fn scan(&mut self, x: &Tensor) -> Option<Tensor> {
        let axis = self.axis(x)?;
        let (x, combine) = self.combinable(x)?;
        Some(self.view(Op::Scan { combine, axis }, &x, &[], &x.shape).graded(combined(
            &x,
            combine,
            &[axis],
        )))
    }

    pub(super) fn reduce(&mut self, x: &Tensor, combine: Elementwise, axes: &[usize]) -> Tensor {
        let shape: Vec<_> =
            (0..x.rank()).filter(|axis| !axes.contains(axis)).map(|axis| x.shape[axis]).collect();
        self.view(Op::Reduce { combine, axes: axes.into() }, x, &[], &shape)
            .graded(combined(x, combine, axes))
    }

    fn reduce_keeping(&mut self, x: &Tensor, combine: Elementwise, axes: &[usize]) -> Tensor {
        let reduced = self.reduce(x, combine, axes);
        let mut shape = x.shape.clone();
        let mut sizes = self.dims(x);
        for &axis in axes {
            (shape[axis], sizes[axis]) = (1, self.index(1));
        }
        self.view(Op::Reshape, &reduced, &sizes, &shape)
    }

    fn axes(&mut self, x: &Tensor) -> Option<Vec<usize>> {
        let first = self.axis(x)?;
        Some(match self.rng.usize(..4) {
            0 => vec![first],
            1 => (first..x.rank()).collect(),
            2 => (0..x.rank()).filter(|&axis| axis == first || self.rng.bool()).collect(),
            _ => vec![x.rank() - 1],
        })
    }

    /// The tensor, made fit for a function that combines its elements in any order.
    fn combinable(&mut self, x: &Tensor) -> Option<(Tensor, Elementwise)> {
        let x = self.computable(x);
        let combine = self.one_of(&[Add, Add, Add, Max, Max, Min, Mul, And, Or, Xor]);
        match combine {
            _ if !combine.accepts(x.element) => None,
            Mul if x.element.is_float() => {
                x.grade.is_exact().then(|| (self.clamp(&x, -1.0, 1.0), Mul))
            }
            _ => Some((x, combine)),
        }
    }
}

fn combined(x: &Tensor, combine: Elementwise, axes: &[usize]) -> Grade {
    let terms = axes.iter().map(|&axis| x.shape[axis]).product();
    match combine {
        Add => x.grade.summed(terms),
        _ => Grade { is_finite: x.grade.is_finite && terms > 0, ..x.grade },
    }
}
