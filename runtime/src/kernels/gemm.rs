//! Batched matrix products: `C[b.., m, n] = A[b.., m, k] B[b.., k, n]`, with `C` in row-major order.
//!
//! A [`Gemm`] is planned from shapes and strides, cheaply enough to do so on each call. The plan
//! sees `C` as one matrix of `batch * m` rows, and cuts it into *blocks* that stay in cache. Each
//! block is one task for a worker, is summed in passes over the depth `k`, and then goes to the
//! epilogue.
//!
//! Integers wrap.

mod block;
mod kernel;
mod packed;
mod tiny;

use std::sync::Arc;

use smallvec::SmallVec;
use tenon_element::ElementType;

pub(super) use self::kernel::MatMulKernel;
pub use self::packed::PackedMatrix;
use self::tiny::TinyGemm;
use super::layout::{OffsetMap, checked_size, even_block_size, pitched_bytes, span};
use super::micro::{
    BLOCKS_PER_WORKER, DEPTH_ALIGNMENT, MAX_DEPTH, MAX_DOT_COLUMNS, MAX_ROWS, Microkernels,
    PanelLayout, Panels, ROW_GROUP,
};
use super::plan::{Needs, Plan, Run};
use super::{Error, MAX_UNCUT_COLUMNS};
use crate::target::{CACHE_LINE, Target};
use crate::threads::part;

/// The positions of the factors among a call's inputs.
const LHS: usize = 0;
const RHS: usize = 1;

/// Up to this many rows do not repay a copy of the right operand.
const FEW_ROWS: usize = 12;

/// One number for each axis of an operand.
type PerAxis<T> = SmallVec<[T; 6]>;

/// The shapes of a product. Strides count elements; they may be negative, or zero to broadcast.
#[derive(Clone, Copy, Debug)]
pub struct GemmShape<'a> {
    /// Of all three matrices: `f32`, `f64` or an integer type.
    pub element: ElementType,
    pub batch: &'a [usize],
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// The elements from one row of `C` to the next, if it is some columns of a wider matrix.
    pub row_pitch: Option<usize>,
    /// For `[batch.., m, k]`.
    pub lhs_strides: &'a [isize],
    pub rhs: Rhs<'a>,
}

