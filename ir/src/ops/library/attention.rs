//! `core.attention`.

pub mod composition;
mod operands;

pub use self::operands::{Attention, Masking, SWAP_HEADS_AND_QUERIES};
use super::row::{CallTypes, Epilogue, Input, Kernel, Layout, extents_agree};
use crate::builder::{Result, Val};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Level, ensure};

/// The rank of every operand.
pub const RANK: usize = 4;
/// The axes of the scores, which are `[batch, heads, queries, keys]`, after the first.
pub const HEAD_AXIS: usize = 1;
/// See [`HEAD_AXIS`].
pub const QUERY_AXIS: usize = 2;
/// See [`HEAD_AXIS`].
pub const KEY_AXIS: usize = 3;

const OPERANDS: usize = 10;

/// Scaled dot-product attention in `f32`: `softmax(cap(scale * query * keysᵀ) + bias) * values`.
///
/// | operand | shape | |
/// | --- | --- | --- |
/// | `query` | `[batch, heads, queries, size]` | |
/// | `keys` | `[batch, key heads, keys, size]` | Consecutive query heads share a key head. |
/// | `values` | `[batch, key heads, keys, value size]` | |
/// | `scale` | `[1, 1, 1, 1]` | |
/// | `soft_cap` | `[1, 1, 1, 1]` | If it is positive, `cap(x)` is `tanh(x / soft_cap) * soft_cap`. |
/// | `bias` | `[batch, heads, queries, keys]` | |
/// | `mask` | `[batch, heads, queries, keys]` | Booleans: whether a query sees a key. |
/// | `starts`, `ends` | `[batch, heads, queries, 1]` | A query sees only the keys in `start..end`. |
/// | `fill` | `[batch, heads, queries, keys]` | The score of a key that is not seen. |
///
/// The last five broadcast along each axis of extent 1, as does the batch of the keys and values.
/// [`Masking`] describes the attributes. The result has each query's heads side by side, which is
/// how the next product reads them.
///
/// Even a weight of zero multiplies its value, so that a value that is not finite always shows in
/// the result.
pub static DEFINITION: Definition = Definition {
    name: "core.attention",
    signature: "(query, keys, values, scale, soft_cap, bias, mask, starts, ends, fill) \
        -> [batch, queries, heads, value size]",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(rule),
};

/// The element type of each operand.
const ELEMENTS: [ElementType; OPERANDS] = {
    use ElementType::{Bool, F32, I64};
    [F32, F32, F32, F32, F32, F32, Bool, I64, I64, F32]
};

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let b = draft.builder;
    let operands: [Val; OPERANDS] = *draft.exactly()?;
    for ((operand, element), input) in operands.iter().zip(ELEMENTS).zip(KERNEL.inputs) {
        let fits = operand.element()? == element && operand.rank()? == RANK;
        let name = input.name;
        ensure!(fits, "'{name}' must have rank {RANK} and hold {element}, found {}", operand.ty());
    }
    let [query, keys, values, scale, soft_cap, bias, mask, starts, ends, fill] = operands;
    let [batch, heads, queries, size] = [0, 1, 2, 3].map(|axis| query.dim(axis));
    heads_divide(heads, keys.dim(1))?;
    let message = "queries of size {} do not fit keys of size {}";
    b.check(size.equal(keys.dim(3)), message, &[size, keys.dim(3)])?;
    for (axis, message) in
        [(1, "the keys have {} heads, but the values {}"), (2, "there are {} keys, but {} values")]
    {
        let extents = [keys.dim(axis), values.dim(axis)];
        b.check(extents[0].equal(extents[1]), message, &extents)?;
    }

    let one = b.index(1);
    for (operand, shape) in [
        (keys, &[batch][..]),
        (values, &[batch]),
        (scale, &[one; RANK]),
        (soft_cap, &[one; RANK]),
        (bias, &[batch, heads, queries, keys.dim(2)]),
        (mask, &[batch, heads, queries, keys.dim(2)]),
        (starts, &[batch, heads, queries, one]),
        (ends, &[batch, heads, queries, one]),
        (fill, &[batch, heads, queries, keys.dim(2)]),
    ] {
        for (axis, &wanted) in shape.iter().enumerate() {
            let extent = operand.dim(axis);
            let broadcasts = extent.equal(wanted) | extent.equal(1);
            b.check(broadcasts, "cannot broadcast an extent of {} to {}", &[extent, wanted])?;
        }
    }
    let mut extents = query.extents()?;
    extents.swap(HEAD_AXIS, QUERY_AXIS);
    extents[3] = values.extents()?[3];
    Ok(Outcome::Tensor(ElementType::F32, extents))
}

fn heads_divide<'b>(heads: Val<'b>, key_heads: Val<'b>) -> Result<()> {
    if heads == key_heads {
        return Ok(());
    }
    let divides = heads.equal(0) | (key_heads.greater(0) & (heads % key_heads.max(1)).equal(0));
    let message = "{} query heads do not divide among {} key heads";
    heads.builder().check(divides, message, &[heads, key_heads])
}

/// It holds only a tile of the scores at a time.
pub static KERNEL: Kernel = Kernel {
    inputs: &[
        strided("query"),
        strided("keys"),
        strided("values"),
        strided("scale"),
        strided("soft_cap"),
        strided("bias"),
        strided("mask"),
        strided("starts"),
        strided("ends"),
        strided("fill"),
    ],
    indices: &[],
    scalars: &[],
    takes_scratch: true,
    writes_columns: false,
    epilogue: Epilogue::None,
    arguments: |operands| operands,
    work_per_element: |counts| counts[1].saturating_add(counts[2]),
    verify,
};

const fn strided(name: &'static str) -> Input {
    Input { name, layout: Layout::Strided, is_packed: false }
}

/// The kernel's plan judges the extents of the inputs among themselves.
fn verify(call: &CallTypes) -> Result<()> {
    call.have_one_rank(RANK)?;
    let is_supported = call.rank() == RANK && call.destination.element() == ElementType::F32;
    ensure!(is_supported, "needs a destination of f32 and of rank {RANK}");
    for (input, element) in call.inputs.iter().zip(ELEMENTS) {
        ensure!(input.element() == element, "needs an input of {element}, not {}", input.element());
    }
    let result = call.destination_dims();
    let rows = [result[0], result[QUERY_AXIS], result[HEAD_AXIS]];
    extents_agree(&rows, call.input_dims(0), "the batch, the heads and the queries")?;
    extents_agree(&result[3..], &call.input_dims(2)[3..], "the size of a value")
}
