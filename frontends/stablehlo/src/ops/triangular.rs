//! `cholesky` and `triangular_solve`.

use tenon_frontend_common::linalg::{Triangle, adjoint, has_nan, transposed};
use tenon_ir::LibraryOp;

use super::prelude::*;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        Lowering::new("cholesky", cholesky).in_compute_type(),
        Lowering::new("triangular_solve", triangular_solve).in_compute_type(),
    ]
}

fn cholesky<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let a = node.operand(0)?;
    // The upper factor is the adjoint of the lower factor of the adjoint.
    let is_lower = node.attr_or("lower", false)?;
    let oriented = |x| if is_lower { x } else { adjoint(x) };
    let factor = node.builder().op(Op::Library(LibraryOp::Cholesky), &[oriented(a)]);
    // Where a matrix has no factor, XLA gives NaN in both triangles.
    let rank = factor.rank()?;
    let has_failed = has_nan(factor)?.unsqueeze(&[rank - 2, rank - 1]);
    Ok(oriented(has_failed.select(f64::NAN, factor)))
}

fn triangular_solve<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [a, b] = node.first()?;
    let triangle =
        Triangle { is_lower: node.attr("lower")?, has_unit_diagonal: node.attr("unit_diagonal")? };
    let (a, triangle) = match node.attr("transpose_a")? {
        "NO_TRANSPOSE" => (a, triangle),
        "TRANSPOSE" => (transposed(a), triangle.transposed()),
        "ADJOINT" => (adjoint(a), triangle.transposed()),
        other => return Err(Error::invalid(format!("'{other}' is no way to transpose"))),
    };
    Ok(if node.attr("left_side")? { triangle.solve(a, b) } else { triangle.solve_on_right(a, b) })
}
