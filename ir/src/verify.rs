//! Checks that a module is well formed:
//!
//! - every region ends in a terminator of the right kind, and has no other;
//! - every operand is defined before its use, in the same region or one around it;
//! - every op and every type exists at the level of its function;
//! - every op passes the rule or the verifier of its definition. So the types of `kernel` and
//!   `loop` ops fit as strictly as those of `core`, and so do those on the edges of regions and
//!   calls.
//!
//! A source op is judged only when it is lowered. Nor is it checked that positions below `core` are
//! in range, or that references balance: the passes that make those ops guarantee it.

mod by_rule;

use cranelift_entity::SecondaryMap;

use self::by_rule::RuleChecker;
use crate::builder::{Error, Result};
use crate::ops::{Control, Site, Typing};
use crate::{Diagnostic, Func, Level, Loc, Module, Numerics, Op, OpId, Region, Value, ensure};

/// Finds the first fault of a module.
pub fn verify(module: &Module) -> std::result::Result<(), Diagnostic> {
    if let Some(numerics) = module.attrs().get(Module::NUMERICS) {
        let name = numerics.as_str().unwrap_or("");
        name.parse::<Numerics>().map_err(|message| Diagnostic::new(&Loc::default(), message))?;
    }
    for func in module.funcs() {
        verify_func(module, func)?;
    }
    Ok(())
}

/// Finds the first fault of one function, whose callees are those of `module`.
pub fn verify_func(module: &Module, func: &Func) -> std::result::Result<(), Diagnostic> {
    let mut verifier =
        Verifier { module, func, visible: SecondaryMap::new(), rules: RuleChecker::default() };
    verifier.region(func.body()).map_err(|error| error.into_diagnostic(func.own_loc()))
}

struct Verifier<'a> {
    module: &'a Module,
    func: &'a Func,
    /// The values that an op at this point may use.
    visible: SecondaryMap<Value, bool>,
    rules: RuleChecker<'a>,
}

impl Verifier<'_> {
    fn region(&mut self, region: Region) -> Result<()> {
        let func = self.func;
        self.define(func.args(region))?;
        for id in func.ops(region) {
            self.op(id).map_err(|error| self.blame(id, error))?;
        }

        let results = func.ops(region).flat_map(|id| func.results(id));
        for &value in results.chain(func.args(region)) {
            self.visible[value] = false;
        }
        let holder = func.parent_op(region).map(|id| func.op(id));
        let is_foreign = holder.is_some_and(|op| op.definition().control == Control::Foreign);
        let is_terminated = func.last_op(region).is_some_and(|id| func.op(id).is_terminator());
        ensure!(is_foreign || is_terminated, "has a region with no terminator");
        Ok(())
    }

    /// Names an op in an error, unless that already points into the op's regions.
    fn blame(&self, id: OpId, error: Error) -> Error {
        if matches!(&error, Error::Invalid(found) if *found.loc() != Loc::default()) {
            return error;
        }
        let loc = self.func.loc(id);
        let cause = error.into_diagnostic(loc);
        let message = format!("'{}' op {}", self.func.op(id).name(), cause.message());
        Error::Invalid(Diagnostic::new(loc, message))
    }

    fn define(&mut self, values: &[Value]) -> Result<()> {
        let level = self.func.level();
        for &value in values {
            let ty = self.func.ty(value);
            ensure!(
                Level::admitting(ty).contains(&level),
                "has {ty}, which is no type of the {level} level"
            );
            self.visible[value] = true;
        }
        Ok(())
    }

    fn op(&mut self, id: OpId) -> Result<()> {
        let func = self.func;
        let site = Site { module: self.module, func, id };
        let definition = site.op().definition();
        for (position, &operand) in site.operands().iter().enumerate() {
            ensure!(self.visible[operand], "uses operand {position} before its definition");
        }
        let level = func.level();
        ensure!(definition.levels.contains(&level), "does not exist at the {level} level");
        if site.op().is_terminator() {
            ends_its_region(&site)?;
        }

        if matches!(definition.control, Control::Sequential | Control::Terminator) {
            ensure!(site.regions().is_empty(), "takes no region");
        }
        for &region in site.regions() {
            self.region(region)?;
        }
        if let Op::Dispatch { body, .. } = site.op() {
            ensure!(body.level() == Level::Source, "needs a body of the source level");
            verify_func(self.module, body).map_err(Error::Invalid)?;
        }

        self.define(site.results())?;
        match definition.typing {
            Typing::Rule(_) => self.rules.check(&site),
            Typing::Verifier(verifier) => verifier(&site),
        }
    }
}

fn ends_its_region(site: &Site) -> Result<()> {
    let is_last = site.func.next_op(site.id).is_none();
    ensure!(is_last && site.results().is_empty(), "must end its region, and have no result");
    // A source dialect's terminator belongs to the regions of source ops.
    if matches!(site.op(), Op::Source { .. }) {
        let holder = site.ancestors().next();
        ensure!(
            matches!(holder, Some(Op::Source { .. })),
            "cannot end {}",
            holder.map_or("a function", Op::name)
        );
    }
    Ok(())
}
