//! `core.integer_matmul` and `core.integer_conv` as library kernels.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use arrayvec::ArrayVec;
use bytes::Bytes;
use tenon_element::ElementType;

use super::gather::{RowSource, WindowAxis, Windows};
use super::weights::{PackedWeights, WeightLayout, WeightView};
use super::{IntegerProduct, LHS, Operands, Slices, TOP_BIT, WEIGHT_ZEROS, WEIGHTS, WeightSource};
use crate::kernels::conv::MAX_RANK;
use crate::kernels::description::Description;
use crate::kernels::layout::{OffsetMap, checked_size, first_element, span};
use crate::kernels::linking::{Kernel, Linker};
use crate::kernels::plan::Needs;
use crate::kernels::sizes::Sizes;
use crate::kernels::{Error, ShouldStop};

/// The depthwise form copies the pixels that a stride or a dilation skips, which pays up to this.
const MAX_DEPTHWISE_STEP: usize = 64;

/// How a kernel sees its weights as matrices, given their extents and strides.
type Arrange<'a> = &'a dyn Fn(&[usize], &[isize]) -> Result<(WeightLayout, WeightView), Error>;

/// The left operand, as the rows of a product.
struct Rows {
    source: RowSource,
    in_slice: usize,
    slices: Slices,
}

/// What both kernels know once they are linked.
#[derive(Debug)]
struct Linked {
    lhs_flip: u8,
    weight_flip: u8,
    packed: Option<Arc<PackedWeights>>,
}

impl Linked {
    /// `weights` are the extents and the strides of those, if all are known.
    fn new(
        linker: &mut Linker,
        weights: Option<(Vec<usize>, Vec<isize>)>,
        settings: &[i64],
        arrange: Arrange,
    ) -> Self {
        let Description { inputs, .. } = linker.description();
        let lhs_flip = if inputs[LHS].element == ElementType::I8 { TOP_BIT } else { 0 };
        let weight_flip = if inputs[WEIGHTS].element == ElementType::U8 { TOP_BIT } else { 0 };
        let packed = weights.and_then(|(extents, strides)| {
            let pack = |bytes: &[u8]| {
                let first = first_element(bytes, &extents, &strides, 1)?;
                let (layout, view) = arrange(&extents, &strides)?;
                // SAFETY: `bytes` holds the view.
                Ok(Arc::new(unsafe { PackedWeights::new(&layout, first, &view, weight_flip)? }))
            };
            let restore = |parts: &[Bytes]| {
                let (layout, _) = arrange(&extents, &strides)?;
                PackedWeights::restore(&layout, parts)
            };
            linker.pack(WEIGHTS, (&extents, &strides), settings, pack, restore)
        });
        Self { lhs_flip, weight_flip, packed }
    }

    /// Plans the product of some rows, which span `lhs` of their input, with the weights.
    fn plan(
        &self,
        sizes: &Sizes,
        lhs: Range<isize>,
        Rows { source, in_slice: rows, slices }: Rows,
        (layout, view): (WeightLayout, WeightView),
    ) -> Result<IntegerProduct, Error> {
        let span_of = |input| span(sizes.extents(input), sizes.strides(input), 1);
        let (weights, weight_span) = match &self.packed {
            Some(packed) => (WeightSource::Packed(packed.clone()), 0..0),
            None => (WeightSource::Strided(view), span_of(WEIGHTS)?),
        };
        let inputs = [lhs, weight_span, span_of(WEIGHT_ZEROS)?].into_iter().collect();
        let operands = Operands {
            source,
            rows,
            slices,
            layout,
            weights,
            lhs_flip: self.lhs_flip,
            weight_flip: self.weight_flip,
            zero_count: sizes.extents(WEIGHT_ZEROS)[0],
            zero_step: sizes.strides(WEIGHT_ZEROS)[0],
        };
        IntegerProduct::new(operands, Needs { inputs, ..Needs::default() })
    }
}

