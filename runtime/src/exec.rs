//! The run-time side of compiled code: its context, its memory and objects, and the routines that
//! it calls.
//!
//! An [`Executable`] lends each run a workspace, which owns all that the run allocates, so a run
//! that fails leaks nothing. Workspaces are reused: a steady run asks the system for nothing but
//! its outputs.
//!
//! # What compiled code must do
//!
//! Compiled code is trusted as `unsafe` code is, and whoever calls [`Executable::new`] vouches for
//! it. It passes a routine only live blocks of its own context, each of the kind that the routine
//! names. Its views describe initialised memory that does not change during the call. It gives up
//! only references that it holds, and overwrites only elements to which it holds the one reference.
//!
//! A function is given a reference to each argument that is a list or an optional, so that it can
//! update a list in place. It borrows the others. A `core.dispatch` takes a reference to each
//! operand, as a return does.
//!
//! # What the compiler checks
//!
//! That trust ends in [`routines`], which turns words into types that carry ownership and
//! lifetimes. [`heap`] shows what those types rule out. The meaning of lists, sorting, and the
//! exchange of values with the host are then safe code.

mod boundary;
mod cache;
mod context;
mod dispatch;
mod executable;
pub mod heap;
pub mod layout;
mod library;
mod list;
mod nonzero;
mod object;
mod parallel;
mod pool;
mod probes;
pub mod routines;
mod runtime_type;
mod shape;
mod strings;
mod tensor;
pub mod view;
mod words;

use std::ffi::c_void;
use std::fmt;

pub use dispatch::Call;
pub use executable::{Executable, Failure};
pub use library::LibraryCall;
pub use pool::ContextPool;
pub use probes::Probes;
pub use runtime_type::RuntimeType;
pub use strings::StringCall;

use crate::host::{Run, RunError, Value};

/// Compiled code, called as `(context, words, bounds..)`: the words are its arguments or captures,
/// and the bounds those of its range or block. It returns 0, or the number of the site at which it
/// failed.
pub type Function =
    unsafe extern "C" fn(*mut c_void, *const u64, usize, usize, usize, usize) -> usize;

/// What a [`Function`] returns if it has not failed.
const SUCCESS: usize = 0;

/// The one way from running code back to the compiler: it runs the body of a `core.dispatch`,
/// compiling it first if need be.
pub trait Dispatcher: Sync {
    /// `site` is the `id` of the op's body. The results borrow nothing from `args`, and an error
    /// names its node.
    fn dispatch(
        &self,
        site: usize,
        args: &[Value<'_>],
        run: &mut Run<'_>,
    ) -> Result<Vec<Value<'static>>>;

    /// Answers native code. If the body is native too, [`Call::enter`] spares converting the
    /// values.
    fn dispatch_call(&self, site: usize, call: Call<'_, '_>) -> Result<()> {
        call.through_host(|args, run| self.dispatch(site, args, run))
    }
}

type Result<T, E = RunError> = std::result::Result<T, E>;

/// Returns from the function with a `RunError::Failed`.
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::exec::failed(format_args!($($message)*))) };
}
use fail;

#[cold]
fn failed(message: fmt::Arguments) -> RunError {
    RunError::Failed(message.to_string())
}
