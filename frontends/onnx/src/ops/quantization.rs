//! Linear quantisation, and the products of quantised tensors.
//!
//! All is written in wide types, as `(cast(levels) - zero) * scale`. Fusion finds that form again,
//! and has products read the levels.

use std::convert::identity;

use tenon_frontend_common::operands::{reduce_all, scalar, shaped};
use tenon_ir::ElementType::{self, F32, I32, U8};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Elementwise, ensure};

use super::cast::saturating;
use super::convolution::{biased, channels_first, convolve};
use super::operands::Settings;
use super::{multi, op, stretched};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("ConvInteger", 10, conv_integer),
        op("DequantizeLinear", 10, dequantize),
        multi("DynamicQuantizeLinear", 11, dynamic_quantize),
        op("MatMulInteger", 10, matmul_integer),
        op("QLinearConv", 10, |node| quantized_conv(node, node.operand(0)?).map(channels_first)),
        op("QLinearMatMul", 10, quantized_matmul),
        op("QuantizeLinear", 10, quantize),
    ]
}

/// A tensor of levels, each of which stands for a multiple of its distance from the zero point.
#[derive(Clone, Copy)]
pub(super) struct Levels<'b> {
    pub values: Val<'b>,
    pub zero: Option<Val<'b>>,
}

impl<'b> Levels<'b> {
    /// The two factors of `MatMulInteger` or `ConvInteger`, whose zero points come after both.
    fn factors_of(node: &Node<'b>) -> Result<[Self; 2]> {
        let [left, right] = node.first()?;
        Ok([
            Self { values: left, zero: node.optional_operand(2) },
            Self { values: right, zero: node.optional_operand(3) },
        ])
    }

    /// The levels less their zero point, in `i32`. `lay_out` shapes a zero point of several
    /// elements so that it broadcasts.
    fn centred(self, lay_out: impl FnOnce(Val<'b>) -> Val<'b>) -> Result<Val<'b>> {
        let Self { values, zero } = self;
        ensure!(values.element()?.is_integer(), "expected integers, found {}", values.ty());
        let wide = values.cast(I32);
        match zero {
            Some(zero) => Ok(wide - stretched(scalar_or(zero.cast(I32), lay_out), values)),
            None => Ok(wide),
        }
    }
}

/// How a `QLinear` operator quantises a factor or its result: a level stands for
/// `(level - zero) * scale`.
#[derive(Clone, Copy)]
struct Quantization<'b> {
    scale: Val<'b>,
    zero: Val<'b>,
}

/// The operands that `QLinearMatMul` and `QLinearConv` have in common.
struct QuantizedProduct<'b> {
    left: Val<'b>,
    of_left: Quantization<'b>,
    right: Val<'b>,
    of_right: Quantization<'b>,
    of_result: Quantization<'b>,
}

impl<'b> QuantizedProduct<'b> {
    fn read(node: &Node<'b>) -> Result<Self> {
        let [left, left_scale, left_zero, right, right_scale, right_zero, scale, zero] =
            node.first()?;
        Ok(Self {
            left,
            of_left: Quantization { scale: left_scale, zero: left_zero },
            right,
            of_right: Quantization { scale: right_scale, zero: right_zero },
            of_result: Quantization { scale, zero },
        })
    }

    fn factors(&self) -> [Levels<'b>; 2] {
        [
            Levels { values: self.left, zero: Some(self.of_left.zero) },
            Levels { values: self.right, zero: Some(self.of_right.zero) },
        ]
    }

    /// Turns the product of the centred factors into levels of the result:
    /// `product * left scale * right scale / result scale + result zero point`.
    fn requantize(&self, node: &Node<'b>, product: Val<'b>) -> Result<Val<'b>> {
        let left_scale = scalar_or(self.of_left.scale.cast(F32), per_row);
        let right_scale = scalar_or(self.of_right.scale.cast(F32), identity);
        let product_scale = left_scale * right_scale;
        let factor = product_scale / scalar_or(self.of_result.scale.cast(F32), identity);
        let scaled = product.cast(F32) * stretched(factor, product);
        let zero = scalar_or(self.of_result.zero.cast(F32), identity);
        to_element(node, scaled, Some(zero), self.of_result.zero.element()?)
    }
}

