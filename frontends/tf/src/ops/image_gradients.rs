//! The ops that the gradient of a convolutional network adds to a graph. Saliency maps and
//! adversarial inputs need them when a model is served.

use Elementwise::Add;
use tenon_frontend_common::compose::{
    NO_POSITION, Padding, Pooling, Window, flat_positions, scatter_flat, window_winners,
};
use tenon_frontend_common::operands::other_axes;

use super::normalization::nearby_sums;
use super::prelude::*;
use super::resizing::{ALIGN_CORNERS, grids_between, nearest_pixels};
use super::shapes::mirror_border;
use super::windows::{Geometry, sliding_over};

pub(super) fn rows() -> Vec<Row> {
    let normalised = "x_backprop:T scale_backprop:T offset_backprop:T reserve_space_3:T \
                      reserve_space_4:T";
    let normalised_v2 = "x_backprop:T scale_backprop:U offset_backprop:U reserve_space_3:U \
                         reserve_space_4:U";
    let normalised_v3 = "x_backprop:T scale_backprop:U offset_backprop:U reserve_space_4:U \
                         reserve_space_5:U";
    vec![
        op("MaxPoolGrad", max_pool).returns("T=f32").lacks(&["rates"]),
        op("MaxPoolGradV2", max_pool).returns("T=f32").lacks(&["rates", "ksize", "strides"]),
        op("MaxPool3DGrad", max_pool_3d).returns("T=f32").lacks(&["rates"]),
        op("AvgPoolGrad", average_pool).in_compute_type().lacks(&["rates"]),
        op("AvgPool3DGrad", average_pool).in_compute_type().lacks(&["rates"]),
        op("Conv2DBackpropFilter", |node| filter(node, false)),
        op("Conv3DBackpropFilterV2", |node| filter(node, false)),
        op("DepthwiseConv2dNativeBackpropFilter", |node| filter(node, true)),
        multi("FusedBatchNormGrad", normalised, batch_norm),
        multi("FusedBatchNormGradV2", normalised_v2, batch_norm),
        multi("FusedBatchNormGradV3", normalised_v3, batch_norm),
        op("LRNGrad", local_response).returns("T=f32").in_compute_type(),
        op("MirrorPadGrad", mirror_pad),
        op("ResizeNearestNeighborGrad", resize_nearest),
        op("ResizeBilinearGrad", resize_bilinear),
    ]
}

/// The axes that hold the taps, in the patches of windows over the axes from `first` on.
fn tap_axes(first: usize, windows: &[Window]) -> Vec<usize> {
    (0..windows.len()).map(|offset| first + 2 * offset + 1).collect()
}

/// Each gradient goes to the first maximum of its window.
fn max_pool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, _, dy] = node.first()?;
    let (first, windows) = sliding_over(node, &x.dims()?, "ksize")?;
    let patches = flat_positions(x)?.patches(first, &windows, NO_POSITION);
    let winners =
        window_winners(x, patches, &tap_axes(first, &windows), |best, next| Ok(!best.less(next)))?;
    check_shapes(&winners.dims()?, &dy.dims()?, "the windows and the gradient")?;
    scatter_flat(dy.like(0).broadcast(&x.dims()?), winners, dy, Add)
}

/// Each gradient goes whole to every element of its window that is the maximum, or nearly so.
fn max_pool_3d<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    const TOLERANCE: f64 = 1e-5;
    let [x, y, dy] = node.first()?;
    let (first, windows) = sliding_over(node, &x.dims()?, "ksize")?;
    let taps = tap_axes(first, &windows);
    let is_maximum = (x.patches(first, &windows, 0) - y.unsqueeze(&taps)).abs().less(TOLERANCE);
    let shares = is_maximum.select(dy.unsqueeze(&taps), 0);
    let patches = flat_positions(x)?.patches(first, &windows, NO_POSITION);
    scatter_flat(dy.like(0).broadcast(&x.dims()?), patches, shares, Add)
}

/// Each gradient is shared among the elements of its window.
fn average_pool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [shape, dy] = node.first()?;
    let shape = shape.unpack_counted(dy.rank()?, "extents")?;
    let (first, windows) = sliding_over(node, &shape, "ksize")?;
    let zeros = dy.like(0).broadcast(&shape);
    let counts = zeros.full_like(1).pool(Add, first, &windows);
    check_shapes(&counts.dims()?, &dy.dims()?, "the windows and the gradient")?;
    let patches = flat_positions(zeros)?.patches(first, &windows, NO_POSITION);
    let shares = (dy / counts).unsqueeze(&tap_axes(first, &windows)).broadcast(&patches.dims()?);
    scatter_flat(zeros, patches, shares, Add)
}

