//! Inverses, determinants, solvers and decompositions of general matrices.

use tenon_frontend_common::linalg::{
    self, Lu, Triangle, adjoint, has_nan, identity_like, sides, square_side,
};
use tenon_ir::LibraryOp;

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let rows = [
        op("MatrixInverse", |node| solve(node, identity_like(node.operand(0)?)?)),
        op("MatrixSolve", |node| solve(node, node.operand(1)?)),
        op("MatrixSolveLs", least_squares),
        op("MatrixDeterminant", |node| Lu::of(node.operand(0)?)?.determinant()),
        multi("LogMatrixDeterminant", "sign:T log_abs_determinant:T", log_determinant),
        multi("Lu", "lu:T p:output_idx_type=i32", lu),
        multi("Qr", "q:T r:T", |node| {
            Ok(linalg::qr(node.operand(0)?, node.attr_or("full_matrices", false)?)?.into())
        }),
        multi("SelfAdjointEigV2", "e:T v:T", eigenvalues),
        multi("Svd", "s:T u:T v:T", singular_values),
        op("TridiagonalSolve", tridiagonal_solve),
    ];
    rows.map(Row::in_compute_type).into()
}

/// The factors of square matrices. As in TensorFlow, a pivot that is exactly zero fails the run.
fn invertible(a: Val) -> Result<Lu> {
    square_side(a)?;
    let lu = Lu::of(a)?;
    let is_regular = reduce_all(lu.pivots()?.not_equal(0), Elementwise::And);
    a.builder().check(is_regular, "the matrix is not invertible", &[])?;
    Ok(lu)
}

fn solve<'b>(node: &Node<'b>, right_sides: Val<'b>) -> Result<Val<'b>> {
    let a = node.operand(0)?;
    invertible(if node.attr_or("adjoint", false)? { adjoint(a) } else { a })?.solve(right_sides)
}

fn lu<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let lu = invertible(node.operand(0)?)?;
    Ok(vec![lu.factors, lu.permutation.cast(result_element(node, "output_idx_type", 1)?)])
}

fn log_determinant<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let a = node.operand(0)?;
    let pivots = Lu::of(a)?.signed_pivots()?;
    let last = [pivots.rank()? - 1];
    let logarithm = pivots.modulus().log().sum(&last, false);
    let units = pivots.map_parts(|part| part / pivots.modulus());
    let sign = units.reduce(Elementwise::Mul, &last, false);
    // TensorFlow takes any logarithm that is not finite, NaN too, for one of the infinities.
    let is_finite = logarithm.abs().less(f64::INFINITY);
    let infinite = logarithm.greater(0).select(logarithm, f64::NEG_INFINITY);
    Ok(vec![is_finite.select(sign, 0), is_finite.select(logarithm, infinite).cast(a.element()?)])
}

/// What stands for vectors that were not asked for.
fn no_vectors(a: Val) -> Val {
    a.like(0).broadcast(&[a.builder().index(0)])
}

fn eigenvalues<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let a = node.operand(0)?;
    let [values, vectors] = linalg::eigh(a)?;
    let vectors = if node.attr_or("compute_v", true)? { vectors } else { no_vectors(a) };
    Ok(vec![values.cast(a.element()?), vectors])
}

fn singular_values<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let a = node.operand(0)?;
    let svd = linalg::svd(a, node.attr_or("full_matrices", false)?)?;
    let values = svd.values.cast(a.element()?);
    Ok(if node.attr_or("compute_uv", true)? {
        vec![values, svd.left, svd.right]
    } else {
        vec![values, no_vectors(a), no_vectors(a)]
    })
}

/// The solution of least residual, and among those the one of least norm.
fn least_squares<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [a, right_sides, penalty] = node.first()?;
    let [rows, columns] = sides(a)?;
    if !node.attr_or("fast", true)? {
        return Ok(pseudoinverse(a)?.matmul(right_sides));
    }
    let penalty = scalar(penalty).cast(a.element()?);
    let solve_normal = |gram: Val<'b>, right_sides: Val<'b>| {
        let gram = gram + identity_like(gram)? * penalty;
        let factor = b.op(Op::Library(LibraryOp::Cholesky), &[gram]);
        let has_full_rank = !reduce_all(has_nan(factor)?, Elementwise::Or);
        b.check(has_full_rank, "the matrix is rank deficient: set fast=False, or regularise", &[])?;
        let lower = Triangle { is_lower: true, has_unit_diagonal: false };
        Ok(lower.transposed().solve(adjoint(factor), lower.solve(factor, right_sides)))
    };
    let of_wide = || Ok(vec![adjoint(a).matmul(solve_normal(a.matmul(adjoint(a)), right_sides)?)]);
    let of_tall = || Ok(vec![solve_normal(adjoint(a).matmul(a), adjoint(a).matmul(right_sides))?]);
    Ok(b.if_else(rows.less(columns), of_wide, of_tall)?[0])
}

/// Singular values that rounding could account for count as zero.
fn pseudoinverse(a: Val) -> Result<Val> {
    let svd = linalg::svd(a, false)?;
    let last = svd.values.rank()? - 1;
    let element = svd.values.element()?;
    let epsilon = if element == ElementType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let greatest = svd.values.reduce(Elementwise::Max, &[last], true);
    let counts = svd.values.greater(greatest * svd.values.dim(last).cast(element) * epsilon);
    let inverses = counts.select(1.0 / svd.values, 0).unsqueeze(&[last]);
    Ok(svd.right.map_parts(|part| part * inverses).matmul(adjoint(svd.left)))
}

/// Operand 0 holds the diagonals as three rows, from the top one down. Pivoting is never wrong, so
/// it is done whether it is asked for or not. The solution of a singular system is NaN.
fn tridiagonal_solve<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    if node.attr_or("perturb_singular", false)? {
        return Err(Error::unsupported("perturb_singular is not supported"));
    }
    let [diagonals, right_sides] = node.first()?;
    let [count, _] = sides(diagonals)?;
    node.builder().check(count.equal(3), "expected 3 diagonals, found {}", &[count])?;
    let axis = diagonals.rank()? - 2;
    let diagonals = [2, 1, 0].map(|row| diagonals.slice(axis, row, 1, 1).squeeze(&[axis]));
    let [solution, pivots] = linalg::tridiagonal_solve(diagonals, right_sides)?;
    let is_singular = pivots.equal(0).reduce(Elementwise::Or, &[axis], true).unsqueeze(&[axis]);
    Ok(is_singular.select(f64::NAN, solution))
}
