//! Channels-last convolution and its transpose: `x` is `[N, input.., C]` and `y` is
//! `[N, output.., M]`, both in row-major order.
//!
//! A [`Conv`] runs on the same microkernels as a [`Gemm`](super::gemm::Gemm): as a [`direct`] sum
//! over each window, or by [`winograd`]'s method where that is allowed, quicker and accurate. The
//! epilogue sees `y` as `[N * output.., M]`.
//!
//! A *pixel* is all the channels at one position, an *image* is one item of the batch, and a *tap*
//! is one position of the kernel.
#![allow(unsafe_code)]

mod axis;
mod direct;
mod filter;
mod kernel;
mod packing;
mod padding;
mod walk;
mod winograd;

use std::sync::Arc;

use arrayvec::ArrayVec;
use tenon_element::ElementType;

use self::direct::{Direct, RunWeights};
pub use self::filter::Filter;
pub(super) use self::kernel::ConvKernel;
use self::packing::FilterLayout;
use self::winograd::Winograd;
use super::layout::{checked_size, pitched_bytes, span};
use super::pacer::Pacer;
use super::plan::{Needs, Plan, Run};
use super::{Error, ShouldStop};

/// The positions of `x` and `w` among a call's inputs.
const INPUT: usize = 0;
const WEIGHTS: usize = 1;

/// The most spatial axes.
pub(super) const MAX_RANK: usize = 7;
/// The most segments in one pass of a microkernel over the depth.
const MAX_SEGMENTS: usize = 256;

/// One item for the batch axis and for each spatial one.
type PerAxis<T> = ArrayVec<T, { MAX_RANK + 1 }>;

/// What a convolution's weights are.
#[derive(Clone, Copy, Debug)]
pub struct FilterShape<'a> {
    /// Of both operands and the result: a float or an integer type that products support.
    pub element: ElementType,
    /// The weights are `[kernel.., C / groups, M]`, or if transposed `[kernel.., C, M / groups]`.
    pub transposed: bool,
    pub kernel: &'a [usize],
    /// `C`.
    pub input_channels: usize,
    /// `M`.
    pub output_channels: usize,
    pub groups: usize,
}

/// The shapes of a convolution; each slice has an entry for each spatial axis.
///
/// Tap `t` joins output `o` to input `o * stride + t * dilation - low`. If transposed, it joins
/// input `i` to output `i * stride + t * dilation - low`. High padding is whatever the extents
/// imply.
#[derive(Clone, Copy, Debug)]
pub struct Convolution<'a> {
    pub filter: FilterShape<'a>,
    pub batch: usize,
    pub input: &'a [usize],
    pub output: &'a [usize],
    /// The elements from one pixel of `y` to the next, if it is some channels of a wider tensor.
    pub row_pitch: Option<usize>,
    pub strides: &'a [usize],
    pub dilations: &'a [usize],
    pub low: &'a [isize],
    pub weights: Weights<'a>,
    /// Whether Winograd's method may be used where it is quicker. It rounds otherwise than a sum of
    /// products does.
    pub allows_winograd: bool,
}

impl Convolution<'_> {
    /// The most memory that a plan takes, beyond a fixed amount. It matters only for very long
    /// kernels and strides.
    pub fn plan_bytes(&self) -> usize {
        axis::max_class_bytes(self)
    }
}

/// The weights of a [`Convolution`].
#[derive(Clone, Copy, Debug)]
pub enum Weights<'a> {
    /// Given to each run as its second input, with these strides in elements.
    Strided(&'a [isize]),
    Packed(&'a Arc<Filter>),
}

/// Where a plan finds its weights.
#[derive(Clone, Debug)]
enum WeightSource {
    /// Each run packs them into scratch, given these strides.
    Strided(Vec<isize>),
    Packed(Arc<Filter>),
}

/// A planned convolution.
#[derive(Clone, Debug)]
pub struct Conv {
    needs: Needs,
    weights: WeightSource,
    direct: Direct,
    winograd: Option<Winograd>,
}

impl Conv {
    /// Plans a convolution. The first plan that suits Winograd's method adds its form of the
    /// weights to the filter.
    pub fn new(convolution: &Convolution, should_stop: Option<ShouldStop>) -> Result<Self, Error> {
        let pacer = &mut Pacer::new(should_stop);
        let Convolution { filter: shape, batch, input, output, .. } = *convolution;
        let layout = FilterLayout::new(&shape)?;
        let size = shape.element.size();
        let input_bytes =
            checked_size(input.iter().copied().chain([batch, shape.input_channels, size]))?;
        let row_pitch = convolution.row_pitch.unwrap_or(shape.output_channels);
        // Without channels, there may be any number of pixels.
        let has_channels = usize::from(shape.output_channels > 0);
        let pixels = checked_size(output.iter().copied().chain([batch, has_channels]))?;
        let output_bytes = pitched_bytes(pixels, shape.output_channels, row_pitch, size)?;
        let mut needs = Needs {
            inputs: smallvec::smallvec![0..input_bytes as isize, 0..0],
            output: output_bytes,
            ..Needs::default()
        };
        let weights = match convolution.weights {
            Weights::Strided(strides) => {
                needs.inputs[WEIGHTS] = span(&layout.shape, strides, size)?;
                needs.shared_scratch = layout.bytes;
                WeightSource::Strided(strides.to_vec())
            }
            Weights::Packed(filter) if filter.layout().is_same(&layout) => {
                WeightSource::Packed(filter.clone())
            }
            Weights::Packed(_) => {
                return Err(Error::Invalid("the packed weights do not fit the convolution"));
            }
        };

        let axes = axis::classified_axes(convolution, output_bytes == 0, pacer)?;
        let direct = Direct::new(axes, layout, row_pitch.wrapping_mul(size));
        // Weights that each run packs anew would not repay their transform.
        let winograd = match &weights {
            WeightSource::Packed(filter) if convolution.allows_winograd => {
                Winograd::new(&direct, filter, pacer)?
            }
            WeightSource::Packed(_) | WeightSource::Strided(_) => None,
        };
        needs.nanos = direct.nanos();
        needs.worker_scratch = winograd.as_ref().map_or(0, Winograd::scratch_bytes);
        Ok(Self { needs, weights, direct, winograd })
    }

    /// The packed weights for a run that meets this plan's needs.
    fn weights_for(&self, run: &Run) -> Result<RunWeights, Error> {
        let pacer = &mut run.pacer();
        let reads_padding = self.direct.reads_padding;
        match &self.weights {
            WeightSource::Packed(filter) => Ok(RunWeights {
                panels: filter.panels(),
                can_skip_padding: !reads_padding || filter.is_finite(pacer)?,
            }),
            WeightSource::Strided(strides) => {
                let layout = &self.direct.filter;
                let panels = run.shared_scratch;
                // SAFETY: the input spans these strides, and the scratch has room for the layout.
                unsafe {
                    layout.pack(run.input(WEIGHTS), strides, panels, pacer)?;
                    let can_skip_padding =
                        !reads_padding || padding::are_all_finite(layout, panels, pacer)?;
                    Ok(RunWeights { panels, can_skip_padding })
                }
            }
        }
    }
}

impl Plan for Conv {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        let weights = self.weights_for(run)?;
        match &self.winograd {
            Some(winograd) => winograd.run(run, &self.direct, &weights),
            None => self.direct.run(run, &weights),
        }
    }
}
