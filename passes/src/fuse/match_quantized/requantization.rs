//! Quantisations of what has just been dequantised.
//!
//! A QDQ graph puts such a pair around each op, even one that only moves elements or chooses among
//! them, as a reshape, a concatenation or a max pool does. Quantisation keeps order, so that op
//! gives the same result on the levels, and the pair cancels. Around an integer product, the scales
//! on both sides become one factor.

use tenon_ir::ElementType::{self, F32, I8, U8};
use tenon_ir::build::Val;
use tenon_ir::{Elementwise, LibraryOp, Number, Op};

use super::dequantized::{Dequantized, Parameter};
use crate::Match;

/// How many ops may lie between the two.
const MAX_OPS: usize = 32;

/// A level stands for `(level - zero) * scale`.
#[derive(Clone, Copy, PartialEq)]
struct Encoding {
    element: ElementType,
    scale: f32,
    zero: f32,
}

/// `cast(round(x / scale) + zero)` is `x` computed on levels, if there are any.
pub(super) fn cancel<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (&Op::Cast { to: element @ (I8 | U8) }, &[shifted]) = (op.op(), op.operands()) else {
        return None;
    };
    let (rounded, zero) = with_number(shifted, Elementwise::Add).unwrap_or((shifted, 0.0));
    let scaled = rounded.made_by(&Op::Map(Elementwise::Round))?[0];
    // Canonicalisation turns a division by a power of two into a product, and drops one by 1.
    let as_product = with_number(scaled, Elementwise::Mul)
        .filter(|&(_, inverse)| inverse.to_bits().trailing_zeros() >= f32::MANTISSA_DIGITS - 1)
        .map(|(x, inverse)| (x, inverse.recip()));
    let (x, scale) = with_number(scaled, Elementwise::Div).or(as_product).unwrap_or((scaled, 1.0));

    let encoding = Encoding { element, scale, zero };
    if x.element().ok()? != F32 || !encoding.keeps_every_level() {
        return None;
    }
    encoding.levels_of(x, &mut { MAX_OPS })
}

/// `round((sums * scale + bias) / divisor)` is `round(sums * factor + offset)`.
pub(super) fn merge_scales<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Map(Elementwise::Round), &[scaled]) = (op.op(), op.operands()) else {
        return None;
    };
    let (x, divisor) = with_number(scaled, Elementwise::Div)?;
    let keeps_order = divisor > 0.0 && divisor.is_normal();
    Some(divided(x, divisor, MAX_OPS).filter(|_| keeps_order)?.round())
}

/// `x / divisor`, if only constants need be divided: `x` must be scaled integer sums, which have
/// at most been shifted and clamped since.
fn divided(x: Val, divisor: f32, ops_left: usize) -> Option<Val> {
    use Elementwise::{Add, Max, Min, Mul, MulContract};
    let (Op::Map(function @ (Mul | Add | Max | Min)), operands) = x.producer()? else {
        return None;
    };
    let b = x.builder();
    let mut sources = operands.iter().map(|&x| x.made_by(&Op::Broadcast).map_or(x, |from| from[0]));
    let position = sources.clone().position(|source| b.is_constant(source.value()))?;
    let constant = sources.nth(position)? / f64::from(divisor);
    let constant = constant.broadcast(&x.dims().ok()?);
    let other = operands[1 - position];
    if function != Mul {
        return Some(divided(other, divisor, ops_left.checked_sub(1)?)?.map2(function, constant));
    }
    let (product, _) = other.made_by(&Op::Cast { to: F32 })?[0].producer()?;
    let are_sums =
        matches!(product, Op::Library(LibraryOp::IntegerMatMul | LibraryOp::IntegerConv { .. }));
    are_sums.then(|| other.map2(MulContract, constant))
}

/// The operands of a function whose second is one known number.
fn with_number(result: Val, function: Elementwise) -> Option<(Val, f32)> {
    let operands = result.made_by(&Op::Map(function))?;
    Some((operands[0], operands[1].as_uniform()?.to_f64() as f32))
}

impl Encoding {
    /// Whether quantising undoes dequantising, and keeps order. The error of a product and of a
    /// quotient is far below half a level, unless either leaves the normal numbers.
    fn keeps_every_level(self) -> bool {
        let is_level =
            self.element.convert(Number::Float(self.zero.into())).to_f64() == self.zero.into();
        let scales = [self.scale, self.scale * 256.0, self.scale.recip()];
        is_level && self.scale > 0.0 && scales.into_iter().all(f32::is_normal)
    }

    fn quantize(self, x: Val) -> Val {
        ((x / f64::from(self.scale)).round() + f64::from(self.zero)).cast(self.element)
    }

    /// The quantised `x`, with none of the ops behind it done on floats.
    fn levels_of<'b>(self, x: Val<'b>, ops_left: &mut usize) -> Option<Val<'b>> {
        *ops_left = ops_left.checked_sub(1)?;
        let b = x.builder();
        let (op, mut operands) = x.producer()?;
        let tensors = match op {
            Op::Concat { .. } => {
                // A part in another encoding is requantised by itself, which keeps all in bytes.
                for part in &mut operands {
                    let requantized = || Dequantized::of(*part).map(|_| self.quantize(*part));
                    *part = self.levels_of(*part, ops_left).or_else(requantized)?;
                }
                0
            }
            Op::Pad => {
                // The lowest level stands in for the minus infinity around a max pool.
                let fill = operands[1].as_uniform()?.to_f64() as f32;
                let level = (fill / self.scale).round_ties_even() + self.zero;
                operands[1] =
                    b.scalar(self.element, f64::from(Some(level).filter(|it| !it.is_nan())?));
                1
            }
            Op::Reduce { combine: Elementwise::Max | Elementwise::Min, .. } => 1,
            _ if op.is_view() => 1,
            _ => return self.own_levels(x),
        };
        for operand in &mut operands[..tensors] {
            *operand = self.levels_of(*operand, ops_left)?;
        }
        Some(b.op(op, &operands))
    }

    /// The levels behind `x`, if it is dequantised by this encoding.
    fn own_levels(self, x: Val) -> Option<Val> {
        let Dequantized { levels, zero, scale, .. } = Dequantized::of(x)?;
        let number = |parameter: Option<Parameter>, absent: f32| match parameter {
            Some(parameter) => Some(parameter.scalar()?.as_uniform()?.to_f64() as f32),
            None => Some(absent),
        };
        let element = levels.element().ok()?;
        let found = Self { element, scale: number(scale, 1.0)?, zero: number(zero, 0.0)? };
        (found == self).then_some(levels)
    }
}
