//! Random well-typed `core` programs that run without failing.
//!
//! The generator knows the shape that each tensor will have, but declares every computed extent as
//! `?` and uses no builder, so that inference and folding are tested too. Each step adds a tensor
//! to a pool that later ones draw on.

mod arithmetic;
mod attention;
mod control;
mod grade;
mod indexing;
mod leaves;
mod lists;
mod motifs;
mod products;
mod quantized;
mod reductions;
mod systems;
mod views;
mod windows;

use fastrand::Rng;
use tenon_ir::{
    Dense, Dim, ElementType, Elementwise, Func, Loc, Module, NewOp, Number, Op, Point, Region,
    TensorType, Type, Value,
};

use crate::{Case, TOLERANCE};
use grade::Grade;
use leaves::Style;

const MAX_RANK: usize = 5;

/// A step makes a tensor from one of the pool, or declines.
type Step = fn(&mut Generator, &Tensor) -> Option<Tensor>;

/// Each step with its weight.
const STEPS: &[(usize, Step)] = &[
    (14, Generator::binary),
    (4, Generator::unary),
    (6, Generator::routine),
    (3, Generator::choice),
    (4, Generator::conversion),
    (2, Generator::rounding),
    (4, Generator::reshape),
    (4, Generator::transpose),
    (4, Generator::slice),
    (2, Generator::stretch),
    (2, Generator::tile),
    (3, Generator::pad),
    (3, Generator::concat),
    (2, Generator::window),
    (3, Generator::gather),
    (2, Generator::scatter),
    (1, Generator::positions),
    (6, Generator::reduction),
    (6, Generator::centred),
    (2, Generator::softmax),
    (2, Generator::scan),
    (5, Generator::matmul),
    (1, Generator::integer_matmul),
    (1, Generator::integer_convolution),
    (1, Generator::narrow_matmul),
    (1, Generator::blocked_matmul),
    (1, Generator::requantized),
    (3, Generator::convolution),
    (2, Generator::channels_first),
    (2, Generator::uneven_convolution),
    (1, Generator::attention),
    (2, Generator::composed_attention),
    (1, Generator::cholesky),
    (1, Generator::triangular_solve),
    (6, Generator::motif),
    (2, Generator::branch),
    (3, Generator::repetition),
    (1, Generator::growth),
    (2, Generator::list_edits),
    (2, Generator::list_loop),
];

/// The steps of a program that is dense in what the passes rewrite.
const REWRITTEN: &[(usize, Step)] = &[
    (12, Generator::motif),
    (2, Generator::binary),
    (1, Generator::unary),
    (1, Generator::reduction),
    (1, Generator::channels_first),
    (1, Generator::repetition),
];

/// The program of a seed.
pub fn generate(seed: u64) -> Case {
    program(seed, STEPS)
}

/// As [`generate`], but of quantised ops and narrow weights alone.
pub fn generate_quantized(seed: u64) -> Case {
    program(seed, &[(1, Generator::any_quantized)])
}

/// As [`generate`], but mostly of ops that the passes rewrite.
pub fn generate_rewritable(seed: u64) -> Case {
    program(seed, REWRITTEN)
}

/// As [`generate`], but of one large convolution whose inputs differ greatly in size.
pub fn generate_convolution(seed: u64) -> Case {
    program(seed, &[(1, Generator::uneven_convolution)])
}

/// As [`generate`], but of attention alone.
pub fn generate_attention(seed: u64) -> Case {
    program(seed, &[(2, Generator::composed_attention), (1, Generator::attention)])
}

fn program(seed: u64, steps: &[(usize, Step)]) -> Case {
    let mut rng = Rng::with_seed(seed);
    let mut func = Func::new(Module::ENTRY);
    func.set_public(true);
    let style = Style::choose(&mut rng);
    let region = func.body();
    // Leaving some steps out altogether makes long runs of the others likely.
    let steps = steps.iter().enumerate().filter(|&(position, _)| position == 0 || rng.bool());
    let steps = steps.flat_map(|(_, &(weight, step))| std::iter::repeat_n(step, weight)).collect();
    let case = Case { func, samples: Vec::new() };
    let mut generator = Generator { rng, case, region, pool: Vec::new(), steps, style, depth: 0 };
    let first = generator.first_input();
    generator.pool.push(first);
    let count = generator.one_of(&[2, 3, 4, 6, 8, 12, 20]);
    generator.take_steps(count);
    let Generator { mut rng, case, pool, .. } = generator;
    let is_result = |value: &Value| case.func.uses(*value).is_empty() || rng.usize(..12) == 0;
    let mut results: Vec<_> = pool.iter().map(|tensor| tensor.value).filter(is_result).collect();
    results.extend(pool.last().map(|last| last.value).filter(|last| !results.contains(last)));
    case.returning(&results)
}

