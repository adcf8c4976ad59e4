//! The meaning of the products with narrow operands: each widens those, and is then a plain one.

use tenon_ir::ElementType::{F32, I32};
use tenon_ir::Number;
use tenon_ir::ops::library::blocked_matmul::MAX_QUANTIZED;
use tenon_runtime::host::Tensor;

use crate::Result;
use crate::array::{Elements, Output, Shape, count, tabulate};
use crate::meter::Meter;
use crate::products::{Geometry, matmul};

pub(super) fn integer_matmul(meter: &Meter, operands: &[Tensor]) -> Result<Tensor<'static>> {
    let [a, b, b_zeros, a_zero] = operands else {
        fail!("an integer product has four tensors, not {operands:?}")
    };
    matmul(meter, &centred(meter, a, a_zero)?, &centred(meter, b, b_zeros)?)
}

pub(super) fn integer_conv(
    meter: &Meter,
    geometry: &Geometry,
    operands: &[Tensor],
) -> Result<Tensor<'static>> {
    let [x, w, w_zeros, x_zero, pads @ ..] = operands else {
        fail!("an integer convolution has four tensors and its padding, not {operands:?}")
    };
    geometry.conv(meter, &centred(meter, x, x_zero)?, &centred(meter, w, w_zeros)?, pads)
}

/// `levels - zeros` in `i32`. There is one zero point, or one for each position on the last axis.
fn centred(meter: &Meter, levels: &Tensor, zeros: &Tensor) -> Result<Tensor<'static>> {
    let fits = levels.shape().ends_with(zeros.shape());
    ensure!(fits, "{zeros:?} are no zero points for {levels:?}");
    tabulate(meter, I32, levels.shape(), |offset| {
        let difference = levels.at(offset).to_f64() - zeros.at(offset % zeros.len()).to_f64();
        Ok(I32.encode(Number::Float(difference)))
    })
}

pub(super) fn half_matmul(meter: &Meter, operands: &[Tensor]) -> Result<Tensor<'static>> {
    let [a, weights] = operands else { fail!("a product has two tensors, not {operands:?}") };
    let widened = tabulate(meter, F32, weights.shape(), |at| Ok(F32.encode(weights.at(at))))?;
    rows_times_matrix(meter, a, &widened)
}

pub(super) fn blocked_matmul(
    meter: &Meter,
    operands: &[Tensor],
    levels_per_element: usize,
    block_size: usize,
    quantizes_a: bool,
) -> Result<Tensor<'static>> {
    let [a, levels, scales, zeros] = operands else {
        fail!("a blocked product has four tensors, not {operands:?}")
    };
    let (Some(&depth), &[rows, columns]) = (a.shape().last(), levels.shape()) else {
        fail!("cannot multiply {a:?} by {levels:?}")
    };
    let block_size = if block_size == 0 { depth.max(1) } else { block_size };
    let blocks = depth.div_ceil(block_size);
    let fits = matches!(levels_per_element, 1 | 2 | 4)
        && depth.div_ceil(levels_per_element) <= rows
        && [scales, zeros].iter().all(|parameter| broadcasts(parameter, blocks, columns));
    ensure!(fits, "the operands of a blocked product do not fit each other: {operands:?}");

    let bits = 8 / levels_per_element;
    let weights = tabulate(meter, F32, &[depth, columns], |offset| {
        let row = offset / columns;
        let column = offset % columns;
        let element = row / levels_per_element * columns + column;
        let level = match levels_per_element {
            1 => levels.at(element).to_f64() as f32,
            _ => ((levels.bits(element) >> (row % levels_per_element * bits)) % (1 << bits)) as f32,
        };
        let [scale, zero] = [scales, zeros].map(|matrix| at(matrix, row / block_size, column));
        Ok(((level - zero) * scale).to_bits().into())
    })?;
    if quantizes_a {
        rows_times_matrix(meter, &quantized(meter, a, depth, block_size)?, &weights)
    } else {
        rows_times_matrix(meter, a, &weights)
    }
}

fn broadcasts(matrix: &Tensor, rows: usize, columns: usize) -> bool {
    match *matrix.shape() {
        [own_rows, own_columns] => {
            [1, rows].contains(&own_rows) && [1, columns].contains(&own_columns)
        }
        _ => false,
    }
}

/// An element of a matrix that broadcasts.
fn at(matrix: &Tensor, row: usize, column: usize) -> f32 {
    let rows = matrix.shape()[0];
    let columns = matrix.shape()[1];
    matrix.at(row % rows * columns + column % columns).to_f64() as f32
}

/// Each block of each row, rounded to the multiples of its step.
fn quantized(
    meter: &Meter,
    a: &Tensor,
    depth: usize,
    block_size: usize,
) -> Result<Tensor<'static>> {
    let element = |offset: usize| a.at(offset).to_f64() as f32;
    let mut output = Output::new(meter, F32, a.shape())?;
    for row_start in (0..a.len()).step_by(depth.max(1)) {
        for first in (0..depth).step_by(block_size) {
            let block = row_start + first..row_start + depth.min(first + block_size);
            meter.spend(block.len())?;
            let largest = block.clone().map(|offset| element(offset).abs()).fold(0.0, f32::max);
            let is_finite = block.clone().all(|offset| element(offset).is_finite());
            let step = if is_finite { largest / MAX_QUANTIZED } else { f32::NAN };
            let inverse = Some(MAX_QUANTIZED / largest).filter(|inverse| inverse.is_finite());
            for offset in block {
                let multiple = (element(offset) * inverse.unwrap_or(0.0)).round_ties_even();
                output.set(offset, Number::Float((multiple * step).into()));
            }
        }
    }
    output.finish()
}

/// `[batch.., k]` times `[k, n]`.
fn rows_times_matrix(meter: &Meter, a: &Tensor, matrix: &Tensor) -> Result<Tensor<'static>> {
    let (Some((&depth, batch)), &[_, columns]) = (a.shape().split_last(), matrix.shape()) else {
        fail!("cannot multiply {a:?} by {matrix:?}")
    };
    let rows = tabulate(meter, a.element_type(), &[count(batch), depth], |at| Ok(a.bits(at)))?;
    let product = matmul(meter, &rows, matrix)?;
    let shape: Shape = batch.iter().copied().chain([columns]).collect();
    tabulate(meter, F32, &shape, |at| Ok(product.bits(at)))
}
