//! `core.blocked_matmul`.

pub mod composition;

use std::ops::RangeInclusive;

use super::LibraryOp;
use super::half_matmul::{product_extents, verify_product};
use super::row::{CallTypes, Epilogue, Input, Kernel, Layout};
use crate::builder::Result;
use crate::ops::core::guards;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Level, Op, ensure};

/// Every block size is a multiple of this.
pub const BLOCK_UNIT: usize = 8;
/// The most that a block size may be, so that arithmetic on it cannot overflow.
pub const MAX_BLOCK_SIZE: usize = 1 << 24;
/// The block sizes for which `a` can be quantised are the powers of two in this range.
pub const QUANTIZED_BLOCK_SIZES: RangeInclusive<usize> = 16..=256;
/// The largest magnitude of a quantised element of `a`.
pub const MAX_QUANTIZED: f32 = 127.0;

/// The product of each `f32` row of `a` with the weights `(level - zero) * scale`, which are made
/// as they are read.
///
/// | operand | shape | |
/// | --- | --- | --- |
/// | `levels` | `[rows, n]` | Integers of up to 8 bits. There may be more than `k` rows. |
/// | `scales` | `[blocks, n]` | `f32`, for each `block_size` rows, or for all if that is 0. |
/// | `zeros` | `[blocks, n]` | Likewise, of the type of `levels`. |
///
/// The last two broadcast along each axis of extent 1. If `levels_per_element` is 2 or 4, each
/// element is a `ui8` that holds the levels of so many rows, from its lowest bits up.
///
/// With `quantizes_a`, each block of a row of `a` is first rounded to whole multiples of a step:
/// its largest magnitude over 127. A block that is not finite becomes NaN, and one that is too
/// small for 127 over that magnitude to be finite becomes zeros.
pub static DEFINITION: Definition = Definition {
    name: "core.blocked_matmul",
    signature: "(a: [batch.., k], levels, scales, zeros) -> [batch.., n]",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(rule),
};

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(
        &Op::Library(LibraryOp::BlockedMatMul { levels_per_element, block_size, .. }) = draft.op
    );
    let b = draft.builder;
    let &[a, levels, scales, zeros] = draft.exactly()?;
    settings_fit(draft.op, guards::same_element(levels, zeros)?, scales.element()?)?;
    let extents = product_extents(a, levels)?;

    let depth = a.dim(a.rank()? - 1);
    let rows = levels.dim(0) * levels_per_element;
    let message = "rows of {} elements cannot multiply {} rows of weights";
    b.check(depth.less_equal(rows), message, &[depth, rows])?;
    let blocks = if block_size == 0 { b.index(1) } else { depth.ceil_div(block_size) };
    for parameter in [scales, zeros] {
        ensure!(parameter.rank()? == 2, "expected a matrix, found {}", parameter.ty());
        for (axis, wanted) in [blocks, levels.dim(1)].into_iter().enumerate() {
            let extent = parameter.dim(axis);
            let broadcasts = extent.equal(wanted) | extent.equal(1);
            b.check(broadcasts, "cannot broadcast an extent of {} to {}", &[extent, wanted])?;
        }
    }
    Ok(Outcome::Tensor(ElementType::F32, extents))
}

/// Checks the attributes, and the element types of the levels and the scales.
fn settings_fit(op: &Op, levels: ElementType, scales: ElementType) -> Result<()> {
    attributes!(
        &Op::Library(LibraryOp::BlockedMatMul { levels_per_element, block_size, quantizes_a }) = op
    );
    ensure!(scales == ElementType::F32, "expected scales of f32, found {scales}");
    let holds_levels = match levels_per_element {
        1 => levels.is_integer() && levels.bits() <= 8,
        2 | 4 => levels == ElementType::U8,
        _ => false,
    };
    ensure!(holds_levels, "an element of {levels} cannot hold {levels_per_element} levels");
    ensure!(
        block_size.is_multiple_of(BLOCK_UNIT) && block_size <= MAX_BLOCK_SIZE,
        "a block size must be a multiple of {BLOCK_UNIT}, up to {MAX_BLOCK_SIZE}"
    );
    let can_quantize = block_size.is_power_of_two() && QUANTIZED_BLOCK_SIZES.contains(&block_size);
    ensure!(can_quantize || !quantizes_a, "cannot quantise in blocks of {block_size}");
    Ok(())
}

/// Levels of up to four bits are packed two to a byte.
pub static KERNEL: Kernel = Kernel {
    inputs: &[
        Input { name: "a", layout: Layout::RowMajor, is_packed: false },
        Input { name: "levels", layout: Layout::Strided, is_packed: true },
        Input { name: "scales", layout: Layout::Strided, is_packed: true },
        Input { name: "zeros", layout: Layout::Strided, is_packed: true },
    ],
    indices: &[],
    scalars: &[],
    takes_scratch: true,
    writes_columns: false,
    epilogue: Epilogue::InPlace,
    arguments: |operands| operands,
    work_per_element: |counts| counts[1],
    verify,
};

/// The kernel's plan judges the extents of the inputs among themselves.
fn verify(call: &CallTypes) -> Result<()> {
    verify_product(call)?;
    let [levels, scales, zeros] = [1, 2, 3].map(|input| call.inputs[input].element());
    ensure!(zeros == levels, "needs zero points of {levels}, not {zeros}");
    settings_fit(call.op, levels, scales)
}
