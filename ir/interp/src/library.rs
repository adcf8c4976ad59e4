//! The meaning of each op that only a library kernel computes.

mod attention;
mod fft;
mod quantized;
mod tree_ensemble;

use tenon_ir::ops::library::attention::Masking;
use tenon_ir::{ElementType, LibraryOp, Number};
use tenon_runtime::host::{Tensor, sort_distinct};

use crate::array::{Elements, Output};
use crate::meter::Meter;
use crate::products::Geometry;
use crate::{Result, scalar};

pub fn apply(meter: &Meter, op: &LibraryOp, operands: &[Tensor]) -> Result<Tensor<'static>> {
    match *op {
        LibraryOp::Argsort { descending } => match operands {
            [x] => argsort(meter, x, None, descending),
            [x, count] => argsort(meter, x, Some(count), descending),
            _ => fail!("one tensor is sorted, not {operands:?}"),
        },
        LibraryOp::Attention { .. } => {
            attention::attention(meter, operands, Masking::of(op).expect("it is attention"))
        }
        LibraryOp::BlockedMatMul { levels_per_element, block_size, quantizes_a } => {
            quantized::blocked_matmul(meter, operands, levels_per_element, block_size, quantizes_a)
        }
        LibraryOp::Cholesky => {
            let [a] = operands else { fail!("one tensor is factored, not {operands:?}") };
            cholesky(meter, a)
        }
        LibraryOp::Fft { inverse } => {
            let [x] = operands else { fail!("one tensor is transformed, not {operands:?}") };
            fft::fft(meter, x, inverse)
        }
        LibraryOp::HalfMatMul => quantized::half_matmul(meter, operands),
        LibraryOp::IntegerConv { ref strides, ref dilations, groups } => {
            quantized::integer_conv(meter, &Geometry { strides, dilations, groups }, operands)
        }
        LibraryOp::IntegerMatMul => quantized::integer_matmul(meter, operands),
        LibraryOp::TreeEnsemble { targets, keeps_maximum } => {
            tree_ensemble::tree_ensemble(meter, operands, targets, keeps_maximum)
        }
        LibraryOp::TriangularSolve { lower, unit_diagonal } => {
            let [a, b] = operands else { fail!("a system has two tensors, not {operands:?}") };
            triangular_solve(meter, a, b, lower, unit_diagonal)
        }
    }
}

fn argsort(
    meter: &Meter,
    x: &Tensor,
    count: Option<&Tensor>,
    descending: bool,
) -> Result<Tensor<'static>> {
    let Some((&extent, rows)) = x.shape().split_last() else { fail!("a scalar cannot be sorted") };
    let count = count.map_or(Ok(extent), Elements::size)?;
    if count > extent {
        fail!("cannot take {count} positions of {extent}");
    }
    let mut output = Output::new(meter, ElementType::I64, &[rows, &[count]].concat())?;
    let mut order = meter.zeroed::<usize>(extent.min(x.len()))?;
    let poll = || meter.controls().poll();
    for start in (0..x.len()).step_by(extent.max(1)) {
        meter.spend(extent)?;
        for (position, slot) in order.items.iter_mut().enumerate() {
            *slot = position;
        }
        let compare = |i: &usize, j: &usize| {
            let a = x.at(start + i);
            let b = x.at(start + j);
            let by_nan = || a.to_f64().is_nan().cmp(&b.to_f64().is_nan());
            let ascending = scalar::compare(a, b).unwrap_or_else(by_nan);
            let by_value = if descending { ascending.reverse() } else { ascending };
            by_value.then(i.cmp(j))
        };
        sort_distinct(&mut order.items, meter.controls().can_stop().then_some(&poll), &compare)?;
        for (rank, &position) in order.items[..count].iter().enumerate() {
            output.set_bits(start / extent * count + rank, position as u64);
        }
    }
    output.finish()
}

fn cholesky(meter: &Meter, a: &Tensor) -> Result<Tensor<'static>> {
    let n = side_of_float_matrices(a)?;
    let mut output = Output::new(meter, a.element_type(), a.shape())?;
    if a.is_empty() {
        return output.finish();
    }
    let mut factor = meter.zeroed::<f64>(n * n)?;
    let l = &mut factor.items;
    for start in (0..a.len()).step_by(n * n) {
        let mut is_positive_definite = true;
        for i in 0..n {
            for j in 0..=i {
                meter.spend(j + 1)?;
                let known: f64 = (0..j).map(|k| l[i * n + k] * l[j * n + k]).sum();
                let rest = a.at(start + i * n + j).to_f64() - known;
                if i == j && rest <= 0.0 {
                    is_positive_definite = false;
                }
                l[i * n + j] = if i == j { rest.sqrt() } else { rest / l[j * n + j] };
            }
        }
        for i in 0..n {
            meter.spend(i + 1)?;
            for j in 0..=i {
                let value = if is_positive_definite { l[i * n + j] } else { f64::NAN };
                output.set(start + i * n + j, Number::Float(value));
            }
        }
    }
    output.finish()
}

fn triangular_solve(
    meter: &Meter,
    a: &Tensor,
    b: &Tensor,
    lower: bool,
    unit_diagonal: bool,
) -> Result<Tensor<'static>> {
    let n = side_of_float_matrices(a)?;
    let last = a.shape().len() - 1;
    let fits = b.shape().len() == a.shape().len() && b.shape()[..last] == a.shape()[..last];
    ensure!(fits && a.element_type() == b.element_type(), "cannot solve {a:?} for {b:?}");
    let m = b.shape()[last];
    let mut output = Output::new(meter, b.element_type(), b.shape())?;
    if b.is_empty() {
        return output.finish();
    }
    let mut solution = meter.zeroed::<f64>(n)?;
    let x = &mut solution.items;
    for system in 0..b.len() / (n * m) {
        let coefficient = |i: usize, j: usize| a.at((system * n + i) * n + j).to_f64();
        for column in 0..m {
            for done in 0..n {
                meter.spend(done + 1)?;
                let i = if lower { done } else { n - 1 - done };
                let solved = if lower { 0..i } else { i + 1..n };
                let known: f64 = solved.map(|j| coefficient(i, j) * x[j]).sum();
                let offset = (system * n + i) * m + column;
                let diagonal = if unit_diagonal { 1.0 } else { coefficient(i, i) };
                x[i] = (b.at(offset).to_f64() - known) / diagonal;
                output.set(offset, Number::Float(x[i]));
            }
        }
    }
    output.finish()
}

/// The `n` of a tensor of `[batch.., n, n]`.
fn side_of_float_matrices(a: &Tensor) -> Result<usize> {
    let is_supported = matches!(a.element_type(), ElementType::F32 | ElementType::F64);
    match *a.shape() {
        [.., rows, columns] if rows == columns && is_supported => Ok(rows),
        _ => fail!("{a:?} does not hold square matrices of f32 or f64"),
    }
}
