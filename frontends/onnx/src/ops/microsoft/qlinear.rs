//! The `QLinear` family: operators from 8-bit levels to 8-bit levels.
//!
//! Each means its float operator between a dequantisation and a quantisation, which rounds ties to
//! even and saturates. The operands that follow a tensor are its scale and its zero point.

use tenon_frontend_common::compose::{Pooling, Softmax};
use tenon_frontend_common::operands::scalar;
use tenon_ir::ElementType::{self, F32, I8, I64, U8};
use tenon_ir::build::{Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Elementwise, ensure};

use crate::ops::convolution::{channels_first, channels_last, spatial};
use crate::ops::op;
use crate::ops::operands::Settings;
use crate::ops::pooling::pooling_windows;
use crate::ops::quantization::{dequantize, quantize, quantized_conv, to_levels};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("com.microsoft::DequantizeLinear", 1, dequantize),
        op("com.microsoft::NhwcMaxPool", 1, max_pool),
        op("com.microsoft::QLinearAdd", 1, |node| binary(node, Elementwise::Add)),
        op("com.microsoft::QLinearAveragePool", 1, |node| in_stated_layout(node, average_pool)),
        op("com.microsoft::QLinearConcat", 1, concat),
        op("com.microsoft::QLinearConv", 1, |node| in_stated_layout(node, quantized_conv)),
        op("com.microsoft::QLinearGlobalAveragePool", 1, |node| {
            in_stated_layout(node, global_average_pool)
        }),
        op("com.microsoft::QLinearLeakyRelu", 1, leaky_relu),
        op("com.microsoft::QLinearMul", 1, |node| binary(node, Elementwise::Mul)),
        op("com.microsoft::QLinearSigmoid", 1, |node| unary(node, Val::sigmoid)),
        op("com.microsoft::QLinearSoftmax", 1, softmax),
        op("com.microsoft::QLinearWhere", 1, select),
        op("com.microsoft::QuantizeLinear", 1, quantize),
    ]
}

/// The one scale and zero point of a tensor: a level stands for `(level - zero) * scale`.
#[derive(Clone, Copy, PartialEq)]
struct Encoding<'b> {
    scale: Val<'b>,
    zero: Val<'b>,
    element: ElementType,
}

impl<'b> Encoding<'b> {
    /// The scale at `position` and the zero point after it, for levels of the type of `like`.
    fn read(node: &Node<'b>, position: usize, like: Val<'b>) -> Result<Self> {
        let element = like.element()?;
        ensure!(matches!(element, I8 | U8), "expected 8-bit integers, found {}", like.ty());
        let zero = node.scalar(position + 1)?.unwrap_or_else(|| like.like(0));
        ensure!(zero.element()? == element, "a zero point of {element} levels is {}", zero.ty());
        Ok(Self { scale: scalar(node.operand(position)?), zero, element })
    }

    fn decode(self, levels: Val<'b>) -> Val<'b> {
        (levels.cast(F32) - self.zero.cast(F32)) * self.scale
    }

    fn encode(self, x: Val<'b>) -> Val<'b> {
        self.round(x / self.scale)
    }

    /// The levels nearest to these multiples of the scale.
    fn round(self, multiples: Val<'b>) -> Val<'b> {
        to_levels(multiples, Some(self.zero), self.element)
    }
}

/// The floats that the operand at `position` stands for.
fn decoded<'b>(node: &Node<'b>, position: usize) -> Result<Val<'b>> {
    let levels = node.operand(position)?;
    Ok(Encoding::read(node, position + 1, levels)?.decode(levels))
}

/// The operand at `position`, in another encoding.
fn recoded<'b>(node: &Node<'b>, position: usize, to: Encoding<'b>) -> Result<Val<'b>> {
    let levels = node.operand(position)?;
    let from = Encoding::read(node, position + 1, levels)?;
    Ok(if from == to { levels } else { to.encode(from.decode(levels)) })
}

/// The encodings of the input and of the result of an operator that takes one tensor.
fn unary_encodings<'b>(node: &Node<'b>) -> Result<[Encoding<'b>; 2]> {
    let x = node.operand(0)?;
    Ok([Encoding::read(node, 1, x)?, Encoding::read(node, 3, x)?])
}

