//! Selects the microkernels for a kind of product on this machine, and cuts a block of the output
//! into their tiles.
#![allow(unsafe_code)]

use std::ops::Range;

use tenon_element::ElementType;

use super::copy::{self, Copier};
use super::depthwise::{depthwise, thin_depthwise};
use super::dot::dots;
use super::job::{Job, Microkernel, Panels, Prefetch, Prefetcher, Row};
use super::lanes::{Doubles, Floats, Integers, Lanes};
use super::pairs::pairs;
use super::sliding::{Window, sliding};
use super::tile::tiles;
use crate::kernels::Error;
use crate::simd::select;

/// Microkernels of one width: the first computes one row, the next two, and so on.
type ByHeight = &'static [Microkernel];

/// Columns that are one tile wide, and their microkernels.
#[derive(Clone, Debug)]
pub(crate) struct Strip {
    pub by_height: ByHeight,
    pub columns: Range<usize>,
}

/// The microkernels for one [`Lanes`], and its constants.
#[derive(Debug)]
struct Table {
    unit: usize,
    lanes: usize,
    /// By width in vectors, less one. Some widths have none.
    tiles: &'static [ByHeight],
    /// The width that makes the best use of the registers.
    best_width: usize,
    /// One and two vectors wide, or empty.
    depthwise: &'static [ByHeight],
    /// For each of the [widths](super::sliding::WIDTHS) of a window, if there are depthwise ones.
    sliding: &'static [ByHeight],
    /// Less than a vector wide, if there are depthwise ones.
    thin_depthwise: ByHeight,
}

/// Makes a [`Table`]. Each `width: [heights]` lists the tiles that fit the registers of a `large`
/// machine (32), of a `medium` one (16), or of a `small` one, which gets little code. A tile eight
/// vectors wide gives a single row enough independent sums to hide their latency.
macro_rules! table {
    (large $lanes:ty) => {
        table!($lanes, best_width 4, tiles {
            1: [1 2 3 4 5 6 7 8]
            2: [1 2 3 4 5 6 7 8]
            3: [1 2 3 4 5 6]
            4: [1 2 3 4 5 6]
            5: [] 6: [] 7: []
            8: [1 2]
        }, with depthwise)
    };
    (medium $lanes:ty) => {
        table!($lanes, best_width 2, tiles {
            1: [1 2 3 4 5 6 7 8]
            2: [1 2 3 4 5 6]
            3: [1 2 3 4]
            4: [1 2]
            5: [] 6: [] 7: []
            8: [1]
        }, with depthwise)
    };
    (small $lanes:ty) => {
        table!($lanes, best_width 2, tiles { 1: [1] 2: [1 2 3 4] },
            depthwise {}, sliding {}, thin [])
    };
    ($lanes:ty, best_width $best:literal, tiles $tiles:tt, with depthwise) => {
        table!($lanes, best_width $best, tiles $tiles, depthwise {
            1: [1 2 3 4 5 6 7 8]
            2: [1 2 3 4 5 6]
        }, sliding {
            3: [1 2 3 4 5 6 7 8]
            5: [1 2 3 4 5 6 7 8]
            7: [1 2 3 4 5 6 7 8]
        }, thin [1 2 3 4 5 6 7 8])
    };
    (
        $lanes:ty, best_width $best:literal, tiles $tiles:tt,
        depthwise $depthwise:tt, sliding $sliding:tt, thin $thin:tt
    ) => {
        &Table {
            unit: <$lanes>::UNIT,
            lanes: <$lanes>::LEN,
            tiles: instances!(tiles, $lanes, $tiles),
            best_width: $best,
            depthwise: instances!(depthwise, $lanes, $depthwise),
            sliding: instances!(sliding, $lanes, $sliding),
            thin_depthwise: instances!(thin_depthwise, $lanes, $thin),
        }
    };
}

/// A generic microkernel at each of the listed sizes.
macro_rules! instances {
    ($microkernel:ident, $lanes:ty, { $($width:literal: [$($height:literal)*])* }) => {
        &[$(&[$($microkernel::<$lanes, $height, $width>),*]),*]
    };
    ($microkernel:ident, $lanes:ty, [$($height:literal)*]) => {
        &[$($microkernel::<$lanes, $height>),*]
    };
}

/// Everything that depends on the element type of a product.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Microkernels {
    pub element: ElementType,
    table: &'static Table,
    /// These two are empty but for `f32`.
    dots: ByHeight,
    pairs: ByHeight,
    /// Copies an operand into contiguous rows.
    pub copy: Copier,
}

