//! Packs 8-bit weights four to a unit, for machines whose quickest multiplication of bytes sums in
//! 16 bits, with saturation.
//!
//! Four weights of a column share a 16-bit sum. It cannot overflow, whatever the unsigned bytes on
//! the left, if their positive parts add up to at most 127 and their negative parts to -128.
//! Trained weights nearly always allow that. The few that do not are *outliers*: they are packed as
//! zeros and multiplied one by one, so the product is exact. A matrix with many does not get this
//! form.
#![allow(unsafe_code)]

use std::array;
use std::ops::Range;

use tenon_element::ElementType;

use super::{LHS, RHS};
use crate::kernels::Error;
use crate::kernels::micro::{Buffer, Job, Microkernels, PanelLayout, Row, StridedMatrix};

/// The weights in a unit.
const QUAD: usize = 4;
/// The rows of weights that one step of the microkernel takes.
const STEP_ROWS: usize = 2 * QUAD;
/// Those rows, as the two sets that each share a 16-bit sum. The microkernel adds neighbours within
/// a unit, and then the sums from its two units.
const SHARED_SUMS: [[usize; QUAD]; 2] = [[0, 1, 4, 5], [2, 3, 6, 7]];
/// The columns in a panel: two vectors of AVX2.
const PANEL_WIDTH: usize = 16;
/// The form pays if no more than one weight in this many is an outlier.
const WEIGHTS_PER_OUTLIER: usize = 256;
/// The rows of the output that stay in the nearest cache while all outliers are applied to them.
const CORRECTED_ROWS: usize = 8;

/// The weights of one step of one panel, less their zero point.
type StepWeights = [[i16; PANEL_WIDTH]; STEP_ROWS];
/// The same as they are packed: two rows of units.
type PackedStep = [[[i8; QUAD]; PANEL_WIDTH]; 2];

pub(super) struct PackedQuads {
    pub kernels: Microkernels,
    pub layout: PanelLayout,
    pub buffer: Buffer,
    pub corrections: Corrections,
}

/// What the microkernel leaves out of a product: the left operand's zero point, and the outliers.
#[derive(Debug)]
pub(super) struct Corrections {
    /// What makes the left operand's bytes unsigned. Its zero point rises by as much.
    lhs_bias: i32,
    /// Since `(a - zero) b = a b - zero b`, each output lacks the zero point times one of these.
    column_sums: Vec<i32>,
    /// In the order of their columns.
    outliers: Vec<Outlier>,
}

#[derive(Clone, Copy, Debug)]
struct Outlier {
    column: usize,
    row: usize,
    weight: i32,
}

/// Packs a matrix, unless this form is not for its types or this machine, or it has too many
/// outliers.
///
/// # Safety
/// The matrix must be valid, and of the right operand's type.
pub(super) unsafe fn pack(
    types: [ElementType; 3],
    from: StridedMatrix,
) -> Result<Option<PackedQuads>, Error> {
    let Some(kernels) = Microkernels::quads(types) else {
        return Ok(None);
    };
    let depth = kernels.units(from.rows);
    let layout = PanelLayout::with_width(&kernels, depth, from.columns, PANEL_WIDTH)?;
    let buffer = Buffer::new(layout.bytes)?;
    let mut corrections = Corrections {
        lhs_bias: if types[LHS] == ElementType::I8 { 128 } else { 0 },
        column_sums: bytemuck::try_zeroed_vec(from.columns).map_err(|()| Error::OutOfMemory)?,
        outliers: Vec::new(),
    };
    for first_row in (0..from.rows).step_by(STEP_ROWS) {
        for first_column in (0..from.columns).step_by(PANEL_WIDTH) {
            // SAFETY: the caller's promise.
            let mut step = unsafe { read_step(types[RHS], &from, first_row, first_column) };
            corrections.add_to_column_sums(&step, first_column);
            corrections.take_outliers(&mut step, first_row, first_column)?;
            let offset = layout.offset(first_row / QUAD, first_column);
            // SAFETY: these are two rows of a panel.
            unsafe { buffer.start().add(offset).cast::<PackedStep>().write(interleaved(&step)) };
        }
        if corrections.outliers.len() > from.rows * from.columns / WEIGHTS_PER_OUTLIER {
            return Ok(None);
        }
    }
    corrections.outliers.sort_unstable_by_key(|outlier| outlier.column);
    Ok(Some(PackedQuads { kernels, layout, buffer, corrections }))
}

/// The weights from a corner on, with zeros past the edges of the matrix.
unsafe fn read_step(
    element: ElementType,
    from: &StridedMatrix,
    first_row: usize,
    first_column: usize,
) -> StepWeights {
    let mut step = StepWeights::default();
    for (weights, row) in step.iter_mut().zip(first_row..from.rows) {
        for (weight, column) in weights.iter_mut().zip(first_column..from.columns) {
            // SAFETY: the element is within the matrix.
            *weight = unsafe {
                if element == ElementType::U8 {
                    from.centred::<u8>(row, column)
                } else {
                    from.centred::<i8>(row, column)
                }
            };
        }
    }
    step
}

/// Makes each four neighbours in a column one unit. Without its outliers, each weight fits a byte.
#[inline]
fn interleaved(step: &StepWeights) -> PackedStep {
    array::from_fn(|unit| {
        array::from_fn(|column| array::from_fn(|byte| step[unit * QUAD + byte][column] as i8))
    })
}

