//! `sort` and the greatest elements. Every sort is stable.

use tenon_ir::build::axis_in;

use super::bits::total_order;
use super::body::Body;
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
    let (axis, last) = (axis_in(node.attr_or("dimension", -1)?, rank)?, rank - 1);
    let rows: Vec<_> = node.operands().iter().map(|x| x.move_axis(axis, last)).collect();
    let comparator = Body::new(node, &interleave(&rows, |x| [x, x]))?;
    let positions = match comparator.trace(|args, results| Ok(known_order(args, results)))? {
        Some(Order::Total { descending }) => total_order(rows[0]).argsort(descending),
        Some(Order::Keys(count)) => rows[..count - 1].iter().rfold(rows[count - 1].argsort(false), |order, key| {
            order.take_along(last, key.take_along(last, order, false).argsort(false), false)
        }),
        None => ranks(&comparator, &rows, last)?.argsort(false),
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
        let keys = args[..2 * count].chunks(2).map(|pair| (numpy_order(pair[0]), numpy_order(pair[1])));
        let is_less =
            keys.rfold(None, |rest, (x, y)| Some(rest.map_or(x.less(y), |rest| x.less(y) | x.equal(y) & rest)));
        results == is_less.as_slice()
    };
    let (x, y) = (total_order(args[0]), total_order(args[1]));
    let total =
        [false, true].into_iter().find(|&descending| results == [if descending { y.less(x) } else { x.less(y) }]);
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

/// For each element, how many come before it by any comparator. This takes quadratic time, but no memory.
fn ranks<'b>(comparator: &Body<'_, 'b>, rows: &[Val<'b>], last: usize) -> Result<Val<'b>> {
    let pairs = interleave(rows, |x| [x.unsqueeze(&[last]), x.unsqueeze(&[last + 1])]);
    Ok(comparator.formula(1)?.apply(&pairs)?[0].cast(ElementType::I64).sum(&[last + 1], false))
}
