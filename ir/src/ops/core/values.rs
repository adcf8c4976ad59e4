//! The ops that make values, and those that change what is known of one.

use super::guards;
use crate::builder::Result;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, anywhere, attributes,
    only_in_place, with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Level, Op, Type, ensure};

/// The tensor `value`.
pub static CONSTANT: Definition = Definition {
    name: "core.constant",
    signature: "() -> tensor",
    levels: Level::ANY,
    effects: Effects::Pure(anywhere),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Program,
    control: Control::Sequential,
    typing: Typing::Rule(constant),
};

fn constant<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::Constant { value } = draft.op);
    let [] = draft.exactly()?;
    Ok(Outcome::Folded(draft.builder.constant(value.clone())))
}

/// 0, 1, 2 and so on.
pub static IOTA: Definition = Definition {
    name: "core.iota",
    signature: "(size) -> tensor<?xi64>",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Generated,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(iota),
};

fn iota<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[size] = draft.exactly()?;
    guards::are_sizes(&[size], "the length")?;
    Ok(Outcome::Tensor(ElementType::I64, draft.builder.collect([size])))
}

/// The extent of `x` along `axis`.
pub static DIM: Definition = Definition {
    name: "core.dim",
    signature: "(x) -> index",
    levels: Level::ANY,
    effects: Effects::Pure(anywhere),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(dim),
};

fn dim<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::Dim { axis } = draft.op);
    let &[x] = draft.exactly()?;
    Ok(Outcome::Folded(x.dim(axis)))
}

/// A tensor of rank 1 that holds the scalars, of which there is at least one.
pub static PACK: Definition = Definition {
    name: "core.pack",
    signature: "(scalars..) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(pack),
};

fn pack<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let (&[first], _) = draft.leading()?;
    for &scalar in &draft.operands {
        guards::same_element(first, scalar)?;
        ensure!(scalar.rank()? == 0, "only scalars can be packed, not {}", scalar.ty());
    }
    let length = draft.builder.index(draft.operands.len() as i64);
    Ok(Outcome::Tensor(first.element()?, draft.builder.collect([length])))
}

/// Fresh random bits each time that it runs.
///
/// With a `seed`, they depend only on the seed, on how many earlier runs of the loaded model have
/// drawn with a seed, and on how often this run has drawn with it.
pub static RANDOM: Definition = Definition {
    name: "core.random",
    signature: "() -> tensor<ui64>",
    levels: Level::ANY,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(random),
};

fn random<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let [] = draft.exactly()?;
    Ok(Outcome::Tensor(ElementType::U64, draft.builder.no_extents()))
}

/// Sets `count` places of a generator's stream aside, and gives how many have been so far.
///
/// Each `stream` is counted over all the runs of the loaded model, and wraps.
pub static RESERVE: Definition = Definition {
    name: "core.reserve",
    signature: "(count: tensor<ui64>) -> tensor<ui64>",
    levels: Level::ANY,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(reserve),
};

fn reserve<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[count] = draft.exactly()?;
    let is_count = count.element()? == ElementType::U64 && count.rank()? == 0;
    ensure!(is_count, "the count must be a ui64 scalar, not {}", count.ty());
    Ok(Outcome::Tensor(ElementType::U64, draft.builder.no_extents()))
}

/// The same value as the type `to`, with its rank or more forgotten.
pub static WIDEN: Definition = Definition {
    name: "core.widen",
    signature: "(x) -> to",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(widen),
};

fn widen<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::Widen { to } = draft.op);
    let &[x] = draft.exactly()?;
    ensure!(x.ty().join(to) == *to, "{to} does not cover {}", x.ty());
    // Forgetting is never needed for its own sake: the edges of regions widen their values again
    // where they must.
    Ok(Outcome::Folded(x))
}

/// The same value; fails unless it has the type `to`. Any tensor of one element passes as a scalar.
pub static NARROW: Definition = Definition {
    name: "core.narrow",
    signature: "(x) -> to",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(narrow),
};

fn narrow<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::Narrow { to } = draft.op);
    let &[x] = draft.exactly()?;
    let from = x.ty();
    ensure!(matches!(to, Type::Tensor(_)), "only a tensor type can be required, not {to}");
    if from.rank().is_none() && from != *to {
        ensure!(from.is_compatible(to), "expected {to}, found {from}");
        return Ok(Outcome::Typed(to.without_symbols()));
    }

    // With the rank known, checks on the extents do all that the op would.
    let may_fit = to.is_scalar() || from.is_compatible(to);
    ensure!(from.element() == to.element() && may_fit, "expected {to}, found {from}");
    for (axis, dim) in to.dims().into_iter().flatten().enumerate() {
        if let Some(extent) = dim.as_static() {
            let expected = draft.builder.index(extent);
            guards::same_extents(
                draft.builder,
                &[x.dim(axis)],
                &[expected],
                "the value and its required type",
            )?;
        }
    }
    let narrowed = if to.is_scalar() { x.reshape(&[]) } else { x };
    Ok(Outcome::Folded(narrowed))
}
