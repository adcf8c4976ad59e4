//! Weights of a few bits each, with a scale and a zero point for each block of them.
//!
//! A weight stands for `(level - zero) * scale`. Levels that share
//! a byte fill it from its lowest bits.

use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::ElementType::{F32, I64, U8};
use tenon_ir::build::{Error, Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::ops::library::blocked_matmul::{MAX_BLOCK_SIZE, QUANTIZED_BLOCK_SIZES, composition};
use tenon_ir::{LibraryOp, Op, ensure};

use super::refusals::refuse_flags;
use crate::ops::convolution::biased;
use crate::ops::op;
use crate::ops::operands::Settings;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("com.microsoft::GatherBlockQuantized", 1, gather),
        op("com.microsoft::MatMulNBits", 1, matmul).in_compute_type(),
    ]
}

const MIN_BLOCK_SIZE: i64 = 16;

/// The attribute `block_size`, once it is checked.
fn block_size<'b>(node: &Node<'b>, default: Option<i64>) -> Result<Val<'b>> {
    let block_size = node.positive("block_size", default)?;
    let size = block_size.int()?;
    ensure!(
        size >= MIN_BLOCK_SIZE && size.count_ones() == 1,
        "attribute 'block_size' is {size}, but must be a power of two from {MIN_BLOCK_SIZE}"
    );
    Ok(block_size)
}

/// How unsigned levels share the bytes along a tensor's last axis.
#[derive(Clone, Copy)]
struct Packing {
    bits: i64,
}

impl Packing {
    fn of(node: &Node) -> Result<Self> {
        let bits = node.attr_or("bits", 4i64)?;
        if !matches!(bits, 2 | 4 | 8) {
            return Err(Error::unsupported(format!("attribute 'bits' is {bits}, not 2, 4 or 8")));
        }
        Ok(Self { bits })
    }

    fn levels_per_byte(self) -> i64 {
        8 / self.bits
    }

    /// The zero point of a node that gives none.
    fn middle(self) -> i64 {
        1 << (self.bits - 1)
    }

    /// The first `count` levels of each row, in a byte each.
    fn unpack<'b>(self, bytes: Val<'b>, count: Val<'b>) -> Result<Val<'b>> {
        ensure!(bytes.element()? == U8, "packed levels must be ui8, but are {}", bytes.ty());
        let levels = composition::unpack(bytes, self.levels_per_byte() as usize)?;
        Ok(levels.slice(bytes.rank()? - 1, 0, count, 1))
    }
}

/// A matrix of this shape, which older models store as a vector.
fn as_matrix<'b>(x: Val<'b>, [rows, columns]: [Val<'b>; 2], what: &str) -> Result<Val<'b>> {
    if x.rank()? == 1 {
        return Ok(shaped(x, &[rows * columns], what)?.reshape(&[rows, columns]));
    }
    shaped(x, &[rows, columns], what)
}

fn matmul<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    const BLOCK_INDICES: usize = 4;
    const BIAS: usize = 5;
    /// The `accuracy_level` that asks for a product in 8-bit integers. The others allow floats
    /// less precise than `f32`, which would be no quicker.
    const IN_BYTES: i64 = 4;

    refuse_flags(node, &["weight_prepacked"])?;
    let a = node.operand(0)?;
    let weights = Matrix::read(node)?;
    let block_size = weights.block_size.int()? as usize;
    let indices = node.optional_operand(BLOCK_INDICES);
    let has_kernel = indices.is_none()
        && a.element()? == F32
        && weights.zeros.element()? == U8
        && block_size <= MAX_BLOCK_SIZE;
    let product = if has_kernel {
        let asks_for_bytes = node.attr_or("accuracy_level", 0i64)? == IN_BYTES;
        weights.multiply(a, asks_for_bytes && QUANTIZED_BLOCK_SIZES.contains(&block_size))?
    } else {
        a.matmul(weights.dequantized(indices)?.transpose(&[1, 0]))
    };
    biased(product, node.optional_operand(BIAS))
}

/// The weights of `MatMulNBits`, as `N` rows of `K` levels.
struct Matrix<'b> {
    /// `[N, blocks, bytes]`.
    bytes: Val<'b>,
    packing: Packing,
    /// Both are `[N, blocks]`, or the zero points `[1, 1]`. Those are levels or floats.
    scales: Val<'b>,
    zeros: Val<'b>,
    depth: Val<'b>,
    block_size: Val<'b>,
}

