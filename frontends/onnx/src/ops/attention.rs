//! Attention and its relatives. Heads that share keys and values are stacked as rows, so that
//! nothing is repeated.

use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Elementwise, Type, ensure};

use super::control::{scan_steps, step_of};
use super::operands::Settings;
use super::{multi, op, stretched};

/// The positions of the operands of `Attention`.
const QUERY: usize = 0;
const KEYS: usize = 1;
const VALUES: usize = 2;
const MASK: usize = 3;
const PAST_KEYS: usize = 4;
const PAST_VALUES: usize = 5;
const KEY_LENGTHS: usize = 6;

/// A window of this size has no bound.
const UNBOUNDED: i64 = -1;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        multi("Attention", 23, |node| attention(node, false)),
        multi("Attention", 24, |node| attention(node, true)),
        multi("LinearAttention", 27, linear_attention),
        op("RotaryEmbedding", 23, rotary_embedding).in_compute_type(),
    ]
}

/// `[batch, steps, heads * size]` as `[batch, heads, steps, size]`.
fn split_heads<'b>(x: Val<'b>, heads: Val<'b>) -> Result<Val<'b>> {
    let [batch, steps, width] = dims_of(x, "a tensor with packed heads")?;
    Ok(x.reshape(&[batch, steps, heads, width / heads]).transpose(&[0, 2, 1, 3]))
}

fn join_heads(x: Val) -> Val {
    x.transpose(&[0, 2, 1, 3]).reshape(&[x.dim(0), x.dim(2), x.dim(1) * x.dim(3)])
}

/// An operand with an axis for its heads. If it has none, an attribute counts them.
fn with_heads<'b>(node: &Node<'b>, position: usize, count: &str) -> Result<Val<'b>> {
    let x = node.operand(position)?;
    if x.rank()? == 4 { Ok(x) } else { split_heads(x, node.positive(count, None)?) }
}

/// `[batch, heads, m, k]` times `[batch, fewer heads, k, n]`, of which consecutive heads share one.
fn grouped_product<'b>(left: Val<'b>, right: Val<'b>) -> Result<Val<'b>> {
    let [batch, heads, rows, depth] = dims_of(left, "the query")?;
    let shared = right.dim(1);
    let divides = shared.greater(0) & (heads % shared.max(1)).equal(0);
    left.builder().check(
        divides,
        "{} query heads do not divide among {} key heads",
        &[heads, shared],
    )?;
    let stacked = left.reshape(&[batch, shared, heads / shared * rows, depth]);
    Ok(stacked.matmul(right).reshape(&[batch, heads, rows, right.dim(3)]))
}

/// The products times the `stated` scale, or else over the root of the head's size.
fn scaled<'b>(stated: Option<f64>, products: Val<'b>, size: Val<'b>) -> Result<Val<'b>> {
    let scale = match stated {
        Some(scale) => products.like(scale),
        None => (1.0 / size.cast(ElementType::F64).sqrt()).cast(products.element()?),
    };
    Ok(products * scale)
}

/// With `pads_mask`, a mask may be shorter than the keys, and hides the rest.
fn attention<'b>(node: &Node<'b>, pads_mask: bool) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let query = with_heads(node, QUERY, "q_num_heads")?.promoted();
    let mut keys = with_heads(node, KEYS, "kv_num_heads")?;
    let mut values = with_heads(node, VALUES, "kv_num_heads")?;
    let has = |position| node.optional_operand(position).is_some();
    if has(PAST_KEYS) || has(PAST_VALUES) {
        ensure!(!has(KEY_LENGTHS), "'nonpad_kv_seqlen' cannot go with a past");
        keys = b.concat(&[node.operand(PAST_KEYS)?, keys], 2);
        values = b.concat(&[node.operand(PAST_VALUES)?, values], 2);
    }

    let products = grouped_product(query, keys.promoted().transpose(&[0, 1, 3, 2]))?;
    let products = scaled(node.optional_attr("scale")?, products, query.dim(3))?;
    let cap = node.attr_or("softcap", 0.0)?;
    let capped = if cap > 0.0 { (products / cap).tanh() * cap } else { products };
    let masked = mask(node, capped, pads_mask)?;
    let is_wide = node.element_attr("softmax_precision")? == Some(ElementType::F64);
    let scores = if is_wide { masked.cast(ElementType::F64) } else { masked };
    let weights = softmax_or_zeros(scores).cast(query.element()?);

    // The values may be of another type than the rest.
    let given_query = node.operand(QUERY)?;
    let element = given_query.element()?;
    let mut y = grouped_product(weights, values.cast(query.element()?))?.cast(element);
    if given_query.rank()? == 3 {
        y = join_heads(y);
    }

    // The last result shows the scores at a stage of the node's choice.
    let stages = [products, capped, masked, weights];
    let stage = node.attr_or("qk_matmul_output_mode", 0usize)?;
    ensure!(stage < stages.len(), "'qk_matmul_output_mode' cannot be {stage}");
    Ok(vec![y, keys, values, stages[stage].cast(element)])
}

