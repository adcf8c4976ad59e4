//! `cholesky` and `triangular_solve`.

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
    // The upper factor is the transposed lower factor of the transposed matrix.
    let is_upper = !node.attr_or("lower", false)?;
    let factor =
        node.builder().op(Op::Library(LibraryOp::Cholesky), &[transposed_if(is_upper, a)?]);
    // Where a matrix has no factor, XLA gives NaN in both triangles.
    let rank = a.rank()?;
    let has_failed = factor.is_nan().reduce(Elementwise::Or, &[rank - 2, rank - 1], true);
    transposed_if(is_upper, has_failed.select(factor.like(f64::NAN), factor))
}

fn triangular_solve<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [a, b] = node.first()?;
    let is_on_right = !node.attr::<bool>("left_side")?;
    // Without complex numbers, the adjoint is the transpose.
    let asks_for_transpose = match node.attr("transpose_a")? {
        "NO_TRANSPOSE" => false,
        "TRANSPOSE" | "ADJOINT" => true,
        other => return Err(Error::invalid(format!("'{other}' is no way to transpose"))),
    };
    // `x a = b` is `aᵀ xᵀ = bᵀ`, and each transpose swaps the triangles.
    let transposes_a = asks_for_transpose != is_on_right;
    let solve = LibraryOp::TriangularSolve {
        lower: node.attr::<bool>("lower")? != transposes_a,
        unit_diagonal: node.attr("unit_diagonal")?,
    };
    let operands = [transposed_if(transposes_a, a)?, transposed_if(is_on_right, b)?];
    transposed_if(is_on_right, node.builder().op(Op::Library(solve), &operands))
}

fn transposed_if(condition: bool, matrices: Val) -> Result<Val> {
    let rank = matrices.rank()?;
    ensure!(rank >= 2, "expected matrices, found {}", matrices.ty());
    Ok(if condition { matrices.move_axis(rank - 1, rank - 2) } else { matrices })
}
