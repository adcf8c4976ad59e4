//! Attention and its relatives. Heads that share keys and values are stacked as rows, so that
//! nothing is repeated.

use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Elementwise, Type, ensure};

use super::control::{scan_steps, step_of};
use super::operands::Settings;
use super::{multi, op, stretched};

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

/// The attribute `scale`, or else one over the root of the head's size.
fn scaled<'b>(stated: Option<f64>, products: Val<'b>, size: Val<'b>) -> Result<Val<'b>> {
    let default = (1.0 / size.cast(ElementType::F64).sqrt()).cast(products.element()?);
    Ok(products * stated.map_or(default, |scale| products.like(scale)))
}

fn attention<'b>(node: &Node<'b>, pads_mask: bool) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let query = with_heads(node, 0, "q_num_heads")?.promoted();
    let mut keys = with_heads(node, 1, "kv_num_heads")?;
    let mut values = with_heads(node, 2, "kv_num_heads")?;
    if node.optional_operand(4).or(node.optional_operand(5)).is_some() {
        ensure!(node.optional_operand(6).is_none(), "'nonpad_kv_seqlen' cannot go with a past");
        (keys, values) =
            (b.concat(&[node.operand(4)?, keys], 2), b.concat(&[node.operand(5)?, values], 2));
    }
    let products = grouped_product(query, keys.promoted().transpose(&[0, 1, 3, 2]))?;
    let products = scaled(node.optional_attr("scale")?, products, query.dim(3))?;
    let cap = node.attr_or("softcap", 0.0)?;
    let capped = if cap > 0.0 { (products / cap).tanh() * cap } else { products };
    let masked = mask(node, capped, pads_mask)?;
    let is_wide = node.element_attr("softmax_precision")? == Some(ElementType::F64);
    let weights = softmax_or_zeros(if is_wide { masked.cast(ElementType::F64) } else { masked })
        .cast(query.element()?);

    // The values may be of another type than the rest.
    let element = node.operand(0)?.element()?;
    let y = grouped_product(weights, values.cast(query.element()?))?.cast(element);
    let stages = [products, capped, masked, weights];
    let stage = node.attr_or("qk_matmul_output_mode", 0usize)?;
    ensure!(stage < stages.len(), "'qk_matmul_output_mode' cannot be {stage}");
    Ok(vec![
        if node.operand(0)?.rank()? == 3 { join_heads(y) } else { y },
        keys,
        values,
        stages[stage].cast(element),
    ])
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
    if let Some(given) = node.optional_operand(3) {
        let mut amounts = vec![(b.index(0), b.index(0)); given.rank()?];
        if let Some(last) = amounts.last_mut().filter(|_| pads_mask) {
            last.1 = (keys - given.dim(given.rank()? - 1)).max(0);
        }
        match given.element()? {
            ElementType::Bool => is_allowed = stretched(given.pad(false, &amounts), scores),
            _ => {
                scores = scores
                    + stretched(
                        given.cast(scores.element()?).pad(f64::NEG_INFINITY, &amounts),
                        scores,
                    )
            }
        }
    }
    let mut first_query = node.optional_operand(4).map_or(b.index(0), |past| past.dim(2));
    if let Some(lengths) = node.optional_operand(6) {
        let lengths = shaped(lengths, &[batch], "nonpad_kv_seqlen")?.along(0, 4);
        (first_query, is_allowed) = (lengths - queries, is_allowed & b.iota(keys).less(lengths));
    }
    let ahead = b.iota(keys) - (b.iota(queries).unsqueeze(&[1]) + first_query);
    if node.attr_or("is_causal", false)? {
        is_allowed = is_allowed & ahead.less_equal(0);
    }
    for (name, distance) in [("left_window_size", -ahead), ("right_window_size", ahead)] {
        let size = node.attr_or(name, -1i64)?;
        ensure!(size >= -1, "attribute '{name}' cannot be {size}");
        if size >= 0 {
            is_allowed = is_allowed & distance.less_equal(size);
        }
    }
    Ok(is_allowed.select(scores, f64::NEG_INFINITY))
}

