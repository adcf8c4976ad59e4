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
use tenon_ir::{Dense, Diagnostic, Func, Level, Op, OpId, Region, Value};

use super::replace::replace_all;
use crate::hoisting::is_in_while_loop;
use crate::{Context, Pass};

const DEFAULT_MIN_BYTES: i64 = 32 << 10;
/// Of more weights, the first level holds too small a part to repay a second copy of them.
const MAX_BYTES: i64 = 256 << 10;

pub(super) fn pass() -> Pass {
    Pass::on_functions("merge-products", "Joins the products of one row in a recurrence", run)
        .at(Level::Core..=Level::Core)
        .with_option("min-bytes", DEFAULT_MIN_BYTES, "Fewer weights stay in the first-level cache")
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut siblings = IndexMap::<(Region, Value), Vec<Product>, FxBuildHasher>::default();
    for id in func.walk(func.body()) {
        if let Some(product) = Product::of(func, id) {
            siblings.entry((func.parent_region(id), product.row)).or_default().push(product);
        }
    }

    let worthwhile_bytes = context.option("min-bytes")?..=MAX_BYTES;
    let mut merged = 0;
    for products in siblings.values().filter(|products| products.len() > 1) {
        if worthwhile_bytes.contains(&products.iter().map(|product| product.bytes).sum()) {
            merged += merge(func, products)?;
        }
    }
    context.count("products-merged", merged);
    Ok(())
}

/// A row times a constant matrix, in a loop.
struct Product {
    id: OpId,
    row: Value,
    weights: Dense,
    columns: i64,
    bytes: i64,
}

impl Product {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let (Op::MatMul, &[row, matrix]) = (func.op(id), func.operands(id)) else {
            return None;
        };
        let weights = func.constant(matrix).filter(|weights| !weights.is_splat())?.clone();
        let &[depth, columns] = weights.shape() else {
            return None;
        };
        let is_row = func.ty(row).as_tensor()?.static_shape()?[..] == [1, depth];
        let bytes = (weights.len() * weights.element().size()) as i64;
        (is_row && is_in_while_loop(func, id)).then_some(Self { id, row, weights, columns, bytes })
    }
}

/// Gives the number of products that it has replaced.
fn merge(func: &mut Func, products: &[Product]) -> Result<usize, Diagnostic> {
    let mut start = 0;
    let mut parts = Vec::new();
    for product in products {
        parts.push((product.id, (start, product.columns)));
        start += product.columns;
    }
    // The first replacement builds the whole product, which stands before all the others.
    let whole = OnceCell::new();
    replace_all(func, "slice-one-product", &parts, |b, &(start, columns)| {
        let multiply = || b.val(products[0].row).matmul(b.constant(joined_weights(products)));
        let whole = whole.get_or_init(|| multiply().value());
        Ok(b.val(*whole).slice(1, start, columns, 1))
    })
}

/// The matrices side by side.
fn joined_weights(products: &[Product]) -> Dense {
    let first = &products[0].weights;
    let depth = first.shape()[0];
    let mut bytes = Vec::new();
    for row in 0..depth as usize {
        for product in products {
            let row_bytes = product.columns as usize * first.element().size();
            bytes.extend_from_slice(&product.weights.bytes()[row * row_bytes..][..row_bytes]);
        }
    }
    let columns = products.iter().map(|product| product.columns).sum();
    Dense::new(first.element(), &[depth, columns], bytes).expect("the rows fill the shape")
}
