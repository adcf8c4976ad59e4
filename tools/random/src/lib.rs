//! Holds the compiler against the interpreter on random programs. Internal to Tenon.
//!
//! [`generate`] makes a [`Case`] from a seed, [`compare`] runs it in every way that Tenon can, and
//! [`shrink`] makes a failing one small. An [`ExtremeCase`] has extents too large for the
//! interpreter, and its own judge. A program that links this crate has [guard pages](guard) around
//! the buffers of compiled code.

mod case;
mod compare;
mod extents;
mod generate;
pub mod guard;
mod shrink;

pub use case::Case;
pub use compare::{compare, compare_passes};
pub use extents::ExtremeCase;
pub use generate::{
    generate, generate_attention, generate_convolution, generate_quantized, generate_rewritable,
};
pub use shrink::shrink;

/// How far a float may be from the interpreter's. The generator makes no value whose rounding
/// errors could add up to more, and most are whole numbers, for which this means equality.
const TOLERANCE: f64 = 1.0 / 1024.0;