/// The right operand of a product.
#[derive(Clone, Copy, Debug)]
pub enum Rhs<'a> {
    /// Given to each run, with these strides for `[batch.., k, n]`.
    Strided(&'a [isize]),
    /// Its batch axes are broadcast to the product's by NumPy's rule.
    Packed(&'a Arc<PackedMatrix>),
}

/// How the microkernels reach the right operand.
#[derive(Clone, Debug)]
enum RhsAccess {
    Packed(Arc<PackedMatrix>),
    /// In place, along its contiguous rows.
    Rows,
    /// In place, as dot products along its contiguous columns.
    Columns,
    /// Packed into scratch, a block at a time.
    Copied,
}

/// The most rows and columns in a block of the output, and elements of `k` in a pass over it.
#[derive(Clone, Copy, Debug)]
struct BlockSize {
    height: usize,
    width: usize,
    depth: usize,
}

/// A planned product.
///
/// No scratch is needed for a packed operand, if the left operand's rows are contiguous.
#[derive(Clone, Debug)]
pub struct Gemm {
    kernels: Microkernels,
    needs: Needs,
    /// The rows of `C` as one matrix.
    rows: usize,
    /// How many consecutive rows share a right operand.
    rows_per_matrix: usize,
    n: usize,
    k: usize,
    /// From one row of `C` to the next. Like all steps here, this counts bytes.
    output_row_step: usize,
    /// Where each row of the left operand starts.
    lhs_rows: OffsetMap,
    lhs_column_step: isize,
    /// Where each distinct matrix of the right operand starts.
    rhs_matrices: OffsetMap,
    rhs_row_step: isize,
    rhs_column_step: isize,
    rhs_access: RhsAccess,
    block: BlockSize,
    /// The scratch bytes for a block of the left operand, or zero if it is read in place.
    lhs_scratch: usize,
    tiny: Option<TinyGemm>,
}

impl Gemm {
    pub fn new(shape: &GemmShape) -> Result<Self, Error> {
        let GemmShape { element, batch, m, n, k, row_pitch, lhs_strides, rhs } = *shape;
        let kernels = match rhs {
            Rhs::Packed(packed) => packed.kernels,
            Rhs::Strided(_) => Microkernels::new(element)?,
        };
        let size = element.size();
        let in_bytes = |stride: &isize| stride * size as isize;
        let lhs_shape = batched(batch, m, k);
        let lhs_span = span(&lhs_shape, lhs_strides, size)?;
        let (rhs_span, rhs_steps) = match rhs {
            Rhs::Strided(strides) => (
                span(&batched(batch, k, n), strides, size)?,
                strides.iter().map(in_bytes).collect(),
            ),
            Rhs::Packed(packed) => (0..0, packed_steps(packed, shape)?),
        };

        // Inner batch axes along which the right operand does not change only add to its rows.
        let changes = |&axis: &usize| batch[axis] > 1 && rhs_steps[axis] != 0;
        let matrix_axes = (0..batch.len()).rfind(changes).map_or(0, |axis| axis + 1);
        let row_extents = lhs_shape[..=batch.len()].iter().copied();
        let rows = checked_size(row_extents.clone())?;
        let row_pitch = row_pitch.unwrap_or(n);
        let output = pitched_bytes(rows, n, row_pitch, size)?;
        let matrices = batch[..matrix_axes].iter().copied().zip(rhs_steps.iter().copied());
        let mut gemm = Self {
            needs: Needs {
                inputs: smallvec::smallvec![lhs_span, rhs_span],
                output,
                nanos: kernels.nanos(rows, n, k),
                ..Needs::default()
            },
            kernels,
            rows,
            rows_per_matrix: row_extents.clone().skip(matrix_axes).fold(1, usize::saturating_mul),
            n,
            k,
            output_row_step: row_pitch.wrapping_mul(size),
            lhs_rows: OffsetMap::new(row_extents.zip(lhs_strides.iter().map(in_bytes))),
            lhs_column_step: in_bytes(&lhs_strides[batch.len() + 1]),
            rhs_matrices: OffsetMap::new(matrices),
            rhs_row_step: rhs_steps[batch.len()],
            rhs_column_step: rhs_steps[batch.len() + 1],
            rhs_access: RhsAccess::Copied,
            block: BlockSize { height: 1, width: 1, depth: 1 },
            lhs_scratch: 0,
            tiny: None,
        };
        // An empty product never runs, and its extents are no divisors.
        if output > 0 {
            gemm.rhs_access = gemm.choose_rhs_access(rhs);
            gemm.block = gemm.choose_block();
            gemm.reserve_scratch()?;
            gemm.tiny = TinyGemm::new(&gemm);
        }
        Ok(gemm)
    }

    fn choose_rhs_access(&self, rhs: Rhs) -> RhsAccess {
        if let Rhs::Packed(packed) = rhs {
            return RhsAccess::Packed(packed.clone());
        }
        let unit = self.kernels.unit() as isize;
        let is_thin = self.n.min(self.rows_per_matrix) <= MAX_DOT_COLUMNS;
        if self.rhs_row_step == unit && is_thin && self.kernels.has_dot(self.k) {
            return RhsAccess::Columns;
        }
        let has_vector_rows = self.rhs_column_step == unit && self.n >= self.kernels.lanes();
        let rhs_bytes = self.k.saturating_mul(self.rhs_row_step.unsigned_abs());
        let repays_a_copy =
            self.rows_per_matrix > FEW_ROWS && rhs_bytes > Target::host().l1_block_bytes;
        if has_vector_rows && !repays_a_copy { RhsAccess::Rows } else { RhsAccess::Copied }
    }

    fn choose_block(&self) -> BlockSize {
        let Target { l1_block_bytes, l2_block_bytes, l2_rows_bytes, .. } = Target::host();
        let unit = self.kernels.unit();
        let is_copied = matches!(self.rhs_access, RhsAccess::Copied);
        let is_cached = !is_copied && self.k.saturating_mul(self.n) <= l2_block_bytes / 2 / unit;

        // Each block of rows reads all of the right operand again. With vectors as long as a cache
        // line, that is what the sums wait for, and shorter passes make room for taller blocks. With
        // shorter vectors it is hidden, and the left operand, which nothing prefetches, matters more.
        let hides_rhs = self.kernels.lanes() * unit < CACHE_LINE
            && matches!(self.rhs_access, RhsAccess::Packed(_))
            && self.rows_per_matrix > FEW_ROWS;
        let are_rows_many = self.rows_per_matrix > l2_rows_bytes / unit / MAX_DEPTH;
        let max_depth =
            if are_rows_many && !is_cached && !hides_rhs { MAX_DEPTH / 2 } else { MAX_DEPTH };
        let depth = even_block_size(self.k, max_depth, DEPTH_ALIGNMENT);
        let depth_bytes = depth * unit;
        let max_height = if is_cached {
            // Blocks can be small enough for the epilogue to find them in the first level.
            l1_block_bytes / unit / self.n
        } else {
            // The block's rows of the left operand stay in cache while the right one streams past.
            l2_rows_bytes / depth_bytes
        };
        let max_height = max_height.clamp(ROW_GROUP, MAX_ROWS) / ROW_GROUP * ROW_GROUP;
        // A block lies within one matrix, or holds whole ones.
        let height = match max_height / self.rows_per_matrix {
            0 => even_block_size(self.rows_per_matrix, max_height, ROW_GROUP / 2),
            matrices => (matrices * self.rows_per_matrix).min(self.rows),
        };

        // The block's columns, of the output or of the copy, get a third of the cache. A block is wider
        // where that lets more strips use each part of the left operand that it has fetched.
        let columns_bytes =
            if hides_rhs && !is_cached { l2_block_bytes } else { l2_block_bytes / 3 };
        let rhs_column_bytes = if is_copied { depth_bytes } else { CACHE_LINE };
        let max_width = columns_bytes / (height * unit).max(rhs_column_bytes);
        let strip = self.widest_strip();
        let width = even_block_size(self.n, max_width.max(strip).max(MAX_UNCUT_COLUMNS), strip);
        BlockSize { height, width, depth }
    }

    /// The columns in the widest tile for these rows. The width of a block is a multiple of it.
    fn widest_strip(&self) -> usize {
        let vectors = if self.rows_per_matrix <= 2 { 8 } else { 4 };
        vectors * self.kernels.lanes()
    }

    fn reserve_scratch(&mut self) -> Result<(), Error> {
        let unit = self.kernels.unit();
        let depth = self.block.depth;
        let has_strided_rows = self.lhs_column_step != unit as isize && self.k > 1;
        if has_strided_rows {
            let bytes = checked_size([self.block.height, depth, unit])?;
            self.lhs_scratch = bytes.next_multiple_of(CACHE_LINE);
        }
        let copied_columns = match self.rhs_access {
            RhsAccess::Copied => self.block.width.next_multiple_of(self.kernels.panel_width()),
            // A last, partial vector cannot be read in place.
            RhsAccess::Rows => self.n % self.kernels.lanes(),
            RhsAccess::Packed(_) | RhsAccess::Columns => 0,
        };
        let rhs_scratch = PanelLayout::new(&self.kernels, depth, copied_columns, 0)?.bytes;
        self.needs.worker_scratch = self.lhs_scratch + rhs_scratch;
        Ok(())
    }

    /// A right operand with contiguous rows, as the microkernels read it in place.
    fn row_major_panels(&self, start: *const u8) -> Panels {
        let panel_step = (self.kernels.panel_width() * self.kernels.unit()) as isize;
        Panels { start, row_step: self.rhs_row_step, panel_step }
    }

    fn run_blocks(&self, run: &Run) -> Result<(), Error> {
        let BlockSize { height, width, .. } = self.block_for_workers(run.workers());
        // Rows are cut into groups of one matrix or one block, whichever is taller, so that no
        // block holds a part of a matrix along with another.
        let group_height = self.rows_per_matrix.max(height);
        let groups = self.rows.div_ceil(group_height);
        let down = group_height.div_ceil(height);
        let across = self.n.div_ceil(width);
        run.for_each(groups * down * across, &|worker, task| {
            let group = part(self.rows, group_height, task / across / down);
            let within = part(group.len(), height, task / across % down);
            let rows = group.start + within.start..group.start + within.end;
            self.run_block(run, worker, rows, part(self.n, width, task % across))
        })
    }

    /// Shrinks the block until each worker has several.
    fn block_for_workers(&self, workers: usize) -> BlockSize {
        let BlockSize { mut height, mut width, depth } = self.block;
        while workers > 1
            && self.rows.div_ceil(height) * self.n.div_ceil(width) < BLOCKS_PER_WORKER * workers
        {
            let narrower = width.div_ceil(2).next_multiple_of(self.widest_strip());
            let shorter = match height / self.rows_per_matrix {
                0 | 1 => height.div_ceil(2).next_multiple_of(ROW_GROUP / 2),
                matrices => matrices / 2 * self.rows_per_matrix,
            };
            // Cutting the longer side has the workers read less of the same memory.
            let prefers_narrower = self.n >= self.rows || shorter >= height;
            let can_narrow = narrower < width && self.n > MAX_UNCUT_COLUMNS;
            if can_narrow && prefers_narrower {
                width = narrower;
            } else if shorter < height {
                height = shorter;
            } else {
                break;
            }
        }
        BlockSize { height, width, depth }
    }
}

impl Plan for Gemm {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        if let Some(tiny) = &self.tiny
            && !TinyGemm::gives_way(self, run)
        {
            tiny.run(self, run);
            return Ok(());
        }
        let is_one_block = self.rows <= self.block.height && self.n <= self.block.width;
        if is_one_block && run.workers() == 1 {
            self.run_block(run, 0, 0..self.rows, 0..self.n)
        } else {
            self.run_blocks(run)
        }
    }
}

fn batched(batch: &[usize], rows: usize, columns: usize) -> PerAxis<usize> {
    batch.iter().copied().chain([rows, columns]).collect()
}

/// The byte steps of a packed operand along the product's batch axes, and zeros for the two axes
/// that packing has rearranged.
fn packed_steps(packed: &PackedMatrix, shape: &GemmShape) -> Result<PerAxis<isize>, Error> {
    let mismatch = Error::Invalid("the packed operand does not fit the product");
    let (batch, matrix) = packed.shape.split_at(packed.batch_steps.len());
    let missing_axes = shape.batch.len().checked_sub(batch.len()).ok_or(mismatch)?;
    let mut extents = batch.iter().zip(&shape.batch[missing_axes..]);
    let broadcasts = extents.all(|(&own, &wanted)| own == 1 || own == wanted);
    if packed.kernels.element != shape.element || matrix != [shape.k, shape.n] || !broadcasts {
        return Err(mismatch);
    }
    let batch_steps =
        std::iter::repeat_n(0, missing_axes).chain(packed.batch_steps.iter().copied());
    Ok(batch_steps.chain([0, 0]).collect())
}
