//! Batched matrix products: `C[b.., m, n] = A[b.., m, k] B[b.., k, n]`, with `C` contiguous.
//!
//! A [`Gemm`] is planned from shapes and strides, cheaply enough to do so on each call, and runs
//! any number of times without allocating. Its results do not depend on the number of threads.
//! Integers wrap, and products of 8-bit operands into `i32` never saturate.

pub(crate) mod block;
pub(crate) mod buffer;
pub(crate) mod copy;
mod kernel;
pub(crate) mod kernels;
mod lanes;
pub(crate) mod micro;
mod narrow;
pub(crate) mod pack;
mod tiny;

use smallvec::SmallVec;
use tenon_element::ElementType;

use super::Error;
use super::layout::{self, Axes, even_size, product, span};
use super::plan::{LINE, Needs, Plan, Run};
use crate::threads::part;
pub(super) use kernel::MatMulKernel;
use kernels::Kernels;
use pack::Format;
pub use pack::Packed;
use tiny::Tiny;

/// The most rows that the kernels are given at once.
pub(crate) const MAX_ROWS: usize = 240;
/// Every kernel's height divides this.
pub(crate) const ROW_GROUP: usize = 24;
/// The most units that are summed in one pass over a block.
pub(crate) const MAX_DEPTH: usize = 768;
/// What may be counted on to stay in the first- and second-level caches while other data streams
/// past.
pub(crate) const NEAR_BYTES: usize = 16 << 10;
pub(crate) const CACHED_BYTES: usize = 256 << 10;
/// Up to this many rows do not repay a copy of the right operand.
const FEW_ROWS: usize = 12;

/// The shapes of a product. Strides count elements; they may be negative, or zero to broadcast.
#[derive(Clone, Copy, Debug)]
pub struct Product<'a> {
    /// The types of `A`, `B` and `C`: the same float or integer type, or two 8-bit integer types
    /// and `i32`.
    pub types: [ElementType; 3],
    pub batch: &'a [usize],
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// For `[batch.., m, k]`.
    pub lhs_strides: &'a [isize],
    pub rhs: Rhs<'a>,
}

