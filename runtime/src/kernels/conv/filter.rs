//! Weights as the kernels read them: for each group, a packed matrix with a row for each tap and
//! input channel.
#![allow(unsafe_code)]

use std::sync::Arc;

use once_cell::race::{OnceBool, OnceBox};
use smallvec::SmallVec;
use tenon_element::ElementType;

use super::direct::MAX_SEGMENTS;
use super::winograd::Transformed;
use super::{FilterShape, MAX_RANK, padding};
use crate::kernels::Error;
use crate::kernels::gemm::buffer::Buffer;
use crate::kernels::gemm::copy::Matrix;
use crate::kernels::gemm::kernels::Kernels;
use crate::kernels::gemm::pack::{Format, first_element};
use crate::kernels::layout::{Axes, parts, product};
use crate::kernels::pacer::{Pacer, WORK_PER_POLL};
use crate::kernels::plan::Run;

/// The address of packed weights.
#[derive(Clone, Copy)]
pub(super) struct Start(pub *const u8);

// SAFETY: packed weights are only read.
unsafe impl Sync for Start {}

/// How weights of one shape are packed.
#[derive(Clone, Debug)]
pub(super) struct Packing {
    pub kernels: Kernels,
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
    pub format: Format,
    pub bytes: usize,
}

impl Packing {
    pub fn new(filter: &FilterShape) -> Result<Self, Error> {
        let FilterShape { element, transposed, kernel, input_channels, output_channels, groups } =
            *filter;
        if groups == 0 || input_channels % groups != 0 || output_channels % groups != 0 {
            return Err(Error::Invalid("the number of groups must divide the numbers of channels"));
        }
        if kernel.len() > MAX_RANK {
            return Err(Error::Invalid("a convolution may have at most seven spatial axes"));
        }
        let kernels = Kernels::new([element; 3])?;
        let inputs = input_channels / groups;
        let outputs = output_channels / groups;
        let taps = product(kernel.iter().copied())?;
        product([input_channels.max(output_channels)])?;
        let is_depthwise =
            inputs == 1 && outputs == 1 && taps <= MAX_SEGMENTS && kernels.has_channelwise(groups);
        let format = if is_depthwise {
            Format::with_width(&kernels, taps, groups, groups.next_multiple_of(kernels.lanes()))?
        } else {
            let adjacent = kernel.last().filter(|_| groups == 1 && !transposed).unwrap_or(&1);
            Format::new(
                &kernels,
                product([taps, inputs])?,
                outputs,
                inputs.saturating_mul(*adjacent),
            )?
        };
        let bytes = product([format.bytes, if is_depthwise { 1 } else { groups }])?;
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
            format,
            bytes,
        })
    }

    pub fn fits(&self, other: &Self) -> bool {
        let key = |packing: &Self| (packing.kernels.types, packing.transposed, packing.groups);
        key(self) == key(other) && self.shape == other.shape
    }

    pub fn element(&self) -> ElementType {
        self.kernels.types[0]
    }

    pub fn matrices(&self) -> usize {
        if self.is_depthwise { 1 } else { self.groups }
    }

    /// Packs a run's right operand, whose span must be that of these strides, into its shared
    /// scratch.
    pub fn pack_for(
        &self,
        run: &Run,
        strides: &[isize],
        pacer: &mut Pacer,
    ) -> Result<Start, Error> {
        // SAFETY: the run meets the needs of a plan that has reserved `self.bytes`.
        unsafe { self.pack(run.input(1), strides, run.shared_scratch, pacer)? };
        Ok(Start(run.shared_scratch))
    }

    /// Whether the weights that [`Self::pack_for`] has packed for this run are all finite.
    pub fn is_finite_in(&self, run: &Run, pacer: &mut Pacer) -> Result<bool, Error> {
        // SAFETY: the run's shared scratch holds them.
        unsafe { padding::are_all_finite(self, Start(run.shared_scratch), pacer) }
    }

    /// # Safety
    /// The view must be valid, and `self.bytes` writable at `to`.
    unsafe fn pack(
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
        let taps = Axes::new(
            self.shape[..rank].iter().copied().zip(strides.iter().map(|stride| stride * size)),
        );
        let row_step = strides[rank] * size;
        let column_step = strides[rank + 1] * size;
        let group_step = if self.transposed {
            row_step * self.inputs as isize
        } else {
            column_step * self.outputs as isize
        };
        let column_step = if self.is_depthwise { group_step } else { column_step };
        let columns = self.format.columns;
        let rows_per_poll = WORK_PER_POLL.div_ceil(self.format.width);
        for group in 0..self.matrices() {
            // A panel at a time, so that its part of the source stays in cache from one tap to the
            // next.
            for panel in parts(0..columns, self.format.width) {
                for tap in 0..self.taps {
                    for rows in parts(0..self.inputs, rows_per_poll) {
                        pacer.spend(rows.len() * self.format.width)?;
                        let offset = group as isize * group_step
                            + taps.offset(tap)
                            + rows.start as isize * row_step;
                        let start = first.wrapping_offset(offset);
                        let from = Matrix {
                            start,
                            rows: rows.len(),
                            columns,
                            row_step,
                            column_step,
                            zero_point: 0,
                        };
                        // SAFETY: the caller's promise.
                        unsafe {
                            let to = to.add(group * self.format.bytes);
                            self.format.pack(
                                &self.kernels,
                                from,
                                panel.clone(),
                                tap * self.inputs + rows.start,
                                to,
                            );
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// Weights that are packed once for many convolutions. Clones share the memory.
#[derive(Clone, Debug)]
pub struct Filter(Arc<Forms>);

/// What is made on demand is made without a lock, so that no run waits for one whose deadline is
/// later.
#[derive(Debug)]
struct Forms {
    packing: Packing,
    panels: Buffer,
    /// Found on demand, since few convolutions need to know.
    is_finite: OnceBool,
    /// Made on demand, since only the extents of an input tell whether it pays. `None` if the
    /// weights do not suit it.
    winograd: OnceBox<Option<Arc<Transformed>>>,
}

impl Filter {
    /// Packs a view. Strides count elements, and `bytes` starts with the lowest element that the
    /// view reaches.
    pub fn new(shape: &FilterShape, strides: &[isize], bytes: &[u8]) -> Result<Self, Error> {
        let packing = Packing::new(shape)?;
        let first = first_element(bytes, &packing.shape, strides, shape.element.size())?;
        let panels = Buffer::new(packing.bytes)?;
        // SAFETY: `bytes` holds the view, and the buffer has the size of the packing.
        unsafe { packing.pack(first, strides, panels.start(), &mut Pacer::default())? };
        Ok(Self(Arc::new(Forms {
            packing,
            panels,
            is_finite: OnceBool::new(),
            winograd: OnceBox::new(),
        })))
    }

    pub(super) fn packing(&self) -> &Packing {
        &self.0.packing
    }

    pub(super) fn panels(&self) -> Start {
        Start(self.0.panels.start())
    }

    /// Whether no weight is an infinity or a NaN.
    pub(super) fn is_finite(&self, pacer: &mut Pacer) -> Result<bool, Error> {
        // SAFETY: `Self::new` has packed the panels.
        self.0.is_finite.get_or_try_init(|| unsafe {
            padding::are_all_finite(self.packing(), self.panels(), pacer)
        })
    }

    /// The weights in Winograd's form, which must depend on nothing but the filter.
    pub(super) fn winograd(
        &self,
        make: impl FnOnce() -> Result<Option<Arc<Transformed>>, Error>,
    ) -> Result<Option<Arc<Transformed>>, Error> {
        self.0.winograd.get_or_try_init(|| make().map(Box::new)).cloned()
    }
}
