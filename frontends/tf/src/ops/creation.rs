//! Tensors made from shapes and ranges.

use tenon_frontend_common::compose::Sequences;

use super::lists;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("Fill", |node| {
            Ok(scalar(node.operand(1)?).broadcast(&node.operand(0)?.unpack_indices()?))
        }),
        op("Empty", empty).returns("dtype"),
        op("ZerosLike", zeros_like),
        op("OnesLike", |node| Ok(node.operand(0)?.full_like(1))),
        op("Range", range).returns("Tidx=i32"),
        op("LinSpace", lin_space).in_compute_type(),
        op("OneHot", one_hot),
    ]
}

fn empty<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    Ok(node
        .builder()
        .scalar(result_element(node, "dtype", 0)?, 0)
        .broadcast(&node.operand(0)?.unpack_indices()?))
}

fn zeros_like<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    if let Type::List(_) = x.ty() { lists::zeros_like(x) } else { Ok(x.full_like(0)) }
}

fn range<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let given = node.first()?.map(scalar);
    let element = given[0].element()?;
    let [start, limit, step] =
        given.map(|x| if element.is_float() { x.promoted() } else { index(x) });
    b.check(step.not_equal(0), "the step of a range is zero", &[])?;
    let is_rising = step.greater(0);
    let low = is_rising.select(start, limit);
    let high = is_rising.select(limit, start);
    b.check(
        low.less_equal(high),
        "a step of {} does not lead from {} to {}",
        &[step, start, limit],
    )?;
    let distance = high - low;
    let count = if element.is_float() {
        (distance / step.abs()).ceil()
    } else if element.bits() < 64 || matches!(step.as_int(), Some(1 | -1)) {
        // A distance that wraps here is negative, and so is refused as a size, as its true value
        // would be.
        distance.ceil_div(step.abs())
    } else {
        // The distance between two `i64`s, and the size of one, fit only an unsigned type.
        let distance = distance.cast(ElementType::U64);
        let stride = step.abs().cast(ElementType::U64);
        distance / stride + (distance % stride).min(1)
    };
    let positions = b.iota(count.cast(ElementType::I64));
    Ok(match (start.as_int(), step.as_int()) {
        (Some(0), Some(1)) => positions.cast(element),
        _ => (positions.cast(start.element()?) * step + start).cast(element),
    })
}

/// If a vector of indices is known to be 0, 1, 2 and so on.
pub(super) fn counts_up(indices: Val) -> bool {
    match (indices.as_constant(), indices.producer()) {
        (Some(known), _) => {
            known.shape().len() == 1 && (0..known.len()).all(|at| known.get(at) == at.into())
        }
        (_, Some((Op::Cast { to: ElementType::I32 }, source))) => {
            source[0].made_by(&Op::Iota).is_some()
        }
        (_, producer) => matches!(producer, Some((Op::Iota, _))),
    }
}

fn lin_space<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [start, stop, count] = node.first()?.map(scalar);
    let element = start.element()?;
    let count = index(count);
    b.check(count.greater(0), "the number of points must be positive, not {}", &[count])?;
    let positions = b.iota(count);
    let last = (count - 1).max(1);
    Ok(positions
        .equal(last)
        .select(stop, start + (stop - start) / last.cast(element) * positions.cast(element)))
}

fn one_hot<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [indices, depth, on, off] = node.first()?;
    let axis = axis_in(node.attr_or("axis", -1)?, indices.rank()? + 1)?;
    Ok(indices.one_hot(axis, index(depth)).select(scalar(on), scalar(off)))
}
