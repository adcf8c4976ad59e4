//! Where the elements of a cache lie.
//!
//! Its memory is a row-major tensor whose extent along the cache's axis is the capacity. So for
//! each index along the axes before that one, there is a *slab*: some elements, and then spare
//! room.

use std::ops::Range;
use std::sync::Arc;

use tenon_element::ElementType;

use super::journal::Journal;
use super::memory::Memory;
use super::{Account, Blocks, Result, Shape, WORK_PER_PIECE, pieces};
use crate::host::{Reservation, RunError, Tensor, aligned_bytes, byte_size};

/// Memory comes in pages, so a cache that grows has at least this much.
const MIN_GROWN_BYTES: usize = 4 << 10;

/// One version of a cache. It keeps its memory alive.
#[derive(Clone, Debug)]
pub(crate) struct Storage {
    element: ElementType,
    /// With the capacity along `axis`.
    extents: Shape,
    axis: usize,
    length: usize,
    /// From this position along the axis on, every element is zero. It is at most the length.
    filled: usize,
    memory: Arc<Memory>,
}

impl Storage {
    pub(super) fn sharing(tensor: Tensor<'static>, axis: usize) -> Self {
        let extents = Shape::from_slice(tensor.shape());
        let length = extents[axis];
        let element = tensor.element_type();
        let memory = Memory::sharing(tensor.into_owned()).into();
        Self { element, extents, axis, length, filled: length, memory }
    }

    pub(crate) fn element_type(&self) -> ElementType {
        self.element
    }

    /// The extents without the spare room.
    pub(super) fn shape(&self) -> Shape {
        self.with_length(self.length)
    }

    /// The bytes of its memory, spare room included.
    pub(super) fn size(&self) -> usize {
        self.memory.len()
    }

    /// The extents with the spare room.
    pub(crate) fn extents(&self) -> &[usize] {
        &self.extents
    }

    pub(crate) fn length(&self) -> usize {
        self.length
    }

    /// The address of the first element.
    pub(crate) fn start(&self) -> *mut u8 {
        self.memory.start()
    }

    pub(super) fn capacity(&self) -> usize {
        self.extents[self.axis]
    }

    pub(super) fn memory(&self) -> &Memory {
        &self.memory
    }

    pub(super) fn filled(&self) -> usize {
        self.filled
    }

    /// A copy in memory of its own, cut down or extended to `length`.
    pub(super) fn relocated(&self, length: usize, account: &mut impl Account) -> Result<Self> {
        let extents = self.with_length(self.capacity_for(length));
        let size = byte_size(self.element, &extents).ok_or_else(|| RunError::allocation(None))?;
        // The first value lasts whether or not the cache moves, so the copy counts in its place.
        account.charge(if self.memory.is_shared() { size - self.size() } else { size })?;
        let memory = Memory::zeroed(size)?.into();
        let filled = self.filled.min(length);
        let moved = Self { extents, length, filled, memory, ..*self };

        for (from, to) in self.positions(0..filled).zip(moved.positions(0..filled)) {
            let source = self.memory.bytes(from);
            for part in pieces(source.len()) {
                account.spend(part.len() + WORK_PER_PIECE)?;
                moved.memory.edit(to.start + part.start..to.start + part.end, |bytes| {
                    bytes.copy_from_slice(&source[part]);
                });
            }
        }
        Ok(moved)
    }

    /// Sets the length, within the capacity, and gives the bytes that must then be made zeros.
    pub(super) fn resize(&mut self, length: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let kept = self.filled.min(length);
        let cut_off = self.positions(kept..self.filled);
        self.length = length;
        self.filled = kept;
        cut_off
    }

    /// What the blocks, which are not empty, have in common.
    pub(super) fn block(&self, blocks: &Blocks) -> Result<Block> {
        let rank = self.extents.len();
        let (counts, shape) = blocks.shape.split_at(blocks.shape.len().saturating_sub(rank));
        let count = counts.iter().product::<i64>() as usize;
        let fits = blocks.element == self.element
            && shape.len() == rank
            && blocks.origins.len() == count * rank;
        if !fits {
            return Err(RunError::Failed("the blocks do not fit their origins or cache".into()));
        }
        let shape: Shape = shape.iter().map(|&extent| extent as usize).collect();
        // Each run lies within one slab, and is as long as it can be there.
        let is_partial = |&axis: &usize| shape[axis] != self.extents[axis];
        let run_axis = (self.axis..rank).rfind(is_partial).unwrap_or(self.axis);
        Ok(self.block_of_shape(shape, run_axis))
    }

