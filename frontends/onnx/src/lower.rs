//! Each operator's lowering to `core`, a family per file.
//!
//! A row holds from its opset until the next row of the same name. Where a version only turned an
//! attribute into an operand or added one with a default, one row covers both.

mod activation;
mod arithmetic;
mod attention;
mod cast;
mod control;
mod convolution;
mod creation;
mod detection;
mod gguf;
mod indexing;
mod linear;
mod loss;
mod ngrams;
mod normalization;
mod packing;
mod pooling;
mod quantization;
mod random;
mod recurrent;
mod reduction;
mod resize;
mod sampling;
mod sequence;
mod settings;
mod shape;
mod signal;
mod slicing;

use std::sync::LazyLock;

use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Dialect, Lowering, Node};

use crate::OPSET_ATTR;

/// The lowerings of the default domain.
pub static DIALECT: LazyLock<Dialect> = LazyLock::new(|| {
    let families = [
        activation::rows,
        arithmetic::rows,
        attention::rows,
        cast::rows,
        control::rows,
        convolution::rows,
        creation::rows,
        detection::rows,
        gguf::rows,
        indexing::rows,
        linear::rows,
        loss::rows,
        ngrams::rows,
        normalization::rows,
        packing::rows,
        pooling::rows,
        quantization::rows,
        random::rows,
        recurrent::rows,
        reduction::rows,
        resize::rows,
        sampling::rows,
        sequence::rows,
        shape::rows,
        signal::rows,
        slicing::rows,
    ];
    Dialect::new("onnx", Some(OPSET_ATTR), families.into_iter().flat_map(|rows| rows()))
        .with_excess_precision()
});

/// An operator with one result.
fn row(
    name: &'static str,
    opset: i64,
    lower: impl for<'b> Fn(&Node<'b>) -> Result<Val<'b>> + Send + Sync + 'static,
) -> Lowering {
    Lowering::new(name, lower).since(opset)
}

/// An operator with any number of results.
fn multi(
    name: &'static str,
    opset: i64,
    lower: impl for<'b> Fn(&Node<'b>) -> Result<Vec<Val<'b>>> + Send + Sync + 'static,
) -> Lowering {
    Lowering::multi(name, lower).since(opset)
}

/// An operator with one result that takes several steps, between which narrow floats are not
/// rounded.
fn computed(
    name: &'static str,
    opset: i64,
    lower: impl for<'b> Fn(&Node<'b>) -> Result<Val<'b>> + Send + Sync + 'static,
) -> Lowering {
    row(name, opset, lower).in_compute_type()
}

/// Applies a function of floats to any numbers; integers go through `f64`.
fn as_floats<'b>(x: Val<'b>, function: impl FnOnce(Val<'b>) -> Val<'b>) -> Result<Val<'b>> {
    let element = x.element()?;
    Ok(if element.is_float() {
        function(x)
    } else {
        function(x.cast(tenon_ir::ElementType::F64)).cast(element)
    })
}

/// The extents of a tensor that must have rank `N`.
fn extents<'b, const N: usize>(x: Val<'b>, what: &str) -> Result<[Val<'b>; N]> {
    let wrong_rank = |_| {
        tenon_ir::build::Error::invalid(format!("{what} must have rank {N}, but is {}", x.ty()))
    };
    x.dims()?.try_into().map_err(wrong_rank)
}

/// The tensor, once it is checked to have exactly these extents.
fn shaped<'b>(x: Val<'b>, expected: &[Val<'b>], what: &str) -> Result<Val<'b>> {
    tenon_ir::ensure!(
        x.rank()? == expected.len(),
        "{what} must have rank {}, but is {}",
        expected.len(),
        x.ty()
    );
    for (axis, (found, &expected)) in x.dims()?.into_iter().zip(expected).enumerate() {
        let message = format!("{what} has an extent of {{}} on axis {axis}, where {{}} is needed");
        x.builder().check(found.equal(expected), &message, &[found, expected])?;
    }
    Ok(x)
}

/// Broadcasts one way: `x` takes the shape of `to`, which stays as it is.
fn stretched<'b>(x: Val<'b>, to: Val<'b>) -> Val<'b> {
    x.then(|_| Ok(x.broadcast(&to.dims()?)))
}
