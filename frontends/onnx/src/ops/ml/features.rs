//! The operators that prepare numeric features.

use tenon_frontend_common::operands::{reduce_all, shaped};
use tenon_ir::ElementType::{F32, F64, I64};
use tenon_ir::build::{Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Dense, Elementwise, ensure};

use super::lists::Lists;
use super::scores::samples;
use crate::ops::op;
use crate::ops::operands::Settings;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("ai.onnx.ml::ArrayFeatureExtractor", 1, extract),
        op("ai.onnx.ml::Binarizer", 1, binarize),
        op("ai.onnx.ml::FeatureVectorizer", 1, join),
        op("ai.onnx.ml::Imputer", 1, impute),
        op("ai.onnx.ml::Normalizer", 1, normalize),
        op("ai.onnx.ml::Scaler", 1, scale),
    ]
}

/// A vector gives a matrix of one row.
fn extract<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, indices] = node.first()?;
    let x = if x.rank()? == 1 { x.unsqueeze(&[0]) } else { x };
    Ok(x.take(axis_in(-1, x.rank()?)?, indices.flatten(), false))
}

fn binarize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let element = x.element()?;
    let floats = if element.is_float() { x } else { x.cast(F64) };
    if element.is_float() {
        let are_numbers = reduce_all(x.equal(x), Elementwise::And);
        node.builder().check(are_numbers, "the input holds a NaN", &[])?;
    }
    Ok(floats.greater(node.attr_or("threshold", 0.0)?).cast(element))
}

/// Each input is cut to its stated width, or filled up with zeros.
fn join<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let widths = node.ints("inputdimensions")?;
    let count = node.operands().len();
    ensure!(widths.len() == count, "'inputdimensions' must have {count} elements");
    let zero = b.index(0);
    let mut parts = Vec::new();
    for (position, width) in widths.into_iter().enumerate() {
        ensure!(width >= 0, "'inputdimensions' holds {width}");
        let x = node.operand(position)?.cast(F32);
        let rows = match x.dims()?[..] {
            [rows, ref rest @ ..] if !rest.is_empty() => x.reshape(&[rows, b.product(rest)]),
            _ => x.flatten().unsqueeze(&[0]),
        };
        parts.push(rows.pad(0, &[(zero, zero), (zero, b.index(width) - rows.dim(1))]));
    }
    Ok(b.concat(&parts, 1))
}

/// A list that has an element for each feature along the last axis of `x`, or one for all.
fn for_each_feature<'b>(x: Val<'b>, list: Dense, what: &str) -> Result<Val<'b>> {
    let features = x.dim(axis_in(-1, x.rank()?)?);
    let is_shared = list.len() == 1;
    let values = x.builder().constant(list).cast(x.element()?);
    if is_shared { Ok(values) } else { shaped(values, &[features], what) }
}

fn impute<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let list = node.one_list(&["imputed_value_floats", "imputed_value_int64s"])?;
    let is_missing = if x.element()?.is_float() {
        ensure!(list.element() == F32, "floats need 'imputed_value_floats'");
        let marker: f64 = node.attr_or("replaced_value_float", 0.0)?;
        if marker.is_nan() { x.is_nan() } else { x.equal(marker) }
    } else {
        ensure!(list.element() == I64, "integers need 'imputed_value_int64s'");
        x.cast(I64).equal(node.attr_or("replaced_value_int64", 0i64)?)
    };
    Ok(is_missing.select(for_each_feature(x, list, "the list of imputed values")?, x))
}

/// A row whose norm is 0 stays as it is.
fn normalize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let rows = samples(node)?.cast(F32);
    let norms = [
        // ONNX Runtime takes the greatest element, even if another is larger in size.
        ("MAX", rows.reduce(Elementwise::Max, &[1], true)),
        ("L1", rows.abs().sum(&[1], true)),
        ("L2", (rows * rows).sum(&[1], true).sqrt()),
    ];
    let norm = node.choice("norm", &norms)?;
    Ok((rows / norm.equal(0).select(1, norm)).reshape(&node.operand(0)?.dims()?))
}

fn scale<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let mut x = if x.element()? == F64 { x } else { x.cast(F32) };
    if let Some(offsets) = node.list("offset")? {
        x = x - for_each_feature(x, offsets, "'offset'")?;
    }
    if let Some(factors) = node.list("scale")? {
        x = x * for_each_feature(x, factors, "'scale'")?;
    }
    Ok(x.cast(F32))
}
