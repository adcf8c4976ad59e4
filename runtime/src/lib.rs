//! What compiled models call while they run. Internal to Tenon; it knows no IR.

pub mod exec;
pub mod host;
pub mod kernels;
pub mod math;
pub mod pages;
mod simd;
pub mod target;
pub mod threads;

pub use tenon_system::process;
