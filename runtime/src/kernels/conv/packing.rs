//! Weights as the microkernels read them: for each group, a packed matrix with a row for each tap
//! and input channel.
#![allow(unsafe_code)]

use smallvec::SmallVec;
use tenon_element::ElementType;

use super::{FilterShape, MAX_RANK, MAX_SEGMENTS};
use crate::kernels::Error;
use crate::kernels::layout::{OffsetMap, checked_size, parts};
use crate::kernels::micro::{Microkernels, PanelLayout, StridedMatrix};
use crate::kernels::pacer::{Pacer, WORK_PER_POLL};

/// How weights of one shape are packed.
#[derive(Clone, Debug)]
pub(super) struct FilterLayout {
    pub kernels: Microkernels,
    /// The shape of the source.
    pub shape: SmallVec<[usize; 5]>,
    pub transposed: bool,
    pub groups: usize,
    pub taps: usize,
    /// The input and output channels of a group.
    pub inputs: usize,
    pub outputs: usize,
    /// A depthwise filter is one matrix instead, with a column for each group.
    pub is_depthwise: bool,
    /// The layout of each matrix.
    pub matrix: PanelLayout,
    /// Of all matrices.
    pub bytes: usize,
}

impl FilterLayout {
    pub fn new(filter: &FilterShape) -> Result<Self, Error> {
        let FilterShape { element, transposed, kernel, input_channels, output_channels, groups } =
            *filter;
        if groups == 0 || input_channels % groups != 0 || output_channels % groups != 0 {
            return Err(Error::Invalid("the number of groups must divide the numbers of channels"));
        }
        if kernel.len() > MAX_RANK {
            return Err(Error::Invalid("a convolution may have at most seven spatial axes"));
        }
        let kernels = Microkernels::new(element)?;
        let inputs = input_channels / groups;
        let outputs = output_channels / groups;
        let taps = checked_size(kernel.iter().copied())?;
        checked_size([input_channels.max(output_channels)])?;

        // The depthwise microkernel cannot accumulate, so all taps must fit one pass.
        let keeps_channels_apart = groups > 1 && inputs == 1 && outputs == 1;
        let is_depthwise = keeps_channels_apart && taps <= MAX_SEGMENTS && kernels.has_depthwise();
        let matrix = if is_depthwise {
            let width = groups.next_multiple_of(kernels.lanes());
            PanelLayout::with_width(&kernels, taps, groups, width)?
        } else {
            // Whole pixels that are neighbours in the input are read as one segment.
            let adjacent_taps = match kernel.last() {
                Some(&taps) if groups == 1 && !transposed => taps,
                _ => 1,
            };
            let depth = checked_size([taps, inputs])?;
            let segment_len = inputs.saturating_mul(adjacent_taps);
            let usual = PanelLayout::new(&kernels, depth, outputs, segment_len)?;
            if kernels.has_pairs(outputs, segment_len) && !usual.is_for_dots() {
                PanelLayout::with_width(&kernels, depth, outputs, kernels.lanes() / 2)?
            } else {
                usual
            }
        };
        let bytes = checked_size([matrix.bytes, if is_depthwise { 1 } else { groups }])?;
        let channels =
            if transposed { [input_channels, outputs] } else { [inputs, output_channels] };
        let shape = kernel.iter().copied().chain(channels).collect();
        Ok(Self {
            kernels,
            shape,
            transposed,
            groups,
            taps,
            inputs,
            outputs,
            is_depthwise,
            matrix,
            bytes,
        })
    }

    /// Whether both are for the same [`FilterShape`], from which all else follows.
    pub fn is_same(&self, other: &Self) -> bool {
        self.element() == other.element()
            && self.transposed == other.transposed
            && self.groups == other.groups
            && self.shape == other.shape
    }

    pub fn element(&self) -> ElementType {
        self.kernels.element
    }

    pub fn matrix_count(&self) -> usize {
        if self.is_depthwise { 1 } else { self.groups }
    }

    /// Packs the view of [`Self::shape`] that starts at `first`.
    ///
    /// # Safety
    /// The view must be valid, and `self.bytes` writable at `to`.
    pub unsafe fn pack(
        &self,
        first: *const u8,
        strides: &[isize],
        to: *mut u8,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        if self.bytes == 0 {
            return Ok(());
        }
        let rank = strides.len() - 2;
        let size = self.kernels.unit() as isize;
        let steps = strides.iter().map(|stride| stride * size);
        let taps = OffsetMap::new(self.shape[..rank].iter().copied().zip(steps));
        let input_step = strides[rank] * size;
        let output_step = strides[rank + 1] * size;
        let group_step = if self.transposed {
            input_step * self.inputs as isize
        } else {
            output_step * self.outputs as isize
        };
        let first_tap = StridedMatrix {
            start: first,
            rows: self.inputs,
            columns: self.matrix.columns,
            row_step: input_step,
            column_step: if self.is_depthwise { group_step } else { output_step },
        };
        for group in 0..self.matrix_count() {
            let start = first.wrapping_offset(group as isize * group_step);
            // SAFETY: the caller's promise.
            unsafe {
                let to = to.add(group * self.matrix.bytes);
                self.pack_matrix(StridedMatrix { start, ..first_tap }, &taps, to, pacer)?;
            }
        }
        Ok(())
    }

    /// Packs one group, given the weights of its first tap and the offsets of the others.
    #[inline]
    unsafe fn pack_matrix(
        &self,
        first_tap: StridedMatrix,
        taps: &OffsetMap,
        to: *mut u8,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        let width = self.matrix.width;
        let rows_per_poll = WORK_PER_POLL.div_ceil(width);
        // A panel at a time, so that its part of the source stays in cache from one tap to the
        // next.
        for panel in parts(0..first_tap.columns, width) {
            for tap in 0..self.taps {
                for rows in parts(0..self.inputs, rows_per_poll) {
                    pacer.spend(rows.len() * width)?;
                    let start = first_tap.at(rows.start, 0).wrapping_offset(taps.offset(tap));
                    let from = StridedMatrix { start, rows: rows.len(), ..first_tap };
                    let first_row = tap * self.inputs + rows.start;
                    // SAFETY: the caller's promise.
                    unsafe { self.matrix.pack(&self.kernels, from, panel.clone(), first_row, to) };
                }
            }
        }
        Ok(())
    }
}
