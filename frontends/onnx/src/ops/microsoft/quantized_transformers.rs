//! `Attention` and `EmbedLayerNormalization` with 8-bit weights.
//!
//! Only the projection and the look-ups read integers. All that follows them is the float
//! operator's own lowering.

use tenon_frontend_common::operands::{dims_of, scalar, shaped};
use tenon_ir::ElementType::F32;
use tenon_ir::build::{Result, Val};
use tenon_ir::ensure;
use tenon_ir::lower::{Lowering, Node};

use super::attention::{Context, self_attention, unstack_past};
use super::normalization::{mask_index, normalize_embedding};
use crate::ops::convolution::biased;
use crate::ops::multi;
use crate::ops::quantization::{Levels, scaled_matmul};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        multi("com.microsoft::QAttention", 1, attention).in_compute_type(),
        multi("com.microsoft::QEmbedLayerNormalization", 1, embed_layer_normalization),
    ]
}

fn attention<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [x, weights, bias, x_scale, weight_scale] = node.first()?;
    let [_, _] = dims_of(weights, "the weights")?;
    let factors = [
        Levels { values: x, zero: node.optional_operand(6).map(scalar) },
        Levels { values: weights, zero: node.optional_operand(7) },
    ];
    let projected = biased(scaled_matmul(factors, scalar(x_scale) * weight_scale)?, Some(bias))?;
    let context = Context {
        mask: node.optional_operand(5),
        bias: None,
        past: node.optional_operand(8).map(unstack_past).transpose()?,
    };
    self_attention(node, projected, &context)
}

/// The positions of the quantised operands of `QEmbedLayerNormalization`.
const WORDS: usize = 2;
const POSITIONS: usize = 3;
const SEGMENTS: usize = 4;
const GAMMA: usize = 5;
const BETA: usize = 6;

fn embed_layer_normalization<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let ids = node.operand(0)?;
    let [batch, steps] = dims_of(ids, "'input_ids'")?;
    let positions = node.builder().iota(steps);
    let mut sum = look_up(node, WORDS, ids)? + look_up(node, POSITIONS, positions)?;

    let segment_ids = node.optional_operand(1);
    ensure!(
        segment_ids.is_some() == node.optional_operand(SEGMENTS).is_some(),
        "'segment_ids' and 'segment_embedding' must be given together"
    );
    if let Some(segment_ids) = segment_ids {
        let segment_ids = shaped(segment_ids, &[batch, steps], "'segment_ids'")?;
        sum = sum + look_up(node, SEGMENTS, segment_ids)?;
    }

    let gamma = dequantized(node, GAMMA, node.operand(GAMMA)?)?;
    let beta = dequantized(node, BETA, node.operand(BETA)?)?;
    let y = normalize_embedding(node, sum, gamma, beta)?;
    Ok(vec![y, mask_index(node.optional_operand(7), ids)?])
}

/// Rows of the table at `position`. Only those are dequantised.
fn look_up<'b>(node: &Node<'b>, position: usize, ids: Val<'b>) -> Result<Val<'b>> {
    let [_, width] = dims_of(node.operand(WORDS)?, "'word_embedding_quant'")?;
    let table = node.operand(position)?;
    let table = shaped(table, &[table.dim(0), width], "an embedding")?;
    dequantized(node, position, table.take(0, ids, false))
}

/// The floats that levels from the operand at `position` stand for.
fn dequantized<'b>(node: &Node<'b>, position: usize, levels: Val<'b>) -> Result<Val<'b>> {
    // The scales are in the order of their operands, and so are the zero points.
    const FIRST_SCALE: usize = 8;
    const FIRST_ZERO: usize = 13;

    let scale = scalar(node.operand(FIRST_SCALE + position - WORDS)?);
    let zero = scalar(node.operand(FIRST_ZERO + position - WORDS)?);
    Ok((levels.cast(F32) - zero.cast(F32)) * scale)
}
