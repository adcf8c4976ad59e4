//! Sliding windows: their attributes, pooling, and the other ops that look at patches.

use tenon_frontend_common::compose::{Pooling, Window};

use super::prelude::*;

/// TensorFlow holds sizes, strides, dilations and paddings to 32 bits, which keeps their products
/// from wrapping.
const MAX_SETTING: i64 = i32::MAX as i64;

/// Up to so many taps, a window's maximum is written out and not reduced.
const MAX_UNROLLED_TAPS: i64 = 25;

/// Among the axes of an image's patches, those within a window.
const TAPS: [usize; 2] = [2, 4];

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("MaxPool", max_pool).returns("T=f32").lacks(&["rates"]),
        op("MaxPoolV2", max_pool).returns("T=f32").lacks(&["rates", "ksize", "strides"]),
        op("MaxPool3D", max_pool_3d).lacks(&["rates"]),
        multi("MaxPoolWithArgmax", "output:T argmax:Targmax=i64", max_pool_with_positions)
            .lacks(&["rates", "data_format"]),
        op("AvgPool", average_pool).lacks(&["rates"]),
        op("AvgPool3D", average_pool).lacks(&["rates"]),
        op("ExtractImagePatches", extract_patches).lacks(&["data_format"]),
        op("ExtractVolumePatches", extract_patches).lacks(&["rates", "data_format"]),
        op("Dilation2D", dilate).in_compute_type().lacks(&["data_format"]),
    ]
}

/// Where a tensor's channels are, and how a window moves along each of its spatial axes.
pub(super) struct Geometry {
    pub channels: usize,
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    rank: usize,
}

impl Geometry {
    /// `dilations` is the name that the op has for them.
    pub fn of(node: &Node, rank: usize, dilations: &str) -> Result<Self> {
        let mut geometry =
            Self { channels: channel_axis(node, rank)?, strides: vec![], dilations: vec![], rank };
        geometry.strides = geometry.setting(node, "strides")?;
        geometry.dilations = geometry.setting(node, dilations)?;
        Ok(geometry)
    }

    fn first_axis(&self) -> usize {
        if self.channels == self.rank - 1 { 1 } else { 2 }
    }

    /// Of one item per axis, those of the spatial axes.
    pub fn spatial<'a, T>(&self, items: &'a [T]) -> &'a [T] {
        &items[self.first_axis()..][..self.rank - 2]
    }

    /// The spatial part of a list that has one number per axis, 1 by default.
    fn setting(&self, node: &Node, name: &str) -> Result<Vec<usize>> {
        let values = listed(node, name)?.unwrap_or_else(|| vec![1; self.rank]);
        let are_positive = values.iter().all(|value| (1..=MAX_SETTING).contains(value));
        ensure!(
            values.len() == self.rank && are_positive,
            "{name} must be {} positive 32-bit numbers, not {values:?}",
            self.rank
        );
        if values[0] != 1 || values[self.channels] != 1 {
            return Err(Error::unsupported(format!(
                "{name} other than 1 on the batch or the channels are not supported"
            )));
        }
        Ok(self.spatial(&values).iter().map(|&value| value as usize).collect())
    }

    /// A low and a high amount for each axis.
    fn explicit_paddings(&self, node: &Node) -> Result<Vec<i64>> {
        let amounts: Vec<i64> = node.attr("explicit_paddings")?;
        ensure!(
            amounts.len() == 2 * self.rank,
            "explicit_paddings must have {} amounts",
            2 * self.rank
        );
        let are_in_range = amounts.iter().all(|amount| (0..=MAX_SETTING).contains(amount));
        ensure!(
            are_in_range,
            "explicit_paddings must be non-negative 32-bit numbers, not {amounts:?}"
        );
        let is_unpadded = |axis: usize| amounts[2 * axis..][..2] == [0, 0];
        ensure!(
            is_unpadded(0) && is_unpadded(self.channels),
            "the batch and the channels cannot be padded"
        );
        Ok(amounts)
    }

    /// Windows of these sizes over a tensor of this shape, padded as the attribute `padding` says.
    pub fn windows<'b>(
        &self,
        node: &Node<'b>,
        shape: &[Val<'b>],
        sizes: &[Val<'b>],
    ) -> Result<Vec<Window<'b>>> {
        let b = node.builder();
        let padding = node.attr("padding")?;
        let explicit = match padding {
            "EXPLICIT" => b.indices(&self.explicit_paddings(node)?),
            _ => Vec::new(),
        };
        let window = |(axis, (&extent, &size)): (usize, (&Val<'b>, &Val<'b>))| {
            let stride = self.strides[axis];
            let dilation = self.dilations[axis];
            let window = match (padding, explicit.chunks_exact(2).nth(self.first_axis() + axis)) {
                ("SAME", _) => return Ok(Window::same(extent, size, stride, dilation, false)),
                ("VALID", _) => Window::valid(size, stride, dilation),
                ("EXPLICIT", Some(&[low, high])) => {
                    Window { low, high, ..Window::valid(size, stride, dilation) }
                }
                _ => return Err(Error::invalid(format!("cannot pad by {padding:?}"))),
            };
            let padded = extent + window.low + window.high;
            let span = window.span();
            let fits = (padded - span + stride).greater(span.like(stride) * -1);
            b.check(fits, "a window of {} is larger than an extent of {}", &[span, padded])
                .map(|()| window)
        };
        self.spatial(shape).iter().zip(sizes).enumerate().map(window).collect()
    }
}

