//! `expand-attention`: writes `core.attention` in other `core` ops, for the exports.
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

use tenon_ir::build::Val;
use tenon_ir::ops::library::attention::composition::composed;
use tenon_ir::ops::library::attention::{Attention, SWAP_HEADS_AND_QUERIES};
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
    let attention = Attention::of(found.op(), found.operands())?;
    Some(composed(&attention).ok()?.transpose(&SWAP_HEADS_AND_QUERIES))
}
