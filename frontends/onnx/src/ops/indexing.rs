//! Operators whose positions are data: gathers, scatters, selection and sorting.

use tenon_frontend_common::compose::{Sequences, Sorting};
use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::build::{Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Elementwise, ensure};

use super::operands::{Settings, required};
use super::{multi, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("Compress", 9, compress),
        op("Gather", 1, |node| {
            node.first().and_then(|[x, at]| Ok(x.take(node.axis(x, 0)?, at, true)))
        }),
        op("GatherElements", 11, |node| {
            node.first().and_then(|[x, at]| Ok(x.take_along(node.axis(x, 0)?, at, true)))
        }),
        op("GatherND", 11, |node| {
            node.first()
                .and_then(|[x, at]| Ok(x.gather_nd(at, node.attr_or("batch_dims", 0)?, true)))
        }),
        op("NonZero", 9, non_zero),
        op("ReverseSequence", 10, reverse_sequence),
        op("Scatter", 9, scatter_elements),
        op("ScatterElements", 11, scatter_elements),
        op("ScatterND", 11, scatter_nd),
        op("TensorScatter", 24, tensor_scatter),
        multi("TopK", 1, top_k),
        multi("Unique", 11, unique),
    ]
}

/// The input and its attribute `axis`; without one, the input as a vector.
fn axis_or_flattened<'b>(node: &Node<'b>) -> Result<(Val<'b>, usize)> {
    let x = node.operand(0)?;
    node.optional_attr("axis")?
        .map_or(Ok((x.flatten(), 0)), |axis| Ok((x, axis_in(axis, x.rank()?)?)))
}

fn compress<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (x, axis) = axis_or_flattened(node)?;
    let condition = node.operand(1)?;
    let [_] = dims_of(condition, "the condition")?;
    Ok(x.take(axis, condition.nonzero().flatten(), false))
}

fn non_zero<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    Ok(node.operand(0)?.nonzero().transpose(&[1, 0]))
}

fn reverse_sequence<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, lengths] = node.first()?;
    let time_axis: usize = node.attr_or("time_axis", 0)?;
    let batch_axis = node.attr_or("batch_axis", 1)?;
    ensure!(time_axis.max(batch_axis) <= 1, "'time_axis' and 'batch_axis' must be 0 or 1");
    Ok(x.reverse_prefixes(time_axis, batch_axis, lengths))
}

fn scatter_elements<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, indices, updates] = node.first()?;
    let axis = node.axis(x, 0)?;
    let updates = shaped(updates, &indices.dims()?, "the updates")?;
    scatter(node, x, updates, |x, updates, combine| {
        x.put_along(axis, indices, updates, true, combine)
    })
}

fn scatter_nd<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, indices, updates] = node.first()?;
    scatter(node, x, updates, |x, updates, combine| x.scatter_nd(indices, updates, true, combine))
}

/// Applies the attribute `reduction` to a way of writing updates.
fn scatter<'b>(
    node: &Node<'b>,
    x: Val<'b>,
    updates: Val<'b>,
    write: impl Fn(Val<'b>, Val<'b>, Option<Elementwise>) -> Val<'b>,
) -> Result<Val<'b>> {
    use Elementwise::*;
    let element = x.element()?;
    if node.optional_attr("reduction")? == Some("mean") {
        let wide = match element {
            _ if element.is_float() => ElementType::F64,
            _ if element.is_signed() => ElementType::I64,
            _ => ElementType::U64,
        };
        let x = x.cast(wide);
        let updates = updates.cast(wide);
        let sum = write(x, updates, Some(Add));
        let count = write(x.full_like(1), updates.full_like(1), Some(Add));
        return Ok(
            if element.is_float() { sum / count } else { sum.floor_div(count) }.cast(element)
        );
    }
    let (add, mul) = if element == ElementType::Bool { (Or, And) } else { (Add, Mul) };
    let reductions = [
        ("none", None),
        ("add", Some(add)),
        ("mul", Some(mul)),
        ("max", Some(Max)),
        ("min", Some(Min)),
    ];
    Ok(write(x, updates, node.choice("reduction", &reductions)?))
}

fn tensor_scatter<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [cache, update] = node.first()?;
    let axis = node.axis(cache, -2)?;
    let mut expected = cache.dims()?;
    ensure!(axis > 0, "the sequence axis cannot be the batch axis");
    let capacity = std::mem::replace(&mut expected[axis], update.dim(axis));
    let mut positions = b.positions(&shaped(update, &expected, "the update")?.dims()?, axis);
    let is_circular = node.choice("mode", &[("linear", false), ("circular", true)])?;
    if let Some(starts) = node.optional_operand(2) {
        let starts = shaped(starts, &expected[..1], "write_indices")?.along(0, expected.len());
        // Reduced first, so that the sum cannot wrap.
        positions =
            positions + if is_circular { starts.floor_mod(capacity.max(1)) } else { starts };
    }
    if is_circular {
        positions = positions.floor_mod(capacity);
    }
    Ok(cache.put_along(axis, positions, update, false, None))
}

/// Without `sorted` any order will do, so the results are always sorted.
fn top_k<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let x = node.operand(0)?;
    let stated = node.optional_attr("k")?.map(|k| node.builder().index(k));
    let k = required(Ok(node.index(1)?.or(stated)), "K")?;
    let (values, positions) = x.top_k(node.axis(x, -1)?, k, node.attr_or("largest", true)?);
    Ok(vec![values, positions])
}

fn unique<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (x, axis) = axis_or_flattened(node)?;
    let unique = x.unique(axis, node.attr_or("sorted", true)?)?;
    Ok(vec![unique.values, unique.first, unique.inverse, unique.counts])
}
