//! `core.blocked_matmul` in other `core` ops, which store the weights as `f32`.

use super::MAX_QUANTIZED;
use crate::ElementType::F32;
use crate::Elementwise;
use crate::builder::{Result, Val};

/// The levels that share each `ui8` along the last axis, from its lowest bits up, in a byte each.
pub fn unpack(bytes: Val, levels_per_element: usize) -> Result<Val> {
    if levels_per_element == 1 {
        return Ok(bytes);
    }
    // One shift of broadcast bytes would be simpler, but the constant folder makes no result that
    // is larger than its operands together. A stack is not.
    let bits = 8 / levels_per_element;
    let mask = bytes.like((1_i64 << bits) - 1);
    let field = |place: usize| bytes.map2(Elementwise::Shr, place * bits) & mask;
    let fields: Vec<_> = (0..levels_per_element).map(field).collect();
    let mut extents = bytes.dims()?;
    let last = extents.len() - 1;
    extents[last] = extents[last] * levels_per_element;
    Ok(bytes.builder().stack(&fields, last + 1).reshape(&extents))
}

/// The op's result, given its operands and its attributes.
pub fn product(
    [a, levels, scales, zeros]: [Val; 4],
    levels_per_element: usize,
    block_size: usize,
    quantizes_a: bool,
) -> Result<Val> {
    let b = a.builder();
    let depth = a.dim(a.rank()? - 1);
    let columns = levels.dim(1);
    let levels = unpack(levels.transpose(&[1, 0]), levels_per_element)?.transpose(&[1, 0]);
    let [scales, zeros] = [scales, zeros.cast(F32)].map(|parameter| {
        if block_size == 0 {
            return parameter;
        }
        let per_block = parameter.broadcast(&[depth.ceil_div(block_size), columns]);
        per_block.take(0, b.iota(depth) / block_size, false)
    });
    let weights = (levels.slice(0, 0, depth, 1).cast(F32) - zeros) * scales;
    let rows = if quantizes_a { quantized(a, block_size)? } else { a };
    Ok(rows.matmul(weights))
}

/// Each block of each row, rounded to the multiples of its step.
fn quantized(a: Val, block_size: usize) -> Result<Val> {
    let b = a.builder();
    let last = a.rank()? - 1;
    let depth = a.dim(last);
    let blocks = depth.ceil_div(block_size);
    let mut padding = vec![(b.index(0), b.index(0)); last + 1];
    padding[last].1 = blocks * block_size - depth;
    let padded = a.pad(0, &padding);
    let mut extents = a.dims()?;
    extents.splice(last.., [blocks, depth.like(block_size)]);
    let elements = padded.reshape(&extents);

    let largest = elements.abs().reduce(Elementwise::Max, &[last + 1], true);
    let inverse = f64::from(MAX_QUANTIZED) / largest;
    let inverse = inverse.less(f64::INFINITY).select(inverse, 0);
    let rounded = (elements * inverse).round() * (largest / f64::from(MAX_QUANTIZED));
    Ok(rounded.reshape(&padded.dims()?).slice(last, 0, depth, 1))
}
