//! Branches and loops, whose regions are random programs in turn.

use tenon_ir::Elementwise::{Add, Lt, Rem};
use tenon_ir::{ElementType, Loc, NewOp, Op, Point, Region, Type, Value};

use super::{Generator, Grade, Tensor};

const MAX_DEPTH: usize = 3;
/// What a loop's floats are clamped to, so that they stay exact however often it runs.
const CARRIED: Grade = Grade { bound: 50.0, error: 0.0, is_finite: false };

impl Generator {
    pub(super) fn branch(&mut self, x: &Tensor) -> Option<Tensor> {
        self.has_room_for_a_region()?;
        let arms = self.rng.usize(2..=3);
        let taken = self.rng.usize(..2);
        let computed =
            self.pool.iter().rfind(|it| it.element == ElementType::I64 && it.rank() == 0).cloned();
        let selector =
            computed.as_ref().map_or_else(|| self.size(taken), |computed| computed.value);
        let (op, selector) = if arms == 2 {
            let two = self.index(2);
            let parity = self.on_indices(Rem, selector, two);
            let one = self.index(1);
            (Op::If, self.on_indices(Lt, parity, one))
        } else {
            (Op::Switch, selector)
        };
        let mut results = Vec::new();
        let mut arm = |this: &mut Self, _: &[Value]| {
            // Where it is known which arm runs, the arms need not agree on extents.
            let result = this.evolve(x, |it| computed.is_none() || it.shape == x.shape);
            results.push(result.clone());
            vec![result.value]
        };
        let regions: Vec<_> = (0..arms).map(|_| self.in_region(&[], &mut arm)).collect();
        let grade = results.iter().fold(x.grade, |grade, result| grade.or(result.grade));
        let value = self.with_regions(op, &[selector], &[x.ty()], &regions)[0];
        Some(Tensor { value, ..results[taken].clone() }.graded(grade))
    }

    /// A loop that carries two tensors, and may exchange them.
    pub(super) fn repetition(&mut self, x: &Tensor) -> Option<Tensor> {
        self.has_room_for_a_region()?;
        let x = self.computable(x);
        let other = self.partner(x.element, &x.shape, &x);
        let initial = [self.carriable(&x)?.value, self.carriable(&other)?.value];
        let trips = self.rng.usize(..4);
        let carried = |value: Value| Tensor { value, ..x.clone() }.graded(CARRIED);
        let results = self.counted_loop(trips, &initial, &[x.ty(), x.ty()], |this, _, values| {
            this.pool.push(carried(values[1]));
            let next =
                this.evolve(&carried(values[0]), |it| it.shape == x.shape && it.grade.is_exact());
            let next = this.carriable(&next).map_or(values[0], |next| next.value);
            this.one_of(&[
                [next, values[1]],
                [values[1], next],
                [next, values[0]],
                [next, next],
                [next, initial[0]],
            ])
            .to_vec()
        });
        self.pool.push(carried(results[1]));
        Some(carried(results[0]))
    }

    /// A loop in which a tensor gets longer.
    pub(super) fn growth(&mut self, x: &Tensor) -> Option<Tensor> {
        self.has_room_for_a_region()?;
        let axis = self.axis(x)?;
        let trips = self.rng.usize(..4);
        let mut grade = x.grade;
        let shape = Some(x.shape_with(axis, x.shape[axis] * (trips + 1)))
            .filter(|shape| self.fits(shape))?;
        let results = self.counted_loop(trips, &[x.value], &[x.ty()], |this, _, values| {
            let part = this.evolve(x, |it| it.shape == x.shape);
            grade = grade.or(part.grade);
            let mut parts = [values[0], part.value];
            this.rng.shuffle(&mut parts);
            vec![this.emit(Op::Concat { axis }, &parts, x.ty())]
        });
        Some(Tensor { value: results[0], shape, ..x.clone() }.graded(grade))
    }

    pub(super) fn has_room_for_a_region(&self) -> Option<()> {
        (self.depth < MAX_DEPTH).then_some(())
    }

    /// Takes a few steps from `x`, and gives the latest tensor of its type and rank that `accepts`
    /// allows.
    pub(super) fn evolve(&mut self, x: &Tensor, accepts: impl Fn(&Tensor) -> bool) -> Tensor {
        let start = self.pool.len();
        let count = self.rng.usize(..=5 - self.depth);
        self.pool.push(x.clone());
        self.take_steps(count);
        let fits = |it: &&Tensor| (it.element, it.rank()) == (x.element, x.rank()) && accepts(it);
        self.pool[start..].iter().rfind(fits).unwrap_or(x).clone()
    }

    /// A `core.while` whose body gets the number of the trip, and the carried values.
    pub(super) fn counted_loop(
        &mut self,
        trips: usize,
        initial: &[Value],
        types: &[Type],
        mut body: impl FnMut(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let types = [&[Type::index()], types].concat();
        let zero = self.index(0);
        let limit = self.size(trips);
        let condition =
            self.in_region(&types, |this, args| vec![this.on_indices(Lt, args[0], limit)]);
        let body = self.in_region(&types, |this, args| {
            this.pool.push(Tensor {
                value: args[0],
                element: ElementType::I64,
                shape: vec![],
                grade: Grade::INTEGER,
            });
            let one = this.index(1);
            [vec![this.on_indices(Add, args[0], one)], body(this, args[0], &args[1..])].concat()
        });
        self.with_regions(Op::While, &[&[zero], initial].concat(), &types, &[condition, body])
            .split_off(1)
    }

    fn carriable(&mut self, x: &Tensor) -> Option<Tensor> {
        let is_small = x.grade.bound <= CARRIED.bound;
        x.grade.is_exact().then(|| {
            if is_small { x.clone() } else { self.clamp(x, -CARRIED.bound, CARRIED.bound) }
        })
    }

    fn in_region(
        &mut self,
        types: &[Type],
        mut build: impl FnMut(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Region {
        let region = self.case.func.new_region();
        let args: Vec<_> =
            types.iter().map(|ty| self.case.func.add_arg(region, ty.clone())).collect();
        let outer = std::mem::replace(&mut self.region, region);
        let in_scope = self.pool.len();
        self.depth += 1;
        let yielded = build(self, &args);
        self.case.func.insert(Point::End(region), NewOp::new(Op::Yield, &yielded, &Loc::default()));
        self.depth -= 1;
        self.pool.truncate(in_scope);
        self.region = outer;
        region
    }

    fn with_regions(
        &mut self,
        op: Op,
        operands: &[Value],
        types: &[Type],
        regions: &[Region],
    ) -> Vec<Value> {
        let new = NewOp::new(op, operands, &Loc::default())
            .results(types.to_vec())
            .regions(regions.to_vec());
        let id = self.case.func.insert(Point::End(self.region), new);
        self.case.func.results(id).to_vec()
    }
}
