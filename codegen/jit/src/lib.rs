//! Compiles a function of the `loop` level to native code with Cranelift. Internal to Tenon.
//!
//! It takes two steps:
//!
//! 1. [`emit()`] verifies the function and makes an [`Image`] of it: machine code and tables, with
//!    no address of this process in them.
//! 2. [`Linker::link`] puts an image in executable memory, resolves its symbols and packs its
//!    weights. The result is [`Compiled`], which runs.
//!
//! How loops are laid out is written in the IR by the `schedule` passes, and this crate obeys. It
//! relies on positions being in range and on references balancing, which the passes guarantee and
//! no verifier can check.
//!
//! # The calling convention
//!
//! The function, each outlined region and each `loop.chunk` become one native function, which is
//! called as C functions are:
//!
//! ```text
//! fn(context, environment, bound0, bound1, bound2, bound3) -> site
//! ```
//!
//! All are 64-bit words. `context` is the runtime's state for one thread of one run.
//!
//! | Function | `environment` points to | The bounds |
//! | --- | --- | --- |
//! | the entry | the arguments | none |
//! | the region of a `loop.parallel` | what it captures | its range |
//! | the epilogue of a `kernel.call` | what it captures | the rows and the columns of its block; a staged one is in the context |
//! | a `loop.chunk` | the spill area of the region around it | none |
//!
//! An argument takes these words: a scalar is its bits; a buffer is its address, its owner and its
//! extents; anything else is the address of a counted block. Captures and spills leave out what is
//! known when the code is emitted. The entry hands each result to a routine of the runtime.
//!
//! The region of a `loop.wide` is a function too, but takes only an environment. Cranelift cannot
//! express its vectors, so a back end of this crate's own compiles it.
//!
//! The code never traps. A function returns 0, or the number of the *site* at which it failed, from
//! which the error is worded. It frees nothing on that way out: the context owns all that a run
//! allocates.

mod assemble;
mod clif;
mod emit;
mod externals;
mod image;
mod limits;
mod link;
mod machine;
mod sites;
mod wide;
mod x86;

pub use emit::{Options, emit};
pub use externals::Externals;
pub use image::{Image, Listing};
pub use link::{Compiled, Linker};
