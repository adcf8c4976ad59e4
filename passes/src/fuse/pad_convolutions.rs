//! `pad-convolutions`: stores the padding of a long window or a short sequence, where the library would skip it.
//!
//! ```mlir
//! %y = core.conv %x, %w, 64, 64
//! ```
//!
//! becomes
//!
//! ```mlir
//! %padded = core.pad %x, %zero, 0, 0, 64, 64, 0, 0
//! %y = core.conv %padded, %w, 0, 0
//! ```
//!
//! The library multiplies outputs together only if they use the same taps. Along a sequence, each
//! output whose window reaches into the padding uses other taps, and so reads all the weights by
//! itself. With a window of a hundred taps, or the four frames that a streaming model takes at a
//! time, that may be most outputs.

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Diagnostic, Dim, Func, Level, Op, OpId, Value};

use super::replace::{find_all, replace_all};
use crate::in_place::pooled;
use crate::{Context, Pass};

/// With fewer taps than this in the padding, few outputs are slow.
const MIN_PADDED_TAPS: i64 = 16;
/// With this many multiply-adds for each element of the input, a copy of it costs next to nothing.
const MIN_WORK_PER_ELEMENT: i64 = 2048;
/// A window that is more than so many times as long as the input would mostly multiply zeros.
const MAX_WINDOW_RATIO: i64 = 4;

/// A sequence with more outputs, or a window with more taps, is not short.
const MAX_SHORT_EXTENT: i64 = 16;
/// Fewer weights for one tap take less time to read than a kernel that pads takes to start.
const MIN_WEIGHTS_PER_TAP: i64 = 4096;
/// A product of fewer rows takes no less time, since it waits for the second-level cache.
const ROWS_TO_HIDE_WEIGHTS: f64 = 2.5;
/// By this factor the estimate must favour padding.
const MIN_GAIN: f64 = 1.15;

pub(super) fn pass() -> Pass {
    Pass::on_functions("pad-convolutions", "Stores the padding that is slow to skip", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    let convolutions = find_all(func, |id| Convolution::of(func, id));
    let count = replace_all(func, "pad-first", &convolutions, pad_first)?;
    context.count("convolutions-padded", count);
    Ok(())
}

/// A convolution along one axis.
struct Convolution {
    op: Op,
    /// The input, the weights, and the padding on either side.
    operands: [Value; 4],
}

impl Convolution {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let (op @ Op::Conv { strides, dilations, groups }, &[x, weights, low, high]) =
            (func.op(id), func.operands(id))
        else {
            return None;
        };
        let &[Dim::Static(taps), channels, Dim::Static(filters)] = func.ty(weights).dims()? else {
            return None;
        };
        let window = Window {
            taps,
            stride: strides[0] as i64,
            dilation: dilations[0] as i64,
            low: func.constant_int(low)?,
        };
        let padded_taps = window.low.max(func.constant_int(high)?) / window.dilation;
        // Padding beyond the window gives outputs that cost nothing, and may be of any size.
        if padded_taps >= taps {
            return None;
        }

        let length = func.ty(x).dims()?[1].as_static();
        let is_long = padded_taps >= MIN_PADDED_TAPS
            && taps.saturating_mul(filters / *groups as i64) >= MIN_WORK_PER_ELEMENT
            && length.is_none_or(|length| taps / MAX_WINDOW_RATIO <= length);
        let is_short = || {
            let result = func.ty(func.results(id)[0]).as_tensor()?.static_shape()?;
            let has_many_weights = *groups == 1
                && channels.as_static()?.saturating_mul(filters) >= MIN_WEIGHTS_PER_TAP;
            Some(has_many_weights && window.repays_padding(result[0], length?, result[1]))
        };
        (is_long || is_short() == Some(true))
            .then(|| Self { op: op.clone(), operands: [x, weights, low, high] })
    }
}

struct Window {
    taps: i64,
    stride: i64,
    dilation: i64,
    low: i64,
}

impl Window {
    /// Whether one product for all the outputs of a few short sequences is clearly quicker than one
    /// for each set of taps, although it multiplies the zeros.
    fn repays_padding(&self, batch: i64, length: i64, outputs: i64) -> bool {
        if batch.saturating_mul(outputs).max(outputs).max(self.taps) > MAX_SHORT_EXTENT {
            return false;
        }
        let taps_inside = |output: i64| -> Vec<i64> {
            let position = |tap: i64| output * self.stride + tap * self.dilation - self.low;
            (0..self.taps).filter(|&tap| (0..length).contains(&position(tap))).collect()
        };
        let cost = |taps: usize, outputs: usize| {
            taps as f64 * (batch as f64 * outputs as f64).max(ROWS_TO_HIDE_WEIGHTS)
        };
        let taps_by_output: Vec<_> = (0..outputs).map(taps_inside).collect();
        let classes = taps_by_output.chunk_by(PartialEq::eq);
        let unpadded: f64 = classes.map(|class| cost(class[0].len(), class.len())).sum();
        unpadded > MIN_GAIN * cost(self.taps as usize, outputs as usize)
    }
}

fn pad_first<'b>(b: &'b Builder, found: &Convolution) -> Result<Val<'b>> {
    let [x, weights, low, high] = found.operands;
    let none = b.index(0);
    let padded = b.val(x).pad(0, &[(none, none), (pooled(b, low), pooled(b, high)), (none, none)]);
    Ok(b.op(found.op.clone(), &[padded, b.val(weights), none, none]))
}
