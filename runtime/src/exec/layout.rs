//! Where compiled code finds what it reads and writes without a call. All are offsets in bytes.
//!
//! A value is passed *in words*: a scalar is its bits; a buffer is its address, its owner and its
//! extents; anything else is the address of a counted block.

use super::context::Context;
use super::heap::{self, HEADER_BYTES};
use super::list::{List, ROWS_TAG, Rows};
use super::view::View;

/// In a context: how many back edges may be taken before the next poll.
pub const CONTEXT_FUEL: usize = Context::FUEL_OFFSET;
/// In a context: the owner of memory that outlives the function's call. Memory with no owner at all
/// may be a frame's.
pub const CONTEXT_STATIC_OWNER: usize = Context::STATIC_OWNER_OFFSET;
/// In the context of an epilogue: the address of a staged block, and the elements between its rows.
pub const CONTEXT_STAGED_START: usize = Context::STAGED_START_OFFSET;
pub const CONTEXT_STAGED_PITCH: usize = Context::STAGED_PITCH_OFFSET;

/// In a block: how many references there are.
pub const BLOCK_REFERENCES: usize = heap::REFERENCES_OFFSET;
/// In a block: a byte that is 0 if the holder of the only reference may overwrite the elements.
pub const BLOCK_KIND: usize = heap::KIND_OFFSET;
/// In a block: a buffer's elements, a boxed tensor's view, or the block in an optional, which is
/// null for none.
pub const BLOCK_PAYLOAD: usize = HEADER_BYTES;

/// In a list's block.
pub const LIST_LENGTH: usize = BLOCK_PAYLOAD + List::LEN_OFFSET;
/// In a list's block: a word that is [`LIST_OF_ROWS`] if the items are rows of one buffer, which
/// the fields below then describe. The holder of the list's only reference may write row `written`
/// and count it, if there are no marks, the list owns its unwritten rows, and the buffer has room.
pub const LIST_FORM: usize = BLOCK_PAYLOAD + List::ITEMS_OFFSET;
pub const LIST_OF_ROWS: usize = ROWS_TAG;

const ROWS: usize = LIST_FORM + size_of::<usize>();
pub const ROWS_DATA: usize = ROWS + Rows::DATA_OFFSET;
pub const ROWS_CAPACITY: usize = ROWS + Rows::CAPACITY_OFFSET;
pub const ROWS_ROW_SIZE: usize = ROWS + Rows::ROW_SIZE_OFFSET;
pub const ROWS_WRITTEN: usize = ROWS + Rows::WRITTEN_OFFSET;
/// A word that is 0 if there are no marks.
pub const ROWS_MARKS: usize = ROWS + Rows::MARKS_OFFSET;
/// A byte.
pub const ROWS_OWNS_UNWRITTEN: usize = ROWS + Rows::OWNS_UNWRITTEN_OFFSET;

pub const VIEW_DATA: usize = View::DATA_OFFSET;
pub const VIEW_OWNER: usize = View::OWNER_OFFSET;
pub const VIEW_EXTENTS: usize = View::EXTENTS_OFFSET;
pub const VIEW_RANK: usize = View::RANK_OFFSET;
pub const VIEW_ELEMENT: usize = View::ELEMENT_OFFSET;
pub const VIEW_SIZE: usize = size_of::<View>();

/// Each of the above. Some depend on how Rust lays out the types of other crates, so code from another
/// build may run only if these agree.
pub const ALL: [usize; 22] = [
    CONTEXT_FUEL,
    CONTEXT_STATIC_OWNER,
    CONTEXT_STAGED_START,
    CONTEXT_STAGED_PITCH,
    BLOCK_REFERENCES,
    BLOCK_KIND,
    BLOCK_PAYLOAD,
    LIST_LENGTH,
    LIST_FORM,
    LIST_OF_ROWS,
    ROWS_DATA,
    ROWS_CAPACITY,
    ROWS_ROW_SIZE,
    ROWS_WRITTEN,
    ROWS_MARKS,
    ROWS_OWNS_UNWRITTEN,
    VIEW_DATA,
    VIEW_OWNER,
    VIEW_EXTENTS,
    VIEW_RANK,
    VIEW_ELEMENT,
    VIEW_SIZE,
];
