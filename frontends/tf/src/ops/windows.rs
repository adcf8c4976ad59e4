//! Sliding windows: their attributes, pooling, and the other ops that look at patches.

use tenon_ir::build::compose::Window;

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("MaxPool", max_pool).returns("T=f32"),
        op("MaxPoolV2", max_pool).returns("T=f32"),
        op("MaxPool3D", max_pool),
        multi("MaxPoolWithArgmax", "output:T argmax:Targmax=i64", max_pool_with_positions),
        op("AvgPool", average_pool),
        op("AvgPool3D", average_pool),
        op("ExtractImagePatches", extract_patches),
        op("ExtractVolumePatches", extract_patches),
        op("Dilation2D", dilate).rounded_once(),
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
        let mut geometry = Self { channels: channel_axis(node, rank)?, strides: vec![], dilations: vec![], rank };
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

    /// The spatial part of a list that has one number per axis, 1 by default. `MaxPoolV2` takes its lists as operands.
    fn setting(&self, node: &Node, name: &str) -> Result<Vec<usize>> {
        let operand = ["ksize", "strides"].iter().position(|&fed| fed == name).filter(|_| node.operands().len() == 3);
        let values = match (node.optional_attr::<Vec<i64>>(name)?, operand) {
            (Some(values), _) if !values.is_empty() => values,
            (None, Some(position)) => node.operand(position + 1)?.ints()?,
            _ => vec![1; self.rank],
        };
        let are_positive = values.iter().all(|&value| value > 0);
        ensure!(
            values.len() == self.rank && are_positive,
            "{name} must be {} positive numbers, not {values:?}",
            self.rank
        );
        if values[0] != 1 || values[self.channels] != 1 {
            return Err(Error::unsupported(format!(
                "{name} other than 1 on the batch or the channels are not supported"
            )));
        }
        Ok(self.spatial(&values).iter().map(|&value| value as usize).collect())
    }

    /// Windows of these sizes over a tensor of this shape, padded as the attribute `padding` says.
    pub fn windows<'b>(&self, node: &Node<'b>, shape: &[Val<'b>], sizes: &[Val<'b>]) -> Result<Vec<Window<'b>>> {
        let (b, padding) = (node.builder(), node.attr("padding")?);
        let explicit = b.indices(&node.attr_or("explicit_paddings", Vec::new())?);
        let window = |(axis, (&extent, &size)): (usize, (&Val<'b>, &Val<'b>))| {
            let (stride, dilation) = (self.strides[axis], self.dilations[axis]);
            let window = match (padding, explicit.chunks_exact(2).nth(self.first_axis() + axis)) {
                ("SAME", _) => return Ok(Window::same(extent, size, stride, dilation, false)),
                ("VALID", _) => Window::valid(size, stride, dilation),
                ("EXPLICIT", Some(&[low, high])) => Window { low, high, ..Window::valid(size, stride, dilation) },
                _ => return Err(Error::invalid(format!("cannot pad by {padding:?}"))),
            };
            let (padded, span) = (extent + window.low + window.high, window.span());
            let fits = (padded - span + stride).greater(span.like(stride) * -1);
            b.check(fits, "a window of {} is larger than an extent of {}", &[span, padded]).map(|()| window)
        };
        self.spatial(shape).iter().zip(sizes).enumerate().map(window).collect()
    }
}

/// The first spatial axis of operand 0, and the windows that the attribute `sizes` describes.
fn sliding<'b>(node: &Node<'b>, sizes: &str) -> Result<(usize, Vec<Window<'b>>)> {
    let (b, shape) = (node.builder(), node.operand(0)?.dims()?);
    let geometry = Geometry::of(node, shape.len(), "rates")?;
    let sizes: Vec<_> = geometry.setting(node, sizes)?.into_iter().map(|size| b.index(size as i64)).collect();
    Ok((geometry.first_axis(), geometry.windows(node, &shape, &sizes)?))
}

fn max_pool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (first_axis, windows) = sliding(node, "ksize")?;
    Ok(node.operand(0)?.pool(Elementwise::Max, first_axis, &windows))
}

fn average_pool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (first_axis, windows) = sliding(node, "ksize")?;
    Ok(node.operand(0)?.average_pool(first_axis, &windows))
}

/// Also the row-major position of each window's first maximum, within its image unless the batch is to count.
fn max_pool_with_positions<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (b, x, (_, windows)) = (node.builder(), node.operand(0)?, sliding(node, "ksize")?);
    let mut counted = dims_of::<4>(x)?;
    if !node.attr_or("include_batch_in_index", false)? {
        counted[0] = b.index(1);
    }
    let (maxima, positions) = (max_pool(node)?, b.iota(b.product(&counted)).reshape(&counted));
    let is_maximum = x.patches(1, &windows, 0).equal(maxima.unsqueeze(&[2, 4]));
    let candidates = is_maximum.select(positions.patches(1, &windows, i64::MAX), i64::MAX);
    Ok(vec![maxima, candidates.reduce(Elementwise::Min, &[2, 4], false).cast(result_element(node, "Targmax", 1)?)])
}

fn extract_patches<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (x, (_, windows)) = (node.operand(0)?, sliding(node, "ksizes")?);
    let rank = windows.len();
    let (counts, taps) = ((1..=rank).map(|axis| 2 * axis - 1), (1..=rank).map(|axis| 2 * axis));
    let order: Vec<_> = [0].into_iter().chain(counts).chain(taps).chain([2 * rank + 1]).collect();
    let patches = x.patches(1, &windows, 0).transpose(&order);
    let extents = patches.dims()?;
    Ok(patches.reshape(&[&extents[..=rank], &[node.builder().product(&extents[rank + 1..])]].concat()))
}

/// Greyscale dilation: the greatest sum of an element and the filter's.
fn dilate<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, filter] = node.first()?;
    let (shape, [height, width, channels]) = (dims_of::<4>(x)?, dims_of(filter)?);
    check_shapes(&[channels], &shape[3..], "the channels of the filter and the input")?;
    let windows = Geometry::of(node, 4, "rates")?.windows(node, &shape, &[height, width])?;
    let is_inside = node.builder().boolean(true).broadcast(&shape[1..3]).patches(0, &windows, false).unsqueeze(&[4]);
    let sums = x.patches(1, &windows, 0) + filter.unsqueeze(&[1]);
    Ok(is_inside.select(sums, finite_range(x.element()?).0).reduce(Elementwise::Max, &[2, 4], false))
}
