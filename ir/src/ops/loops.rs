//! The `loop` dialect: buffers, loops and vectors. Internal to Tenon.
//!
//! Positions count elements in row-major order, and are not checked when the code runs.

pub mod access;
pub mod iteration;
pub mod memory;
mod schedule;
mod trip_count;
pub mod wide;

pub use schedule::Schedule;
pub use wide::{Obstacle, WideIsa};
