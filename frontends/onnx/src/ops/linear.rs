//! Matrix products.

use tenon_frontend_common::compose::einsum;
use tenon_frontend_common::linalg::Lu;
use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Elementwise};

use super::{as_floats, op, stretched};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("Det", 11, |node| Lu::of(node.operand(0)?)?.determinant()).in_compute_type(),
        op("Einsum", 12, |node| einsum(node.builder(), node.attr("equation")?, node.operands())),
        op("Gemm", 1, gemm).in_compute_type(),
        op("GroupedMatMul", 29, grouped_matmul).in_compute_type(),
        op("MatMul", 1, |node| node.first().map(|[a, b]| a.matmul(b))),
    ]
}

/// Swaps the last two axes, if there are two and the attribute says so.
pub(super) fn transposed_if<'b>(node: &Node<'b>, name: &str, x: Val<'b>) -> Result<Val<'b>> {
    let rank = x.rank()?;
    Ok(if node.attr_or(name, false)? && rank >= 2 { x.move_axis(rank - 1, rank - 2) } else { x })
}

/// Before opset 7, C without `broadcast` has the product's shape, which broadcasting leaves as it
/// is.
pub(super) fn gemm<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [a, b] = node.first()?;
    let alpha = node.attr_or("alpha", 1.0)?;
    let beta = node.attr_or("beta", 1.0)?;
    let [_, _] = dims_of(b, "B")?;
    let scaled = |x: Val<'b>, factor: f64| {
        if factor == 1.0 { Ok(x) } else { as_floats(x, |x| x * factor) }
    };
    let product =
        scaled(transposed_if(node, "transA", a)?.matmul(transposed_if(node, "transB", b)?), alpha)?;
    match node.optional_operand(2).filter(|_| beta != 0.0) {
        Some(c) => Ok(product + stretched(scaled(c, beta)?, product)),
        None => Ok(product),
    }
}

/// One product per group, of the rows that select it.
fn grouped_matmul<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, weights, selected] = node.first()?;
    let weights = transposed_if(node, "transB", weights)?;
    let [groups, depth, width] = dims_of(weights, "the weights")?;
    let [rows, choices] = dims_of(selected, "the indices")?;
    let x = shaped(x, &[rows, depth], "the input")?;
    let selected = selected.cast(ElementType::I64);
    let are_valid = (selected.greater_equal(0) & selected.less(groups)).reduce(
        Elementwise::And,
        &[0, 1],
        false,
    );
    b.check(are_valid, "an index is out of range for {} groups", &[groups])?;
    let fill_group = |group: Val<'b>, output: &[Val<'b>]| {
        let places = selected.equal(group).nonzero();
        let product =
            x.gather_nd(places.slice(1, 0, 1, 1), 0, false).matmul(weights.take(0, group, false));
        Ok(vec![output[0].scatter_nd(places, product, false, None)])
    };
    let output =
        b.for_loop(groups, &[x.like(0).broadcast(&[rows, choices, width])], fill_group)?[0];
    match node.optional_operand(3) {
        Some(bias) => {
            Ok(output + shaped(bias, &[groups, width], "the bias")?.take(0, selected, false))
        }
        None => Ok(output),
    }
}

/// The squared distance from each row of `x` to each row of `points`. As a matrix product, that
/// between close points would cancel away.
pub(super) fn squared_distances<'b>(x: Val<'b>, points: Val<'b>) -> Val<'b> {
    let differences = x.unsqueeze(&[2]) - points.transpose(&[1, 0]);
    (differences * differences).sum(&[1], false)
}