impl<'b> Matrix<'b> {
    fn read(node: &Node<'b>) -> Result<Self> {
        const ZERO_POINTS: usize = 3;

        let b = node.builder();
        let [_, bytes, scales] = node.first()?;
        let packing = Packing::of(node)?;
        let rows = node.positive("N", None)?;
        let depth = node.positive("K", None)?;
        let block_size = block_size(node, None)?;
        let blocks = depth.ceil_div(block_size);

        ensure!(bytes.element()? == U8, "packed levels must be ui8, but are {}", bytes.ty());
        let bytes = shaped(bytes, &[rows, blocks, block_size / packing.levels_per_byte()], "B")?;
        let scales = as_matrix(scales, [rows, blocks], "scales")?;
        let zeros = match node.optional_operand(ZERO_POINTS) {
            Some(zeros) if zeros.element()?.is_float() => {
                as_matrix(zeros, [rows, blocks], "zero_points")?
            }
            Some(zeros) => {
                let row_bytes = blocks.ceil_div(packing.levels_per_byte());
                packing.unpack(as_matrix(zeros, [rows, row_bytes], "zero_points")?, blocks)?
            }
            None => b.scalar(U8, packing.middle()).reshape(&b.indices(&[1, 1])),
        };
        Ok(Self { bytes, packing, scales, zeros, depth, block_size })
    }

    /// The product that reads the bytes as they are.
    fn multiply(&self, a: Val<'b>, quantizes_a: bool) -> Result<Val<'b>> {
        let b = a.builder();
        let depth = a.dim(axis_in(-1, a.rank()?)?);
        b.check(depth.equal(self.depth), "A has rows of {}, but K is {}", &[depth, self.depth])?;
        let rows = self.bytes.reshape(&[self.bytes.dim(0), self.bytes.dim(1) * self.bytes.dim(2)]);
        let [levels, scales, zeros] = [rows, self.scales, self.zeros].map(|x| x.transpose(&[1, 0]));
        let product = LibraryOp::BlockedMatMul {
            levels_per_element: self.packing.levels_per_byte() as usize,
            block_size: self.block_size.int()? as usize,
            quantizes_a,
        };
        Ok(b.op(Op::Library(product), &[a, levels, scales, zeros]))
    }

    /// The weights as floats. Each of `indices` names the block whose scale and zero point one
    /// position along K takes.
    fn dequantized(&self, indices: Option<Val<'b>>) -> Result<Val<'b>> {
        let Self { bytes, scales, depth, block_size, .. } = *self;
        let levels = self.packing.unpack(bytes, block_size)?.cast(scales.element()?);
        let zeros = self.zeros.cast(scales.element()?).broadcast(&scales.dims()?);
        let padded_depth = bytes.dim(1) * block_size;
        let without_padding =
            |x: Val<'b>| x.reshape(&[x.dim(0), padded_depth]).slice(1, 0, depth, 1);
        let Some(indices) = indices else {
            return Ok(without_padding((levels - zeros.unsqueeze(&[2])) * scales.unsqueeze(&[2])));
        };
        let [count] = dims_of(indices, "g_idx")?;
        let covers_depth = count.equal(depth) | count.equal(padded_depth);
        let message = "g_idx has {} elements, but K is {}";
        bytes.builder().check(covers_depth, message, &[count, depth])?;
        let indices = indices.slice(0, 0, depth, 1);
        Ok((without_padding(levels) - zeros.take(1, indices, false))
            * scales.take(1, indices, false))
    }
}

/// The operands of `GatherBlockQuantized` but for the indices, with their shapes checked.
struct Table<'b> {
    data: Val<'b>,
    scales: Val<'b>,
    zeros: Option<Val<'b>>,
    /// For `u8` data. The narrower types hold a level in each element.
    packing: Option<Packing>,
    block_axis: usize,
    block_size: Val<'b>,
    /// The number of levels along `block_axis`.
    length: Val<'b>,
}

impl<'b> Table<'b> {
    fn read(node: &Node<'b>, gather_axis: usize) -> Result<Self> {
        const DEFAULT_BLOCK_SIZE: i64 = 128;

        let [data, _, mut scales] = node.first()?;
        let zeros = node.optional_operand(3);
        let element = data.element()?;
        let rank = data.rank()?;
        let block_axis = axis_in(node.attr_or("quantize_axis", 1)?, rank)?;
        let mut packing = None;
        if element == U8 {
            ensure!(
                gather_axis == 0 && block_axis > 0 && block_axis == rank - 1,
                "for ui8 data, 'gather_axis' must be the first axis and 'quantize_axis' the last"
            );
            packing = Some(Packing::of(node)?);
        } else if element.is_float() {
            ensure!(zeros.is_none(), "{element} data takes no zero points");
        } else {
            let bits = node.attr_or("bits", 4i64)?;
            let fits = bits == i64::from(element.bits());
            ensure!(fits, "attribute 'bits' is {bits}, but the data is {element}");
        }

        let levels_per_element = packing.map_or(1, Packing::levels_per_byte);
        let length = data.dim(block_axis) * levels_per_element;
        let is_one_block =
            element.is_float() && node.optional_attr::<i64>("block_size")? == Some(0);
        let block_size =
            if is_one_block { length.max(1) } else { block_size(node, Some(DEFAULT_BLOCK_SIZE))? };

        let mut extents = data.dims()?;
        extents[block_axis] = length.ceil_div(block_size);
        if element.is_float() && scales.rank()? == rank {
            // Floats may share their scales along the other axes.
            let mut shared = extents.clone();
            shared[block_axis] = scales.dim(block_axis);
            scales = scales.broadcast(&shared);
        }
        let scales = shaped(scales, &extents, "scales")?;
        extents[block_axis] = extents[block_axis].ceil_div(levels_per_element);
        let zeros = zeros.map(|zeros| shaped(zeros, &extents, "zero_points")).transpose()?;
        Ok(Self { data, scales, zeros, packing, block_axis, block_size, length })
    }

