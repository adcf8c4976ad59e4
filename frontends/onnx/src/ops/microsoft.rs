//! The operators of ONNX Runtime's domain `com.microsoft`, a family per file. They mean what that
//! runtime's CPU kernels compute.
//!
//! The importer refuses an attribute that an operator's schema lacks. A lowering reads each of the
//! others, refuses it, or says why it has no effect.

mod activations;
mod attention;
mod blocked_weights;
mod features;
mod fused;
mod group_query;
mod integer_products;
mod normalization;
mod qlinear;
mod quantized_transformers;
mod refusals;
mod rotary;

use std::sync::LazyLock;

use tenon_ir::lower::Dialect;

/// The lowerings of the domain `com.microsoft`, which has a version of its own.
pub static MICROSOFT_DIALECT: LazyLock<Dialect> = LazyLock::new(|| {
    let families = [
        // One line for each family.
        activations::rows,
        attention::rows,
        blocked_weights::rows,
        features::rows,
        fused::rows,
        group_query::rows,
        integer_products::rows,
        normalization::rows,
        qlinear::rows,
        quantized_transformers::rows,
        rotary::rows,
    ];
    let rows = families.into_iter().flat_map(|rows| rows());
    Dialect::new("onnx", Some("onnx.opset.com.microsoft"), rows).with_excess_precision()
});
