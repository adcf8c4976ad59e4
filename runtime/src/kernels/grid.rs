//! Cuts a matrix into blocks, each of which is one task for a worker.

use std::ops::Range;

use super::layout::even_block_size;
use super::micro::BLOCKS_PER_WORKER;
use crate::threads::part;

/// How the rows or the columns are cut.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    len: usize,
    size: usize,
    /// Each part but the last is a multiple of this.
    unit: usize,
}

impl Cut {
    /// Parts of equal size, of about `limit` at most.
    pub fn new(len: usize, limit: usize, unit: usize) -> Self {
        let limit = (limit / unit).max(1) * unit;
        Self { len, size: even_block_size(len, limit, unit), unit }
    }

    /// The size of the largest part.
    pub fn size(&self) -> usize {
        self.size
    }

    fn parts(&self) -> usize {
        self.len.div_ceil(self.size)
    }

    fn halved(self) -> Option<Self> {
        let size = self.size.div_ceil(2).next_multiple_of(self.unit);
        (size < self.size).then_some(Self { size, ..self })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub rows: Cut,
    pub columns: Cut,
}

impl Grid {
    /// Shrinks the blocks until each worker has several, given so many matrices like this one.
    pub fn for_workers(mut self, workers: usize, matrices: usize) -> Self {
        while workers > 1 && self.blocks().saturating_mul(matrices) < BLOCKS_PER_WORKER * workers {
            // Cutting the longer side has the workers read less of the same memory.
            let is_wide = self.columns.len >= self.rows.len;
            match (self.rows.halved(), self.columns.halved()) {
                (None, None) => break,
                (None, Some(columns)) => self.columns = columns,
                (Some(_), Some(columns)) if is_wide => self.columns = columns,
                (Some(rows), _) => self.rows = rows,
            }
        }
        self
    }

    pub fn blocks(&self) -> usize {
        self.rows.parts() * self.columns.parts()
    }

    /// The rows and the columns of a block. Neighbouring blocks share their rows.
    pub fn block(&self, index: usize) -> [Range<usize>; 2] {
        let across = self.columns.parts();
        let rows = part(self.rows.len, self.rows.size, index / across);
        let columns = part(self.columns.len, self.columns.size, index % across);
        [rows, columns]
    }
}