impl Microkernels {
    pub fn new(element: ElementType) -> Result<Self, Error> {
        use ElementType::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
        let (table, copy): (&Table, Copier) = match element {
            F32 => return Ok(Self::floats()),
            F64 => (select!(S => table!(small Doubles<S>)), copy::plain::<u64>),
            I8 | U8 => (table!(small Integers<u8>), copy::plain::<u8>),
            I16 | U16 => (table!(small Integers<u16>), copy::plain::<u16>),
            I32 | U32 => (table!(small Integers<u32>), copy::plain::<u32>),
            I64 | U64 => (table!(small Integers<u64>), copy::plain::<u64>),
            _ => return Err(Error::Unsupported(element)),
        };
        Ok(Self { element, table, dots: &[], pairs: &[], copy })
    }

    fn floats() -> Self {
        let table = select!(S =>
            table!(large Floats<S>),
            table!(medium Floats<S>),
            table!(small Floats<S>)
        );
        let dots = select!(S => instances!(dots, S, [1 2 3 4 5 6 7 8]) as ByHeight);
        let pairs = select!(S => instances!(pairs, S, [1 2 3 4 5 6 7 8]) as ByHeight);
        let copy = select!(S => copy::words::<S> as Copier);
        Self { element: ElementType::F32, table, dots, pairs, copy }
    }

    /// The bytes in a unit.
    #[inline]
    pub fn unit(&self) -> usize {
        self.table.unit
    }

    /// The units in a vector. It is a power of two.
    #[inline]
    pub fn lanes(&self) -> usize {
        self.table.lanes
    }

    /// The columns in a panel of the usual width.
    #[inline]
    pub fn panel_width(&self) -> usize {
        2 * self.lanes()
    }

    /// The panel that a column is in. A shift, since this is asked for each strip.
    #[inline]
    pub fn panel_of(&self, column: usize) -> usize {
        column >> (self.lanes().trailing_zeros() + 1)
    }

    /// Whether sums over contiguous runs of `len` are long enough for [`Self::dot`].
    pub fn has_dot(&self, len: usize) -> bool {
        !self.dots.is_empty() && len >= self.lanes()
    }

    /// Whether [`Self::pairs`] is quicker than [`Self::multiply`] for so many columns, and sums
    /// over contiguous runs of `len`.
    pub fn has_pairs(&self, columns: usize, len: usize) -> bool {
        const MIN_LEN: usize = 4;
        !self.pairs.is_empty() && columns <= self.lanes() / 2 && len >= MIN_LEN
    }

    /// Whether there is a [`Self::depthwise`].
    pub fn has_depthwise(&self) -> bool {
        !self.table.depthwise.is_empty()
    }

    /// A rough time for `rows` by `columns` sums of `depth` elements.
    pub fn nanos(&self, rows: usize, columns: usize, depth: usize) -> u64 {
        const VECTOR_STEPS_PER_NANO: u64 = 6;
        // Reading the right operand costs about as much as two more rows, and writing the result as
        // eight more steps of each sum.
        let rows = rows as u64 + 2;
        let steps = depth as u64 + 8;
        let vectors = columns.div_ceil(self.lanes()) as u64;
        rows.saturating_mul(vectors).saturating_mul(steps) / VECTOR_STEPS_PER_NANO
    }

    /// Computes `rows` of the job, a strip at a time, so that all rows find its panels in cache.
    ///
    /// # Safety
    /// All that the job and the rows describe must be valid.
    #[inline]
    pub unsafe fn multiply(&self, job: &Job, rows: &[Row], prefetch: Prefetch) {
        let mut prefetcher = Prefetcher::idle(job);
        for Strip { by_height, columns } in self.strips(job.columns, rows.len()) {
            // Rows that share a tile share its prefetches, hence the factor of the height.
            let height = by_height.len();
            match prefetch {
                Prefetch::Panels { next } => {
                    let following = self.part(job, columns.end..job.columns).rhs.start;
                    let following = following.wrapping_offset(job.first_rhs_row());
                    let address = if columns.end < job.columns { following } else { next };
                    let bytes = job.rhs.row_step.unsigned_abs() * height;
                    prefetcher = Prefetcher::spread(address, bytes, rows.len());
                    prefetcher.second_panel = job.rhs.panel_step;
                }
                // One prefetcher goes on through all strips.
                Prefetch::Bytes { start, len } if columns.start == 0 => {
                    let depth: usize = job.segments.iter().map(|segment| segment.len).sum();
                    let bytes = len * height * columns.len();
                    prefetcher = Prefetcher::spread(start, bytes, rows.len() * job.columns * depth);
                }
                Prefetch::Bytes { .. } | Prefetch::Nothing => {}
            }
            // SAFETY: the strip is a part of the job.
            unsafe { cover_rows(by_height, &self.part(job, columns), rows, &mut prefetcher) };
        }
    }

