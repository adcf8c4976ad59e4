//! Rotary position embeddings whose angles are looked up by position.

use tenon_frontend_common::operands::{dims_of, index, shaped};
use tenon_ir::build::{Result, Val};
use tenon_ir::ensure;
use tenon_ir::lower::{Lowering, Node};

use crate::ops::attend::{join_heads, split_heads};
use crate::ops::attention::Rotation;
use crate::ops::op;
use crate::ops::operands::Settings;

pub(super) fn rows() -> Vec<Lowering> {
    vec![op("com.microsoft::RotaryEmbedding", 1, rotary_embedding).in_compute_type()]
}

/// The rotation of steps at `positions`, of `[batch, steps]`. The caches hold the cosines and the
/// sines, with a row for each position.
pub(super) fn rotation_at<'b>(
    positions: Val<'b>,
    [cos, sin]: [Val<'b>; 2],
    rotated: Val<'b>,
    is_interleaved: bool,
) -> Result<Rotation<'b>> {
    let shape = [cos.dim(0), rotated / 2];
    let cos = shaped(cos, &shape, "'cos_cache'")?;
    let sin = shaped(sin, &shape, "'sin_cache'")?;
    let [cos, sin] =
        [cos, sin].map(|cache| cache.take(0, positions, false).promoted().unsqueeze(&[1]));
    Ok(Rotation { cos, sin, rotated, is_interleaved })
}

/// ONNX Runtime's result depends on neither `scale` nor `is_packed_batching`.
fn rotary_embedding<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [input, positions, cos, sin] = node.first()?;
    let stated = node.attr_or("rotary_embedding_dim", 0usize)?;
    let has_head_axis = input.rank()? == 4;
    let x = if has_head_axis {
        input
    } else if node.attr_or("num_heads", 0usize)? > 0 {
        split_heads(input, node.positive("num_heads", None)?)?
    } else {
        // Whole heads are turned, so the caches tell their size.
        ensure!(stated == 0, "'rotary_embedding_dim' needs 'num_heads'");
        let [_, _, width] = dims_of(input, "the input")?;
        let [_, pairs] = dims_of(cos, "'cos_cache'")?;
        split_heads(input, width / (pairs * 2))?
    };

    let [batch, _, steps, size] = dims_of(x, "the input")?;
    let positions = if positions.rank()? < 2 {
        // One number is the position of every sequence's first step.
        (node.builder().iota(steps) + index(positions)).unsqueeze(&[0])
    } else {
        shaped(positions, &[batch, steps], "'position_ids'")?
    };
    let rotated = if stated > 0 { size.like(stated) } else { size };
    let is_interleaved = node.attr_or("interleaved", false)?;
    let y = rotation_at(positions, [cos, sin], rotated, is_interleaved)?.apply(x)?;
    Ok(if has_head_axis { y } else { join_heads(y) })
}
