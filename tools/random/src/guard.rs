//! Guard pages: a buffer lies against memory that kills the process when it is touched.
//!
//! The runtime's pool, which also holds large frames, and packed weights ask for memory aligned to
//! a cache line, and little else does. Each such allocation gets a mapping of its own, filled with
//! [`POISON`]. Only one of its ends can be flush with a guard, so runs take turns.
#![allow(unsafe_code)]

use std::cell::Cell;

use tenon_ir::ElementType;
use tenon_runtime::host::Tensor;

const LINE: usize = 64;
/// What fresh memory holds. As any element type it is a large number, so reading it changes a
/// result.
const POISON: u8 = 0x6b;

/// The end of a buffer that touches a guard page.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Start,
    End,
}

thread_local!(static SIDE: Cell<Side> = const { Cell::new(Side::End) });

/// Applies to what this thread allocates from now on.
pub fn protect(side: Side) {
    SIDE.set(side);
}

/// A tensor whose first or last byte touches a guard page.
pub fn guarded_tensor(element: ElementType, shape: &[usize], bytes: &[u8]) -> Tensor<'static> {
    #[derive(Clone)]
    #[repr(C, align(64))]
    struct Line([u8; LINE]);
    struct Placed(Vec<Line>, std::ops::Range<usize>);
    impl AsRef<[u8]> for Placed {
        fn as_ref(&self) -> &[u8] {
            // SAFETY: lines are plain bytes with no padding, and the range lies within them.
            unsafe {
                std::slice::from_raw_parts(
                    self.0.as_ptr().cast::<u8>().add(self.1.start),
                    self.1.len(),
                )
            }
        }
    }

    let mut lines = vec![Line([POISON; LINE]); bytes.len().div_ceil(LINE).max(1)];
    let start = if SIDE.get() == Side::End { lines.len() * LINE - bytes.len() } else { 0 };
    lines
        .iter_mut()
        .flat_map(|line| &mut line.0)
        .skip(start)
        .zip(bytes)
        .for_each(|(to, &from)| *to = from);
    Tensor::from_owner(element, shape, Placed(lines, start..start + bytes.len()))
        .expect("the bytes fill the shape")
}

#[cfg(unix)]
mod allocator {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::ptr::null_mut;

    use super::{LINE, POISON, SIDE, Side};

    struct Guarded;

    #[global_allocator]
    static ALLOCATOR: Guarded = Guarded;

    fn page_size() -> usize {
        // SAFETY: it only reads a setting.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    // SAFETY: a layout alone decides which allocator has it, and a mapping holds its layout,
    // aligned, for itself.
    unsafe impl GlobalAlloc for Guarded {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            if layout.align() != LINE {
                // SAFETY: the caller's promises are passed on.
                return unsafe { System.alloc(layout) };
            }
            let page = page_size();
            let size = layout.pad_to_align().size();
            let usable = size.next_multiple_of(page);
            // SAFETY: all that is touched lies in a new mapping, between its first and last pages.
            unsafe {
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
                let mapping =
                    libc::mmap(null_mut(), usable + 2 * page, libc::PROT_NONE, flags, -1, 0);
                let first = mapping.wrapping_byte_add(page);
                if mapping == libc::MAP_FAILED
                    || libc::mprotect(first, usable, libc::PROT_READ | libc::PROT_WRITE) != 0
                {
                    return null_mut();
                }
                first.cast::<u8>().write_bytes(POISON, usable);
                first.cast::<u8>().add(if SIDE.get() == Side::End { usable - size } else { 0 })
            }
        }

        unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
            if layout.align() != LINE {
                // SAFETY: `alloc` had it from there.
                return unsafe { System.dealloc(pointer, layout) };
            }
            let page = page_size();
            let mapping = pointer.map_addr(|address| address / page * page - page);
            // SAFETY: this is the mapping that `alloc` made.
            unsafe {
                libc::munmap(mapping.cast(), layout.size().next_multiple_of(page) + 2 * page)
            };
        }
    }
}
