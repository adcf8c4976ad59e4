//! Random tensors. They have TensorFlow's distributions, but not its stream of numbers.

use std::f64::consts::SQRT_2;

use super::prelude::*;
use super::special::inverse_erf;

/// The chance that a normal variable lies within two standard deviations.
const WITHIN_TWO_SIGMAS: f64 = 0.954_499_736_103_641_6;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("RandomUniform", |node| floats(node, Builder::uniform)).returns("dtype"),
        op("RandomStandardNormal", |node| floats(node, Builder::normal)).returns("dtype"),
        op("TruncatedNormal", |node| floats(node, truncated_normal)).returns("dtype"),
        op("RandomUniformInt", integers).returns("Tout"),
        op("RandomShuffle", shuffle),
        op("Multinomial", multinomial).returns("output_dtype=i64"),
    ]
}

fn seed(node: &Node) -> Result<Option<i64>> {
    let seeds: (i64, i64) = (node.attr_or("seed", 0)?, node.attr_or("seed2", 0)?);
    Ok((seeds != (0, 0)).then(|| seeds.0.rotate_left(32) ^ seeds.1))
}

type Distribution<'b> = fn(&'b Builder, ElementType, &[Val<'b>], Option<i64>) -> Val<'b>;

fn floats<'b>(node: &Node<'b>, draw: Distribution<'b>) -> Result<Val<'b>> {
    Ok(draw(node.builder(), result_element(node, "dtype", 0)?, &node.operand(0)?.unpack_indices()?, seed(node)?))
}

fn truncated_normal<'b>(b: &'b Builder, element: ElementType, shape: &[Val<'b>], seed: Option<i64>) -> Val<'b> {
    (inverse_erf((b.uniform(ElementType::F64, shape, seed) * 2 - 1) * WITHIN_TWO_SIGMAS) * SQRT_2).cast(element)
}

fn integers<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (b, [shape, least, limit]) = (node.builder(), node.first()?);
    let (element, least, limit) = (least.element()?, index(least), index(limit));
    b.check(least.less(limit), "the range from {} up to {} is empty", &[least, limit])?;
    let [least, limit] = [least, limit].map(|bound| bound.cast(ElementType::U64));
    Ok((b.random_bits(&shape.unpack_indices()?, seed(node)?) % (limit - least) + least).cast(element))
}

fn shuffle<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let Some(&length) = x.dims()?.first() else { return Ok(x) };
    Ok(x.take(0, node.builder().random_bits(&[length], seed(node)?).argsort(false), false))
}

/// The class whose logit is greatest once Gumbel noise is added.
fn multinomial<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [logits, samples] = node.first()?;
    let [batch, classes] = dims_of(logits)?;
    let uniform = node.builder().uniform(ElementType::F64, &[batch, index(samples), classes], seed(node)?);
    let noisy = logits.cast(ElementType::F64).unsqueeze(&[1]) - (-uniform.log()).log();
    Ok(noisy.arg_extreme(Elementwise::Max, 2, false).cast(result_element(node, "output_dtype", 0)?))
}
