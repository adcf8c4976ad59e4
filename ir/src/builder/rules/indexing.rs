//! Rules for the ops whose positions are data.

use super::{Outcome, guards};
use crate::builder::{Result, Val};
use crate::{Dim, ElementType, Elementwise, Op, TensorType, ensure};

/// The shape of the indices, checked against the axes of `x` that follow it.
fn index_space<'b>(
    x: Val<'b>,
    indices: &[Val<'b>],
    follows: &[Option<usize>],
) -> Result<Vec<Val<'b>>> {
    ensure!(
        follows.len() == x.rank()?,
        "'follows' has {} entries for {}",
        follows.len(),
        x.ty()
    );
    let indexed = follows.iter().filter(|axis| axis.is_none()).count();
    ensure!(
        indexed > 0 && indexed == indices.len(),
        "{} index operands are given for {indexed} axes",
        indices.len()
    );
    for index in indices {
        ensure!(
            index.element()? == ElementType::I64,
            "indices must be i64, not {}",
            index.ty()
        );
    }
    let space = guards::same_shape(indices, "the indices")?;
    for (extent, &axis) in x
        .dims()?
        .into_iter()
        .zip(follows)
        .filter_map(|(extent, axis)| Some((extent, axis.as_ref()?)))
    {
        guards::has_axis(indices[0], axis)?;
        let message = "the indices have an extent of {}, out of range for the data's {}";
        x.builder().check(
            space[axis].less_equal(extent),
            message,
            &[space[axis], extent],
        )?;
    }
    Ok(space)
}

pub(super) fn gather<'b>(
    x: Val<'b>,
    indices: &[Val<'b>],
    follows: &[Option<usize>],
    wrap: bool,
) -> Result<Outcome<'b>> {
    let space = index_space(x, indices, follows)?;
    Ok(match single_slice(x, indices, follows, &space, wrap)? {
        Some(slice) => Outcome::Same(slice),
        None => Outcome::Tensor(x.element()?, space),
    })
}

/// A gather at one scalar index is a slice, which needs no copy.
fn single_slice<'b>(
    x: Val<'b>,
    indices: &[Val<'b>],
    follows: &[Option<usize>],
    space: &[Val<'b>],
    wrap: bool,
) -> Result<Option<Val<'b>>> {
    let (&[index], Some(axis)) = (indices, follows.iter().position(Option::is_none)) else {
        return Ok(None);
    };
    let index = index
        .made_by(&Op::Broadcast)
        .map_or(index, |operands| operands[0]);
    let mut others = x.dims()?;
    let extent = others.remove(axis);
    if index.rank()? > 0 || others != space || !follows.iter().flatten().copied().eq(0..space.len())
    {
        return Ok(None);
    }
    let b = x.builder();
    let position = if wrap {
        index.less(0).select(index + extent, index)
    } else {
        index
    };
    let is_empty = space.iter().fold(b.boolean(false), |is_empty, extent| {
        is_empty | extent.equal(0)
    });
    if is_empty.as_int() == Some(1) {
        return Ok(None);
    }
    b.check(
        position.greater_equal(0) & position.less(extent),
        crate::op::INDEX_OUT_OF_RANGE,
        &[index, extent],
    )?;
    Ok(Some(x.slice(axis, position, 1, 1).reshape(space)))
}

pub(super) fn scatter<'b>(
    x: Val<'b>,
    updates: Val<'b>,
    indices: &[Val<'b>],
    follows: &[Option<usize>],
    combine: Option<Elementwise>,
) -> Result<Outcome<'b>> {
    let element = guards::same_element(x, updates)?;
    if let Some(combine) = combine {
        let is_closed =
            combine.arity() == 2 && !combine.is_comparison() && combine.accepts(element);
        ensure!(
            is_closed,
            "cannot combine {element} elements with {}",
            combine.mnemonic()
        );
    }
    guards::same_extents(
        &index_space(x, indices, follows)?,
        &updates.dims()?,
        "the indices and the updates",
    )?;
    Ok(Outcome::Tensor(element, x.dims()?))
}

pub(super) fn nonzero(mask: Val) -> Result<Outcome> {
    ensure!(
        mask.element()? == ElementType::Bool,
        "expected a boolean tensor, found {}",
        mask.ty()
    );
    Ok(Outcome::Typed(
        TensorType::ranked(
            ElementType::I64,
            [Dim::Dynamic, Dim::Static(mask.rank()? as i64)],
        )
        .into(),
    ))
}