    /// Cuts columns into strips that are each one tile wide.
    #[inline]
    pub fn strips(&self, columns: usize, rows: usize) -> impl Iterator<Item = Strip> {
        let lanes = self.lanes();
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = end;
            if start >= columns {
                return None;
            }
            let vectors_left = (columns - start + lanes - 1) >> lanes.trailing_zeros();
            let width = self.strip_width(vectors_left, rows);
            end = columns.min(start + width * lanes);
            Some(Strip { by_height: self.table.tiles[width - 1], columns: start..end })
        })
    }

    /// The part of a job for some columns, which start a panel.
    #[inline]
    fn part<'a>(&self, job: &Job<'a>, columns: Range<usize>) -> Job<'a> {
        let panel = self.panel_of(columns.start) as isize;
        let start = job.rhs.start.wrapping_offset(panel * job.rhs.panel_step);
        Job {
            rhs: Panels { start, ..job.rhs },
            output: job.output.wrapping_add(columns.start * self.unit()),
            columns: columns.len(),
            ..*job
        }
    }

    /// The width of the next strip, when `vectors` are left. Only the last strip may split a panel.
    #[inline]
    fn strip_width(&self, vectors: usize, rows: usize) -> usize {
        let Table { tiles, best_width, .. } = *self.table;
        let has_tile = |width: usize, rows: usize| {
            tiles.get(width - 1).is_some_and(|by_height| by_height.len() >= rows)
        };
        // A strip of one vector is slow, so three are taken whole, and five as two and three.
        match vectors {
            3 if has_tile(3, 1) => 3,
            8.. if has_tile(8, rows) => 8,
            4 | 6.. if has_tile(4, rows) => 4,
            5 => 2,
            _ => vectors.min(best_width),
        }
    }

    /// Computes `rows` of a job whose right operand has contiguous columns, `panel_step` apart.
    ///
    /// # Safety
    /// All that the job and the rows describe must be valid, and [`Self::has_dot`] must be true of
    /// some length.
    pub unsafe fn dot(&self, job: &Job, rows: &[Row]) {
        let mut column = *job;
        for _ in 0..job.columns {
            // SAFETY: the column is a part of the job.
            unsafe { cover_rows(self.dots, &column, rows, &mut Prefetcher::idle(job)) };
            column.rhs.start = column.rhs.start.wrapping_offset(job.rhs.panel_step);
            column.output = column.output.wrapping_add(self.unit());
        }
    }

    /// Computes `rows` of a job whose right operand has contiguous rows of half a vector.
    ///
    /// # Safety
    /// All that the job and the rows describe must be valid, and [`Self::has_pairs`] must be true
    /// of its columns.
    pub unsafe fn pairs(&self, job: &Job, rows: &[Row]) {
        // SAFETY: the caller's promise.
        unsafe { cover_rows(self.pairs, job, rows, &mut Prefetcher::idle(job)) };
    }

    /// Computes `rows` of a depthwise convolution, which must not accumulate.
    ///
    /// # Safety
    /// All that the job and the rows describe must be valid, and [`Self::has_depthwise`] true.
    pub unsafe fn depthwise(&self, job: &Job, rows: &[Row]) {
        let idle = &mut Prefetcher::idle(job);
        if job.columns < self.lanes() {
            // SAFETY: the caller's promise.
            return unsafe { cover_rows(self.table.thin_depthwise, job, rows, idle) };
        }
        if let [first, second, ..] = rows
            && let Some(window) = Window::of(job.segments)
            && window.slides(first, second)
        {
            for run in rows.chunk_by(|a, b| window.slides(a, b)) {
                // SAFETY: the caller's promise; the window slides along the run.
                unsafe { cover_rows(self.table.sliding[window.kind], job, run, idle) };
            }
            return;
        }
        let vectors = job.columns.div_ceil(self.lanes());
        // Wide tiles compute the last of an odd number of vectors twice, which only many repay.
        let wastes_little = vectors.is_multiple_of(2) || vectors > 8;
        let is_wide = job.columns >= 2 * self.lanes() && wastes_little;
        let by_height = self.table.depthwise[usize::from(is_wide)];
        // SAFETY: the caller's promise.
        unsafe { cover_rows(by_height, job, rows, idle) };
    }
}

/// Covers `rows` with the tallest microkernel. A short tile is slow, so any remainder and the last
/// whole tile become two of middling height.
#[inline]
unsafe fn cover_rows(by_height: ByHeight, job: &Job, rows: &[Row], prefetcher: &mut Prefetcher) {
    let tallest = by_height.len();
    let mut cover = |rows: &[Row], height: usize| {
        if !rows.is_empty() {
            // SAFETY: the caller's promise; `height` divides the number of rows.
            unsafe { by_height[height - 1](job, rows, prefetcher) }
        }
    };
    if rows.len() <= tallest {
        return cover(rows, rows.len());
    }
    // Division is quicker in 32 bits.
    let remainder = (rows.len() as u32 % tallest as u32) as usize;
    let in_whole_tiles = if remainder == 0 { rows.len() } else { rows.len() - remainder - tallest };
    let (whole, rest) = rows.split_at(in_whole_tiles);
    let (first, second) = rest.split_at(rest.len() / 2);
    cover(whole, tallest);
    cover(first, first.len());
    cover(second, second.len());
}
