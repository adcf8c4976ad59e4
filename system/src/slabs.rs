//! Memory of middling size that lives long, such as packed weights, carved out of huge pages.
//!
//! A block below the size of a huge page would have small ones. Those take several times as long to
//! provide, and a pass over a model's weights then misses the TLB every few thousand bytes.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use memmap2::MmapRaw;

use crate::pages::{HUGE, map_aligned};

/// The address space that blocks share. Only the pages that they reach take memory.
const SLAB_BYTES: usize = 16 * HUGE;
/// A multiple of the page size on every system.
const RELEASE_UNIT: usize = 64 << 10;
/// Every block starts on a cache line.
const ALIGNMENT: usize = 64;

thread_local! {
    /// The slab that this thread is filling, if any block keeps it alive, and its unused part.
    static OPEN_SLAB: RefCell<(Weak<MmapRaw>, Range<usize>)> = RefCell::default();
}

/// Zeroed memory that is ready to be filled. All but its ends goes back to the system when it is
/// dropped, and the rest with the last block of its slab.
#[derive(Debug)]
pub struct Block {
    slab: Arc<MmapRaw>,
    range: Range<usize>,
}

impl Block {
    pub fn new(len: usize) -> io::Result<Self> {
        let len = len.checked_next_multiple_of(ALIGNMENT).ok_or(io::ErrorKind::OutOfMemory)?;
        let block = if len > SLAB_BYTES / 2 {
            let (slab, range) = new_slab(len)?;
            Self { slab, range }
        } else {
            Self::carve(len)?
        };
        // One call is quicker than a fault for each page. Advice that is refused costs speed only.
        #[cfg(target_os = "linux")]
        block.slab.advise_range(memmap2::Advice::PopulateWrite, block.range.start, len).ok();
        Ok(block)
    }

    fn carve(len: usize) -> io::Result<Self> {
        OPEN_SLAB.with_borrow_mut(|(open, unused)| {
            let slab = match open.upgrade().filter(|_| unused.len() >= len) {
                Some(slab) => slab,
                None => {
                    let (slab, range) = new_slab(SLAB_BYTES)?;
                    *open = Arc::downgrade(&slab);
                    *unused = range;
                    slab
                }
            };
            let start = unused.start;
            unused.start += len;
            Ok(Self { slab, range: start..unused.start })
        })
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.slab.as_mut_ptr().wrapping_add(self.range.start)
    }
}

/// A mapping, and `len` bytes of it that start a huge page.
fn new_slab(len: usize) -> io::Result<(Arc<MmapRaw>, Range<usize>)> {
    let (map, start) = map_aligned(len)?;
    Ok((Arc::new(map.into()), start..start + len))
}

#[cfg(unix)]
impl Drop for Block {
    fn drop(&mut self) {
        let skipped = self.start().align_offset(RELEASE_UNIT);
        let len = self.range.len().saturating_sub(skipped) / RELEASE_UNIT * RELEASE_UNIT;
        if len > 0 {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: these are whole pages of this block, and no other block will be given them.
            unsafe { self.slab.unchecked_advise_range(advice, self.range.start + skipped, len) }
                .ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_a_block_leaves_its_neighbours_as_they_are() {
        let lens = [100, 300_001, 70_000, SLAB_BYTES / 2, 1 << 20, SLAB_BYTES / 2, SLAB_BYTES + 1];
        let mut blocks: Vec<_> = lens.map(|len| (Block::new(len).unwrap(), len)).into();
        for (block, len) in &blocks {
            assert!(block.start().addr().is_multiple_of(ALIGNMENT));
            // SAFETY: the block has this length.
            unsafe { block.start().write_bytes(7, *len) };
        }
        for index in [4, 1] {
            blocks.remove(index);
        }
        for (block, len) in &blocks {
            // SAFETY: as above.
            let bytes = unsafe { std::slice::from_raw_parts(block.start(), *len) };
            assert!(bytes == vec![7; *len]);
        }
    }
}
