//! Each operator's lowering to `core`, a family per file.
//!
//! A row holds from its opset until the next row of the same name. Where a version only turned an
//! attribute into an operand or added one with a default, one row covers both.

mod activations;
mod arithmetic;
mod attend;
mod attention;
mod cast;
mod control;
mod convolution;
mod creation;
mod detection;
mod experimental;
mod gguf;
mod indexing;
mod linear;
mod loss;
mod microsoft;
mod ml;
mod ngrams;
mod normalization;
mod operands;
mod packing;
mod pooling;
mod quantization;
mod random;
mod recurrent;
mod reductions;
mod resize;
mod sampling;
mod sequences;
mod shapes;
mod signal;
mod slicing;
mod strings;

use std::sync::LazyLock;

pub use microsoft::MICROSOFT_DIALECT;
pub use ml::ML_DIALECT;
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Dialect, Lowering, Node};

use crate::OPSET_ATTR;

/// The lowerings of the default domain.
pub static DIALECT: LazyLock<Dialect> = LazyLock::new(|| {
    let families = [
        activations::rows,
        arithmetic::rows,
        attention::rows,
        cast::rows,
        control::rows,
        convolution::rows,
        creation::rows,
        detection::rows,
        experimental::rows,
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
        reductions::rows,
        resize::rows,
        sampling::rows,
        sequences::rows,
        shapes::rows,
        signal::rows,
        slicing::rows,
        strings::rows,
    ];
    Dialect::new("onnx", Some(OPSET_ATTR), families.into_iter().flat_map(|rows| rows()))
        .with_excess_precision()
});

/// An operator with one result.
fn op(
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

/// Applies a function of floats to any numbers; integers go through `f64`.
fn as_floats<'b>(x: Val<'b>, function: impl FnOnce(Val<'b>) -> Val<'b>) -> Result<Val<'b>> {
    let element = x.element()?;
    Ok(if element.is_float() {
        function(x)
    } else {
        function(x.cast(tenon_ir::ElementType::F64)).cast(element)
    })
}

/// Broadcasts one way: `x` takes the shape of `to`, which stays as it is.
fn stretched<'b>(x: Val<'b>, to: Val<'b>) -> Val<'b> {
    x.then(|_| Ok(x.broadcast(&to.dims()?)))
}
