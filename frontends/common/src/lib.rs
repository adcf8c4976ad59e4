//! What the lowerings of ONNX, TensorFlow and StableHLO share.
//!
//! Everything here is written with the builder's public methods, so it makes only `core` ops, and
//! each of them has its guards. No convention of one framework belongs here.

pub mod activations;
pub mod compose;
pub mod linalg;
pub mod operands;
