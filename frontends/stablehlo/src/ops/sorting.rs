//! `sort` and the greatest elements. Every sort is stable.

use tenon_frontend_common::compose::Sorting;
use tenon_ir::build::axis_in;

use super::bits::total_order;
use super::body::{Body, Formula};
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
    let comparator = Body::new(node, &interleave(&rows, |x| [x, x]))?;
    let positions = match comparator.trace(|args, results| Ok(known_order(args, results)))? {
        Some(Order::Total { descending }) => total_order(rows[0]).argsort(descending),
        Some(Order::Keys(count)) => {
            rows[..count - 1].iter().rfold(rows[count - 1].argsort(false), |order, key| {
                order.take_along(last, key.take_along(last, order, false).argsort(false), false)
            })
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
    let by_keys = |count: &usize| {
        let keys =
            args[..2 * count].chunks(2).map(|pair| (numpy_order(pair[0]), numpy_order(pair[1])));
        let is_less = keys.rfold(None, |rest, (x, y)| {
            Some(rest.map_or(x.less(y), |rest| x.less(y) | x.equal(y) & rest))
        });
        results == is_less.as_slice()
    };
    let x = total_order(args[0]);
    let y = total_order(args[1]);
    let total = [false, true]
        .into_iter()
        .find(|&descending| results == [if descending { y.less(x) } else { x.less(y) }]);
    let keys = (1..=MAX_KEYS.min(args.len() / 2)).find(by_keys);
    keys.map(Order::Keys).or(total.map(|descending| Order::Total { descending }))
}

/// The key that JAX compares.
fn numpy_order(x: Val) -> Val {
    match x.element().is_ok_and(ElementType::is_float) {
        true => total_order(x.is_nan().select(f64::NAN, x.equal(0).select(0, x))),
        false => x,
    }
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
    let precedes = |first: Val<'b>, second: Val<'b>| {
        let pairs = interleave(rows, |x| {
            [first, second].map(|positions| x.take_along(last, positions, false))
        });
        Ok::<_, Error>(comparator.apply(&pairs)?[0])
    };
    // Sorted runs of one length are merged in pairs, by exchanges over distances that halve from
    // that length down to 1.
    let exchange = |state: &[Val<'b>]| {
        let &[run, distance, order] = state else { unreachable!("the loop carries three values") };
        let slots = b.iota(length);
        // The first exchange mirrors the two runs.
        let partners = slots ^ distance.equal(run).select(run * 2 - 1, distance);
        let partners = partners.less(length).select(partners, slots);
        let low = order.take(last, slots.min(partners), false);
        let high = order.take(last, slots.max(partners), false);
        let is_high_first = precedes(high, low)?;
        let is_tie = is_high_first.equal(precedes(low, high)?);
        let is_swapped = is_tie.select(high.less(low), is_high_first);
        let order = (is_swapped ^ slots.less(partners)).select(low, high);

        let is_merged = distance.equal(1);
        Ok(vec![is_merged.select(run * 2, run), is_merged.select(run * 2, distance / 2), order])
    };
    let start = [b.index(1), b.index(1), b.positions(&shape, last)];
    Ok(b.while_loop(&start, |state| Ok(state[0].less(length)), exchange)?[2])
}
