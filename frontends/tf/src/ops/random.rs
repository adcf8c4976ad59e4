//! Random tensors. They have TensorFlow's distributions, but not its stream of numbers.

use std::f64::consts::SQRT_2;

use tenon_frontend_common::compose::{Entropy, random_bits, random_normal, random_uniform};

use super::prelude::*;
use super::sorting::count_preceding;
use super::special::inverse_erf;

/// The chance that a normal variable lies within two standard deviations.
const WITHIN_TWO_SIGMAS: f64 = 0.954_499_736_103_641_6;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("RandomUniform", |node| floats(node, random_uniform)).returns("dtype"),
        op("RandomStandardNormal", |node| floats(node, random_normal)).returns("dtype"),
        op("TruncatedNormal", |node| floats(node, truncated_normal)).returns("dtype"),
        op("RandomUniformInt", integers).returns("Tout"),
        op("RandomShuffle", shuffle),
        op("Multinomial", multinomial).returns("output_dtype=i64"),
    ]
}

/// The seed of `core.random` for the attributes `seed` and `seed2`. TensorFlow picks one itself
/// only if both are 0. Python gives each 31 bits, so pairs stay distinct.
pub(crate) fn combined_seed(of_graph: i64, of_op: i64) -> Option<i64> {
    (of_graph != 0 || of_op != 0).then(|| of_graph.rotate_left(32) ^ of_op)
}

/// After an op's own operands, the importer may add a draw that it shares with others.
fn entropy<'b>(node: &Node<'b>, own_operands: usize) -> Result<Entropy<'b>> {
    Ok(match node.optional_operand(own_operands) {
        Some(start) => Entropy::Shared(start),
        None => Entropy::Fresh(combined_seed(node.attr_or("seed", 0)?, node.attr_or("seed2", 0)?)),
    })
}

type Distribution<'b> = fn(&'b Builder, ElementType, &[Val<'b>], Entropy<'b>) -> Val<'b>;

fn floats<'b>(node: &Node<'b>, draw: Distribution<'b>) -> Result<Val<'b>> {
    Ok(draw(
        node.builder(),
        result_element(node, "dtype", 0)?,
        &node.operand(0)?.unpack_indices()?,
        entropy(node, 1)?,
    ))
}

fn truncated_normal<'b>(
    b: &'b Builder,
    element: ElementType,
    shape: &[Val<'b>],
    entropy: Entropy<'b>,
) -> Val<'b> {
    (inverse_erf((random_uniform(b, ElementType::F64, shape, entropy) * 2 - 1) * WITHIN_TWO_SIGMAS)
        * SQRT_2)
        .cast(element)
}

fn integers<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [shape, least, limit] = node.first()?;
    let element = least.element()?;
    let least = index(least);
    let limit = index(limit);
    b.check(least.less(limit), "the range from {} up to {} is empty", &[least, limit])?;
    let [least, limit] = [least, limit].map(|bound| bound.cast(ElementType::U64));
    Ok((random_bits(b, &shape.unpack_indices()?, entropy(node, 3)?) % (limit - least) + least)
        .cast(element))
}

fn shuffle<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let Some(&length) = x.dims()?.first() else {
        return Ok(x);
    };
    Ok(x.take(0, random_bits(node.builder(), &[length], entropy(node, 1)?).argsort(false), false))
}

fn multinomial<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [logits, samples] = node.first()?;
    let [batch, _] = dims_of(logits, "the logits")?;
    let shape = [batch, index(samples)];
    let uniform = random_uniform(node.builder(), ElementType::F64, &shape, entropy(node, 2)?);
    Ok(draw_classes(logits, uniform)?.cast(result_element(node, "output_dtype", 0)?))
}

/// Searches the running totals of each row's weights for its `uniform` draws. A logit that is not
/// finite has no weight, and a row of only such gives the number of classes.
pub(super) fn draw_classes<'b>(logits: Val<'b>, uniform: Val<'b>) -> Result<Val<'b>> {
    let classes = logits.dim(1);
    logits.builder().check(classes.greater(0), "there are no classes to draw from", &[])?;
    let logits = logits.cast(ElementType::F64);
    let is_finite = logits.abs().less(f64::INFINITY);
    let greatest = is_finite.select(logits, f64::NEG_INFINITY).reduce(Elementwise::Max, &[1], true);
    let totals = is_finite.select((logits - greatest).exp(), 0).scan(Elementwise::Add, 1);
    let draws = uniform * totals.slice(1, classes - 1, 1, 1);
    count_preceding(totals, draws, |total, draw| total.less_equal(draw))
}
