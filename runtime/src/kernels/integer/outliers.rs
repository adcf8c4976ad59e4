//! Makes [`Headroom`] in packed weights, for machines whose quickest products of bytes are summed
//! in 16 bits, with saturation.
//!
//! Such a sum cannot overflow, whatever the unsigned bytes on the left, if the positive parts of its
//! weights add up to at most 128, and so do the negative ones. Trained weights nearly always allow
//! that. The few that do not are *outliers*: they are packed as zeros and multiplied one by one, so
//! the product is exact. Weights with many are left as they are, for a slower microkernel.
#![allow(unsafe_code)]

use std::slice::from_raw_parts_mut;

use super::tile::Block;
use super::weights::WeightLayout;
use crate::kernels::Error;
use crate::kernels::layout::parts;
use crate::kernels::micro::{QUAD, STEP_ROWS};
use crate::simd::{Headroom, Isa, select};

/// The most that the weights of one sum may add up to, on either side of zero.
const MAX_TOTAL: u16 = 128;
/// Each headroom, best first, and how many weights there must be for each sum that lacks it.
const CHOICES: [(Headroom, usize); 2] = [(Headroom::Quad, 512), (Headroom::Pair, 96)];

/// Two weights of a column, in neighbouring rows.
type Pair = [i8; 2];

#[derive(Debug, Default)]
pub(super) struct Outliers {
    /// In the order of their columns.
    list: Vec<Outlier>,
}

#[derive(Clone, Copy, Debug)]
struct Outlier {
    /// Counted through all matrices.
    column: usize,
    row: usize,
    weight: i8,
}

/// One step of a panel: two rows of quads, as pairs.
struct Step<'a> {
    rows: [&'a mut [Pair]; 2],
    first_column: usize,
    first_row: usize,
}

impl Outliers {
    /// Three words for each.
    pub fn to_bytes(&self) -> Vec<u8> {
        let words = self.list.iter().flat_map(|it| [it.column, it.row, it.weight as usize]);
        words.flat_map(usize::to_ne_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let words = bytemuck::pod_collect_to_vec::<u8, [usize; 3]>(bytes);
        let outlier =
            |[column, row, weight]: [usize; 3]| Outlier { column, row, weight: weight as i8 };
        Self { list: words.into_iter().map(outlier).collect() }
    }

    /// Gives the weights the most headroom that pays.
    ///
    /// # Safety
    /// `packed` must be as the layout says, and be used by nothing else meanwhile.
    pub unsafe fn take_from(
        layout: &WeightLayout,
        packed: *mut u8,
    ) -> Result<(Headroom, Self), Error> {
        let weights = layout.matrices * layout.columns * layout.depth();
        for (headroom, weights_per_overflow) in CHOICES {
            // SAFETY: the caller's promise; each step is dropped before the next is made.
            let all_steps = || unsafe { steps(layout, packed) };
            let overflows: usize = all_steps().map(|step| step.overflows(headroom)).sum();
            if overflows > weights / weights_per_overflow {
                continue;
            }
            let mut outliers = Self::default();
            // Taking three weights out of a sum always leaves room.
            outliers.list.try_reserve(3 * overflows).map_err(|_| Error::OutOfMemory)?;
            for mut step in all_steps().filter(|step| overflows > 0 && step.overflows(headroom) > 0)
            {
                step.take_outliers(headroom, &mut outliers.list);
            }
            outliers.list.sort_unstable_by_key(|outlier| outlier.column);
            outliers.list.shrink_to_fit();
            return Ok((headroom, outliers));
        }
        Ok((Headroom::One, Self::default()))
    }

    /// Adds the products that the microkernel has left out of a block. `first_column` is the
    /// block's, counted through all matrices.
    ///
    /// # Safety
    /// The block must be valid, with its sums written and its rows gathered as unsigned bytes.
    pub unsafe fn add_to(&self, block: &Block, first_column: usize) {
        let first = self.list.partition_point(|outlier| outlier.column < first_column);
        let is_inside = |outlier: &&Outlier| outlier.column - first_column < block.columns.len();
        for outlier in self.list[first..].iter().take_while(is_inside) {
            let column = block.columns.start + outlier.column - first_column;
            for row in 0..block.rows {
                // SAFETY: the caller's promise; the outlier is within the depth and the columns.
                unsafe {
                    let factor = block.lhs.add(row * block.pitch + outlier.row).read();
                    let sum = block.sum_at(row, column);
                    *sum = (*sum).wrapping_add(i32::from(factor) * i32::from(outlier.weight));
                }
            }
        }
    }
}

/// # Safety
/// `packed` must be as the layout says, and be used by nothing but the steps.
unsafe fn steps(layout: &WeightLayout, packed: *mut u8) -> impl Iterator<Item = Step<'_>> {
    let panels = (0..layout.matrices).flat_map(|matrix| {
        parts(0..layout.padded_columns(), layout.panel_width()).map(move |panel| (matrix, panel))
    });
    panels.flat_map(move |(matrix, panel)| {
        (0..layout.padded_depth()).step_by(STEP_ROWS).map(move |first_row| {
            let offset = matrix * layout.matrix_bytes
                + layout.panel_offset(panel.start)
                + first_row * panel.len();
            let pairs_in_row = panel.len() * QUAD / 2;
            // SAFETY: the caller's promise; these are two rows of a panel.
            let pairs = unsafe { from_raw_parts_mut(packed.add(offset).cast(), 2 * pairs_in_row) };
            let (first, second) = pairs.split_at_mut(pairs_in_row);
            let first_column = matrix * layout.columns + panel.start;
            Step { rows: [first, second], first_column, first_row }
        })
    })
}

