//! Checks that a module is well formed:
//!
//! - every region ends in a terminator of the right kind, and has no other;
//! - every operand is defined before its use, in the same region or one around it;
//! - every `core` op passes its rule, and has a result type compatible with the one that the rule
//!   gives;
//! - the types on the edges of regions, calls and returns are compatible;
//! - every `kernel` and `loop` op has the operands and regions that its table entry lists.
//!
//! A source op is judged only when it is lowered.

mod core_ops;
mod low_level;

use rustc_hash::FxHashSet;

use crate::builder::{Error, Result};
use crate::{Diagnostic, Func, Loc, Module, Numerics, Op, OpId, Region, Type, Value, ensure};

/// Finds the first fault of a module.
pub fn verify(module: &Module) -> std::result::Result<(), Diagnostic> {
    if let Some(numerics) = module.attrs().get(Module::NUMERICS) {
        let name = numerics.as_str().unwrap_or("");
        name.parse::<Numerics>()
            .map_err(|message| Diagnostic::new(&Loc::default(), message))?;
    }
    module
        .funcs()
        .try_for_each(|func| verify_func(module, func))
}

/// Finds the first fault of one function, whose callees are those of `module`.
pub fn verify_func(module: &Module, func: &Func) -> std::result::Result<(), Diagnostic> {
    let is_source = func
        .walk(func.body())
        .into_iter()
        .any(|id| matches!(func.op(id), Op::Source { .. }));
    verify_body(module, func, is_source)
}

fn verify_body(
    module: &Module,
    func: &Func,
    is_source: bool,
) -> std::result::Result<(), Diagnostic> {
    let mut verifier = Verifier {
        module,
        func,
        is_source,
        visible: FxHashSet::default(),
    };
    verifier
        .region(func.body())
        .map_err(|error| error.into_diagnostic(func.own_loc()))
}

struct Verifier<'a> {
    module: &'a Module,
    func: &'a Func,
    /// Whether ranks may still be unknown, since the function has not been legalised.
    is_source: bool,
    visible: FxHashSet<Value>,
}

impl Verifier<'_> {
    fn region(&mut self, region: Region) -> Result<()> {
        let func = self.func;
        self.visible.extend(func.args(region));
        for id in func.ops(region) {
            self.op(id).map_err(|error| match error {
                Error::Invalid(found) if *found.loc() != Loc::default() => Error::Invalid(found),
                error => {
                    let cause = error.into_diagnostic(func.loc(id));
                    Error::Invalid(Diagnostic::new(
                        func.loc(id),
                        format!("'{}' op {}", func.op(id).name(), cause.message()),
                    ))
                }
            })?;
            self.visible.extend(func.results(id));
        }
        for value in func
            .ops(region)
            .flat_map(|id| func.results(id))
            .chain(func.args(region))
        {
            self.visible.remove(value);
        }
        let is_foreign = func
            .parent_op(region)
            .is_some_and(|id| matches!(func.op(id), Op::Source { .. }));
        ensure!(
            is_foreign
                || func
                    .last_op(region)
                    .is_some_and(|id| func.op(id).is_terminator()),
            "has a region with no terminator"
        );
        Ok(())
    }

    fn op(&mut self, id: OpId) -> Result<()> {
        let func = self.func;
        let op = self.func.op(id);
        let undefined = func
            .operands(id)
            .iter()
            .position(|operand| !self.visible.contains(operand));
        ensure!(
            undefined.is_none(),
            "uses operand {} before its definition",
            undefined.unwrap_or(0)
        );
        if op.is_terminator() {
            self.terminator(id)?;
        }
        func.regions(id)
            .iter()
            .try_for_each(|&region| self.region(region))?;
        match op {
            Op::Source { .. } => Ok(()),
            Op::If | Op::Switch | Op::While => core_ops::control_flow(func, id),
            _ if matches!(op.dialect(), "kernel" | "loop") => low_level::signature(func, id),
            _ if !func.regions(id).is_empty() => Err(Error::invalid("takes no region")),
            Op::Yield => Ok(()),
            Op::Return => compatible(
                &func.types(func.operands(id)),
                func.result_types(),
                "the function's results",
            ),
            Op::Call { callee } => self.call(
                id,
                self.module.func(callee).ok_or_else(|| {
                    Error::invalid(format!("calls @{callee}, which is not defined"))
                })?,
            ),
            Op::Dispatch { keys, body } => {
                ensure!(
                    keys.len() == func.operands(id).len(),
                    "needs one key per operand"
                );
                // Even a body of `core` ops alone waits for a rank.
                verify_body(self.module, body, true).map_err(Error::Invalid)?;
                self.call(id, body)
            }
            _ => match core_ops::by_rule(func, id) {
                Err(Error::Needs(..)) if self.is_source => Ok(()),
                judged => judged,
            },
        }
    }

    fn terminator(&self, id: OpId) -> Result<()> {
        let func = self.func;
        ensure!(
            func.next_op(id).is_none() && func.results(id).is_empty(),
            "must end its region, and have no result"
        );
        let holder = func
            .parent_op(func.parent_region(id))
            .map(|holder| func.op(holder));
        let fits = match func.op(id) {
            Op::Return => holder.is_none(),
            Op::Source { .. } => matches!(holder, Some(Op::Source { .. })),
            Op::Yield => holder.is_some(),
            _ => true,
        };
        ensure!(fits, "cannot end {}", holder.map_or("a function", Op::name));
        Ok(())
    }

    fn call(&self, id: OpId, callee: &Func) -> Result<()> {
        let types = |values: &[Value]| {
            Vec::from_iter(
                values
                    .iter()
                    .map(|&value| core_ops::as_core(self.func.ty(value))),
            )
        };
        let args = callee.types(callee.args(callee.body()));
        compatible(
            &types(self.func.operands(id)),
            &args,
            "the callee's arguments",
        )?;
        compatible(
            &types(self.func.results(id)),
            callee.result_types(),
            "the callee's results",
        )
    }
}

fn compatible(found: &[Type], expected: &[Type], what: &str) -> Result<()> {
    ensure!(
        found.len() == expected.len(),
        "has {} values for {what}, which number {}",
        found.len(),
        expected.len()
    );
    for (found, expected) in found.iter().zip(expected) {
        // An operand that a caller leaves out fits any argument.
        ensure!(
            found.is_compatible(expected) || *found == Type::None,
            "has {found} where {what} have {expected}"
        );
    }
    Ok(())
}
