//! Random operators. A seed fixes a stream of numbers, but ONNX does not say which.

use tenon_frontend_common::compose::{Softmax, random_normal, random_uniform};
use tenon_frontend_common::operands::dims_of;
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Elementwise};

use super::operands::Settings;
use super::{multi, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("Bernoulli", 15, bernoulli),
        multi("Dropout", 1, dropout_by_attributes).in_compute_type(),
        multi("Dropout", 10, dropout).in_compute_type(),
        op("Multinomial", 7, multinomial),
        op("RandomNormal", 1, |node| normal(node, stated_type(node)?)),
        op("RandomNormalLike", 1, |node| normal(node, type_like(node)?)),
        op("RandomUniform", 1, |node| uniform(node, stated_type(node)?)),
        op("RandomUniformLike", 1, |node| uniform(node, type_like(node)?)),
    ]
}

type Wanted<'b> = (ElementType, Vec<Val<'b>>);

fn seed(node: &Node) -> Result<Option<i64>> {
    Ok(node.optional_attr::<f64>("seed")?.map(|seed| seed.to_bits() as i64))
}

fn stated_type<'b>(node: &Node<'b>) -> Result<Wanted<'b>> {
    let shape = node.builder().indices(&node.attr::<Vec<i64>>("shape")?);
    Ok((node.element_attr("dtype")?.unwrap_or(ElementType::F32), shape))
}

fn type_like<'b>(node: &Node<'b>) -> Result<Wanted<'b>> {
    let x = node.operand(0)?;
    Ok((node.element_attr("dtype")?.unwrap_or(x.element()?), x.dims()?))
}

fn normal<'b>(node: &Node<'b>, (element, shape): Wanted<'b>) -> Result<Val<'b>> {
    let standard = random_normal(node.builder(), element.compute_type(), &shape, seed(node)?);
    Ok((standard * node.attr_or("scale", 1.0)? + node.attr_or("mean", 0.0)?).cast(element))
}

fn uniform<'b>(node: &Node<'b>, (element, shape): Wanted<'b>) -> Result<Val<'b>> {
    let low = node.attr_or("low", 0.0)?;
    let high = node.attr_or("high", 1.0)?;
    Ok((random_uniform(node.builder(), element, &shape, seed(node)?).promoted() * (high - low)
        + low)
        .cast(element))
}

fn bernoulli<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (element, shape) = type_like(node)?;
    let chances = node.operand(0)?.promoted();
    Ok(random_uniform(node.builder(), chances.element()?, &shape, seed(node)?)
        .less(chances)
        .cast(element))
}

/// Zeros the share `ratio` of the elements and scales the others up. The second result says which
/// are kept.
fn drop_elements<'b>(node: &Node<'b>, x: Val<'b>, ratio: Val<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let element = x.element()?;
    let ratio = ratio.cast(element);
    b.check(
        ratio.greater_equal(0) & ratio.less(1),
        "the ratio must be in [0, 1), but is {}",
        &[ratio],
    )?;
    let is_kept = random_uniform(b, element, &x.dims()?, seed(node)?).greater_equal(ratio);
    Ok(vec![x * is_kept.cast(element) / (1.0 - ratio), is_kept])
}

/// Only opsets before 7 can ask for training. Files that leave `is_test` out are meant for
/// inference.
fn dropout_by_attributes<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let x = node.operand(0)?;
    if node.attr_or("is_test", true)? {
        return Ok(vec![x, x.full_like(1)]);
    }
    let results = drop_elements(node, x, x.like(node.attr_or("ratio", 0.5)?))?;
    Ok(vec![results[0], results[1].cast(x.element()?)])
}

/// Opsets 10 and 11 cannot ask for training, so their attribute `ratio` has no effect.
fn dropout<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let training = || drop_elements(node, x, node.scalar(1)?.unwrap_or(x.like(0.5)));
    let inference = || Ok(vec![x, b.boolean(true).broadcast(&x.dims()?)]);
    b.if_else(node.scalar(2)?.unwrap_or(b.boolean(false)), training, inference)
}

/// A sample's class is the number of running totals that a uniform draw reaches.
fn multinomial<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let logits = node.operand(0)?.cast(ElementType::F64);
    let [batch, classes] = dims_of(logits, "the input")?;
    let samples = node.positive("sample_size", Some(1))?;
    let totals = logits.softmax(&[1]).scan(Elementwise::Add, 1);
    let draws = random_uniform(node.builder(), ElementType::F64, &[batch, samples], seed(node)?)
        * totals.slice(1, classes - 1, 1, 1);
    let reached = totals.unsqueeze(&[1]).less_equal(draws.unsqueeze(&[2]));
    Ok(reached.cast(node.element_attr("dtype")?.unwrap_or(ElementType::I32)).sum(&[2], false))
}
