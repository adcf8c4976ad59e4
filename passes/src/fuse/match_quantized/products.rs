//! Products and convolutions whose factors are widened.

use tenon_ir::ElementType::{self, BF16, F16, F32, I8, U8};
use tenon_ir::build::Val;
use tenon_ir::ops::library::blocked_matmul::{BLOCK_UNIT, MAX_BLOCK_SIZE};
use tenon_ir::{LibraryOp, Op};

use super::dequantized::{Dequantized, Parameter};
use crate::Match;
use crate::indexing::is_unit;

/// No sum of this many products of centred bytes can leave the range of `i32`.
const MAX_EXACT_DEPTH: i64 = i32::MAX as i64 / (255 * 255);
/// Fewer weights than this are quicker as `f32`, and take next to no memory.
const MIN_NARROW_WEIGHTS: i64 = 1 << 12;

/// Both factors of a product of the type `wide`, as bytes.
struct ByteFactors<'b> {
    left: Dequantized<'b>,
    right: Dequantized<'b>,
}

impl<'b> ByteFactors<'b> {
    /// `depth` is the number of terms in each sum.
    fn of(op: &Match<'b>, wide: ElementType, depth: impl Fn() -> Option<i64>) -> Option<Self> {
        if op.result().element().ok()? != wide {
            return None;
        }
        let as_bytes = |factor| {
            Dequantized::of(factor).filter(|found| matches!(found.levels.element(), Ok(I8 | U8)))
        };
        let left = as_bytes(op.operands()[0])?;
        let right = as_bytes(op.operands()[1])?;
        // A sum of floats does not wrap.
        let is_exact = !wide.is_float() || depth().is_some_and(|depth| depth <= MAX_EXACT_DEPTH);
        is_exact.then_some(Self { left, right })
    }

    /// The operands that both integer ops start with.
    fn operands(&self) -> Option<Vec<Val<'b>>> {
        let left_zero = self.left.narrow_zero()?.scalar()?;
        let right_zeros = self.right.narrow_zero()?.per_column(self.right.levels)?;
        Some(vec![self.left.levels, self.right.levels, right_zeros, left_zero])
    }

    /// The product, given its sums and each factor's scale in a form that broadcasts to them.
    fn scaled(&self, sums: Val<'b>, scales: [Option<Val<'b>>; 2]) -> Option<Val<'b>> {
        let product = sums.cast(self.left.wide);
        Some(match scales.into_iter().flatten().reduce(|left, right| left * right) {
            Some(scale) => product * scale.broadcast(&sums.dims().ok()?),
            None => product,
        })
    }
}

/// What `form` makes of a factor's scale. The outer `None` is for one that it cannot take.
fn scale_as<'b>(
    factor: &Dequantized<'b>,
    form: impl FnOnce(Parameter<'b>) -> Option<Val<'b>>,
) -> Option<Option<Val<'b>>> {
    factor.scale.map_or(Some(None), |scale| form(scale).map(Some))
}

pub(super) fn integer_matmul<'b>(op: &Match<'b>, wide: ElementType) -> Option<Val<'b>> {
    let (Op::MatMul, &[a, _]) = (op.op(), op.operands()) else {
        return None;
    };
    let last = a.rank().ok()? - 1;
    let factors = ByteFactors::of(op, wide, || a.dim(last).as_int())?;
    // A scale can leave a sum only if all its terms share it.
    let outside_sum = |factor: &Dequantized<'b>, depth_axis| {
        scale_as(factor, |scale| {
            let fits = scale.is_uniform_along(depth_axis) && scale.has_no_blocks(factor.levels);
            fits.then_some(scale.values)
        })
    };
    let scales = [outside_sum(&factors.left, last)?, outside_sum(&factors.right, last - 1)?];
    let sums = a.builder().op(Op::Library(LibraryOp::IntegerMatMul), &factors.operands()?);
    factors.scaled(sums, scales)
}

pub(super) fn integer_conv<'b>(op: &Match<'b>, wide: ElementType) -> Option<Val<'b>> {
    let (Op::Conv { strides, dilations, groups }, &[x, w, ref pads @ ..]) =
        (op.op(), op.operands())
    else {
        return None;
    };
    let depth = || Some(w.static_shape().ok()?.split_last()?.1.iter().product());
    let factors = ByteFactors::of(op, wide, depth)?;
    let scales = [
        scale_as(&factors.left, Parameter::scalar)?,
        scale_as(&factors.right, |scale| scale.per_column(w))?,
    ];
    let conv = LibraryOp::IntegerConv {
        strides: strides.clone(),
        dilations: dilations.clone(),
        groups: *groups,
    };
    let sums = x.builder().op(Op::Library(conv), &[&factors.operands()?, pads].concat());
    factors.scaled(sums, scales)
}

/// The left factor of an `f32` product, and its right one if that is one large, constant matrix.
fn rows_and_weights<'b>(op: &Match<'b>) -> Option<(Val<'b>, Dequantized<'b>)> {
    let (Op::MatMul, &[rows, batch]) = (op.op(), op.operands()) else {
        return None;
    };
    let weights = batch.made_by(&Op::Broadcast).map_or(batch, |operands| operands[0]);
    if !rows.builder().is_constant(weights.value()) || rows.element().ok()? != F32 {
        return None;
    }
    let extents = weights.dims().ok()?;
    let (outer, matrix) = extents.split_last_chunk::<2>()?;
    let is_one_matrix = outer.iter().copied().all(is_unit) && batch.dims().ok()?.ends_with(matrix);
    if !is_one_matrix || weights.count().as_int()? < MIN_NARROW_WEIGHTS {
        return None;
    }
    Some((rows, Dequantized::of(weights.reshape(matrix))?))
}

pub(super) fn half_matmul<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (rows, Dequantized { levels, zero: None, scale: None, .. }) = rows_and_weights(op)? else {
        return None;
    };
    let is_half = matches!(levels.element().ok()?, F16 | BF16);
    is_half.then(|| rows.builder().op(Op::Library(LibraryOp::HalfMatMul), &[rows, levels]))
}

pub(super) fn blocked_matmul<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (rows, weights) = rows_and_weights(op)?;
    let b = rows.builder();
    let levels = weights.levels;
    if !levels.element().ok()?.is_integer() {
        return None;
    }
    let zeros = weights.narrow_zero()?.values;
    let one = || b.scalar(F32, 1).reshape(&b.indices(&[1, 1]));
    let scales = weights.scale.map_or_else(one, |scale| scale.values);

    // Blocks run down the columns, and are the same for both parameters.
    let blocks = scales.dim(0).as_int()?.max(zeros.dim(0).as_int()?);
    let fits = |parameter: Val<'b>| {
        let is_whole = |axis, extent| is_unit(parameter.dim(axis)) || parameter.dim(axis) == extent;
        is_whole(0, b.index(blocks)) && is_whole(1, levels.dim(1))
    };
    let block_size = if blocks == 1 { 0 } else { (levels.dim(0).as_int()? / blocks) as usize };
    let is_block_size = block_size.is_multiple_of(BLOCK_UNIT) && block_size <= MAX_BLOCK_SIZE;
    if !(fits(scales) && fits(zeros) && is_block_size) {
        return None;
    }
    let product =
        LibraryOp::BlockedMatMul { levels_per_element: 1, block_size, quantizes_a: false };
    Some(b.op(Op::Library(product), &[rows, levels, scales, zeros]))
}
