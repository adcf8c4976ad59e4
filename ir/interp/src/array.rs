//! Reading and making tensors one element at a time, whatever their element type.

use smallvec::{SmallVec, smallvec};
use tenon_ir::limits::MAX_RANK;
use tenon_ir::{Dense, ElementType, Number};
use tenon_runtime::host::{LayoutError, RunError, Tensor, aligned_bytes, byte_size};

use crate::Result;
use crate::meter::{Block, Meter};

/// Extents, strides, or a position.
pub type Shape = SmallVec<[usize; 6]>;

pub trait Elements {
    /// The bit pattern at a row-major offset.
    fn bits(&self, offset: usize) -> u64;
    /// The value at a row-major offset.
    fn at(&self, offset: usize) -> Number;
    /// The value of an `i64` scalar.
    fn index(&self) -> Result<i64>;
    /// The value of an `i64` scalar that may not be negative.
    fn size(&self) -> Result<usize>;
    /// The value of a boolean scalar.
    fn truth(&self) -> Result<bool>;
    fn extent(&self, axis: usize) -> Result<usize>;
}

impl Elements for Tensor<'_> {
    #[inline]
    fn bits(&self, offset: usize) -> u64 {
        read(self.element_type(), self.bytes(), offset)
    }

    #[inline]
    fn at(&self, offset: usize) -> Number {
        self.element_type().decode(self.bits(offset))
    }

    fn index(&self) -> Result<i64> {
        ensure!(
            self.element_type() == ElementType::I64 && self.shape().is_empty(),
            "{self:?} is not an index"
        );
        Ok(self.bits(0) as i64)
    }

    fn size(&self) -> Result<usize> {
        let size = self.index()?;
        ensure!(size >= 0, "the size {size} is negative");
        Ok(size as usize)
    }

    fn truth(&self) -> Result<bool> {
        ensure!(
            self.element_type() == ElementType::Bool && self.shape().is_empty(),
            "{self:?} is not a condition"
        );
        Ok(self.bits(0) != 0)
    }

    fn extent(&self, axis: usize) -> Result<usize> {
        ensure!(axis < self.shape().len(), "{self:?} has no axis {axis}");
        Ok(self.shape()[axis])
    }
}

#[inline]
fn read(element: ElementType, bytes: &[u8], offset: usize) -> u64 {
    match element.size() {
        1 => bytes[offset].into(),
        2 => u16::from_le_bytes(bytes.as_chunks().0[offset]).into(),
        4 => u32::from_le_bytes(bytes.as_chunks().0[offset]).into(),
        _ => u64::from_le_bytes(bytes.as_chunks().0[offset]),
    }
}

/// A tensor under construction. All its bits start as zeros.
pub struct Output {
    element: ElementType,
    shape: Shape,
    len: usize,
    words: Block<u64>,
}

impl Output {
    pub fn new(meter: &Meter, element: ElementType, shape: &[usize]) -> Result<Self> {
        ensure!(shape.len() <= MAX_RANK, "rank {} is above the limit of {MAX_RANK}", shape.len());
        let bytes = byte_size(element, shape).ok_or_else(|| RunError::allocation(None))?;
        Ok(Self {
            element,
            shape: shape.into(),
            len: bytes / element.size(),
            words: meter.zeroed(bytes.div_ceil(8))?,
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words.items)[..self.len * self.element.size()]
    }

    pub fn at(&self, offset: usize) -> Number {
        self.element.decode(read(self.element, bytemuck::cast_slice(&self.words.items), offset))
    }

    #[inline]
    pub fn set_bits(&mut self, offset: usize, bits: u64) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.words.items);
        match self.element.size() {
            1 => bytes[offset] = bits as u8,
            2 => bytes.as_chunks_mut().0[offset] = (bits as u16).to_le_bytes(),
            4 => bytes.as_chunks_mut().0[offset] = (bits as u32).to_le_bytes(),
            _ => bytes.as_chunks_mut().0[offset] = bits.to_le_bytes(),
        }
    }

    #[inline]
    pub fn set(&mut self, offset: usize, value: Number) {
        self.set_bits(offset, self.element.encode(value));
    }

    pub fn finish(self) -> Result<Tensor<'static>> {
        let mut bytes = aligned_bytes(self.words);
        bytes.truncate(self.len * self.element.size());
        Tensor::from_shared(self.element, &self.shape, bytes).map_err(misfit)
    }
}

