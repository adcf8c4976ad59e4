//! Channels-last convolution and its transpose: `x` is `[N, input.., C]` and `y` is
//! `[N, output.., M]`, both contiguous.
//!
//! A [`Conv`] is planned and run as a [`Gemm`](super::gemm::Gemm) is, on the same kernels, and its
//! results do not depend on the number of threads either. The epilogue sees `y` as
//! `[N * output.., M]`.

mod axis;
mod direct;
mod filter;
mod kernel;
mod padding;
mod winograd;

use tenon_element::ElementType;

use super::layout::{product, span};
use super::pacer::Pacer;
use super::plan::{Needs, Plan, Run};
use super::{Error, ShouldStop};
use direct::{Direct, Packed};
pub use filter::Filter;
use filter::Packing;
pub(super) use kernel::ConvKernel;
use winograd::Winograd;

/// The most spatial axes.
const MAX_RANK: usize = 7;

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
        axis::most_bytes(self)
    }
}

/// The weights of a [`Convolution`].
#[derive(Clone, Copy, Debug)]
pub enum Weights<'a> {
    /// Given to each run as its right operand, with these strides in elements.
    Strided(&'a [isize]),
    Packed(&'a Filter),
}

#[derive(Clone, Debug)]
enum Source {
    /// Packed into scratch by each run.
    Strided(Vec<isize>),
    Packed(Filter),
}

/// A planned convolution.
#[derive(Clone, Debug)]
pub struct Conv {
    needs: Needs,
    source: Source,
    direct: Direct,
    winograd: Option<Winograd>,
}

impl Conv {
    /// Plans a convolution. The first plan that suits Winograd's method adds its form of the
    /// weights to the filter.
    pub fn new(convolution: &Convolution, should_stop: Option<ShouldStop>) -> Result<Self, Error> {
        let pacer = &mut Pacer::new(should_stop);
        let Convolution { filter: shape, batch, input, output, weights, .. } = *convolution;
        let packing = Packing::new(&shape)?;
        let size = shape.element.size();
        let bytes = |extents: &[usize], channels| {
            product(extents.iter().copied().chain([batch, channels, size]))
        };
        let mut needs = Needs {
            inputs: [0..bytes(input, shape.input_channels)? as isize, 0..0].into(),
            output: bytes(output, shape.output_channels)?,
            ..Needs::default()
        };
        let source = match weights {
            Weights::Strided(strides) => {
                needs.inputs[kernel::WEIGHTS] = span(&packing.shape, strides, size)?;
                needs.shared_scratch = packing.bytes;
                Source::Strided(strides.to_vec())
            }
            Weights::Packed(filter) if filter.packing().fits(&packing) => {
                Source::Packed(filter.clone())
            }
            Weights::Packed(_) => {
                return Err(Error::Invalid("the packed weights do not fit the convolution"));
            }
        };
        let direct = Direct::new(axis::axes(convolution, needs.output == 0, pacer)?, packing);
        let winograd = match weights {
            Weights::Packed(filter) if convolution.allows_winograd => {
                Winograd::new(&direct, filter, pacer)?
            }
            _ => None,
        };
        needs.nanos = direct.nanos();
        needs.worker_scratch = winograd.as_ref().map_or(0, Winograd::scratch_bytes);
        Ok(Self { needs, source, direct, winograd })
    }
}

impl Plan for Conv {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        let packing = &self.direct.packing;
        let pacer = &mut run.pacer();
        let start = match &self.source {
            Source::Packed(filter) => filter.panels(),
            Source::Strided(strides) => packing.pack_for(run, strides, pacer)?,
        };
        let can_skip_padding = match &self.source {
            _ if !self.direct.reads_padding => true,
            Source::Packed(filter) => filter.is_finite(pacer)?,
            Source::Strided(_) => packing.is_finite_in(run, pacer)?,
        };
        let weights = Packed { start, can_skip_padding };
        match &self.winograd {
            Some(winograd) => winograd.run(run, &self.direct, weights),
            None => self.direct.run(run, weights),
        }
    }
}
