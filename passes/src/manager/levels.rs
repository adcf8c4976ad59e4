//! Holds each function pass to the levels that it declares.

use tenon_ir::{Diagnostic, Func, Level};

use super::pass::Pass;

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
            let message = format!("{} must be legalized first", op.name());
            return Err(Diagnostic::new(func.loc(id), message));
        }
    }
    func.set_level(Level::Core);
    Ok(())
}

/// The pass that takes a function from this level to the next.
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
