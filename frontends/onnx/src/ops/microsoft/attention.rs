//! `Attention` and `MultiHeadAttention`, in which every head has its own keys.
//!
//! Their masks do not hide a key, but add `mask_filter_value` to its score. So a row that is masked
//! altogether attends as if it had no mask. Causality does hide keys.

use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, ensure};

use super::refusals::{refuse_flags, refuse_operands, refuse_result};
use crate::ops::attend::{Attention, Window, join_heads, split_heads};
use crate::ops::convolution::biased;
use crate::ops::multi;
use crate::ops::operands::Settings;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        multi("com.microsoft::Attention", 1, attention).in_compute_type(),
        multi("com.microsoft::MultiHeadAttention", 1, multi_head_attention),
    ]
}

/// The optional operands that these operators share.
pub(super) struct Context<'b> {
    pub mask: Option<Val<'b>>,
    /// `[batch or 1, heads or 1, queries, keys]`, which is added to the scores.
    pub bias: Option<Val<'b>>,
    /// The earlier keys and values, each `[batch, heads, steps, size]`.
    pub past: Option<[Val<'b>; 2]>,
}

/// The attribute `scale`, where 0 stands for the default.
pub(super) fn stated_scale(node: &Node) -> Result<Option<f64>> {
    Ok(node.optional_attr("scale")?.filter(|&scale| scale != 0.0))
}

/// The past keys and values, which are the operand at `position` and the next.
pub(super) fn past_pair<'b>(node: &Node<'b>, position: usize) -> Result<Option<[Val<'b>; 2]>> {
    match (node.optional_operand(position), node.optional_operand(position + 1)) {
        (Some(keys), Some(values)) => Ok(Some([keys, values])),
        (None, None) => Ok(None),
        _ => Err(Error::invalid("'past_key' and 'past_value' must be given together")),
    }
}

/// The past keys and values, from one tensor of `[2, batch, heads, steps, size]`.
pub(super) fn unstack_past(past: Val) -> Result<[Val; 2]> {
    let [_, batch, heads, steps, size] = dims_of(past, "the past")?;
    let past = shaped(past, &[batch.like(2), batch, heads, steps, size], "the past")?;
    Ok([0, 1].map(|part| past.slice(0, part, 1, 1).squeeze(&[0])))
}

/// `rotary_embedding_dim` has no effect without `do_rotary`, which is refused.
fn attention<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    refuse_operands(node, 6, &["past_sequence_length"])?;
    let [x, weights] = node.first()?;
    let [_, _] = dims_of(weights, "the weights")?;
    let context = Context {
        mask: node.optional_operand(3),
        past: node.optional_operand(4).map(unstack_past).transpose()?,
        bias: node.optional_operand(5),
    };
    self_attention(node, biased(x.matmul(weights), node.optional_operand(2))?, &context)
}

/// The results of `Attention`, from its input after the projection: `[batch, steps, width]`, with
/// the query, the keys and the values side by side.
pub(super) fn self_attention<'b>(
    node: &Node<'b>,
    projected: Val<'b>,
    context: &Context<'b>,
) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    refuse_flags(node, &["do_rotary", "past_present_share_buffer"])?;
    let [_, _, width] = dims_of(projected, "the input")?;
    let stated: Vec<i64> = node.attr_or("qkv_hidden_sizes", Vec::new())?;
    let widths = if stated.is_empty() { vec![width / 3; 3] } else { b.indices(&stated) };
    ensure!(widths.len() == 3, "attribute 'qkv_hidden_sizes' needs 3 values");

    let heads = node.positive("num_heads", None)?;
    let parts = projected.split(2, &widths)?;
    let query = split_heads(parts[0], heads)?;
    let keys = split_heads(parts[1], heads)?;
    let values = split_heads(parts[2], heads)?;
    let [y, keys, values] = attend(node, [query, keys, values], context)?;
    // Keys and values of different sizes do not stack. A result that nothing reads may be anything.
    let present = if node.is_result_used(1) { b.stack(&[keys, values], 0) } else { keys };
    Ok(vec![y, present])
}

fn multi_head_attention<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    refuse_operands(node, 8, &["past_sequence_length", "cache_indirection"])?;
    refuse_result(node, 3, "qk")?;
    if node.optional_operand(2).is_none() {
        return Err(Error::unsupported(
            "a packed 'query' or 'key', without 'value', is not supported",
        ));
    }
    let [mut query, mut keys, mut values] = node.first()?;
    let heads = node.positive("num_heads", None)?;
    let [_, _, width] = dims_of(query, "the query")?;

    // Keys and values that come with an axis for their heads have had their bias already.
    let has_head_axis = keys.rank()? == 4;
    if let Some(bias) = node.optional_operand(3) {
        let [total] = dims_of(bias, "the bias")?;
        let parts = bias.split(0, &[width, width, total - width * 2])?;
        query = query + parts[0];
        if !has_head_axis {
            keys = biased(keys, Some(parts[1]))?;
            values = biased(values, Some(parts[2]))?;
        }
    }
    if !has_head_axis {
        keys = split_heads(keys, heads)?;
        values = split_heads(values, heads)?;
    }

    let context = Context {
        mask: node.optional_operand(4),
        bias: node.optional_operand(5),
        past: past_pair(node, 6)?,
    };
    let [y, keys, values] = attend(node, [split_heads(query, heads)?, keys, values], &context)?;
    // Nothing reads the last result.
    Ok(vec![y, keys, values, y])
}

