//! Rules for lists. A list's type is the join of what is written to it; its ops check positions
//! when they run.

use super::{Outcome, guards};
use crate::builder::{Error, Result, Val};
use crate::limits::MAX_RANK;
use crate::{Dim, ElementType, ListType, Op, TensorType, Type, ensure};

/// The tensors that a partial shape describes.
fn described(element: ElementType, partial: Val) -> Result<TensorType> {
    ensure!(
        partial.element()? == ElementType::I64 && partial.rank()? == 1,
        "a partial shape cannot be {}",
        partial.ty()
    );
    let extents = partial.unpack()?;
    ensure!(
        extents.len() < MAX_RANK,
        "rank {} is above the limit for a list's items",
        extents.len()
    );
    let dim = |extent: Val| {
        extent
            .as_int()
            .filter(|&extent| extent >= 0)
            .map_or(Dim::Dynamic, Dim::Static)
    };
    Ok(TensorType::ranked(element, extents.into_iter().map(dim)))
}

fn typed<'b>(list: ListType) -> Result<Outcome<'b>> {
    Ok(Outcome::Typed(Type::List(list)))
}

pub(super) fn new<'b>(
    element: Option<ElementType>,
    length: Val<'b>,
    declared: Option<&Val<'b>>,
) -> Result<Outcome<'b>> {
    guards::are_sizes(&[length], "the length of a list")?;
    match (element, declared) {
        (_, None) => typed(ListType::Unwritten(element)),
        (Some(element), Some(&declared)) => typed(ListType::Of(described(element, declared)?)),
        (None, Some(_)) => Err(Error::invalid(
            "a list with a declared shape needs an element type",
        )),
    }
}

pub(super) fn from_tensor<'b>(x: Val<'b>, declared: Option<&Val<'b>>) -> Result<Outcome<'b>> {
    guards::has_axis(x, 0)?;
    let element = x.element()?;
    let ty = x.ty().without_symbols();
    let item = TensorType::ranked(
        element,
        ty.dims()
            .expect("a tensor with an axis has a rank")
            .iter()
            .skip(1)
            .copied(),
    );
    if let Some(&declared) = declared {
        let expected = described(element, declared)?;
        ensure!(
            expected.is_compatible(&item),
            "the items of {ty} do not fit the list's {}",
            Type::from(expected)
        );
        for (declared, extent) in declared.unpack()?.into_iter().zip(&x.dims()?[1..]) {
            let message = "an item's extent of {} does not fit the list's {}";
            x.builder().check(
                declared.less(0) | declared.equal(*extent),
                message,
                &[*extent, declared],
            )?;
        }
    }
    typed(ListType::Of(item))
}

pub(super) fn length(list: Val) -> Result<Outcome> {
    list.list_type()?;
    Ok(match list.producer() {
        Some((Op::ListNew { .. }, operands)) => Outcome::Same(operands[0]),
        Some((Op::ListFromTensor, operands)) => Outcome::Same(operands[0].dim(0)),
        _ => Outcome::Typed(Type::index()),
    })
}

pub(super) fn dim(list: Val, axis: usize) -> Result<Outcome> {
    let known = list
        .list_type()?
        .item()
        .and_then(|item| item.dims()?.get(axis)?.as_static());
    Ok(known.map_or(Outcome::Typed(Type::index()), |extent| {
        Outcome::Same(list.builder().index(extent))
    }))
}

pub(super) fn is_written<'b>(list: Val<'b>, position: Val<'b>) -> Result<Outcome<'b>> {
    list.list_type()?;
    guards::are_indices(&[position])?;
    Ok(Outcome::Typed(Type::scalar(ElementType::Bool)))
}

pub(super) fn write<'b>(list: Val<'b>, position: Val<'b>, x: Val<'b>) -> Result<Outcome<'b>> {
    guards::are_indices(&[position])?;
    let item = x.ty().as_tensor().map_or(
        TensorType::unranked(x.element()?),
        TensorType::without_symbols,
    );
    let joined = list.list_type()?.join(&ListType::Of(item));
    typed(
        joined
            .ok_or_else(|| Error::invalid(format!("cannot put {} into {}", x.ty(), list.ty())))?,
    )
}

pub(super) fn shorten<'b>(list: Val<'b>, position: Val<'b>) -> Result<Outcome<'b>> {
    guards::are_indices(&[position])?;
    typed(list.list_type()?)
}

/// The type of the items that an op reads. The extents that the list's type knows are written into
/// the fallback, operand `position`, since an empty list does not know them when it runs.
fn read_item<'b>(
    element: ElementType,
    operands: &mut Vec<Val<'b>>,
    position: usize,
) -> Result<TensorType> {
    let b = operands[0].builder();
    let list = operands[0].list_type()?;
    ensure!(
        list.element().is_none_or(|held| held == element),
        "{} does not hold {element}",
        operands[0].ty()
    );
    let fallback = operands
        .get(position)
        .map(|&fallback| described(element, fallback))
        .transpose()?;
    let item = match (list.item(), fallback) {
        (Some(item), Some(fallback)) if !item.is_compatible(&fallback) => {
            return Ok(item.join(&fallback).unwrap_or(fallback));
        }
        (Some(item), _) => item.clone(),
        (None, fallback) => return Ok(fallback.unwrap_or(TensorType::unranked(element))),
    };
    if let Some(dims) = item.dims() {
        let given = operands
            .get(position)
            .map_or(Ok(vec![b.index(-1); dims.len()]), |fallback| {
                fallback.unpack()
            })?;
        let extents = dims
            .iter()
            .zip(given)
            .map(|(dim, given)| dim.as_static().map_or(given, |extent| b.index(extent)));
        operands.truncate(position);
        operands.push(b.shape(&extents.collect::<Vec<_>>()));
    }
    Ok(item)
}

pub(super) fn get<'b>(element: ElementType, operands: &mut Vec<Val<'b>>) -> Result<Outcome<'b>> {
    guards::are_indices(&operands[1..2])?;
    let item = read_item(element, operands, 2)?;
    Ok(match operands[0].made_by(&Op::ListFromTensor) {
        Some(sliced) => Outcome::Same(sliced[0].take(0, operands[1], false)),
        None => Outcome::Typed(item.into()),
    })
}

pub(super) fn stack<'b>(element: ElementType, operands: &mut Vec<Val<'b>>) -> Result<Outcome<'b>> {
    let item = read_item(element, operands, 1)?;
    let stacked = item
        .dims()
        .map(|dims| TensorType::ranked(element, [Dim::Dynamic].iter().chain(dims).copied()));
    Ok(match operands[0].made_by(&Op::ListFromTensor) {
        Some(sliced) => Outcome::Same(sliced[0]),
        None => Outcome::Typed(stacked.unwrap_or(item).into()),
    })
}

pub(super) fn concat<'b>(
    element: ElementType,
    axis: usize,
    operands: &mut Vec<Val<'b>>,
) -> Result<Outcome<'b>> {
    let item = read_item(element, operands, 1)?;
    let Some(dims) = item.dims() else {
        return Ok(Outcome::Typed(item.into()));
    };
    ensure!(
        axis < dims.len(),
        "axis {axis} is out of range for {}",
        operands[0].ty()
    );
    let joined = dims
        .iter()
        .enumerate()
        .map(|(position, &dim)| if position == axis { Dim::Dynamic } else { dim });
    Ok(Outcome::Typed(TensorType::ranked(element, joined).into()))
}
