//! Rules for matrix products and convolutions.

use super::{Outcome, guards};
use crate::builder::{Result, Val};
use crate::{Axes, ElementType, Elementwise, ensure};

/// A stride, dilation or group count above this is refused, so that arithmetic on them cannot
/// overflow.
const MAX_SETTING: usize = 1 << 24;

fn product_element(a: Val, b: Val) -> Result<ElementType> {
    let element = guards::same_element(a, b)?;
    ensure!(
        Elementwise::Mul.accepts(element),
        "cannot multiply {element} elements"
    );
    Ok(element)
}

pub(super) fn matmul<'b>(left: Val<'b>, right: Val<'b>) -> Result<Outcome<'b>> {
    let element = product_element(left, right)?;
    let left_extents = left.dims()?;
    let right_extents = right.dims()?;
    ensure!(
        left_extents.len().min(right_extents.len()) >= 2,
        "cannot multiply {} by {}",
        left.ty(),
        right.ty()
    );
    let (left_batch, left_matrix) = left_extents.split_at(left_extents.len() - 2);
    let (right_batch, right_matrix) = right_extents.split_at(right_extents.len() - 2);
    let mut extents =
        guards::same_extents(left_batch, right_batch, "the batches of a matrix product")?;
    guards::same_extents(
        &left_matrix[1..],
        &right_matrix[..1],
        "the inner dimensions of a matrix product",
    )?;
    extents.extend([left_matrix[0], right_matrix[1]]);
    guards::is_shape(&extents)?;
    Ok(Outcome::Tensor(element, extents))
}

/// Checks what both convolutions require, and gives the number of spatial axes.
fn spatial_rank(x: Val, w: Val, pairs: &[Val], steps: [&Axes; 2], groups: usize) -> Result<usize> {
    ensure!(
        x.rank()? >= 3 && w.rank()? == x.rank()?,
        "cannot convolve {} with {}",
        x.ty(),
        w.ty()
    );
    let rank = x.rank()? - 2;
    ensure!(
        steps.iter().all(|steps| steps.len() == rank) && pairs.len() == 2 * rank,
        "the settings do not fit {rank} spatial axes"
    );
    let is_allowed = |setting: &usize| (1..=MAX_SETTING).contains(setting);
    let settings_are_allowed = steps.into_iter().flatten().chain([&groups]).all(is_allowed);
    ensure!(
        settings_are_allowed,
        "strides, dilations and groups must be from 1 to {MAX_SETTING}"
    );
    for (window, &dilation) in w.dims()?.into_iter().zip(steps[1]) {
        x.builder()
            .check(window.greater(0), "the convolution's window is empty", &[])?;
        guards::scaled_size(
            window,
            window.like(dilation),
            "the convolution's dilated window",
        )?;
    }
    Ok(rank)
}

pub(super) fn conv<'b>(
    x: Val<'b>,
    w: Val<'b>,
    pads: &[Val<'b>],
    steps: [&Axes; 2],
    groups: usize,
) -> Result<Outcome<'b>> {
    let element = product_element(x, w)?;
    let rank = spatial_rank(x, w, pads, steps, groups)?;
    guards::are_sizes(pads, "an amount of padding")?;
    let b = x.builder();
    let channels = x.dim(rank + 1);
    let filters = w.dim(rank + 1);
    let message = "the input has {} channels, but the weights are for {}";
    let expected =
        guards::scaled_size(w.dim(rank), channels.like(groups), "the number of channels")?;
    b.check(channels.equal(expected), message, &[channels, expected])?;
    b.check(
        (filters % groups).equal(0),
        "{} filters do not divide into the groups",
        &[filters],
    )?;
    let output = |axis: usize| {
        let padded = x.dim(axis + 1) + pads[2 * axis] + pads[2 * axis + 1];
        padded.window_count(w.dim(axis), steps[0][axis], steps[1][axis])
    };
    let extents: Vec<_> = [x.dim(0)]
        .into_iter()
        .chain((0..rank).map(output))
        .chain([filters])
        .collect();
    guards::are_sizes(&extents, "an extent of the output")?;
    guards::is_shape(&extents)?;
    Ok(Outcome::Tensor(element, extents))
}

pub(super) fn conv_transpose<'b>(
    x: Val<'b>,
    w: Val<'b>,
    placement: &[Val<'b>],
    steps: [&Axes; 2],
    groups: usize,
) -> Result<Outcome<'b>> {
    let element = product_element(x, w)?;
    let rank = spatial_rank(x, w, placement, steps, groups)?;
    guards::are_indices(placement)?;
    let b = x.builder();
    let channels = x.dim(rank + 1);
    let mut extents = vec![x.dim(0)];
    for pair in placement.chunks(2) {
        guards::are_sizes(&[pair[0].max(0), -pair[0].min(0)], "an amount of padding")?;
        guards::are_sizes(&pair[1..], "an extent of the output")?;
        extents.push(pair[1]);
    }
    b.check(
        channels.equal(w.dim(rank)),
        "the input has {} channels, but the weights are for {}",
        &[channels, w.dim(rank)],
    )?;
    b.check(
        (channels % groups).equal(0),
        "{} channels do not divide into the groups",
        &[channels],
    )?;
    extents.push(guards::scaled_size(
        w.dim(rank + 1),
        channels.like(groups),
        "the number of filters",
    )?);
    guards::is_shape(&extents)?;
    Ok(Outcome::Tensor(element, extents))
}