/// A scale or zero point as a scalar, if it has one element; otherwise as `lay_out` shapes it.
fn scalar_or<'b>(parameter: Val<'b>, lay_out: impl FnOnce(Val<'b>) -> Val<'b>) -> Val<'b> {
    if parameter.count().as_int() == Some(1) { parameter.reshape(&[]) } else { lay_out(parameter) }
}

/// A vector holds one value per row of the left matrix.
fn per_row(parameter: Val) -> Val {
    if parameter.ty().rank() == Some(1) { parameter.unsqueeze(&[1]) } else { parameter }
}

/// A scale or zero point of `QuantizeLinear` or `DequantizeLinear`, shaped to broadcast against
/// `x`.
fn per_element<'b>(node: &Node<'b>, parameter: Val<'b>, x: Val<'b>) -> Val<'b> {
    scalar_or(parameter, |parameter| parameter.then(|_| along_axis(node, parameter, x)))
}

/// Repeats a parameter that is given for each position along `axis`, or for each block of
/// `block_size` positions.
fn along_axis<'b>(node: &Node<'b>, parameter: Val<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let axis = node.axis(x, 1)?;
    let block_size = node.attr_or("block_size", 0usize)?;
    if block_size == 0 {
        return Ok(stretched(parameter.along(axis, x.rank()?), x));
    }
    let blocks = node.builder().iota(x.dim(axis)) / block_size;
    Ok(per_block(node, parameter, x)?.take(axis, blocks, false))
}

/// A parameter that must have an element for each block of `x`.
fn per_block<'b>(node: &Node<'b>, parameter: Val<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let axis = node.axis(x, 1)?;
    let mut blocks = x.dims()?;
    blocks[axis] = blocks[axis].ceil_div(node.attr::<usize>("block_size")?);
    shaped(parameter, &blocks, "a blocked scale or zero point")
}

/// Rounds ties to even, adds the zero point and saturates, as a cast from a float does.
pub(super) fn to_levels<'b>(
    scaled: Val<'b>,
    zero: Option<Val<'b>>,
    element: ElementType,
) -> Val<'b> {
    let rounded = scaled.round();
    // The cast does not tell the two zeros apart, so adding one changes nothing.
    let zero = zero.filter(|zero| zero.as_uniform().is_none_or(|zero| zero.to_f64() != 0.0));
    zero.map_or(rounded, |zero| rounded + zero.cast(F32)).cast(element)
}

/// As [`to_levels`], but the result may also be a narrow float, which is not rounded to an integer.
fn to_element<'b>(
    node: &Node<'b>,
    scaled: Val<'b>,
    zero: Option<Val<'b>>,
    element: ElementType,
) -> Result<Val<'b>> {
    if element.is_float() {
        saturating(node, zero.map_or(scaled, |zero| scaled + zero), element)
    } else {
        Ok(to_levels(scaled, zero, element))
    }
}

pub(super) fn quantize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, scale] = node.first()?;
    let zero = node.optional_operand(2);
    let stated = node.element_attr("output_dtype")?;
    let element = match zero {
        Some(zero) => zero.element()?,
        None => stated.unwrap_or(U8),
    };
    ensure!(
        stated.is_none_or(|stated| stated == element),
        "'output_dtype' is not the type of the zero point"
    );

    // By default the division is done in the type of the scale, if that has arithmetic.
    let scale_element = scale.element()?;
    let has_arithmetic = scale_element.is_float() && scale_element.bits() >= 16;
    let default_precision = if has_arithmetic { scale_element } else { F32 };
    let precision = node.element_attr("precision")?.unwrap_or(default_precision);
    let scaled = (x.cast(precision) / per_element(node, scale.cast(precision), x)).cast(F32);
    let zero = zero.map(|zero| per_element(node, zero.cast(F32), x));
    to_element(node, scaled, zero, element)
}

pub(super) fn dequantize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, scale] = node.first()?;
    let element = node.element_attr("output_dtype")?.unwrap_or(scale.element()?);
    // Whole blocks get an axis of their own, along which their parameters are simply broadcast.
    let blocks = whole_blocks(node, x, scale)?;
    let lay_out = |parameter: Val<'b>| match &blocks {
        Some((axis, _)) => Ok(per_block(node, parameter.cast(F32), x)?.unsqueeze(&[axis + 1])),
        None => Ok(per_element(node, parameter.cast(F32), x)),
    };
    let mut levels = blocks.as_ref().map_or(x, |(_, extents)| x.reshape(extents)).cast(F32);
    if let Some(zero) = node.optional_operand(2) {
        levels = levels - lay_out(zero)?;
    }
    let values = levels * lay_out(scale)?;
    let values = if blocks.is_some() { values.reshape(&x.dims()?) } else { values };
    Ok(values.cast(element))
}

