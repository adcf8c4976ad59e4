//! Attention and its relatives.

use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::ops::library::attention::composition::grouped_product;
use tenon_ir::{ElementType, Type, ensure};

use super::attend::{Attended, Attention, Normalization, join_heads, scale_of, split_heads};
use super::control::{scan_steps, step_of};
use super::operands::Settings;
use super::{multi, op};

/// The positions of the operands of `Attention`.
const QUERY: usize = 0;
const KEYS: usize = 1;
const VALUES: usize = 2;
const MASK: usize = 3;
const PAST_KEYS: usize = 4;
const PAST_VALUES: usize = 5;
const KEY_LENGTHS: usize = 6;

/// The position of its result that shows the scores.
const SCORES: usize = 3;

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

/// An operand with an axis for its heads. If it has none, an attribute counts them.
fn with_heads<'b>(node: &Node<'b>, position: usize, count: &str) -> Result<Val<'b>> {
    let x = node.operand(position)?;
    if x.rank()? == 4 { Ok(x) } else { split_heads(x, node.positive(count, None)?) }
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

    let mut attention = Attention {
        scale: node.optional_attr("scale")?,
        soft_cap: node.attr_or("softcap", 0.0)?,
        normalization: Normalization::SoftmaxOrZeros,
        has_f64_softmax: node.element_attr("softmax_precision")? == Some(ElementType::F64),
        ..Attention::new(query, keys, values)
    };
    read_mask(node, &mut attention, pads_mask)?;
    read_window(node, &mut attention)?;
    let given_query = node.operand(QUERY)?;
    let element = given_query.element()?;

    // The last result shows the scores at a stage of the node's choice.
    let stage = node.attr_or("qk_matmul_output_mode", 0usize)?;
    ensure!(stage <= 3, "'qk_matmul_output_mode' cannot be {stage}");
    let (output, shown) = if node.result_count() > SCORES {
        let Attended { output, scores, weights } = attention.attend_in_stages()?;
        let shown = [scores.products, scores.capped, scores.masked, weights][stage];
        // Scores that nothing reads only give the result its type.
        let output = if node.is_result_used(SCORES) { output } else { attention.attend()? };
        (output, Some(shown.cast(element)))
    } else {
        (attention.attend()?, None)
    };

    let mut y = output.cast(element);
    if given_query.rank()? == 3 {
        y = join_heads(y);
    }
    Ok([y, keys, values].into_iter().chain(shown).collect())
}

/// The mask operand is a bias, unless it is boolean.
fn read_mask<'b>(node: &Node<'b>, attention: &mut Attention<'b>, pads_mask: bool) -> Result<()> {
    let b = node.builder();
    let Some(given) = node.optional_operand(MASK) else {
        return Ok(());
    };
    let rank = given.rank()?;
    let mut amounts = vec![(b.index(0), b.index(0)); rank];
    if pads_mask && rank > 0 {
        amounts[rank - 1].1 = (attention.keys.dim(2) - given.dim(rank - 1)).max(0);
    }
    if given.element()? == ElementType::Bool {
        attention.mask = Some(given.pad(false, &amounts));
    } else {
        let bias = given.cast(attention.query.element()?);
        attention.bias = Some(bias.pad(f64::NEG_INFINITY, &amounts));
    }
    Ok(())
}

/// Reads causality, the window and the lengths.
fn read_window<'b>(node: &Node<'b>, attention: &mut Attention<'b>) -> Result<()> {
    let [batch, _, queries, _] = dims_of(attention.query, "the query")?;
    // The first query comes after the past, or else the last query meets the last key that is no
    // padding.
    if let Some(past) = node.optional_operand(PAST_KEYS) {
        attention.window.first_query = past.dim(2);
    }
    if let Some(lengths) = node.optional_operand(KEY_LENGTHS) {
        let lengths = shaped(lengths, &[batch], "nonpad_kv_seqlen")?.along(0, 4);
        attention.window.first_query = lengths - queries;
        attention.key_lengths = Some(lengths);
    }
    attention.window.before = window_size(node, "left_window_size")?;
    attention.window.after = window_size(node, "right_window_size")?;
    if node.attr_or("is_causal", false)? {
        attention.window.after = Some(0);
    }
    Ok(())
}

/// An attribute that bounds a window, unless it is absent or -1.
pub(super) fn window_size(node: &Node, name: &str) -> Result<Option<i64>> {
    let size = node.attr_or(name, UNBOUNDED)?;
    ensure!(size >= UNBOUNDED, "attribute '{name}' cannot be {size}");
    Ok((size != UNBOUNDED).then_some(size))
}

fn rotary_embedding<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = with_heads(node, 0, "num_heads")?;
    let [batch, _, steps, size] = dims_of(x, "the input")?;
    let stated = node.attr_or("rotary_embedding_dim", 0usize)?;
    let rotated = if stated > 0 { size.like(stated) } else { size };
    let rotation = Rotation {
        cos: per_step(node, node.operand(1)?, [batch, steps, rotated / 2])?,
        sin: per_step(node, node.operand(2)?, [batch, steps, rotated / 2])?,
        rotated,
        is_interleaved: node.attr_or("interleaved", false)?,
    };
    let y = rotation.apply(x)?;
    Ok(if node.operand(0)?.rank()? == 3 { join_heads(y) } else { y })
}

/// Takes the leading elements of each head in pairs, as complex numbers, and turns each pair by an
/// angle that depends on its step.
pub(super) struct Rotation<'b> {
    /// `[batch, 1, steps, pairs]`, as are the sines.
    pub cos: Val<'b>,
    pub sin: Val<'b>,
    /// How many elements of a head are turned.
    pub rotated: Val<'b>,
    /// The two parts of a pair are neighbours, or else half of the rotated elements apart.
    pub is_interleaved: bool,
}

impl<'b> Rotation<'b> {
    /// `x` is `[batch, heads, steps, size]`.
    pub fn apply(&self, x: Val<'b>) -> Result<Val<'b>> {
        let b = x.builder();
        let Self { cos, sin, rotated, is_interleaved } = *self;
        let [batch, heads, steps, size] = dims_of(x, "the input")?;
        let parts = x.split(3, &[rotated, size - rotated])?;
        let part_axis = if is_interleaved { 4 } else { 3 };
        let mut extents = vec![batch, heads, steps, rotated / 2];
        extents.insert(part_axis, b.index(2));
        let pairs = parts[0].reshape(&extents);
        // `cos * re - sin * im` and `cos * im + sin * re` as one expression, so that one kernel
        // computes both in whichever layout its consumer needs.
        let signs = (b.iota(2) * 2 - 1).cast(sin.element()?).along(part_axis, extents.len());
        let [cos, sin] = [cos, sin].map(|factor| factor.unsqueeze(&[part_axis]));
        let turned = cos * pairs + sin * signs * pairs.reverse(part_axis);
        Ok(b.concat(&[turned.reshape(&parts[0].dims()?), parts[1]], 3))
    }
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
    let products = stacks[0].move_axis(0, 2);
    let y = join_heads(products * scale_of(scale, query.dim(3), products.element()?));
    let stored = past.map_or(Ok(element), Val::element)?;
    // A result that nothing reads may be anything.
    let states = stacks[usize::from(emits_states)].move_axis(0, 1);
    Ok(vec![y.cast(element), last[0].cast(stored), states.cast(stored)])
}
