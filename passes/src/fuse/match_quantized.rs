//! `match-quantized`: finds the ops on widened tensors that can read the narrow ones instead.
//!
//! Every format writes quantisation as a cast, a subtraction and a multiplication, and the builder
//! leaves those on weights unfolded. So one set of patterns serves them all:
//!
//! ```mlir
//! %wide = core.cast %x {to = f32}
//! %a = core.mul (core.sub %wide, %zero), %scale      %sums = core.integer_matmul %x, %w, ..
//! %b = // the same of %w                        =>   %wide = core.cast %sums {to = f32}
//! %y = core.matmul %a, %b                            %y = core.mul %wide, (%scale * %w_scales)
//! ```
//!
//! | pattern | when |
//! | --- | --- |
//! | `integer-matmul`, `integer-conv` | both factors are bytes. Of floats, only under default numerics |
//! | `merge-scales` | the scaled sums of those are quantised again. Likewise only by default |
//! | `half-matmul`, `blocked-matmul` | the right factor is a constant matrix of narrow floats or of levels |
//! | `gather-before-widening` | rows are looked up in a narrow table |
//! | `cancel-requantization` | levels are only moved or chosen between a dequantisation and its inverse |
//!
//! `form-kernels` folds any weights that are still widened after this.

mod dequantized;
mod products;
mod requantization;

use tenon_ir::build::{Val, is_widening};
use tenon_ir::{Diagnostic, ElementType, Func, Level, Numerics, Op};

use self::dequantized::Dequantized;
use crate::{Context, Match, Pass, Pattern, rewrite};

/// These change no rounding but by the order of a sum. Of those that match an op, the first fires.
const EXACT_PATTERNS: &[Pattern] = &[
    Pattern::new("integer-matmul", |op| products::integer_matmul(op, ElementType::I32)),
    Pattern::new("integer-conv", |op| products::integer_conv(op, ElementType::I32)),
    Pattern::new("half-matmul", products::half_matmul),
    Pattern::new("blocked-matmul", products::blocked_matmul),
    Pattern::new("gather-before-widening", gather_before_widening),
    Pattern::new("cancel-requantization", requantization::cancel),
];

/// These scale a sum, where the source rounds each scaled factor.
const RESCALING_PATTERNS: &[Pattern] = &[
    Pattern::new("integer-matmul", |op| products::integer_matmul(op, ElementType::F32)),
    Pattern::new("integer-conv", |op| products::integer_conv(op, ElementType::F32)),
    Pattern::new("merge-scales", requantization::merge_scales),
];

pub(super) fn pass() -> Pass {
    Pass::on_functions("match-quantized", "Lets products and look-ups read narrow tensors", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let widens = |id| match (func.op(id), func.operands(id)) {
        (&Op::Cast { to }, &[x]) => func.ty(x).element().is_some_and(|from| is_widening(from, to)),
        _ => false,
    };
    // Rewriting builds the whole function again, which most are spared.
    if !func.walk(func.body()).into_iter().any(widens) {
        return Ok(());
    }
    let patterns = match context.numerics() {
        Numerics::Strict => EXACT_PATTERNS.to_vec(),
        _ => [RESCALING_PATTERNS, EXACT_PATTERNS].concat(),
    };
    for pattern in rewrite(func, &patterns)? {
        context.count(pattern, 1);
    }
    Ok(())
}

/// Only what is looked up in a constant table is widened.
fn gather_before_widening<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Gather { .. }, &[table, ref indices @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    let b = table.builder();
    if !b.is_constant(table.value()) {
        return None;
    }
    let gather = |x: Val<'b>| b.op(op.op().clone(), &[&[x], indices].concat());
    Dequantized::of(table)?.selected_by(gather)
}
