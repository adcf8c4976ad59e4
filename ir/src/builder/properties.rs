//! Holds the range, volume and polynomial analyses against plain wrapping arithmetic.
//!
//! Each trial picks values for some extents and scalars, often at the limits, and builds random
//! expressions of them. The builder does not know the values. Whatever it concludes must still be
//! true of them.

use fastrand::Rng;
use rustc_hash::FxHashMap;
use tenon_element::shape::volume;

use super::{Builder, Val};
use crate::Elementwise::{self, *};
use crate::analysis::Poly;
use crate::limits::MAX_EXTENT;
use crate::{Dim, ElementType, Func, Op, TensorType, Type, Value};

const TRIALS: u64 = 600;
const STEPS: usize = 40;

const EXTENTS: &[i64] =
    &[0, 0, 1, 1, 2, 3, 64, 255, 1 << 16, 1 << 31, 1 << 32, MAX_EXTENT - 1, MAX_EXTENT];
const SCALARS: &[i64] =
    &[0, 1, -1, 2, 3, 4, 6, -7, 128, 256, 384, 1 << 32, MAX_EXTENT, 1 << 62, i64::MAX, i64::MIN];

/// An index that the builder has made, and its value in this trial.
#[derive(Clone, Copy)]
struct Sample<'b> {
    val: Val<'b>,
    truth: i64,
}

struct Trial<'b> {
    b: &'b Builder,
    rng: Rng,
    /// The values of the arguments and their extents.
    leaves: FxHashMap<Value, i64>,
    samples: Vec<Sample<'b>>,
}

fn apply(function: Elementwise, a: i64, b: i64) -> i64 {
    match function {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        Div => a.wrapping_div(b),
        Rem => a.wrapping_rem(b),
        Min => a.min(b),
        Max => a.max(b),
        And => a & b,
        Or => a | b,
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        Lt => (a < b).into(),
        Le => (a <= b).into(),
        _ => unreachable!("no trial builds {function:?}"),
    }
}

impl<'b> Trial<'b> {
    fn new(b: &'b Builder, seed: u64) -> Self {
        let mut trial = Self {
            b,
            rng: Rng::with_seed(seed),
            leaves: FxHashMap::default(),
            samples: Vec::new(),
        };
        for _ in 0..2 {
            trial.add_tensor();
            let scalar = b.argument(Type::index());
            let truth = trial.one_of(SCALARS);
            trial.add_leaf(scalar, truth);
        }
        trial
    }

    fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn add_leaf(&mut self, val: Val<'b>, truth: i64) {
        self.leaves.insert(val.value(), truth);
        self.samples.push(Sample { val, truth });
    }

    fn add_tensor(&mut self) {
        let shape = loop {
            let shape = [(); 3].map(|()| self.one_of(EXTENTS));
            if volume(shape).is_some() {
                break shape;
            }
        };
        let dims =
            shape.map(
                |extent| {
                    if self.rng.usize(..4) == 0 { Dim::Static(extent) } else { Dim::Dynamic }
                },
            );
        let tensor = self.b.argument(TensorType::ranked(ElementType::Bool, dims).into());
        for (axis, truth) in shape.into_iter().enumerate() {
            self.add_leaf(tensor.dim(axis), truth);
        }
    }

    fn operand(&mut self) -> Sample<'b> {
        if self.rng.usize(..4) == 0 {
            let truth = self.one_of(SCALARS);
            return Sample { val: self.b.index(truth), truth };
        }
        self.samples[self.rng.usize(..self.samples.len())]
    }

    fn binary(&mut self, functions: &[Elementwise]) -> Sample<'b> {
        let a = self.operand();
        let b = self.operand();
        let function = match self.one_of(functions) {
            Div | Rem if b.truth == 0 => Add,
            function => function,
        };
        Sample { val: a.val.map2(function, b.val), truth: apply(function, a.truth, b.truth) }
    }

    /// Builds one more expression, and gives it with all that it has built on the way.
    fn step(&mut self) -> Vec<Sample<'b>> {
        let condition = self.binary(&[Eq, Ne, Lt, Le]);
        let made = match self.rng.usize(..8) {
            0 if condition.truth == 1 => {
                self.b
                    .check(condition.val, "", &[])
                    .expect("a condition that holds is not refuted");
                self.operand()
            }
            1 => {
                let if_true = self.operand();
                let if_false = self.operand();
                let truth = if condition.truth == 1 { if_true.truth } else { if_false.truth };
                Sample { val: condition.val.select(if_true.val, if_false.val), truth }
            }
            2 => {
                let x = self.operand();
                Sample {
                    val: x.val.cast(ElementType::I32).cast(ElementType::I64),
                    truth: (x.truth as i32).into(),
                }
            }
            _ => self.binary(&[Add, Add, Sub, Mul, Mul, Mul, Div, Rem, Min, Max]),
        };
        self.samples.push(made);
        vec![condition, made]
    }

    /// Runs the ops that the builder has really emitted for a value.
    fn evaluate(&mut self, value: Value) -> i64 {
        if let Some(known) = self.leaves.get(&value).copied().or(self.b.func().constant_int(value))
        {
            return known;
        }
        let (op, operands) = self.b.val(value).producer().expect("every argument is a leaf");
        let operands: Vec<_> =
            operands.iter().map(|operand| self.evaluate(operand.value())).collect();
        let result = match op {
            Op::Map(function) => apply(function, operands[0], operands[1]),
            Op::Select => operands[if operands[0] == 1 { 1 } else { 2 }],
            Op::Cast { to: ElementType::I32 } => (operands[0] as i32).into(),
            Op::Cast { .. } => operands[0],
            _ => unreachable!("no trial builds {op:?}"),
        };
        self.leaves.insert(value, result);
        result
    }

    fn evaluate_poly(&mut self, poly: &Poly) -> i64 {
        let mut sum: i64 = 0;
        for (factors, coefficient) in poly.terms() {
            let term = factors
                .iter()
                .fold(coefficient, |product, &factor| product.wrapping_mul(self.evaluate(factor)));
            sum = sum.wrapping_add(term);
        }
        sum
    }
}

