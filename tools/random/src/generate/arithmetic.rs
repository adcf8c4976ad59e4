//! Steps that work element by element.

use tenon_ir::Elementwise::{self, *};
use tenon_ir::{Dense, ElementType, Op};

use super::{Generator, Grade, Tensor};
use crate::case::PERIOD;

/// A function with the range that its operand is clamped to, if any, and its greatest slope and
/// magnitude there.
type Routine = (Elementwise, Option<(f64, f64)>, f64, f64);

const ROUTINES: &[Routine] = &[
    (Tanh, None, 1.0, 1.0),
    (Tanh, None, 1.0, 1.0),
    (Sigmoid, None, 1.0, 1.0),
    (Sigmoid, None, 1.0, 1.0),
    (Erf, None, 1.2, 1.0),
    (Erfc, None, 1.2, 2.0),
    (Sin, None, 1.0, 1.0),
    (Cos, None, 1.0, 1.0),
    (Atan, None, 1.0, 1.6),
    (Exp, Some((-90.0, 2.0)), 7.4, 7.4),
    (Exp, Some((-4.0, 1.0)), 2.8, 2.8),
    (Expm1, Some((-4.0, 2.0)), 7.4, 6.4),
    (Log, Some((1.0, 50.0)), 1.0, 4.0),
    (Log1p, Some((0.0, 50.0)), 1.0, 4.0),
    (Sqrt, Some((1.0, 64.0)), 1.0, 8.0),
    (Tan, Some((-1.0, 1.0)), 3.5, 1.6),
    (Asin, Some((-0.75, 0.75)), 1.6, 1.0),
    (Acos, Some((-0.75, 0.75)), 1.6, 2.5),
    (Atanh, Some((-0.75, 0.75)), 2.3, 1.0),
    (Sinh, Some((-2.0, 2.0)), 3.8, 3.8),
    (Cosh, Some((-2.0, 2.0)), 3.8, 3.8),
    (Asinh, Some((-25.0, 25.0)), 1.0, 4.0),
    (Acosh, Some((2.0, 25.0)), 1.0, 4.0),
    (Lgamma, Some((1.0, 5.0)), 1.6, 3.2),
    (Digamma, Some((1.0, 9.0)), 1.7, 2.2),
];

impl Generator {
    pub(super) fn binary(&mut self, x: &Tensor) -> Option<Tensor> {
        let x = self.computable(x);
        let y = self.partner(x.element, &x.shape, &x);
        let (x, y) = if self.rng.bool() { (x, y) } else { (y, x) };
        let function = if self.rng.bool() {
            self.one_of(&[Add, Sub, Mul])
        } else {
            self.one_of(&[Min, Max, Div, Rem, Pow, Atan2, And, Or, Xor, Shl, Shr, Eq, Ne, Lt, Le])
        };
        let are_exact = x.grade.is_exact() && y.grade.is_exact();
        match function {
            _ if !function.accepts(x.element) => None,
            Div | Rem if x.element.is_integer() => {
                let zero = self.full(&y, 0.0);
                let one = self.full(&y, 1.0);
                let is_zero = self.map(Eq, &[&y, &zero]);
                let divisor = self.select(&is_zero, &one, &y);
                Some(self.map(function, &[&x, &divisor]))
            }
            Div | Rem | Atan2 | Pow if x.element.is_float() => {
                let y = self.clamp(&y, 1.0, 3.0);
                let both = x.grade.or(y.grade);
                Some(match function {
                    Rem => are_exact
                        .then(|| self.map(Rem, &[&x, &y]).graded(Grade { bound: 3.0, ..both }))?,
                    Div => self
                        .map(Div, &[&x, &y])
                        .graded(both.through(1.0 + x.grade.bound, x.grade.bound)),
                    Atan2 => self.map(Atan2, &[&x, &y]).graded(both.through(2.0, 1.6)),
                    _ => {
                        let power = self.clamp(&x, -2.0, 2.0);
                        self.map(Pow, &[&y, &power]).graded(both.through(16.0, 9.0))
                    }
                })
            }
            _ => (are_exact || !function.is_comparison()).then(|| self.map(function, &[&x, &y])),
        }
    }

    pub(super) fn unary(&mut self, x: &Tensor) -> Option<Tensor> {
        let x = self.computable(x);
        let function = self.one_of(&[Neg, Abs, Not, Floor, Ceil, Round, Max, Mul]);
        match function {
            _ if !function.accepts(x.element) => None,
            Floor | Ceil | Round => x.grade.is_exact().then(|| {
                let quarter = self.full(&x, 0.25);
                let scaled = self.map(Mul, &[&x, &quarter]);
                self.map(function, &[&scaled]).graded(x.grade)
            }),
            Max | Mul => {
                let number = self.one_of(&[0.0, 0.0, 1.0, 2.0]);
                let other = self.full(&x, number);
                Some(self.map(function, &[&x, &other]))
            }
            _ => Some(self.map(function, &[&x])),
        }
    }

    pub(super) fn routine(&mut self, x: &Tensor) -> Option<Tensor> {
        let (function, domain, slope, bound) = self.one_of(ROUTINES);
        let mut x = self.float(x);
        if let Some((least, most)) = domain {
            x = self.clamp(&x, least, most);
        }
        Some(self.map(function, &[&x]).graded(x.grade.through(slope, bound)))
    }

