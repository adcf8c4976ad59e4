//! The meaning of `core.attention`, a query at a time.

use tenon_ir::ops::library::attention::Masking;
use tenon_ir::{ElementType, Number};
use tenon_runtime::host::Tensor;

use crate::Result;
use crate::array::{Elements, Output};
use crate::meter::Meter;

pub(super) fn attention(
    meter: &Meter,
    operands: &[Tensor],
    masking: Masking,
) -> Result<Tensor<'static>> {
    let [query, keys, values, scale, soft_cap, bias, mask, starts, ends, fill] = operands else {
        fail!("attention has ten tensors, not {operands:?}")
    };
    let (&[batch, heads, queries, size], &[_, key_heads, key_count, value_size]) =
        (query.shape(), values.shape())
    else {
        fail!("{query:?} cannot attend to {values:?}")
    };
    let fits = heads.is_multiple_of(key_heads)
        && broadcasts(keys, [batch, key_heads, key_count, size])
        && broadcasts(values, [batch, key_heads, key_count, value_size])
        && [scale, soft_cap].iter().all(|x| broadcasts(x, [1; 4]))
        && [bias, mask, fill].iter().all(|x| broadcasts(x, [batch, heads, queries, key_count]))
        && [starts, ends].iter().all(|x| broadcasts(x, [batch, heads, queries, 1]));
    ensure!(fits, "the operands of attention do not fit each other: {operands:?}");

    let shape = [batch, queries, heads, value_size];
    let mut output = Output::new(meter, ElementType::F32, &shape)?;
    if shape.contains(&0) {
        return output.finish();
    }
    let scale = at(scale, [0; 4]);
    let soft_cap = at(soft_cap, [0; 4]) as f32;
    let mut row = meter.zeroed::<f32>(key_count)?;
    let scores = &mut row.items;
    for position in 0..batch * heads * queries {
        let [b, q, h] = [position / heads / queries, position / heads % queries, position % heads];
        let key_head = h / (heads / key_heads);
        let window = at(starts, [b, h, q, 0])..at(ends, [b, h, q, 0]);
        let is_seen = |k: usize| window.contains(&(k as f64)) && at(mask, [b, h, q, k]) != 0.0;
        for (k, score) in scores.iter_mut().enumerate() {
            meter.spend(size + 1)?;
            if !is_seen(k) && !masking.adds_fill {
                *score = at(fill, [b, h, q, k]) as f32;
                continue;
            }
            let terms = (0..size).map(|i| at(query, [b, h, q, i]) * at(keys, [b, key_head, k, i]));
            *score = (terms.sum::<f64>() * scale) as f32;
            if soft_cap > 0.0 {
                *score = (*score / soft_cap).tanh() * soft_cap;
            }
            *score += at(if is_seen(k) { bias } else { fill }, [b, h, q, k]) as f32;
        }
        softmax(scores, masking.zeroes_masked_rows);
        for (k, weight) in scores.iter_mut().enumerate() {
            if masking.zeroes_nan_weights && weight.is_nan()
                || masking.zeroes_unseen_weights && !is_seen(k)
            {
                *weight = 0.0;
            }
        }
        for column in 0..value_size {
            meter.spend(key_count + 1)?;
            let mut sum = 0.0;
            for (k, &weight) in scores.iter().enumerate() {
                sum += f64::from(weight) * at(values, [b, key_head, k, column]);
            }
            output.set(position * value_size + column, Number::Float(sum));
        }
    }
    output.finish()
}

fn softmax(scores: &mut [f32], zeroes_masked_rows: bool) {
    if zeroes_masked_rows && scores.iter().all(|&score| score == f32::NEG_INFINITY) {
        return scores.fill(0.0);
    }
    let most = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total: f64 = scores.iter().map(|score| f64::from(score - most).exp()).sum();
    for score in scores {
        *score = (f64::from(*score - most).exp() / total) as f32;
    }
}

fn broadcasts(x: &Tensor, shape: [usize; 4]) -> bool {
    let mut extents = x.shape().iter().zip(shape);
    x.shape().len() == shape.len() && extents.all(|(&own, wanted)| own == wanted || own == 1)
}

/// An element of a tensor that broadcasts.
fn at(x: &Tensor, index: [usize; 4]) -> f64 {
    let mut offset = 0;
    for (&extent, position) in x.shape().iter().zip(index) {
        offset = offset * extent + if extent == 1 { 0 } else { position };
    }
    x.at(offset).to_f64()
}
