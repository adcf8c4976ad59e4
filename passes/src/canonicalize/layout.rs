//! Sinks transposes: an op on a transposed tensor becomes a transpose of the op on the tensor
//! itself.
//!
//! `core.conv` is channels-last, so a channels-first model arrives with a transpose on each side of
//! every convolution. Sinking brings the one after a convolution to the one before the next, where
//! the two cancel. A transposed constant stays as it is, since its elements can be laid out at
//! will.

use std::ops::Range;

use tenon_ir::build::{Poly, Val};
use tenon_ir::{Axes, Op};

use super::broadcasts::{is_one, source, source_extents};
use super::permutation::{
    as_transpose, inverse, keeps_order, order_by, permuted, reshaped, transposed,
};
use crate::Match;

/// How many values are visited in search of a convolution.
const MAX_SEARCH: usize = 64;

pub(super) fn elementwise<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let perm = shared_layout(op.op().is_elementwise().then(|| op.operands())?)?;
    Some(under(&perm, op.op().clone(), op.operands()))
}

pub(super) fn concat<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let &Op::Concat { axis } = op.op() else {
        return None;
    };
    let perm = shared_layout(op.operands())?;
    Some(under(&perm, Op::Concat { axis: perm[axis] }, op.operands()))
}

/// Builds `op` on operands with the transpose by `perm` undone, and then does that transpose.
fn under<'b>(perm: &[usize], op: Op, operands: &[Val<'b>]) -> Val<'b> {
    let operands: Vec<_> = operands.iter().map(|&x| transposed(x, &inverse(perm))).collect();
    transposed(operands[0].builder().op(op, &operands), perm)
}

/// The permutation to sink below an op of several operands.
///
/// If they disagree, a convolution's result has its way, unless another is read as it is. Each op
/// thus settles on one layout.
fn shared_layout(operands: &[Val]) -> Option<Axes> {
    let mut voters: Vec<_> = operands.iter().copied().filter(|&x| has_a_layout(x)).collect();
    let perm = voters.iter().find_map(|&x| layout(x))?;
    if voters.iter().all(|&x| fits(x, &perm)) {
        return Some(perm);
    }
    voters.retain(|&x| comes_from_convolution(x));
    let perm = voters.iter().find_map(|&x| layout(x))?;
    voters.iter().all(|&x| layout(x).is_some() || fits(x, &perm)).then_some(perm)
}

/// The permutation of a transpose, or of one under a broadcast that adds no axis.
fn layout(x: Val) -> Option<Axes> {
    as_transpose(source(x))
        .map(|(_, perm)| perm)
        .filter(|perm| x.rank().is_ok_and(|rank| rank == perm.len()))
}

/// Whether undoing a transpose by `perm` leaves no transpose on `x`.
fn fits(x: Val, perm: &[usize]) -> bool {
    match layout(x) {
        Some(own) => own[..] == *perm,
        None => source_extents(x).is_some_and(|extents| keeps_order(&extents, &inverse(perm))),
    }
}

/// Whether the order of its elements in memory matters: not for a constant, nor for what is surely
/// repeated.
fn has_a_layout(x: Val) -> bool {
    let extents = source_extents(x).expect("an elementwise op's operand is ranked");
    let sizes = x.dims().expect("an elementwise op's operand is ranked");
    let is_repeated =
        extents.into_iter().zip(sizes).any(|(extent, size)| is_one(extent) && !is_one(size));
    !is_repeated && !x.builder().is_constant(source(x).value())
}

/// Whether a convolution is among the nearest ops behind a value.
fn comes_from_convolution(x: Val) -> bool {
    let mut seen = vec![x];
    for next in 0..MAX_SEARCH {
        match seen.get(next).map(|value| value.producer()) {
            None => break,
            Some(Some((Op::Conv { .. } | Op::ConvTranspose { .. }, _))) => return true,
            Some(None | Some((Op::MatMul, _))) => {}
            Some(Some((op, operands))) => {
                for operand in operands {
                    let is_followed = !operand.ty().is_scalar()
                        && (!op.is_elementwise() || has_a_layout(operand));
                    if is_followed && !seen.contains(&operand) {
                        seen.push(operand);
                    }
                }
            }
        }
    }
    false
}

/// The tensor and the permutation behind an operand.
fn untransposed(x: Val) -> Option<(Val, Axes)> {
    let perm = layout(x).filter(|_| !x.builder().is_constant(source(x).value()))?;
    // A convolution's result stays channels-last even where it is repeated, as it is to be
    // enlarged.
    (source(x) == x || comes_from_convolution(x)).then(|| (transposed(x, &inverse(&perm)), perm))
}

