//! Linear quantisation, and the products of quantised tensors.
//!
//! An integer product is written as one of `i32` differences, a form that fusion maps back to 8-bit
//! routines.

use tenon_ir::ElementType::{self, F32, I32, U8};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Elementwise, ensure};

use super::cast::saturating;
use super::convolution::{
    biased, channels_first, channels_last, kernel_windows, spatial, window_counts,
};
use super::settings::Settings;
use super::{multi, row, shaped, stretched};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        row("ConvInteger", 10, |node| integer_conv(node, [0, 2, 1, 3]).map(channels_first)),
        row("DequantizeLinear", 10, dequantize),
        multi("DynamicQuantizeLinear", 11, dynamic_quantize),
        row("MatMulInteger", 10, |node| integer_matmul(node, [0, 2, 1, 3])),
        row("QLinearConv", 10, quantized_conv),
        row("QLinearMatMul", 10, quantized_matmul),
        row("QuantizeLinear", 10, quantize),
    ]
}

/// A scale or zero point as a scalar, if it has one element; otherwise as `place` lays it out.
fn placed<'b>(parameter: Val<'b>, place: impl FnOnce(Val<'b>) -> Val<'b>) -> Val<'b> {
    if parameter.count().as_int() == Some(1) { parameter.reshape(&[]) } else { place(parameter) }
}

/// A parameter for the whole of `x`, for each position along `axis`, or for each block of
/// `block_size` of them.
fn spread<'b>(node: &Node<'b>, parameter: Val<'b>, x: Val<'b>) -> Val<'b> {
    let place = |parameter: Val<'b>| {
        let axis = node.axis(x, 1)?;
        let block = node.attr_or("block_size", 0usize)?;
        if block == 0 {
            return Ok(stretched(parameter.along(axis, x.rank()?), x));
        }
        let extent = x.dim(axis);
        let mut blocks = x.dims()?;
        blocks[axis] = extent.ceil_div(block);
        Ok(shaped(parameter, &blocks, "a blocked scale or zero point")?.take(
            axis,
            node.builder().iota(extent) / block,
            false,
        ))
    };
    placed(parameter, |parameter| parameter.then(|_| place(parameter)))
}

/// Rounds ties to even, adds the zero point and saturates, as a cast from a float does.
fn to_levels<'b>(scaled: Val<'b>, zero: Option<Val<'b>>, element: ElementType) -> Val<'b> {
    let rounded = scaled.round();
    zero.map_or(rounded, |zero| rounded + zero.cast(F32)).cast(element)
}

fn quantize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, scale] = node.first()?;
    let zero = node.optional_operand(2);
    let stated = node.element_attr("output_dtype")?;
    let element = zero.map(Val::element).transpose()?.or(stated).unwrap_or(U8);
    ensure!(
        stated.is_none_or(|stated| stated == element),
        "'output_dtype' is not the type of the zero point"
    );
    let own =
        Some(scale.element()?).filter(|own| own.is_float() && own.bits() >= 16).unwrap_or(F32);
    let precision = node.element_attr("precision")?.unwrap_or(own);
    let scaled = (x.cast(precision) / spread(node, scale.cast(precision), x)).cast(F32);
    let zero = zero.map(|zero| spread(node, zero.cast(F32), x));
    match element.is_float() {
        true => saturating(node, zero.map_or(scaled, |zero| scaled + zero), element),
        false => Ok(to_levels(scaled, zero, element)),
    }
}

fn dequantize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, scale] = node.first()?;
    let levels = node
        .optional_operand(2)
        .map_or(x.cast(F32), |zero| x.cast(F32) - spread(node, zero.cast(F32), x));
    let element = node.element_attr("output_dtype")?.unwrap_or(scale.element()?);
    Ok((levels * spread(node, scale.cast(F32), x)).cast(element))
}

fn dynamic_quantize<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let x = node.operand(0)?;
    let axes: Vec<_> = (0..x.rank()?).collect();
    let least = x.reduce(Elementwise::Min, &axes, false).min(0);
    let most = x.reduce(Elementwise::Max, &axes, false).max(0);
    let scale = least.equal(most).select(1, (most - least) / 255);
    let zero = to_levels(-least / scale, None, U8);
    Ok(vec![to_levels(x / scale, Some(zero), U8), scale, zero])
}

