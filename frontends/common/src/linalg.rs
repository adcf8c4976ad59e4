//! Dense linear algebra on batches of real or complex matrices, in the last two axes.
//!
//! Each factorisation is a loop of `core` ops, whose every step works on all matrices of the batch
//! at once. So it takes any extents, and a run can be stopped between steps. That suits the small
//! matrices of geometry and statistics; on a large one it is several times slower than LAPACK.

mod householder;
mod jacobi;
mod lu;
mod tridiagonal;

pub use householder::{Reflectors, qr};
pub use jacobi::{Svd, eigh, svd};
pub use lu::Lu;
use tenon_ir::build::{Result, Val};
use tenon_ir::{Elementwise, LibraryOp, Op, ensure};
pub use tridiagonal::tridiagonal_solve;

/// Each matrix transposed.
pub fn transposed(x: Val) -> Val {
    x.then(|_| {
        let rank = x.rank()?;
        ensure!(rank >= 2, "expected matrices, found {}", x.ty());
        Ok(x.move_axis(rank - 1, rank - 2))
    })
}

/// Each matrix transposed and conjugated.
pub fn adjoint(x: Val) -> Val {
    transposed(x).conj()
}

/// The numbers of rows and columns.
pub fn sides(x: Val) -> Result<[Val; 2]> {
    let rank = x.rank()?;
    ensure!(rank >= 2, "expected matrices, found {}", x.ty());
    Ok([x.dim(rank - 2), x.dim(rank - 1)])
}

/// The number of rows, which must also be that of the columns.
pub fn square_side(x: Val) -> Result<Val> {
    let [rows, columns] = sides(x)?;
    let message = "a matrix of {} by {} is not square";
    x.builder().check(rows.equal(columns), message, &[rows, columns])?;
    Ok(rows)
}

/// For each element of a matrix, how far to the right of the diagonal it lies.
pub fn diagonal_offsets(x: Val) -> Result<Val> {
    let b = x.builder();
    let sides = sides(x)?;
    Ok(b.positions(&sides, 1) - b.positions(&sides, 0))
}

/// The elements on the diagonal, along one axis.
pub fn diagonal(x: Val) -> Result<Val> {
    let [rows, columns] = sides(x)?;
    let mut extents = x.dims()?;
    let last = extents.len() - 2;
    extents.splice(last.., [rows * columns]);
    Ok(x.reshape(&extents).slice(last, 0, rows.min(columns), columns + 1))
}

/// Matrices of the type and shape of `x`, with ones on the diagonal and zeros elsewhere.
pub fn identity_like(x: Val) -> Result<Val> {
    Ok(diagonal_offsets(x)?.equal(0).cast(x.element()?).broadcast(&x.dims()?))
}

/// Whether each matrix holds a NaN.
pub fn has_nan(x: Val) -> Result<Val> {
    let rank = x.rank()?;
    ensure!(rank >= 2, "expected matrices, found {}", x.ty());
    Ok(x.is_nan().reduce(Elementwise::Or, &[rank - 2, rank - 1], false))
}

/// Which part of a matrix a triangular system reads.
#[derive(Clone, Copy)]
pub struct Triangle {
    pub is_lower: bool,
    /// Whether the diagonal is taken to be ones.
    pub has_unit_diagonal: bool,
}

impl Triangle {
    /// The same part of the transposed matrix.
    pub fn transposed(self) -> Self {
        Self { is_lower: !self.is_lower, ..self }
    }

    /// The `x` for which `a x = b`. The batches must be equal.
    pub fn solve<'b>(self, a: Val<'b>, b: Val<'b>) -> Val<'b> {
        let Self { is_lower: lower, has_unit_diagonal: unit_diagonal } = self;
        a.builder().op(Op::Library(LibraryOp::TriangularSolve { lower, unit_diagonal }), &[a, b])
    }

    /// The `x` for which `x a = b`, which is `aᵀ xᵀ = bᵀ`.
    pub fn solve_on_right<'b>(self, a: Val<'b>, b: Val<'b>) -> Val<'b> {
        transposed(self.transposed().solve(transposed(a), transposed(b)))
    }
}

/// The axes before the last two, which the algorithms see as one.
struct Batch<'b>(Vec<Val<'b>>);

impl<'b> Batch<'b> {
    /// The batch of some matrices, and those as a tensor of rank 3.
    fn of(x: Val<'b>) -> Result<(Self, Val<'b>)> {
        let element = x.element()?;
        let can_factor = element.part_type().complex_type().is_some();
        ensure!(can_factor, "cannot factor a matrix of {element}");
        let [rows, columns] = sides(x)?;
        let mut batch = x.dims()?;
        batch.truncate(batch.len() - 2);
        let count = x.builder().product(&batch);
        Ok((Self(batch), x.reshape(&[count, rows, columns])))
    }

    /// Replaces the first axis of `x` by those of the batch.
    fn restore(&self, x: Val<'b>) -> Val<'b> {
        x.then(|_| Ok(x.reshape(&[&self.0, &x.dims()?[1..]].concat())))
    }
}

/// The positions along one axis of a tensor of rank 3, shaped to broadcast against it.
fn positions(x: Val, axis: usize) -> Val {
    x.builder().iota(x.dim(axis)).along(axis, 3)
}

/// The greatest modulus along some axes, which are kept, or 1 where all elements are zero. Numbers
/// that are divided by it can be squared.
fn scale_of<'b>(x: Val<'b>, axes: &[usize]) -> Val<'b> {
    let greatest = x.modulus().reduce(Elementwise::Max, axes, true);
    greatest.greater(0).select(greatest, 1)
}

/// The sum of the squared moduli along an axis, which is kept.
fn sum_of_squares(x: Val, axis: usize) -> Val {
    (x * x.conj()).real().sum(&[axis], true)
}
