//! Reading and writing buffers: by the element, by the vector and by the block.

use crate::builder::Result;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    only_in_place,
};
use crate::ops::operands::Operands;
use crate::ops::site::Site;
use crate::{ElementType, Level, Op, Type, Value, ensure};

/// An address `offset` elements on, to load, store and copy at. It has no extent.
pub static ADVANCE: Definition = Definition {
    name: "loop.advance",
    signature: "(buffer, offset) -> memref<?x..>",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::FirstOperand,
    control: Control::Sequential,
    typing: Typing::Verifier(advance),
};

fn advance(site: &Site) -> Result<()> {
    let &[buffer, offset] = site.exactly()?;
    site.are_indices(&[offset], "its offset")?;
    let element = site.memory(buffer, "its buffer")?.element();
    site.holds(site.result()?, element, "its result")
}

/// One element or, in a vector, one per lane: lane `l` reads at `position + l * stride` or, where
/// the position is a vector, at its own.
pub static LOAD: Definition = Definition {
    name: "loop.load",
    signature: "(buffer, position, [stride]) -> scalar or vector",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(load),
};

fn load(site: &Site) -> Result<()> {
    let (&[buffer, position], stride) = site.with_optional()?;
    let accessed = accessed_type(site, buffer, position, stride)?;
    site.has_type(site.result()?, &accessed, "its result")
}

/// Writes where [`LOAD`] reads.
pub static STORE: Definition = Definition {
    name: "loop.store",
    signature: "(x, buffer, position, [stride])",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(store),
};

fn store(site: &Site) -> Result<()> {
    let (&[x, buffer, position], stride) = site.with_optional()?;
    let accessed = accessed_type(site, buffer, position, stride)?;
    site.has_type(x, &accessed, "its value")?;
    site.has_no_result()
}

/// What a load at this place gives, and a store there takes.
fn accessed_type(
    site: &Site,
    buffer: Value,
    position: Value,
    stride: Option<Value>,
) -> Result<Type> {
    let element = site.memory(buffer, "its buffer")?.element();
    if stride.is_none() && *site.ty(position) == Type::Vector(ElementType::I64) {
        return Ok(Type::Vector(element));
    }
    site.are_indices(&[position], "its position")?;
    let Some(stride) = stride else {
        return Ok(Type::scalar(element));
    };
    site.are_indices(&[stride], "its stride")?;
    Ok(Type::Vector(element))
}

/// Copies elements between buffers that do not overlap.
pub static COPY: Definition = Definition {
    name: "loop.copy",
    signature: "(to, from, count)",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(copy),
};

fn copy(site: &Site) -> Result<()> {
    let &[to, from, count] = site.exactly()?;
    let element = site.memory(to, "its destination")?.element();
    site.holds(from, element, "its source")?;
    site.are_indices(&[count], "its count")?;
    site.has_no_result()
}

/// Applies the runtime's routine for `function` to a block of elements. `to` may be one of the
/// sources.
pub static APPLY: Definition = Definition {
    name: "loop.apply",
    signature: "(to, from.., count)",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(apply),
};

fn apply(site: &Site) -> Result<()> {
    attributes!(&Op::Apply { function } = site.op());
    let &[to, ref sources @ .., count] = site.operands() else {
        return Err(site.wrong_count());
    };
    if sources.len() != function.arity() {
        return Err(site.wrong_count());
    }
    let element = site.memory(to, "its destination")?.element();
    ensure!(
        function.accepts(element) && function.is_routine(element),
        "has no routine for {} of {element}",
        function.mnemonic()
    );
    for &source in sources {
        site.holds(source, element, "a source")?;
    }
    site.are_indices(&[count], "its count")?;
    site.has_no_result()
}

/// [`APPLY`] of `exp(x - shift)` to `f32`s, which also sums its results.
pub static SUM_EXP: Definition = Definition {
    name: "loop.sum_exp",
    signature: "(to, from, count, shift) -> sum",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(sum_exp),
};

fn sum_exp(site: &Site) -> Result<()> {
    let &[to, from, count, shift] = site.exactly()?;
    site.holds(to, ElementType::F32, "its destination")?;
    site.holds(from, ElementType::F32, "its source")?;
    site.are_indices(&[count], "its count")?;
    let float = Type::scalar(ElementType::F32);
    site.has_type(shift, &float, "its shift")?;
    site.has_type(site.result()?, &float, "its result")
}
