//! Copies strided matrices into the forms that the microkernels read.
#![allow(unsafe_code)]

use crate::simd::{BASELINE, Floats, Isa, MAX_LANES};

/// The bytes in an element that [`words`] copies.
const WORD: usize = size_of::<u32>();
/// The side of the smallest square that is transposed on vectors.
const MIN_SQUARE: usize = 4;

/// A strided matrix; its steps are in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StridedMatrix {
    pub start: *const u8,
    pub rows: usize,
    pub columns: usize,
    pub row_step: isize,
    pub column_step: isize,
}

impl StridedMatrix {
    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> *const u8 {
        self.start
            .wrapping_offset(row as isize * self.row_step + column as isize * self.column_step)
    }

    #[inline(always)]
    pub unsafe fn get<T>(&self, row: usize, column: usize) -> T {
        // SAFETY: the caller names an element of a valid matrix.
        unsafe { self.at(row, column).cast::<T>().read_unaligned() }
    }
}

/// Called as `(from, to, row_step)`: writes contiguous rows of units that are `row_step` bytes
/// apart. The matrix and the rows must be valid, and the machine must have the copier's instruction
/// set.
pub(crate) type Copier = unsafe fn(StridedMatrix, *mut u8, usize);

/// Copies an element at a time.
///
/// # Safety
/// See [`Copier`].
pub(super) unsafe fn plain<T>(from: StridedMatrix, to: *mut u8, row_step: usize) {
    for row in 0..from.rows {
        for column in 0..from.columns {
            // SAFETY: the caller's promise.
            unsafe {
                let to = to.add(row * row_step).cast::<T>();
                to.add(column).write_unaligned(from.get(row, column));
            }
        }
    }
}

/// Copies 32-bit elements, by vectors if rows or columns are contiguous.
///
/// # Safety
/// See [`Copier`].
pub(super) unsafe fn words<S: Isa>(from: StridedMatrix, to: *mut u8, row_step: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        let simd = S::assume();
        simd.vectorize(
            #[inline(always)]
            move || {
                let side = from.rows.min(from.columns);
                if from.column_step == WORD as isize && from.columns >= S::LANES {
                    copy_rows(simd, from, to, row_step)
                } else if from.row_step == WORD as isize && side >= S::LANES {
                    transpose(simd, from, to, row_step)
                } else if from.row_step == WORD as isize && side >= MIN_SQUARE {
                    transpose(BASELINE, from, to, row_step)
                } else {
                    plain::<u32>(from, to, row_step)
                }
            },
        )
    }
}

/// The starts of groups of `size` that cover `0..len`. The last is moved back to fit, since copying
/// a few elements twice costs less than a scalar tail.
#[inline(always)]
fn overlapping_starts(len: usize, size: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(size)).map(move |group| (group * size).min(len - size))
}

#[inline(always)]
unsafe fn copy_rows<S: Isa>(simd: S, from: StridedMatrix, to: *mut u8, row_step: usize) {
    for row in 0..from.rows {
        for column in overlapping_starts(from.columns, S::LANES) {
            // SAFETY: the vector is within the row.
            unsafe {
                let vector = Floats::load(simd, from.at(row, 0).add(column * WORD));
                vector.store(to.add(row * row_step + column * WORD));
            }
        }
    }
}

#[inline(always)]
unsafe fn transpose<S: Isa>(simd: S, from: StridedMatrix, to: *mut u8, row_step: usize) {
    for row in overlapping_starts(from.rows, S::LANES) {
        for column in overlapping_starts(from.columns, S::LANES) {
            let mut square = [Floats::splat(simd, 0.0); MAX_LANES];
            // SAFETY: the square is within the matrix.
            unsafe {
                for (index, vector) in square[..S::LANES].iter_mut().enumerate() {
                    *vector = Floats::load(simd, from.at(row, column + index));
                }
                Floats::transpose(&mut square);
                for (index, vector) in square[..S::LANES].iter().enumerate() {
                    vector.store(to.add((row + index) * row_step + column * WORD));
                }
            }
        }
    }
}
