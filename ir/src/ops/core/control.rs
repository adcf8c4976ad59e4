//! Control flow and failure.
//!
//! A value on the edge of a region has the rank of the place that it goes to, but may know more
//! extents.

use crate::Region;
use crate::builder::{Error, Result};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    only_in_place,
};
use crate::ops::func::fits_callee;
use crate::ops::operands::Operands;
use crate::ops::site::{Site, compatible};
use crate::{ElementType, Func, Level, Op, Type, Value, ensure};

/// Runs the first region if the condition holds, and otherwise the second.
pub static IF: Definition = Definition {
    name: "core.if",
    signature: "(condition) -> results..",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Flows,
    typing: Typing::Verifier(if_else),
};

fn if_else(site: &Site) -> Result<()> {
    ensure!(site.regions().len() == 2, "needs two regions");
    let operands = site.func.types(site.operands());
    ensure!(operands == [Type::scalar(ElementType::Bool)], "takes one boolean scalar");
    arms_yield_results(site)
}

/// Runs the region of that number, or the last if there is none.
pub static SWITCH: Definition = Definition {
    name: "core.switch",
    signature: "(index) -> results..",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Flows,
    typing: Typing::Verifier(switch),
};

fn switch(site: &Site) -> Result<()> {
    let is_integer =
        |ty: &Type| ty.is_scalar() && ty.element().is_some_and(ElementType::is_integer);
    ensure!(
        matches!(site.operands(), &[index] if is_integer(site.ty(index))),
        "takes one integer scalar"
    );
    ensure!(!site.regions().is_empty(), "needs a region");
    arms_yield_results(site)
}

fn arms_yield_results(site: &Site) -> Result<()> {
    let results = site.func.types(site.results());
    for &arm in site.regions() {
        has_edges(site.func, arm, &[], &results, "its results")?;
    }
    Ok(())
}

/// Both regions take the carried values. While the first yields true, the second yields the next
/// ones.
///
/// The first region only borrows its arguments; those of the second hold references.
pub static WHILE: Definition = Definition {
    name: "core.while",
    signature: "(initial..) -> final..",
    levels: Level::ANY,
    effects: Effects::MayStop,
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesAll,
    results: ResultOwner::Itself,
    control: Control::Flows,
    typing: Typing::Verifier(while_loop),
};

fn while_loop(site: &Site) -> Result<()> {
    let &[condition, body] = site.regions() else {
        return Err(Error::invalid("needs two regions"));
    };
    let carried = site.func.types(site.results());
    compatible(&site.func.types(site.operands()), &carried, "its results")?;
    let boolean = [Type::scalar(ElementType::Bool)];
    has_edges(site.func, condition, &carried, &boolean, "its conditions")?;
    has_edges(site.func, body, &carried, &carried, "its results")
}

/// Requires a region to take `args` and, unless it fails, to yield `results`.
fn has_edges(
    func: &Func,
    region: Region,
    args: &[Type],
    results: &[Type],
    what: &str,
) -> Result<()> {
    compatible(&func.types(func.args(region)), args, "the carried values")?;
    match func.yielded(region) {
        Some(yielded) => compatible(&func.types(yielded), results, what),
        None => Ok(()),
    }
}

/// Ends a region. The op that holds the region judges the values.
pub static YIELD: Definition = Definition {
    name: "core.yield",
    signature: "(values..)",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesAll,
    results: ResultOwner::Itself,
    control: Control::Terminator,
    typing: Typing::Verifier(end_of_region),
};

fn end_of_region(site: &Site) -> Result<()> {
    ensure!(site.ancestors().next().is_some(), "cannot end a function");
    Ok(())
}

/// Fails the run unless the condition holds. Each `{}` in `message` stands for the next scalar;
/// `{{` and `}}` are braces.
pub static CHECK: Definition = Definition {
    name: "core.check",
    signature: "(condition, scalars..)",
    levels: Level::ANY,
    effects: Effects::MayStop,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(check),
};

fn check(site: &Site) -> Result<()> {
    let (&[condition], shown) = site.leading()?;
    site.has_no_result()?;
    has_scalar_or_unknown_type(site, condition, "its condition")?;
    let element = site.ty(condition).element();
    ensure!(
        element.is_none_or(|element| element == ElementType::Bool),
        "needs a boolean as its condition, not {}",
        site.ty(condition)
    );
    shows_scalars(site, shown)
}

/// Ends any region or function by failing the run, with a `message` as in [`CHECK`].
pub static FAIL: Definition = Definition {
    name: "core.fail",
    signature: "(scalars..)",
    levels: Level::ANY,
    effects: Effects::MayStop,
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Terminator,
    typing: Typing::Verifier(|site| shows_scalars(site, site.operands())),
};

fn shows_scalars(site: &Site, shown: &[Value]) -> Result<()> {
    for &value in shown {
        has_scalar_or_unknown_type(site, value, "a value in its message")?;
    }
    Ok(())
}

fn has_scalar_or_unknown_type(site: &Site, value: Value, what: &str) -> Result<()> {
    let ty = site.ty(value);
    let may_become_scalar = site.func.level() == Level::Source && ty.rank().is_none();
    ensure!(ty.is_scalar() || may_become_scalar, "needs a scalar as {what}, not {ty}");
    Ok(())
}

/// Runs source ops that cannot be lowered until something about the arguments is known.
///
/// `body` is compiled at its first call for each combination of `keys`, one per argument. It prints
/// as a region, but is a function of its own, which stays at the source level and which passes do
/// not enter.
pub static DISPATCH: Definition = Definition {
    name: "core.dispatch",
    signature: "(args..) -> results..",
    levels: Level::ANY,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesAll,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(dispatch),
};

fn dispatch(site: &Site) -> Result<()> {
    attributes!(Op::Dispatch { keys, body } = site.op());
    ensure!(keys.len() == site.operands().len(), "needs one key per operand");
    fits_callee(site, body)
}
