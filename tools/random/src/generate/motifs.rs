//! Runs of ops that the passes look for, and that independent steps would seldom put side by side.

use tenon_ir::Elementwise::{Div, Neg, Not, Pow};
use tenon_ir::{Dense, ElementType, Op};

use super::{Generator, Step, Tensor};

const CHAINS: &[&[Step]] = &[
    &[Generator::tile, Generator::tile],
    &[Generator::tile, Generator::unary],
    &[Generator::slice, Generator::slice],
    &[Generator::concat, Generator::concat],
    &[Generator::double, Generator::rejoin],
    &[Generator::conversion, Generator::conversion],
    &[Generator::negation, Generator::negation],
    &[Generator::margin, Generator::margin],
    &[Generator::margin, Generator::convolution],
    &[Generator::stretch, Generator::margin, Generator::convolution],
    &[Generator::reshape, Generator::stretch, Generator::reshape],
    &[Generator::transpose, Generator::rejoin],
    &[Generator::transpose, Generator::double],
    &[Generator::transpose, Generator::reshape],
    &[Generator::transpose, Generator::gather],
    &[Generator::transpose, Generator::gather],
    &[Generator::rejoin],
    &[Generator::square],
    &[Generator::false_choice],
    &[Generator::choices],
    &[Generator::choices],
    &[Generator::idle_loop],
];

impl Generator {
    pub(super) fn motif(&mut self, x: &Tensor) -> Option<Tensor> {
        self.one_of(CHAINS).iter().try_fold(x.clone(), |x, &step| self.attempt(step, &x))
    }

    fn negation(&mut self, x: &Tensor) -> Option<Tensor> {
        let function = [Neg, Not].into_iter().find(|function| function.accepts(x.element))?;
        Some(self.map(function, &[x]))
    }

    fn square(&mut self, x: &Tensor) -> Option<Tensor> {
        let x = self.float(x);
        let two = self.full(&x, 2.0);
        Some(self.map(Pow, &[&x, &two]).graded(x.grade.times(x.grade)))
    }

    /// Zeros around all axes but the first and the last.
    fn margin(&mut self, x: &Tensor) -> Option<Tensor> {
        let x = self.computable(x);
        let mut shape = x.shape.clone();
        let mut settings = vec![self.constant(Dense::scalar(x.element, 0))];
        for (axis, extent) in shape.iter_mut().enumerate() {
            let most = if axis == 0 || axis + 1 == x.rank() { 0 } else { 2 };
            let amounts = [(); 2].map(|()| self.rng.usize(..=most));
            *extent += amounts[0] + amounts[1];
            settings.extend(amounts.map(|amount| self.index(amount)));
        }
        Some(self.view(Op::Pad, &x, &settings, &shape))
    }

    fn double(&mut self, x: &Tensor) -> Option<Tensor> {
        let axis = self.axis(x)?;
        Some(self.view(Op::Concat { axis }, x, &[x.value], &x.shape_with(axis, 2 * x.shape[axis])))
    }

    /// Splits a tensor in two, and joins the parts in either order.
    fn rejoin(&mut self, x: &Tensor) -> Option<Tensor> {
        let axis = self.axis(x)?;
        let cut = self.rng.usize(..=x.shape[axis]);
        let mut parts = [(0, cut), (cut, x.shape[axis] - cut)].map(|(start, size)| {
            let settings = [start, size, 1].map(|setting| self.index(setting));
            self.view(Op::Slice { axis }, x, &settings, &x.shape_with(axis, size)).value
        });
        parts.rotate_left(self.one_in(4).into());
        Some(self.derive(Op::Concat { axis }, &parts, x, &x.shape))
    }

    /// Selects whose conditions or arms are related.
    fn choices(&mut self, x: &Tensor) -> Option<Tensor> {
        let condition = self.partner(ElementType::Bool, &x.shape, x);
        let other = self.partner(x.element, &x.shape, x);
        let (condition, arm) = match self.rng.usize(..3) {
            0 => (self.map(Not, &[&condition]), other),
            1 => (condition.clone(), self.select(&condition, &other, x)),

            _ => {
                let truth = f64::from(self.rng.bool());
                let [first, second] =
                    [truth, 1.0 - truth].map(|truth| self.full(&condition, truth));
                (self.select(&condition, &first, &second), other)
            }
        };
        Some(self.select(&condition, &arm, x))
    }

    /// A select between two copies of one view.
    fn false_choice(&mut self, x: &Tensor) -> Option<Tensor> {
        let [first, second] = [(); 2].map(|()| self.permute(x, (0..x.rank()).rev().collect()));
        let condition = self.leaf(ElementType::Bool, &first.shape);
        Some(self.select(&condition, &first, &second))
    }

    /// A loop of no trips around an invariant division, which would most likely fail if it were
    /// hoisted.
    fn idle_loop(&mut self, x: &Tensor) -> Option<Tensor> {
        let x = Some(self.cast(x, ElementType::I32)).filter(|_| x.grade.is_exact())?;
        let divisor = self.leaf(x.element, &x.shape);
        let divide = |this: &mut Self, _, _: &[_]| vec![this.map(Div, &[&x, &divisor]).value];
        Some(Tensor { value: self.counted_loop(0, &[x.value], &[x.ty()], divide)[0], ..x })
    }
}
