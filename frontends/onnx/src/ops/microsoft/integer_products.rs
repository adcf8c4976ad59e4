//! Operators that multiply 8-bit integers and scale the result.
//!
//! Every product is summed exactly in `i32`: none saturates.

use tenon_frontend_common::operands::{dims_of, scalar, shaped};
use tenon_ir::ElementType::F32;
use tenon_ir::build::{Result, Val};
use tenon_ir::ensure;
use tenon_ir::lower::{Lowering, Node};

use crate::ops::convolution::biased;
use crate::ops::quantization::{Levels, centred_matmul, dynamic_matmul, scaled_matmul, to_levels};
use crate::ops::recurrent::{Weights, lstm};
use crate::ops::{multi, op, stretched};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        multi("com.microsoft::DynamicQuantizeLSTM", 1, dynamic_lstm),
        op("com.microsoft::DynamicQuantizeMatMul", 1, dynamic_quantize_matmul),
        op("com.microsoft::MatMulIntegerToFloat", 1, matmul_to_float).in_compute_type(),
        op("com.microsoft::QGemm", 1, gemm),
    ]
}

fn dynamic_quantize_matmul<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, values, scale] = node.first()?;
    let weights = Levels { values, zero: node.optional_operand(3) };
    biased(dynamic_matmul(x, weights, scale)?, node.optional_operand(4))
}

fn matmul_to_float<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [left, right, left_scale, right_scale] = node.first()?;
    let factors = [
        Levels { values: left, zero: node.optional_operand(4).map(scalar) },
        Levels { values: right, zero: node.optional_operand(5) },
    ];
    // Both scales broadcast against the product, as in the Mul that this operator replaces.
    biased(scaled_matmul(factors, left_scale * right_scale)?, node.optional_operand(6))
}

/// The result is quantised if the node has a scale and a zero point for it, and otherwise `f32`.
fn gemm<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    const BIAS: usize = 6;
    const RESULT_SCALE: usize = 7;
    const RESULT_ZERO: usize = 8;

    let [left, left_scale, left_zero, right, right_scale, right_zero] = node.first()?;
    ensure!(
        right_scale.rank()? <= 1 && right_zero.rank()? <= 1,
        "the scale and the zero point of B must be scalars or vectors"
    );
    let mut sums = centred_matmul([
        Levels { values: gemm_factor(node, left, "A")?, zero: Some(scalar(left_zero)) },
        Levels { values: gemm_factor(node, right, "B")?, zero: Some(right_zero) },
    ])?;
    // The bias has the scale of the product, so `alpha` applies to it too.
    if let Some(bias) = node.optional_operand(BIAS) {
        sums = sums + stretched(bias, sums);
    }
    let scale = scalar(left_scale) * node.attr_or("alpha", 1.0)? * right_scale;

    let Some(result_scale) = node.optional_operand(RESULT_SCALE) else {
        ensure!(node.optional_operand(RESULT_ZERO).is_none(), "y_zero_point needs a y_scale");
        return Ok(sums.cast(F32) * stretched(scale, sums));
    };
    let zero = scalar(node.operand(RESULT_ZERO)?);
    let scaled = sums.cast(F32) * stretched(scale / scalar(result_scale), sums);
    Ok(to_levels(scaled, Some(zero), zero.element()?))
}

/// The matrix A or B, transposed if its attribute says so.
fn gemm_factor<'b>(node: &Node<'b>, matrix: Val<'b>, name: &str) -> Result<Val<'b>> {
    let [_, _] = dims_of(matrix, name)?;
    let is_transposed = node.attr_or(&format!("trans{name}"), false)?;
    Ok(if is_transposed { matrix.transpose(&[1, 0]) } else { matrix })
}

/// The input is quantised once, by the range of all steps, and the state anew at each step.
fn dynamic_lstm<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [_, input, recurrent] = node.first()?;
    lstm(node, [lstm_weights(node, input, 8, "W")?, lstm_weights(node, recurrent, 10, "R")?])
}

/// W or R, whose scales are the operand at `position` and whose zero points follow them.
fn lstm_weights<'b>(
    node: &Node<'b>,
    values: Val<'b>,
    position: usize,
    name: &str,
) -> Result<Weights<'b>> {
    let [directions, _, width] = dims_of(values, name)?;
    let scales = node.operand(position)?;
    let zeros = node.operand(position + 1)?;
    let extents = if scales.rank()? == 1 { vec![directions] } else { vec![directions, width] };
    let quantization = [
        shaped(scales, &extents, &format!("{name}_scale"))?,
        shaped(zeros, &extents, &format!("{name}_zero_point"))?,
    ];
    // The matrices are stored as the transposes of LSTM's.
    Ok(Weights { values: values.transpose(&[0, 2, 1]), quantization: Some(quantization) })
}
