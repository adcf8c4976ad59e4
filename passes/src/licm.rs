//! `licm`: loop-invariant code motion. What does not change between the iterations of a loop runs
//! once, before it.
//!
//! No step adds a failure: an op that may fail moves only to where it would surely have run.

mod batch_matmuls;
mod guard_loops;

use crate::{Pass, hoisting};

pub(crate) fn pass() -> Pass {
    Pass::sequence(
        "licm",
        "Moves what does not change out of loops",
        [
            hoisting::pass(),
            guard_loops::pass(),
            batch_matmuls::pass(),
            // What those two have put before an inner loop may be invariant in an outer one.
            hoisting::pass(),
        ],
    )
}
