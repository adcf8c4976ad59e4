//! The kernels for matrix products and convolutions.

use super::row::{CallTypes, Epilogue, Input, Kernel, Layout, Scalars, extents_agree};
use crate::builder::{Result, Val};
use crate::ops::core::products::{can_multiply, settings_fit};
use crate::ops::definition::attributes;
use crate::{Dim, ElementType, Op, ensure};

/// `core.matmul`.
pub static MATMUL: Kernel = Kernel {
    inputs: &[
        Input { name: "a", layout: Layout::Strided, is_packed: false },
        Input { name: "b", layout: Layout::Strided, is_packed: true },
    ],
    indices: &[],
    scalars: &[],
    takes_scratch: true,
    writes_columns: true,
    epilogue: Epilogue::InPlace,
    arguments: |operands| operands,
    work_per_element: |counts| counts[1],
    verify: verify_matmul,
};

fn verify_matmul(call: &CallTypes) -> Result<()> {
    verify_matmul_extents(call)?;
    can_multiply(call.one_element()?)
}

pub(super) fn verify_matmul_extents(call: &CallTypes) -> Result<()> {
    call.have_one_rank(2)?;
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
    indices: &[LOW_PADDING],
    scalars: &[],
    takes_scratch: true,
    writes_columns: true,
    epilogue: Epilogue::InPlace,
    arguments: conv_arguments,
    work_per_element: |counts| counts[1],
    verify: verify_conv,
};

pub(super) const LOW_PADDING: Scalars = Scalars {
    name: "low_padding",
    element: |_| ElementType::I64,
    count: |call| call.rank().saturating_sub(2),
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
    let is_transposed = matches!(call.op, Op::ConvTranspose { .. });
    ConvSettings { strides, dilations, groups: *groups, is_transposed }.verify_extents(call)?;
    can_multiply(call.one_element()?)
}

/// The attributes of any convolution.
pub(super) struct ConvSettings<'a> {
    pub strides: &'a [usize],
    pub dilations: &'a [usize],
    pub groups: usize,
    pub is_transposed: bool,
}

impl ConvSettings<'_> {
    pub fn verify_extents(&self, call: &CallTypes) -> Result<()> {
        let Self { strides, dilations, groups, is_transposed } = *self;
        call.have_one_rank(3)?;
        settings_fit(call.rank() - 2, strides, dilations, groups)?;

        let y = call.destination_dims();
        let x = call.input_dims(0);
        let w = call.input_dims(1);
        extents_agree(&y[..1], x, "the batch")?;
        // One channel axis of the weights spans all groups, and the other a single group.
        let last = call.rank() - 1;
        if is_transposed {
            channels_agree(x[last], w[last - 1], 1)?;
            channels_agree(y[last], w[last], groups)
        } else {
            channels_agree(x[last], w[last - 1], groups)?;
            channels_agree(y[last], w[last], 1)
        }
    }
}

fn channels_agree(channels: Dim, of_weights: Dim, groups: usize) -> Result<()> {
    if let (Some(channels), Some(of_weights)) = (channels.as_static(), of_weights.as_static()) {
        let expected = of_weights.saturating_mul(groups as i64);
        ensure!(channels == expected, "has {channels} channels, but weights for {expected}");
    }
    Ok(())
}
