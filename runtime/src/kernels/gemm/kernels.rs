//! The kernels for each kind of product on this machine, and how a block of the output is cut into
//! their tiles.
#![allow(unsafe_code)]

use std::ops::Range;

use tenon_element::ElementType;

use super::copy::{self, Copier};
use super::lanes::{Doubles, Integers, Lanes, Pairs, Singles};
use super::micro::{Ahead, Fetch, Job, Kernel, Panels, Row, channelwise, dots, tiles};
use crate::kernels::Error;
use crate::simd::select;

/// Kernels of one width, by height: the first computes one row, the next two, and so on.
type Heights = &'static [Kernel];

/// Columns that are one tile wide, and their kernels.
#[derive(Clone, Debug)]
pub(crate) struct Strip {
    pub heights: Heights,
    pub columns: Range<usize>,
}

/// The kernels for one [`Lanes`].
#[derive(Debug)]
struct Table {
    unit: usize,
    step: usize,
    lanes: usize,
    /// By width in vectors, less one. Some widths have no kernels.
    tiles: &'static [Heights],
    /// The width that makes the best use of the registers.
    best_width: usize,
    /// One and two vectors wide, or empty.
    channelwise: &'static [Heights],
}

macro_rules! table {
    ($lanes:ty, $best:literal, tiles $tiles:tt, channelwise $channelwise:tt) => {
        &Table {
            unit: <$lanes>::UNIT,
            step: <$lanes>::STEP,
            lanes: <$lanes>::LEN,
            tiles: table!(tiles, $lanes, $tiles),
            best_width: $best,
            channelwise: table!(channelwise, $lanes, $channelwise),
        }
    };
    ($kernel:ident, $lanes:ty, { $($width:literal: [$($height:literal)*])* }) => {
        &[$(&[$($kernel::<$lanes, $height, $width>),*]),*]
    };
    (large $lanes:ty, $channelwise:tt) => {
        table!($lanes, 4, tiles {
            1: [1 2 3 4 5 6 7 8] 2: [1 2 3 4 5 6 7 8] 3: [1 2 3 4 5 6] 4: [1 2 3 4 5 6] 5: [] 6: [] 7: [] 8: [1 2]
        }, channelwise $channelwise)
    };
    (medium $lanes:ty, $channelwise:tt) => {
        table!($lanes, 2, tiles {
            1: [1 2 3 4 5 6 7 8] 2: [1 2 3 4 5 6] 3: [1 2 3 4] 4: [1 2] 5: [] 6: [] 7: [] 8: [1]
        }, channelwise $channelwise)
    };
    (small $lanes:ty) => {
        table!($lanes, 2, tiles { 1: [1] 2: [1 2 3 4] }, channelwise {})
    };
}

/// Everything that depends on the element types of a product.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kernels {
    pub types: [ElementType; 3],
    table: &'static Table,
    /// How many elements of an operand make a unit. If it is not one, operands have to be copied.
    pub per_unit: usize,
    /// Empty but for `f32`.
    dots: Heights,
    /// Copy the left operand into rows of units, and the right one into panels.
    pub copy_lhs: Copier,
    pub copy_rhs: Copier,
}