fn for_each_expression(check: impl for<'b> Fn(&mut Trial<'b>, Sample<'b>) -> bool) {
    for seed in 0..TRIALS {
        let b = Builder::new(Func::new("trial"), None);
        let mut trial = Trial::new(&b, seed);
        for step in 0..STEPS {
            for sample in trial.step() {
                assert!(
                    check(&mut trial, sample),
                    "seed {seed}, step {step}: {:?} is {}",
                    sample.val,
                    sample.truth
                );
            }
        }
        b.status().unwrap();
    }
}

#[test]
fn a_simplified_expression_keeps_its_value_and_lies_in_its_range() {
    for_each_expression(|trial, sample| {
        let range = trial.b.range(sample.val);
        trial.evaluate(sample.val.value()) == sample.truth
            && (range.least..=range.most).contains(&sample.truth.into())
    });
}

#[test]
fn a_polynomial_has_the_value_of_its_expression_and_of_its_parts() {
    for_each_expression(|trial, sample| {
        let poly = trial.b.poly(sample.val);
        let other = trial.operand();
        let divisor = trial.b.poly(other.val);
        let quotient_is_right = poly.over(&divisor).is_none_or(|quotient| {
            trial.evaluate_poly(&quotient).wrapping_mul(other.truth) == sample.truth
        });
        let split_is_right = divisor
            .as_atom()
            .and_then(|variable| poly.split(variable))
            .is_none_or(|(stride, rest)| {
                let scaled = trial.evaluate_poly(&stride).wrapping_mul(other.truth);
                scaled.wrapping_add(trial.evaluate_poly(&rest)) == sample.truth
            });
        trial.evaluate_poly(&poly) == sample.truth && quotient_is_right && split_is_right
    });
}

#[test]
fn the_guards_of_a_shape_pass_exactly_if_it_is_within_the_limits() {
    for seed in 0..4 * TRIALS {
        let b = Builder::new(Func::new("trial"), None);
        let mut trial = Trial::new(&b, seed);
        for _ in 0..4 {
            trial.step();
        }
        // Each shape that passes teaches the builder something, which the next one then meets.
        loop {
            let sizes = [(); 3].map(|()| trial.operand());
            b.boolean(true).broadcast(&sizes.map(|size| size.val));
            let checks = b
                .func()
                .ops(b.func().body())
                .filter(|&id| matches!(b.func().op(id), Op::Check { .. }))
                .collect::<Vec<_>>();
            let conditions: Vec<_> =
                checks.into_iter().map(|id| b.func().operands(id)[0]).collect();
            let passes = b.status().is_ok()
                && conditions.into_iter().all(|condition| trial.evaluate(condition) == 1);
            let shape = sizes.map(|size| size.truth);
            assert_eq!(passes, volume(shape).is_some(), "seed {seed}: {shape:?}");
            if !passes {
                break;
            }
        }
    }
}

#[test]
fn the_extents_of_one_tensor_multiply_without_a_check() {
    let b = Builder::new(Func::new("trial"), None);
    let x = b.argument(
        TensorType::ranked(ElementType::F32, [Dim::Dynamic, Dim::Dynamic, Dim::Static(384)]).into(),
    );
    let heads = x.reshape(&[x.dim(0), x.dim(1), b.index(12), b.index(32)]);
    let rows = heads.reshape(&[x.count() / 384, b.index(384)]);
    assert_eq!(rows.dim(0), x.dim(0) * x.dim(1));
    let func = b.func();
    assert!(!func.ops(func.body()).any(|id| matches!(func.op(id), Op::Check { .. })));
}
