//! Calls and returns, and the ops of dialects that this crate does not know.

use crate::builder::{Error, Result};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    only_in_place,
};
use crate::ops::site::{Site, as_core, compatible};
use crate::{Func, Level, Op, Type, Value};

/// An op of a source dialect, such as `onnx.Add`, or of one that nobody has registered.
///
/// It is judged only when it is lowered, and until then it may do anything.
pub static SOURCE: Definition = Definition {
    name: "dialect.Name",
    signature: "(operands..) -> results..",
    levels: Level::Source..=Level::Source,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Foreign,
    typing: Typing::Verifier(|_| Ok(())),
};

/// Runs the function `callee` of the module. Legalisation lowers calls in place.
pub static CALL: Definition = Definition {
    name: "func.call",
    signature: "(args..) -> results..",
    levels: Level::Source..=Level::Source,
    effects: Effects::Arbitrary,
    mapping: Mapping::Opaque,
    operands: OperandUse::Shares,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Verifier(call),
};

fn call(site: &Site) -> Result<()> {
    attributes!(Op::Call { callee } = site.op());
    match site.module.func(callee) {
        Some(callee) => fits_callee(site, callee),
        None => Err(Error::invalid(format!("calls @{callee}, which is not defined"))),
    }
}

/// Requires the op's operands and results to be those of a function.
pub(super) fn fits_callee(site: &Site, callee: &Func) -> Result<()> {
    let types = |values: &[Value]| -> Vec<Type> {
        values.iter().map(|&value| as_core(site.ty(value))).collect()
    };
    let args = callee.types(callee.args(callee.body()));
    compatible(&types(site.operands()), &args, "the callee's arguments")?;
    compatible(&types(site.results()), callee.result_types(), "the callee's results")
}

/// Ends a function.
pub static RETURN: Definition = Definition {
    name: "func.return",
    signature: "(results..)",
    levels: Level::ANY,
    effects: Effects::Pure(only_in_place),
    mapping: Mapping::Opaque,
    operands: OperandUse::ConsumesAll,
    results: ResultOwner::Itself,
    control: Control::Terminator,
    typing: Typing::Verifier(end_of_function),
};

fn end_of_function(site: &Site) -> Result<()> {
    if let Some(holder) = site.ancestors().next() {
        return Err(Error::invalid(format!("cannot end {}", holder.name())));
    }
    let returned = site.func.types(site.operands());
    compatible(&returned, site.func.result_types(), "the function's results")
}
