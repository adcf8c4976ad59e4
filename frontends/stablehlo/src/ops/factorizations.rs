//! The custom calls that JAX writes for linear algebra: into LAPACK for the CPU, and into XLA's own
//! library for the TPU.
//!
//! Their layouts only say how the foreign function wants its memory, so the operands are ordinary
//! matrices here. Where shapes are symbolic, further operands give those of the results, and are
//! not needed.

use ElementType::I32;
use tenon_frontend_common::linalg::{
    self, Lu, Reflectors, Triangle, adjoint, diagonal_offsets, has_nan, sides, transposed,
};
use tenon_ir::LibraryOp;

use super::calls::setting;
use super::prelude::*;

type Call = for<'b> fn(&Node<'b>) -> Result<Vec<Val<'b>>>;

/// The lowering of a custom call, if it is one of these.
pub(super) fn lowering_of(target: &str) -> Option<Call> {
    Some(match lapack_routine(target) {
        Some("potrf") => potrf,
        Some("trsm") => trsm,
        Some("getrf") => getrf,
        Some("geqrf") => geqrf,
        Some("orgqr" | "ungqr") => orgqr,
        Some("syevd" | "heevd") => syevd,
        Some("gesdd") => gesdd,
        Some("gtsv") => gtsv,
        _ => match target {
            "LuDecomposition" => lu_decomposition,
            "Qr" => geqrf,
            "ProductOfElementaryHouseholderReflectors" => orgqr,
            "Eigh" => eigh,
            _ => return None,
        },
    })
}

/// The `potrf` of `lapack_spotrf_ffi`. The letter before it repeats the element type.
fn lapack_routine(target: &str) -> Option<&str> {
    target.strip_prefix("lapack_")?.strip_suffix("_ffi")?.strip_prefix(['s', 'd', 'c', 'z'])
}

/// One of LAPACK's options, which must be among `choices`.
fn letter(node: &Node, name: &str, choices: &str) -> Result<char> {
    let code = setting(node, name).and_then(|code| u8::try_from(code.as_int()?).ok());
    code.map(char::from).filter(|&letter| choices.contains(letter)).ok_or_else(|| {
        Error::unsupported(format!("the option '{name}' must be one of the letters {choices}"))
    })
}

fn is_lower(node: &Node) -> Result<bool> {
    Ok(letter(node, "uplo", "LU")? == 'L')
}

/// LAPACK's `info` for each matrix: the first position, counted from 1, at which it has a zero
/// pivot, or else 0.
fn first_zero(pivots: Val) -> Result<Val> {
    let last = pivots.rank()? - 1;
    let count = pivots.dim(last);
    let positions = pivots.equal(0).select(pivots.builder().iota(count), count);
    let first = positions.reduce(Elementwise::Min, &[last], false);
    Ok(first.less(count).select(first + 1, 0).cast(I32))
}

/// JAX asks only whether `info` is 0, so a failure does not tell where it was.
fn potrf<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let a = node.operand(0)?;
    let is_lower = is_lower(node)?;
    let oriented = |x| if is_lower { x } else { adjoint(x) };
    let factor = node.builder().op(Op::Library(LibraryOp::Cholesky), &[oriented(a)]);
    // The other triangle stays as it was.
    let written = diagonal_offsets(a)?.greater(0).select(oriented(a), factor);
    Ok(vec![oriented(written), has_nan(factor)?.cast(I32)])
}

fn trsm<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [a, mut b] = node.first()?;
    // Some versions of JAX pass a factor for the sides, where others pass a shape or nothing.
    if let Some(factor) = node.optional_operand(2)
        && factor.element()? == b.element()?
    {
        b = b * factor;
    }
    let has_unit_diagonal = letter(node, "diag", "NU")? == 'U';
    let triangle = Triangle { is_lower: is_lower(node)?, has_unit_diagonal };
    let (a, triangle) = match letter(node, "trans_x", "NTC")? {
        'N' => (a, triangle),
        'T' => (transposed(a), triangle.transposed()),
        _ => (adjoint(a), triangle.transposed()),
    };
    let is_on_left = letter(node, "side", "LR")? == 'L';
    Ok(vec![if is_on_left { triangle.solve(a, b) } else { triangle.solve_on_right(a, b) }])
}

fn getrf<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let lu = Lu::of(node.operand(0)?)?;
    Ok(vec![lu.factors, (lu.swaps + 1).cast(I32), first_zero(lu.pivots()?)?])
}

fn lu_decomposition<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let lu = Lu::of(node.operand(0)?)?;
    Ok(vec![lu.factors, lu.swaps.cast(I32), lu.permutation.cast(I32)])
}

fn geqrf<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let Reflectors { packed, scales } = Reflectors::of(node.operand(0)?)?;
    Ok(vec![packed, scales])
}

fn orgqr<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [packed, scales] = node.first()?;
    let [_, columns] = sides(packed)?;
    Ok(vec![Reflectors { packed, scales }.product(columns)?])
}

fn syevd<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let a = node.operand(0)?;
    let [values, vectors] = linalg::eigh(if is_lower(node)? { a } else { adjoint(a) })?;
    Ok(vec![vectors, values, has_nan(vectors)?.cast(I32)])
}

/// Its settings are a list, of which the first says whether to read the lower triangle. The others
/// ask for no more than a sorted and accurate result.
fn eigh<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let a = node.operand(0)?;
    let is_lower = node.attr::<&str>("backend_config")?.starts_with('1');
    let [values, vectors] = linalg::eigh(if is_lower { a } else { adjoint(a) })?;
    Ok(vec![vectors, values])
}

/// The first result is what LAPACK leaves of its input, which means nothing. So do the vectors if
/// they are not asked for, but they have their full shapes then.
fn gesdd<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let a = node.operand(0)?;
    let svd = linalg::svd(a, letter(node, "mode", "ASN")? != 'S')?;
    Ok(vec![a, svd.values, svd.left, adjoint(svd.right), has_nan(a)?.cast(I32)])
}

/// The first three results are what LAPACK leaves of the diagonals, which means nothing.
fn gtsv<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [before, on, after, b] = node.first()?;
    let [solution, pivots] = linalg::tridiagonal_solve([before, on, after], b)?;
    Ok(vec![before, on, after, solution, first_zero(pivots)?])
}
