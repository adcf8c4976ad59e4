//! Eigenvalues of Hermitian matrices, and singular values, by Jacobi's rotations in `f64`.
//!
//! In round `r` of a sweep, column `i` turns with column `r - i`, modulo their number. The pairs of
//! one round are disjoint, so it is a few ops on whole matrices, and a sweep meets every pair.
//!
//! The sign or phase of each vector is arbitrary, as it is in every library.

use tenon_ir::ElementType::{C128, F64};
use tenon_ir::Elementwise;
use tenon_ir::build::{Result, Val};

use super::{
    Batch, Reflectors, adjoint, diagonal, diagonal_offsets, has_nan, identity_like, scale_of,
    sides, square_side, sum_of_squares,
};
use crate::operands::reduce_all;

/// Convergence is quadratic, and takes about ten sweeps. This bounds what rounding could prolong.
const MAX_SWEEPS: i64 = 60;

/// A pair is left alone once its coupling is this small a part of its size.
const NEGLIGIBLE: f64 = 8.0 * f64::EPSILON;

/// The real eigenvalues of Hermitian matrices in ascending order, and their eigenvectors as
/// columns. Only the lower triangle is read. If that holds a NaN or an infinity, all is NaN.
pub fn eigh(a: Val) -> Result<[Val; 2]> {
    let element = a.element()?;
    let n = square_side(a)?;
    let (batch, a) = Batch::of(a)?;
    let offsets = diagonal_offsets(a)?;
    let off_diagonal = offsets.less(0).select(a, adjoint(a));
    let (a, unit) = normalised(offsets.equal(0).select(a.real().cast(element), off_diagonal));
    let is_invalid = has_nan(a)?.along(0, 3);

    let [a, vectors] = sweep(n, [a, identity_like(a)?], |partners, [a, vectors]| {
        let own = n.builder().iota(n);
        // Both columns of a pair read the one element below the diagonal, and so agree exactly.
        let flat = a.reshape(&[a.dim(0), n * n]);
        let below = flat.take(1, own.max(partners) * n + own.min(partners), false).unsqueeze(&[1]);
        let coupling = own.less(partners).select(below, below.conj());
        let sizes = diagonal(a)?.real().unsqueeze(&[1]);
        let rotation = Rotation::new(partners, sizes, coupling, sizes.like(NEGLIGIBLE));
        let turned = rotation.of_columns(adjoint(rotation.of_columns(a)));
        Ok(([turned, rotation.of_columns(vectors)], rotation.turns_any))
    })?;

    let values = diagonal(a)?.real().unsqueeze(&[1]) * unit;
    let order = values.argsort(false);
    let sorted = |x| Ok(is_invalid.select(f64::NAN, with_columns(x, order)?));
    Ok([
        batch.restore(sorted(values)?.squeeze(&[1]).cast(element.part_type())),
        batch.restore(sorted(vectors)?.cast(element)),
    ])
}

/// The factors for which `a = u diag(s) vᴴ`.
pub struct Svd<'b> {
    /// `s`, which is real and descends.
    pub values: Val<'b>,
    /// `u`.
    pub left: Val<'b>,
    /// `v`.
    pub right: Val<'b>,
}

/// If `is_full`, `u` and `v` are square; otherwise they have one column for each value. If a matrix
/// holds a NaN or an infinity, all its factors are NaN.
pub fn svd(a: Val, is_full: bool) -> Result<Svd> {
    let element = a.element()?;
    let (batch, a) = Batch::of(a)?;
    let [rows, columns] = sides(a)?;
    let of_wide = || {
        let [values, left, right] = tall_svd(adjoint(a), is_full)?;
        Ok(vec![values, right, left])
    };
    let of_tall = || Ok(tall_svd(a, is_full)?.into());
    let factors = a.builder().if_else(rows.less(columns), of_wide, of_tall)?;

    let count = rows.min(columns);
    let [left, right] = [(factors[1], rows), (factors[2], columns)].map(|(x, length)| {
        let width = if is_full { length } else { count };
        batch.restore(x.reshape(&[a.dim(0), length, width]).cast(element))
    });
    let values = batch.restore(factors[0].reshape(&[a.dim(0), count]).cast(element.part_type()));
    Ok(Svd { values, left, right })
}

