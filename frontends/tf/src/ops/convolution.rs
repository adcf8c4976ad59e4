//! Convolutions and their transposes.

use tenon_frontend_common::compose::Window;

use super::prelude::*;
use super::resizing::bilinear;
use super::shapes::mirror_pad;
use super::windows::Geometry;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("Conv", grouped),
        op("Conv2D", grouped).lacks(&["groups", "batch_dims"]),
        op("Conv3D", grouped).lacks(&["groups", "batch_dims"]),
        op("FusedPadConv2D", |node| convolve_mirrored(node, node.first()?))
            .lacks(&["data_format", "dilations"]),
        op("FusedResizeAndPadConv2D", convolve_resized).lacks(&[
            "data_format",
            "dilations",
            "half_pixel_centers",
        ]),
        op("DepthwiseConv2dNative", depthwise),
        op("Conv2DBackpropInput", grouped_transpose),
        op("Conv3DBackpropInputV2", grouped_transpose),
        op("DepthwiseConv2dNativeBackpropInput", depthwise_transpose),
    ]
}

/// The input's channels divided by the filter's. Unless both are known there is one group, which
/// `core.conv` checks.
fn group_count(channels: Val, per_group: Val) -> usize {
    channels
        .as_int()
        .zip(per_group.as_int())
        .and_then(|(all, each)| all.checked_div(each))
        .unwrap_or(1)
        .max(1) as usize
}

/// The number of spatial axes.
fn spatial_rank(x: Val, filter: Val) -> Result<usize> {
    ensure!(
        x.rank()? > 2 && x.rank()? == filter.rank()?,
        "cannot convolve {} with {}",
        x.ty(),
        filter.ty()
    );
    Ok(x.rank()? - 2)
}

fn grouped<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, filter] = node.first()?;
    let batch_rank: usize = node.attr_or("batch_dims", 1)?;
    if batch_rank == 1 {
        return convolve_groups(node, x, filter);
    }
    let extents = x.dims()?;
    ensure!(batch_rank <= extents.len(), "batch_dims {batch_rank} is out of range for {}", x.ty());
    let (batch, image) = extents.split_at(batch_rank);
    ensure!(image.len() + 1 == filter.rank()?, "cannot convolve {} with {}", x.ty(), filter.ty());
    let images = x.reshape(&[&[node.builder().product(batch)], image].concat());
    let y = convolve_groups(node, images, filter)?;
    Ok(y.reshape(&[batch, &y.dims()?[1..]].concat()))
}

fn convolve_groups<'b>(node: &Node<'b>, x: Val<'b>, filter: Val<'b>) -> Result<Val<'b>> {
    let rank = spatial_rank(x, filter)?;
    let groups = match node.attr_or("groups", 1)? {
        // The default says nothing, and `Conv2D` and `Conv3D` have no such attribute.
        1 => group_count(x.dim(channel_axis(node, rank + 2)?), filter.dim(rank)),
        groups => groups,
    };
    convolve(node, x, filter, groups)
}

/// What `optimize_for_inference` makes of a mirrored padding and a convolution.
fn convolve_mirrored<'b>(node: &Node<'b>, [x, amounts, filter]: [Val<'b>; 3]) -> Result<Val<'b>> {
    convolve(node, mirror_pad(node, [x, amounts])?, filter, 1)
}

/// What it makes of a bilinear resizing before those.
fn convolve_resized<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, _, amounts, filter] = node.first()?;
    let resized = bilinear(node, "resize_align_corners")?.cast(x.element()?);
    convolve_mirrored(node, [resized, amounts, filter])
}

/// The extents of a depthwise filter, whose number of channels must be known.
fn depthwise_extents(filter: Val) -> Result<([Val; 4], usize)> {
    let extents = dims_of::<4>(filter, "the filter")?;
    let channels = extents[2].as_int().ok_or(filter.needed(tenon_ir::DispatchKey::Shape))?;
    Ok((extents, channels as usize))
}

fn depthwise<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, filter] = node.first()?;
    let ([height, width, channels, multiplier], groups) = depthwise_extents(filter)?;
    convolve(
        node,
        x,
        filter.reshape(&[height, width, height.like(1), channels * multiplier]),
        groups,
    )
}

fn convolve<'b>(node: &Node<'b>, x: Val<'b>, filter: Val<'b>, groups: usize) -> Result<Val<'b>> {
    let rank = spatial_rank(x, filter)?;
    let geometry = Geometry::of(node, rank + 2, "dilations")?;
    let windows = geometry.windows(node, &x.dims()?, &filter.dims()?[..rank])?;
    let pads: Vec<_> = windows.iter().map(|window| (window.low, window.high)).collect();
    let x = x.move_axis(geometry.channels, rank + 1);
    Ok(x.conv(filter, &pads, &geometry.strides, &geometry.dilations, groups)
        .move_axis(rank + 1, geometry.channels))
}

fn grouped_transpose<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [_, filter, x] = node.first()?;
    let rank = spatial_rank(x, filter)?;
    convolve_transposed(node, filter.move_axis(rank + 1, rank), |channels| {
        group_count(channels, filter.dim(rank))
    })
}

fn depthwise_transpose<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let filter = node.operand(1)?;
    let ([height, width, channels, multiplier], groups) = depthwise_extents(filter)?;
    convolve_transposed(
        node,
        filter.reshape(&[height, width, channels * multiplier, height.like(1)]),
        |_| groups,
    )
}

/// The operands are the shape of the forward convolution's input, its filter, and a tensor like its
/// output.
fn convolve_transposed<'b>(
    node: &Node<'b>,
    filter: Val<'b>,
    groups: impl Fn(Val) -> usize,
) -> Result<Val<'b>> {
    let [shape, _, x] = node.first()?;
    let rank = spatial_rank(x, filter)?;
    let geometry = Geometry::of(node, rank + 2, "dilations")?;
    let mut shape = shape.unpack_indices()?;
    if shape.len() == rank {
        shape.insert(0, x.dim(0));
        shape.insert(geometry.channels, filter.dim(rank + 1));
    }
    ensure!(shape.len() == rank + 2, "the output shape has {} extents for {}", shape.len(), x.ty());
    let windows = geometry.windows(node, &shape, &filter.dims()?[..rank])?;
    let extents = geometry.spatial(&shape);
    let placed =
        |(window, &extent): (&Window<'b>, &Val<'b>)| (window.count(extent), (window.low, extent));
    let (counts, placement): (Vec<_>, Vec<_>) = windows.iter().zip(extents).map(placed).unzip();
    check_shapes(
        &counts,
        geometry.spatial(&x.dims()?),
        "the input and the convolution of the output",
    )?;

    let x = x.move_axis(geometry.channels, rank + 1);
    let groups = groups(shape[geometry.channels]);
    let y = x.conv_transpose(filter, &placement, &geometry.strides, &geometry.dilations, groups);
    let y = y.move_axis(rank + 1, geometry.channels);
    check_shapes(&y.dims()?, &shape, "the output and the one asked for").map(|()| y)
}
