//! Factorisations and triangular systems. Each is made from its answer, in small whole numbers and
//! with powers of two on the diagonal, so that every step is exact.

use tenon_ir::ElementType::{F32, F64};
use tenon_ir::Elementwise::{Eq, Le, Lt};
use tenon_ir::{LibraryOp, Op};

use super::{Generator, Grade, Tensor};

const BOUND: f64 = 4.0;

impl Generator {
    pub(super) fn cholesky(&mut self, x: &Tensor) -> Option<Tensor> {
        let x = self.exact_matrices(x)?;
        let (factor, is_read) = self.triangle(&x, true, 2.0)?;
        let transposed = self.swap_last(&factor);
        let symmetric = self.product(&factor, &transposed);
        let matrix = self.with_noise_outside(&symmetric, &is_read);
        let op = Op::Library(LibraryOp::Cholesky);
        Some(self.view(op, &matrix, &[], &matrix.shape).graded(Grade::whole(BOUND)))
    }

    pub(super) fn triangular_solve(&mut self, x: &Tensor) -> Option<Tensor> {
        let solution = self.exact_matrices(x)?;
        let lower = self.rng.bool();
        let unit_diagonal = self.rng.bool();
        let diagonal = if unit_diagonal { 1.0 } else { -2.0 };
        let (triangle, is_read) = self.triangle(&solution, lower, diagonal)?;
        let right = self.product(&triangle, &solution);
        let matrix = self.with_noise_outside(&triangle, &is_read);
        let op = Op::Library(LibraryOp::TriangularSolve { lower, unit_diagonal });
        Some(self.view(op, &matrix, &[right.value], &right.shape).graded(Grade::whole(BOUND)))
    }

    fn exact_matrices(&mut self, x: &Tensor) -> Option<Tensor> {
        if x.rank() < 2 || !x.grade.is_exact() || !x.grade.is_finite {
            return None;
        }
        let element = self.one_of(&[F32, F64]);
        let x = self.cast(x, element);
        Some(self.clamp(&x, -BOUND, BOUND))
    }

    /// Triangular matrices with as many rows as those of `x`, and where their triangle is.
    fn triangle(&mut self, x: &Tensor, lower: bool, diagonal: f64) -> Option<(Tensor, Tensor)> {
        let last = x.rank() - 1;
        let size = x.shape[last - 1];
        let shape = x.shape_with(last, size);
        if !self.affords(&shape, size) {
            return None;
        }
        let numbers = Some(self.leaf(x.element, &shape)).filter(|leaf| leaf.grade.is_finite)?;
        let mut positions = [last, last - 1].map(|axis| self.positions_along(&numbers, axis));
        positions.rotate_left((!lower).into());
        let [is_within, is_on_diagonal, is_read] =
            [Lt, Eq, Le].map(|function| self.map(function, &[&positions[0], &positions[1]]));
        let [zero, diagonal] = [0.0, diagonal].map(|number| self.full(&numbers, number));
        let rest = self.select(&is_on_diagonal, &diagonal, &zero);
        Some((self.select(&is_within, &numbers, &rest), is_read))
    }

    fn with_noise_outside(&mut self, matrices: &Tensor, is_read: &Tensor) -> Tensor {
        let noise = self.full(matrices, f64::NAN);
        self.select(is_read, matrices, &noise)
    }
}
