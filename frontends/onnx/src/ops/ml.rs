//! The operators of the domain `ai.onnx.ml`, a family per file.
//!
//! The standard leaves much of their meaning open, and converters are tested against ONNX Runtime.
//! So they mean what its CPU kernels compute.

mod encoders;
mod features;
mod linear;
mod lists;
mod maps;
mod scores;
mod svm;
mod trees;

use std::sync::LazyLock;

use tenon_ir::lower::Dialect;

/// The lowerings of the domain `ai.onnx.ml`, which has a version of its own.
pub static ML_DIALECT: LazyLock<Dialect> = LazyLock::new(|| {
    let families =
        [encoders::rows, features::rows, linear::rows, maps::rows, svm::rows, trees::rows];
    let rows = families.into_iter().flat_map(|rows| rows());
    Dialect::new("onnx", Some("onnx.opset.ai.onnx.ml"), rows)
});
