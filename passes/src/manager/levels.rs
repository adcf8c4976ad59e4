//! Holds each function pass to the levels that it declares.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tenon_ir::{Diagnostic, Func, Level, Module, Op};

use super::Pass;

/// The functions that the body of some `core.dispatch` refers to. They are lowered when that is
/// compiled, so the passes that do not take the source level leave them as they are.
pub(super) fn deferred(module: &Module) -> FxHashSet<Arc<str>> {
    let mut deferred = FxHashSet::default();
    if module.funcs().all(Func::is_public) {
        return deferred;
    }
    let mut pending = Vec::new();
    for func in module.funcs() {
        for id in func.walk(func.body()) {
            if let Op::Dispatch { body, .. } = func.op(id) {
                pending.extend(body.callees());
            }
        }
    }
    while let Some(name) = pending.pop() {
        let Some(func) = module.func(&name).filter(|func| !func.is_public()) else {
            continue;
        };
        if deferred.insert(name) {
            pending.extend(func.callees());
        }
    }
    deferred
}

/// Refuses a function at a level that the pass does not take.
pub(super) fn admit(pass: &Pass, func: &mut Func) -> Result<(), Diagnostic> {
    if func.level() == Level::Source && !pass.levels.contains(&Level::Source) {
        leave_source_level(func)?;
    }
    let level = func.level();
    if pass.levels.contains(&level) {
        return Ok(());
    }
    let message = if level < *pass.levels.start() {
        format!(
            "'{}' needs the {} level, but @{} is at the {level} level; run '{}' first",
            pass.name(),
            pass.levels.start(),
            func.name(),
            lowering_from(level)
        )
    } else {
        format!(
            "'{}' does not run below the {} level, and @{} is at the {level} level",
            pass.name(),
            pass.levels.end(),
            func.name()
        )
    };
    Err(Diagnostic::new(func.own_loc(), message))
}

/// A function that was built by hand, or whose calls were inlined, is `core` if it has no source
/// op.
fn leave_source_level(func: &mut Func) -> Result<(), Diagnostic> {
    for id in func.walk(func.body()) {
        let op = func.op(id);
        if !op.definition().levels.contains(&Level::Core) {
            return Err(Diagnostic::new(
                func.loc(id),
                format!("{} must be legalized first", op.name()),
            ));
        }
    }
    func.set_level(Level::Core);
    Ok(())
}

fn lowering_from(level: Level) -> &'static str {
    match level {
        Level::Source => "legalize",
        Level::Core => "fuse",
        Level::Kernel => "bufferize",
        Level::Uncounted => "count-references",
        Level::Buffer => "lower-to-loops",
        Level::Loop => unreachable!("no pass needs a level below the last"),
    }
}
