//! Which products of a recurrence are loops of their own, and no calls of the library.
//!
//! A few rows times a small matrix take about as long as it takes to enter a library kernel. With
//! the machine's whole width, a vector loop over the columns does the same arithmetic, and shares a
//! wide region with the kernels around it.

use tenon_ir::{ElementType, Op, TensorType};
use tenon_runtime::target::Target;

use super::node::Node;
use crate::fuse::form_kernels::tensors::static_count;
use crate::fuse::recurrent_products::MAX_BYTES;
use crate::hoisting::is_in_while_loop;
use crate::wide;

/// The most multiply-adds with weights that lie in rows. From here on, panels win.
const MAX_WORK: i64 = 1 << 13;
/// With more rows than this, the library gains by loading each weight once for several.
const MAX_ROWS: i64 = 4;
/// Fewer columns than this leave most of each vector idle.
const MIN_COLUMNS: i64 = 8;
/// The sums of a wider panel fit no machine's registers.
const MAX_PANEL_COLUMNS: i64 = 128;

pub(super) fn is_small_repeated_product(node: &Node, target: Target) -> bool {
    let (Op::MatMul, &[_, matrix]) = (&node.op, &node.operands[..]) else {
        return false;
    };
    let (Ok(shape), Some(count)) = (matrix.static_shape(), static_count(node.result)) else {
        return false;
    };
    let is_small = match shape[..] {
        [depth, columns] => {
            columns >= MIN_COLUMNS
                && count / columns <= MAX_ROWS
                && count.saturating_mul(depth) <= MAX_WORK
        }
        // As `pack-panels` leaves it: one row for each panel, so each weight is read once.
        [panels, _, columns] => {
            let bytes = matrix.ty().as_tensor().and_then(TensorType::static_bytes);
            let is_one_row = count == panels * columns;
            let is_constant = matches!(matrix.producer(), Some((Op::Constant { .. }, _)));
            (MIN_COLUMNS..=MAX_PANEL_COLUMNS).contains(&columns)
                && is_one_row
                && is_constant
                && bytes <= Some(MAX_BYTES)
        }
        _ => false,
    };
    // The library reads a transposed matrix as it lies, where a loop would want a copy.
    let lies_in_rows = matrix.producer().is_none_or(|(op, _)| !op.is_view());
    let is_float = matches!(matrix.element(), Ok(ElementType::F32 | ElementType::F64));
    let is_repeated = is_in_while_loop(&matrix.builder().func(), node.id);
    is_small && lies_in_rows && is_float && wide::isa_of(&target).is_some() && is_repeated
}