/// The first spatial axis of operand 0, and the windows that the attribute `sizes` describes.
fn sliding<'b>(node: &Node<'b>, sizes: &str) -> Result<(usize, Vec<Window<'b>>)> {
    sliding_over(node, &node.operand(0)?.dims()?, sizes)
}

/// As [`sliding`], for a tensor of this shape.
pub(super) fn sliding_over<'b>(
    node: &Node<'b>,
    shape: &[Val<'b>],
    sizes: &str,
) -> Result<(usize, Vec<Window<'b>>)> {
    let b = node.builder();
    let geometry = Geometry::of(node, shape.len(), "rates")?;
    let sizes: Vec<_> =
        geometry.setting(node, sizes)?.into_iter().map(|size| b.index(size as i64)).collect();
    Ok((geometry.first_axis(), geometry.windows(node, shape, &sizes)?))
}

/// TensorFlow starts from the least finite value and moves on only to a greater one, which NaN
/// never is.
fn max_pool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let [_, _, _, _] = dims_of(x, "the input")?;
    if let Some(&[1, 1, 1, size @ 2..=MAX_SETTING]) = listed(node, "ksize")?.as_deref()
        && channel_axis(node, 4)? == 3
    {
        return max_across_channels(node, x, size);
    }
    let (first_axis, windows) = sliding(node, "ksize")?;
    if !x.element()?.is_float() {
        return Ok(x.pool(Elementwise::Max, first_axis, &windows));
    }
    let (least, _) = finite_range(x.element()?);
    let taps = x.patches(first_axis, &windows, least);
    let axes = [first_axis + 1, first_axis + 3];
    let (height, width) = match axes.map(|axis| taps.dim(axis).as_int()) {
        [Some(height), Some(width)] if height * width <= MAX_UNROLLED_TAPS => (height, width),
        _ => {
            return Ok(taps.greater(least).select(taps, least).reduce(
                Elementwise::Max,
                &axes,
                false,
            ));
        }
    };
    // One comparison per tap both skips NaN and finds the maximum.
    let mut greatest = x.like(least);
    for row in 0..height {
        for column in 0..width {
            let tap = taps.slice(axes[0], row, 1, 1).slice(axes[1], column, 1, 1).squeeze(&axes);
            greatest = tap.greater(greatest).select(tap, greatest);
        }
    }
    Ok(greatest)
}

fn max_pool_3d<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (first_axis, windows) = sliding(node, "ksize")?;
    Ok(node.operand(0)?.pool(Elementwise::Max, first_axis, &windows))
}

fn average_pool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (first_axis, windows) = sliding(node, "ksize")?;
    Ok(node.operand(0)?.average_pool(first_axis, &windows))
}