/// A value, with what is known of it as the program will run.
#[derive(Clone)]
struct Tensor {
    value: Value,
    element: ElementType,
    shape: Vec<usize>,
    grade: Grade,
}

impl Tensor {
    fn rank(&self) -> usize {
        self.shape.len()
    }

    fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn graded(self, grade: Grade) -> Self {
        Self { grade: if self.element.is_float() { grade } else { Grade::INTEGER }, ..self }
    }

    fn ty(&self) -> Type {
        TensorType::ranked(self.element, self.shape.iter().map(|_| Dim::Dynamic)).into()
    }

    /// The shape with one extent changed.
    fn shape_with(&self, axis: usize, extent: usize) -> Vec<usize> {
        [&self.shape[..axis], &[extent], &self.shape[axis + 1..]].concat()
    }
}

struct Generator {
    rng: Rng,
    case: Case,
    region: Region,
    /// The tensors that are in scope.
    pool: Vec<Tensor>,
    steps: Vec<Step>,
    style: Style,
    /// How many regions are open.
    depth: usize,
}

impl Generator {
    fn take_steps(&mut self, count: usize) {
        let wanted = self.pool.len() + count;
        for _ in 0..4 * count {
            let reach = self.one_of(&[1, 1, 1, 2, 3, usize::MAX]).min(self.pool.len());
            let x = self.pool[self.pool.len() - 1 - self.rng.usize(..reach)].clone();
            let step = self.steps[self.rng.usize(..self.steps.len())];
            let made = self.attempt(step, &x);
            self.pool.extend(made);
            if self.pool.len() >= wanted {
                return;
            }
        }
    }

    /// Takes a step, unless its result is too large or too inexact.
    fn attempt(&mut self, step: Step, x: &Tensor) -> Option<Tensor> {
        step(self, x).filter(|made| self.fits(&made.shape) && made.grade.error <= TOLERANCE)
    }

    fn fits(&self, shape: &[usize]) -> bool {
        shape.len() <= MAX_RANK
            && shape.iter().map(|&size| size.max(1)).product::<usize>() <= self.style.max_elements
    }

    fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.rng.usize(..odds) == 0
    }

    /// Some axis, most often the last.
    fn axis(&mut self, x: &Tensor) -> Option<usize> {
        let last = x.rank().checked_sub(1)?;
        Some(if self.one_in(4) { last } else { self.rng.usize(..=last) })
    }

    fn emit(&mut self, op: Op, operands: &[Value], ty: Type) -> Value {
        self.case.func.insert_value(
            Point::End(self.region),
            NewOp::new(op, operands, &Loc::default()),
            ty,
        )
    }

    /// An op whose result is like `x`, but for its shape.
    fn derive(&mut self, op: Op, operands: &[Value], x: &Tensor, shape: &[usize]) -> Tensor {
        let like = Tensor { shape: shape.to_vec(), ..x.clone() };
        Tensor { value: self.emit(op, operands, like.ty()), ..like }
    }

    fn constant(&mut self, value: Dense) -> Value {
        let ty = value.ty().into();
        self.emit(Op::Constant { value }, &[], ty)
    }

    fn index(&mut self, value: usize) -> Value {
        self.constant(Dense::scalar(ElementType::I64, value))
    }

    /// A scalar that is a constant or an input.
    fn setting(&mut self, element: ElementType, value: impl Into<Number>) -> Value {
        if self.is_dynamic() && self.rng.bool() {
            self.scalar_input(element, value.into())
        } else {
            self.constant(Dense::scalar(element, value))
        }
    }

    fn size(&mut self, value: usize) -> Value {
        if !(self.is_dynamic() && self.one_in(5)) {
            return self.setting(ElementType::I64, value);
        }
        // Sums of unknowns make positions into long polynomials.
        let extra = self.rng.usize(..3);
        let other = self.rng.usize(..=value);
        let [first, second, third] =
            [value - other + extra, other, extra].map(|term| self.setting(ElementType::I64, term));
        let sum = self.on_indices(Elementwise::Add, first, second);
        self.on_indices(Elementwise::Sub, sum, third)
    }

    fn dim(&mut self, x: &Tensor, axis: usize) -> Value {
        self.emit(Op::Dim { axis }, &[x.value], Type::index())
    }

    fn dims(&mut self, x: &Tensor) -> Vec<Value> {
        (0..x.rank()).map(|axis| self.dim(x, axis)).collect()
    }

    /// The extents of a shape, read from `x` wherever it has the same one.
    fn sizes(&mut self, shape: &[usize], x: &Tensor) -> Vec<Value> {
        let size = |&extent: &usize| match x.shape.iter().position(|&own| own == extent) {
            Some(axis) if extent != 1 => self.dim(x, axis),
            _ => self.size(extent),
        };
        shape.iter().map(size).collect()
    }
}
