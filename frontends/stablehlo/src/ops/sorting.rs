//! `sort` and the greatest elements. Every sort is stable.

use tenon_frontend_common::compose::Sorting;
use tenon_ir::build::axis_in;

use super::bits::total_order;
use super::body::{Computation, Formula};
use super::prelude::*;

pub(super) fn rows() -> Vec<Lowering> {
    vec![Lowering::multi("sort", sort)]
}

/// The `k` greatest elements along the last axis by the total order, and their positions.
pub(super) fn top_k<'b>(x: Val<'b>, k: Val<'b>) -> Result<Vec<Val<'b>>> {
    let axis = axis_in(-1, x.rank()?)?;
    let (_, positions) = total_order(x).top_k(axis, k, true);
    Ok(vec![x.take_along(axis, positions, false), positions.cast(ElementType::I32)])
}

/// A comparator that `core.argsort` can stand in for.
#[derive(Clone, Copy)]
enum Order {
    /// By so many leading operands, as NumPy has it: the zeros are equal, and NaN is the greatest.
    Keys(usize),
    /// By the total order of the first operand.
    Total { descending: bool },
}

fn sort<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    same_shape(node.operands())?;
    let rank = node.operand(0)?.rank()?;
    let axis = axis_in(node.attr_or("dimension", -1)?, rank)?;
    let last = rank - 1;
    let rows: Vec<_> = node.operands().iter().map(|x| x.move_axis(axis, last)).collect();
    let comparator = Computation::new(node, &interleave(&rows, |x| [x, x]))?;
    let positions = match comparator.trace(|args, results| Ok(known_order(args, results)))? {
        Some(Order::Total { descending }) => total_order(rows[0]).argsort(descending),
        Some(Order::Keys(count)) => {
            // One stable sort for each key, from the last to the first.
            let mut order = rows[count - 1].argsort(false);
            for key in rows[..count - 1].iter().rev() {
                let by_key = key.take_along(last, order, false).argsort(false);
                order = order.take_along(last, by_key, false);
            }
            order
        }
        None => bitonic_order(&comparator.formula(1)?, &rows, last)?,
    };
    Ok(rows.iter().map(|x| x.take_along(last, positions, false).move_axis(last, axis)).collect())
}

fn interleave<'b>(operands: &[Val<'b>], pair: impl Fn(Val<'b>) -> [Val<'b>; 2]) -> Vec<Val<'b>> {
    operands.iter().copied().flat_map(pair).collect()
}

fn known_order(args: &[Val], results: &[Val]) -> Option<Order> {
    /// Further operands are only ever carried along.
    const MAX_KEYS: usize = 16;
    for count in 1..=MAX_KEYS.min(args.len() / 2) {
        if results == [is_less_by_keys(&args[..2 * count])] {
            return Some(Order::Keys(count));
        }
    }
    let x = total_order(args[0]);
    let y = total_order(args[1]);
    if results == [x.less(y)] {
        Some(Order::Total { descending: false })
    } else if results == [y.less(x)] {
        Some(Order::Total { descending: true })
    } else {
        None
    }
}

/// The lexicographic comparison that JAX writes. `args` holds both values of each key in turn.
fn is_less_by_keys<'b>(args: &[Val<'b>]) -> Val<'b> {
    let (first, later) = args.split_at(2);
    let x = numpy_order(first[0]);
    let y = numpy_order(first[1]);
    if later.is_empty() { x.less(y) } else { x.less(y) | (x.equal(y) & is_less_by_keys(later)) }
}

/// The key that JAX compares.
fn numpy_order(x: Val) -> Val {
    if !x.element().is_ok_and(ElementType::is_float) {
        return x;
    }
    total_order(x.is_nan().select(f64::NAN, x.equal(0).select(0, x)))
}

/// The positions that sort the last axis by any comparator, in `O(n log^2 n)`.
///
/// This is the form of Batcher's bitonic network in which every exchange ascends, so a row of any
/// length sorts as if it were filled up with greatest elements. Ties go by position, which makes it
/// stable. And since a network only exchanges, a comparator that is no order, such as `<` with NaN,
/// still loses no element.
fn bitonic_order<'b>(comparator: &Formula<'b>, rows: &[Val<'b>], last: usize) -> Result<Val<'b>> {
    let b = rows[0].builder();
    let shape = rows[0].dims()?;
    let length = shape[last];
    // Sorted runs of one length are merged in pairs, by exchanges over distances that halve from
    // that length down to 1. The loop carries that length, the distance, and the order so far.
    let start = [b.index(1), b.index(1), b.positions(&shape, last)];
    let end = b.while_loop(
        &start,
        |carried| Ok(carried[0].less(length)),
        |carried| {
            let &[run, distance, order] = carried else {
                unreachable!("the loop carries three values")
            };
            let slots = b.iota(length);
            // The first exchange mirrors the two runs.
            let partners = slots ^ distance.equal(run).select(run * 2 - 1, distance);
            let partners = partners.less(length).select(partners, slots);
            let low = order.take(last, slots.min(partners), false);
            let high = order.take(last, slots.max(partners), false);
            let is_high_first = precedes(comparator, rows, [high, low], last)?;
            let is_tie = is_high_first.equal(precedes(comparator, rows, [low, high], last)?);
            let is_swapped = is_tie.select(high.less(low), is_high_first);
            let order = (is_swapped ^ slots.less(partners)).select(low, high);

            let is_merged = distance.equal(1);
            Ok(vec![is_merged.select(run * 2, run), is_merged.select(run * 2, distance / 2), order])
        },
    )?;
    Ok(end[2])
}

/// Whether the elements at the first `positions` along `axis` come before those at the second.
fn precedes<'b>(
    comparator: &Formula<'b>,
    rows: &[Val<'b>],
    positions: [Val<'b>; 2],
    axis: usize,
) -> Result<Val<'b>> {
    let pairs = interleave(rows, |x| positions.map(|at| x.take_along(axis, at, false)));
    Ok(comparator.apply(&pairs)?[0])
}
