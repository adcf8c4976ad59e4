//! `expand-attention`: writes `core.attention` in other `core` ops, for the exports.
//!
//! ```mlir
//! %y = core.attention %q, %k, %v, %scale, %cap, %bias, %mask, %starts, %ends
//! ```
//!
//! becomes
//!
//! ```mlir
//! %scores = core.matmul %q, %k_transposed
//! // scales, caps and masks the scores, and takes their softmax
//! %y = core.matmul %weights, %v
//! ```

use tenon_ir::build::Val;
use tenon_ir::ops::library::attention::composition::{Scores, grouped_product, weights};
use tenon_ir::{LibraryOp, Op};

use crate::{Match, Pass, Pattern, rewrite};

pub(crate) fn pass() -> Pass {
    Pass::on_functions("expand-attention", "Writes attention in other core ops", |func, context| {
        let is_attention = |id| matches!(func.op(id), Op::Library(LibraryOp::Attention { .. }));
        // Rewriting builds the whole function again, which most are spared.
        if func.walk(func.body()).into_iter().any(is_attention) {
            let expanded = rewrite(func, &[Pattern::new("expand-attention", expand)])?;
            context.count("ops-expanded", expanded.len());
        }
        Ok(())
    })
}

fn expand<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let &Op::Library(LibraryOp::Attention { zeroes_masked_rows }) = found.op() else {
        return None;
    };
    let operands @ [_, _, values, ..]: [Val; 9] = found.operands().try_into().ok()?;
    let scores = Scores::of(operands).ok()?;
    grouped_product(weights(scores.masked, zeroes_masked_rows), values).ok()
}
