//! Sinks transposes: an op on a transposed tensor becomes a transpose of the op on the tensor
//! itself.
//!
//! `core.conv` is channels-last, so a channels-first model arrives with a transpose on each side of
//! every convolution. Sinking brings the one after a convolution to the one before the next, where
//! the two cancel. A transposed constant stays as it is, since its elements can be laid out at
//! will.
//!
//! The *layout* of a value is the permutation of the transpose that made it: for each of its axes,
//! where that lies in memory.

use std::ops::Range;

use tenon_ir::build::{Poly, Val};
use tenon_ir::{Axes, Op};

use super::broadcasts::{unbroadcast, unbroadcast_extents};
use super::permutation::{
    as_transpose, inverse, keeps_order, order_by, permuted, reshaped, transposed,
};
use crate::Match;
use crate::indexing::is_unit;

/// How many values are visited in search of a convolution.
const MAX_SEARCH: usize = 64;

/// Products of extents are compared only up to this many terms.
const MAX_TERMS: usize = 64;

/// An elementwise op works in any layout.
pub(super) fn elementwise<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    if !op.op().is_elementwise() {
        return None;
    }
    let perm = shared_layout(op.operands())?;
    Some(sunk(&perm, op.op().clone(), op.operands()))
}

/// So does a concat, along the axis that its own has become.
pub(super) fn concat<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let &Op::Concat { axis } = op.op() else {
        return None;
    };
    let perm = shared_layout(op.operands())?;
    Some(sunk(&perm, Op::Concat { axis: perm[axis] }, op.operands()))
}

/// Builds `op` on operands with the transpose by `perm` undone, and then does that transpose.
fn sunk<'b>(perm: &[usize], op: Op, operands: &[Val<'b>]) -> Val<'b> {
    let undo = inverse(perm);
    let operands: Vec<_> = operands.iter().map(|&x| transposed(x, &undo)).collect();
    transposed(operands[0].builder().op(op, &operands), perm)
}

/// The permutation to sink below an op of several operands.
///
/// If they disagree, a convolution's result has its way, unless another is read as it is. Each op
/// thus settles on one layout.
fn shared_layout(operands: &[Val]) -> Option<Axes> {
    if operands.iter().all(|&x| layout(x).is_none()) {
        return None;
    }
    let mut voters: Vec<_> = operands.iter().copied().filter(|&x| order_matters(x)).collect();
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
    let (_, perm) = as_transpose(unbroadcast(x))?;
    (x.rank().ok()? == perm.len()).then_some(perm)
}

/// Whether undoing a transpose by `perm` leaves no transpose on `x`.
fn fits(x: Val, perm: &[usize]) -> bool {
    match layout(x) {
        Some(own) => own[..] == *perm,
        None => unbroadcast_extents(x).is_some_and(|extents| keeps_order(&extents, &inverse(perm))),
    }
}

/// Whether the order of its elements in memory matters: not for a constant, nor for what is surely
/// repeated.
fn order_matters(x: Val) -> bool {
    let extents = unbroadcast_extents(x).expect("an elementwise op's operand is ranked");
    let sizes = x.dims().expect("an elementwise op's operand is ranked");
    let is_repeated =
        extents.into_iter().zip(sizes).any(|(extent, size)| is_unit(extent) && !is_unit(size));
    !is_repeated && !is_constant(x)
}

fn is_constant(x: Val) -> bool {
    x.builder().is_constant(unbroadcast(x).value())
}

/// Whether a breadth-first search finds a convolution among the nearest ops behind a value.
fn comes_from_convolution(x: Val) -> bool {
    let mut queue = vec![x];
    for next in 0..MAX_SEARCH {
        let Some(value) = queue.get(next) else {
            break;
        };
        let Some((op, operands)) = value.producer() else {
            continue;
        };
        match op {
            Op::Conv { .. } | Op::ConvTranspose { .. } => return true,
            // Its result has a layout of its own, whatever it reads.
            Op::MatMul => continue,
            _ => {}
        }
        for operand in operands {
            let passes_its_layout_on =
                !operand.ty().is_scalar() && (!op.is_elementwise() || order_matters(operand));
            if passes_its_layout_on && !queue.contains(&operand) {
                queue.push(operand);
            }
        }
    }
    false
}

/// The tensor and the permutation behind an operand.
fn untransposed(x: Val) -> Option<(Val, Axes)> {
    let perm = layout(x)?;
    // A convolution's result stays channels-last even where it is repeated, as it is to be
    // enlarged.
    if is_constant(x) || unbroadcast(x) != x && !comes_from_convolution(x) {
        return None;
    }
    Some((transposed(x, &inverse(&perm)), perm))
}

