//! Finds the ops from a product of queries and keys, through a softmax, to a product with values.
//!
//! Each op of a chain is in one region, and is read only by the next. So all of them die with the
//! last. The walk goes backwards, and builds nothing.

use tenon_ir::Elementwise::{Add, And, Div, Exp, Max, Mul, Ne, Or, Sub, Tanh};
use tenon_ir::{Dim, ElementType, Func, Op, OpId, Region, Value};

/// How many steps may lie on either side of the softmax.
const MAX_STEPS: usize = 16;
/// With up to this many scores, loops that need no call are quicker.
const MAX_TINY_SCORES: i64 = 32;
/// With a larger head than this, the products matter and the softmax does not. They are quicker
/// apart, where constant factors are packed.
const MAX_HEAD_SIZE: i64 = 512;

/// One op between the products, or the several of a softmax.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// A reshape, a transpose or a broadcast, by its result.
    View(Value),
    Multiply(Value),
    Divide(Value),
    Add(Value),
    Subtract(Value),
    Tanh,
    /// Gives the keys that are not seen this score.
    Fill(Visibility, Value),
    Softmax {
        axis: usize,
    },
    ZeroNan,
    /// Gives the keys that are not seen a weight of zero.
    ZeroUnseen(Visibility),
}

/// Which keys a select leaves as they are.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Visibility {
    pub condition: Value,
    pub is_seen_if: bool,
}

pub(super) struct Chain {
    /// The operands of the first product.
    pub factors: [Value; 2],
    /// From the first product on.
    pub steps: Vec<Step>,
    pub values: Value,
    /// Whether the last product is `valuesᵀ * weightsᵀ`, as an einsum may have it.
    pub is_transposed: bool,
}

impl Chain {
    /// The chain whose last product is this op.
    pub(super) fn ending_at(func: &Func, id: OpId) -> Option<Self> {
        let (Op::MatMul, &[left, right]) = (func.op(id), func.operands(id)) else {
            return None;
        };
        if func.ty(left).element() != Some(ElementType::F32) {
            return None;
        }
        let walk = Walk { func, region: func.parent_region(id) };
        walk.chain(left, right, false).or_else(|| walk.chain(right, left, true))
    }
}

struct Walk<'f> {
    func: &'f Func,
    region: Region,
}

/// A softmax, as the walk finds it.
struct Softmax {
    scores: Value,
    /// How often its own ops read the scores.
    uses: usize,
    axis: usize,
}

impl<'f> Walk<'f> {
    fn chain(&self, weights: Value, values: Value, is_transposed: bool) -> Option<Chain> {
        let (softmax, after) = self.back_to_softmax(weights)?;
        let (factors, mut steps) = self.back_to_product(softmax.scores, softmax.uses, MAX_STEPS)?;
        steps.push(Step::Softmax { axis: softmax.axis });
        steps.extend(after.into_iter().rev());

        let count = self.func.ty(weights).as_tensor()?.static_count();
        let is_tiny = count.is_some_and(|count| count <= MAX_TINY_SCORES);
        let size = self.func.ty(factors[0]).dims()?.last()?.as_static();
        let has_large_heads = size.is_some_and(|size| size > MAX_HEAD_SIZE);
        (!is_tiny && !has_large_heads).then_some(Chain { factors, steps, values, is_transposed })
    }

    /// The op that made a value, if it is in the region and its elements are read `uses` times.
    fn producer(&self, value: Value, uses: usize) -> Option<(&'f Op, &'f [Value])> {
        let func = self.func;
        let readers =
            func.uses(value).iter().filter(|it| !matches!(func.op(it.op), Op::Dim { .. }));
        let is_private = readers.count() == uses && func.defining_region(value) == self.region;
        func.producer(value).filter(|_| is_private)
    }

    /// The first `N` operands of the op that made a value, if that is `op`. See [`Self::producer`].
    fn made_by<const N: usize>(&self, value: Value, op: &Op, uses: usize) -> Option<[Value; N]> {
        let (found, operands) = self.producer(value, uses)?;
        operands.first_chunk().copied().filter(|_| found == op)
    }

    fn is_uniform(&self, value: Value, number: f64) -> bool {
        self.func.uniform_constant(value).is_some_and(|found| found.to_f64() == number)
    }

    /// The softmax behind some weights, and the steps after it, last first.
    fn back_to_softmax(&self, mut weights: Value) -> Option<(Softmax, Vec<Step>)> {
        let mut steps = Vec::new();
        let mut uses = 1;
        while steps.len() < MAX_STEPS {
            let (step, source) = match self.producer(weights, uses)? {
                (Op::Map(Div), &[powers, total]) => {
                    return Some((self.softmax(powers, total)?, steps));
                }
                (Op::Reshape | Op::Transpose { .. } | Op::Broadcast, &[source, ..]) => {
                    (Step::View(weights), source)
                }
                (Op::Select, &[condition, zero, source]) if self.is_uniform(zero, 0.0) => {
                    if self.made_by(condition, &Op::Map(Ne), 1) == Some([source, source]) {
                        (Step::ZeroNan, source)
                    } else {
                        (Step::ZeroUnseen(Visibility { condition, is_seen_if: false }), source)
                    }
                }
                (Op::Select, &[condition, source, zero]) if self.is_uniform(zero, 0.0) => {
                    (Step::ZeroUnseen(Visibility { condition, is_seen_if: true }), source)
                }
                _ => return None,
            };
            // The test for NaN reads its operand twice.
            uses = if step == Step::ZeroNan { 3 } else { 1 };
            steps.push(step);
            weights = source;
        }
        None
    }

