//! The text format, which is MLIR's.

mod print;