fn rotary_embedding<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = with_heads(node, 0, "num_heads")?;
    let [batch, heads, steps, size] = dims_of(x, "the input")?;
    let rotated = Some(node.attr_or("rotary_embedding_dim", 0usize)?)
        .filter(|&rotated| rotated > 0)
        .map_or(size, |n| size.like(n));
    let parts = x.split(3, &[rotated, size - rotated])?;
    let half = rotated / 2;
    let table = |position| {
        let cache = node.operand(position)?;
        let rows = node.optional_operand(3).map_or(cache, |ids| cache.take(0, ids, false));
        Ok(shaped(rows, &[rows.dim(0), rows.dim(1), half], "a cache")?
            .broadcast(&[batch, steps, half])
            .unsqueeze(&[1]))
    };
    let cos = table(1)?;
    let sin = table(2)?;
    let (axis, pairs) = if node.attr_or("interleaved", false)? {
        (4, [half, b.index(2)])
    } else {
        (3, [b.index(2), half])
    };
    let pairs = parts[0].reshape(&[&[batch, heads, steps], &pairs[..]].concat());
    let [re, im] = [0, 1].map(|part| pairs.slice(axis, part, 1, 1).squeeze(&[axis]));
    let turned =
        b.stack(&[cos * re - sin * im, sin * re + cos * im], axis).reshape(&parts[0].dims()?);
    let y = b.concat(&[turned, parts[1]], 3);
    Ok(if node.operand(0)?.rank()? == 3 { join_heads(y) } else { y })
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
        let read = |position, heads| split_heads(node.operand(position)?.promoted(), heads);
        let repeated = |x: Val<'b>| {
            let [batch, own, steps, size] = dims_of(x, "a stream")?;
            let copies = heads / key_heads;
            Ok(x.unsqueeze(&[2]).broadcast(&[batch, own, copies, steps, size]).reshape(&[
                batch,
                own * copies,
                steps,
                size,
            ]))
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

        let query = repeated(read(0, node.positive("q_num_heads", None)?)?)?;
        let keys = repeated(read(1, key_heads)?)?;
        let batch = query.dim(0);
        let steps = query.dim(2);
        let values = read(2, heads)?;
        let per_head = |x: Val<'b>, size| x.broadcast(&[batch, heads, steps, size]);
        Ok(Self {
            query,
            keys: shaped(keys, &[batch, heads, steps, query.dim(3)], "the key")?,
            values: shaped(values, &[batch, heads, steps, values.dim(3)], "the value")?,
            decay: decay
                .map(|_| read(4, heads))
                .transpose()?
                .map(|decay| per_head(decay.exp(), query.dim(3))),
            rate: rate
                .map(|rate| read(5, rate.dim(2)))
                .transpose()?
                .map(|rate| per_head(rate, heads.like(1))),
        })
    }
}

/// `chunk_size` only tunes implementations that take several steps at once.
fn linear_attention<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let Streams { query, keys, values, decay, rate } = Streams::of(node)?;
    let shape = [keys.dim(0), keys.dim(1), keys.dim(3), values.dim(3)];
    let element = node.operand(0)?.element()?;
    let past = node.optional_operand(3);
    let initial =
        shaped(past.map_or(query.like(0).broadcast(&shape), Val::promoted), &shape, "the state")?;
    let emitted = 1 + usize::from(node.is_result_used(2));
    let (last, stacks) =
        scan_steps(query.dim(2), false, &[initial], &vec![Type::Any; emitted], |at, state| {
            let row = |x| step_of(x, 2, at).unsqueeze(&[2]);
            let column = |x| step_of(x, 2, at).unsqueeze(&[3]);
            let state = decay.map_or(state[0], |decay| state[0] * column(decay));
            let written = rate
                .map_or(row(values), |rate| row(rate) * (row(values) - row(keys).matmul(state)));
            let state = state + column(keys) * written;
            Ok([state, grouped_product(row(query), state)?.squeeze(&[2]), state][..=emitted].into())
        })?;
    let scale = node.optional_attr("scale")?.filter(|&scale| scale != 0.0);
    let y = join_heads(scaled(scale, stacks[0].move_axis(0, 2), query.dim(3))?);
    let stored = past.map_or(Ok(element), Val::element)?;
    Ok(vec![
        y.cast(element),
        last[0].cast(stored),
        stacks[emitted - 1].move_axis(0, 1).cast(stored),
    ])
}