/// The first column in which the weights of these rows could overflow their shared sum.
#[inline]
fn overflowing_column(step: &StepWeights, rows: [usize; QUAD]) -> Option<usize> {
    let mut positive = [0_i16; PANEL_WIDTH];
    let mut negative = [0_i16; PANEL_WIDTH];
    for row in rows {
        for column in 0..PANEL_WIDTH {
            positive[column] = positive[column].saturating_add(step[row][column].max(0));
            negative[column] = negative[column].saturating_add(step[row][column].min(0));
        }
    }
    // Nearly always there is no such column. Arithmetic with no branch finds that out on vectors,
    // which a search that stops early cannot.
    let excess: [i16; PANEL_WIDTH] =
        array::from_fn(|column| bits_beyond_a_byte(positive[column], negative[column]));
    let mut any_excess = 0;
    for bits in excess {
        any_excess |= bits;
    }
    if any_excess == 0 {
        return None;
    }
    excess.iter().position(|&bits| bits != 0)
}

/// Zero if and only if `positive` is at most 127 and `negative` at least -128.
#[inline]
fn bits_beyond_a_byte(positive: i16, negative: i16) -> i16 {
    // The complement maps -1..=-128 to 0..=127, so that both must fit the low seven bits.
    let mirrored = !negative.min(-1);
    (positive | mirrored) >> 7
}

impl Corrections {
    #[inline(never)]
    fn add_to_column_sums(&mut self, step: &StepWeights, first_column: usize) {
        // Loops of fixed length run on vectors, but only while `sums` stays an array in memory.
        // Taken by value, it is split into sixteen scalars.
        let mut sums = [0_i32; PANEL_WIDTH];
        for weights in step {
            for (sum, &weight) in sums.iter_mut().zip(weights) {
                *sum += i32::from(weight);
            }
        }
        for (total, &sum) in self.column_sums[first_column..].iter_mut().zip(&sums) {
            *total = total.wrapping_add(sum);
        }
    }

    /// Moves the largest weights out of a step until no sum can overflow.
    fn take_outliers(
        &mut self,
        step: &mut StepWeights,
        first_row: usize,
        first_column: usize,
    ) -> Result<(), Error> {
        self.outliers.try_reserve(STEP_ROWS * PANEL_WIDTH).map_err(|_| Error::OutOfMemory)?;
        for rows in SHARED_SUMS {
            while let Some(column) = overflowing_column(step, rows) {
                let largest = rows.into_iter().max_by_key(|&row| step[row][column].unsigned_abs());
                let row = largest.expect("a sum has rows");
                self.outliers.push(Outlier {
                    column: first_column + column,
                    row: first_row + row,
                    weight: std::mem::take(&mut step[row][column]).into(),
                });
            }
        }
        Ok(())
    }

    /// Puts into the output what the microkernel must then add to, for the job's `depth` and
    /// `columns` of the weights.
    ///
    /// # Safety
    /// The job and the rows must be valid, with the left operand copied as unsigned bytes.
    pub unsafe fn apply(
        &self,
        job: &Job,
        rows: &[Row],
        lhs_zero_point: i32,
        depth: &Range<usize>,
        columns: &Range<usize>,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            // The column sums span the whole depth, so only the first pass takes them.
            if !job.accumulate {
                self.write_zero_point_terms(job, rows, lhs_zero_point, columns);
            }
            self.add_outliers(job, rows, depth, columns);
        }
    }

    #[inline]
    unsafe fn write_zero_point_terms(
        &self,
        job: &Job,
        rows: &[Row],
        lhs_zero_point: i32,
        columns: &Range<usize>,
    ) {
        let [top, others @ ..] = rows else { return };
        let factor = lhs_zero_point.wrapping_add(self.lhs_bias).wrapping_neg();
        let top = output_row(job, top);
        // SAFETY: the caller's promise; only the job's columns are touched.
        unsafe {
            for (column, sum) in self.column_sums[columns.clone()].iter().enumerate() {
                top.add(column).write_unaligned(sum.wrapping_mul(factor));
            }
            // As bytes, since the output need not be aligned.
            for row in others {
                let bytes = columns.len() * size_of::<i32>();
                output_row(job, row).cast::<u8>().copy_from_nonoverlapping(top.cast(), bytes);
            }
        }
    }

    #[inline]
    unsafe fn add_outliers(
        &self,
        job: &Job,
        rows: &[Row],
        depth: &Range<usize>,
        columns: &Range<usize>,
    ) {
        let first = self.outliers.partition_point(|outlier| outlier.column < columns.start);
        let end = self.outliers.partition_point(|outlier| outlier.column < columns.end);
        for rows in rows.chunks(CORRECTED_ROWS) {
            for outlier in &self.outliers[first..end] {
                if !depth.contains(&outlier.row) {
                    continue;
                }
                for row in rows {
                    // SAFETY: the caller's promise; the outlier is within the depth and the
                    // columns.
                    unsafe {
                        let factor = *job.lhs.offset(row.lhs).add(outlier.row - depth.start);
                        let product = i32::from(factor) * outlier.weight;
                        let to = output_row(job, row).add(outlier.column - columns.start);
                        to.write_unaligned(to.read_unaligned().wrapping_add(product));
                    }
                }
            }
        }
    }
}

#[inline]
fn output_row(job: &Job, row: &Row) -> *mut i32 {
    job.output.wrapping_offset(row.output).cast()
}
