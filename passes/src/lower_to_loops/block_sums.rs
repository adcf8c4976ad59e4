//! `block-sums`: strip-mines long sums of floats, so that rounding errors do not pile up in one
//! total.
//!
//! ```mlir
//!                                                   loop.for %b = 0 to 16 {combine = ["add"]} {
//! loop.for %i = 0 to 65536 {combine = ["add"]} {      %part = loop.for %i = (4096 * %b)
//!                                                         to (.. + 4096) {combine = ["add"]} {
//!   ...                                         =>      ...
//! }                                                   }
//!                                                     core.yield %part
//!                                                   }
//! ```

use tenon_ir::{Diagnostic, Elementwise, Func, Level, Op, OpId};

use super::blocking::block_loops;
use crate::{Context, Pass};

/// How many terms are summed into one partial total.
const BLOCK_SIZE: i64 = 4096;

pub(super) fn pass() -> Pass {
    Pass::on_functions("block-sums", "Sums floats in blocks, to bound the rounding error", run)
        .at(Level::Loop..=Level::Loop)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    context.count("sums-blocked", block_loops(func, BLOCK_SIZE, sums_floats)?);
    Ok(())
}

fn sums_floats(func: &Func, id: OpId) -> bool {
    let Op::For { combine, .. } = func.op(id) else {
        return false;
    };
    combine.iter().zip(func.results(id)).any(|(&function, &result)| {
        let is_float = func.ty(result).element().is_some_and(|element| element.is_float());
        function == Elementwise::Add && is_float
    })
}
