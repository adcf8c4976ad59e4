//! Prints the IR around passes, to standard error.

use std::io::{self, Write};

use tenon_ir::Diagnostic;
use tenon_ir::text::Style;

use super::{Instrument, Step};

/// Some of the passes of a pipeline.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Selection {
    #[default]
    None,
    All,
    Named(Vec<String>),
}

impl Selection {
    fn contains(&self, pass: &str) -> bool {
        match self {
            Self::None => false,
            Self::All => true,
            Self::Named(names) => names.iter().any(|name| name == pass),
        }
    }
}

/// The [`Instrument`] that prints IR: the module for a module pass, and the function for a function
/// pass.
#[derive(Clone, Debug, Default)]
pub struct Dumps {
    style: Style,
    before: Selection,
    after: Selection,
    only_changes: bool,
    failures: bool,
    /// The IR before the running pass, if changes are looked for.
    earlier: Option<String>,
}

impl Dumps {
    /// Prints nothing until it is told when to.
    pub fn new(style: Style) -> Self {
        Self {
            style,
            ..Self::default()
        }
    }

    /// Prints before these passes.
    pub fn before(self, before: Selection) -> Self {
        Self { before, ..self }
    }

    /// Prints after these passes.
    pub fn after(self, after: Selection) -> Self {
        Self { after, ..self }
    }

    /// Whether to leave out the dump after a pass that changed nothing.
    pub fn only_changes(self, only_changes: bool) -> Self {
        Self {
            only_changes,
            ..self
        }
    }

    /// Whether to print after any pass that fails.
    pub fn failures(self, failures: bool) -> Self {
        Self { failures, ..self }
    }

    fn print(&self, step: Step<'_>, when: &str, outcome: &str) {
        let heading = format!(
            "// -----// IR Dump {when} {}{outcome} //----- //",
            step.pass()
        );
        // A dump that nobody reads any more is no reason to stop compiling.
        let _ = writeln!(io::stderr(), "{heading}\n{}", text(step, self.style));
    }
}

impl Instrument for Dumps {
    fn before(&mut self, step: Step<'_>) {
        if self.before.contains(step.pass()) {
            self.print(step, "Before", "");
        }
        self.earlier = (self.only_changes && self.after.contains(step.pass()))
            .then(|| text(step, Style::default()));
    }

    fn after(&mut self, step: Step<'_>) -> Result<(), Diagnostic> {
        let is_changed = |earlier| earlier != text(step, Style::default());
        if self.after.contains(step.pass()) && self.earlier.take().is_none_or(is_changed) {
            self.print(step, "After", "");
        }
        Ok(())
    }

    fn after_failure(&mut self, step: Step<'_>) {
        if self.failures || self.after.contains(step.pass()) {
            self.print(step, "After", " Failed");
        }
    }
}

fn text(step: Step<'_>, style: Style) -> String {
    step.func().map_or_else(
        || style.module(step.module()).to_string(),
        |func| style.func(func).to_string(),
    )
}