/// The right operand of a [`Product`].
#[derive(Clone, Copy, Debug)]
pub enum Rhs<'a> {
    /// Given to each run, with these strides for `[batch.., k, n]`.
    Strided(&'a [isize]),
    /// Its batch axes are broadcast to the product's by NumPy's rule.
    Packed(&'a Packed),
}

/// How the kernels reach the right operand.
#[derive(Clone, Debug)]
enum Access {
    Packed(Packed),
    /// In place, along its contiguous rows.
    Rows,
    /// In place, along its contiguous columns.
    Columns,
    /// Packed into scratch, a block at a time.
    Copied,
}

/// A planned product.
#[derive(Clone, Debug)]
pub struct Gemm {
    kernels: Kernels,
    needs: Needs,
    /// The rows of `C` as one matrix, and how many consecutive ones share a right operand.
    rows: usize,
    rows_per_matrix: usize,
    n: usize,
    k: usize,
    lhs_rows: Axes,
    lhs_step: isize,
    rhs_matrices: Axes,
    /// Bytes between rows, and between columns.
    rhs_steps: [isize; 2],
    access: Access,
    /// Rows and columns in a block, and elements of `k` in a pass over it.
    block: [usize; 3],
    /// The scratch bytes for a block of the left operand, or zero if it is read in place.
    lhs_scratch: usize,
    tiny: Option<Tiny>,
}

impl Gemm {
    pub fn new(product: &Product) -> Result<Self, Error> {
        let Product { types, batch, m, n, k, lhs_strides, rhs } = *product;
        let kernels =
            if let Rhs::Packed(packed) = rhs { packed.0.kernels } else { Kernels::new(types)? };
        let size = types[0].size();
        let shape =
            |last: [usize; 2]| batch.iter().copied().chain(last).collect::<SmallVec<[usize; 6]>>();
        let lhs_shape = shape([m, k]);
        let lhs = span(&lhs_shape, lhs_strides, size)?;
        let (rhs_span, rhs_steps) = match rhs {
            Rhs::Strided(strides) => (
                span(&shape([k, n]), strides, size)?,
                strides.iter().map(|stride| stride * size as isize).collect(),
            ),
            Rhs::Packed(packed) => (0..0, packed_steps(packed, product)?),
        };
        let outer = (0..batch.len())
            .rfind(|&axis| batch[axis] > 1 && rhs_steps[axis] != 0)
            .map_or(0, |axis| axis + 1);
        let row_axes = lhs_shape[..=batch.len()].iter().copied();
        let rows = layout::product(row_axes.clone())?;
        let output = layout::product([rows, n, kernels.unit()])?;
        let mut gemm = Self {
            needs: Needs {
                inputs: [lhs, rhs_span].into(),
                output,
                nanos: kernels.nanos(rows, n, k),
                ..Needs::default()
            },
            kernels,
            rows,
            rows_per_matrix: row_axes.clone().skip(outer).fold(1, usize::saturating_mul),
            n,
            k,
            lhs_rows: Axes::new(
                row_axes.zip(lhs_strides.iter().map(|stride| stride * size as isize)),
            ),
            lhs_step: lhs_strides[batch.len() + 1] * size as isize,
            rhs_matrices: Axes::new(batch[..outer].iter().copied().zip(rhs_steps.iter().copied())),
            rhs_steps: [rhs_steps[batch.len()], rhs_steps[batch.len() + 1]],
            access: Access::Copied,
            block: [1; 3],
            lhs_scratch: 0,
            tiny: None,
        };
        if output > 0 {
            gemm.access = gemm.choose_access(rhs);
            gemm.block = gemm.choose_block();
            gemm.reserve_scratch()?;
            gemm.tiny = Tiny::new(&gemm);
        }
        Ok(gemm)
    }

    fn run_blocks(&self, run: &Run) -> Result<(), Error> {
        let [height, width] = self.shared_block(run.workers());
        // A block holds whole matrices or lies within one.
        let group = self.rows_per_matrix.max(height);
        let down = group.div_ceil(height);
        let across = self.n.div_ceil(width);
        run.for_each(self.rows.div_ceil(group) * down * across, &|worker, task| {
            let matrices = part(self.rows, group, task / across / down);
            let rows = part(matrices.len(), height, task / across % down);
            let rows = matrices.start + rows.start..matrices.start + rows.end;
            self.run_block(run, worker, rows, part(self.n, width, task % across))
        })
    }

    fn choose_access(&self, rhs: Rhs) -> Access {
        let unit = self.kernels.unit() as isize;
        let [row_step, column_step] = self.rhs_steps;
        let is_near = self.k.saturating_mul(row_step.unsigned_abs()) <= NEAR_BYTES;
        match rhs {
            Rhs::Packed(packed) => Access::Packed(packed.clone()),
            _ if self.kernels.per_unit > 1 => Access::Copied,
            _ if row_step == unit
                && self.kernels.has_dot(self.k)
                && self.n.min(self.rows_per_matrix) <= 3 =>
            {
                Access::Columns
            }
            _ if column_step == unit
                && self.n >= self.kernels.lanes()
                && (self.rows_per_matrix <= FEW_ROWS || is_near) =>
            {
                Access::Rows
            }
            _ => Access::Copied,
        }
    }

    fn choose_block(&self) -> [usize; 3] {
        let unit = self.kernels.unit();
        let per_unit = self.kernels.per_unit;
        let depth = even_size(self.k, MAX_DEPTH * per_unit, 16 * per_unit);
        let column_bytes = self.kernels.units(depth) * unit;
        let is_copied = matches!(self.access, Access::Copied);
        let limit =
            if !is_copied && self.k.saturating_mul(self.n) / per_unit <= CACHED_BYTES / 2 / unit {
                // The right operand stays in cache, so blocks can be small enough for the epilogue
                // to find them near.
                NEAR_BYTES / unit / self.n
            } else {
                CACHED_BYTES / column_bytes
            };
        let limit = limit.clamp(ROW_GROUP, MAX_ROWS) / ROW_GROUP * ROW_GROUP;
        let height = match limit / self.rows_per_matrix {
            0 => even_size(self.rows_per_matrix, limit, ROW_GROUP / 2),
            matrices => (matrices * self.rows_per_matrix).min(self.rows),
        };
        let widest =
            CACHED_BYTES / 3 / (height * unit).max(if is_copied { column_bytes } else { 64 });
        let strip = self.strip();
        [height, even_size(self.n, widest.max(strip), strip), depth]
    }

    /// The number of columns that the width of a block is a multiple of.
    fn strip(&self) -> usize {
        self.kernels.lanes() * if self.rows_per_matrix <= 2 { 8 } else { 4 }
    }

    /// Shrinks the block until each worker has several.
    fn shared_block(&self, workers: usize) -> [usize; 2] {
        let [mut height, mut width, _] = self.block;
        while workers > 1 && self.rows.div_ceil(height) * self.n.div_ceil(width) < 6 * workers {
            let narrower = width.div_ceil(2).next_multiple_of(self.strip());
            let shorter = match height / self.rows_per_matrix {
                0 | 1 => height.div_ceil(2).next_multiple_of(ROW_GROUP / 2),
                matrices => matrices / 2 * self.rows_per_matrix,
            };
            if narrower < width && (self.n >= self.rows || shorter >= height) {
                width = narrower;
            } else if shorter < height {
                height = shorter;
            } else {
                break;
            }
        }
        [height, width]
    }

    fn reserve_scratch(&mut self) -> Result<(), Error> {
        let [height, width, depth] = self.block;
        let unit = self.kernels.unit();
        let units = self.kernels.units(depth);
        if self.kernels.per_unit > 1 || (self.lhs_step != unit as isize && self.k > 1) {
            self.lhs_scratch = product([height, units, unit])?.next_multiple_of(LINE);
        }
        let copied = match self.access {
            Access::Copied => width.next_multiple_of(2 * self.kernels.lanes()),
            Access::Rows => self.n % self.kernels.lanes(),
            Access::Packed(_) | Access::Columns => 0,
        };
        self.needs.worker_scratch =
            self.lhs_scratch + Format::new(&self.kernels, units, copied, 0)?.bytes;
        Ok(())
    }
}

/// The epilogue sees the output as a `[batch * m, n]` matrix. The scalars, if any, are the zero points
/// of the two 8-bit factors, within their types' ranges; a packed factor has its own.
///
/// No scratch is needed for a packed operand of any but an 8-bit product, if the left operand's rows
/// are contiguous.
impl Plan for Gemm {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        if let Some(tiny) = &self.tiny {
            tiny.run(self, run);
            Ok(())
        } else if self.rows <= self.block[0] && self.n <= self.block[1] && run.workers() == 1 {
            self.run_block(run, 0, 0..self.rows, 0..self.n)
        } else {
            self.run_blocks(run)
        }
    }
}

/// The byte steps of a packed operand along the product's batch axes, and two zeros.
fn packed_steps(packed: &Packed, product: &Product) -> Result<SmallVec<[isize; 6]>, Error> {
    let mismatch = Error::Invalid("the packed operand does not fit the product");
    let (batch, matrix) = packed.0.shape.split_at(packed.0.batch_steps.len());
    let missing = product.batch.len().checked_sub(batch.len()).ok_or(mismatch)?;
    let broadcasts = batch
        .iter()
        .zip(&product.batch[missing..])
        .all(|(&own, &wanted)| own == 1 || own == wanted);
    if packed.0.kernels.types != product.types || matrix != [product.k, product.n] || !broadcasts {
        return Err(mismatch);
    }
    Ok(std::iter::repeat_n(0, missing)
        .chain(packed.0.batch_steps.iter().copied())
        .chain([0, 0])
        .collect())
}
