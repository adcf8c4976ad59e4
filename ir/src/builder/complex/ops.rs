//! Each `core` op on complex operands, as ops on their parts.

use super::{functions, with_element};
use crate::Elementwise::{self, Add, Mul, Sub};
use crate::builder::{Builder, Error, Result, Val};
use crate::{ElementType, LibraryOp, Op, ensure};

impl Builder {
    /// Whether an op reads or makes complex numbers, and so must go through [`Self::complex_op`].
    pub(in crate::builder) fn is_complex_op(op: &Op, operands: &[Val]) -> bool {
        let makes_complex = match op {
            Op::Cast { to } | Op::Bitcast { to } => to.is_complex(),
            Op::Narrow { to } | Op::OptionalNone { of: to } => {
                to.element().is_some_and(ElementType::is_complex)
            }
            Op::ListNew { element } => element.is_some_and(ElementType::is_complex),
            Op::ListGet { element }
            | Op::ListStack { element }
            | Op::ListConcat { element, .. } => element.is_complex(),
            _ => false,
        };
        makes_complex || operands.iter().any(|operand| operand.is_complex())
    }

    pub(in crate::builder) fn complex_op<'b>(
        &'b self,
        op: &Op,
        operands: &[Val<'b>],
    ) -> Result<Val<'b>> {
        match (op, operands) {
            (&Op::Cast { to }, &[x]) => Ok(cast(x, to)),
            (Op::Dim { .. }, &[x]) => Ok(self.op(op.clone(), &[x.real()])),
            (Op::Narrow { to }, &[x]) => {
                let element = x.element()?;
                ensure!(to.element() == Some(element), "expected {to}, found {}", x.ty());
                let narrow = Op::Narrow { to: with_element(to, element.part_type()) };
                Ok(x.map_parts(|part| self.op(narrow.clone(), &[part])))
            }
            (&Op::Map(function), _) => functions::apply(function, operands),
            (Op::MatMul | Op::Conv { .. } | Op::ConvTranspose { .. }, &[x, y, ref sizes @ ..]) => {
                ensure!(x.is_complex() && y.is_complex(), "{} and {} differ", x.ty(), y.ty());
                let product = |x, y| self.op(op.clone(), &self.joined(&[x, y], sizes));
                Ok(functions::bilinear(x, y, product))
            }
            (&Op::Library(LibraryOp::TriangularSolve { lower, unit_diagonal }), &[a, b]) => {
                triangular_solve(a, b, lower, unit_diagonal)
            }
            (Op::Library(LibraryOp::Cholesky), &[a]) => cholesky(a),
            (Op::Reduce { combine: Mul, axes }, &[x]) => {
                product(x, |reals, combine| reals.reduce(combine, axes, false))
            }
            (&Op::Scan { combine: Mul, axis }, &[x]) => {
                product(x, |reals, combine| reals.scan(combine, axis))
            }
            _ if is_linear(op) => {
                let on_part = |part: usize| {
                    let pick = |&x: &Val<'b>| if x.is_complex() { x.parts()[part] } else { x };
                    self.op(op.clone(), &self.collect(operands.iter().map(pick)))
                };
                Ok(self.of_parts([on_part(0), on_part(1)]))
            }
            _ => Err(Error::unsupported(format!(
                "complex numbers are not supported here, in {}",
                op.name()
            ))),
        }
    }
}

/// Whether each part of the result is the same op on that part of the operands.
fn is_linear(op: &Op) -> bool {
    op.is_view()
        || matches!(
            op,
            Op::Pack
                | Op::Pad
                | Op::Concat { .. }
                | Op::Select
                | Op::Gather { .. }
                | Op::Scatter { combine: None | Some(Add | Sub), .. }
                | Op::Reduce { combine: Add, .. }
                | Op::Scan { combine: Add, .. }
        )
}

