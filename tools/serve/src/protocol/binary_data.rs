//! Makes tensors of parts of a request's body, without a copy.
//!
//! A tensor's elements must be aligned, and the JSON before them has any length. So once that has
//! been read, they are moved forward over it. An input takes more of the JSON than it needs
//! padding, so there is always room.

use std::ops::Range;
use std::sync::Arc;

use tenon::ElementType;

use crate::upload::Received;

/// Some bytes of a body, which keep all of it alive.
pub struct Part {
    pub body: Arc<Received>,
    pub range: Range<usize>,
}

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        &self.body.bytes[self.range.clone()]
    }
}

/// Puts each of `tensors`, which are in the order of the body, in the form that [`tenon::Tensor`]
/// takes as it is.
pub fn prepare<'a>(
    body: &mut [u8],
    tensors: impl Iterator<Item = (ElementType, &'a mut Range<usize>)>,
) {
    let mut end_of_last = 0usize;
    for (element, range) in tensors {
        // The allocator aligns the body itself for any element type.
        let start = end_of_last.next_multiple_of(element.size());
        assert!(start <= range.start, "the JSON of an input is longer than its padding");
        body.copy_within(range.clone(), start);
        *range = start..start + range.len();
        end_of_last = range.end;
        if element == ElementType::Bool {
            for byte in &mut body[range.clone()] {
                *byte = u8::from(*byte != 0);
            }
        }
    }
}
