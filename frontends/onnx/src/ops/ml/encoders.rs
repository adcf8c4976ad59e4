//! The operators that look categories up in a table.

use tenon_frontend_common::operands::reduce_all;
use tenon_ir::ElementType::{self, F32, F64, I64, Str};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Elementwise, ensure};

use super::lists::{Lists, have_one_length};
use crate::ops::op;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("ai.onnx.ml::CategoryMapper", 1, |node| {
            let integers = node.one_list(&["cats_int64s"])?;
            let strings = node.one_list(&["cats_strings"])?;
            have_one_length(&[("cats_int64s", integers.len()), ("cats_strings", strings.len())])?;
            translate(node, node.builder().constant(integers), node.builder().constant(strings))
        }),
        op("ai.onnx.ml::LabelEncoder", 1, |node| {
            let strings = node.builder().constant(node.one_list(&["classes_strings"])?);
            translate(node, node.builder().iota(strings.dim(0)), strings)
        }),
        op("ai.onnx.ml::LabelEncoder", 2, encode),
        op("ai.onnx.ml::OneHotEncoder", 1, one_hot),
    ]
}

/// The value at each position, and `default` at position -1.
pub(super) fn values_or<'b>(values: Val<'b>, default: Val<'b>, positions: Val<'b>) -> Val<'b> {
    values.builder().concat(&[default.flatten(), values], 0).take(0, positions + 1, false)
}

/// What an element that is no key becomes.
fn default_value<'b>(node: &Node<'b>, element: ElementType) -> Result<Val<'b>> {
    let b = node.builder();
    if let Some(default) = node.list("default_tensor")? {
        let fits = default.len() == 1 && default.element() == element;
        ensure!(fits, "'default_tensor' must hold one value of type {element}");
        return Ok(b.constant(default));
    }
    Ok(match element {
        Str => b.string(node.attr_or("default_string", "_Unused")?),
        _ if element.is_float() => b.scalar(element, node.attr_or("default_float", -0.0)?),
        _ => b.scalar(element, node.attr_or("default_int64", -1i64)?),
    })
}

/// From strings to their integers, or back. Of equal keys, the last counts.
fn translate<'b>(node: &Node<'b>, integers: Val<'b>, strings: Val<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let (keys, values) =
        if x.element()? == Str { (strings, integers) } else { (integers, strings) };
    let default = default_value(node, values.element()?)?;
    Ok(values_or(values.reverse(0), default, x.position_in(keys.reverse(0))))
}

/// Of equal keys, the first counts.
fn encode<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let keys = node.one_list(&["keys_floats", "keys_int64s", "keys_strings", "keys_tensor"])?;
    let values =
        node.one_list(&["values_floats", "values_int64s", "values_strings", "values_tensor"])?;
    have_one_length(&[("keys", keys.len()), ("values", values.len())])?;
    let element = x.element()?;
    ensure!(
        keys.element() == element,
        "the keys are {}, but the input is {element}",
        keys.element()
    );

    let keys = b.constant(keys);
    let positions = if element.is_float() {
        let positions = float_identity(x).position_in(float_identity(keys));
        // In ONNX Runtime, NaN equals NaN only from opset 4 on.
        if node.version() < 4 { x.is_nan().select(-1, positions) } else { positions }
    } else {
        x.position_in(keys)
    };
    let default = default_value(node, values.element())?;
    Ok(values_or(b.constant(values), default, positions))
}

/// An integer that is the same for equal floats, and for all NaNs.
fn float_identity(x: Val) -> Val {
    let bits = x.cast(F64).bitcast(I64);
    x.is_nan().select(-1, x.equal(0).select(0, bits))
}

/// A float is truncated. Of equal categories, the last counts.
fn one_hot<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let categories = b.constant(node.one_list(&["cats_int64s", "cats_strings"])?);
    let keys = match x.element()? {
        Str => x,
        // The cast alone would make NaN the category 0.
        element if element.is_float() => x.is_nan().select(i64::MIN, x.cast(I64)),
        _ => x.cast(I64),
    };
    let from_the_end = keys.position_in(categories.reverse(0));
    if !node.attr_or("zeros", true)? {
        let are_known = reduce_all(from_the_end.greater_equal(0), Elementwise::And);
        b.check(are_known, "a category is unknown, and 'zeros' is 0", &[])?;
    }
    let count = categories.dim(0);
    let positions = count - 1 - from_the_end;
    Ok(positions.unsqueeze(&[x.rank()?]).equal(b.iota(count)).cast(F32))
}
