//! Memory for constants and large buffers.

use std::ops::{Deref, DerefMut};

use bytes::Bytes;
pub use tenon_system::mapping::set_aside;
pub(crate) use tenon_system::pages::{HUGE, Pages, populate};

use crate::target::CACHE_LINE;

/// Bytes that start on a cache line, so that no vector of them is loaded from two.
pub struct LineAligned {
    /// Too long by up to a line. An allocator that is asked for this alignment fills the memory with
    /// zeros itself, where it could leave that to the system.
    memory: Vec<u8>,
    start: usize,
}

impl LineAligned {
    /// `None` if there is no memory for them.
    pub fn zeroed(len: usize) -> Option<Self> {
        let mut memory = bytemuck::try_zeroed_vec::<u8>(len.checked_add(CACHE_LINE)?).ok()?;
        let start = memory.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        memory.truncate(start + len);
        Some(Self { memory, start })
    }
}

impl Deref for LineAligned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[self.start..]
    }
}

impl DerefMut for LineAligned {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.start..]
    }
}

impl From<LineAligned> for Bytes {
    fn from(aligned: LineAligned) -> Self {
        Self::from(aligned.memory).slice(aligned.start..)
    }
}

/// A copy that starts on a cache line, unless there is no memory for it.
pub fn aligned_copy(bytes: &[u8]) -> Option<Bytes> {
    let mut copy = LineAligned::zeroed(bytes.len())?;
    copy.copy_from_slice(bytes);
    Some(copy.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_any_length_starts_on_a_cache_line() {
        for len in [1, 63, 64, 1000, 1 << 20] {
            let bytes: Vec<u8> = (0..len).map(|at| at as u8).collect();
            let copy = aligned_copy(&bytes).unwrap();
            assert!(copy == bytes);
            assert!(copy.as_ptr().addr().is_multiple_of(CACHE_LINE));
        }
    }
}
