//! Triangular matrices: the Cholesky factor, and solving for one.

use tenon_frontend_common::linalg::adjoint;
use tenon_ir::LibraryOp;

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("Cholesky", |node| {
            Ok(node.builder().op(Op::Library(LibraryOp::Cholesky), &[node.operand(0)?]))
        })
        .in_compute_type(),
        op("MatrixTriangularSolve", triangular_solve).in_compute_type(),
    ]
}

fn triangular_solve<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [mut matrix, rhs] = node.first()?;
    let rank = matrix.rank()?;
    ensure!(
        rank >= 2 && rhs.rank()? >= 2,
        "expected matrices, found {} and {}",
        matrix.ty(),
        rhs.ty()
    );
    let mut lower = node.attr_or("lower", true)?;
    // `lower` names the triangle before it is transposed.
    if node.attr_or("adjoint", false)? {
        matrix = adjoint(matrix);
        lower = !lower;
    }

    let matrix_extents = matrix.dims()?;
    let rhs_extents = rhs.dims()?;
    let (matrix_batch, square) = matrix_extents.split_at(rank - 2);
    let (rhs_batch, sides) = rhs_extents.split_at(rhs_extents.len() - 2);
    let batch = b.broadcast_extents(matrix_batch, rhs_batch);
    let operands = [
        matrix.broadcast(&[&batch[..], square].concat()),
        rhs.broadcast(&[&batch[..], sides].concat()),
    ];
    Ok(b.op(Op::Library(LibraryOp::TriangularSolve { lower, unit_diagonal: false }), &operands))
}
