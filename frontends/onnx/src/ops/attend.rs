//! Scaled dot-product attention, which every attention operator comes down to.
//!
//! Heads that share keys and values are stacked as rows, so that nothing is repeated.

use tenon_frontend_common::compose::Softmax;
use tenon_frontend_common::operands::dims_of;
use tenon_ir::build::{Result, Val};
use tenon_ir::{ElementType, Elementwise};

use super::stretched;

/// The axis of the keys in scores of `[batch, heads, queries, keys]`.
const KEY_AXIS: usize = 3;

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
    pub products: Val<'b>,
    pub capped: Val<'b>,
    pub masked: Val<'b>,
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

    pub fn attend(&self) -> Result<Attended<'b>> {
        let query = self.query.promoted();
        let element = query.element()?;
        let products = grouped_product(query, self.keys.promoted().transpose(&[0, 1, 3, 2]))?;
        let products = scaled(self.scale, products, query.dim(3))?;
        let cap = self.soft_cap;
        let capped = if cap > 0.0 { (products / cap).tanh() * cap } else { products };
        let masked = self.masked(capped)?;
        let scores = if self.has_f64_softmax { masked.cast(ElementType::F64) } else { masked };
        let weights = self.normalization.weights(scores)?.cast(element);
        // The values may be of another type than the rest.
        let output = grouped_product(weights, self.values.cast(element))?;
        Ok(Attended { output, products, capped, masked, weights })
    }

    /// Adds the bias, and gives minus infinity for each key that its query may not see.
    fn masked(&self, mut scores: Val<'b>) -> Result<Val<'b>> {
        let b = scores.builder();
        let [_, _, queries, keys] = dims_of(scores, "the scores")?;
        if let Some(bias) = self.bias {
            scores = scores + stretched(bias.cast(scores.element()?), scores);
        }
        let mut is_allowed = self.mask.map_or(b.boolean(true), |mask| stretched(mask, scores));
        if let Some(lengths) = self.key_lengths {
            is_allowed = is_allowed & b.iota(keys).less(lengths);
        }

        // How far each key lies after each query.
        let ahead = b.iota(keys) - (b.iota(queries).unsqueeze(&[1]) + self.window.first_query);
        if let Some(after) = self.window.after {
            is_allowed = is_allowed & ahead.less_equal(after);
        }
        if let Some(before) = self.window.before {
            is_allowed = is_allowed & (-ahead).less_equal(before);
        }
        Ok(is_allowed.select(scores, f64::NEG_INFINITY))
    }
}

impl<'b> Normalization<'b> {
    fn weights(self, scores: Val<'b>) -> Result<Val<'b>> {
        Ok(match self {
            Self::Softmax => scores.softmax(&[KEY_AXIS]),
            Self::SoftmaxOrZeros => {
                let most = scores.reduce(Elementwise::Max, &[KEY_AXIS], true);
                let weights = (scores - most.equal(f64::NEG_INFINITY).select(0, most)).exp();
                let total = weights.sum(&[KEY_AXIS], true);
                weights * total.equal(0).select(0, 1.0 / total)
            }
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

/// `[batch, heads, m, k]` times `[batch, fewer heads, k, n]`, of which consecutive heads share one.
pub(super) fn grouped_product<'b>(left: Val<'b>, right: Val<'b>) -> Result<Val<'b>> {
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
pub(super) fn scaled<'b>(stated: Option<f64>, products: Val<'b>, size: Val<'b>) -> Result<Val<'b>> {
    let scale = match stated {
        Some(scale) => products.like(scale),
        None => (1.0 / size.cast(ElementType::F64).sqrt()).cast(products.element()?),
    };
    Ok(products * scale)
}
