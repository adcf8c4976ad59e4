//! The ops on a session's *caches*: tensors that last from run to run, and change in place.
//!
//! A run is lent its caches by number. Each keeps spare room along one axis, if it grows at all.
//! Its *length* is its extent along that axis, and its *capacity* includes the room.
//!
//! These ops check all that they are given as they run. An op that `appends` promises to change
//! only what lies past the length that any earlier [`READ`] is used up to.

use crate::builder::Result;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing,
};
use crate::ops::operands::Operands;
use crate::ops::site::Site;
use crate::{ElementType, Level, Type};

/// The memory of a cache, with its spare room and without a copy.
///
/// It stands for the elements as they are now, so `bufferize` copies it if it is still needed after
/// they have been overwritten.
pub static READ: Definition = Definition {
    name: "cache.read",
    signature: "() -> memory",
    levels: Level::Core..=Level::Loop,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(read),
};

fn read(site: &Site) -> Result<()> {
    let [] = site.exactly()?;
    site.memory(site.result()?, "its result").map(drop)
}

/// The length of a cache.
pub static LENGTH: Definition = Definition {
    name: "cache.length",
    signature: "() -> index",
    levels: Level::Core..=Level::Loop,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(length),
};

fn length(site: &Site) -> Result<()> {
    let [] = site.exactly()?;
    site.has_type(site.result()?, &Type::index(), "its result")
}

/// Cuts a cache down to a length, or extends it with zeros. Over many runs, that takes time in
/// proportion to the elements that are written, however long the cache is.
pub static RESIZE: Definition = Definition {
    name: "cache.resize",
    signature: "(length)",
    levels: Level::Core..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(resize),
};

fn resize(site: &Site) -> Result<()> {
    let &[length] = site.exactly()?;
    site.are_indices(&[length], "its length")?;
    site.has_no_result()
}

/// Writes blocks into a cache, one after another.
///
/// A block has the cache's rank, and its *origin* is the index at which its first element goes. A
/// block that does not fit fails the run; with `wrap`, a negative index first has the extent added.
pub static WRITE: Definition = Definition {
    name: "cache.write",
    signature: "(blocks: [count.., block..], origins: [count.., rank])",
    levels: Level::Core..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(write),
};

fn write(site: &Site) -> Result<()> {
    let &[blocks, origins] = site.exactly()?;
    site.memory(blocks, "its blocks")?;
    site.holds(origins, ElementType::I64, "its origins")?;
    site.has_no_result()
}
