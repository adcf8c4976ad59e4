//! *Quads*: words that hold four bytes of one column, from consecutive rows. The products of bytes
//! take their right operands in that form.
#![allow(unsafe_code)]

/// The bytes in a quad.
pub(crate) const QUAD: usize = 4;
/// The rows that one step of such a product takes: two quads.
pub(crate) const STEP_ROWS: usize = 2 * QUAD;

/// A word with this in each byte.
pub(crate) const fn in_each_byte(byte: u8) -> u32 {
    byte as u32 * 0x0101_0101
}

/// Reads a quad for each of `quads` from up to four rows, and flips the bits of `flip` in each
/// byte. Zeros stand for the rows that are missing.
///
/// # Safety
/// Each row must have a byte for each quad, `column_step` apart.
#[inline(always)]
pub(crate) unsafe fn read_quads(
    rows: &[*const u8],
    column_step: isize,
    flip: u8,
    quads: &mut [u32],
) {
    let flips = in_each_byte(flip);
    let byte_at = |row: *const u8, offset: isize| {
        // SAFETY: the caller's promise.
        unsafe { row.offset(offset).read() }
    };
    match *rows {
        [first, _, _, _] if rows.windows(2).all(|pair| pair[0].wrapping_add(1) == pair[1]) => {
            for (column, quad) in (0..).zip(quads) {
                // SAFETY: the caller's promise; the four bytes are neighbours.
                let bytes = unsafe { first.offset(column * column_step).cast::<[u8; 4]>().read() };
                *quad = u32::from_le_bytes(bytes) ^ flips;
            }
        }
        // With a literal step, the compiler interleaves whole vectors.
        [a, b, c, d] if column_step == 1 => {
            for (column, quad) in (0..).zip(quads) {
                let widened = |row| u32::from(byte_at(row, column));
                *quad =
                    (widened(a) | widened(b) << 8 | widened(c) << 16 | widened(d) << 24) ^ flips;
            }
        }
        [a, b, c, d] => {
            for (column, quad) in (0..).zip(quads) {
                let widened = |row| u32::from(byte_at(row, column * column_step));
                *quad =
                    (widened(a) | widened(b) << 8 | widened(c) << 16 | widened(d) << 24) ^ flips;
            }
        }
        _ => {
            for (column, quad) in (0..).zip(quads) {
                let mut bytes = [0; QUAD];
                for (byte, &row) in bytes.iter_mut().zip(rows) {
                    *byte = byte_at(row, column * column_step) ^ flip;
                }
                *quad = u32::from_le_bytes(bytes);
            }
        }
    }
}
