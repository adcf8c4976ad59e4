//! `pack-panels`: cuts the weights of a [recurrent product](super::recurrent_products) into panels,
//! each of which is contiguous and as wide as the sums that the registers hold.
//!
//! ```mlir
//!                                                %rows = core.broadcast %h, 3, 1, 64
//! %y = core.matmul %h, %w : tensor<1x192xf32> => %p = core.matmul %rows, (%w as 3x64x64)
//!                                                %y = core.reshape %p, 1, 192
//! ```
//!
//! `form-kernels` makes such a product a loop, which spares each step a call of the library.
//! `alternate-sweeps` then has it start with the panels that are still in the cache.

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Diagnostic, ElementType, Func, Level, Numerics};

use super::recurrent_products::{MAX_BYTES, MIN_BYTES, RowProduct};
use super::replace::{find_all, replace_all};
use crate::{Context, Pass, wide};

/// The widths of a panel in registers, each with the relative time that a column then takes. A
/// narrower one keeps several partial sums, and loads each element of the row more often.
const PANEL_COSTS: [(i64, i64); 3] = [(8, 100), (4, 104), (2, 112)];
/// The zeros that fill the last panel may be one part in this many of the columns.
const COLUMNS_PER_ZERO: i64 = 8;
/// Rows that are no whole number of vectors are packed from so many times fewer weights on.
const RAGGED_ROWS_FACTOR: i64 = 16;

pub(super) fn pass() -> Pass {
    Pass::on_functions("pack-panels", "Cuts the weights of a recurrence into panels", run)
        .at(Level::Core..=Level::Core)
        .with_target()
        .with_option("min-bytes", MIN_BYTES, "No more weights than this are left in rows")
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    // Partial sums are not strict, and Cranelift's vectors are narrower than the library's.
    let (Some(isa), Numerics::Default) = (wide::isa_of(&context.target()), context.numerics())
    else {
        return Ok(());
    };
    let min_bytes: i64 = context.option("min-bytes")?;
    let products = find_all(func, |id| {
        let product = RowProduct::of(func, id)?;
        let is_float = matches!(product.element, ElementType::F32 | ElementType::F64);
        let lanes = (isa.register_bytes() / product.element.size()) as i64;
        // In rows of another length, vectors straddle cache lines, and a slow tail is left.
        let has_whole_vectors = product.columns % lanes == 0;
        let min_bytes = if has_whole_vectors { min_bytes } else { min_bytes / RAGGED_ROWS_FACTOR };
        if !is_float || product.bytes_of(product.columns) <= min_bytes {
            return None;
        }
        let panels = Panels::covering(product.columns, lanes)?;
        let is_small = product.bytes_of(panels.columns()) <= MAX_BYTES;
        is_small.then_some((product, panels))
    });
    let count = replace_all(func, "multiply-by-panels", &products, multiply_by_panels)?;
    context.count("products-packed", count);
    Ok(())
}

#[derive(Clone, Copy)]
struct Panels {
    count: i64,
    width: i64,
}

impl Panels {
    /// The quickest, unless all of them waste too much.
    fn covering(columns: i64, lanes: i64) -> Option<Self> {
        let candidates = PANEL_COSTS.map(|(registers, cost)| {
            let width = registers * lanes;
            (Self { count: (columns + width - 1) / width, width }, cost)
        });
        let wastes_little =
            |panels: &Self| (panels.columns() - columns) * COLUMNS_PER_ZERO <= columns;
        let thrifty = candidates.into_iter().filter(|(panels, _)| wastes_little(panels));
        Some(thrifty.min_by_key(|&(panels, cost)| panels.columns() * cost)?.0)
    }

    fn columns(self) -> i64 {
        self.count * self.width
    }
}

fn multiply_by_panels<'b>(
    b: &'b Builder,
    (product, panels): &(RowProduct, Panels),
) -> Result<Val<'b>> {
    let RowProduct { depth, columns, .. } = *product;
    let none = b.index(0);
    let zeros = b.index(panels.columns() - columns);
    let padded = product.weights(b).pad(0, &[(none, none), (none, zeros)]);
    let cut = padded.reshape(&b.indices(&[depth, panels.count, panels.width]));
    let Some(weights) = b.stored(cut.transpose(&[1, 0, 2])) else {
        // The budget for folding is spent.
        return Ok(b.val(product.row).matmul(product.weights(b)));
    };
    let row = b.val(product.row).reshape(&b.indices(&[1, 1, depth]));
    let rows = row.broadcast(&b.indices(&[panels.count, 1, depth]));
    let result = rows.matmul(weights).reshape(&b.indices(&[1, panels.columns()]));
    Ok(result.slice(1, 0, columns, 1))
}