/// A product of many factors has the product of their moduli, and the sum of their angles.
fn product<'b>(x: Val<'b>, combine: impl Fn(Val<'b>, Elementwise) -> Val<'b>) -> Result<Val<'b>> {
    let wide = x.cast(ElementType::C128);
    let size = combine(wide.modulus(), Mul);
    let angle = combine(wide.angle(), Add);
    Ok(x.builder().of_parts([size * angle.cos(), size * angle.sin()]).cast(x.element()?))
}

/// A cast to a real type drops the imaginary part, unless it asks whether the number is zero.
fn cast(x: Val, to: ElementType) -> Val {
    if to.is_complex() && x.is_complex() {
        x.map_parts(|part| part.cast(to.part_type()))
    } else if to.is_complex() {
        x.builder().of_parts(x.cast(to.part_type()).parts())
    } else if to == ElementType::Bool {
        x.real().cast(to) | x.imag().cast(to)
    } else {
        x.real().cast(to)
    }
}

/// Matrices of twice the side, in which each `x + iy` has become the block `[[x, -y], [y, x]]`.
/// Products and conjugate transposes carry over. Where the diagonal is real, so does triangularity.
fn as_real_matrices(a: Val) -> Result<Val> {
    let b = a.builder();
    let mut extents = a.dims()?;
    let rank = extents.len();
    let [re, im] = a.parts();
    let blocks = b.stack(&[b.stack(&[re, -im], rank), b.stack(&[im, re], rank)], rank - 1);
    for extent in &mut extents[rank - 2..] {
        *extent = *extent * 2;
    }
    Ok(blocks.reshape(&extents))
}

/// The matrices whose real and imaginary parts are the even and the odd rows of these.
fn from_alternate_rows(rows: Val) -> Result<Val> {
    let axis = rows.rank()? - 2;
    let count = rows.dim(axis) / 2;
    let mut extents = rows.dims()?;
    extents.splice(axis..=axis, [count, count.like(2)]);
    Ok(rows.reshape(&extents).move_axis(axis + 1, axis + 2).pairs_to_complex())
}

/// Which elements of square matrices lie on the diagonal.
fn diagonal_mask(a: Val) -> Result<Val> {
    let b = a.builder();
    let extents = a.dims()?;
    ensure!(extents.len() >= 2, "expected matrices, found {}", a.ty());
    let sides = &extents[extents.len() - 2..];
    b.check(sides[0].equal(sides[1]), "a matrix of {} rows and {} columns is not square", sides)?;
    Ok(b.positions(sides, 0).equal(b.positions(sides, 1)))
}

/// Each equation is divided by its diagonal element, which leaves a real system of twice the size.
fn triangular_solve<'b>(
    mut a: Val<'b>,
    mut sides: Val<'b>,
    lower: bool,
    unit_diagonal: bool,
) -> Result<Val<'b>> {
    let b = a.builder();
    let is_diagonal = diagonal_mask(a)?;
    let rank = a.rank()?;
    ensure!(sides.rank()? == rank, "cannot solve {} for {}", a.ty(), sides.ty());
    if !unit_diagonal {
        let pivots = is_diagonal.select(a, 0).sum(&[rank - 1], true);
        a = a / pivots;
        sides = sides / pivots;
    }
    let mut extents = sides.dims()?;
    extents[rank - 2] = extents[rank - 2] * 2;
    let operands = [
        as_real_matrices(is_diagonal.select(1, a))?,
        b.stack(&sides.parts(), rank - 1).reshape(&extents),
    ];
    let solve = LibraryOp::TriangularSolve { lower, unit_diagonal: true };
    from_alternate_rows(b.op(Op::Library(solve), &operands))
}

/// The factor of the real form of a Hermitian matrix is the real form of its factor.
fn cholesky(a: Val) -> Result<Val> {
    let b = a.builder();
    let hermitian = b.of_parts([a.real(), diagonal_mask(a)?.select(0, a.imag())]);
    let factor = b.op(Op::Library(LibraryOp::Cholesky), &[as_real_matrices(hermitian)?]);
    let last = a.rank()? - 1;
    from_alternate_rows(factor.slice(last, 0, a.dim(last), 2))
}
