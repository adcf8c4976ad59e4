//! The ops whose positions are data.

use super::guards;
use crate::builder::{Result, Val, Vals};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    only_in_place,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{Dim, ElementType, Level, Op, TensorType, ensure};

/// The message of a check on the index of a gather or scatter; it shows the index and the extent.
#[doc(hidden)]
pub const INDEX_OUT_OF_RANGE: &str = "index {} is out of range for an extent of {}";

/// Reads `x` at one `i64` tensor of indices or more, each of the result's shape.
///
/// Axis `k` of `x` is read at the result's position along axis `follows[k]` or, where that is
/// `None` (-1 in text), at the next index operand. An index out of range fails; with `wrap`, a
/// negative one first has the extent added.
pub static GATHER: Definition = Definition {
    name: "core.gather",
    signature: "(x, indices..) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(gather),
};

fn gather<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::Gather { follows, wrap } = draft.op);
    let (&[x], indices) = draft.leading()?;
    let space = index_space(x, indices, follows)?;
    if let &[index] = indices
        && let Some(slice) = single_slice(x, index, follows, &space, *wrap)?
    {
        return Ok(Outcome::Folded(slice));
    }
    Ok(Outcome::Tensor(x.element()?, space))
}

/// A gather at one scalar index is a slice, which needs no copy.
fn single_slice<'b>(
    x: Val<'b>,
    index: Val<'b>,
    follows: &[Option<usize>],
    space: &[Val<'b>],
    wrap: bool,
) -> Result<Option<Val<'b>>> {
    let b = x.builder();
    let axis = follows.iter().position(Option::is_none).expect("the index operand has an axis");
    let index = index.source_of(&Op::Broadcast).unwrap_or(index);
    let mut others = x.extents()?;
    let extent = others.remove(axis);
    let keeps_other_axes =
        others[..] == *space && follows.iter().flatten().copied().eq(0..space.len());
    if index.rank()? > 0 || !keeps_other_axes {
        return Ok(None);
    }

    let position = if wrap { index.less(0).select(index + extent, index) } else { index };
    // A gather of no elements reads no index, so it must not gain the slice's check.
    let mut is_empty = b.boolean(false);
    for extent in space {
        is_empty = is_empty | extent.equal(0);
    }
    if is_empty.as_int() == Some(1) {
        return Ok(None);
    }
    let is_inside = position.greater_equal(0) & position.less(extent);
    b.check(is_inside, INDEX_OUT_OF_RANGE, &[index, extent])?;
    Ok(Some(x.slice(axis, position, 1, 1).reshape(space)))
}

/// `x`, with each update in row-major order written to the element that [`GATHER`] would read for
/// it, or combined with that element.
pub static SCATTER: Definition = Definition {
    name: "core.scatter",
    signature: "(x, updates, indices..) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(scatter),
};

fn scatter<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::Scatter { follows, combine, .. } = draft.op);
    let (&[x, updates], indices) = draft.leading()?;
    let element = guards::same_element(x, updates)?;
    if let Some(combine) = combine {
        let keeps_the_type = combine.arity() == 2 && !combine.is_comparison();
        ensure!(
            keeps_the_type && combine.accepts(element),
            "cannot combine {element} elements with {}",
            combine.mnemonic()
        );
    }
    let space = index_space(x, indices, follows)?;
    guards::same_extents(
        draft.builder,
        &space,
        &updates.extents()?,
        "the indices and the updates",
    )?;
    Ok(Outcome::Tensor(element, x.extents()?))
}

/// The shape of the indices, checked against the axes of `x` that follow it.
fn index_space<'b>(x: Val<'b>, indices: &[Val<'b>], follows: &[Option<usize>]) -> Result<Vals<'b>> {
    ensure!(follows.len() == x.rank()?, "'follows' has {} entries for {}", follows.len(), x.ty());
    let indexed = follows.iter().filter(|axis| axis.is_none()).count();
    ensure!(
        indexed > 0 && indexed == indices.len(),
        "{} index operands are given for {indexed} axes",
        indices.len()
    );
    for index in indices {
        ensure!(index.element()? == ElementType::I64, "indices must be i64, not {}", index.ty());
    }
    let space = guards::same_shape(indices, "the indices")?;
    for (extent, &followed) in x.extents()?.into_iter().zip(follows) {
        let Some(axis) = followed else { continue };
        guards::has_axis(indices[0], axis)?;
        let message = "the indices have an extent of {}, out of range for the data's {}";
        x.builder().check(space[axis].less_equal(extent), message, &[space[axis], extent])?;
    }
    Ok(space)
}

/// The positions of the true elements, in row-major order.
pub static NONZERO: Definition = Definition {
    name: "core.nonzero",
    signature: "(mask) -> tensor<? x rank x i64>",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(nonzero),
};

fn nonzero<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[mask] = draft.exactly()?;
    ensure!(mask.element()? == ElementType::Bool, "expected a boolean tensor, found {}", mask.ty());
    let dims = [Dim::Dynamic, Dim::Static(mask.rank()? as i64)];
    Ok(Outcome::Typed(TensorType::ranked(ElementType::I64, dims).into()))
}