    pub(super) fn choice(&mut self, x: &Tensor) -> Option<Tensor> {
        let other = self.partner(x.element, &x.shape, x);
        let can_compare = Lt.accepts(x.element) && x.grade.or(other.grade).is_exact();
        let condition = if can_compare && self.rng.bool() {
            self.map(Lt, &[x, &other])
        } else {
            self.partner(ElementType::Bool, &x.shape, x)
        };
        Some(if self.rng.bool() {
            self.select(&condition, x, &other)
        } else {
            self.select(&condition, &other, x)
        })
    }

    pub(super) fn conversion(&mut self, x: &Tensor) -> Option<Tensor> {
        let to = self.element();
        if x.element.is_integer()
            && to.is_integer()
            && x.element.bits() == to.bits()
            && self.rng.bool()
        {
            return Some(self.derive(
                Op::Bitcast { to },
                &[x.value],
                &Tensor { element: to, ..x.clone() },
                &x.shape,
            ));
        }
        (x.grade.is_exact() || to.is_float() && to.bits() >= 32).then(|| self.cast(x, to))
    }

    /// Any numbers at all, through steps that each have one right answer, and then as bits.
    pub(super) fn rounding(&mut self, like: &Tensor) -> Option<Tensor> {
        let element = self.element();
        let mut x = self.any_numbers(element, &like.shape);
        for _ in 0..self.rng.usize(1..=3) {
            let to = self.element();
            let function = self.one_of(&[Neg, Abs, Sqrt, Floor, Ceil, Round, Div, Lt, Le, Ne]);
            x = if function.accepts(x.element) && x.element.is_float() && self.rng.bool() {
                let other = self.any_numbers(x.element, &x.shape);
                self.map(function, &[&x, &other][..function.arity()])
            } else {
                self.cast(&x, to)
            };
        }
        if !x.element.is_float() {
            return Some(x);
        }
        // The sign and payload of a NaN are open.
        let x = self.cast(&x, ElementType::F64);
        let is_number = self.map(Eq, &[&x, &x]);
        let one = self.full(&x, 1.0);
        let x = self.select(&is_number, &x, &one);
        let to = ElementType::U64;
        Some(
            self.view(Op::Bitcast { to }, &Tensor { element: to, ..x }, &[], &like.shape)
                .graded(Grade::INTEGER),
        )
    }

    /// Random bits, ties, and the neighbours of powers of two.
    fn any_numbers(&mut self, element: ElementType, shape: &[usize]) -> Tensor {
        let numbers = (0..PERIOD).map(|_| match self.rng.usize(..3) {
            0 => element.decode(self.rng.u64(..) >> (64 - element.bits())),
            1 => (f64::from(self.rng.i32(-600..600)) / 8.0).into(),
            _ => (self.one_of(&[1.0, -1.0]) * 2f64.powi(self.rng.i32(-30..66))
                + f64::from(self.rng.i32(-1..=1)))
            .into(),
        });
        let pattern = Dense::vector(element, numbers);
        self.leaf_of(shape, pattern)
    }

    pub(super) fn map(&mut self, function: Elementwise, operands: &[&Tensor]) -> Tensor {
        let x = operands[0];
        let last = operands[operands.len() - 1];
        let grade = match function {
            Add | Sub => x.grade.plus(last.grade),
            Mul => x.grade.times(last.grade),
            _ => x.grade.or(last.grade),
        };
        let element = if function.is_comparison() { ElementType::Bool } else { x.element };
        let values: Vec<_> = operands.iter().map(|operand| operand.value).collect();
        self.derive(Op::Map(function), &values, &Tensor { element, ..x.clone() }, &x.shape)
            .graded(grade)
    }

    pub(super) fn select(&mut self, condition: &Tensor, x: &Tensor, y: &Tensor) -> Tensor {
        self.derive(Op::Select, &[condition.value, x.value, y.value], x, &x.shape)
            .graded(x.grade.or(y.grade))
    }

    pub(super) fn clamp(&mut self, x: &Tensor, least: f64, most: f64) -> Tensor {
        let low = self.full(x, least);
        let high = self.full(x, most);
        let raised = self.map(Max, &[x, &low]);
        self.map(Min, &[&raised, &high])
            .graded(Grade { bound: least.abs().max(most.abs()), ..x.grade })
    }

    pub(super) fn cast(&mut self, x: &Tensor, to: ElementType) -> Tensor {
        let range = x.element.integer_range();
        let from = range.map_or(x.grade, |(least, most)| Grade::whole(most.max(-least) as f64));
        let grade = match to {
            ElementType::F32 | ElementType::F64 if from.is_exact() => from,
            ElementType::F32 | ElementType::F64 => from.through(1.0, from.bound),
            // It has no zero, and gives a tiny fraction instead.
            ElementType::F8E8M0 => {
                Grade { bound: 2.0 * from.bound + 1.0, error: f64::MIN_POSITIVE, is_finite: false }
            }
            _ => Grade { bound: 2.0 * from.bound + 6.0, is_finite: false, ..from },
        };
        self.derive(Op::Cast { to }, &[x.value], &Tensor { element: to, ..x.clone() }, &x.shape)
            .graded(grade)
    }

    /// The tensor in a type that has arithmetic.
    pub(super) fn computable(&mut self, x: &Tensor) -> Tensor {
        if Min.accepts(x.element) { x.clone() } else { self.cast(x, x.element.compute_type()) }
    }

    pub(super) fn float(&mut self, x: &Tensor) -> Tensor {
        match self.computable(x) {
            x if x.element.is_float() => x,
            x => {
                let small = self.cast(&x, ElementType::I8);
                self.cast(&small, ElementType::F32)
            }
        }
    }
}
