//! `expand-for-export`: writes the ops that other formats lack in other `core` ops.
//!
//! ```mlir
//! %y = core.attention %q, %k, %v, %scale, %cap, %bias, %mask, %starts, %ends, %fill
//! ```
//!
//! becomes
//!
//! ```mlir
//! %scores = core.matmul %q, %k_transposed
//! // scales, caps and masks the scores, and takes their softmax
//! %sums = core.matmul %weights, %v
//! %y = core.transpose %sums {perm = [0, 2, 1, 3]}
//! ```
//!
//! Likewise a `core.blocked_matmul` becomes a product with dequantised weights, a `core.fft`
//! products with roots of unity, and a `core.conv` of integers the product of its windows.

use tenon_ir::build::Val;
use tenon_ir::ops::library::attention::composition::composed;
use tenon_ir::ops::library::attention::{Attention, SWAP_HEADS_AND_QUERIES};
use tenon_ir::ops::library::{blocked_matmul, fft};
use tenon_ir::{Diagnostic, Func, LibraryOp, Op};

use crate::{Context, Match, Pass, Pattern, rewrite};

const PATTERNS: &[Pattern] = &[
    Pattern::new("expand-attention", attention),
    Pattern::new("expand-blocked-matmul", blocked_product),
    Pattern::new("expand-fft", fourier_transform),
    Pattern::new("expand-integer-conv", integer_conv),
];

pub(crate) fn pass() -> Pass {
    Pass::on_functions("expand-for-export", "Writes ops that other formats lack in others", run)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let may_expand = |id| matches!(func.op(id), Op::Library(_) | Op::Conv { .. });
    // Rewriting builds the whole function again, which many are spared.
    if func.walk(func.body()).into_iter().any(may_expand) {
        let expanded = rewrite(func, PATTERNS)?;
        context.count("ops-expanded", expanded.len());
    }
    Ok(())
}

fn attention<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let attention = Attention::of(found.op(), found.operands())?;
    Some(composed(&attention).ok()?.transpose(&SWAP_HEADS_AND_QUERIES))
}

fn blocked_product<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let &Op::Library(LibraryOp::BlockedMatMul { levels_per_element, block_size, quantizes_a }) =
        found.op()
    else {
        return None;
    };
    let operands = found.operands().try_into().ok()?;
    blocked_matmul::composition::product(operands, levels_per_element, block_size, quantizes_a).ok()
}

fn fourier_transform<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let (&Op::Library(LibraryOp::Fft { inverse }), &[pairs]) = (found.op(), found.operands())
    else {
        return None;
    };
    let spectrum = fft::composition::transform(pairs.pairs_to_complex(), inverse).ok()?;
    Some(spectrum.complex_to_pairs().reshape(&pairs.dims().ok()?))
}

fn integer_conv<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let (&Op::Conv { ref strides, ref dilations, groups }, &[x, w, ref pads @ ..]) =
        (found.op(), found.operands())
    else {
        return None;
    };
    if x.element().ok()?.is_float() {
        return None;
    }
    let b = x.builder();
    let rank = strides.len();
    let mut padding = vec![(b.index(0), b.index(0)); rank + 2];
    for (axis, sides) in pads.chunks(2).enumerate() {
        padding[axis + 1] = (sides[0], sides[1]);
    }
    // From the last axis to the first, since splitting one renumbers those after it.
    let mut patches = x.pad(0, &padding);
    for axis in (0..rank).rev() {
        patches = patches.windows(axis + 1, w.dim(axis), strides[axis], dilations[axis]);
    }

    // The patches have a window axis and a tap axis in turn. All the windows go first, then all
    // the taps, then the channels.
    let mut order = vec![0];
    order.extend((1..2 * rank).step_by(2));
    order.extend((2..=2 * rank).step_by(2));
    order.push(2 * rank + 1);
    let extents = found.result().dims().ok()?;
    let places = b.product(&extents[..=rank]);
    let taps = b.product(&w.dims().ok()?[..rank]);
    let channels = w.dim(rank);
    let groups = channels.like(groups);
    let depth = taps * channels;
    let rows = patches
        .transpose(&order)
        .reshape(&[places, taps, groups, channels])
        .transpose(&[2, 0, 1, 3])
        .reshape(&[groups, places, depth]);
    let matrices = w.reshape(&[depth, groups, w.dim(rank + 1) / groups]).transpose(&[1, 0, 2]);
    Some(rows.matmul(matrices).transpose(&[1, 0, 2]).reshape(&extents))
}
