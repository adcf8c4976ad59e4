//! Matrix products and convolutions.

use super::guards;
use crate::builder::{Error, Result, Val, Vals};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Elementwise, Level, Op, ensure};

/// A stride, dilation or group count above this is refused, so that arithmetic on them cannot
/// overflow.
const MAX_SETTING: usize = 1 << 24;

const CHANNELS_DIFFER: &str = "the input has {} channels, but the weights are for {}";

/// The matrix product of each pair of a batch.
pub static MATMUL: Definition = Definition {
    name: "core.matmul",
    signature: "(a: [batch.., m, k], b: [batch.., k, n]) -> [batch.., m, n]",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(matmul),
};

fn matmul<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[left, right] = draft.exactly()?;
    let element = product_element(left, right)?;
    Ok(Outcome::Tensor(element, matmul_extents(left, right)?))
}

/// Checks that two batches of matrices can be multiplied, and gives the extents of their product.
pub(in crate::ops) fn matmul_extents<'b>(left: Val<'b>, right: Val<'b>) -> Result<Vals<'b>> {
    let b = left.builder();
    let left_extents = left.extents()?;
    let right_extents = right.extents()?;
    let not_matrices =
        || Error::invalid(format!("cannot multiply {} by {}", left.ty(), right.ty()));
    let (left_batch, &[rows, left_depth]) =
        left_extents.split_last_chunk().ok_or_else(not_matrices)?;
    let (right_batch, &[right_depth, columns]) =
        right_extents.split_last_chunk().ok_or_else(not_matrices)?;
    let mut extents =
        guards::same_extents(b, left_batch, right_batch, "the batches of a matrix product")?;
    guards::same_extents(
        b,
        &[left_depth],
        &[right_depth],
        "the inner dimensions of a matrix product",
    )?;
    extents.extend([rows, columns]);
    guards::is_shape(&extents)?;
    Ok(extents)
}

/// Cross-correlation of `x: [n, space.., c]` with `w: [window.., c / groups, m]`.
///
/// `x` is padded with zeros, by a pair of non-negative amounts per spatial axis. An output extent
/// is the number of windows that fit, which may be 0.
pub static CONV: Definition = Definition {
    name: "core.conv",
    signature: "(x, w, low, high, ..) -> [n, out.., m]",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(conv),
};

fn conv<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::Conv { strides, dilations, groups } = draft.op);
    let (&[x, w], pads) = draft.leading()?;
    let element = product_element(x, w)?;
    Ok(Outcome::Tensor(element, conv_extents(x, w, pads, strides, dilations, *groups)?))
}

/// Checks that `x` can be convolved with `w`, and gives the extents of the result.
pub(in crate::ops) fn conv_extents<'b>(
    x: Val<'b>,
    w: Val<'b>,
    pads: &[Val<'b>],
    strides: &[usize],
    dilations: &[usize],
    groups: usize,
) -> Result<Vals<'b>> {
    let b = x.builder();
    let rank = spatial_rank(x, w, pads, strides, dilations, groups)?;
    guards::are_sizes(pads, "an amount of padding")?;

    let channels = x.dim(rank + 1);
    let filters = w.dim(rank + 1);
    let expected =
        guards::scaled_size(w.dim(rank), channels.like(groups), "the number of channels")?;
    b.check(channels.equal(expected), CHANNELS_DIFFER, &[channels, expected])?;
    b.check((filters % groups).equal(0), "{} filters do not divide into the groups", &[filters])?;

    let mut extents = b.collect([x.dim(0)]);
    for (axis, sides) in pads.chunks(2).enumerate() {
        let padded = x.dim(axis + 1) + sides[0] + sides[1];
        extents.push(padded.window_count(w.dim(axis), strides[axis], dilations[axis]));
    }
    extents.push(filters);
    guards::are_sizes(&extents, "an extent of the output")?;
    guards::is_shape(&extents)?;
    Ok(extents)
}

/// The transposed convolution of `x: [n, space.., c]` with `w: [window.., c, m / groups]`.
///
/// Input position `i` and tap `k` add to output position `i * stride + k * dilation - low`, if
/// there is one. `low` may be negative.
pub static CONV_TRANSPOSE: Definition = Definition {
    name: "core.conv_transpose",
    signature: "(x, w, low, out, ..) -> [n, out.., m]",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(conv_transpose),
};

fn conv_transpose<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::ConvTranspose { strides, dilations, groups } = draft.op);
    let (&[x, w], placement) = draft.leading()?;
    let b = draft.builder;
    let element = product_element(x, w)?;
    let rank = spatial_rank(x, w, placement, strides, dilations, *groups)?;
    guards::are_indices(placement)?;

    let channels = x.dim(rank + 1);
    let mut extents = b.collect([x.dim(0)]);
    for &[low, extent] in placement.as_chunks().0 {
        guards::are_sizes(&[low.max(0), -low.min(0)], "an amount of padding")?;
        guards::are_sizes(&[extent], "an extent of the output")?;
        extents.push(extent);
    }
    let expected = w.dim(rank);
    b.check(channels.equal(expected), CHANNELS_DIFFER, &[channels, expected])?;
    b.check(
        (channels % *groups).equal(0),
        "{} channels do not divide into the groups",
        &[channels],
    )?;
    let filters =
        guards::scaled_size(w.dim(rank + 1), channels.like(*groups), "the number of filters")?;
    extents.push(filters);
    guards::is_shape(&extents)?;
    Ok(Outcome::Tensor(element, extents))
}

fn product_element(a: Val, b: Val) -> Result<ElementType> {
    let element = guards::same_element(a, b)?;
    can_multiply(element)?;
    Ok(element)
}

pub(crate) fn can_multiply(element: ElementType) -> Result<()> {
    ensure!(Elementwise::Mul.accepts(element), "cannot multiply {element} elements");
    Ok(())
}

/// Checks what both convolutions require, and gives the number of spatial axes. `pairs` are the
/// operands that follow the weights.
fn spatial_rank(
    x: Val,
    w: Val,
    pairs: &[Val],
    strides: &[usize],
    dilations: &[usize],
    groups: usize,
) -> Result<usize> {
    ensure!(x.rank()? >= 3 && w.rank()? == x.rank()?, "cannot convolve {} with {}", x.ty(), w.ty());
    let rank = x.rank()? - 2;
    ensure!(pairs.len() == 2 * rank, "the settings do not fit {rank} spatial axes");
    settings_fit(rank, strides, dilations, groups)?;
    for (window, &dilation) in w.extents()?.into_iter().zip(dilations) {
        x.builder().check(window.greater(0), "the convolution's window is empty", &[])?;
        guards::scaled_size(window, window.like(dilation), "the convolution's dilated window")?;
    }
    Ok(rank)
}

/// Requires the attributes of a convolution to suit `rank` spatial axes.
pub(crate) fn settings_fit(
    rank: usize,
    strides: &[usize],
    dilations: &[usize],
    groups: usize,
) -> Result<()> {
    let has_steps = strides.len() == rank && dilations.len() == rank;
    ensure!(has_steps, "the settings do not fit {rank} spatial axes");
    for setting in strides.iter().chain(dilations).chain([&groups]) {
        ensure!(
            (1..=MAX_SETTING).contains(setting),
            "strides, dilations and groups must be from 1 to {MAX_SETTING}"
        );
    }
    Ok(())
}