pub fn misfit(error: LayoutError) -> RunError {
    RunError::Failed(error.to_string())
}

/// The tensor whose bit pattern at each row-major offset is `bits(offset)`.
pub fn tabulate(
    meter: &Meter,
    element: ElementType,
    shape: &[usize],
    mut bits: impl FnMut(usize) -> Result<u64>,
) -> Result<Tensor<'static>> {
    let mut output = Output::new(meter, element, shape)?;
    for offset in 0..output.len() {
        meter.spend(1)?;
        output.set_bits(offset, bits(offset)?);
    }
    output.finish()
}

/// The tensor whose bit pattern at each position is `bits(position)`.
pub fn tabulate_positions(
    meter: &Meter,
    element: ElementType,
    shape: &[usize],
    mut bits: impl FnMut(&[usize]) -> Result<u64>,
) -> Result<Tensor<'static>> {
    let mut output = Output::new(meter, element, shape)?;
    for_each_position(meter, shape, |offset, position| {
        bits(position).map(|bits| output.set_bits(offset, bits))
    })?;
    output.finish()
}

/// Visits each position of a shape in row-major order, with its offset.
pub fn for_each_position(
    meter: &Meter,
    shape: &[usize],
    mut visit: impl FnMut(usize, &[usize]) -> Result<()>,
) -> Result<()> {
    let mut position: Shape = smallvec![0; shape.len()];
    let position = position.as_mut_slice();
    for offset in 0..count(shape) {
        meter.spend(1)?;
        visit(offset, position)?;
        for (index, &extent) in position.iter_mut().zip(shape).rev() {
            *index += 1;
            if *index < extent {
                break;
            }
            *index = 0;
        }
    }
    Ok(())
}

/// The number of positions. It saturates, since an empty tensor may have other extents of any size.
pub fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}

pub fn strides(shape: &[usize]) -> Shape {
    (0..shape.len()).map(|axis| count(&shape[axis + 1..])).collect()
}

/// The offset of a position that is in range.
#[inline]
pub fn offset_of(position: impl IntoIterator<Item = usize>, strides: &[usize]) -> usize {
    position.into_iter().zip(strides).map(|(index, stride)| index * stride).sum()
}

pub fn sizes(operands: &[Tensor]) -> Result<Shape> {
    operands.iter().map(Elements::size).collect()
}

/// All bits are clear, which is zero in every type that has one.
pub fn zeros(meter: &Meter, element: ElementType, shape: &[usize]) -> Result<Tensor<'static>> {
    Output::new(meter, element, shape)?.finish()
}

pub fn from_dense(meter: &Meter, dense: &Dense) -> Result<Tensor<'static>> {
    let shape: Shape = dense.shape().iter().map(|&extent| extent as usize).collect();
    if let Some(pool) = dense.string_pool() {
        meter.strings.borrow_mut().share(pool);
    }
    if dense.is_splat() {
        let bits = dense.bits(0);
        return tabulate(meter, dense.element(), &shape, |_| Ok(bits));
    }
    let mut bytes = dense.bytes().clone();
    // Weights lie anywhere in their file. The tensor would align them itself, but could not report
    // a want of memory.
    if !bytes.as_ptr().addr().is_multiple_of(dense.element().size()) {
        bytes = tenon_runtime::pages::aligned_copy(&bytes)
            .ok_or_else(|| RunError::allocation(Some(bytes.len())))?;
    }
    Tensor::from_shared(dense.element(), &shape, bytes).map_err(misfit)
}

pub fn to_dense(meter: &Meter, tensor: &Tensor) -> Result<Dense> {
    let shape: SmallVec<[i64; 6]> = tensor.shape().iter().map(|&extent| extent as i64).collect();
    if tensor.element_type() == ElementType::Str {
        let own = meter.strings.borrow().export_tensor(tensor.view(), &mut meter.tally())?;
        return Dense::from_strings(&shape, own.strings().map_err(misfit)?)
            .map_err(RunError::Failed);
    }
    Dense::new(tensor.element_type(), &shape, tensor.shared_bytes()).map_err(RunError::Failed)
}
