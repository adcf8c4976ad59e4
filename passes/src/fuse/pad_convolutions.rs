//! `pad-convolutions`: stores the padding of a long window, where the library would skip it.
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
//! itself. With a window of a hundred taps, that may be most outputs.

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

pub(super) fn pass() -> Pass {
    Pass::on_functions("pad-convolutions", "Stores the padding of long windows", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    let convolutions = find_all(func, |id| LongConvolution::of(func, id));
    let count = replace_all(func, "pad-first", &convolutions, pad_first)?;
    context.count("convolutions-padded", count);
    Ok(())
}

/// A convolution along one axis.
struct LongConvolution {
    op: Op,
    /// The input, the weights, and the padding on either side.
    operands: [Value; 4],
}

impl LongConvolution {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let (op @ Op::Conv { dilations, groups, .. }, &[x, weights, low, high]) =
            (func.op(id), func.operands(id))
        else {
            return None;
        };
        let &[Dim::Static(window), _, Dim::Static(filters)] = func.ty(weights).dims()? else {
            return None;
        };
        let padding = func.constant_int(low)?.max(func.constant_int(high)?);
        let length = func.ty(x).dims()?[1].as_static();
        let repays = padding / dilations[0] as i64 >= MIN_PADDED_TAPS
            && window.saturating_mul(filters / *groups as i64) >= MIN_WORK_PER_ELEMENT
            && length.is_none_or(|length| window / MAX_WINDOW_RATIO <= length);
        // Padding beyond the window gives outputs that cost nothing, and may be of any size.
        let is_within_reach = padding / (dilations[0] as i64) < window;
        (repays && is_within_reach)
            .then(|| Self { op: op.clone(), operands: [x, weights, low, high] })
    }
}

fn pad_first<'b>(b: &'b Builder, found: &LongConvolution) -> Result<Val<'b>> {
    let [x, weights, low, high] = found.operands;
    let none = b.index(0);
    let padded = b.val(x).pad(0, &[(none, none), (pooled(b, low), pooled(b, high)), (none, none)]);
    Ok(b.op(found.op.clone(), &[padded, b.val(weights), none, none]))
}