/// The ops on one tensor that name its axes, or have settings for each.
pub(super) fn along_axes<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    use Op::{Pad, Reduce, Scan, Slice, Tile, Window};
    if !matches!(op.op(), Slice { .. } | Scan { .. } | Tile | Pad | Window { .. } | Reduce { .. }) {
        return None;
    }
    let (x, perm) = untransposed(op.operands()[0])?;
    let settings = &op.operands()[1..];
    let undo = inverse(&perm);

    let mut operands = vec![x];
    match op.op() {
        Tile => operands.extend(permuted(settings, &undo)),
        Pad => {
            let (fill, amounts) = settings.split_first()?;
            operands.push(*fill);
            operands.extend(permuted(amounts, &undo));
        }
        _ => operands.extend(settings),
    }

    // For each axis of the result, where it lies in memory relative to the others.
    let mut places = perm.clone();
    let moved = match *op.op() {
        Slice { axis } => Slice { axis: perm[axis] },
        Scan { combine, axis } => Scan { combine, axis: perm[axis] },
        Window { axis } => {
            places.insert(axis, perm[axis]);
            Window { axis: perm[axis] }
        }
        Reduce { combine, ref axes } => {
            let kept = (0..perm.len()).filter(|axis| !axes.contains(axis));
            places = kept.map(|axis| perm[axis]).collect();
            let reduced = (0..perm.len()).filter(|&axis| axes.contains(&undo[axis]));
            Reduce { combine, axes: reduced.collect() }
        }
        ref without_axes => without_axes.clone(),
    };
    let order = order_by(places.len(), |axis| places[axis]);
    Some(transposed(x.builder().op(moved, &operands), &inverse(&order)))
}

/// A reshape that splits axes, or joins axes that are neighbours in memory too.
pub(super) fn reshape<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Reshape, &[operand, ref sizes @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    let (x, perm) = untransposed(operand)?;
    let extents = x.dims().ok()?;
    // Only the non-unit axes count: `old` are those of `x`, in the order that the reshape sees.
    let old: Axes = perm.iter().copied().filter(|&axis| !is_unit(extents[axis])).collect();
    let new: Axes = (0..sizes.len()).filter(|&axis| !is_unit(sizes[axis])).collect();
    let are_neighbours = |&first: &usize, &second: &usize| {
        first < second && (first + 1..second).all(|between| is_unit(extents[between]))
    };

    // A unit axis may lie anywhere. It goes after the axis before it, where it would be without the
    // transpose.
    let mut places = vec![0; sizes.len()];
    for (from, to) in equal_runs(&polynomials(&extents, &old), &polynomials(sizes, &new))? {
        if !old[from.clone()].is_sorted_by(are_neighbours) {
            return None;
        }
        places[new[to.start]..].fill(old[from.start]);
    }
    let order = order_by(sizes.len(), |axis| places[axis]);
    Some(transposed(reshaped(x, &permuted(sizes, &order)), &inverse(&order)))
}

fn polynomials(extents: &[Val], axes: &[usize]) -> Vec<Poly> {
    axes.iter().map(|&axis| extents[axis].builder().poly(extents[axis])).collect()
}

/// Cuts two lists of extents into the shortest runs that have equal products.
fn equal_runs(old: &[Poly], new: &[Poly]) -> Option<Vec<(Range<usize>, Range<usize>)>> {
    let mut runs = Vec::new();
    let mut from = 0;
    let mut to = 0;
    while from < old.len() || to < new.len() {
        let (taken, given) = shortest_equal_prefixes(&old[from..], &new[to..])?;
        runs.push((from..from + taken, to..to + given));
        from += taken;
        to += given;
    }
    Some(runs)
}

/// The lengths of the first prefixes, neither of them empty, whose products are equal.
fn shortest_equal_prefixes(old: &[Poly], new: &[Poly]) -> Option<(usize, usize)> {
    let new_products = running_products(new);
    for (old_last, product) in running_products(old).iter().enumerate() {
        if let Some(new_last) = new_products.iter().position(|other| other == product) {
            return Some((old_last + 1, new_last + 1));
        }
    }
    None
}

/// The product of each prefix, for as long as that stays a short polynomial.
fn running_products(extents: &[Poly]) -> Vec<Poly> {
    let mut products = Vec::new();
    let mut product = Poly::constant(1);
    for extent in extents {
        product = product.times(extent);
        if product.terms().count() > MAX_TERMS {
            break;
        }
        products.push(product.clone());
    }
    products
}

/// A gather from a convolution's result, as in a resize, keeps the order of its axes.
pub(super) fn gather<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Gather { follows, wrap }, &[operand, ref indices @ ..]) = (op.op(), op.operands())
    else {
        return None;
    };
    let (x, perm) = untransposed(operand)?;
    if !comes_from_convolution(x) {
        return None;
    }

    // An axis of the result lies where the axis of `x` that follows it does. The others, which only
    // the indices have, take the place of the first axis that is indexed.
    let indexed = (0..perm.len()).filter(|&axis| follows[axis].is_none());
    let indexed: Axes = indexed.map(|axis| perm[axis]).collect();
    let place = |axis| match follows.iter().position(|&followed| followed == Some(axis)) {
        Some(follower) => Some(perm[follower]),
        None => indexed.iter().copied().min(),
    };
    let order = order_by(op.result().rank().ok()?, place);
    let back = inverse(&order);

    let mut operands = vec![x];
    for index in permuted(indices, &order_by(indexed.len(), |position| indexed[position])) {
        operands.push(transposed(index, &order));
    }
    let undo = inverse(&perm);
    let follows = undo.iter().map(|&axis| follows[axis].map(|followed| back[followed])).collect();
    Some(transposed(x.builder().op(Op::Gather { follows, wrap: *wrap }, &operands), &back))
}
