//! Copies short runs of bytes, and flips some bits in each.
#![allow(unsafe_code)]

use std::ops::BitXor;

use crate::kernels::micro::in_each_byte;
use crate::simd::{BASELINE, Isa, Words};

/// `count` evenly spaced runs of `len` bytes, which is at least one, and where their copies go.
pub(super) struct Runs {
    pub from: *const u8,
    pub from_step: isize,
    pub to: *mut u8,
    pub to_step: usize,
    pub count: usize,
    pub len: usize,
}

impl Runs {
    #[inline(always)]
    pub fn one(from: *const u8, to: *mut u8, len: usize) -> Self {
        Self { from, from_step: 0, to, to_step: 0, count: 1, len }
    }

    /// Copies in the largest pieces that fit.
    #[inline(always)]
    pub unsafe fn copy<S: Isa>(&self, simd: S, flip: u8) {
        let flips = in_each_byte(flip);
        // SAFETY: the caller names valid runs, which each piece fits.
        unsafe {
            match self.len {
                len if len >= size_of::<Words<S>>() => self.copy_pieces(Words::splat(simd, flips)),
                16.. => self.copy_pieces(Words::splat(BASELINE, flips)),
                8.. => self.copy_pieces(u64::from_ne_bytes([flip; 8])),
                4.. => self.copy_pieces(flips),
                _ => self.copy_pieces(flip),
            }
        }
    }

    /// Any bits must be a `T`. The last piece is moved back to end with its run, so that there is
    /// no tail.
    #[inline(always)]
    unsafe fn copy_pieces<T: BitXor<Output = T> + Copy>(&self, flips: T) {
        let last = self.len - size_of::<T>();
        for run in 0..self.count {
            let from = self.from.wrapping_offset(run as isize * self.from_step);
            let to = self.to.wrapping_add(run * self.to_step);
            let mut at = 0;
            // SAFETY: the caller's promise; no piece starts after the last.
            unsafe {
                while at < last {
                    let piece = from.add(at).cast::<T>().read_unaligned();
                    to.add(at).cast::<T>().write_unaligned(piece ^ flips);
                    at += size_of::<T>();
                }
                let piece = from.add(last).cast::<T>().read_unaligned();
                to.add(last).cast::<T>().write_unaligned(piece ^ flips);
            }
        }
    }

    /// Copies runs whose bytes are `step` apart.
    #[inline(always)]
    pub unsafe fn copy_strided(&self, step: isize, flip: u8) {
        for run in 0..self.count {
            let from = self.from.wrapping_offset(run as isize * self.from_step);
            let to = self.to.wrapping_add(run * self.to_step);
            for at in 0..self.len {
                // SAFETY: the caller names valid runs.
                unsafe { to.add(at).write(from.offset(at as isize * step).read() ^ flip) };
            }
        }
    }
}
