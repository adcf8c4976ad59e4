//! The random ops that advance a generator of their own.
//!
//! One with a seed gives TensorFlow's numbers, run after run. One without starts from fresh bits
//! each time, and where the distribution allows takes a cheaper generator than TensorFlow's.

use tenon_frontend_common::compose::{random_normal, random_uniform};

use super::philox::{self, Philox, WORDS_RESERVED_PER_SAMPLE};
use super::prelude::*;
use super::stateless_random::{self as stateless, Distribution};

pub(super) fn rows() -> Vec<Row> {
    let rows = [
        op("RandomUniform", |node| floats(node, stateless::uniform, random_uniform))
            .returns("dtype"),
        op("RandomStandardNormal", |node| floats(node, stateless::normal, random_normal))
            .returns("dtype"),
        op("TruncatedNormal", |node| draw(node, stateless::truncated_normal, "dtype"))
            .returns("dtype"),
        op("RandomUniformInt", |node| draw(node, stateless::in_range, "Tout")).returns("Tout"),
        op("RandomShuffle", shuffle),
        op("Multinomial", multinomial).returns("output_dtype=i64"),
    ];
    rows.into_iter().map(|row| row.lacks(&[STREAM])).collect()
}

/// The attribute by which the importer tells the generators of a model apart.
pub(crate) const STREAM: &str = "stream";

/// The attributes `seed` and `seed2`. TensorFlow picks its own only if both are 0.
fn seeds(node: &Node) -> Result<Option<[i64; 2]>> {
    let seeds = [node.attr_or("seed", 0)?, node.attr_or("seed2", 0)?];
    Ok((seeds != [0, 0]).then_some(seeds))
}

/// The op's generator, which moves on by a number of blocks for the next time.
fn reserve<'b>(node: &Node<'b>, blocks: Val<'b>) -> Result<Philox<'b>> {
    let b = node.builder();
    let Some([key, high]) = seeds(node)? else {
        let fresh = || b.op(Op::Random { seed: None }, &[]);
        return Ok(Philox { key: fresh(), counter: [b.scalar(ElementType::U64, 0), fresh()] });
    };
    let stream = node.attr_or(STREAM, key.rotate_left(32) ^ high)?;
    let low = b.op(Op::Reserve { stream }, &[blocks.cast(ElementType::U64)]);
    Ok(Philox { key: low.like(key as u64), counter: [low, low.like(high as u64)] })
}

fn draw<'b>(node: &Node<'b>, distribution: Distribution, type_attr: &str) -> Result<Val<'b>> {
    let shape = node.operand(0)?.unpack_indices()?;
    let samples = philox::element_count(node.builder(), &shape).cast(ElementType::U64);
    let stream = reserve(node, samples * WORDS_RESERVED_PER_SAMPLE)?;
    distribution(stream, &shape, result_element(node, type_attr, 0)?, &node.operands()[1..])
}

type Unseeded<'b> = fn(&'b Builder, ElementType, &[Val<'b>], Option<i64>) -> Val<'b>;

fn floats<'b>(node: &Node<'b>, seeded: Distribution, unseeded: Unseeded<'b>) -> Result<Val<'b>> {
    if seeds(node)?.is_some() {
        return draw(node, seeded, "dtype");
    }
    let shape = node.operand(0)?.unpack_indices()?;
    Ok(unseeded(node.builder(), result_element(node, "dtype", 0)?, &shape, None))
}

fn shuffle<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let Some(&length) = x.dims()?.first() else {
        return Ok(x);
    };
    // Each row but the last takes one word.
    let words = x.count().greater(1).select(length - 1, 0);
    stateless::shuffled(reserve(node, words.ceil_div(4))?, x)
}

fn multinomial<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [logits, samples] = node.first()?;
    let [batch, _] = dims_of(logits, "the logits")?;
    let samples = index(samples);
    let reserved = batch.cast(ElementType::U64) * (samples.ceil_div(4) * 4).cast(ElementType::U64);
    // A sample takes two words.
    let stream = reserve(node, reserved * (2 * WORDS_RESERVED_PER_SAMPLE))?;
    let classes = stateless::draw_classes(stream, logits, samples)?;
    Ok(classes.cast(result_element(node, "output_dtype", 0)?))
}
