//! Rules for the ops that make values and change what is known of them.

use super::{Outcome, guards};
use crate::builder::{Result, Val};
use crate::{ElementType, Op, Type, ensure};

pub(super) fn iota(size: Val) -> Result<Outcome> {
    guards::are_sizes(&[size], "the length")?;
    Ok(Outcome::Tensor(ElementType::I64, vec![size]))
}

pub(super) fn pack<'b>(first: Val<'b>, rest: &[Val<'b>]) -> Result<Outcome<'b>> {
    for &scalar in [first].iter().chain(rest) {
        guards::same_element(first, scalar)?;
        ensure!(
            scalar.rank()? == 0,
            "only scalars can be packed, not {}",
            scalar.ty()
        );
    }
    Ok(Outcome::Tensor(
        first.element()?,
        vec![first.builder().index(rest.len() as i64 + 1)],
    ))
}

/// Forgetting is never needed for its own sake: region edges widen their values again where they
/// must.
pub(super) fn widen<'b>(x: Val<'b>, to: &Type) -> Result<Outcome<'b>> {
    ensure!(x.ty().join(to) == *to, "{to} does not cover {}", x.ty());
    Ok(Outcome::Same(x))
}

pub(super) fn narrow<'b>(x: Val<'b>, to: &Type) -> Result<Outcome<'b>> {
    let from = x.ty();
    ensure!(
        matches!(to, Type::Tensor(_)),
        "only a tensor type can be required, not {to}"
    );
    if from.rank().is_none() && from != *to {
        ensure!(from.is_compatible(to), "expected {to}, found {from}");
        return Ok(Outcome::Typed(to.without_symbols()));
    }
    ensure!(
        from.element() == to.element() && (to.is_scalar() || from.is_compatible(to)),
        "expected {to}, found {from}"
    );
    for (axis, dim) in to.dims().into_iter().flatten().enumerate() {
        let found = x.dim(axis);
        let expected = dim
            .as_static()
            .map_or(x.dim(axis), |extent| x.builder().index(extent));
        guards::same_extents(&[found], &[expected], "the value and its required type")?;
    }
    Ok(Outcome::Same(if to.is_scalar() {
        x.reshape(&[])
    } else {
        x
    }))
}

pub(super) fn optional<'b>(held: Type) -> Result<Outcome<'b>> {
    ensure!(
        matches!(held, Type::Tensor(_) | Type::List(_) | Type::Any),
        "an optional cannot hold {held}"
    );
    Ok(Outcome::Typed(Type::Optional(
        held.without_symbols().into(),
    )))
}

pub(super) fn some(x: Val) -> Result<Outcome> {
    optional(x.ty())
}

pub(super) fn is_some(optional: Val) -> Result<Outcome> {
    optional.optional_type()?;
    Ok(match optional.producer() {
        Some((op @ (Op::OptionalSome | Op::OptionalNone { .. }), _)) => {
            Outcome::Same(optional.builder().boolean(op == Op::OptionalSome))
        }
        _ => Outcome::Typed(Type::scalar(ElementType::Bool)),
    })
}

pub(super) fn unwrap(optional: Val) -> Result<Outcome> {
    let held = optional.optional_type()?;
    Ok(optional
        .made_by(&Op::OptionalSome)
        .map_or(Outcome::Typed(held), |operands| Outcome::Same(operands[0])))
}
