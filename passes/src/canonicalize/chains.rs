//! Merges a view with the view, or the convolution, that reads it.

use tenon_ir::build::Val;
use tenon_ir::{Elementwise, Op};

use super::permutation::{as_transpose, permuted, reshaped, simpler_transpose};
use crate::Match;
use crate::indexing::is_unit;

/// Merging stops at this many parts, so that a long chain of concats does not grow quadratically.
const MAX_PARTS: usize = 16;

/// A transpose becomes whatever is simpler.
pub(super) fn transpose<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let Op::Transpose { perm } = op.op() else {
        return None;
    };
    simpler_transpose(op.operands()[0], perm)
}

/// Of two reshapes, only the second matters.
pub(super) fn reshape<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Reshape, &[x, ref sizes @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    x.made_by(&Op::Reshape)?;
    Some(reshaped(x, sizes))
}

/// PyTorch transposes a batch of matrices by flattening the batch first, and restoring it after.
/// With the second reshape before the transpose, it meets the first.
pub(super) fn reshape_of_transposed_matrices<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Reshape, &[x, ref batch @ .., columns, rows]) = (op.op(), op.operands()) else {
        return None;
    };
    let (flat, perm) = as_transpose(x)?;
    let source = flat.made_by(&Op::Reshape)?[0];
    let [_, flat_rows, flat_columns] = flat.dims().ok()?[..] else {
        return None;
    };
    let keeps_the_matrices = perm[..] == [0, 2, 1]
        && is_equal_unless_empty(flat_rows, rows)
        && is_equal_unless_empty(flat_columns, columns);
    if !keeps_the_matrices || batch.len() < 2 {
        return None;
    }
    let matrices = source.reshape(&[batch, &[rows, columns]].concat());
    Some(matrices.move_axis(batch.len(), batch.len() + 1))
}

/// Whether `extent` is `other` wherever that is not 0. In an ONNX shape, a 0 stands for something
/// else.
fn is_equal_unless_empty<'b>(extent: Val<'b>, other: Val<'b>) -> bool {
    let Some(&[condition, _, otherwise]) = extent.made_by(&Op::Select).as_deref() else {
        return extent == other;
    };
    let zero = other.builder().index(0);
    otherwise == other && condition.made_by(&Op::Map(Elementwise::Eq)) == Some(vec![other, zero])
}

/// Two slices along one axis are one, if the product of their steps is known not to overflow.
pub(super) fn slice_of_slice<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (&Op::Slice { axis }, &[x, start, size, step]) = (op.op(), op.operands()) else {
        return None;
    };
    let [whole, inner_start, _, inner_step] = x.made_by(op.op())?[..] else {
        return None;
    };
    let step = inner_step.as_int()?.checked_mul(step.as_int()?)?;
    Some(whole.slice(axis, inner_start + start * inner_step, size, step))
}

/// A slice that lies within one part of a concat reads that part.
pub(super) fn slice_of_concat<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (&Op::Slice { axis }, &[x, start, size, step]) = (op.op(), op.operands()) else {
        return None;
    };
    let mut start = start.as_int()?;
    let size = size.as_int()?;
    if start < 0 || !is_unit(step) {
        return None;
    }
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
    let slices = op.operands().iter().map(|part| part.made_by(&Op::Slice { axis }));
    let slices = slices.collect::<Option<Vec<_>>>()?;
    let [whole, first_start, ..] = slices[0][..] else {
        return None;
    };
    let mut end = first_start;
    for slice in &slices {
        let [sliced, start, size, step] = slice[..] else {
            return None;
        };
        if sliced != whole || start != end || !is_unit(step) {
            return None;
        }
        end = end + size;
    }
    Some(whole.slice(axis, first_start, op.result().dim(axis), 1))
}

/// A concat takes over the parts of another along the same axis, unless that is stored anyway.
pub(super) fn concat_of_concat<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let &Op::Concat { axis } = op.op() else {
        return None;
    };
    let mut parts = Vec::new();
    for (position, &part) in op.operands().iter().enumerate() {
        match part.made_by(op.op()) {
            Some(inner_parts) if op.is_sole_user_of(position) => parts.extend(inner_parts),
            _ => parts.push(part),
        }
    }
    let has_merged = parts.len() > op.operands().len();
    (has_merged && parts.len() <= MAX_PARTS).then(|| op.result().builder().concat(&parts, axis))
}

/// Two pads with one fill value add up.
pub(super) fn pad_of_pad<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Pad, &[x, fill, ref amounts @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    let [inner, inner_fill, ref inner_amounts @ ..] = x.made_by(&Op::Pad)?[..] else {
        return None;
    };
    if inner_fill != fill {
        return None;
    }
    let mut operands = vec![inner, fill];
    operands.extend(inner_amounts.iter().zip(amounts).map(|(&first, &second)| first + second));
    Some(x.builder().op(Op::Pad, &operands))
}

/// A convolution pads its spatial axes with zeros by itself.
pub(super) fn conv_of_pad<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Conv { .. }, &[x, weights, ref own_amounts @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    // A channels-first model has a transpose between the two.
    let (padded, perm) = match as_transpose(x) {
        Some(transpose) => transpose,
        None => (x, (0..x.rank().ok()?).collect()),
    };
    let [inner, fill, ref amounts @ ..] = padded.made_by(&Op::Pad)?[..] else {
        return None;
    };
    let amounts = permuted(amounts, &perm);
    let [batch_low, batch_high, ref spatial @ .., channel_low, channel_high] = amounts[..] else {
        return None;
    };
    if ![fill, batch_low, batch_high, channel_low, channel_high].into_iter().all(is_plus_zero) {
        return None;
    }
    let mut operands = vec![inner.transpose(&perm), weights];
    operands.extend(own_amounts.iter().zip(spatial).map(|(&own, &more)| own + more));
    Some(x.builder().op(op.op().clone(), &operands))
}

fn is_plus_zero(scalar: Val) -> bool {
    scalar.as_uniform().is_some_and(|value| value.to_f64().to_bits() == 0)
}
