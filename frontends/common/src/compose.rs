//! Operations that several source dialects have, composed of `core` ops so that they fuse.
//!
//! One that transforms a single tensor is a method of [`Val`](tenon_ir::build::Val), through a
//! trait, so that it chains with the builder's own. The others are functions.

mod bitcast;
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
mod winners;

pub use bitcast::bitcast_through_parts;
pub use einsum::einsum;
pub use extremes::Extremes;
pub use fourier::{dft, inverse_real_dft, real_dft};
pub use padding::{Border, Padding};
pub use pool::{Pooling, Window};
pub use random::{random_bits, random_normal, random_uniform};
pub use resample::{Filter, Kernel, Resample};
pub use sequences::Sequences;
pub use softmax::Softmax;
pub use sorting::{Sorting, Unique};
pub use suppression::{decay_overlaps, suppress_overlaps};
pub use winners::{NO_POSITION, flat_positions, scatter_flat, window_winners};
