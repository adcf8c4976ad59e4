//! Operations that several source dialects share, composed of `core` ops so that they fuse.

mod extremes;
mod softmax;
