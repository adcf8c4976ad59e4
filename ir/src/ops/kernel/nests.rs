//! Loop nests over an iteration space, and the memory that they read and write.

use std::ops::Range;

use crate::builder::Result;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    only_in_place,
};
use crate::ops::operands::Operands;
use crate::ops::site::{Site, compatible};
use crate::{ElementType, Func, Level, Op, OpId, Region, Type, Value, ensure};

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

/// The elements of `x` from row-major position `offset` on, in a new shape and without a copy. A
/// write through it is a write to `x`.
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
    let (&[x, offset], sizes) = site.leading()?;
    site.are_indices(&[offset], "its offset")?;
    let result = site.result_has_sizes(sizes)?;
    site.holds(x, result.element(), "its source")
}

/// Runs its region at each point of `rank` extents: in row-major order if `ordered`, and otherwise
/// in any. The region takes the indices and then the destinations. With `parallel = n`, threads
/// share the points of the first `n` axes.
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
    attributes!(&Op::Fused { rank, ordered, parallel } = site.op());
    if let Some(axes) = parallel {
        ensure!(!ordered, "cannot be both ordered and parallel");
        ensure!((1..=rank).contains(&axes), "cannot share {axes} of its {rank} axes among threads");
    }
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
/// scalar over all points. It has at least one result. On the way, it may store the terms.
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
    ensure!(!combine.is_empty(), "needs a function to combine with");
    site.combines(iterated_region(site)?, combine)
}

/// Runs its region, which takes the indices, at each point in any order. It is the inner loop by
/// which one point of a kernel fills a row.
pub static FOR_EACH: Definition = Definition {
    name: "kernel.for_each",
    signature: "(extents..)",
    levels: Level::Kernel..=Level::Buffer,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Iterates,
    typing: Typing::Verifier(for_each),
};

fn for_each(site: &Site) -> Result<()> {
    is_inside_a_kernel(site)?;
    site.yields_nothing(iterated_region(site)?)?;
    site.has_no_result()
}

/// The region of an op whose operands are all extents.
fn iterated_region(site: &Site) -> Result<Region> {
    site.are_indices(site.operands(), "an extent")?;
    let region = site.region()?;
    let extra = site.takes_indices(region, site.operands().len())?;
    ensure!(extra.is_empty(), "needs a region that takes one index per extent");
    Ok(region)
}

/// Memory that is private to one point of the `kernel.fused` that it stands in. Its sizes are the
/// same at every point. With no sizes, its shape is static.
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
    let holder = site.ancestors().next();
    ensure!(matches!(holder, Some(Op::Fused { .. })), "must stand directly in a kernel.fused");
    let kernel = site.func.parent_region(site.id);
    for &size in site.operands() {
        let varies =
            site.func.defining_region(size) == kernel && site.func.constant(size).is_none();
        ensure!(!varies, "needs sizes from outside its kernel");
    }
    if !site.operands().is_empty() {
        return site.result_has_sizes(site.operands()).map(drop);
    }
    let memory = site.memory(site.result()?, "its result")?;
    ensure!(memory.static_count().is_some(), "needs sizes, or a static shape");
    Ok(())
}

/// One element of `x`, by an index for each axis.
pub static READ: Definition = Definition {
    name: "kernel.read",
    signature: "(x, indices..) -> scalar",
    levels: Level::Kernel..=Level::Buffer,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(read),
};

fn read(site: &Site) -> Result<()> {
    let (&[x], indices) = site.leading()?;
    let element = indexed_element(site, x, indices, "its source")?;
    site.has_type(site.result()?, &Type::scalar(element), "its result")
}

/// Sets one element of `x`, which is a destination or scratch memory.
pub static WRITE: Definition = Definition {
    name: "kernel.write",
    signature: "(scalar, x, indices..)",
    levels: Level::Kernel..=Level::Buffer,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(write),
};

fn write(site: &Site) -> Result<()> {
    let (&[scalar, x], indices) = site.leading()?;
    is_inside_a_kernel(site)?;
    let element = indexed_element(site, x, indices, "its destination")?;
    site.has_type(scalar, &Type::scalar(element), "its value")?;
    site.has_no_result()
}

/// Copies `count` elements into a destination. In each memory they follow one another in row-major
/// order, from the one at its indices.
pub static COPY: Definition = Definition {
    name: "kernel.copy",
    signature: "(to, indices.., from, indices.., count)",
    levels: Level::Kernel..=Level::Buffer,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(copy),
};

fn copy(site: &Site) -> Result<()> {
    is_inside_a_kernel(site)?;
    let (&[to], rest) = site.leading()?;
    let rank = site.memory(to, "its destination")?.rank().expect("memory has a rank");
    let Some((to_indices, &[from, ref from_indices @ .., count])) = rest.split_at_checked(rank)
    else {
        return Err(site.wrong_count());
    };
    let element = indexed_element(site, to, to_indices, "its destination")?;
    indexed_element(site, from, from_indices, "its source")?;
    site.holds(from, element, "its source")?;
    site.are_indices(&[count], "its count")?;
    site.has_no_result()
}

/// Requires an index for each axis of `memory`, and gives the type of its elements.
fn indexed_element(
    site: &Site,
    memory: Value,
    indices: &[Value],
    what: &str,
) -> Result<ElementType> {
    let shaped = site.memory(memory, what)?;
    ensure!(
        shaped.rank() == Some(indices.len()),
        "needs one index per axis of {}, but has {}",
        site.ty(memory),
        indices.len()
    );
    site.are_indices(indices, "an index")?;
    Ok(shaped.element())
}

fn is_inside_a_kernel(site: &Site) -> Result<()> {
    let is_kernel =
        |op: &Op| matches!(op.definition().control, Control::Iterates | Control::Outlined);
    ensure!(site.ancestors().any(is_kernel), "must be inside a kernel");
    Ok(())
}