/// Levels less their zero point, in `i32`.
fn centred<'b>(
    x: Val<'b>,
    zero: Option<Val<'b>>,
    place: impl FnOnce(Val<'b>) -> Val<'b>,
) -> Result<Val<'b>> {
    ensure!(x.element()?.is_integer(), "expected integers, found {}", x.ty());
    Ok(zero.map_or(x.cast(I32), |zero| x.cast(I32) - stretched(placed(zero.cast(I32), place), x)))
}

/// A vector holds one value per row of the left matrix.
fn per_row(parameter: Val) -> Val {
    if parameter.ty().rank() == Some(1) { parameter.unsqueeze(&[1]) } else { parameter }
}

/// The positions are those of the left operand, its zero point, the right operand and its zero
/// point.
fn integer_matmul<'b>(node: &Node<'b>, [a, a_zero, b, b_zero]: [usize; 4]) -> Result<Val<'b>> {
    let left = centred(node.operand(a)?, node.optional_operand(a_zero), per_row)?;
    Ok(left.matmul(centred(node.operand(b)?, node.optional_operand(b_zero), |zero| zero)?))
}

/// As [`integer_matmul`], of each group's patches with its weights. The result has its channels
/// last.
fn integer_conv<'b>(node: &Node<'b>, [data, data_zero, w, w_zero]: [usize; 4]) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(data)?;
    let weights = node.operand(w)?;
    let windows = kernel_windows(node, x, weights)?;
    let groups = node.positive("group", Some(1))?;
    let rank = windows.len();
    let filters = weights.dim(0);
    let channels = weights.dim(1);
    let message = "the input has {} channels, but the weights are for {}";
    b.check(x.dim(1).equal(channels * groups), message, &[x.dim(1), channels * groups])?;
    let mut extents = [vec![x.dim(0)], window_counts(&spatial(x)?, &windows)?].concat();
    let places = b.product(&extents);
    let taps = b.product(&spatial(weights)?);

    let zero = node.scalar(data_zero)?.unwrap_or(x.like(0));
    let perm: Vec<_> = [0]
        .into_iter()
        .chain((1..2 * rank).step_by(2))
        .chain((2..=2 * rank).step_by(2))
        .chain([2 * rank + 1])
        .collect();
    let patches = channels_last(x)
        .patches(1, &windows, zero)
        .transpose(&perm)
        .reshape(&[places, taps, groups, channels]);
    let weights =
        weights.reshape(&[groups, filters / groups, channels, taps]).transpose(&[0, 3, 2, 1]);
    let weights = weights.reshape(&[groups, taps * channels, filters / groups]);
    let per_filter = |zero: Val<'b>| zero.reshape(&[groups, b.index(1), filters / groups]);
    let columns = centred(weights, node.optional_operand(w_zero), per_filter)?;
    let sums = if channels.as_int() == Some(1) && groups.as_int() != Some(1) {
        // Depthwise products are too short for a matrix routine.
        (centred(patches, Some(zero), |zero| zero)? * columns.transpose(&[1, 0, 2]))
            .sum(&[1], false)
    } else {
        let rows = patches.transpose(&[2, 0, 1, 3]).reshape(&[groups, places, taps * channels]);
        centred(rows, Some(zero), |zero| zero)?.matmul(columns).transpose(&[1, 0, 2])
    };
    extents.push(filters);
    Ok(sums.reshape(&extents))
}

/// Turns a product of the operands 0 and 3, scaled by 1 and 4, into levels of the scale 6 and the
/// zero point 7.
fn requantize<'b>(node: &Node<'b>, product: Val<'b>) -> Result<Val<'b>> {
    let [_, left, _, _, right, _, scale, zero] = node.first()?;
    let whole = |parameter: Val<'b>| placed(parameter.cast(F32), |parameter| parameter);
    let factor = placed(left.cast(F32), per_row) * whole(right) / whole(scale);
    let scaled = product.cast(F32) * stretched(factor, product);
    let element = zero.element()?;
    match element.is_float() {
        true => saturating(node, scaled + whole(zero), element),
        false => Ok(to_levels(scaled, Some(whole(zero)), element)),
    }
}

fn quantized_matmul<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [a, _, a_zero, b, _, b_zero] = node.first()?;
    if a.element()?.is_integer() && b.element()?.is_integer() {
        return requantize(node, integer_matmul(node, [0, 2, 3, 5])?);
    }
    let left = a.cast(F32) - placed(a_zero.cast(F32), per_row);
    requantize(node, left.matmul(b.cast(F32) - b_zero.cast(F32)))
}

fn quantized_conv<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    requantize(node, biased(integer_conv(node, [0, 2, 3, 5])?, node.optional_operand(8))?)
        .map(channels_first)
}