impl Step<'_> {
    /// How many of its sums could overflow. There is no branch, so that it runs on vectors.
    fn overflows(&self, headroom: Headroom) -> usize {
        let [first, second] = &self.rows;
        // SAFETY: `select!` names an instruction set that the machine has.
        select!(S => unsafe { S::assume() }.vectorize(
            #[inline(always)]
            || {
                let mut count = 0_u16;
                if headroom == Headroom::Quad {
                    for (&[a, b], &[c, d]) in first.iter().zip(second.iter()) {
                        count += u16::from(may_overflow([a, b, c, d]));
                    }
                } else {
                    for (&first, &second) in first.iter().zip(second.iter()) {
                        count += u16::from(may_overflow(first)) + u16::from(may_overflow(second));
                    }
                }
                count.into()
            }
        ))
    }

    /// Moves the largest weights out of each sum until it cannot overflow.
    fn take_outliers(&mut self, headroom: Headroom, outliers: &mut Vec<Outlier>) {
        // The rows of quads whose pairs share a sum.
        let sums: &[&[usize]] = if headroom == Headroom::Quad { &[&[0, 1]] } else { &[&[0], &[1]] };
        for pair in 0..self.rows[0].len() {
            for &quad_rows in sums {
                let mut weights = [0; QUAD];
                for (weights, &quad_row) in weights.chunks_mut(2).zip(quad_rows) {
                    weights.copy_from_slice(&self.rows[quad_row][pair]);
                }
                while may_overflow(weights) {
                    let largest = (0..QUAD).max_by_key(|&index| weights[index].unsigned_abs());
                    let largest = largest.expect("a sum has weights");
                    let quad_row = quad_rows[largest / 2];
                    self.rows[quad_row][pair][largest % 2] = 0;
                    outliers.push(Outlier {
                        column: self.first_column + pair / 2,
                        row: self.first_row + quad_row * QUAD + pair % 2 * 2 + largest % 2,
                        weight: std::mem::take(&mut weights[largest]),
                    });
                }
            }
        }
    }
}

#[inline(always)]
fn may_overflow<const N: usize>(weights: [i8; N]) -> bool {
    let mut positive = 0;
    let mut negative = 0;
    for weight in weights {
        positive += i16::from(weight).max(0).unsigned_abs();
        negative += i16::from(weight).min(0).unsigned_abs();
    }
    positive.max(negative) > MAX_TOTAL
}
