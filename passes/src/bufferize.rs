//! `bufferize`: tensors become memory.
//!
//! Kernels write their destinations in place. A buffer of static size that nothing keeps gets a
//! place in the function's frame. Any other comes from the run's pool, and is reference counted.
//!
//! Between [`assign_buffers`] and [`count_references`], a function is at the `uncounted` level:
//! every use of a buffer or a list acts as if it had a reference of its own. The optional passes
//! work there, and so never have to keep counts in balance. No later pass takes that level.

mod assign_buffers;
mod count_references;
mod double_buffer;
mod promote_buffers;
mod protect_cache_reads;

use crate::{Pass, layout_frames};

pub(crate) fn pass() -> Pass {
    Pass::sequence(
        "bufferize",
        "Gives tensors memory: planned in the frame, or reference counted",
        [
            assign_buffers::pass(),
            protect_cache_reads::pass(),
            double_buffer::pass(),
            promote_buffers::pass(),
            count_references::pass(),
            layout_frames::pass(),
        ],
    )
}
