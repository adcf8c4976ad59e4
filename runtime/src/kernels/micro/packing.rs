//! Right operands in the order in which the microkernels read them: panels of a few columns, each
//! contiguous.
#![allow(unsafe_code)]

use std::ops::Range;

use super::copy::StridedMatrix;
use super::job::Panels;
use super::selection::Microkernels;
use crate::kernels::Error;
use crate::kernels::layout::{checked_size, parts};
use crate::target::CACHE_LINE;

/// Up to this many columns are quicker as dot products than as a vector that is mostly padding.
pub(crate) const MAX_DOT_COLUMNS: usize = 3;
/// The rows of a row-major matrix that are packed together.
const STREAMED_ROWS: usize = 16;

/// The arrangement of one packed matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PanelLayout {
    /// Rows of units.
    pub depth: usize,
    pub columns: usize,
    /// The columns in a panel; one for dot products, and half a vector for pairs. Zeros fill the
    /// last panel.
    pub width: usize,
    unit: usize,
    lanes: usize,
    /// A multiple of [`CACHE_LINE`].
    pub bytes: usize,
}

impl PanelLayout {
    /// Panels for `depth` rows of units, which the left operand meets in segments of `segment_len`.
    /// A length of zero rules dot products out.
    pub fn new(
        kernels: &Microkernels,
        depth: usize,
        columns: usize,
        segment_len: usize,
    ) -> Result<Self, Error> {
        let lanes = kernels.lanes();
        let width = if columns <= MAX_DOT_COLUMNS && kernels.has_dot(segment_len) {
            1
        } else if columns <= 3 * lanes {
            // One tile spans all columns, so one panel holds them.
            columns.max(1).next_multiple_of(lanes)
        } else {
            kernels.panel_width()
        };
        Self::with_width(kernels, depth, columns, width)
    }

    pub fn with_width(
        kernels: &Microkernels,
        depth: usize,
        columns: usize,
        width: usize,
    ) -> Result<Self, Error> {
        let unit = kernels.unit();
        let lanes = kernels.lanes();
        let panels = columns.div_ceil(width);
        let bytes = checked_size([depth, panels, width, unit])?.next_multiple_of(CACHE_LINE);
        Ok(Self { depth, columns, width, unit, lanes, bytes })
    }

    #[inline]
    pub fn is_for_dots(&self) -> bool {
        self.width == 1
    }

    #[inline]
    pub fn is_for_pairs(&self) -> bool {
        self.width == self.lanes / 2
    }

    /// The byte offset of a row of the panel that starts with `column`.
    #[inline]
    pub fn offset(&self, row: usize, column: usize) -> usize {
        (column * self.depth + row * self.width) * self.unit
    }

    /// The byte offset of any unit.
    pub fn unit_offset(&self, row: usize, column: usize) -> usize {
        let within_panel = column % self.width;
        self.offset(row, column - within_panel) + within_panel * self.unit
    }

    /// The bytes between the rows of a panel.
    #[inline]
    pub fn row_step(&self) -> usize {
        self.offset(1, 0)
    }

    /// The matrix at `start`, from the panel that starts with `column` on.
    #[inline]
    pub fn panels(&self, start: *const u8, column: usize) -> Panels {
        // In a panel of more than two vectors, the next two follow in the same row.
        let panel_step = if self.width > 2 * self.lanes {
            2 * self.lanes * self.unit
        } else {
            self.offset(0, self.width)
        };
        Panels {
            start: start.wrapping_add(self.offset(0, column)),
            row_step: self.row_step() as isize,
            panel_step: panel_step as isize,
        }
    }

    /// Packs the panels for `columns` of `from`, as the rows from `first_row` on.
    ///
    /// # Safety
    /// `from` must be valid and fit the layout, `columns` must start a panel, and `to` must have
    /// room for the layout.
    pub unsafe fn pack(
        &self,
        kernels: &Microkernels,
        from: StridedMatrix,
        columns: Range<usize>,
        first_row: usize,
        to: *mut u8,
    ) {
        // Long rows are read a few at a time, so that each is one stream of memory rather than a
        // line for each panel.
        let is_row_major = from.column_step.unsigned_abs() < from.row_step.unsigned_abs();
        let has_long_rows = is_row_major && columns.len() > self.width;
        let rows_at_once = if has_long_rows { STREAMED_ROWS } else { from.rows };
        for rows in parts(0..from.rows, rows_at_once) {
            for panel in parts(columns.clone(), self.width) {
                let part = StridedMatrix {
                    start: from.at(rows.start, panel.start),
                    rows: rows.len(),
                    columns: panel.len(),
                    ..from
                };
                let offset = self.offset(first_row + rows.start, panel.start);
                // SAFETY: the caller's promise.
                unsafe {
                    let to = to.add(offset);
                    if panel.len() < self.width {
                        to.write_bytes(0, self.offset(rows.len(), 0));
                    }
                    (kernels.copy)(part, to, self.row_step());
                }
            }
        }
    }
}