#[derive(Debug)]
pub(crate) struct IntegerMatMul(Linked);

impl Kernel for IntegerMatMul {
    type Plan = IntegerProduct;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let weights = linker.description().inputs[WEIGHTS].distinct_matrices().static_view();
        Ok(Self(Linked::new(linker, weights, &[], &arrange_matrices)))
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<IntegerProduct, Error> {
        let (&depth, row_extents) = sizes.extents(LHS).split_last().expect("it is verified");
        let (&column_step, row_steps) = sizes.strides(LHS).split_last().expect("it is verified");
        let lhs = span(sizes.extents(LHS), sizes.strides(LHS), 1)?;
        let source = RowSource::Matrix {
            rows: OffsetMap::new(row_extents.iter().copied().zip(row_steps.iter().copied())),
            column_step,
            columns: depth,
        };

        // Inner batch axes along which the weights do not change only add to a slice's rows.
        let batch = &row_extents[..row_extents.len() - 1];
        let strides = sizes.strides(WEIGHTS);
        let changes = |axis: usize| batch[axis] > 1 && strides[axis] != 0;
        let slice_axes = (0..batch.len()).rfind(|&axis| changes(axis)).map_or(0, |axis| axis + 1);
        let (slice_extents, within_slice) = row_extents.split_at(slice_axes);
        // A step along an axis passes all the distinct matrices of the axes after it.
        let matrix_step = |axis: usize| {
            let inner = (axis + 1..slice_axes).filter(|&inner| changes(inner));
            if changes(axis) { inner.map(|inner| batch[inner] as isize).product() } else { 0 }
        };
        let slices = Slices::Rows {
            count: checked_size(slice_extents.iter().copied())?,
            matrices: OffsetMap::new((0..slice_axes).map(|axis| (batch[axis], matrix_step(axis)))),
        };
        let rows = checked_size(within_slice.iter().copied())?;
        let weights = arrange_matrices(sizes.extents(WEIGHTS), strides)?;
        self.0.plan(sizes, lhs, Rows { source, in_slice: rows, slices }, weights)
    }
}

/// `[batch.., k, n]` as its distinct matrices.
fn arrange_matrices(
    extents: &[usize],
    strides: &[isize],
) -> Result<(WeightLayout, WeightView), Error> {
    let (batch, &[inputs, columns]) = extents.split_last_chunk().expect("it is verified");
    let (batch_steps, &[input_step, column_step]) =
        strides.split_last_chunk().expect("it is verified");
    let axes = batch.iter().copied().zip(batch_steps.iter().copied());
    let distinct = axes.filter(|&(_, step)| step != 0);
    let matrices = checked_size(distinct.clone().map(|(extent, _)| extent))?;
    let layout = WeightLayout::new(matrices, [1, inputs, columns], false)?;
    let matrices = OffsetMap::new(distinct);
    Ok((layout, WeightView { matrices, taps: OffsetMap::new([]), input_step, column_step }))
}

#[derive(Debug)]
pub(crate) struct IntegerConv {
    linked: Linked,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    groups: usize,
    /// Whether the windows along the last axis are close enough for the depthwise form.
    is_compact: bool,
}

impl Kernel for IntegerConv {
    type Plan = IntegerProduct;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let call = linker.description();
        let strides = call.numbers("strides")?;
        let dilations = call.numbers("dilations")?;
        let groups = call.numbers("groups")?[0];
        let is_compact = strides.last().max(dilations.last()) <= Some(&MAX_DEPTHWISE_STEP);
        let arrange = |extents: &[usize], strides: &[isize]| {
            arrange_filter(extents, strides, groups, is_compact)
        };
        let weights = call.inputs[WEIGHTS].static_view();
        let linked = Linked::new(linker, weights, &[groups as i64, is_compact.into()], &arrange);
        Ok(Self { linked, strides, dilations, groups, is_compact })
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<IntegerProduct, Error> {
        let weights = arrange_filter(
            sizes.extents(WEIGHTS),
            sizes.strides(WEIGHTS),
            self.groups,
            self.is_compact,
        )?;
        let layout = &weights.0;
        let (&channels, _) = sizes.extents(LHS).split_last().expect("it is verified");
        let (_, pixels) = sizes.destination().split_last().expect("it is verified");
        let axes = self.window_axes(sizes)?;
        let windows = Windows {
            taps: checked_size(axes.iter().map(|axis| axis.kernel))?,
            axes,
            channels,
            inputs: channels / layout.matrices,
        };
        checked_size([windows.taps, windows.inputs])?;

        let lhs = 0..checked_size(sizes.extents(LHS).iter().copied())? as isize;
        let rows = checked_size(pixels.iter().copied())?;
        self.linked.plan(sizes, lhs, rows_of(windows, rows, layout), weights)
    }
}

