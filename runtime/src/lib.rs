//! What compiled models call while they run. Internal to Tenon; it knows no IR.

pub mod conv;
pub mod exec;
pub mod gemm;
pub mod host;
pub mod math;
pub mod pages;
pub mod process;
mod simd;
pub mod target;
pub mod threads;
