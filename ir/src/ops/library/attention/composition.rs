//! Attention in terms of other `core` ops, in any float type. It stores all scores, so it serves
//! only where `core.attention` cannot: in the exports, and for the forms that the op lacks.

use super::{Attention, KEY_AXIS, Masking, heads_divide};
use crate::Elementwise;
use crate::builder::{Result, Val};

/// The scores at each stage on the way to the softmax.
pub struct Scores<'b> {
    /// The scaled products of the queries and the keys.
    pub products: Val<'b>,
    /// After the soft cap.
    pub capped: Val<'b>,
    /// With the bias, and with the fill for each key that its query does not see.
    pub masked: Val<'b>,
    is_seen: Val<'b>,
}

impl<'b> Scores<'b> {
    /// An operand that is known to have no effect costs nothing.
    pub fn of(attention: &Attention<'b>) -> Result<Self> {
        let Attention { query, keys, scale, soft_cap, bias, mask, starts, ends, fill, .. } =
            *attention;
        let known = |operand: Val| operand.as_uniform().map(|number| number.to_f64());

        let products = grouped_product(query, keys.transpose(&[0, 1, 3, 2]))? * scale;
        let shape = products.dims()?;
        let bent = || (products / soft_cap).tanh() * soft_cap;
        let capped = match known(soft_cap) {
            Some(cap) if cap > 0.0 => bent(),
            Some(_) => products,
            None => soft_cap.greater(0).select(bent(), products),
        };

        let mut is_seen = mask.broadcast(&shape);
        let positions = query.builder().iota(shape[KEY_AXIS]);
        if attention.has_starts() {
            is_seen = is_seen & starts.less_equal(positions);
        }
        if attention.has_ends() {
            is_seen = is_seen & positions.less(ends);
        }
        let seen = if known(bias) == Some(0.0) { capped } else { capped + bias.broadcast(&shape) };
        let fill = fill.broadcast(&shape);
        let unseen = if attention.masking.adds_fill { capped + fill } else { fill };
        Ok(Self { products, capped, masked: is_seen.select(seen, unseen), is_seen })
    }
}

/// What [`Attention::build`] gives.
pub fn composed<'b>(attention: &Attention<'b>) -> Result<Val<'b>> {
    let Masking { zeroes_masked_rows, zeroes_nan_weights, zeroes_unseen_weights, .. } =
        attention.masking;
    let scores = Scores::of(attention)?;
    let mut weights = softmax(scores.masked, zeroes_masked_rows);
    if zeroes_nan_weights {
        weights = weights.is_nan().select(0, weights);
    }
    if zeroes_unseen_weights {
        weights = scores.is_seen.select(weights, 0);
    }
    grouped_product(weights, attention.values)
}

/// The softmax over the keys.
pub fn softmax(scores: Val, zeroes_masked_rows: bool) -> Val {
    let most = scores.reduce(Elementwise::Max, &[KEY_AXIS], true);
    if zeroes_masked_rows {
        let weights = (scores - most.equal(f64::NEG_INFINITY).select(0, most)).exp();
        let total = weights.sum(&[KEY_AXIS], true);
        weights * total.equal(0).select(0, 1.0 / total)
    } else {
        let weights = (scores - most).exp();
        weights / weights.sum(&[KEY_AXIS], true)
    }
}

/// `[batch, heads, m, k]` times `[batch, fewer heads, k, n]`, of which consecutive heads share one.
/// Those are stacked as rows, so that nothing is repeated.
pub fn grouped_product<'b>(left: Val<'b>, right: Val<'b>) -> Result<Val<'b>> {
    let [batch, heads, rows, depth] = [0, 1, 2, 3].map(|axis| left.dim(axis));
    let shared = right.dim(1);
    heads_divide(heads, shared)?;
    let stacked = left.reshape(&[batch, shared, heads / shared.max(1) * rows, depth]);
    Ok(stacked.matmul(right).reshape(&[batch, heads, rows, right.dim(3)]))
}