    /// Checks that a block fits at `origin`, and counts it as written.
    pub(super) fn place(&mut self, block: &Block, origin: &[i64], wrap: bool) -> Result<Place> {
        let mut place = Place { start: 0, position: 0 };
        for (axis, &given) in origin.iter().enumerate() {
            let extent = if axis == self.axis { self.length } else { self.extents[axis] } as i64;
            let index = if wrap && given < 0 { given + extent } else { given };
            if index < 0 || index > extent - block.shape[axis] as i64 {
                let message = format!("index {given} is out of range for an extent of {extent}");
                return Err(RunError::Failed(message));
            }
            place.start += index as usize * block.strides[axis];
            if axis == self.axis {
                place.position = index as usize;
            }
        }
        self.filled = self.filled.max(place.position + block.shape[self.axis]);
        Ok(place)
    }

    /// The elements without the spare room, as they were before what the journal has recorded.
    pub(super) fn to_tensor(&self, journal: &Journal) -> Result<Tensor<'static>> {
        if let Some(tensor) = self.memory.shared_tensor() {
            return Ok(tensor.clone());
        }
        let shape = self.shape();
        let size = byte_size(self.element, &shape).expect("it is no larger than the memory");
        let _reservation = Reservation::new(size)?;
        let mut words = bytemuck::try_zeroed_vec::<u64>(size.div_ceil(size_of::<u64>()))
            .map_err(|()| RunError::allocation(Some(size)))?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);

        // Only the filled part is read, since a run may be writing the rest.
        let step = self.bytes_per_position();
        for (slab, range) in self.positions(0..self.filled).enumerate() {
            let start = slab * self.length * step;
            bytes[start..][..range.len()].copy_from_slice(self.memory.bytes(range));
        }
        for (start, old) in journal.last_first() {
            let slab_bytes = self.capacity() * step;
            let slab = &mut bytes[start / slab_bytes * self.length * step..][..self.filled * step];
            // An entry may reach past the filled part.
            let within = slab.get_mut(start % slab_bytes..).unwrap_or_default();
            let len = old.len().min(within.len());
            within[..len].copy_from_slice(&old[..len]);
        }
        Tensor::from_shared(self.element, &shape, aligned_bytes(words).slice(..size))
            .map_err(RunError::internal)
    }

    fn capacity_for(&self, length: usize) -> usize {
        if length <= self.capacity() {
            return self.capacity();
        }
        match byte_size(self.element, &self.with_length(1)) {
            Some(0) | None => length,
            Some(step) => length.saturating_add(length / 2).max(MIN_GROWN_BYTES / step),
        }
    }

    /// The bytes of one position along the axis, within one slab.
    fn bytes_per_position(&self) -> usize {
        let elements: usize = self.extents[self.axis + 1..].iter().product();
        elements.saturating_mul(self.element.size())
    }

    fn with_length(&self, length: usize) -> Shape {
        let mut shape = self.extents.clone();
        shape[self.axis] = length;
        shape
    }

    /// The bytes at some positions along the axis, slab by slab.
    pub(super) fn positions(
        &self,
        along: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let block = self.block_of_shape(self.with_length(along.len()), self.axis);
        let start = along.start.saturating_mul(block.strides[self.axis]);
        (0..block.run_count()).map(move |number| block.run(start, number))
    }

    fn block_of_shape(&self, shape: Shape, run_axis: usize) -> Block {
        let mut strides = self.extents.clone();
        let mut stride = self.element.size();
        for axis in (0..strides.len()).rev() {
            strides[axis] = stride;
            // Only the strides of an empty tensor can overflow, and those are never used.
            stride = stride.saturating_mul(self.extents[axis]);
        }
        Block { shape, strides, run_axis }
    }
}

/// A box of elements. In memory it is one *run* of bytes for each index along its leading axes.
pub(super) struct Block {
    shape: Shape,
    /// Those of the memory, in bytes.
    strides: Shape,
    /// A run goes along this axis, and takes in all of the later ones.
    run_axis: usize,
}

/// Where a block begins.
pub(super) struct Place {
    /// In the bytes of the memory.
    pub start: usize,
    /// Along the cache's axis.
    pub position: usize,
}

impl Block {
    pub(super) fn rank(&self) -> usize {
        self.shape.len()
    }

    pub(super) fn run_count(&self) -> usize {
        // A block of no elements may have any number of empty runs, which would take long.
        if self.shape.contains(&0) { 0 } else { self.shape[..self.run_axis].iter().product() }
    }

    /// The run of this number in row-major order, if the block begins at the byte `start`.
    pub(super) fn run(&self, mut start: usize, mut number: usize) -> Range<usize> {
        for axis in (0..self.run_axis).rev() {
            // Most blocks are one run, and are spared the divisions.
            if number == 0 {
                break;
            }
            start += number % self.shape[axis] * self.strides[axis];
            number /= self.shape[axis];
        }
        start..start + self.shape[self.run_axis] * self.strides[self.run_axis]
    }
}
