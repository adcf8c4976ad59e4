//! The ONNX frontend: files become the `onnx` dialect, whose ops lower to `core`. Internal to
//! Tenon.
//!
//! A node becomes the op `onnx.Add`, or `onnx.com.example::Fancy` outside the default domain, with
//! its attributes as they are and its subgraphs as regions. Two ops stand for no node: `onnx.Yield`
//! ends a region, and `onnx.NoValue` is an operand that is left out.

mod import;
mod ops;

pub use import::{Datum, import, read_datum};
pub use ops::{DIALECT, MICROSOFT_DIALECT, ML_DIALECT};

/// The versions of the default domain whose operators Tenon knows.
const OPSETS: std::ops::RangeInclusive<i64> = 6..=29;

/// The module attribute that holds the version of the default domain. That of another domain
/// is in an attribute such as `onnx.opset.com.example`.
const OPSET_ATTR: &str = "onnx.opset";
