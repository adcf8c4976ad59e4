//! `GroupQueryAttention`: attention over a cache, in which each sequence has a length of its own.
//!
//! The present cache is as long as the past one or as `total_sequence_length`, whichever is more.
//! That one rule covers a cache that grows with each run and a buffer of fixed capacity.

use tenon_frontend_common::operands::{dims_of, index, reduce_all, shaped};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Elementwise, ensure};

use super::attention::{past_pair, stated_scale};
use super::refusals::{refuse_flags, refuse_operands, refuse_result};
use super::rotary::rotation_at;
use crate::ops::attend::{Attention, Normalization, Window, join_heads, split_heads};
use crate::ops::attention::window_size;
use crate::ops::multi;
use crate::ops::operands::Settings;

/// The positions of the operands.
const QUERY: usize = 0;
const KEYS: usize = 1;
const VALUES: usize = 2;
const PAST_KEYS: usize = 3;
const LAST_KEYS: usize = 5;
const TOTAL_LENGTH: usize = 6;
const COSINES: usize = 7;
const SINES: usize = 8;
const POSITIONS: usize = 9;
const BIAS: usize = 10;
const HEAD_SINK: usize = 11;
const KEY_SCALE: usize = 12;

pub(super) fn rows() -> Vec<Lowering> {
    vec![multi("com.microsoft::GroupQueryAttention", 1, group_query_attention)]
}

fn group_query_attention<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    refuse_unsupported(node)?;
    let [mut query, mut keys, values] = streams(node)?;
    let element = query.element()?;
    let extent = Extent::of(node, query.dim(0), query.dim(2))?;
    if node.attr_or("do_rotary", false)? {
        let caches = [node.operand(COSINES)?, node.operand(SINES)?];
        let rotated = caches[0].dim(1) * 2;
        let is_interleaved = node.attr_or("rotary_interleaved", false)?;
        let rotation =
            rotation_at(extent.rotary_positions(node)?, caches, rotated, is_interleaved)?;
        query = rotation.apply(query.promoted())?;
        keys = rotation.apply(keys.promoted())?.cast(element);
    }

    let [past_keys, past_values] = match past_pair(node, PAST_KEYS)? {
        Some(past) => past,
        None => [keys, values].map(|new| new.slice(2, 0, 0, 1)),
    };
    let keys = extent.append(past_keys, keys, "'past_key'")?;
    let values = extent.append(past_values, values, "'past_value'")?;

    let is_causal = node.attr_or("causal", true)?;
    // The window's size counts the query's own key.
    let before = window_size(node, "local_window_size")?.map(|size| size - 1);
    ensure!(is_causal || before.is_none(), "'local_window_size' needs 'causal'");
    let attention = Attention {
        scale: stated_scale(node)?,
        soft_cap: node.attr_or("softcap", 0.0)?,
        bias: node.optional_operand(BIAS).map(|bias| extent.filled(bias, 3)),
        key_lengths: Some(extent.lengths.along(0, 4)),
        window: Window {
            first_query: extent.starts.along(0, 4),
            before,
            after: is_causal.then_some(0),
        },
        normalization: normalization(node, query)?,
        ..Attention::new(query, extent.filled(keys, 2), extent.filled(values, 2))
    };
    let mut y = attention.attend()?;
    if let Some(before) = before {
        // The window of a padding step may lie wholly beyond its sequence. It gives zeros.
        let positions = extent.positions();
        let last_seen = positions.min(extent.lengths.along(0, 2) - 1);
        let sees_keys = (positions - last_seen).less_equal(before);
        y = sees_keys.unsqueeze(&[1, 3]).select(y, 0);
    }
    let y = join_heads(y.cast(element));
    // Nothing reads the last result.
    Ok(vec![y, keys, values, y])
}

/// The attributes `q_norm_epsilon`, `k_norm_epsilon` and `qk_norm_epsilon` have no effect without
/// the weights that this refuses, nor has `qk_output` without its result.
fn refuse_unsupported(node: &Node) -> Result<()> {
    refuse_flags(node, &["kv_cache_bit_width", "sliding_window_cache"])?;
    for name in ["k_quant_type", "v_quant_type"] {
        node.choice(name, &[("NONE", ())])?;
    }
    let operands = ["k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"];
    refuse_operands(node, KEY_SCALE, &operands)?;
    refuse_result(node, 3, "output_qk")
}

/// The query and the new keys and values, as `[batch, heads, steps, size]`.
fn streams<'b>(node: &Node<'b>) -> Result<[Val<'b>; 3]> {
    let heads = node.positive("num_heads", None)?;
    let key_heads = node.positive("kv_num_heads", None)?;
    let first = node.operand(QUERY)?;
    if node.optional_operand(KEYS).is_none() && node.optional_operand(VALUES).is_none() {
        // The first operand holds the heads of all three.
        let packed = split_heads(first, heads + key_heads * 2)?;
        let parts = packed.split(1, &[heads, key_heads, key_heads])?;
        return Ok([parts[0], parts[1], parts[2]]);
    }
    let query = split_heads(first, heads)?;
    let shape = [query.dim(0), query.dim(2), key_heads * query.dim(3)];
    let keys = shaped(node.operand(KEYS)?, &shape, "the key")?;
    let values = shaped(node.operand(VALUES)?, &shape, "the value")?;
    Ok([query, split_heads(keys, key_heads)?, split_heads(values, key_heads)?])
}

