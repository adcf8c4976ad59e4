//! Scaled dot-product attention, which every attention operator comes down to.
//!
//! It is one `core.attention`, unless it has a form that the op lacks.

use tenon_frontend_common::operands::dims_of;
use tenon_ir::build::{Result, Val};
use tenon_ir::ops::library::attention::composition::{Scores, grouped_product, softmax};
use tenon_ir::ops::library::attention::{Attention as CoreAttention, KEY_AXIS, Masking};
use tenon_ir::{ElementType, Elementwise};

/// No window needs to reach further, and adding this to a position does not overflow.
const MAX_REACH: i64 = 1 << 62;

/// `softmax(cap(scale * query * keys) + bias) * values`, over the keys that each query may see.
pub(super) struct Attention<'b> {
    /// `[batch, heads, queries, size]`.
    pub query: Val<'b>,
    /// `[batch, key heads, keys, size]`. Consecutive query heads share a key head.
    pub keys: Val<'b>,
    /// `[batch, key heads, keys, value size]`.
    pub values: Val<'b>,
    /// Without one, it is the inverse root of the head's size.
    pub scale: Option<f64>,
    /// If it is positive, `tanh` bends the products to stay within it.
    pub soft_cap: f64,
    /// It is added to the scores, to whose shape it broadcasts.
    pub bias: Option<Val<'b>>,
    /// Which keys a query may see. It broadcasts to the shape of the scores.
    pub mask: Option<Val<'b>>,
    /// How many of the keys are no padding, as `[batch, 1, 1, 1]`.
    pub key_lengths: Option<Val<'b>>,
    pub window: Window<'b>,
    pub normalization: Normalization<'b>,
    pub has_f64_softmax: bool,
}

/// The keys that a query sees, by their distance from it. `None` is no bound.
pub(super) struct Window<'b> {
    /// The position of the first query among the keys: a scalar, or `[batch, 1, 1, 1]`.
    pub first_query: Val<'b>,
    pub before: Option<i64>,
    /// 0 makes the attention causal.
    pub after: Option<i64>,
}

/// How scores become weights. The forms differ in what a row gives that is masked altogether.
#[derive(Clone, Copy)]
pub(super) enum Normalization<'b> {
    /// Such a row gives NaN.
    Softmax,
    /// Such a row gives zeros.
    SoftmaxOrZeros,
    /// The softmax takes in one more score, which has no value. It broadcasts to
    /// `[batch, heads, queries, 1]`, and takes all the weight of such a row.
    WithSink(Val<'b>),
}

/// The result, and the scores at each stage on the way. All are in the query's compute type.
pub(super) struct Attended<'b> {
    /// `[batch, heads, queries, value size]`.
    pub output: Val<'b>,
    pub scores: Scores<'b>,
    pub weights: Val<'b>,
}

impl<'b> Attention<'b> {
    /// Every query sees every key.
    pub fn new(query: Val<'b>, keys: Val<'b>, values: Val<'b>) -> Self {
        Self {
            query,
            keys,
            values,
            scale: None,
            soft_cap: 0.0,
            bias: None,
            mask: None,
            key_lengths: None,
            window: Window { first_query: query.builder().index(0), before: None, after: None },
            normalization: Normalization::Softmax,
            has_f64_softmax: false,
        }
    }

    /// `[batch, heads, queries, value size]`, in the query's compute type.
    pub fn attend(&self) -> Result<Val<'b>> {
        let is_f32 = self.query.element()?.compute_type() == ElementType::F32;
        let has_sink = matches!(self.normalization, Normalization::WithSink(_));
        if !is_f32 || self.has_f64_softmax || has_sink {
            return Ok(self.attend_in_stages()?.output);
        }
        self.in_core()?.build()
    }

    /// As [`Self::attend`], by way of the whole matrix of scores.
    pub fn attend_in_stages(&self) -> Result<Attended<'b>> {
        let attention @ CoreAttention { query, values, .. } = self.in_core()?;
        let scores = Scores::of(&attention)?;
        let masked = scores.masked;
        let widened = if self.has_f64_softmax { masked.cast(ElementType::F64) } else { masked };
        let weights = self.normalization.weights(widened)?.cast(query.element()?);
        Ok(Attended { output: grouped_product(weights, values)?, scores, weights })
    }

    /// As a `core.attention`, in the query's compute type.
    fn in_core(&self) -> Result<CoreAttention<'b>> {
        let query = self.query.promoted();
        let element = query.element()?;
        let [_, _, queries, size] = dims_of(query, "the query")?;
        let [starts, ends] = self.seen_keys(queries);
        let zeroes_masked_rows = matches!(self.normalization, Normalization::SoftmaxOrZeros);
        // The values may be of another type than the rest.
        let plain = CoreAttention::new(query, self.keys.promoted(), self.values.cast(element));
        Ok(CoreAttention {
            scale: scale_of(self.scale, size, element),
            soft_cap: query.like(self.soft_cap),
            bias: self.bias.map_or(plain.bias, |bias| bias.cast(element)),
            mask: self.mask.unwrap_or(plain.mask),
            starts,
            ends,
            masking: Masking { zeroes_masked_rows, ..plain.masking },
            ..plain
        })
    }

    /// For each query, the first key that its window and the lengths let it see, and the key after
    /// the last.
    fn seen_keys(&self, queries: Val<'b>) -> [Val<'b>; 2] {
        let b = queries.builder();
        let Window { first_query, before, after } = self.window;
        let positions = b.iota(queries).unsqueeze(&[1]) + first_query;
        let starts = before.map_or(b.index(0), |before| positions - before.min(MAX_REACH));
        let ends = after.map_or(b.index(i64::MAX), |after| positions + (after.min(MAX_REACH) + 1));
        [starts, self.key_lengths.map_or(ends, |lengths| ends.min(lengths))]
    }
}

impl<'b> Normalization<'b> {
    fn weights(self, scores: Val<'b>) -> Result<Val<'b>> {
        Ok(match self {
            Self::Softmax => softmax(scores, false),
            Self::SoftmaxOrZeros => softmax(scores, true),
            Self::WithSink(sink) => {
                let sink = sink.cast(scores.element()?);
                let most = scores.reduce(Elementwise::Max, &[KEY_AXIS], true).max(sink);
                let weights = (scores - most).exp();
                weights / (weights.sum(&[KEY_AXIS], true) + (sink - most).exp())
            }
        })
    }
}

/// `[batch, steps, heads * size]` as `[batch, heads, steps, size]`.
pub(super) fn split_heads<'b>(x: Val<'b>, heads: Val<'b>) -> Result<Val<'b>> {
    let [batch, steps, width] = dims_of(x, "a tensor with packed heads")?;
    Ok(x.reshape(&[batch, steps, heads, width / heads]).transpose(&[0, 2, 1, 3]))
}

pub(super) fn join_heads(x: Val) -> Val {
    x.transpose(&[0, 2, 1, 3]).reshape(&[x.dim(0), x.dim(2), x.dim(1) * x.dim(3)])
}

/// The `stated` scale, or else the inverse root of the head's size.
pub(super) fn scale_of(stated: Option<f64>, size: Val, element: ElementType) -> Val {
    match stated {
        Some(scale) => size.builder().scalar(element, scale),
        None => (1.0 / size.cast(ElementType::F64).sqrt()).cast(element),
    }
}
