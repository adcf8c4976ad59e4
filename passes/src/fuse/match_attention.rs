//! `match-attention`: makes one `core.attention` of two products with a softmax between them, so
//! that the scores are never stored.
//!
//! ```mlir
//! %products = core.matmul %q, %k_transposed
//! %is_seen = core.le %key_positions, %query_positions
//! %scores = core.select %is_seen, %products, %lowest
//! // %weights is the softmax of %scores
//! %y = core.matmul %weights, %v
//! ```
//!
//! becomes
//!
//! ```mlir
//! %ends = core.add %query_positions, %one
//! %sums = core.attention %q, %k, %v, %scale, %cap, %bias, %mask, %starts, %ends, %lowest
//! %y = core.transpose %sums {perm = [0, 2, 1, 3]}
//! ```
//!
//! | module | what it does |
//! | --- | --- |
//! | [`chain`] | finds the ops from one product to the other, which nothing else may read |
//! | [`scores`] | follows those ops, and collects the operands that have their effect |
//! | [`factors`] | takes scales and repeated heads off the query, the keys and the values |
//! | [`windows`] | turns masks that compare positions into a range of keys for each query |
//!
//! The last two also improve a `core.attention` that a frontend has made.
//!
//! Masks keep their meaning exactly, whether they add or replace, and whether or not their value is
//! finite. But the scale and the division by the total move across sums, which changes rounding. So
//! the pass does nothing under strict numerics.

mod chain;
mod factors;
mod positions;
mod scores;
mod views;
mod windows;

use tenon_ir::build::Val;
use tenon_ir::ops::library::attention::Attention;
use tenon_ir::{Diagnostic, Dim, Func, Level, LibraryOp, Numerics, Op, OpId};

use self::chain::Chain;
use crate::cse::merge_equal_ops;
use crate::rewrite::rewrite_once;
use crate::{Context, Match, Pass, Pattern, canonicalize};

const FORM: Pattern = Pattern::new("form-attention", form);
const SIMPLIFY: Pattern = Pattern::new("simplify-attention", simplify);

pub(super) fn pass() -> Pass {
    Pass::on_functions("match-attention", "Finds attention among products and softmaxes", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    if context.numerics() == Numerics::Strict {
        return Ok(());
    }
    // Rewriting builds the whole function again, which most are spared.
    let is_candidate = |id| Chain::ending_at(func, id).is_some() || has_square_mask(func, id);
    if !func.walk(func.body()).into_iter().any(is_candidate) {
        return Ok(());
    }
    // The canonical patterns cancel the transpose after each new op with the one that was there.
    // The views before it become strides as they are, so they are worth no second round.
    let fired = rewrite_once(func, &[&[FORM, SIMPLIFY], canonicalize::PATTERNS].concat())?;
    for pattern in [FORM.name(), SIMPLIFY.name()] {
        context.count(pattern, fired.iter().filter(|&&name| name == pattern).count());
    }
    // Each layer has taken the same mask apart.
    merge_equal_ops(func, func.body());
    Ok(())
}

/// Whether an op is a `core.attention` with a bias or a mask that has a row for each query.
fn has_square_mask(func: &Func, id: OpId) -> bool {
    let (Op::Library(LibraryOp::Attention { .. }), &[.., bias, mask, _, _, _]) =
        (func.op(id), func.operands(id))
    else {
        return false;
    };
    [bias, mask].into_iter().any(|operand| {
        let stored = match func.producer(operand) {
            Some((Op::Broadcast, &[small, ..])) => small,
            _ => operand,
        };
        let rows = func.ty(stored).dims().and_then(|dims| dims.iter().nth_back(1));
        rows.is_some_and(|&rows| rows != Dim::Static(1))
    })
}

fn form<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let (activation, id) = found.original()?;
    let chain = Chain::ending_at(activation.func(), id)?;
    let b = found.result().builder();
    let (attention, layout) = scores::follow(b, activation, &chain)?;
    let attention = simplified(attention).unwrap_or(attention);
    Some(layout.restore(attention.build_op().ok()?))
}

fn simplify<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let attention = simplified(Attention::of(found.op(), found.operands())?)?;
    attention.build_op().ok()
}

/// `None` if there is nothing to simplify.
fn simplified(mut attention: Attention) -> Option<Attention> {
    let mut has_changed = false;
    for simpler in [
        factors::with_scales_joined,
        factors::with_heads_shared,
        windows::with_mask_as_window,
        windows::with_bias_as_window,
    ] {
        if let Some(simpler) = simpler(&attention) {
            attention = simpler;
            has_changed = true;
        }
    }
    has_changed.then_some(attention)
}
