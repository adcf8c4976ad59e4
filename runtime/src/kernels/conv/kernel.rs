//! `core.conv` and `core.conv_transpose` as a library kernel.

use std::sync::Arc;

use tenon_element::ElementType;

use super::{Conv, Convolution, Filter, FilterShape, INPUT, WEIGHTS, Weights};
use crate::kernels::linking::{Kernel, Linker};
use crate::kernels::sizes::Sizes;
use crate::kernels::{Error, ShouldStop};

#[derive(Debug)]
pub(crate) struct ConvKernel {
    element: ElementType,
    transposed: bool,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    groups: usize,
    row_pitch: Option<usize>,
    allows_winograd: bool,
    filter: Option<Arc<Filter>>,
}

impl Kernel for ConvKernel {
    type Plan = Conv;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let call = linker.description();
        let mut kernel = Self {
            element: call.destination.element,
            transposed: call.kernel == "conv_transpose",
            strides: call.numbers("strides")?,
            dilations: call.numbers("dilations")?,
            groups: call.numbers("groups")?[0],
            row_pitch: call.row_pitch,
            allows_winograd: !call.is_strict,
            filter: None,
        };
        if let Some((extents, strides)) = call.inputs[WEIGHTS].static_view() {
            let shape = kernel.filter_shape(&extents);
            kernel.filter = linker.pack(
                WEIGHTS,
                (&extents, &strides),
                &[kernel.groups as i64],
                |bytes| Filter::new(&shape, &strides, bytes),
                |parts| Filter::restore(&shape, parts),
            );
        }
        Ok(kernel)
    }

    fn plan_bytes(&self, sizes: &Sizes) -> usize {
        self.convolution(sizes).plan_bytes()
    }

    fn plan(&self, sizes: &Sizes, should_stop: Option<ShouldStop>) -> Result<Conv, Error> {
        Conv::new(&self.convolution(sizes), should_stop)
    }
}

impl ConvKernel {
    fn convolution<'a>(&'a self, sizes: &'a Sizes) -> Convolution<'a> {
        let spatial_axes = 1..sizes.destination().len() - 1;
        Convolution {
            filter: self.filter_shape(sizes.extents(WEIGHTS)),
            batch: sizes.destination()[0],
            input: &sizes.extents(INPUT)[spatial_axes.clone()],
            output: &sizes.destination()[spatial_axes],
            row_pitch: self.row_pitch,
            strides: &self.strides,
            dilations: &self.dilations,
            low: sizes.indices(),
            weights: match &self.filter {
                Some(filter) => Weights::Packed(filter),
                None => Weights::Strided(sizes.strides(WEIGHTS)),
            },
            allows_winograd: self.allows_winograd,
        }
    }

    fn filter_shape<'a>(&self, weights: &'a [usize]) -> FilterShape<'a> {
        let Self { element, transposed, groups, .. } = *self;
        let (kernel, &[mut input_channels, mut output_channels]) =
            weights.split_last_chunk().expect("it is verified");
        // One channel axis of the weights spans only a single group.
        if transposed {
            output_channels = output_channels.saturating_mul(groups);
        } else {
            input_channels = input_channels.saturating_mul(groups);
        }
        FilterShape { element, transposed, kernel, input_channels, output_channels, groups }
    }
}