    /// The slices at `indices` along `axis`, as `f32`. Nothing else is unpacked or dequantised.
    fn take(&self, axis: usize, indices: Val<'b>) -> Result<Val<'b>> {
        let levels = self.unpacked(self.data.take(axis, indices, false), self.length)?;
        let zeros = match self.zeros {
            Some(zeros) => {
                let zeros = self.blocks_at(zeros, axis, indices);
                let zeros = self.unpacked(zeros, self.scales.dim(self.block_axis))?;
                self.per_level(zeros, axis, indices)?
            }
            None => levels.like(self.packing.map_or(0, Packing::middle)),
        };
        let scales = self.blocks_at(self.scales, axis, indices).cast(F32);
        Ok((levels - zeros) * self.per_level(scales, axis, indices)?)
    }

    fn unpacked(&self, stored: Val<'b>, count: Val<'b>) -> Result<Val<'b>> {
        match self.packing {
            Some(packing) => Ok(packing.unpack(stored, count)?.cast(F32)),
            None => Ok(stored.cast(F32)),
        }
    }

    /// The scales or zero points of the blocks that the slices at `indices` lie in.
    fn blocks_at(&self, parameter: Val<'b>, axis: usize, indices: Val<'b>) -> Val<'b> {
        let blocks = if axis == self.block_axis { indices / self.block_size } else { indices };
        parameter.take(axis, blocks, false)
    }

    /// Repeats what [`Self::blocks_at`] gave for each level of a block.
    fn per_level(&self, parameter: Val<'b>, axis: usize, indices: Val<'b>) -> Result<Val<'b>> {
        if axis == self.block_axis {
            return Ok(parameter);
        }
        // The axes of the indices have taken the place of one.
        let is_shifted = self.block_axis > axis;
        let block_axis =
            if is_shifted { self.block_axis - 1 + indices.rank()? } else { self.block_axis };
        let blocks = parameter.builder().iota(self.length) / self.block_size;
        Ok(parameter.take(block_axis, blocks, false))
    }
}

fn gather<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [data, indices, scales] = node.first()?;
    ensure!(indices.element()?.is_integer(), "expected integer indices, found {}", indices.ty());
    let axis = axis_in(node.attr_or("gather_axis", 0)?, data.rank()?)?;
    let table = Table::read(node, axis)?;

    // Unlike Gather, this operator gives zeros for an index that is out of range.
    let extent = data.dim(axis);
    let indices = indices.cast(I64);
    let is_in_range = indices.greater_equal(-extent) & indices.less(extent);
    let from_start = indices.less(0).select(indices + extent, indices);
    let slices = table.take(axis, is_in_range.select(from_start, 0))?;
    let inner_axes: Vec<_> = (indices.rank()?..slices.rank()? - axis).collect();
    Ok(is_in_range.unsqueeze(&inner_axes).select(slices, 0).cast(scales.element()?))
}
