//! `orient-products`: turns a constant matrix times a column, in a loop, into a row times the
//! transposed matrix.
//!
//! ```mlir
//!                                                   %row = core.reshape %x, 1, 30
//! %y = core.matmul %a, %x : tensor<20x1xf32>   =>   %p = core.matmul %row, (%a transposed)
//!                                                   %y = core.reshape %p, 20, 1
//! ```
//!
//! On the left each result ends in a sum over the lanes of a vector, which costs more than a short
//! row's products. On the right each lane is a result of its own, and the weights are laid out
//! once.

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Diagnostic, Func, Level, Op, OpId, Value};

use super::replace::{find_all, replace_all};
use crate::hoisting::is_in_while_loop;
use crate::{Context, Pass};

/// The rows of a larger matrix are long enough to repay their sums, and it is not worth a copy.
const MAX_ELEMENTS: i64 = 1 << 18;
/// Fewer results than this leave most lanes idle.
const MIN_ROWS: i64 = 4;

pub(super) fn pass() -> Pass {
    Pass::on_functions(
        "orient-products",
        "Puts the constant factor of a recurrence on the right",
        run,
    )
    .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    let products = find_all(func, |id| MatrixTimesColumn::of(func, id));
    let count = replace_all(func, "multiply-by-row", &products, multiply_by_row)?;
    context.count("products-transposed", count);
    Ok(())
}

struct MatrixTimesColumn {
    matrix: Value,
    column: Value,
    rows: i64,
    depth: i64,
}

impl MatrixTimesColumn {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let (Op::MatMul, &[matrix, column]) = (func.op(id), func.operands(id)) else {
            return None;
        };
        let &[rows, depth] = func.constant(matrix)?.shape() else {
            return None;
        };
        let is_column = func.ty(column).as_tensor()?.static_shape()?[..] == [depth, 1];
        let is_small = rows >= MIN_ROWS && rows.saturating_mul(depth) <= MAX_ELEMENTS;
        (is_column && is_small && is_in_while_loop(func, id)).then_some(Self {
            matrix,
            column,
            rows,
            depth,
        })
    }
}

fn multiply_by_row<'b>(b: &'b Builder, found: &MatrixTimesColumn) -> Result<Val<'b>> {
    let row = b.val(found.column).reshape(&b.indices(&[1, found.depth]));
    let product = row.matmul(b.val(found.matrix).transpose(&[1, 0]));
    Ok(product.reshape(&b.indices(&[found.rows, 1])))
}