fn unary<'b>(node: &Node<'b>, function: impl FnOnce(Val<'b>) -> Val<'b>) -> Result<Val<'b>> {
    let [input, result] = unary_encodings(node)?;
    Ok(result.encode(function(input.decode(node.operand(0)?))))
}

fn binary<'b>(node: &Node<'b>, function: Elementwise) -> Result<Val<'b>> {
    let result = Encoding::read(node, 6, node.operand(0)?)?;
    Ok(result.encode(decoded(node, 0)?.map2(function, decoded(node, 3)?)))
}

fn leaky_relu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let alpha = node.attr_or("alpha", 0.01)?;
    unary(node, |x| x.less(0).select(x * alpha, x))
}

fn softmax<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    /// Before this opset, Softmax also spans all the axes after `axis`.
    const ONE_AXIS_OPSET: i64 = 13;

    let x = node.operand(0)?;
    let [input, result] = unary_encodings(node)?;
    let axis = node.axis(x, -1)?;
    let end = if node.attr::<i64>("opset")? < ONE_AXIS_OPSET { x.rank()? } else { axis + 1 };
    let axes: Vec<_> = (axis..end).collect();
    // ONNX Runtime gives a probability of 1 a whole number of levels.
    let levels = (1.0 / result.scale).floor();
    Ok(result.round(input.decode(x).softmax(&axes) * levels))
}

fn select<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [condition, x] = node.first()?;
    let result = Encoding::read(node, 7, x)?;
    Ok(condition.select(recoded(node, 1, result)?, recoded(node, 4, result)?))
}

fn concat<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    const FIRST_PART: usize = 2;
    const OPERANDS_PER_PART: usize = 3;

    let first = node.operand(FIRST_PART)?;
    let count = node.operands().len();
    ensure!(
        (count - FIRST_PART).is_multiple_of(OPERANDS_PER_PART),
        "each input needs a scale and a zero point"
    );
    let result = Encoding::read(node, 0, first)?;
    let mut parts = Vec::new();
    for position in (FIRST_PART..count).step_by(OPERANDS_PER_PART) {
        parts.push(recoded(node, position, result)?);
    }
    let axis = axis_in(node.attr("axis")?, first.rank()?)?;
    Ok(node.builder().concat(&parts, axis))
}

/// Lowers an operator whose attribute `channels_last` gives the layout of its input and result.
/// `lower` takes the input with its channels first, and gives the result with its channels last.
fn in_stated_layout<'b>(
    node: &Node<'b>,
    lower: impl FnOnce(&Node<'b>, Val<'b>) -> Result<Val<'b>>,
) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    if node.attr_or("channels_last", false)? {
        lower(node, channels_first(x))
    } else {
        lower(node, x).map(channels_first)
    }
}

fn average_pool<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let [input, result] = unary_encodings(node)?;
    let windows = pooling_windows(node, x)?;
    let floats = input.decode(channels_last(x));
    let means = if node.attr_or("count_include_pad", false)? {
        // Unlike in AveragePool, the padding that `ceil_mode` adds counts too.
        let sizes: Vec<_> = windows.iter().map(|window| window.size).collect();
        floats.pool(Elementwise::Add, 1, &windows) / node.builder().product(&sizes).cast(F32)
    } else {
        floats.average_pool(1, &windows)
    };
    // Means often lie halfway between two levels. ONNX Runtime takes the even level, whatever the
    // zero point.
    Ok(to_levels(means / result.scale + result.zero.cast(F32), None, result.element))
}

fn global_average_pool<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let [input, result] = unary_encodings(node)?;
    let extents = spatial(x)?;
    let axes: Vec<_> = (1..=extents.len()).collect();
    let count = node.builder().product(&extents);
    let sums = channels_last(x).cast(I64).sum(&axes, true) - input.zero.cast(I64) * count;
    Ok(result.round(sums.cast(F32) * (input.scale / (result.scale * count.cast(F32)))))
}

/// What ONNX Runtime's optimiser puts between quantised convolutions whose channels are last.
fn max_pool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    Ok(x.pool(Elementwise::Max, 1, &pooling_windows(node, channels_first(x))?))
}
