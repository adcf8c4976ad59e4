//! The run-time side of compiled code: its per-run context, its memory and objects, and the
//! routines that it calls.
//!
//! An [`Executable`] lends each run a context, which owns all that the run allocates, so a run that
//! fails leaks nothing. Contexts are reused: a steady run asks the system for nothing but its
//! outputs.
//!
//! Compiled code is trusted as `unsafe` code is. It passes only live blocks and views of valid
//! memory, and gives up only the references that it holds. The private handles here rely on that.
//!
//! A function is given a reference to each argument that is a list or an optional, so that it can
//! update a list in place. It borrows the others. A `core.dispatch` takes a reference to each
//! operand, as a return does.

mod boundary;
mod context;
mod dispatch;
mod executable;
mod heap;
mod library;
mod list;
mod object;
mod order;
mod parallel;
mod pattern;
mod pool;
mod probes;
pub mod routines;
mod view;

pub use dispatch::Call;
pub use executable::{Executable, Failure, Function};
pub use library::LibraryCall;
pub use pattern::RuntimeType;
pub use pool::ContextPool;
pub use probes::Probes;

type Result<T> = std::result::Result<T, crate::host::RunError>;

/// Returns from the function with a `RunError::Failed`.
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::exec::failed(format_args!($($message)*))) };
}
use fail;

#[cold]
fn failed(message: std::fmt::Arguments) -> crate::host::RunError {
    crate::host::RunError::Failed(message.to_string())
}

/// Where compiled code finds what it reads and writes without a call. All are offsets in bytes.
///
/// A value is passed *in words*: a scalar is its bits; a buffer is its address, its owner and its
/// extents; anything else is the address of a counted block.
pub mod layout {
    use std::mem::offset_of;

    use super::context::Context;
    use super::heap::{self, HEADER};
    use super::list::{List, ROWS_TAG, Rows};
    use super::view::View;

    /// In a context: how many back edges may be taken before the next poll.
    pub const CONTEXT_FUEL: usize = offset_of!(Context, fuel);
    /// In a context: the owner of memory that outlives the function's call. Memory with no owner at
    /// all may be a frame's.
    pub const CONTEXT_STATIC_OWNER: usize = offset_of!(Context, lasting);
    /// In a block: how many references there are.
    pub const BLOCK_REFERENCES: usize = heap::REFERENCES;
    /// In a block: a byte that is 0 if the holder of the only reference may overwrite the elements.
    pub const BLOCK_KIND: usize = heap::KIND;
    /// In a block: a buffer's elements, a boxed tensor's view, or the block in an optional, which
    /// is null for none.
    pub const BLOCK_PAYLOAD: usize = HEADER;
    /// In a list's block.
    pub const LIST_LENGTH: usize = HEADER + offset_of!(List, len);

    /// In a list's block: a word that is [`LIST_OF_ROWS`] if the items are rows of one buffer,
    /// which the fields below then describe. The holder of the list's only reference may write row
    /// `written` and count it, if there are no marks, the list owns its unwritten rows, and the
    /// buffer has room.
    pub const LIST_FORM: usize = HEADER + offset_of!(List, items);
    pub const LIST_OF_ROWS: usize = ROWS_TAG;
    const ROWS: usize = LIST_FORM + size_of::<usize>();
    pub const ROWS_DATA: usize = ROWS + offset_of!(Rows, data);
    pub const ROWS_CAPACITY: usize = ROWS + offset_of!(Rows, capacity);
    pub const ROWS_ROW_SIZE: usize = ROWS + offset_of!(Rows, row_size);
    pub const ROWS_WRITTEN: usize = ROWS + offset_of!(Rows, written);
    pub const ROWS_MARKS: usize = ROWS + offset_of!(Rows, marks);
    /// A byte.
    pub const ROWS_OWNS_UNWRITTEN: usize = ROWS + offset_of!(Rows, owns_unwritten);

    pub const VIEW_DATA: usize = offset_of!(View, data);
    pub const VIEW_OWNER: usize = offset_of!(View, owner);
    pub const VIEW_EXTENTS: usize = offset_of!(View, extents);
    pub const VIEW_RANK: usize = offset_of!(View, rank);
    pub const VIEW_ELEMENT: usize = offset_of!(View, element);
    pub const VIEW_SIZE: usize = size_of::<View>();
}
