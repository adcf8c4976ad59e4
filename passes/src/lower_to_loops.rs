//! `lower-to-loops`: from kernels on buffers to loops.
//!
//! | pass | level | what it does |
//! | --- | --- | --- |
//! | [`collapse_axes`] | buffer | merges axes that memory does not tell apart |
//! | [`split_periods`] | buffer | splits an axis whose index is divided, as under a tile |
//! | [`parallelize`] | buffer | chooses the kernels and axes that threads share |
//! | [`alternate_sweeps`] | buffer | has a recurrence read its weights in both directions in turn |
//! | [`make_loops`] | buffer to loop | emits the loops, and linearises each index |
//! | [`merge_reductions`] | loop | merges sibling reductions that read the same memory |
//! | [`block_sums`] | loop | strip-mines long sums of floats, for accuracy |
//! | [`bound_inner_loops`] | loop | strip-mines loops that could outlast a deadline |
//! | [`fuse_depthwise`] | loop | runs a depthwise and a pointwise convolution in bands of rows |
//!
//! Each edits the function in place, and only `make-loops` is needed for right results.

mod alternate_sweeps;
mod block_sums;
mod blocking;
mod bound_inner_loops;
mod collapse_axes;
mod fuse_depthwise;
mod kernels;
mod make_loops;
mod merge_reductions;
mod parallelize;
mod split_periods;
mod work;

use crate::{Pass, layout_frames};

pub(crate) fn pass() -> Pass {
    let passes = [
        collapse_axes::pass(),
        split_periods::pass(),
        parallelize::pass(),
        alternate_sweeps::pass(),
        make_loops::pass(),
        merge_reductions::pass(),
        block_sums::pass(),
        bound_inner_loops::pass(),
        fuse_depthwise::pass(),
        layout_frames::pass(),
    ];
    Pass::sequence("lower-to-loops", "Turns kernels on buffers into loops", passes)
}