fn normalization<'b>(node: &Node<'b>, query: Val<'b>) -> Result<Normalization<'b>> {
    if let Some(sinks) = node.optional_operand(HEAD_SINK) {
        let sinks = shaped(sinks, &[query.dim(1)], "'head_sink'")?;
        return Ok(Normalization::WithSink(sinks.along(1, 4)));
    }
    let is_smooth = node.optional_attr::<i64>("smooth_softmax")? == Some(1);
    Ok(if is_smooth { Normalization::WithSink(query.like(0)) } else { Normalization::Softmax })
}

/// Where the new steps lie in each sequence.
struct Extent<'b> {
    steps: Val<'b>,
    /// No sequence is longer.
    total: Val<'b>,
    /// Whether there are no earlier steps. Only then may the new ones end in padding.
    is_prompt: Val<'b>,
    /// The position of each sequence's first new step.
    starts: Val<'b>,
    /// The length of each sequence, with its new steps and without padding.
    lengths: Val<'b>,
}

impl<'b> Extent<'b> {
    fn of(node: &Node<'b>, batch: Val<'b>, steps: Val<'b>) -> Result<Self> {
        let total = index(node.operand(TOTAL_LENGTH)?);
        let last_keys = shaped(node.operand(LAST_KEYS)?.flatten(), &[batch], "'seqlens_k'")?;
        let lengths = last_keys.cast(ElementType::I64) + 1;
        let is_prompt = total.equal(steps);
        let starts = is_prompt.select(0, lengths - steps);
        let fits = lengths.greater(0) & lengths.less_equal(total) & starts.greater_equal(0);
        node.builder().check(
            reduce_all(fits, Elementwise::And) & total.greater_equal(steps),
            "'seqlens_k' does not fit {} new steps and a 'total_sequence_length' of {}",
            &[steps, total],
        )?;
        Ok(Self { steps, total, is_prompt, starts, lengths })
    }

    /// The position of each new step, as `[batch, steps]`.
    fn positions(&self) -> Val<'b> {
        self.starts.along(0, 2) + self.steps.builder().iota(self.steps)
    }

    /// The rows of the rotary caches for the new steps, as `[batch, steps]`.
    fn rotary_positions(&self, node: &Node<'b>) -> Result<Val<'b>> {
        let positions = self.positions();
        let Some(given) = node.optional_operand(POSITIONS) else {
            return Ok(positions);
        };
        let given = shaped(given, &positions.dims()?, "'position_ids'")?.cast(ElementType::I64);
        // Every prompt of a batch counts on from the very first element.
        let first = given.flatten().slice(0, 0, 1, 1);
        Ok(self.is_prompt.select(positions + first, given))
    }

    /// The present cache: for each sequence its earlier steps, the new ones, and then zeros.
    fn append(&self, past: Val<'b>, new: Val<'b>, what: &str) -> Result<Val<'b>> {
        let b = new.builder();
        let [batch, heads, _, size] = dims_of(new, "the new steps")?;
        let [_, _, held, _] = dims_of(past, what)?;
        let past = shaped(past, &[batch, heads, held, size], what)?;
        b.check(
            reduce_all(self.starts.less_equal(held), Elementwise::And),
            "'seqlens_k' counts more earlier steps than the {} that the past holds",
            &[held],
        )?;

        // The rest of a buffer may hold anything, and a weight of 0 would not cancel a NaN. It is
        // cleared by ops that a session can apply in place, without a look at the earlier steps.
        let kept = held.min(self.total);
        let mut amounts = [(b.index(0), b.index(0)); 4];
        amounts[2].1 = (held.max(self.total) - kept).max(0);
        let grown = past.slice(2, 0, kept, 1).pad(0, &amounts);
        let gaps = self.gaps();
        let zeros = new.like(0).broadcast(&[batch, heads, gaps.dim(1), size]);
        let cleared = put_steps(grown, gaps, zeros)?;
        put_steps(cleared, self.positions(), new)
    }

    /// For each sequence, the positions between its new steps and the total length. One that has
    /// fewer than the others repeats the last position, which its new steps may then overwrite.
    fn gaps(&self) -> Val<'b> {
        let first_start = reduce_all(self.starts, Elementwise::Min).min(self.total);
        let widest = (self.total - self.steps - first_start).max(0);
        let ends = (self.starts + self.steps).along(0, 2);
        (ends + widest.builder().iota(widest)).min(self.total - 1)
    }

    /// The part of an axis of keys that some sequence may fill.
    fn filled(&self, x: Val<'b>, axis: usize) -> Val<'b> {
        x.slice(axis, 0, self.total, 1)
    }
}

/// Writes `[batch, heads, steps, size]` into a cache, at `positions` of `[batch, steps]`.
fn put_steps<'b>(cache: Val<'b>, positions: Val<'b>, steps: Val<'b>) -> Result<Val<'b>> {
    let places = positions.unsqueeze(&[1, 3]).broadcast(&steps.dims()?);
    Ok(cache.put_along(2, places, steps, false, None))
}