impl Kernels {
    /// The kernels for a left operand, a right operand and a result of these types.
    pub fn new(types: [ElementType; 3]) -> Result<Self, Error> {
        use ElementType::{F32, F64, I8, I32, U8};
        let same = |table, copier| Self {
            types,
            table,
            per_unit: 1,
            dots: &[],
            copy_lhs: copier,
            copy_rhs: copier,
        };
        Ok(match types {
            [F32, F32, F32] => Self {
                dots: select!(S => &[
                    dots::<S, 1>, dots::<S, 2>, dots::<S, 3>, dots::<S, 4>,
                    dots::<S, 5>, dots::<S, 6>, dots::<S, 7>, dots::<S, 8>,
                ] as Heights),
                ..same(Self::singles(), select!(S => copy::words::<S> as Copier))
            },
            [F64, F64, F64] => same(select!(S => table!(small Doubles<S>)), copy::plain::<u64>),
            [lhs @ (U8 | I8), rhs @ (U8 | I8), I32] => Self {
                types,
                table: select!(S => table!(large Pairs<S>, {}), table!(medium Pairs<S>, {}), table!(small Pairs<S>)),
                per_unit: 2,
                dots: &[],
                copy_lhs: select!(S => if lhs == U8 { copy::widen::<S, u8> } else { copy::widen::<S, i8> as Copier }),
                copy_rhs: if rhs == U8 { copy::pair::<u8> } else { copy::pair::<i8> },
            },
            [lhs, rhs, result] if lhs == rhs && rhs == result && result.is_integer() => {
                match result.bits() {
                    8 => same(table!(small Integers<u8>), copy::plain::<u8>),
                    16 => same(table!(small Integers<u16>), copy::plain::<u16>),
                    32 => same(table!(small Integers<u32>), copy::plain::<u32>),
                    64 => same(table!(small Integers<u64>), copy::plain::<u64>),
                    _ => return Err(Error::Unsupported(types)),
                }
            }
            _ => return Err(Error::Unsupported(types)),
        })
    }

    /// The kernels for a right operand that [`super::narrow`] has packed, if this machine gains by
    /// them.
    pub fn narrow(types: [ElementType; 3]) -> Option<Self> {
        let pairs = Self::new(types).ok().filter(|kernels| kernels.per_unit == 2)?;
        let table = match crate::target::Target::host().library_isa {
            #[cfg(target_arch = "x86_64")]
            crate::target::Isa::Avx2 => Some(
                table!(super::lanes::Quads, 2, tiles { 1: [1 2 3 4] 2: [1 2 3] }, channelwise {}),
            ),
            _ => None,
        };
        let copy_lhs =
            if types[0] == ElementType::U8 { copy::unsigned::<0> } else { copy::unsigned::<128> };
        Some(Self { table: table?, per_unit: 4, copy_lhs, ..pairs })
    }

