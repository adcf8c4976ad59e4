//! The kernels for matrix products and convolutions.

use super::row::{CallTypes, Input, Kernel, Layout, Scalars, extents_agree};
use crate::builder::{Result, Val};
use crate::ops::core::products::{can_multiply, settings_fit};
use crate::ops::definition::attributes;
use crate::{Dim, ElementType, Elementwise, Op, ensure};

/// `core.matmul`. The factors of an `i32` product may be 8-bit tensors, each with a zero point that
/// is subtracted first.
pub static MATMUL: Kernel = Kernel {
    inputs: &[
        Input { name: "a", layout: Layout::Strided, is_packed: false },
        Input { name: "b", layout: Layout::Strided, is_packed: true },
    ],
    indices: &[],
    scalars: &[Scalars {
        name: "zero_points",
        element: ElementType::I32,
        count: |call| if is_quantized(call) { 2 } else { 0 },
    }],
    takes_scratch: true,
    takes_epilogue: true,
    arguments: matmul_arguments,
    work_per_element: |counts| counts[1],
    verify: verify_matmul,
};

fn matmul_arguments(factors: Vec<Val>) -> Vec<Val> {
    match (quantized_factor(factors[0]), quantized_factor(factors[1])) {
        (Some((a, a_zero)), Some((b, b_zero))) => vec![a, b, a_zero, b_zero],
        _ => factors,
    }
}

/// The 8-bit tensor and the scalar zero point of an `i32` factor of the form `cast(x) - zero` or
/// `cast(x)`. If both factors have that form, neither is widened in memory.
#[doc(hidden)]
pub fn quantized_factor(factor: Val) -> Option<(Val, Val)> {
    match factor.made_by(&Op::Map(Elementwise::Sub)) {
        Some(operands) => Some((widened_bytes(operands[0])?, uniform_zero_point(operands[1])?)),
        None => Some((widened_bytes(factor)?, factor.builder().scalar(ElementType::I32, 0))),
    }
}

/// The 8-bit tensor that an `i32` one is a cast of.
#[doc(hidden)]
pub fn widened_bytes(widened: Val) -> Option<Val> {
    let source = widened.made_by(&Op::Cast { to: ElementType::I32 })?[0];
    is_byte(source.ty().element()?).then_some(source)
}

/// The scalar that every element of a tensor of zero points is.
fn uniform_zero_point(zero_points: Val) -> Option<Val> {
    if let Some(number) = zero_points.as_uniform() {
        return Some(zero_points.builder().scalar(ElementType::I32, number));
    }
    let source = zero_points.made_by(&Op::Broadcast)?[0];
    source.ty().is_scalar().then_some(source)
}

fn is_byte(element: ElementType) -> bool {
    matches!(element, ElementType::I8 | ElementType::U8)
}

fn is_quantized(call: &CallTypes) -> bool {
    let has_byte_factors = call.inputs.iter().all(|factor| is_byte(factor.element()));
    has_byte_factors && call.destination.element() == ElementType::I32
}

fn verify_matmul(call: &CallTypes) -> Result<()> {
    call.have_one_rank(2)?;
    if !is_quantized(call) {
        can_multiply(call.one_element()?)?;
    }
    let rows = call.rank() - 2;
    let columns = call.rank() - 1;
    let product = call.destination_dims();
    let a = call.input_dims(0);
    let b = call.input_dims(1);
    extents_agree(&product[..=rows], a, "the batch and the rows")?;
    extents_agree(&product[..rows], b, "the batch")?;
    extents_agree(&[product[columns]], &[b[columns]], "the columns")?;
    extents_agree(&[a[columns]], &[b[rows]], "the inner dimension")
}

/// `core.conv` and `core.conv_transpose`. The high padding is whatever the destination's extents
/// imply.
pub static CONV: Kernel = Kernel {
    inputs: &[
        Input { name: "x", layout: Layout::RowMajor, is_packed: false },
        Input { name: "w", layout: Layout::Strided, is_packed: true },
    ],
    indices: &[Scalars {
        name: "low_padding",
        element: ElementType::I64,
        count: |call| call.rank().saturating_sub(2),
    }],
    scalars: &[],
    takes_scratch: true,
    takes_epilogue: true,
    arguments: conv_arguments,
    work_per_element: |counts| counts[1],
    verify: verify_conv,
};

/// Both ops follow `x` and `w` with a pair for each spatial axis, which starts with the low
/// padding.
fn conv_arguments(mut operands: Vec<Val>) -> Vec<Val> {
    let pairs = operands.split_off(2);
    operands.extend(pairs.into_iter().step_by(2));
    operands
}

fn verify_conv(call: &CallTypes) -> Result<()> {
    attributes!(
        (Op::Conv { strides, dilations, groups }
            | Op::ConvTranspose { strides, dilations, groups }) = call.op
    );
    call.have_one_rank(3)?;
    can_multiply(call.one_element()?)?;
    let spatial_rank = call.rank() - 2;
    settings_fit(spatial_rank, strides, dilations, *groups)?;

    let y = call.destination_dims();
    let x = call.input_dims(0);
    let w = call.input_dims(1);
    extents_agree(&y[..1], x, "the batch")?;
    // One channel axis of the weights spans all groups, and the other a single group.
    let last = call.rank() - 1;
    if matches!(call.op, Op::ConvTranspose { .. }) {
        channels_agree(x[last], w[last - 1], 1)?;
        channels_agree(y[last], w[last], *groups)
    } else {
        channels_agree(x[last], w[last - 1], *groups)?;
        channels_agree(y[last], w[last], 1)
    }
}

fn channels_agree(channels: Dim, of_weights: Dim, groups: usize) -> Result<()> {
    if let (Some(channels), Some(of_weights)) = (channels.as_static(), of_weights.as_static()) {
        let expected = of_weights.saturating_mul(groups as i64);
        ensure!(channels == expected, "has {channels} channels, but weights for {expected}");
    }
    Ok(())
}
