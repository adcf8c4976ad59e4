//! Loops, and the vectors that they run on.

use crate::builder::{Error, Result};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    only_in_place,
};
use crate::ops::operands::Operands;
use crate::ops::site::Site;
use crate::{ElementType, Level, Op, Type, Value, ensure};

/// Runs its region on each index from `begin` up to `end`, and combines each yielded value over all
/// of them, in any order.
///
/// A `vector` loop runs several indices at once, one per lane: its region takes the first of them,
/// and vectors that it yields are combined into scalars. Where the boolean `wide` is false, it runs
/// one lane at a time. The [`schedule`](super::Schedule) says how many lanes there are otherwise.
///
/// `vectorize` changes nothing of what a serial loop does. It asks `widen-loops` to make it a
/// vector loop.
pub static FOR: Definition = Definition {
    name: "loop.for",
    signature: "(begin, end, [wide]) -> results..",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Iterates,
    typing: Typing::Verifier(for_loop),
};

fn for_loop(site: &Site) -> Result<()> {
    attributes!(Op::For { combine, vector, vectorize, schedule } = site.op());
    ensure!(!(*vector && *vectorize), "cannot ask to be vectorized once it is a vector loop");
    let (bounds, wide) = site.with_optional::<2>()?;
    site.are_indices(bounds, "a bound")?;
    if let Some(wide) = wide {
        ensure!(*vector, "takes a third operand only as a vector loop");
        site.has_type(wide, &Type::scalar(ElementType::Bool), "its third operand")?;
    }
    let region = site.region()?;
    ensure!(site.takes_indices(region, 1)?.is_empty(), "needs a region that takes one index");
    site.combines(region, combine)?;
    schedule.verify(site, *vector)?;

    let is_vector = |&value: &Value| matches!(site.ty(value), Type::Vector(_));
    if *vector {
        ensure!(!is_in_vector_loop(site), "cannot be a vector loop inside another");
        ensure!(!site.results().iter().any(is_vector), "has scalars as its results");
    } else if let Some(yielded) = site.func.yielded(region) {
        // Inside a vector loop, a serial loop combines each lane by itself.
        for (term, result) in yielded.iter().zip(site.results()) {
            ensure!(
                is_vector(term) == is_vector(result),
                "yields {} for a result of {}",
                site.ty(*term),
                site.ty(*result)
            );
        }
    }
    Ok(())
}

fn is_in_vector_loop(site: &Site) -> bool {
    site.ancestors().any(|op| matches!(op, Op::For { vector: true, .. }))
}

/// Splits the indices below `count` into ranges, and runs its region on each `(begin, end)`. `work`
/// estimates the scalar operations that all of them take.
pub static PARALLEL: Definition = Definition {
    name: "loop.parallel",
    signature: "(count, work)",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Unrepeatable,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Outlined,
    typing: Typing::Verifier(parallel),
};

fn parallel(site: &Site) -> Result<()> {
    site.are_indices(site.exactly::<2>()?, "an operand")?;
    let region = site.region()?;
    ensure!(site.takes_indices(region, 2)?.is_empty(), "needs a region that takes two indices");
    site.yields_nothing(region)?;
    site.has_no_result()
}

/// Runs its region once, as if its ops stood in its place: on the same thread and in the same
/// frame. Its results are what the region yields, with any references that those hold.
///
/// The region compiles to a function of its own, which keeps a long program quick to compile.
pub static CHUNK: Definition = Definition {
    name: "loop.chunk",
    signature: "() -> results..",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Flows,
    typing: Typing::Verifier(runs_in_place),
};

/// Verifies an op that runs its one region once, and gives what that yields.
pub(super) fn runs_in_place(site: &Site) -> Result<()> {
    let [] = site.exactly()?;
    ensure!(!is_in_vector_loop(site), "cannot be inside a vector loop");
    let region = site.region()?;
    ensure!(site.func.args(region).is_empty(), "needs a region that takes nothing");
    let Some(yielded) = site.func.yielded(region) else {
        return Err(Error::invalid("needs a region that ends in a yield"));
    };
    ensure!(yielded.len() == site.results().len(), "should have {} results", yielded.len());
    for (&value, &result) in yielded.iter().zip(site.results()) {
        ensure!(!matches!(site.ty(value), Type::Vector(_)), "cannot yield a vector");
        site.has_type(result, site.ty(value), "a result")?;
    }
    Ok(())
}

/// The same value in every lane.
pub static SPLAT: Definition = Definition {
    name: "loop.splat",
    signature: "(scalar) -> vector",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(splat),
};

fn splat(site: &Site) -> Result<()> {
    let &[scalar] = site.exactly()?;
    let element = site.number(scalar, "its operand")?;
    site.has_type(scalar, &Type::scalar(element), "its operand")?;
    site.has_type(site.result()?, &Type::Vector(element), "its result")
}

/// Its operand, with the promise that no lane is NaN while the loop around it runs more than one
/// lane. That loop's `wide` operand keeps the promise.
pub static ASSUME_NOT_NAN: Definition = Definition {
    name: "loop.assume_not_nan",
    signature: "(vector of floats) -> vector",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(assume_not_nan),
};

fn assume_not_nan(site: &Site) -> Result<()> {
    let &[vector] = site.exactly()?;
    let ty = site.ty(vector);
    ensure!(
        matches!(ty, Type::Vector(element) if element.is_float()),
        "takes a vector of floats, not {ty}"
    );
    ensure!(is_in_vector_loop(site), "must be inside a vector loop");
    site.has_type(site.result()?, ty, "its result")
}

/// Each lane's number.
pub static LANES: Definition = Definition {
    name: "loop.lanes",
    signature: "() -> vector of integers",
    levels: Level::Loop..=Level::Loop,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(lanes),
};

fn lanes(site: &Site) -> Result<()> {
    let [] = site.exactly()?;
    let ty = site.ty(site.result()?);
    ensure!(
        matches!(ty, Type::Vector(element) if element.is_integer()),
        "gives a vector of integers, not {ty}"
    );
    Ok(())
}

/// Tells a profiler that `step` is running from here on and, if it `begins`, counts a call of it.
pub static PROBE: Definition = Definition {
    name: "loop.probe",
    signature: "()",
    levels: Level::Kernel..=Level::Loop,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(probe),
};

fn probe(site: &Site) -> Result<()> {
    let [] = site.exactly()?;
    site.has_no_result()
}