/// The ops on one tensor that name its axes, or have settings for each.
pub(super) fn along_axes<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (x, perm) = untransposed(*op.operands().first()?)?;
    let settings = &op.operands()[1..];
    let undo = inverse(&perm);
    // `places` says where each axis of the result lies in memory, relative to the others.
    let (op, settings, places): (_, _, Vec<_>) = match op.op() {
        &Op::Slice { axis } => (Op::Slice { axis: perm[axis] }, settings.to_vec(), perm.to_vec()),
        &Op::Scan { combine, axis } => {
            (Op::Scan { combine, axis: perm[axis] }, Vec::new(), perm.to_vec())
        }
        Op::Tile => (Op::Tile, permuted(settings, &undo), perm.to_vec()),
        Op::Pad => {
            (Op::Pad, [&settings[..1], &permuted(&settings[1..], &undo)].concat(), perm.to_vec())
        }
        &Op::Window { axis } => (
            Op::Window { axis: perm[axis] },
            settings.to_vec(),
            [&perm[..=axis], &perm[axis..]].concat(),
        ),
        Op::Reduce { combine, axes } => {
            let reduced = (0..perm.len()).filter(|&axis| axes.contains(&undo[axis])).collect();
            let kept = (0..perm.len())
                .filter(|axis| !axes.contains(axis))
                .map(|axis| perm[axis])
                .collect();
            (Op::Reduce { combine: *combine, axes: reduced }, Vec::new(), kept)
        }
        _ => return None,
    };
    let result = x.builder().op(op, &[&[x], &settings[..]].concat());
    Some(transposed(result, &inverse(&order_by(places.len(), |axis| places[axis]))))
}

/// A reshape that splits axes, or joins axes that are neighbours in memory too.
pub(super) fn reshape<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (x, perm) = untransposed(*op.operands().first().filter(|_| *op.op() == Op::Reshape)?)?;
    let extents = x.dims().ok()?;
    let sizes = &op.operands()[1..];
    let old: Axes = perm.iter().copied().filter(|&axis| !is_one(extents[axis])).collect();
    let new: Axes = (0..sizes.len()).filter(|&axis| !is_one(sizes[axis])).collect();
    let polys = |extents: &[Val], axes: &[usize]| {
        Vec::from_iter(axes.iter().map(|&axis| x.builder().poly(extents[axis])))
    };
    let follows =
        |&a: &usize, &b: &usize| a < b && (a + 1..b).all(|between| is_one(extents[between]));

    // An axis of extent 1 may lie anywhere. It goes after the axis before it, where it would be
    // without the transpose.
    let mut places = vec![0; sizes.len()];
    for (from, to) in equal_runs(&polys(&extents, &old), &polys(sizes, &new))? {
        if !old[from.clone()].is_sorted_by(follows) {
            return None;
        }
        places[new[to.start]..].fill(old[from.start]);
    }
    let order = order_by(sizes.len(), |axis| places[axis]);
    Some(transposed(reshaped(x, &permuted(sizes, &order)), &inverse(&order)))
}

/// Cuts two lists of extents into the shortest runs that have equal products.
fn equal_runs(old: &[Poly], new: &[Poly]) -> Option<Vec<(Range<usize>, Range<usize>)>> {
    let mut runs = Vec::new();
    let mut from = 0;
    let mut to = 0;
    while from < old.len() || to < new.len() {
        let left = running_products(&old[from..]);
        let right = running_products(&new[to..]);
        let ends = |(position, product)| {
            Some((position + 1, right.iter().position(|other| other == product)? + 1))
        };
        let (taken, given) = left.iter().enumerate().find_map(ends)?;
        runs.push((from..from + taken, to..to + given));
        (from, to) = (from + taken, to + given);
    }
    Some(runs)
}

/// The product of each prefix, for as long as that stays a short polynomial.
fn running_products(extents: &[Poly]) -> Vec<Poly> {
    let multiply = |product: &mut Poly, extent| {
        *product = product.times(extent);
        (product.terms().count() <= 64).then(|| product.clone())
    };
    extents.iter().scan(Poly::constant(1), multiply).collect()
}

/// A gather from a convolution's result, as in a resize, keeps the order of its axes.
pub(super) fn gather<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let Op::Gather { follows, wrap } = op.op() else {
        return None;
    };
    let (x, perm) = untransposed(op.operands()[0]).filter(|&(x, _)| comes_from_convolution(x))?;
    let undo = inverse(&perm);
    let indices = &op.operands()[1..];
    let indexed: Axes =
        (0..perm.len()).filter(|&axis| follows[axis].is_none()).map(|axis| perm[axis]).collect();
    let place = |axis| {
        follows.iter().position(|&followed| followed == Some(axis)).map(|reader| perm[reader])
    };
    let order =
        order_by(op.result().rank().ok()?, |axis| place(axis).or(indexed.iter().copied().min()));
    let back = inverse(&order);

    let follows = undo.iter().map(|&axis| follows[axis].map(|followed| back[followed])).collect();
    let indices = permuted(indices, &order_by(indexed.len(), |position| indexed[position]));
    let operands: Vec<_> =
        [x].into_iter().chain(indices.into_iter().map(|index| transposed(index, &order))).collect();
    Some(transposed(x.builder().op(Op::Gather { follows, wrap: *wrap }, &operands), &back))
}
