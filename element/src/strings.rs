//! What the elements of a string tensor refer to.
//!
//! An element is a *handle*, 64 bits wide, so the ops that only move elements treat it as they do
//! any other. No handle is given out twice in a process. A tensor can therefore mix handles of
//! constants, of inputs and of a run's own results, and none of them is ever translated. A handle
//! is no address: it reaches its string only through a pool that has it.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

/// The handle of an empty string that needs no pool, so that zeroed memory holds empty strings.
pub const EMPTY_STRING: u64 = 0;

/// At a billion strings a second, this lasts for centuries.
static NEXT_HANDLE: AtomicU64 = AtomicU64::new(EMPTY_STRING + 1);

/// Strings of any bytes, with consecutive handles. They never change.
pub struct StringPool {
    first_handle: u64,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl StringPool {
    /// The strings that lie end to end in `bytes`. `ends` has the offset after each.
    pub fn new(bytes: Vec<u8>, ends: Vec<usize>) -> Self {
        debug_assert!(ends.is_sorted() && ends.last().is_none_or(|&end| end == bytes.len()));
        let first_handle = NEXT_HANDLE.fetch_add(ends.len() as u64, Ordering::Relaxed);
        Self { first_handle, bytes, ends }
    }

    /// The handle of each string, in order.
    #[inline]
    pub fn handles(&self) -> Range<u64> {
        self.first_handle..self.first_handle + self.ends.len() as u64
    }

    /// The string of a handle, if that is one of this pool's.
    #[inline]
    pub fn get(&self, handle: u64) -> Option<&[u8]> {
        let index = handle.wrapping_sub(self.first_handle) as usize;
        let end = *self.ends.get(index)?;
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        Some(&self.bytes[start..end])
    }

    /// The length of all the strings together.
    pub fn text_len(&self) -> usize {
        self.bytes.len()
    }

    /// The memory that it holds.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.capacity() + self.ends.capacity() * size_of::<usize>()
    }
}

impl<S: AsRef<[u8]>> FromIterator<S> for StringPool {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let strings = strings.into_iter();
        let mut bytes = Vec::new();
        let mut ends = Vec::with_capacity(strings.size_hint().0);
        for string in strings {
            bytes.extend_from_slice(string.as_ref());
            ends.push(bytes.len());
        }
        bytes.shrink_to_fit();
        Self::new(bytes, ends)
    }
}

impl fmt::Debug for StringPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StringPool").field("handles", &self.handles()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_answers_only_to_its_own_handles() {
        let first = StringPool::from_iter(["a", "", "bc"]);
        let second = StringPool::from_iter(["d"]);
        let strings: Vec<_> = first.handles().map(|handle| first.get(handle).unwrap()).collect();
        assert_eq!(strings, [&b"a"[..], b"", b"bc"]);
        assert_eq!(first.get(second.handles().start), None);
        assert_eq!(second.get(first.handles().end - 1), None);
        assert_eq!(first.get(EMPTY_STRING), None);
    }
}
