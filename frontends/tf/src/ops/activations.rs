//! Activations, the losses built on softmax, and simulated quantisation.

use tenon_frontend_common::activations::{elu, selu, softplus, softsign};
use tenon_frontend_common::compose::{Sequences, Softmax};

use super::prelude::*;

pub(super) const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
pub(super) const SELU_SCALED_ALPHA: f64 = 1.758_099_340_847_376_8;

pub(super) fn rows() -> Vec<Row> {
    vec![
        unary("Relu", |x| x.max(0)),
        unary("Relu6", |x| x.clamp(0, 6)),
        op("LeakyRelu", leaky_relu).returns("T=f32").in_compute_type(),
        unary("Elu", |x| elu(x, 1.0)),
        unary("Selu", |x| selu(x, SELU_SCALED_ALPHA, SELU_SCALE)),
        unary("Softplus", softplus),
        unary("Softsign", softsign),
        unary("Softmax", |x| x.then(|_| Ok(x.softmax(&[axis_in(-1, x.rank()?)?])))),
        unary("LogSoftmax", |x| x.then(|_| Ok(x.log_softmax(&[axis_in(-1, x.rank()?)?])))),
        multi("SoftmaxCrossEntropyWithLogits", "loss:T backprop:T", cross_entropy)
            .in_compute_type(),
        multi("SparseSoftmaxCrossEntropyWithLogits", "loss:T backprop:T", sparse_cross_entropy)
            .in_compute_type(),
        op("FakeQuantWithMinMaxArgs", fake_quant_by_attrs).returns("f32"),
        op("FakeQuantWithMinMaxVars", fake_quant_by_operands).returns("f32"),
        op("FakeQuantWithMinMaxVarsPerChannel", fake_quant_by_operands).returns("f32"),
    ]
}

/// Unlike ONNX, TensorFlow multiplies a zero by `alpha` too.
fn leaky_relu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    Ok(x.greater(0).select(x, x * node.attr_or("alpha", f64::from(0.2f32))?))
}

fn cross_entropy<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let both = node.builder().broadcast_together(&node.first::<2>()?)?;
    let logits = both[0];
    let labels = both[1];
    dims_of::<2>(logits, "the logits")?;
    Ok(vec![-(labels * logits.log_softmax(&[1])).sum(&[1], false), logits.softmax(&[1]) - labels])
}

fn sparse_cross_entropy<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [logits, labels] = node.first()?;
    let [batch, classes] = dims_of(logits, "the logits")?;
    check_shapes(&[batch], &labels.dims()?, "the batch and the labels")?;
    let loss = -logits.log_softmax(&[1]).take_along(1, labels.unsqueeze(&[1]), false).squeeze(&[1]);
    Ok(vec![loss, logits.softmax(&[1]) - labels.one_hot(1, classes).cast(logits.element()?)])
}

fn fake_quant_by_attrs<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    fake_quant(node, [x, x.like(node.attr_or("min", -6.0)?), x.like(node.attr_or("max", 6.0)?)])
}

fn fake_quant_by_operands<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let operands @ [_, least, most] = node.first()?;
    Ok((least.equal(0) & most.equal(0)).select(0, fake_quant(node, operands)?))
}

/// Rounds to evenly spaced levels, over a range that is first shifted so that zero is one of them.
fn fake_quant<'b>(node: &Node<'b>, [x, least, most]: [Val<'b>; 3]) -> Result<Val<'b>> {
    let bits: i64 = node.attr_or("num_bits", 8)?;
    ensure!((2..=16).contains(&bits), "num_bits must be from 2 to 16, not {bits}");
    let first = f64::from(node.attr_or("narrow_range", false)?);
    let last = f64::from((1 << bits) - 1);
    let step = (most - least) / (last - first);
    let per_unit = (last - first) / (most - least);
    let zero = ((first - least / step).clamp(first, last) + 0.5).floor();
    let least = (first - zero) * step;
    let most = (last - zero) * step;
    let zero = (0.5 - least * per_unit).floor();
    Ok(((x.clamp(least, most) - least) * per_unit - zero + 0.5).floor() * step)
}
