//! A quicker form of 8-bit weights, for machines whose widest multiplication of bytes sums in 16
//! bits.
//!
//! Four weights share a 16-bit sum. It cannot overflow, whatever the other operand, if their
//! positive parts add up to at most 127 and their negative parts to 128. Trained weights nearly
//! always allow that. The few that do not are packed as zeros and multiplied one by one, so the
//! product is exact; a matrix with many of them does not get this form.
#![allow(unsafe_code)]

use std::ops::Range;

use tenon_element::ElementType;

use super::buffer::Buffer;
use super::copy::Matrix;
use super::kernels::Kernels;
use super::micro::{Job, Row};
use super::pack::Format;
use crate::kernels::Error;

/// The rows in a step of the kernel, as the two sets that share a sum.
const SETS: [[usize; 4]; 2] = [[0, 1, 4, 5], [2, 3, 6, 7]];
const STEP: usize = 8;
/// The columns in a panel: two vectors of AVX2.
const WIDTH: usize = 16;
/// The form pays if no more than one weight in this many is left out.
const WEIGHTS_PER_OUTLIER: usize = 256;

type Step = [[i16; WIDTH]; STEP];

/// What the kernel leaves out of a product.
#[derive(Debug)]
pub(super) struct Corrections {
    /// The kernel takes the left operand as unsigned bytes, so its zero point is raised by this and
    /// multiplies the sums.
    bias: i32,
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

/// Packs a matrix, unless it has too many outliers.
///
/// # Safety
/// The matrix must be valid, and of the kernels' right operand type.
pub(super) unsafe fn pack(
    kernels: &Kernels,
    from: Matrix,
) -> Result<Option<(Format, Buffer, Corrections)>, Error> {
    let format = Format::with_width(kernels, kernels.units(from.rows), from.columns, WIDTH)?;
    let buffer = Buffer::new(format.bytes)?;
    let bias = if kernels.types[0] == ElementType::I8 { 128 } else { 0 };
    let column_sums = bytemuck::try_zeroed_vec(from.columns).map_err(|()| Error::OutOfMemory)?;
    let mut corrections = Corrections { bias, column_sums, outliers: Vec::new() };
    for first_row in (0..from.rows).step_by(STEP) {
        for first_column in (0..from.columns).step_by(WIDTH) {
            // SAFETY: the caller's promise.
            let mut step = unsafe { read_step(kernels, &from, first_row, first_column) };
            corrections.outliers.try_reserve(STEP * WIDTH).map_err(|_| Error::OutOfMemory)?;
            corrections.admit(&mut step, first_row, first_column);
            let units: [[[i8; 4]; WIDTH]; 2] = std::array::from_fn(|unit| {
                std::array::from_fn(|column| {
                    std::array::from_fn(|byte| step[unit * 4 + byte][column] as i8)
                })
            });
            // SAFETY: these are two rows of a panel.
            unsafe {
                buffer
                    .start()
                    .add(format.offset(first_row / 4, first_column))
                    .cast::<[[[i8; 4]; WIDTH]; 2]>()
                    .write(units)
            };
        }
        if corrections.outliers.len() > from.rows * from.columns / WEIGHTS_PER_OUTLIER {
            return Ok(None);
        }
    }
    corrections.outliers.sort_unstable_by_key(|outlier| outlier.column);
    Ok(Some((format, buffer, corrections)))
}

/// The weights of one step of a panel, less their zero point, with zeros past the edges of the
/// matrix.
unsafe fn read_step(
    kernels: &Kernels,
    from: &Matrix,
    first_row: usize,
    first_column: usize,
) -> Step {
    let mut step = Step::default();
    for (weights, row) in step.iter_mut().zip(first_row..from.rows) {
        for (weight, column) in weights.iter_mut().zip(first_column..from.columns) {
            // SAFETY: the element is within the matrix.
            *weight = unsafe {
                if kernels.types[1] == ElementType::U8 {
                    from.centred::<u8>(row, column)
                } else {
                    from.centred::<i8>(row, column)
                }
            };
        }
    }
    step
}

impl Corrections {
    /// Adds a step to the sums, and takes its outliers out of it.
    fn admit(&mut self, step: &mut Step, first_row: usize, first_column: usize) {
        let mut sums = [0_i32; WIDTH];
        for weights in &*step {
            sums.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum += i32::from(weight));
        }
        self.column_sums[first_column..]
            .iter_mut()
            .zip(sums)
            .for_each(|(sum, part)| *sum = sum.wrapping_add(part));
        for set in SETS {
            while let Some(column) = overflowing_column(step, set) {
                let row = set
                    .into_iter()
                    .max_by_key(|&row| step[row][column].unsigned_abs())
                    .expect("a set has rows");
                let weight = std::mem::take(&mut step[row][column]).into();
                self.outliers.push(Outlier {
                    column: first_column + column,
                    row: first_row + row,
                    weight,
                });
            }
        }
    }

    /// Puts into the output what the kernel must then add to, for the job's `depth` and `columns`
    /// of the weights.
    ///
    /// # Safety
    /// The job and the rows must be valid, with the left operand copied for the narrow kernels.
    pub unsafe fn begin(
        &self,
        job: &Job,
        rows: &[Row],
        zero_point: i32,
        depth: &Range<usize>,
        columns: &Range<usize>,
    ) {
        let output = |row: &Row, column| {
            job.output.wrapping_offset(row.output).cast::<i32>().wrapping_add(column)
        };
        let scale = zero_point.wrapping_add(self.bias).wrapping_neg();
        let [first, end] = [columns.start, columns.end]
            .map(|edge| self.outliers.partition_point(|outlier| outlier.column < edge));
        // SAFETY: the caller's promise; only the job's columns and depth are touched.
        unsafe {
            if let (false, [top, rest @ ..]) = (job.accumulate, rows) {
                for (column, sum) in self.column_sums[columns.clone()].iter().enumerate() {
                    output(top, column).write_unaligned(sum.wrapping_mul(scale));
                }
                for row in rest {
                    output(row, 0)
                        .cast::<u8>()
                        .copy_from_nonoverlapping(output(top, 0).cast(), columns.len() * 4);
                }
            }
            for rows in rows.chunks(STEP) {
                for outlier in
                    self.outliers[first..end].iter().filter(|outlier| depth.contains(&outlier.row))
                {
                    for row in rows {
                        let factor =
                            i32::from(*job.lhs.offset(row.lhs).add(outlier.row - depth.start));
                        let to = output(row, outlier.column - columns.start);
                        to.write_unaligned(
                            to.read_unaligned().wrapping_add(factor * outlier.weight),
                        );
                    }
                }
            }
        }
    }
}

/// A column in which a set does not fit its bytes or its sum. Written without branches, so that it
/// runs on vectors.
#[inline]
fn overflowing_column(step: &Step, set: [usize; 4]) -> Option<usize> {
    let mut above = [0_i16; WIDTH];
    let mut below = [0_i16; WIDTH];
    for row in set {
        for column in 0..WIDTH {
            above[column] = above[column].saturating_add(step[row][column].max(0));
            below[column] = below[column].saturating_add(step[row][column].min(0));
        }
    }
    // The bits that are beyond an `i8`.
    let excess: [i16; WIDTH] =
        std::array::from_fn(|column| (above[column] | !below[column].min(-1)) >> 7);
    excess
        .iter()
        .fold(0, |any, bits| any | bits)
        .ne(&0)
        .then(|| excess.iter().position(|&bits| bits != 0))?
}