/// A row that is masked altogether attends to nothing.
fn softmax_or_zeros(scores: Val) -> Val {
    let most = scores.reduce(Elementwise::Max, &[3], true);
    let weights = (scores - most.equal(f64::NEG_INFINITY).select(0, most)).exp();
    let total = weights.sum(&[3], true);
    weights * total.equal(0).select(0, 1.0 / total)
}

/// Applies the mask operand, causality, the window and the lengths to scores of
/// `[batch, heads, queries, keys]`.
fn mask<'b>(node: &Node<'b>, mut scores: Val<'b>, pads_mask: bool) -> Result<Val<'b>> {
    let b = node.builder();
    let [batch, _, queries, keys] = dims_of(scores, "the scores")?;
    let mut is_allowed = b.boolean(true);
    if let Some(given) = node.optional_operand(MASK) {
        let rank = given.rank()?;
        let mut amounts = vec![(b.index(0), b.index(0)); rank];
        if pads_mask && rank > 0 {
            amounts[rank - 1].1 = (keys - given.dim(rank - 1)).max(0);
        }
        if given.element()? == ElementType::Bool {
            is_allowed = stretched(given.pad(false, &amounts), scores);
        } else {
            let bias = given.cast(scores.element()?).pad(f64::NEG_INFINITY, &amounts);
            scores = scores + stretched(bias, scores);
        }
    }

    // The position of the first query among the keys: after the past, or such that the last query
    // meets the last key that is no padding.
    let mut first_query = node.optional_operand(PAST_KEYS).map_or(b.index(0), |past| past.dim(2));
    if let Some(lengths) = node.optional_operand(KEY_LENGTHS) {
        let lengths = shaped(lengths, &[batch], "nonpad_kv_seqlen")?.along(0, 4);
        first_query = lengths - queries;
        is_allowed = is_allowed & b.iota(keys).less(lengths);
    }

    // How far each key lies after each query.
    let ahead = b.iota(keys) - (b.iota(queries).unsqueeze(&[1]) + first_query);
    if node.attr_or("is_causal", false)? {
        is_allowed = is_allowed & ahead.less_equal(0);
    }
    for (name, distance) in [("left_window_size", -ahead), ("right_window_size", ahead)] {
        let size = node.attr_or(name, UNBOUNDED)?;
        ensure!(size >= UNBOUNDED, "attribute '{name}' cannot be {size}");
        if size != UNBOUNDED {
            is_allowed = is_allowed & distance.less_equal(size);
        }
    }
    Ok(is_allowed.select(scores, f64::NEG_INFINITY))
}

/// Takes the leading elements of each head in pairs, as complex numbers, and turns each pair by an
/// angle that depends on its step.
fn rotary_embedding<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = with_heads(node, 0, "num_heads")?;
    let [batch, heads, steps, size] = dims_of(x, "the input")?;
    let stated = node.attr_or("rotary_embedding_dim", 0usize)?;
    let rotated = if stated > 0 { size.like(stated) } else { size };
    let parts = x.split(3, &[rotated, size - rotated])?;
    let half = rotated / 2;
    let cos = per_step(node, node.operand(1)?, [batch, steps, half])?;
    let sin = per_step(node, node.operand(2)?, [batch, steps, half])?;

    // The two parts of a pair are neighbours, or else half of the rotated elements apart.
    let is_interleaved = node.attr_or("interleaved", false)?;
    let part_axis = if is_interleaved { 4 } else { 3 };
    let mut extents = vec![batch, heads, steps, half];
    extents.insert(part_axis, b.index(2));
    let pairs = parts[0].reshape(&extents);
    let [re, im] = [0, 1].map(|part| pairs.slice(part_axis, part, 1, 1).squeeze(&[part_axis]));
    let turned = b.stack(&[cos * re - sin * im, sin * re + cos * im], part_axis);

    let y = b.concat(&[turned.reshape(&parts[0].dims()?), parts[1]], 3);
    Ok(if node.operand(0)?.rank()? == 3 { join_heads(y) } else { y })
}

/// A cache of cosines or sines as `[batch, 1, steps, pairs]`. If the node gives the positions of
/// the steps, those pick the rows.
fn per_step<'b>(node: &Node<'b>, cache: Val<'b>, shape: [Val<'b>; 3]) -> Result<Val<'b>> {
    let rows = match node.optional_operand(3) {
        Some(positions) => cache.take(0, positions, false),
        None => cache,
    };
    let rows = shaped(rows, &[rows.dim(0), rows.dim(1), shape[2]], "a cache")?;
    Ok(rows.broadcast(&shape).unsqueeze(&[1]))
}

