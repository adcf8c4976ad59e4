//! Convolutions. ONNX puts channels first and `core` last, so each sits between transposes, which
//! neighbours cancel.

use tenon_frontend_common::compose::Window;
use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::build::{Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Elementwise, ensure};

use super::operands::Settings;
use super::{multi, op};

/// The most that a stride or dilation may be.
const MAX_STEP: usize = 1 << 24;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        multi("CausalConvWithState", 27, causal_conv).in_compute_type(),
        op("Col2Im", 18, col2im).in_compute_type(),
        op("Conv", 1, conv).in_compute_type(),
        op("ConvTranspose", 1, conv_transpose).in_compute_type(),
    ]
}

pub(super) fn channels_last(x: Val) -> Val {
    x.then(|_| Ok(x.move_axis(1, x.rank()?.saturating_sub(1))))
}

pub(super) fn channels_first(x: Val) -> Val {
    x.then(|_| Ok(x.move_axis(x.rank()?.saturating_sub(1), 1)))
}

/// The extents after the first two.
pub(super) fn spatial(x: Val) -> Result<Vec<Val>> {
    ensure!(x.rank()? >= 3, "expected a rank of at least 3, found {}", x.ty());
    Ok(x.dims()?.split_off(2))
}

#[derive(Clone, Copy, PartialEq)]
enum AutoPad {
    Explicit,
    Valid,
    Same { extra_low: bool },
}

fn auto_pad(node: &Node) -> Result<AutoPad> {
    use AutoPad::*;
    let upper = Same { extra_low: false };
    let lower = Same { extra_low: true };
    node.choice(
        "auto_pad",
        &[
            ("NOTSET", Explicit),
            ("", Explicit),
            ("VALID", Valid),
            ("SAME_UPPER", upper),
            ("SAME_LOWER", lower),
        ],
    )
}

/// An attribute of `count` numbers, none below `least`, which is also their default.
fn per_axis(node: &Node, name: &str, count: usize, least: usize) -> Result<Vec<usize>> {
    let values = node
        .optional_attr::<Vec<usize>>(name)?
        .filter(|values| !values.is_empty())
        .unwrap_or(vec![least; count]);
    ensure!(
        values.len() == count,
        "attribute '{name}' needs {count} values, but has {}",
        values.len()
    );
    ensure!(
        values.iter().all(|value| (least..=MAX_STEP).contains(value)),
        "attribute '{name}' is outside {least} to {MAX_STEP}"
    );
    Ok(values)
}

/// How windows of these sizes slide over these extents, by `strides`, `dilations`, `pads` and
/// `auto_pad`.
pub(super) fn windows<'b>(
    node: &Node<'b>,
    extents: &[Val<'b>],
    sizes: &[Val<'b>],
) -> Result<Vec<Window<'b>>> {
    let rank = extents.len();
    let auto_pad = auto_pad(node)?;
    ensure!(
        sizes.len() == rank,
        "the kernel has {} axes, but the input has {rank} spatial ones",
        sizes.len()
    );
    let strides = per_axis(node, "strides", rank, 1)?;
    let dilations = per_axis(node, "dilations", rank, 1)?;
    let pads = per_axis(node, "pads", 2 * rank, 0)?;
    let mut windows = Vec::new();
    for (axis, &size) in sizes.iter().enumerate() {
        let valid = Window::valid(size, strides[axis], dilations[axis]);
        windows.push(match auto_pad {
            // `pads` lists the starts of all axes, and then their ends.
            AutoPad::Explicit => {
                Window { low: size.like(pads[axis]), high: size.like(pads[rank + axis]), ..valid }
            }
            AutoPad::Valid => valid,
            AutoPad::Same { extra_low } => {
                Window::same(extents[axis], size, valid.stride, valid.dilation, extra_low)
            }
        });
    }
    Ok(windows)
}

/// The windows of a convolution with these weights.
pub(super) fn kernel_windows<'b>(
    node: &Node<'b>,
    x: Val<'b>,
    weights: Val<'b>,
) -> Result<Vec<Window<'b>>> {
    let stated: Vec<i64> = node.attr_or("kernel_shape", Vec::new())?;
    if !stated.is_empty() {
        let mut expected = vec![weights.dim(0), weights.dim(1)];
        expected.extend(node.builder().indices(&stated));
        shaped(weights, &expected, "the kernel")?;
    }
    windows(node, &spatial(x)?, &spatial(weights)?)
}

/// How often each window fits into its extent, which must be at least once.
pub(super) fn window_counts<'b>(
    extents: &[Val<'b>],
    windows: &[Window<'b>],
) -> Result<Vec<Val<'b>>> {
    let mut counts = Vec::new();
    for (&extent, window) in extents.iter().zip(windows) {
        let padded = extent + window.low + window.high;
        let span = window.span();
        let fits = span.less_equal(padded) | extent.equal(0);
        let message = "the input is too small: its padded extent is {}, but the kernel spans {}";
        extent.builder().check(fits, message, &[padded, span])?;
        counts.push(window.count(extent));
    }
    Ok(counts)
}

/// The strides and the dilations.
fn steps(windows: &[Window]) -> (Vec<usize>, Vec<usize>) {
    windows.iter().map(|window| (window.stride, window.dilation)).unzip()
}

/// Adds a bias to a result whose channels are last.
pub(super) fn biased<'b>(y: Val<'b>, bias: Option<Val<'b>>) -> Result<Val<'b>> {
    let Some(bias) = bias else {
        return Ok(y);
    };
    Ok(y + shaped(bias, &[y.dim(axis_in(-1, y.rank()?)?)], "the bias")?)
}

pub(super) fn conv<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, weights] = node.first()?;
    Ok(channels_first(biased(convolve(node, x, weights)?, node.optional_operand(2))?))
}

