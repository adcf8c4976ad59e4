//! Optionals: a tensor or a list that may be absent.

use crate::builder::Result;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, anywhere, attributes,
    only_in_place,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{ElementType, Level, Op, Type, ensure};

/// An optional that holds nothing, where it could hold a value of the type `of`.
pub static NONE: Definition = Definition {
    name: "core.optional_none",
    signature: "() -> optional",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(none),
};

fn none<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::OptionalNone { of } = draft.op);
    let [] = draft.exactly()?;
    optional_of(of)
}

/// An optional that holds `x`.
pub static SOME: Definition = Definition {
    name: "core.optional_some",
    signature: "(x) -> optional",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(some),
};

fn some<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[x] = draft.exactly()?;
    optional_of(&x.ty())
}

fn optional_of<'b>(held: &Type) -> Result<Outcome<'b>> {
    ensure!(
        matches!(held, Type::Tensor(_) | Type::List(_) | Type::Any),
        "an optional cannot hold {held}"
    );
    Ok(Outcome::Typed(Type::Optional(held.without_symbols().into())))
}

/// Whether an optional holds a value.
pub static IS_SOME: Definition = Definition {
    name: "core.optional_is_some",
    signature: "(optional) -> tensor<i1>",
    levels: Level::ANY,
    effects: Effects::Pure(anywhere),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(is_some),
};

fn is_some<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[optional] = draft.exactly()?;
    optional.optional_type()?;
    Ok(match optional.producer() {
        Some((Op::OptionalSome, _)) => Outcome::Folded(draft.builder.boolean(true)),
        Some((Op::OptionalNone { .. }, _)) => Outcome::Folded(draft.builder.boolean(false)),
        _ => Outcome::Typed(Type::scalar(ElementType::Bool)),
    })
}

/// The value that an optional holds; fails if there is none.
pub static GET: Definition = Definition {
    name: "core.optional_get",
    signature: "(optional) -> x",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(get),
};

fn get<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let &[optional] = draft.exactly()?;
    let held = optional.optional_type()?;
    Ok(match optional.made_by(&Op::OptionalSome) {
        Some(operands) => Outcome::Folded(operands[0]),
        None => Outcome::Typed(held),
    })
}
