//! Layer normalisations of a sum, over its last axis.

use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::build::{Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, ensure};

use crate::ops::convolution::biased;
use crate::ops::normalization::Normalized;
use crate::ops::{multi, stretched};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        multi("com.microsoft::EmbedLayerNormalization", 1, embed_layer_normalization),
        multi("com.microsoft::SkipLayerNormalization", 1, |node| {
            let beta = node.optional_operand(3);
            skip_normalization(node, Normalized::by_moments, beta, node.optional_operand(4))
        }),
        multi("com.microsoft::SkipSimplifiedLayerNormalization", 1, |node| {
            skip_normalization(node, Normalized::by_rms, None, node.optional_operand(3))
        }),
    ]
}

fn epsilon(node: &Node) -> Result<f64> {
    node.attr_or("epsilon", f64::from(1e-12f32))
}

/// Scales and shifts by vectors along the last axis.
fn affine<'b>(x: Val<'b>, gamma: Val<'b>, beta: Option<Val<'b>>) -> Result<Val<'b>> {
    let width = x.dim(axis_in(-1, x.rank()?)?);
    let gamma = shaped(gamma.promoted(), &[width], "'gamma'")?;
    biased(x * gamma, beta.map(Val::promoted))
}

/// `bias` is added before the normalisation, and `beta` after it.
fn skip_normalization<'b>(
    node: &Node<'b>,
    normalize: fn(Val<'b>, usize, f64) -> Result<Normalized<'b>>,
    beta: Option<Val<'b>>,
    bias: Option<Val<'b>>,
) -> Result<Vec<Val<'b>>> {
    let [x, skip, gamma] = node.first()?;
    let element = x.element()?;
    let last_axis = axis_in(-1, x.rank()?)?;
    let sum = biased(x.promoted() + stretched(skip.promoted(), x), bias.map(Val::promoted))?;
    let Normalized { values, mean, factor } = normalize(sum, last_axis, epsilon(node)?)?;
    Ok(vec![
        affine(values, gamma, beta)?.cast(element),
        mean.cast(ElementType::F32),
        factor.cast(ElementType::F32),
        sum.cast(element),
    ])
}

/// `mask_index_type` only guides ONNX Runtime's shape inference.
fn embed_layer_normalization<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let ids = node.operand(0)?;
    let [batch, steps] = dims_of(ids, "'input_ids'")?;
    let words = node.operand(2)?;
    let [_, width] = dims_of(words, "'word_embedding'")?;
    let positions = match node.optional_operand(8) {
        Some(given) => {
            shaped(given, &[given.dim(0), steps], "'position_ids'")?.broadcast(&[batch, steps])
        }
        None => node.builder().iota(steps),
    };
    let mut sum = look_up(words, ids, width)? + look_up(node.operand(3)?, positions, width)?;

    let segment_ids = node.optional_operand(1);
    ensure!(
        segment_ids.is_some() == node.optional_operand(4).is_some(),
        "'segment_ids' and 'segment_embedding' must be given together"
    );
    if let Some(segment_ids) = segment_ids {
        let segment_ids = shaped(segment_ids, &[batch, steps], "'segment_ids'")?;
        sum = sum + look_up(node.operand(4)?, segment_ids, width)?;
    }

    let element = words.element()?;
    let y = normalize_embedding(node, sum, node.operand(5)?, node.operand(6)?)?;
    Ok(vec![y.cast(element), mask_index(node.optional_operand(7), ids)?, sum.cast(element)])
}

/// The rows of an embedding table, in their compute type.
fn look_up<'b>(table: Val<'b>, ids: Val<'b>, width: Val<'b>) -> Result<Val<'b>> {
    Ok(shaped(table, &[table.dim(0), width], "an embedding")?.take(0, ids, false).promoted())
}

/// Normalises a sum of embeddings, of `[batch, steps, width]`.
pub(super) fn normalize_embedding<'b>(
    node: &Node<'b>,
    sum: Val<'b>,
    gamma: Val<'b>,
    beta: Val<'b>,
) -> Result<Val<'b>> {
    affine(Normalized::by_moments(sum, 2, epsilon(node)?)?.values, gamma, Some(beta))
}

/// The number of ones in each row of a mask that has the shape of `ids`, or zeros without a mask.
pub(super) fn mask_index<'b>(mask: Option<Val<'b>>, ids: Val<'b>) -> Result<Val<'b>> {
    let Some(mask) = mask else {
        return Ok(ids.builder().scalar(ElementType::I32, 0).broadcast(&[ids.dim(0)]));
    };
    let mask = shaped(mask, &ids.dims()?, "the mask")?;
    Ok(mask.equal(1).cast(ElementType::I32).sum(&[1], false))
}
