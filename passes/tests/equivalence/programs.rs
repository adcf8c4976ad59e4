//! Random `core` programs, dense in the ops that canonicalisation rewrites.

use std::cell::RefCell;

use fastrand::Rng;
use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Dense, Dim, ElementType, Elementwise, Func, Loc, Op, TensorType};

/// Every dynamic extent of an argument is at most this.
pub const MAX_EXTENT: i64 = 3;

pub fn program(rng: &mut Rng) -> Func {
    let b = Builder::new(Func::new("main"), None);
    let is_dynamic = rng.bool();
    let mut dim = || if is_dynamic && rng.bool() { Dim::Dynamic } else { Dim::Static(rng.i64(1..=MAX_EXTENT)) };
    let types = [4, 3].map(|rank| TensorType::ranked(ElementType::F32, (0..rank).map(|_| dim())));
    let args = types.map(|ty| b.argument(ty.into()));
    let generator = Generator { b: &b, rng: RefCell::new(rng.fork()) };
    let results = args.map(|arg| generator.chain(arg, &args, 7));
    b.emit(Op::Return, &results, vec![], &[]);
    let types = b.func().types(&Val::values(&results));
    b.func_mut().set_result_types(types);
    b.finish()
}

struct Generator<'b> {
    b: &'b Builder,
    rng: RefCell<Rng>,
}

