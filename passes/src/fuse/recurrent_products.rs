//! The products of a recurrence that wait for their weights: one row times a constant matrix that
//! overflows the first-level cache, in a loop.

use tenon_ir::build::{Builder, Val};
use tenon_ir::{ElementType, Func, Op, OpId, Value};

use super::stored_weights;
use crate::hoisting::is_in_while_loop;

/// No more weights than this stay in the first-level cache as they are.
pub(crate) const MIN_BYTES: i64 = 32 << 10;
/// Of more weights, the first level holds too small a part to repay a copy of them.
pub(crate) const MAX_BYTES: i64 = 256 << 10;

/// A row times a constant matrix of any size, in a loop.
pub(super) struct RowProduct {
    pub id: OpId,
    pub row: Value,
    matrix: Value,
    pub element: ElementType,
    pub depth: i64,
    pub columns: i64,
}

impl RowProduct {
    pub fn of(func: &Func, id: OpId) -> Option<Self> {
        let (Op::MatMul, &[row, matrix]) = (func.op(id), func.operands(id)) else {
            return None;
        };
        let ty = func.ty(matrix).as_tensor()?;
        let [depth, columns] = ty.static_shape()?[..] else {
            return None;
        };
        let is_row = func.ty(row).as_tensor()?.static_shape()?[..] == [1, depth];
        let is_recurrent =
            is_row && stored_weights::are_stored(func, matrix) && is_in_while_loop(func, id);
        is_recurrent.then_some(Self { id, row, matrix, element: ty.element(), depth, columns })
    }

    /// The bytes in so many columns of the weights.
    pub fn bytes_of(&self, columns: i64) -> i64 {
        self.depth.saturating_mul(columns).saturating_mul(self.element.size() as i64)
    }

    /// The weights as a constant of the builder.
    pub fn weights<'b>(&self, b: &'b Builder) -> Val<'b> {
        stored_weights::as_constant(b, self.matrix)
    }
}
