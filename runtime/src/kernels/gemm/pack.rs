//! Right operands in the order in which the kernels read them: panels of a few columns, each
//! contiguous.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use tenon_element::ElementType;

use super::buffer::Buffer;
use super::copy::Matrix;
use super::kernels::Kernels;
use super::micro::Panels;
use super::narrow::{self, Corrections};
use crate::kernels::Error;
use crate::kernels::layout::{Axes, parts, product, span};
use crate::kernels::plan::LINE;

/// Up to this many columns are quicker as dot products than as a vector that is mostly padding.
const DOT_COLUMNS: usize = 3;

/// The arrangement of one packed matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    /// Rows of units.
    pub depth: usize,
    pub columns: usize,
    /// The columns in a panel; one for dot products. Zeros fill the last panel.
    pub width: usize,
    unit: usize,
    lanes: usize,
    /// A multiple of [`LINE`].
    pub bytes: usize,
}

impl Format {
    /// Panels for `depth` rows of units, which the left operand meets in contiguous runs of `run`.
    pub fn new(kernels: &Kernels, depth: usize, columns: usize, run: usize) -> Result<Self, Error> {
        let lanes = kernels.lanes();
        let width = match columns {
            ..=DOT_COLUMNS if kernels.has_dot(run) => 1,
            _ if columns <= 3 * lanes => columns.max(1).next_multiple_of(lanes),
            _ => 2 * lanes,
        };
        Self::with_width(kernels, depth, columns, width)
    }

    pub fn with_width(
        kernels: &Kernels,
        depth: usize,
        columns: usize,
        width: usize,
    ) -> Result<Self, Error> {
        let unit = kernels.unit();
        let lanes = kernels.lanes();
        let bytes = product([depth, columns.div_ceil(width), width, unit])?.next_multiple_of(LINE);
        Ok(Self { depth, columns, width, unit, lanes, bytes })
    }

    #[inline]
    pub fn is_for_dots(&self) -> bool {
        self.width == 1
    }

    /// The byte offset of a row of the panel that starts with `column`.
    #[inline]
    pub fn offset(&self, row: usize, column: usize) -> usize {
        (column * self.depth + row * self.width) * self.unit
    }

    /// The matrix at `start`, from the panel that starts with `column` on.
    #[inline]
    pub fn panels(&self, start: *const u8, column: usize) -> Panels {
        let next = if self.width > 2 * self.lanes {
            2 * self.lanes * self.unit
        } else {
            self.offset(0, self.width)
        };
        Panels {
            start: start.wrapping_add(self.offset(0, column)),
            row_step: self.offset(1, 0) as isize,
            panel_step: next as isize,
        }
    }

    /// Packs the panels for `columns` of `from`, as the rows from `row` on.
    ///
    /// # Safety
    /// `from` must be valid and fit the format, `columns` must start a panel, and `to` must have
    /// room for the format.
    pub unsafe fn pack(
        &self,
        kernels: &Kernels,
        from: Matrix,
        columns: Range<usize>,
        row: usize,
        to: *mut u8,
    ) {
        // Long rows are read a few at a time, so that each is one stream of memory rather than a
        // line for each panel.
        let is_row_major = from.column_step.unsigned_abs() < from.row_step.unsigned_abs();
        for rows in parts(
            0..from.rows,
            if is_row_major && columns.len() > self.width { 16 } else { from.rows },
        ) {
            for panel in parts(columns.clone(), self.width) {
                let part = Matrix {
                    start: from.at(rows.start, panel.start),
                    rows: rows.len(),
                    columns: panel.len(),
                    ..from
                };
                // SAFETY: the caller's promise.
                unsafe {
                    let to = to.add(self.offset(row + kernels.units(rows.start), panel.start));
                    if panel.len() < self.width {
                        to.write_bytes(0, self.offset(kernels.units(rows.len()), 0));
                    }
                    (kernels.copy_rhs)(part, to, self.offset(1, 0));
                }
            }
        }
    }
}

/// A right operand that is packed once for many products. Clones share the memory.
#[derive(Clone, Debug)]
pub struct Packed(pub(super) Arc<Matrices>);

#[derive(Debug)]
pub(super) struct Matrices {
    pub kernels: Kernels,
    pub shape: Vec<usize>,
    /// For each batch axis, the bytes between matrices; zero where the source was broadcast.
    pub batch_steps: Vec<isize>,
    pub format: Format,
    pub buffer: Buffer,
    /// What completes a product, if the matrix is in the narrow form.
    pub corrections: Option<Corrections>,
}

impl Packed {
    /// Packs a view of shape `[batch.., k, n]` for products of these `types`. Strides count
    /// elements, and `bytes` starts with the lowest element that the view reaches.
    pub fn new(
        types: [ElementType; 3],
        shape: &[usize],
        strides: &[isize],
        bytes: &[u8],
        zero_point: i32,
    ) -> Result<Self, Error> {
        let kernels = Kernels::new(types)?;
        let size = types[1].size();
        let first = first_element(bytes, shape, strides, size)?;
        let (&[ref batch @ .., rows, columns], &[.., row_step, column_step]) = (shape, strides)
        else {
            return Err(Error::Invalid("a matrix needs two axes"));
        };
        let format = Format::new(&kernels, kernels.units(rows), columns, rows)?;
        let distinct = batch
            .iter()
            .zip(strides)
            .map(|(&extent, &stride)| if stride == 0 { extent.min(1) } else { extent });
        let mut batch_steps = vec![0; batch.len()];
        let mut total = format.bytes;
        for (step, extent) in batch_steps.iter_mut().zip(distinct.clone()).rev() {
            *step = if extent > 1 { total as isize } else { 0 };
            total = product([total, extent])?;
        }
        let sources = Axes::new(distinct.zip(strides.iter().map(|stride| stride * size as isize)));
        let row_step = row_step * size as isize;
        let column_step = column_step * size as isize;
        let first = Matrix { start: first, rows, columns, row_step, column_step, zero_point };
        let shape = shape.to_vec();
        let count = total.checked_div(format.bytes).unwrap_or(0);
        if let Some(kernels) = Kernels::narrow(types).filter(|_| count == 1)
            // SAFETY: `bytes` holds the view.
            && let Some((format, buffer, corrections)) = unsafe { narrow::pack(&kernels, first)? }
        {
            return Ok(Self(Arc::new(Matrices {
                kernels,
                shape,
                batch_steps,
                format,
                buffer,
                corrections: Some(corrections),
            })));
        }
        let buffer = Buffer::new(total)?;
        for index in 0..count {
            let from =
                Matrix { start: first.start.wrapping_offset(sources.offset(index)), ..first };
            // SAFETY: `bytes` holds the view, and the buffer has room for each distinct matrix.
            unsafe {
                format.pack(&kernels, from, 0..columns, 0, buffer.start().add(index * format.bytes))
            };
        }
        Ok(Self(Arc::new(Matrices {
            kernels,
            shape,
            batch_steps,
            format,
            buffer,
            corrections: None,
        })))
    }
}

/// The first element of a view, once `bytes` is known to hold all of it.
pub(crate) fn first_element(
    bytes: &[u8],
    shape: &[usize],
    strides: &[isize],
    size: usize,
) -> Result<*const u8, Error> {
    let span = span(shape, strides, size)?;
    if bytes.len() < span.len() {
        return Err(Error::Invalid("a buffer is smaller than its shape"));
    }
    Ok(bytes.as_ptr().wrapping_offset(-span.start))
}