impl IntegerConv {
    fn window_axes(&self, sizes: &Sizes) -> Result<ArrayVec<WindowAxis, MAX_RANK>, Error> {
        let mut axes = ArrayVec::new();
        for (index, &low) in sizes.indices().iter().enumerate() {
            let axis = WindowAxis {
                input: sizes.extents(LHS)[index + 1],
                output: sizes.destination()[index + 1],
                kernel: sizes.extents(WEIGHTS)[index],
                stride: self.strides[index],
                dilation: self.dilations[index],
                low,
            };
            // With these in range, no position along the axis overflows.
            checked_size([axis.output, axis.stride])?;
            checked_size([axis.kernel, axis.dilation])?;
            checked_size([low.unsigned_abs()])?;
            axes.try_push(axis)
                .map_err(|_| Error::Invalid("a convolution may have at most seven spatial axes"))?;
        }
        Ok(axes)
    }
}

/// The rows of a convolution with so many output pixels.
fn rows_of(windows: Windows, pixels: usize, layout: &WeightLayout) -> Rows {
    if layout.is_depthwise {
        let line = windows.last_axis().output;
        let slices = Slices::Rows { count: pixels / line, matrices: OffsetMap::new([]) };
        return Rows { source: RowSource::Lines(windows), in_slice: line, slices };
    }
    let is_pointwise = |axis: &WindowAxis| {
        axis.input == axis.output && axis.kernel == 1 && axis.stride == 1 && axis.low == 0
    };
    let source = if layout.matrices == 1 && windows.axes.iter().all(is_pointwise) {
        let rows = OffsetMap::new([(pixels, windows.channels as isize)]);
        RowSource::Matrix { rows, column_step: 1, columns: windows.channels }
    } else {
        RowSource::Windows(windows)
    };
    Rows { source, in_slice: pixels, slices: Slices::Groups { count: layout.matrices } }
}

/// `[kernel.., inputs, outputs]` as a matrix for each group, or as one if it is depthwise.
fn arrange_filter(
    extents: &[usize],
    strides: &[isize],
    groups: usize,
    is_compact: bool,
) -> Result<(WeightLayout, WeightView), Error> {
    let (kernel, &[inputs, outputs]) = extents.split_last_chunk().expect("it is verified");
    let (tap_steps, &[input_step, column_step]) =
        strides.split_last_chunk().expect("it is verified");
    if !outputs.is_multiple_of(groups) {
        return Err(Error::Invalid("the number of groups must divide the numbers of channels"));
    }
    let is_depthwise = groups > 1 && inputs == 1 && outputs == groups && is_compact;
    let matrices = if is_depthwise { 1 } else { groups };
    let columns = outputs / matrices;
    let taps = checked_size(kernel.iter().copied())?;
    let layout = WeightLayout::new(matrices, [taps, inputs, columns], is_depthwise)?;
    let view = WeightView {
        matrices: OffsetMap::new([(matrices, column_step.wrapping_mul(columns as isize))]),
        taps: OffsetMap::new(kernel.iter().copied().zip(tap_steps.iter().copied())),
        input_step,
        column_step,
    };
    Ok((layout, view))
}