/// Takes `[batch, heads, steps, size]`. Gives the output with its heads joined, and then the keys
/// and the values with their past.
fn attend<'b>(
    node: &Node<'b>,
    [query, keys, values]: [Val<'b>; 3],
    context: &Context<'b>,
) -> Result<[Val<'b>; 3]> {
    let b = node.builder();
    let [batch, heads, queries, size] = dims_of(query, "the query")?;
    let [_, _, new_keys, value_size] = dims_of(values, "the value")?;
    let mut keys = shaped(keys, &[batch, heads, new_keys, size], "the key")?;
    let mut values = shaped(values, &[batch, heads, new_keys, value_size], "the value")?;
    let mut past_steps = b.index(0);
    if let Some([past_keys, past_values]) = context.past {
        past_steps = past_keys.dim(2);
        keys = b.concat(&[past_keys, keys], 2);
        values = b.concat(&[past_values, values], 2);
    }

    let mut attention = Attention {
        scale: stated_scale(node)?,
        bias: context.bias.map(Val::promoted),
        ..Attention::new(query, keys, values)
    };
    if let Some(mask) = context.mask {
        let filter = node.attr_or("mask_filter_value", -10000.0)?;
        let is_kept = kept_keys(mask, [batch, queries, keys.dim(2)])?;
        let penalty = is_kept.select(0, b.scalar(query.element()?.compute_type(), filter));
        attention.bias = Some(attention.bias.map_or(penalty, |bias| bias + penalty));
    }
    if node.attr_or("unidirectional", false)? {
        attention.window = causal_window(past_steps, queries, new_keys)?;
    }
    let y = attention.attend()?.cast(query.element()?);
    Ok([join_heads(y), keys, values])
}

/// The first query lines up with the first new key, except that a lone query sees them all.
fn causal_window<'b>(past: Val<'b>, queries: Val<'b>, new_keys: Val<'b>) -> Result<Window<'b>> {
    // ONNX Runtime would let the last query, and no other, see the surplus keys.
    let is_supported = queries.less_equal(1) | new_keys.less_equal(queries);
    let message = "'unidirectional' is not supported for {} queries and {} new keys";
    past.builder().check(is_supported, message, &[queries, new_keys])?;
    Ok(Window { first_query: past + (new_keys - queries).max(0), before: None, after: Some(0) })
}

/// Which keys a mask keeps, in a shape that broadcasts to `[batch, heads, queries, keys]`.
fn kept_keys<'b>(mask: Val<'b>, [batch, queries, keys]: [Val<'b>; 3]) -> Result<Val<'b>> {
    ensure!(mask.element()?.is_integer(), "the mask must hold integers, but is {}", mask.ty());
    match mask.rank()? {
        1 => kept_by_bounds(mask.cast(ElementType::I64), batch, keys),
        2 => {
            // A mask of one column says the same of every key, and ONNX Runtime drops it.
            let is_kept = mask.greater(0) | mask.dim(1).equal(1);
            Ok(is_kept.broadcast(&[batch, keys]).unsqueeze(&[1, 2]))
        }
        3 => Ok(shaped(mask, &[batch, queries, keys], "the mask")?.greater(0).unsqueeze(&[1])),
        rank => Err(Error::unsupported(format!("a mask of rank {rank} is not supported"))),
    }
}

/// A vector holds where each sequence ends. If it is twice as long, it then holds where each
/// starts. The offsets that follow the ends in one of `3 * batch + 2` elements add nothing.
fn kept_by_bounds<'b>(bounds: Val<'b>, batch: Val<'b>, keys: Val<'b>) -> Result<Val<'b>> {
    let b = bounds.builder();
    let count = bounds.dim(0);
    let has_starts = count.equal(batch * 2);
    let is_known_layout = count.equal(batch) | has_starts | count.equal(batch * 3 + 2);
    b.check(is_known_layout, "a mask of {} elements does not fit a batch of {}", &[count, batch])?;
    let ends = bounds.slice(0, 0, batch, 1);
    // Where there are no starts, the slice only has to stay in range.
    let starts = has_starts.select(bounds.slice(0, count - batch, batch, 1), 0);
    let positions = b.iota(keys);
    Ok(positions.greater_equal(starts.along(0, 4)) & positions.less(ends.along(0, 4)))
}
