//! One rule per `core` op: its signature, its guards, its result's type and extents, and its
//! identity folds.
//!
//! The builder runs a rule to make an op, and the verifier runs the same rule to judge one.

mod elementwise;
mod guards;
mod indexing;
mod linear;
mod lists;
mod reductions;
mod values;
mod views;

use super::{Builder, Error, Result, Val};
use crate::{ElementType, Op, Type};

/// What a rule makes of an op.
pub(super) enum Outcome<'b> {
    /// The op is not needed: this is its result.
    Same(Val<'b>),
    /// A tensor with these extents.
    Tensor(ElementType, Vec<Val<'b>>),
    /// A value of this type, whose dynamic extents are known only once it exists.
    Typed(Type),
}

/// A rule may complete the operands, so that the op's meaning does not rest on their types.
pub(super) fn apply<'b>(
    b: &'b Builder,
    op: &Op,
    operands: &mut Vec<Val<'b>>,
) -> Result<Outcome<'b>> {
    match (op, &operands[..]) {
        (Op::Constant { value }, []) => Ok(Outcome::Same(b.constant(value.clone()))),
        (Op::Iota, &[size]) => values::iota(size),
        (&Op::Dim { axis }, &[x]) => Ok(Outcome::Same(x.dim(axis))),
        (Op::Pack, [first, rest @ ..]) => values::pack(*first, rest),
        (Op::Random { .. }, []) => Ok(Outcome::Tensor(ElementType::U64, vec![])),
        (Op::Widen { to }, &[x]) => values::widen(x, to),
        (Op::Narrow { to }, &[x]) => values::narrow(x, to),
        (Op::OptionalNone { of }, []) => values::optional(of.clone()),
        (Op::OptionalSome, &[x]) => values::some(x),
        (Op::OptionalIsSome, &[optional]) => values::is_some(optional),
        (Op::OptionalGet, &[optional]) => values::unwrap(optional),

        (&Op::Map(function), all) if all.len() == function.arity() => {
            elementwise::map(function, all)
        }
        (&Op::Cast { to }, &[x]) => elementwise::cast(x, to),
        (&Op::Bitcast { to }, &[x]) => elementwise::bitcast(x, to),
        (Op::Select, &[condition, if_true, if_false]) => {
            elementwise::select(condition, if_true, if_false)
        }

        (Op::Reshape, [x, sizes @ ..]) => views::reshape(*x, sizes),
        (Op::Broadcast, [x, sizes @ ..]) => views::broadcast(*x, sizes),
        (Op::Transpose { perm }, &[x]) => views::transpose(x, perm),
        (&Op::Slice { axis }, &[x, start, size, step]) => views::slice(x, axis, start, size, step),
        (Op::Tile, [x, repeats @ ..]) => views::tile(*x, repeats),
        (Op::Pad, [x, fill, amounts @ ..]) => views::pad(*x, *fill, amounts),
        (&Op::Concat { axis }, parts @ [_, ..]) => views::concat(parts, axis),
        (&Op::Window { axis }, &[x, count, size, stride, dilation]) => {
            views::window(x, axis, [count, size], [stride, dilation])
        }

        (Op::Gather { follows, wrap }, [x, indices @ ..]) => {
            indexing::gather(*x, indices, follows, *wrap)
        }
        (
            Op::Scatter {
                follows, combine, ..
            },
            [x, updates, indices @ ..],
        ) => indexing::scatter(*x, *updates, indices, follows, *combine),
        (Op::NonZero, &[mask]) => indexing::nonzero(mask),

        (Op::Reduce { combine, axes }, &[x]) => reductions::reduce(x, *combine, axes),
        (&Op::Scan { combine, axis }, &[x]) => reductions::scan(x, combine, axis),
        (Op::Argsort { .. }, &[x]) => reductions::argsort(x),

        (Op::MatMul, &[left, right]) => linear::matmul(left, right),
        (
            Op::Conv {
                strides,
                dilations,
                groups,
            },
            [x, w, pads @ ..],
        ) => linear::conv(*x, *w, pads, [strides, dilations], *groups),
        (
            Op::ConvTranspose {
                strides,
                dilations,
                groups,
            },
            [x, w, placement @ ..],
        ) => linear::conv_transpose(*x, *w, placement, [strides, dilations], *groups),

        (&Op::ListNew { element }, [length, declared @ ..]) if declared.len() < 2 => {
            lists::new(element, *length, declared.first())
        }
        (Op::ListFromTensor, [x, declared @ ..]) if declared.len() < 2 => {
            lists::from_tensor(*x, declared.first())
        }
        (Op::ListLength, &[list]) => lists::length(list),
        (&Op::ListDim { axis }, &[list]) => lists::dim(list, axis),
        (Op::ListIsWritten, &[list, position]) => lists::is_written(list, position),
        (Op::ListSet | Op::ListInsert, &[list, position, x]) => lists::write(list, position, x),
        (Op::ListErase | Op::ListResize, &[list, position]) => lists::shorten(list, position),
        (&Op::ListGet { element }, [_, _] | [_, _, _]) => lists::get(element, operands),
        (&Op::ListStack { element }, [_] | [_, _]) => lists::stack(element, operands),
        (&Op::ListConcat { element, axis }, [_] | [_, _]) => lists::concat(element, axis, operands),

        _ => Err(Error::invalid(format!(
            "{} does not take {} operands",
            op.name(),
            operands.len()
        ))),
    }
}