impl<'b> Generator<'b> {
    /// Applies steps to `x`, each of which may also read what came before. One that is invalid is left out.
    fn chain(&self, mut x: Val<'b>, earlier: &[Val<'b>], length: usize) -> Val<'b> {
        let mut earlier = earlier.to_vec();
        for _ in 0..length {
            let mark = self.b.mark();
            match self.b.at(&Loc::default(), || self.step(x, self.pick(&earlier), length)) {
                Ok(next) if is_small(next) => x = next,
                _ => self.b.roll_back(mark),
            }
            earlier.push(x);
        }
        x
    }

    fn step(&self, x: Val<'b>, other: Val<'b>, length: usize) -> Result<Val<'b>> {
        let (b, rank) = (self.b, x.rank()?);
        let axis = self.below(rank.max(1));
        let each_axis = |values: &[i64]| (0..rank).map(|_| b.index(self.pick(values))).collect::<Vec<_>>();
        let amounts = || each_axis(&[0, 0, 1]).into_iter().zip(each_axis(&[0, 0, 0, 2])).collect::<Vec<_>>();
        Ok(match self.below(21) {
            0..=2 => x.transpose(&self.permutation(rank)),
            3 | 4 => self.convolve(x)?,
            5 => self.reshape(x, axis)?,
            6 => x.slice_range(axis, Some(b.index(self.pick(&[0, 1, -1]))), None, self.pick(&[1, 1, 2, -1])),
            7 => x.tile(&each_axis(&[1, 1, 1, 1, 1, 2, 2, 0])),
            8 => x.pad(self.pick(&[0.0, 0.0, 1.0]), &amounts()),
            9 => b.concat(&[x, self.pick(&[-x, x, other])], axis),
            10 => b.concat(&x.split(axis, &[b.index(1), x.dim(axis) - 1])?, axis),
            11 => x.windows(axis, self.pick(&[1, 2]), self.pick(&[1, 2]), 1),
            12 => x.reduce(
                self.pick(&[Elementwise::Add, Elementwise::Max]),
                &[axis, self.below(rank.max(1))],
                self.below(2) == 0,
            ),
            13 => x.scan(Elementwise::Add, axis),
            14 => self.gather(x, axis)?,
            15 => x.broadcast(&b.broadcast_extents(&x.dims()?, &each_axis(&[1, 1, 2]))),
            16 if length > 2 => self.repeat(x, other)?,
            17 => self.enlarge(x, axis)?,
            _ => self.elementwise(x, other, axis),
        })
    }

    fn elementwise(&self, x: Val<'b>, other: Val<'b>, axis: usize) -> Val<'b> {
        use ElementType::*;
        use Elementwise::*;
        let other =
            self.pick(&[other, other, x, x.sum(&[axis], true), x.like(self.pick(&[0.0, -0.0, 1.0, 2.0, -1.0]))]);
        let condition = self.pick(&[x, other]).less(1);
        match self.below(6) {
            0 => (!condition).select(x, other),
            1 => condition.select(condition.select(x, -x), other),
            2 => x.cast(self.pick(&[I8, I32, Bool, F16])).cast(self.pick(&[I64, U8, F64])).cast(F32),
            3 => (x.cast(I32) / other.cast(I32)).cast(F32),
            _ => x.map2(self.pick(&[Add, Sub, Mul, Div, Max, Pow]), other),
        }
    }

    /// A channels-first convolution, as a frontend lowers it.
    fn convolve(&self, x: Val<'b>) -> Result<Val<'b>> {
        let (b, rank) = (self.b, x.rank()?);
        let spatial = rank.saturating_sub(2);
        let taps = b.constant(Dense::vector(ElementType::F32, [1.0, -2.0]));
        let weights =
            taps.broadcast(&[vec![b.index(self.pick(&[1, 2])); spatial], vec![x.dim(1), b.index(2)]].concat());
        let (pads, ones) = (vec![(b.index(1), b.index(0)); spatial], vec![1; spatial]);
        let last = rank.saturating_sub(1);
        Ok(x.move_axis(1, last).conv(weights, &pads, &ones, &ones, 1).move_axis(last, 1))
    }

    fn reshape(&self, x: Val<'b>, axis: usize) -> Result<Val<'b>> {
        let mut sizes = x.dims()?;
        match self.below(4) {
            0 => sizes.insert(axis, self.b.index(1)),
            1 => sizes.reverse(),
            2 if axis + 1 < sizes.len() => sizes[axis] = sizes.remove(axis) * sizes[axis],
            _ if axis < sizes.len() => drop(sizes.splice(axis..=axis, [self.b.index(2), x.dim(axis) / 2])),
            _ => {}
        }
        Ok(x.reshape(&sizes))
    }

    /// Repeats each position along an axis, as a resize does.
    fn enlarge(&self, x: Val<'b>, axis: usize) -> Result<Val<'b>> {
        let doubled = x.dim(axis) * 2;
        let (mut spread, mut merged) = (x.dims()?, x.dims()?);
        spread.insert(axis + 1, self.b.index(2));
        merged[axis] = doubled;
        Ok(x.unsqueeze(&[axis + 1]).broadcast(&spread).reshape(&merged))
    }

    fn gather(&self, x: Val<'b>, axis: usize) -> Result<Val<'b>> {
        let indices = self.b.constant(Dense::vector(ElementType::I64, [-1, 0, 0, 0, -1, -1]));
        let pairs = indices.reshape(&self.b.indices(&[3, 2]));
        Ok(match self.below(4) {
            0 => x.take(axis, indices, true),
            1 => x.take(axis, pairs, true),
            2 => x.gather_nd(pairs, 0, true),
            _ => x.take_along(axis, x.less(0).select(-1, 0), true),
        })
    }

    /// A loop, perhaps of no iterations, around steps that do not depend on it.
    fn repeat(&self, x: Val<'b>, other: Val<'b>) -> Result<Val<'b>> {
        let seed = self.rng.borrow_mut().u64(..);
        let count = self.pick(&[self.b.index(2), other.count() % 3]);
        let results = self.b.for_loop(count, &[x], |_, carried| {
            let inner = Generator { b: self.b, rng: RefCell::new(Rng::with_seed(seed)) };
            let invariant = inner.chain(other, &[other], 2);
            Ok(vec![carried[0] + invariant.sum(&Vec::from_iter(0..invariant.rank()?), false)])
        })?;
        Ok(results[0])
    }

    fn permutation(&self, rank: usize) -> Vec<usize> {
        let mut axes = Vec::from_iter(0..rank);
        self.rng.borrow_mut().shuffle(&mut axes);
        axes
    }

    fn below(&self, bound: usize) -> usize {
        self.rng.borrow_mut().usize(..bound)
    }

    fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

fn is_small(x: Val) -> bool {
    x.ty()
        .dims()
        .is_some_and(|dims| dims.iter().map(|dim| dim.as_static().unwrap_or(MAX_EXTENT)).product::<i64>() < 1000)
}
