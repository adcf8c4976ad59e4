//! Tridiagonal systems, by Gaussian elimination with partial pivoting in linear time.

use tenon_ir::build::{Result, Val};

use super::Batch;
use crate::operands::check_shapes;

/// The `x` for which `a x = b`, and the pivots, of which one is zero if `a` is singular.
///
/// `diagonals` holds the elements of each row of `a` before, on and after its diagonal, with the
/// rows along the last axis. The first of the first and the last of the last are not read.
pub fn tridiagonal_solve<'b>(diagonals: [Val<'b>; 3], b: Val<'b>) -> Result<[Val<'b>; 2]> {
    let builder = b.builder();
    let (batch, sides) = Batch::of(b)?;
    let count = sides.dim(0);
    let n = sides.dim(1);
    for diagonal in diagonals {
        let rows = [&batch.0[..], &[n]].concat();
        check_shapes(&diagonal.dims()?, &rows, "a diagonal and the rows of the sides")?;
    }
    let [before, on, after] = diagonals.map(|x| x.reshape(&[count, n, builder.index(1)]));
    let after = builder.iota(n).along(1, 3).equal(n - 1).select(0, after);

    // Each equation is a row of three coefficients and then its sides. A last one of zeros, which
    // never wins a pivot, spares the loops a special step.
    let none = (n.like(0), n.like(0));
    let equations = builder.concat(&[before, on, after, sides], 2).move_axis(1, 0);
    let equations = equations.pad(0, &[(n.like(0), n.like(1)), none, none]);
    let width = equations.dim(2);
    let equation = |all: Val<'b>, row: Val<'b>| all.take(0, row, false);
    let coefficient = |equation: Val<'b>, column: i64| equation.slice(1, column, 1, 1);
    let right_sides = |equation: Val<'b>| equation.slice(1, 3, width - 3, 1);
    // Drops a first coefficient that is zero, so that the others line up with the next equation's.
    let advance = |equation: Val<'b>| {
        let zero = coefficient(equation, 0).full_like(0);
        builder.concat(&[equation.slice(1, 1, 2, 1), zero, right_sides(equation)], 1)
    };
    let store =
        |all: Val<'b>, row, new| all.scatter(&[None, Some(0), Some(1)], &[row], new, false, None);

    let first = advance(equation(equations, n.like(0)));
    let upper = builder.for_loop(n, &[first, equations.full_like(0)], |row, carried| {
        let current = carried[0];
        let next = equation(equations, row + 1);
        let swaps = coefficient(next, 0).modulus().greater(coefficient(current, 0).modulus());
        let kept = swaps.select(next, current);
        let other = swaps.select(current, next);
        let rest = other - coefficient(other, 0) / coefficient(kept, 0) * kept;
        Ok(vec![advance(rest), store(carried[1], row, kept)])
    })?[1];

    // The loop carries the solution, and apart from it the two rows after the one to find.
    let zeros = right_sides(first).full_like(0);
    let start = [zeros.broadcast(&[n, count, width - 3]), zeros, zeros];
    let solution = builder.for_loop(n, &start, |done, carried| {
        let row = n - 1 - done;
        let own = equation(upper, row);
        let known = coefficient(own, 1) * carried[1] + coefficient(own, 2) * carried[2];
        let found = (right_sides(own) - known) / coefficient(own, 0);
        Ok(vec![store(carried[0], row, found), found, carried[1]])
    })?[0];
    let pivots = upper.slice(0, 0, n, 1).slice(2, 0, 1, 1).squeeze(&[2]);
    Ok([solution, pivots].map(|x| batch.restore(x.move_axis(0, 1))))
}