/// If `x` is known to fall into whole blocks: their axis, and its extents with that split in two.
fn whole_blocks<'b>(
    node: &Node<'b>,
    x: Val<'b>,
    scale: Val<'b>,
) -> Result<Option<(usize, Vec<Val<'b>>)>> {
    let block_size = node.attr_or("block_size", 0usize)?;
    if block_size == 0 || scale.count().as_int() == Some(1) {
        return Ok(None);
    }
    let axis = node.axis(x, 1)?;
    let extent = x.dim(axis);
    let mut extents = x.dims()?;
    extents.splice(axis..=axis, [extent / block_size, extent.like(block_size)]);
    Ok(((extent % block_size).as_int() == Some(0)).then_some((axis, extents)))
}

fn dynamic_quantize<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    Ok(quantize_by_range(node.operand(0)?).into())
}

/// The `u8` levels that span the range of `x`, their scale and their zero point.
fn quantize_by_range(x: Val) -> [Val; 3] {
    // The range always includes zero, so that zero is one of the levels.
    let least = reduce_all(x, Elementwise::Min).min(0);
    let most = reduce_all(x, Elementwise::Max).max(0);
    let scale = least.equal(most).select(1, (most - least) / 255);
    let zero = to_levels(-least / scale, None, U8);
    [to_levels(x / scale, Some(zero), U8), scale, zero]
}

/// The product of floats with quantised weights, in integers: `x` is first quantised by its range.
/// The weights have one scale and zero point, or one for each column.
pub(super) fn dynamic_matmul<'b>(
    x: Val<'b>,
    weights: Levels<'b>,
    scale: Val<'b>,
) -> Result<Val<'b>> {
    let [values, x_scale, zero] = quantize_by_range(x);
    scaled_matmul([Levels { values, zero: Some(zero) }, weights], x_scale * scale)
}

/// The integer product of two matrices as floats, times a scale that broadcasts to it.
pub(super) fn scaled_matmul<'b>(factors: [Levels<'b>; 2], scale: Val<'b>) -> Result<Val<'b>> {
    let product = centred_matmul(factors)?;
    Ok(product.cast(F32) * stretched(scalar_or(scale, identity), product))
}

fn matmul_integer<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    centred_matmul(Levels::factors_of(node)?)
}

fn conv_integer<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    centred_conv(node, Levels::factors_of(node)?).map(channels_first)
}

fn quantized_matmul<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let operands = QuantizedProduct::read(node)?;
    let QuantizedProduct { left, of_left, right, of_right, .. } = operands;
    let product = if left.element()?.is_integer() && right.element()?.is_integer() {
        centred_matmul(operands.factors())?
    } else {
        let left = left.cast(F32) - scalar_or(of_left.zero.cast(F32), per_row);
        left.matmul(right.cast(F32) - of_right.zero.cast(F32))
    };
    operands.requantize(node, product)
}

/// `QLinearConv` of `x`, which has its channels first. The result has them last.
pub(super) fn quantized_conv<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let operands = QuantizedProduct { left: x, ..QuantizedProduct::read(node)? };
    let bias = node.optional_operand(8);
    let product = biased(centred_conv(node, operands.factors())?, bias)?;
    operands.requantize(node, product)
}

/// The `i32` product of two matrices, each less its zero point.
pub(super) fn centred_matmul([left, right]: [Levels; 2]) -> Result<Val> {
    Ok(left.centred(per_row)?.matmul(right.centred(identity)?))
}

/// The `i32` convolution of an input and weights, each less its zero point. The result has its
/// channels last.
fn centred_conv<'b>(node: &Node<'b>, [input, kernel]: [Levels<'b>; 2]) -> Result<Val<'b>> {
    let rank = kernel.values.rank()?;
    let input = Levels { zero: input.zero.map(scalar), ..input };
    convolve(node, input.centred(identity)?, kernel.centred(|zeros| zeros.along(0, rank))?)
}
