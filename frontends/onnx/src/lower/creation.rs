//! Tensors that are made from attributes and sizes.

use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Attr, Dense, ElementType, ensure};

use super::settings::{Settings, required};
use super::{computed, extents, row};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        row("Constant", 1, |node| Ok(node.builder().constant(constant(node)?))),
        row("ConstantOfShape", 9, constant_of_shape),
        row("EyeLike", 9, eye_like),
        row("OneHot", 9, one_hot),
        computed("Range", 11, range),
    ]
}

fn constant(node: &Node) -> Result<Dense> {
    for name in ["value", "sparse_value"] {
        if let Some(value) = tensor_attr(node, name)? {
            return Ok(value);
        }
    }
    let given = [
        node.optional_attr::<f64>("value_float")?.map(|value| Dense::scalar(ElementType::F32, value)),
        node.optional_attr::<Vec<f64>>("value_floats")?.map(|values| Dense::vector(ElementType::F32, values)),
        node.optional_attr::<i64>("value_int")?.map(|value| Dense::scalar(ElementType::I64, value)),
        node.optional_attr::<Vec<i64>>("value_ints")?.map(|values| Dense::vector(ElementType::I64, values)),
    ];
    let missing = || Error::unsupported("it has no numeric value, and strings are not supported");
    given.into_iter().flatten().next().ok_or_else(missing)
}

/// A tensor attribute. The importer keeps only the type of one whose elements Tenon lacks.
fn tensor_attr(node: &Node, name: &str) -> Result<Option<Dense>> {
    match node.optional_attr::<&Attr>(name)? {
        Some(Attr::Type(ty)) => Err(Error::unsupported(format!("values of type {ty} are not supported"))),
        _ => Ok(node.optional_attr::<&Dense>(name)?.cloned()),
    }
}

fn constant_of_shape<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let value = tensor_attr(node, "value")?.unwrap_or(Dense::scalar(ElementType::F32, 0));
    ensure!(value.len() == 1, "attribute 'value' must hold one element, not {}", value.len());
    Ok(node.builder().constant(value).reshape(&[]).broadcast(&node.operand(0)?.unpack_indices()?))
}

fn eye_like<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (b, x) = (node.builder(), node.operand(0)?);
    let shape: [_; 2] = extents(x, "the input")?;
    let is_diagonal = (b.positions(&shape, 1) - b.positions(&shape, 0)).equal(node.attr_or("k", 0i64)?);
    Ok(is_diagonal.cast(node.element_attr("dtype")?.unwrap_or(x.element()?)))
}

fn one_hot<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (indices, depth) = (node.operand(0)?.cast(ElementType::I64), required(node.index(1), "depth")?);
    let axis = tenon_ir::build::axis_in(node.attr_or("axis", -1)?, indices.rank()? + 1)?;
    let values = node.operand(2)?.reshape(&[node.builder().index(2)]).unpack()?;
    Ok(indices.less(0).select(indices + depth, indices).one_hot(axis, depth).select(values[1], values[0]))
}

fn range<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (b, element) = (node.builder(), node.operand(0)?.element()?);
    let wide = if element.is_float() { ElementType::F64 } else { ElementType::I64 };
    let bound = |position, name| required(node.scalar(position), name);
    let (start, limit, delta) = (bound(0, "start")?, bound(1, "limit")?, bound(2, "delta")?);
    b.check(delta.not_equal(0), "the delta of a range is zero", &[])?;
    let count = if element.is_float() {
        ((limit - start).cast(wide) / delta.cast(wide)).ceil().cast(ElementType::I64).max(0)
    } else {
        let (span, delta) = (limit.cast(wide) - start.cast(wide), delta.cast(wide));
        let is_rising = delta.greater(0);
        is_rising.select(span, -span).max(0).ceil_div(is_rising.select(delta, -delta))
    };
    Ok(b.iota(count).cast(element) * delta + start)
}