/// Also the row-major position of each window's first maximum, within its image unless the batch is
/// to count.
fn max_pool_with_positions<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let (_, windows) = sliding(node, "ksize")?;
    let mut counted = dims_of::<4>(x, "the input")?;
    if !node.attr_or("include_batch_in_index", false)? {
        counted[0] = b.index(1);
    }
    let positions = b.iota(b.product(&counted)).reshape(&counted).patches(1, &windows, i64::MAX);
    let first_position = |is_wanted: Val<'b>| {
        is_wanted.select(positions, i64::MAX).reduce(Elementwise::Min, &TAPS, false)
    };
    let worst = if x.element()?.is_float() {
        f64::NEG_INFINITY.into()
    } else {
        finite_range(x.element()?).0
    };
    let taps = x.patches(1, &windows, worst);
    let maxima = taps.is_nan().select(worst, taps).reduce(Elementwise::Max, &TAPS, false);
    let found = first_position(taps.equal(maxima.unsqueeze(&TAPS)));

    // The search starts from the first element and moves on only to a greater one, so it never
    // leaves a NaN there.
    let start = positions.reduce(Elementwise::Min, &TAPS, false);
    let starts_at_nan = first_position(taps.is_nan()).equal(start);
    let maxima =
        if x.element()?.is_float() { starts_at_nan.select(f64::NAN, maxima) } else { maxima };
    Ok(vec![maxima, starts_at_nan.select(start, found).cast(result_element(node, "Targmax", 1)?)])
}

fn extract_patches<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let (_, windows) = sliding(node, "ksizes")?;
    let rank = windows.len();
    let counts = (1..=rank).map(|axis| 2 * axis - 1);
    let taps = (1..=rank).map(|axis| 2 * axis);
    let order: Vec<_> = [0].into_iter().chain(counts).chain(taps).chain([2 * rank + 1]).collect();
    let patches = x.patches(1, &windows, 0).transpose(&order);
    let extents = patches.dims()?;
    Ok(patches
        .reshape(&[&extents[..=rank], &[node.builder().product(&extents[rank + 1..])]].concat()))
}

/// Greyscale dilation: the greatest sum of an element and the filter's, skipping NaN as
/// [`max_pool`] does.
fn dilate<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, filter] = node.first()?;
    let shape = dims_of::<4>(x, "the input")?;
    let [height, width, channels] = dims_of(filter, "the filter")?;
    check_shapes(&[channels], &shape[3..], "the channels of the filter and the input")?;
    let windows = Geometry::of(node, 4, "rates")?.windows(node, &shape, &[height, width])?;
    let is_inside = node
        .builder()
        .boolean(true)
        .broadcast(&shape[1..3])
        .patches(0, &windows, false)
        .unsqueeze(&[4]);
    let sums = x.patches(1, &windows, 0) + filter.unsqueeze(&[1]);
    let (least, _) = finite_range(x.element()?);
    Ok((is_inside & sums.greater(least)).select(sums, least).reduce(Elementwise::Max, &TAPS, false))
}

/// A list that has one number per axis. `MaxPoolV2` and its gradient take their lists as their last
/// operands.
fn listed(node: &Node, name: &str) -> Result<Option<Vec<i64>>> {
    let count = node.operands().len();
    let operand = ["ksize", "strides"].iter().position(|&fed| fed == name);
    match (node.optional_attr::<Vec<i64>>(name)?, operand.filter(|_| count >= 3)) {
        (None, Some(position)) => node.operand(count - 2 + position)?.ints().map(Some),
        (values, _) => Ok(values.filter(|values| !values.is_empty())),
    }
}

/// The maximum of each run of `size` channels.
fn max_across_channels<'b>(node: &Node<'b>, x: Val<'b>, size: i64) -> Result<Val<'b>> {
    let strides = listed(node, "strides")?;
    ensure!(strides == Some(vec![1, 1, 1, size]), "across channels, strides must equal ksize");
    let [batch, height, width, channels] = dims_of(x, "the input")?;
    let message = format!("{{}} channels cannot be pooled in runs of {size}");
    node.builder().check((channels % size).equal(0), &message, &[channels])?;
    let runs = x.reshape(&[batch, height, width, channels / size, channels.like(size)]);
    Ok(runs.reduce(Elementwise::Max, &[4], false))
}
