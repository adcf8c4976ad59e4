//! Merges a view with the view, or the convolution, that reads it.

use tenon_ir::Op;
use tenon_ir::build::Val;

use super::broadcasts::is_one;
use super::permutation::{as_transpose, permuted, reshaped, simpler_transpose};
use crate::Match;

/// Merging stops at this many parts, so that a long chain of concats does not grow quadratically.
const MAX_PARTS: usize = 16;

pub(super) fn transpose<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let Op::Transpose { perm } = op.op() else {
        return None;
    };
    simpler_transpose(op.operands()[0], perm)
}

pub(super) fn reshape<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Reshape, [x, sizes @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    x.made_by(&Op::Reshape).map(|_| reshaped(*x, sizes))
}

pub(super) fn slice_of_slice<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (&Op::Slice { axis }, &[x, start, size, step]) = (op.op(), op.operands()) else {
        return None;
    };
    let [whole, first, _, stride] = x.made_by(op.op())?[..] else {
        return None;
    };
    let step = stride.as_int()?.checked_mul(step.as_int()?)?;
    Some(whole.slice(axis, first + start * stride, size, step))
}

/// A slice that lies within one part of a concat reads that part.
pub(super) fn slice_of_concat<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (&Op::Slice { axis }, &[x, start, size, step]) = (op.op(), op.operands()) else {
        return None;
    };
    let mut start = start.as_int().filter(|&start| start >= 0 && is_one(step))?;
    let size = size.as_int()?;
    for part in x.made_by(&Op::Concat { axis })? {
        let extent = part.dim(axis).as_int()?;
        if start < extent {
            return (size <= extent - start).then(|| part.slice(axis, start, size, 1));
        }
        start -= extent;
    }
    None
}

/// Neighbouring slices of one tensor, joined in order, are one slice.
pub(super) fn concat_of_slices<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let &Op::Concat { axis } = op.op() else {
        return None;
    };
    let slices = op
        .operands()
        .iter()
        .map(|part| part.made_by(&Op::Slice { axis }))
        .collect::<Option<Vec<_>>>()?;
    let whole = slices[0][0];
    let first = slices[0][1];
    let extend = |end: Val<'b>, slice: &Vec<Val<'b>>| {
        (slice[0] == whole && slice[1] == end && is_one(slice[3])).then(|| end + slice[2])
    };
    slices.iter().try_fold(first, extend)?;
    Some(whole.slice(axis, first, op.result().dim(axis), 1))
}

pub(super) fn concat_of_concat<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let &Op::Concat { axis } = op.op() else {
        return None;
    };
    let mut parts = Vec::new();
    for (position, &part) in op.operands().iter().enumerate() {
        parts.extend(
            part.made_by(op.op()).filter(|_| op.is_sole_user_of(position)).unwrap_or(vec![part]),
        );
    }
    (op.operands().len() + 1..=MAX_PARTS)
        .contains(&parts.len())
        .then(|| op.result().builder().concat(&parts, axis))
}

pub(super) fn pad_of_pad<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Pad, [x, fill, outer @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    let mut operands = x.made_by(&Op::Pad).filter(|inner| inner[1] == *fill)?;
    operands[2..].iter_mut().zip(outer).for_each(|(inner, &outer)| *inner = *inner + outer);
    Some(x.builder().op(Op::Pad, &operands))
}

/// A convolution pads its spatial axes with zeros by itself.
pub(super) fn conv_of_pad<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Conv { .. }, &[x, weights, ref own @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    let (padded, perm) = as_transpose(x).unwrap_or((x, (0..x.rank().ok()?).collect()));
    let [inner, fill, ref amounts @ ..] = padded.made_by(&Op::Pad)?[..] else {
        return None;
    };
    let amounts = permuted(amounts, &perm);
    let [batch_low, batch_high, ref spatial @ .., channel_low, channel_high] = amounts[..] else {
        return None;
    };
    let is_zero =
        |scalar: &Val| scalar.as_uniform().is_some_and(|value| value.to_f64().to_bits() == 0);
    [fill, batch_low, batch_high, channel_low, channel_high].iter().all(is_zero).then(|| {
        let pads = own.iter().zip(spatial).map(|(&own, &more)| own + more);
        x.builder().op(
            op.op().clone(),
            &[inner.transpose(&perm), weights].into_iter().chain(pads).collect::<Vec<_>>(),
        )
    })
}
