//! The last passes before code generation. They make every choice that trades the size of the code
//! against its speed, and leave it in the IR, so that the code generator has only to obey.
//!
//! None is needed for a right result. Without them a vector loop runs one lane at a time, every
//! loop polls at each step, each `loop.parallel` is a call, and a long region is one native
//! function.
//!
//! Those that would copy a loop's body record a [`Schedule`](tenon_ir::ops::loops::Schedule) on the
//! loop instead. The copies are then made once, as machine instructions.

mod bound_counters;
mod cost;
mod elide_polls;
mod form_wide_regions;
mod inline_parallel;
mod interleave_reductions;
mod jam_rows;
mod loops;
mod outline_chunks;
mod outlining;
mod select_lanes;
mod split_chains;
mod unroll_loops;
mod version_loops;

use crate::{Pass, layout_frames};

pub(crate) fn pass() -> Pass {
    Pass::sequence(
        "schedule",
        "Decides how loops and long regions are laid out as machine code",
        [
            bound_counters::pass(),
            outline_chunks::pass(),
            inline_parallel::pass(),
            layout_frames::pass(),
            version_loops::pass(),
            elide_polls::pass(),
            form_wide_regions::pass(),
            split_chains::pass(),
            layout_frames::pass(),
            select_lanes::pass(),
            interleave_reductions::pass(),
            unroll_loops::pass(),
            jam_rows::pass(),
        ],
    )
}
