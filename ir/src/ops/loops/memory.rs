//! Where buffers come from, and the counting of references.
//!
//! Buffers, lists, optionals and values of unknown rank are counted. Each op's definition says
//! which references it takes and gives. Of a function's arguments, the lists and optionals hold a
//! reference, and the others are borrowed.

use crate::builder::Result;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
};
use crate::ops::site::{Site, compatible};
use crate::{Level, Op, ensure};

/// A buffer of unspecified contents. Fails if it is too large.
pub static ALLOC: Definition = Definition {
    name: "loop.alloc",
    signature: "(sizes..) -> buffer",
    levels: Level::Buffer..=Level::Loop,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(|site| site.result_has_sizes(site.operands()).map(drop)),
};

/// A buffer of static shape, `offset` bytes into the frame of the function or of the outlined
/// region around it. A frame is aligned to 64 bytes, and private to its thread.
pub static SLOT: Definition = Definition {
    name: "loop.slot",
    signature: "() -> buffer",
    levels: Level::Buffer..=Level::Loop,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Program,
    control: Control::Sequential,
    typing: Typing::Verifier(slot),
};

fn slot(site: &Site) -> Result<()> {
    attributes!(&Op::Slot { offset } = site.op());
    let [] = site.exactly()?;
    let buffer = site.memory(site.result()?, "its result")?;
    ensure!(buffer.static_bytes().is_some(), "needs a static shape");
    let element = buffer.element();
    ensure!(
        offset.is_multiple_of(element.size()),
        "has an offset that is not aligned for {element}"
    );
    Ok(())
}

/// Takes one more reference to the memory behind `x`. Nothing happens to what the run does not own.
pub static RETAIN: Definition = Definition {
    name: "loop.retain",
    signature: "(x)",
    levels: Level::Buffer..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(counts_a_reference),
};

/// Gives up one reference to the memory behind `x`.
pub static RELEASE: Definition = Definition {
    name: "loop.release",
    signature: "(x)",
    levels: Level::Buffer..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesFirst,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(counts_a_reference),
};

fn counts_a_reference(site: &Site) -> Result<()> {
    let [x] = site.exactly()?;
    ensure!(site.ty(x).is_counted(), "cannot count references to {}", site.ty(x));
    site.has_no_result()
}

/// The same contents in memory that nothing else refers to, copied only if need be.
pub static UNIQUE: Definition = Definition {
    name: "loop.unique",
    signature: "(buffer) -> buffer",
    levels: Level::Buffer..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesFirst,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(unique),
};

fn unique(site: &Site) -> Result<()> {
    let [buffer] = site.exactly()?;
    site.memory(buffer, "its operand")?;
    compatible(&site.func.types(site.results()), &site.func.types(&[buffer]), "its operands")
}