    /// Matches `powers = exp(scores - max(scores))` and `total = sum(powers)`.
    fn softmax(&self, powers: Value, total: Value) -> Option<Softmax> {
        let (Op::Reduce { combine: Add, axes }, &[summed]) =
            self.producer(self.spread(total)?, 1)?
        else {
            return None;
        };
        let &[axis] = &axes[..] else {
            return None;
        };
        let [shifted] = self.made_by(powers, &Op::Map(Exp), 2)?;
        let [scores, most] = self.made_by(shifted, &Op::Map(Sub), 1)?;
        let reduced = self.spread(most)?;
        let unsigned = self.without_sign_of_zero(reduced, scores, axis);
        let maximum = Op::Reduce { combine: Max, axes: axes.clone() };
        let is_softmax = summed == powers
            && self.made_by(unsigned.unwrap_or(reduced), &maximum, 1) == Some([scores])
            && self.repeats_along(total, axis)
            && self.repeats_along(most, axis);
        is_softmax.then_some(Softmax { scores, uses: 2 + usize::from(unsigned.is_some()), axis })
    }

    /// What a broadcast repeats, before any reshape that has given it back an axis.
    fn spread(&self, value: Value) -> Option<Value> {
        let [small] = self.made_by(value, &Op::Broadcast, 1)?;
        Some(self.made_by(small, &Op::Reshape, 1).map_or(small, |[reduced]| reduced))
    }

    /// Whether a broadcast repeats its operand along this axis, and along no other.
    fn repeats_along(&self, value: Value, axis: usize) -> bool {
        let (_, operands) = self.func.producer(value).expect("it is a broadcast");
        let [small, large] =
            [operands[0], value].map(|it| self.func.ty(it).dims().expect("it is ranked"));
        let added = large.len() - small.len();
        large.iter().enumerate().all(|(position, &size)| {
            let extent = position.checked_sub(added).map_or(Dim::Static(1), |own| small[own]);
            extent == if position == axis { Dim::Static(1) } else { size } && extent != Dim::Dynamic
        })
    }

    /// StableHLO's maximum prefers +0 to -0, so it keeps its sign only if all elements have it.
    /// That does not change `exp(scores - most)`. This gives the maximum before that step.
    fn without_sign_of_zero(&self, most: Value, scores: Value, axis: usize) -> Option<Value> {
        const TO_BITS: Op = Op::Bitcast { to: ElementType::U32 };
        let [bits] = self.made_by(most, &Op::Bitcast { to: ElementType::F32 }, 1)?;
        let [plain, kept] = self.made_by(bits, &Op::Map(And), 1)?;
        let [signs, magnitude] = self.made_by(kept, &Op::Map(Or), 1)?;
        let all = Op::Reduce { combine: And, axes: [axis][..].into() };
        let [score_bits] = self.made_by(signs, &all, 1)?;
        let [maximum] = self.made_by(plain, &TO_BITS, 1)?;
        let changes_only_the_sign = self.is_uniform(magnitude, i32::MAX.into())
            && self.made_by(score_bits, &TO_BITS, 1) == Some([scores]);
        changes_only_the_sign.then_some(maximum)
    }

    /// The factors of the product behind some scores, and the steps since.
    fn back_to_product(
        &self,
        scores: Value,
        uses: usize,
        max_steps: usize,
    ) -> Option<([Value; 2], Vec<Step>)> {
        // Either operand may be the scores. Since no value is shared, trying both walks a tree.
        let ways: &[(Step, Value)] = match self.producer(scores, uses)? {
            (Op::MatMul, &[left, right]) => return Some(([left, right], Vec::new())),
            (Op::Reshape | Op::Transpose { .. } | Op::Broadcast, &[x, ..]) => {
                &[(Step::View(scores), x)]
            }
            (Op::Map(Mul), &[x, y]) => &[(Step::Multiply(y), x), (Step::Multiply(x), y)],
            (Op::Map(Add), &[x, y]) => &[(Step::Add(y), x), (Step::Add(x), y)],
            (Op::Map(Div), &[x, y]) => &[(Step::Divide(y), x)],
            (Op::Map(Sub), &[x, y]) => &[(Step::Subtract(y), x)],
            (Op::Map(Tanh), &[x]) => &[(Step::Tanh, x)],
            (Op::Select, &[condition, x, y]) => &[
                (Step::Fill(Visibility { condition, is_seen_if: true }, y), x),
                (Step::Fill(Visibility { condition, is_seen_if: false }, x), y),
            ],
            _ => return None,
        };
        ways.iter().find_map(|&(step, source)| {
            let (factors, mut steps) =
                self.back_to_product(source, 1, max_steps.checked_sub(1)?)?;
            steps.push(step);
            Some((factors, steps))
        })
    }
}