/// The operands of linear attention as `[batch, heads, steps, size]`, with as many heads as the
/// state, or for the query a multiple of that.
struct Streams<'b> {
    query: Val<'b>,
    keys: Val<'b>,
    values: Val<'b>,
    decay: Option<Val<'b>>,
    rate: Option<Val<'b>>,
}

impl<'b> Streams<'b> {
    fn of(node: &Node<'b>) -> Result<Self> {
        let key_heads = node.positive("kv_num_heads", None)?;
        let heads = if node.attr_or("v_num_heads", 0i64)? == 0 {
            key_heads
        } else {
            node.positive("v_num_heads", None)?
        };
        let rules = [
            ("gated_delta", [true, true]),
            ("gated", [true, false]),
            ("delta", [false, true]),
            ("linear", [false, false]),
        ];
        let [decay, rate] = [4, 5].map(|position| node.optional_operand(position));
        let fits_rule = node.choice("update_rule", &rules)? == [decay.is_some(), rate.is_some()];
        ensure!(fits_rule, "'decay' and 'beta' must be given exactly when 'update_rule' uses them");

        let query_heads = node.positive("q_num_heads", None)?;
        let query = split_heads(node.operand(0)?.promoted(), query_heads)?;
        let query = repeat_heads(query, heads / key_heads)?;
        let keys = split_heads(node.operand(1)?.promoted(), key_heads)?;
        let keys = repeat_heads(keys, heads / key_heads)?;
        let values = split_heads(node.operand(2)?.promoted(), heads)?;
        let batch = query.dim(0);
        let steps = query.dim(2);
        let key_shape = [batch, heads, steps, query.dim(3)];
        let mut streams = Self {
            query,
            keys: shaped(keys, &key_shape, "the key")?,
            values: shaped(values, &[batch, heads, steps, values.dim(3)], "the value")?,
            decay: None,
            rate: None,
        };
        if let Some(log_decay) = decay {
            let decay = split_heads(log_decay.promoted(), heads)?.exp();
            streams.decay = Some(decay.broadcast(&key_shape));
        }
        if let Some(rate) = rate {
            let rate = split_heads(rate.promoted(), rate.dim(2))?;
            streams.rate = Some(rate.broadcast(&[batch, heads, steps, heads.like(1)]));
        }
        Ok(streams)
    }

    /// The state after step `at`, and that step's output before it is scaled. The state is a matrix
    /// for each head, which maps keys to values.
    fn step(&self, at: Val<'b>, mut state: Val<'b>) -> Result<(Val<'b>, Val<'b>)> {
        let row = |x| step_of(x, 2, at).unsqueeze(&[2]);
        let column = |x| step_of(x, 2, at).unsqueeze(&[3]);
        if let Some(decay) = self.decay {
            state = state * column(decay);
        }
        let written = match self.rate {
            // The delta rule writes only a part of what the state gets wrong for this key.
            Some(rate) => row(rate) * (row(self.values) - row(self.keys).matmul(state)),
            None => row(self.values),
        };
        state = state + column(self.keys) * written;
        Ok((state, grouped_product(row(self.query), state)?.squeeze(&[2])))
    }
}

/// Gives each head `copies` times in a row.
fn repeat_heads<'b>(x: Val<'b>, copies: Val<'b>) -> Result<Val<'b>> {
    let [batch, heads, steps, size] = dims_of(x, "a stream")?;
    let repeated = x.unsqueeze(&[2]).broadcast(&[batch, heads, copies, steps, size]);
    Ok(repeated.reshape(&[batch, heads * copies, steps, size]))
}

/// `chunk_size` only tunes implementations that take several steps at once.
fn linear_attention<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let streams = Streams::of(node)?;
    let Streams { query, keys, values, .. } = streams;
    let shape = [keys.dim(0), keys.dim(1), keys.dim(3), values.dim(3)];
    let element = node.operand(0)?.element()?;
    let past = node.optional_operand(3);
    let initial = match past {
        Some(past) => shaped(past.promoted(), &shape, "the state")?,
        None => query.like(0).broadcast(&shape),
    };

    // Each step emits its output and, only if something reads the third result, its state.
    let emits_states = node.is_result_used(2);
    let row_hints = vec![Type::Any; 1 + usize::from(emits_states)];
    let (last, stacks) = scan_steps(query.dim(2), false, &[initial], &row_hints, |at, carried| {
        let (state, output) = streams.step(at, carried[0])?;
        Ok(if emits_states { vec![state, output, state] } else { vec![state, output] })
    })?;

    let scale = node.optional_attr("scale")?.filter(|&scale| scale != 0.0);
    let y = join_heads(scaled(scale, stacks[0].move_axis(0, 2), query.dim(3))?);
    let stored = past.map_or(Ok(element), Val::element)?;
    // A result that nothing reads may be anything.
    let states = stacks[usize::from(emits_states)].move_axis(0, 1);
    Ok(vec![y.cast(element), last[0].cast(stored), states.cast(stored)])
}