/// The product of the input's patches with the gradient, for each group of channels.
fn filter<'b>(node: &Node<'b>, is_depthwise: bool) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, shape, dy] = node.first()?;
    ensure!(x.rank()? > 2, "expected images, found {}", x.ty());
    let rank = x.rank()? - 2;
    let shape = shape.unpack_counted(rank + 2, "filter extents")?;
    let geometry = Geometry::of(node, rank + 2, "dilations")?;
    let windows = geometry.windows(node, &x.dims()?, &shape[..rank])?;
    let [x, dy] = [x, dy].map(|images| images.move_axis(geometry.channels, rank + 1));

    let patches = x.patches(1, &windows, 0);
    let taps = tap_axes(1, &windows);
    let places = other_axes(2 * rank + 1, &[&taps]);
    let place_extents: Vec<_> = places.iter().map(|&axis| patches.dim(axis)).collect();
    check_shapes(&place_extents, &dy.dims()?[..=rank], "the windows and the gradient")?;
    let (inputs, groups, outputs) = if is_depthwise {
        (b.index(1), shape[rank], shape[rank + 1])
    } else {
        let groups = x.dim(rank + 1) / shape[rank].max(1);
        (shape[rank], groups, shape[rank + 1] / groups.max(1))
    };
    let place_count = b.product(&place_extents);
    let tap_count = b.product(&shape[..rank]);
    let rows = patches
        .transpose(&[&places[..], &taps, &[2 * rank + 1]].concat())
        .reshape(&[place_count, tap_count, groups, inputs])
        .transpose(&[2, 1, 3, 0])
        .reshape(&[groups, tap_count * inputs, place_count]);
    let gradients = dy.reshape(&[place_count, groups, outputs]).transpose(&[1, 0, 2]);
    Ok(rows.matmul(gradients).transpose(&[1, 0, 2]).reshape(&shape))
}

/// Operands 3 and 4 are the mean and the variance that the forward op used.
fn batch_norm<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [given, x, scale, mean, variance] = node.first()?;
    check_shapes(&given.dims()?, &x.dims()?, "the input and the gradient")?;
    let dy = given.promoted();
    let channels = channel_axis(node, x.rank()?)?;
    let others = other_axes(x.rank()?, &[&[channels]]);
    let spread = |vector| per_channel(vector, x, channels);
    let precision = 1.0 / (spread(variance)? + node.attr_or("epsilon", 1e-4)?).sqrt();
    let normalised = (x.promoted() - spread(mean)?) * precision;
    let mut inner = dy;
    if node.attr_or("is_training", true)? {
        // The statistics depend on the input too.
        inner = dy - dy.mean(&others, true) - normalised * (dy * normalised).mean(&others, true);
    }
    let dx = (inner * spread(scale)? * precision).cast(given.element()?);
    let unused = dy.like(0).broadcast(&[node.builder().index(0)]);
    Ok(vec![dx, (dy * normalised).sum(&others, false), dy.sum(&others, false), unused, unused])
}

/// Each input scales its own output, and is also part of the norms of its neighbours.
fn local_response<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [dy, x, y] = node.first()?;
    let alpha = node.attr_or("alpha", 1.0)?;
    let beta = node.attr_or("beta", 0.5)?;
    let norm = nearby_sums(node, x * x)? * alpha + node.attr_or("bias", 1.0)?;
    Ok(dy * norm.pow(-beta) - x * nearby_sums(node, dy * y / norm)? * (2.0 * alpha * beta))
}

/// Adds each slice of `dy` along an axis to its own position in an axis of `extent`. This is the
/// gradient of a `take`.
fn add_at<'b>(dy: Val<'b>, axis: usize, positions: Val<'b>, extent: Val<'b>) -> Result<Val<'b>> {
    let mut shape = dy.dims()?;
    shape[axis] = extent;
    let positions = positions.along(axis, shape.len());
    Ok(dy.like(0).broadcast(&shape).put_along(axis, positions, dy, false, Some(Add)))
}

fn mirror_pad<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [mut dy, amounts] = node.first()?;
    let amounts = pairs(amounts)?;
    ensure!(amounts.len() == dy.rank()?, "has {} pairs of paddings for {}", amounts.len(), dy.ty());
    for (axis, (low, high)) in amounts.into_iter().enumerate() {
        let extent = dy.dim(axis) - low - high;
        let sources = node.builder().iota(extent).pad_from(mirror_border(node)?, &[(low, high)]);
        dy = add_at(dy, axis, sources, extent)?;
    }
    Ok(dy)
}

fn resize_nearest<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [mut dy, size] = node.first()?;
    let [_, height, width, _] = dims_of(dy, "the gradient")?;
    let size = indices_of::<2>(size)?;
    for (grid, axis) in grids_between(node, ALIGN_CORNERS, size, [height, width])?.iter().zip(1..) {
        dy = add_at(dy, axis, nearest_pixels(grid, size[axis - 1]), size[axis - 1])?;
    }
    Ok(dy)
}

fn resize_bilinear<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [mut dy, x] = node.first()?;
    let [_, height, width, _] = dims_of(dy, "the gradient")?;
    let [_, rows, columns, _] = dims_of(x, "the image")?;
    for (grid, axis) in
        grids_between(node, ALIGN_CORNERS, [rows, columns], [height, width])?.iter().zip(1..)
    {
        let at = grid.coordinates();
        let extent = x.dim(axis);
        let pixels = |whole: Val<'b>| whole.cast(ElementType::I64).clamp(0, extent - 1);
        let share = (at - at.floor()).along(axis, 4);
        dy = add_at(dy * (1.0 - share), axis, pixels(at.floor()), extent)?
            + add_at(dy * share, axis, pixels(at.ceil()), extent)?;
    }
    Ok(dy.cast(x.element()?))
}
