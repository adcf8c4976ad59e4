//! Tensors that are made from attributes and sizes.

use tenon_frontend_common::compose::Sequences;
use tenon_frontend_common::operands::dims_of;
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Attr, Dense, ElementType, ensure};

use super::op;
use super::operands::{Settings, required};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("Constant", 1, |node| Ok(node.builder().constant(constant(node)?))),
        op("ConstantOfShape", 9, constant_of_shape),
        op("EyeLike", 9, eye_like),
        op("OneHot", 9, one_hot),
        op("Range", 11, range),
    ]
}

fn constant(node: &Node) -> Result<Dense> {
    let strings = node.optional_attr::<Vec<&str>>("value_strings")?;
    let strings = strings.map(|strings| Dense::from_strings(&[strings.len() as i64], strings));
    let given = [
        tensor_attr(node, "value")?,
        tensor_attr(node, "sparse_value")?,
        node.optional_attr::<&str>("value_string")?.map(Dense::scalar_string),
        strings.transpose().map_err(Error::invalid)?,
        node.optional_attr::<f64>("value_float")?
            .map(|value| Dense::scalar(ElementType::F32, value)),
        node.optional_attr::<Vec<f64>>("value_floats")?
            .map(|values| Dense::vector(ElementType::F32, values)),
        node.optional_attr::<i64>("value_int")?.map(|value| Dense::scalar(ElementType::I64, value)),
        node.optional_attr::<Vec<i64>>("value_ints")?
            .map(|values| Dense::vector(ElementType::I64, values)),
    ];
    let mut values: Vec<_> = given.into_iter().flatten().collect();
    ensure!(values.len() == 1, "it must have one value, but has {}", values.len());
    Ok(values.remove(0))
}

/// A tensor attribute. The importer keeps only the type of one whose elements Tenon lacks.
fn tensor_attr(node: &Node, name: &str) -> Result<Option<Dense>> {
    match node.optional_attr::<&Attr>(name)? {
        Some(Attr::Type(ty)) => {
            Err(Error::unsupported(format!("values of type {ty} are not supported")))
        }
        _ => Ok(node.optional_attr::<&Dense>(name)?.cloned()),
    }
}

fn constant_of_shape<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let value = tensor_attr(node, "value")?.unwrap_or(Dense::scalar(ElementType::F32, 0));
    ensure!(value.len() == 1, "attribute 'value' must hold one element, not {}", value.len());
    Ok(node.builder().constant(value).reshape(&[]).broadcast(&node.operand(0)?.unpack_indices()?))
}

fn eye_like<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let shape: [_; 2] = dims_of(x, "the input")?;
    let is_diagonal =
        (b.positions(&shape, 1) - b.positions(&shape, 0)).equal(node.attr_or("k", 0i64)?);
    Ok(is_diagonal.cast(node.element_attr("dtype")?.unwrap_or(x.element()?)))
}

fn one_hot<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let given = node.operand(0)?;
    let indices = given.cast(ElementType::I64);
    let depth = required(node.index(1), "depth")?;
    let axis = tenon_ir::build::axis_in(node.attr_or("axis", -1)?, indices.rank()? + 1)?;
    let values = node.operand(2)?.reshape(&[node.builder().index(2)]).unpack()?;
    // A huge `ui64` turns negative as an `i64`, and must stay out of range.
    let counts_from_end = indices.less(0) & (given.element()? != ElementType::U64);
    Ok(counts_from_end
        .select(indices + depth, indices)
        .one_hot(axis, depth)
        .select(values[1], values[0]))
}

/// Floats are computed in `f64`, which is as wide as any `stash_type`.
fn range<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let element = node.operand(0)?.element()?;
    let wide = if element.is_float() { ElementType::F64 } else { ElementType::I64 };
    let start = required(node.scalar(0), "start")?;
    let limit = required(node.scalar(1), "limit")?;
    let delta = required(node.scalar(2), "delta")?;
    ensure!(
        limit.element()? == element && delta.element()? == element,
        "start, limit and delta differ in type"
    );
    b.check(delta.not_equal(0), "the delta of a range is zero", &[])?;
    if !element.is_float() {
        let count = integer_range_length(start.cast(wide), limit.cast(wide), delta.cast(wide))?;
        // The product may wrap, but the sum lies between the bounds, so it wraps back.
        return Ok(b.iota(count).cast(element) * delta + start);
    }
    let [start, limit, delta] = [start, limit, delta].map(|bound| bound.cast(wide));
    let count = ((limit - start) / delta).ceil();
    b.check(count.abs().less(f64::INFINITY), "the length of a range is not finite: {}", &[count])?;
    let steps = b.iota(count.cast(ElementType::I64).max(0));
    Ok((steps.cast(wide) * delta + start).cast(element))
}

/// How many of `start`, `start + delta` and so on lie before `limit`.
fn integer_range_length<'b>(start: Val<'b>, limit: Val<'b>, delta: Val<'b>) -> Result<Val<'b>> {
    /// With such a delta, a span that wraps when it is rounded up has too many steps anyway.
    const SMALL_DELTA: u64 = 64;
    const TOO_WIDE: &str = "the bounds {} and {} of a range are too far apart";
    let b = start.builder();
    let is_rising = delta.greater(0);
    let low = is_rising.select(start, limit);
    let high = is_rising.select(limit, start);
    let span = high - low;
    if delta.as_int().is_some_and(|delta| delta.unsigned_abs() <= SMALL_DELTA) {
        // The usual range over an extent. In this form its length is seen to be that extent.
        b.check(high.less(low).equal(span.less(0)), TOO_WIDE, &[start, limit])?;
        return Ok(span.max(0).ceil_div(is_rising.select(delta, -delta)));
    }
    let is_empty = high.less_equal(low);
    b.check(is_empty | span.greater(0), TOO_WIDE, &[start, limit])?;
    // Dividing by the delta itself, since the least `i64` has no negation.
    let later_steps = ((span.max(1) - 1) / delta).abs();
    Ok(is_empty.select(0, later_steps + 1))
}
