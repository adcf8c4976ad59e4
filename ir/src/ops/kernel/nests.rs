//! Loop nests over an iteration space, and the memory that they read and write.

use std::ops::Range;

use crate::builder::Result;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    only_in_place,
};
use crate::ops::site::{Site, compatible};
use crate::{Func, Level, Op, OpId, Type, ensure};

/// A tensor of unspecified contents, to be a destination.
pub static EMPTY: Definition = Definition {
    name: "kernel.empty",
    signature: "(sizes..) -> tensor",
    levels: Level::Kernel..=Level::Kernel,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(|site| site.result_has_sizes(site.operands()).map(drop)),
};

/// The elements of `x` from position `offset` on, without a copy.
pub static VIEW: Definition = Definition {
    name: "kernel.view",
    signature: "(x, offset, sizes..) -> memory",
    levels: Level::Kernel..=Level::Loop,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::FirstOperand,
    control: Control::Sequential,
    typing: Typing::Verifier(view),
};

fn view(site: &Site) -> Result<()> {
    let ([x, offset], sizes) = site.leading()?;
    site.are_indices(&[offset], "its offset")?;
    let result = site.result_has_sizes(sizes)?;
    site.holds(x, result.element(), "its source")
}

/// Runs its region at each point of `rank` extents: in row-major order if `ordered`, and otherwise
/// in any. The region takes the indices and then the destinations.
pub static FUSED: Definition = Definition {
    name: "kernel.fused",
    signature: "(extents.., destinations..) -> destinations..",
    levels: Level::Kernel..=Level::Buffer,
    effects: Effects::FillsDestinations(fused_destinations),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Iterates,
    typing: Typing::Verifier(fused),
};

fn fused_destinations(func: &Func, id: OpId) -> Range<usize> {
    attributes!(&Op::Fused { rank, .. } = func.op(id));
    rank..func.operands(id).len()
}

fn fused(site: &Site) -> Result<()> {
    attributes!(&Op::Fused { rank, .. } = site.op());
    let (extents, destinations) =
        site.operands().split_at_checked(rank).ok_or_else(|| site.wrong_count())?;
    site.are_indices(extents, "an extent")?;
    for &destination in destinations {
        site.memory(destination, "a destination")?;
    }
    let on_buffers = site.func.level().has_buffers();
    ensure!(!on_buffers || destinations.is_empty(), "takes no destination on buffers");

    let region = site.region()?;
    let args = site.takes_indices(region, rank)?;
    let types = site.func.types(destinations);
    compatible(&site.func.types(args), &types, "its destinations")?;
    compatible(&site.func.types(site.results()), &types, "its destinations")?;
    site.yields_nothing(region)
}

/// Runs its region, which takes the indices, at each point in any order, and combines each yielded
/// scalar over all points.
pub static FOLD: Definition = Definition {
    name: "kernel.fold",
    signature: "(extents..) -> scalars..",
    levels: Level::Kernel..=Level::Buffer,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Iterates,
    typing: Typing::Verifier(fold),
};

fn fold(site: &Site) -> Result<()> {
    attributes!(Op::Fold { combine } = site.op());
    site.are_indices(site.operands(), "an extent")?;
    let region = site.region()?;
    let extra = site.takes_indices(region, site.operands().len())?;
    ensure!(extra.is_empty(), "needs a region that takes one index per extent");
    site.combines(region, combine)
}

/// Memory that is private to one point of a `kernel.fused`. With no sizes, its shape is static.
pub static SCRATCH: Definition = Definition {
    name: "kernel.scratch",
    signature: "([sizes..]) -> memory",
    levels: Level::Kernel..=Level::Buffer,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Program,
    control: Control::Sequential,
    typing: Typing::Verifier(scratch),
};

fn scratch(site: &Site) -> Result<()> {
    is_inside_a_kernel(site)?;
    if !site.operands().is_empty() {
        return site.result_has_sizes(site.operands()).map(drop);
    }
    let memory = site.memory(site.result()?, "its result")?;
    ensure!(memory.static_count().is_some(), "needs sizes, or a static shape");
    Ok(())
}

/// One element of `x`.
pub static READ: Definition = Definition {
    name: "kernel.read",
    signature: "(x, position) -> scalar",
    levels: Level::Kernel..=Level::Buffer,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(read),
};

fn read(site: &Site) -> Result<()> {
    let [x, position] = site.exactly()?;
    site.are_indices(&[position], "its position")?;
    let element = site.memory(x, "its source")?.element();
    site.has_type(site.result()?, &Type::scalar(element), "its result")
}

/// Sets one element of `x`, which is a destination or scratch memory.
pub static WRITE: Definition = Definition {
    name: "kernel.write",
    signature: "(scalar, x, position)",
    levels: Level::Kernel..=Level::Buffer,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(write),
};

fn write(site: &Site) -> Result<()> {
    let [scalar, x, position] = site.exactly()?;
    is_inside_a_kernel(site)?;
    site.are_indices(&[position], "its position")?;
    let element = site.memory(x, "its destination")?.element();
    site.has_type(scalar, &Type::scalar(element), "its value")?;
    site.has_no_result()
}

/// Copies a block of elements into a destination.
pub static COPY: Definition = Definition {
    name: "kernel.copy",
    signature: "(to, position, from, position, count)",
    levels: Level::Kernel..=Level::Buffer,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(copy),
};

fn copy(site: &Site) -> Result<()> {
    let [to, to_position, from, from_position, count] = site.exactly()?;
    is_inside_a_kernel(site)?;
    site.are_indices(&[to_position, from_position, count], "a position or count")?;
    let element = site.memory(to, "its destination")?.element();
    site.holds(from, element, "its source")?;
    site.has_no_result()
}

fn is_inside_a_kernel(site: &Site) -> Result<()> {
    let is_kernel =
        |op: &Op| matches!(op.definition().control, Control::Iterates | Control::Outlined);
    ensure!(site.ancestors().any(is_kernel), "must be inside a kernel");
    Ok(())
}