/// The convolution that a node's attributes describe. The result has its channels last.
pub(super) fn convolve<'b>(node: &Node<'b>, x: Val<'b>, weights: Val<'b>) -> Result<Val<'b>> {
    let windows = kernel_windows(node, x, weights)?;
    window_counts(&spatial(x)?, &windows)?;
    let pads: Vec<_> = windows.iter().map(|window| (window.low, window.high)).collect();
    let perm = (2..weights.rank()?).chain([1, 0]).collect::<Vec<_>>();
    let (strides, dilations) = steps(&windows);
    let groups = node.attr_or("group", 1)?;
    Ok(channels_last(x).conv(weights.transpose(&perm), &pads, &strides, &dilations, groups))
}

fn conv_transpose<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, weights] = node.first()?;
    let extents = spatial(x)?;
    let windows = kernel_windows(node, x, weights)?;
    let auto_pad = auto_pad(node)?;
    let added = per_axis(node, "output_padding", extents.len(), 0)?;
    // Some exporters include the batch and the channels.
    let stated = node.attr_or::<Vec<i64>>("output_shape", vec![])?;
    ensure!(
        [0, extents.len(), extents.len() + 2].contains(&stated.len()),
        "'output_shape' does not fit {}",
        x.ty()
    );
    let stated = &stated[stated.len().saturating_sub(extents.len())..];

    // Along each axis, the result is a part of what all the windows cover: its start, and its size.
    let mut placement = Vec::new();
    for (axis, window) in windows.iter().enumerate() {
        let full = (extents[axis] - 1) * window.stride + window.span() + added[axis];
        let wanted = match (stated.get(axis), auto_pad) {
            (Some(&stated), _) => full.like(stated),
            (None, AutoPad::Same { .. }) => extents[axis] * window.stride,
            (None, AutoPad::Explicit | AutoPad::Valid) => {
                placement.push((window.low, full - window.low - window.high));
                continue;
            }
        };
        let excess = (full - wanted).max(0);
        let cuts_more_at_end = auto_pad == AutoPad::Same { extra_low: false };
        let start = if cuts_more_at_end { excess / 2 } else { excess - excess / 2 };
        placement.push((start, wanted));
    }
    let perm = (2..weights.rank()?).chain([0, 1]).collect::<Vec<_>>();
    let (strides, dilations) = steps(&windows);
    let groups = node.attr_or("group", 1)?;
    let y = channels_last(x).conv_transpose(
        weights.transpose(&perm),
        &placement,
        &strides,
        &dilations,
        groups,
    );
    Ok(channels_first(biased(y, node.optional_operand(2))?))
}

/// For each spatial axis, a matrix of the positions that are read: a row per tap, and a column per
/// window.
pub(super) fn tap_positions<'b>(windows: &[Window<'b>], counts: &[Val<'b>]) -> Vec<Val<'b>> {
    let sizes: Vec<_> = windows.iter().map(|window| window.size).collect();
    let positions = |(axis, window): (usize, &Window<'b>)| {
        let b = window.size.builder();
        let taps = b.positions(&sizes, axis).flatten();
        let starts = b.positions(counts, axis).flatten();
        taps.unsqueeze(&[1]) * window.dilation + (starts * window.stride - window.low)
    };
    windows.iter().enumerate().map(positions).collect()
}

fn col2im<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, image, block] = node.first()?;
    let image = image.unpack_indices()?;
    let block = block.unpack_indices()?;
    let [batch, rows, _] = dims_of(x, "the input")?;
    let windows = windows(node, &image, &block)?;
    let taps = b.product(&block);
    let counts = window_counts(&image, &windows)?;
    let channels = rows / taps;
    let blocks = shaped(x, &[batch, channels * taps, b.product(&counts)], "the input")?;

    // The blocks are added to a padded image, whose margins are then cut off.
    let margins = windows.iter().map(|window| (window.low, window.high));
    let margins: Vec<_> = [(b.index(0), b.index(0)); 2].into_iter().chain(margins).collect();
    let canvas = x.like(0).broadcast(&[&[batch, channels], &image[..]].concat()).pad(0, &margins);
    let positions: Vec<_> = tap_positions(&windows, &counts)
        .into_iter()
        .zip(&windows)
        .map(|(at, window)| at + window.low)
        .collect();
    let follows = [vec![Some(0), Some(1)], vec![None; image.len()]].concat();
    let updates = blocks.reshape(&[batch, channels, taps, blocks.dim(2)]);
    let summed = canvas.scatter(&follows, &positions, updates, false, Some(Elementwise::Add));
    Ok(summed.pad(0, &margins.iter().map(|&(low, high)| (-low, -high)).collect::<Vec<_>>()))
}

/// A depthwise convolution over the past state and the input, as a sum over windows.
fn causal_conv<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [x, weights] = node.first()?;
    let [batch, channels, length] = dims_of(x, "the input")?;
    let dilation = node.positive("dilation", Some(1))?;
    let size = weights.dim(2);
    let one = b.index(1);
    let history = [batch, channels, (size - 1) * dilation];
    let past = match node.optional_operand(3) {
        Some(past) => shaped(past, &history, "the state")?,
        None => x.like(0).broadcast(&history),
    };
    let joined = b.concat(&[past, x], 2);
    let taps = joined.windows(2, size, 1, dilation);
    let sums = (taps * shaped(weights, &[channels, one, size], "the weights")?).sum(&[3], false);
    let mut y = channels_first(biased(channels_last(sums), node.optional_operand(2))?);
    if node.choice("activation", &[("none", false), ("silu", true), ("swish", true)])? {
        y = y * y.sigmoid();
    }
    let y = y.reshape(&x.dims()?);
    let state = joined.slice(2, length, history[2], 1);
    Ok(vec![y, state])
}
