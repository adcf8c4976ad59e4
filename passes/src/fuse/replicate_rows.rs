//! `replicate-rows`: repeats a short vector along one whole row before it is broadcast further.
//!
//! ```mlir
//!                                                %row = core.broadcast %rgb, 64, 3
//! %wide = core.broadcast %rgb, 48, 64, 3   =>    %wide = core.broadcast %row, 48, 64, 3
//! ```
//!
//! With a value for each of an image's three channels, the innermost loop would have three trips.
//! `form-kernels` stores the row, and the last two axes then collapse into one loop.

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Diagnostic, Func, Level, Op, OpId, Value};
use tenon_runtime::target::Target;

use super::replace::{find_all, replace_all};
use super::rows::is_replicated_row;
use crate::{Context, Pass};

/// Storing a row pays only if it is read this many times.
const MIN_ROWS: i64 = 4;

pub(super) fn pass() -> Pass {
    Pass::on_functions("replicate-rows", "Repeats a short broadcast vector along a stored row", run)
        .at(Level::Core..=Level::Core)
        .with_target()
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    let target = context.target();
    let broadcasts = find_all(func, |id| ShortBroadcast::of(func, id, target));
    let count = replace_all(func, "broadcast-by-rows", &broadcasts, broadcast_by_rows)?;
    context.count("rows-replicated", count);
    Ok(())
}

struct ShortBroadcast {
    source: Value,
    shape: Vec<i64>,
}

impl ShortBroadcast {
    fn of(func: &Func, id: OpId, target: Target) -> Option<Self> {
        let (Op::Broadcast, &[source, ..]) = (func.op(id), func.operands(id)) else {
            return None;
        };
        let result = func.ty(func.results(id)[0]).as_tensor()?;
        let dims = result.dims()?;
        let source_dims = func.ty(source).dims()?;
        let row_axis = dims.len().checked_sub(2)?;
        let runs_along_last_axis = source_dims.last() == dims.last();
        if !runs_along_last_axis || !is_replicated_row(source_dims, &dims[row_axis..], target) {
            return None;
        }
        let shape = result.static_shape()?.to_vec();
        let rows = shape[..row_axis].iter().fold(1, |rows: i64, &size| rows.saturating_mul(size));
        // One repeated constant is a register, whatever its shape.
        let is_uniform = func.uniform_constant(source).is_some();
        (rows >= MIN_ROWS && !is_uniform).then_some(Self { source, shape })
    }
}

fn broadcast_by_rows<'b>(b: &'b Builder, found: &ShortBroadcast) -> Result<Val<'b>> {
    let sizes = b.indices(&found.shape);
    let row = b.val(found.source).flatten().broadcast(&sizes[sizes.len() - 2..]);
    Ok(row.broadcast(&sizes))
}
