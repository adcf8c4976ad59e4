//! Bounds on what a model may ask of the compiler. Each is far above what real models need.

pub use tenon_element::shape::{MAX_EXTENT, MAX_RANK, MAX_VOLUME};

/// How deep regions and calls may nest, counted together.
pub const MAX_NESTING: usize = 128;

/// The most ops that one function may grow to, once its calls are inlined.
pub const MAX_OPS: usize = 2_000_000;

/// The most bytes that a constant of one repeated value may take where it must be written out.
pub const MAX_SPLAT_BYTES: usize = 1 << 28;

/// How deep lists may lie inside one another. A loop that nests deeper in each step has no type.
pub const MAX_LIST_DEPTH: usize = 32;