/// Hestenes's method turns the columns until they are orthogonal, which makes them `u diag(s)`.
/// There must be no more of them than rows.
fn tall_svd(a: Val, is_full: bool) -> Result<[Val; 3]> {
    let [rows, n] = sides(a)?;
    let (a, unit) = normalised(a);
    let is_invalid = has_nan(a)?.along(0, 3);
    let identity = identity_like(a.like(0).broadcast(&[a.dim(0), n, n]))?;
    let [a, right] = sweep(n, [a, identity], |partners, [a, right]| {
        let sizes = sum_of_squares(a, 1);
        let coupling = (a.take(2, partners, false).conj() * a).sum(&[1], true);
        let negligible = (sizes * sizes.take(2, partners, false)).sqrt() * NEGLIGIBLE;
        let rotation = Rotation::new(partners, sizes, coupling, negligible.max(f64::MIN_POSITIVE));
        Ok(([a, right].map(|x| rotation.of_columns(x)), rotation.turns_any))
    })?;

    let values = sum_of_squares(a, 1).sqrt() * unit;
    let order = values.argsort(true);
    // Dividing by the values would fail where one is zero. A QR factorisation gives the same
    // columns up to their signs, and completes them to a basis.
    let reflectors = Reflectors::of(with_columns(a, order)?)?;
    let basis = reflectors.product(if is_full { rows } else { n })?;
    let are_flipped = diagonal(reflectors.packed)?.real().less(0);
    let none = n.like(0);
    let are_flipped =
        are_flipped.pad(false, &[(none, none), (none, basis.dim(2) - are_flipped.dim(1))]);
    let left = are_flipped.unsqueeze(&[1]).select(-basis, basis);
    let factors = [with_columns(values, order)?, left, with_columns(right, order)?];
    Ok(factors.map(|factor| is_invalid.select(f64::NAN, factor)))
}

/// The matrices in double precision with no element above 1, and what each was divided by.
fn normalised(a: Val) -> (Val, Val) {
    let wide = a.cast(if a.is_complex() { C128 } else { F64 });
    let unit = scale_of(wide, &[1, 2]);
    (wide.map_parts(|part| part / unit), unit)
}

/// The columns of each matrix in that matrix's own order.
fn with_columns<'b>(x: Val<'b>, order: Val<'b>) -> Result<Val<'b>> {
    Ok(x.take_along(2, order.broadcast(&x.dims()?), false))
}

/// Runs `round` on two matrices of `n` columns until a whole sweep has turned nothing. It takes the
/// partner of each column, and tells whether it has turned any.
fn sweep<'b>(
    n: Val<'b>,
    start: [Val<'b>; 2],
    round: impl Fn(Val<'b>, [Val<'b>; 2]) -> Result<([Val<'b>; 2], Val<'b>)>,
) -> Result<[Val<'b>; 2]> {
    let b = n.builder();
    // The loop carries the number of rounds, and how many of the latest have turned nothing.
    let last = b.while_loop(
        &[b.index(0), b.index(0), start[0], start[1]],
        |carried| Ok(carried[0].less(n * MAX_SWEEPS) & carried[1].less(n)),
        |carried| {
            let partners = (carried[0] + n - b.iota(n)) % n.max(1);
            let ([first, second], turns_any) = round(partners, [carried[2], carried[3]])?;
            Ok(vec![carried[0] + 1, turns_any.select(0, carried[1] + 1), first, second])
        },
    )?;
    Ok([last[2], last[3]])
}

/// The rotations of one round. Each tensor has one row, with an element for each column.
struct Rotation<'b> {
    partners: Val<'b>,
    cosines: Val<'b>,
    tangents: Val<'b>,
    turns_any: Val<'b>,
}

impl<'b> Rotation<'b> {
    /// Those that clear element `j, i` of a Hermitian matrix, for each column `i` and its partner
    /// `j`. `sizes` is the diagonal, and `coupling` those elements.
    fn new(partners: Val<'b>, sizes: Val<'b>, coupling: Val<'b>, negligible: Val<'b>) -> Self {
        let own = partners.builder().iota(partners.dim(0));
        let strength = coupling.modulus();
        let turns = own.not_equal(partners) & strength.greater(negligible);
        let gap = (sizes.take(2, partners, false) - sizes) * 0.5;
        // Of the two angles that would do, this is the smaller. The columns of a pair must take it
        // with opposite signs, even if their sizes are equal.
        let root = gap.abs() + gap.builder().complex(gap, strength).modulus();
        let is_smaller = gap.greater(0) | (gap.equal(0) & own.less(partners));
        let divisor = is_smaller.select(root, -root);
        let tangents = turns.select(coupling.map_parts(|part| part / divisor), 0);
        let cosines = 1.0 / (1.0 + (tangents * tangents.conj()).real()).sqrt();
        Self { partners, cosines, tangents, turns_any: reduce_all(turns, Elementwise::Or) }
    }

    fn of_columns(&self, x: Val<'b>) -> Val<'b> {
        (x - self.tangents * x.take(2, self.partners, false)).map_parts(|part| part * self.cosines)
    }
}