    fn singles() -> &'static Table {
        select!(S =>
            table!(large Singles<S>, { 1: [1 2 3 4 5 6 7 8] 2: [1 2 3 4 5 6] }),
            table!(medium Singles<S>, { 1: [1 2 3 4 5 6 7 8] 2: [1 2 3 4 5 6] }),
            table!(small Singles<S>)
        )
    }

    /// The bytes in a unit of an operand, and in an element of the result.
    #[inline]
    pub fn unit(&self) -> usize {
        self.table.unit
    }

    /// The units that hold a run of elements, with the padding that completes a step.
    #[inline]
    pub fn units(&self, elements: usize) -> usize {
        match self.per_unit {
            1 => elements,
            per_unit => elements.div_ceil(per_unit * self.table.step) * self.table.step,
        }
    }

    /// The units in a vector.
    #[inline]
    pub fn lanes(&self) -> usize {
        self.table.lanes
    }

    /// Whether sums over contiguous runs of `len` are long enough for [`Self::dot`].
    pub fn has_dot(&self, len: usize) -> bool {
        !self.dots.is_empty() && len >= self.lanes()
    }

    /// Whether [`Self::channelwise`] can compute this many columns.
    pub fn has_channelwise(&self, columns: usize) -> bool {
        !self.table.channelwise.is_empty() && columns >= self.lanes()
    }

    /// A rough time for `rows` by `columns` sums of `depth` elements.
    pub fn nanos(&self, rows: usize, columns: usize, depth: usize) -> u64 {
        let vectors = columns.div_ceil(self.lanes()) as u64;
        // Each vector of the right operand is read at least once, and each of the result is
        // written.
        (rows as u64 + 2).saturating_mul(vectors).saturating_mul((depth / self.per_unit) as u64 + 8)
            / 6
    }

    /// Computes `rows` of the job.
    ///
    /// # Safety
    /// All that the job and the rows describe must be valid.
    #[inline]
    pub unsafe fn multiply(&self, job: &Job, rows: &[Row], fetch: Fetch) {
        let mut ahead = Ahead::idle(job);
        for Strip { heights, columns } in self.strips(job.columns, rows.len()) {
            match fetch {
                Fetch::Panels(next) => {
                    let following = self
                        .part(job, columns.end..job.columns)
                        .rhs
                        .start
                        .wrapping_offset(job.first_row());
                    let address = if columns.end < job.columns { following } else { next };
                    ahead = Ahead::spread(
                        address,
                        job.rhs.row_step.unsigned_abs() * heights.len(),
                        rows.len(),
                    );
                }
                Fetch::Bytes(address, len) if columns.start == 0 => {
                    let depth: usize = job.segments.iter().map(|segment| segment.len).sum();
                    ahead = Ahead::spread(
                        address,
                        len * heights.len() * columns.len(),
                        rows.len() * job.columns * depth,
                    );
                }
                _ => {}
            }
            // SAFETY: the strip is a part of the job.
            unsafe { run(heights, &self.part(job, columns), rows, &mut ahead) };
        }
    }

    /// Cuts columns into strips that are each one tile wide.
    #[inline]
    pub fn strips(&self, columns: usize, rows: usize) -> impl Iterator<Item = Strip> {
        let lanes = self.lanes();
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = Some(end).filter(|&start| start < columns)?;
            let width = self.width((columns - start + lanes - 1) >> lanes.trailing_zeros(), rows);
            end = columns.min(start + width * lanes);
            Some(Strip { heights: self.table.tiles[width - 1], columns: start..end })
        })
    }

    /// The part of a job for some columns, which start a panel.
    #[inline]
    fn part<'a>(&self, job: &Job<'a>, columns: Range<usize>) -> Job<'a> {
        let panel = (columns.start >> (self.lanes().trailing_zeros() + 1)) as isize;
        let rhs =
            Panels { start: job.rhs.start.wrapping_offset(panel * job.rhs.panel_step), ..job.rhs };
        Job {
            rhs,
            output: job.output.wrapping_add(columns.start * self.unit()),
            columns: columns.len(),
            ..*job
        }
    }

    /// The width of the next strip, when `vectors` are left. Only the last strip may split a panel.
    #[inline]
    fn width(&self, vectors: usize, rows: usize) -> usize {
        let Table { tiles, best_width, .. } = *self.table;
        let holds = |width: usize, rows: usize| {
            tiles.get(width - 1).is_some_and(|heights| heights.len() >= rows)
        };
        match vectors {
            3 if holds(3, 1) => 3,
            8.. if holds(8, rows) => 8,
            4 | 6.. if holds(4, rows) => 4,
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
            unsafe { run(self.dots, &column, rows, &mut Ahead::idle(job)) };
            column.rhs.start = column.rhs.start.wrapping_offset(job.rhs.panel_step);
            column.output = column.output.wrapping_add(self.unit());
        }
    }

    /// Computes `rows` of a depthwise convolution, which must not accumulate.
    ///
    /// # Safety
    /// All that the job and the rows describe must be valid, and [`Self::has_channelwise`] true of
    /// its columns.
    pub unsafe fn channelwise(&self, job: &Job, rows: &[Row]) {
        let vectors = job.columns.div_ceil(self.lanes());
        let in_pairs =
            job.columns >= 2 * self.lanes() && (vectors.is_multiple_of(2) || vectors > 8);
        // SAFETY: the caller's promise.
        unsafe {
            run(self.table.channelwise[usize::from(in_pairs)], job, rows, &mut Ahead::idle(job))
        };
    }
}

/// Covers `rows` with the tallest kernel, and what is left with one or two of middling height.
#[inline]
unsafe fn run(heights: Heights, job: &Job, rows: &[Row], ahead: &mut Ahead) {
    let tallest = heights.len();
    let mut cover = |rows: &[Row], height: usize| {
        if !rows.is_empty() {
            // SAFETY: the caller's promise; `height` divides the number of rows.
            unsafe { heights[height - 1](job, rows, ahead) }
        }
    };
    if rows.len() <= tallest {
        return cover(rows, rows.len());
    }
    let odd = (rows.len() as u32 % tallest as u32) as usize;
    let (whole, rest) =
        rows.split_at(if odd == 0 { rows.len() } else { rows.len() - odd - tallest });
    let (first, second) = rest.split_at(rest.len() / 2);
    cover(whole, tallest);
    cover(first, first.len());
    cover(second, second.len());
}
