//! `convolve-planes`: turns the convolution of a volume into that of a batch of planes, which
//! Winograd's method can take.
//!
//! ```mlir
//! %y = core.conv %x, %w    // [n, d, h, w, c] by [3, 3, 3, c, m]
//! ```
//!
//! becomes
//!
//! ```mlir
//! %planes = ..                 // [n * d, h, w, 3 * c]: each plane beside its two neighbours
//! %flat = core.conv %planes, %filter    // by [3, 3, 3 * c, m]
//! %y = core.reshape %flat
//! ```
//!
//! The planes are a copy, several times the size of the input. A window that is one plane deep
//! needs none: the library takes its first axis as part of the batch.

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Diagnostic, ElementType, Func, Level, Numerics, Op, OpId, Value};

use super::replace::{find_all, replace_all};
use super::stored_weights;
use crate::{Context, Pass};

/// Winograd's method gains most on this window.
const PLANE_WINDOW: [i64; 2] = [3, 3];
/// It wants whole vectors of channels on both sides, and takes no more than the upper bound.
const CHANNELS: std::ops::RangeInclusive<i64> = 16..=1024;
/// A smaller plane has too few tiles.
const MIN_PLANE_PIXELS: i64 = 14 * 14;
/// The most elements in the copy, which adds to the memory of a run.
const MAX_COPIED: i64 = 1 << 24;

pub(super) fn pass() -> Pass {
    Pass::on_functions("convolve-planes", "Convolves a volume as a batch of planes", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    if context.numerics() == Numerics::Strict {
        return Ok(());
    }
    let volumes = find_all(func, |id| Volume::of(func, id));
    let count = replace_all(func, "stack-planes", &volumes, stack_planes)?;
    context.count("volumes-flattened", count);
    Ok(())
}

/// A dense convolution of static shape, over three axes.
struct Volume {
    input: Value,
    weights: Value,
    /// The low and the high padding of each axis.
    padding: [i64; 6],
    /// The stride and the dilation of the first axis.
    stride: usize,
    dilation: usize,
    result_shape: [i64; 5],
}

impl Volume {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let (Op::Conv { strides, dilations, groups: 1 }, &[input, weights, ref amounts @ ..]) =
            (func.op(id), func.operands(id))
        else {
            return None;
        };
        let (&[stride, 1, 1], &[dilation, 1, 1]) = (&strides[..], &dilations[..]) else {
            return None;
        };
        let shape_of = |value: Value| -> Option<[i64; 5]> {
            func.ty(value).as_tensor()?.static_shape()?[..].try_into().ok()
        };
        let [_, _, height, width, channels] = shape_of(input)?;
        let [depth_taps, window @ .., _, filters] = shape_of(weights)?;
        let result_shape @ [batch, depth, rows, columns, _] = shape_of(func.results(id)[0])?;
        let amounts: Option<Vec<_>> = amounts.iter().map(|&it| func.constant_int(it)).collect();

        // Weights that each run packs anew would not repay Winograd's transform.
        let suits_winograd = func.ty(input).element() == Some(ElementType::F32)
            && stored_weights::are_stored(func, weights)
            && depth_taps > 1
            && window == PLANE_WINDOW
            && CHANNELS.contains(&depth_taps.saturating_mul(channels))
            && CHANNELS.contains(&filters)
            && rows.saturating_mul(columns) >= MIN_PLANE_PIXELS;
        let stacked = [batch, depth, height, width, depth_taps, channels];
        let stacked = stacked.into_iter().fold(1, i64::saturating_mul);
        let padding: [i64; 6] = amounts?.try_into().ok()?;
        let is_affordable = (1..=MAX_COPIED).contains(&stacked);
        let found = Self { input, weights, padding, stride, dilation, result_shape };
        (suits_winograd && is_affordable).then_some(found)
    }
}

fn stack_planes<'b>(b: &'b Builder, found: &Volume) -> Result<Val<'b>> {
    let input = b.val(found.input);
    let weights = stored_weights::as_constant(b, found.weights);
    let result_shape = found.result_shape.map(|extent| b.index(extent));
    let [before, after, top, bottom, left, right] = found.padding.map(|amount| b.index(amount));
    let none = (b.index(0), b.index(0));
    let depth_taps = weights.dim(0);
    let channels = depth_taps * weights.dim(3);

    let padded = input.pad(0, &[none, (before, after), none, none, none]);
    let windows = padded.windows(1, depth_taps, found.stride, found.dilation);
    let images = result_shape[0] * result_shape[1];
    let planes = windows.transpose(&[0, 1, 3, 4, 2, 5]);
    let planes = planes.reshape(&[images, input.dim(2), input.dim(3), channels]);
    let filter = weights.transpose(&[1, 2, 0, 3, 4]);
    let filter = filter.reshape(&[weights.dim(1), weights.dim(2), channels, weights.dim(4)]);

    let flat = planes.conv(filter, &[(top, bottom), (left, right)], &[1, 1], &[1, 1], 1);
    Ok(flat.reshape(&result_shape))
}
