//! Operations that several source dialects share, composed of `core` ops so that they fuse.

mod determinant;
mod einsum;
mod extremes;
mod fourier;
mod padding;
mod pool;
mod random;
mod resample;
mod sequences;
mod softmax;
mod sorting;
mod suppression;

pub use padding::Border;
pub use pool::Window;
pub use random::Entropy;
pub use resample::{Filter, Kernel};
pub use sorting::Unique;
