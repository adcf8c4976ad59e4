//! `merge-products`: makes one product of those that multiply the same row by constant matrices, in
//! a loop.
//!
//! ```mlir
//!                                              %both = core.matmul %h, (%a and %b, side by side)
//! %x = core.matmul %h, %a : tensor<1x64xf32>   %x = core.slice %both, 0, 64, 1 {axis = 1}
//! %y = core.matmul %h, %b : tensor<1x96xf32>   %y = core.slice %both, 64, 96, 1 {axis = 1}
//! ```
//!
//! Such a step waits for its weights, once they overflow the first-level cache. One product reads
//! them forwards and backwards in turn, and so starts with the part that is still there. Two would
//! evict each other's.

use std::cell::OnceCell;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tenon_ir::{Diagnostic, Func, Level, Region, Value};

use super::recurrent_products::{MAX_BYTES, MIN_BYTES, RowProduct};
use super::replace::replace_all;
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("merge-products", "Joins the products of one row in a recurrence", run)
        .at(Level::Core..=Level::Core)
        .with_option("min-bytes", MIN_BYTES, "Fewer weights stay in the first-level cache")
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut siblings = IndexMap::<(Region, Value), Vec<RowProduct>, FxBuildHasher>::default();
    for id in func.walk(func.body()) {
        if let Some(product) = RowProduct::of(func, id) {
            siblings.entry((func.parent_region(id), product.row)).or_default().push(product);
        }
    }

    let worthwhile_bytes = context.option("min-bytes")?..=MAX_BYTES;
    let mut merged = 0;
    for products in siblings.values().filter(|products| products.len() > 1) {
        let columns = products.iter().map(|product| product.columns).sum();
        if worthwhile_bytes.contains(&products[0].bytes_of(columns)) {
            merged += merge(func, products)?;
        }
    }
    context.count("products-merged", merged);
    Ok(())
}

/// Gives the number of products that it has replaced.
fn merge(func: &mut Func, products: &[RowProduct]) -> Result<usize, Diagnostic> {
    let mut start = 0;
    let mut parts = Vec::new();
    for product in products {
        parts.push((product.id, (product, start)));
        start += product.columns;
    }
    // The first replacement builds the whole product, which stands before all the others.
    let whole = OnceCell::new();
    replace_all(func, "slice-one-product", &parts, |b, &(product, start)| {
        let row = b.val(product.row);
        let multiply = || {
            let weights: Vec<_> = products.iter().map(|product| product.weights(b)).collect();
            Some(row.matmul(b.stored(b.concat(&weights, 1))?).value())
        };
        Ok(match *whole.get_or_init(multiply) {
            Some(whole) => b.val(whole).slice(1, start, product.columns, 1),
            // The budget for folding is spent.
            None => row.matmul(product.weights(b)),
        })
    })
}
