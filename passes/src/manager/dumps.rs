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
    /// The name under which a pass is selected: its own, or that of one of these sequences.
    fn find(&self, pass: &'static str, sequences: &[&'static str]) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::All => Some(pass),
            Self::Named(names) => {
                let mut candidates = [pass].into_iter().chain(sequences.iter().copied());
                candidates.find(|&candidate| names.iter().any(|name| name == candidate))
            }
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
        Self { style, ..Self::default() }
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
        Self { only_changes, ..self }
    }

    /// Whether to print after any pass that fails.
    pub fn failures(self, failures: bool) -> Self {
        Self { failures, ..self }
    }

    fn print(&self, step: Step<'_>, title: &str) {
        let heading = format!("// -----// IR Dump {title} //----- //");
        // A dump that nobody reads any more is no reason to stop compiling.
        let _ = writeln!(io::stderr(), "{heading}\n{}", text(step, self.style));
    }
}

impl Instrument for Dumps {
    fn before(&mut self, step: Step<'_>) {
        let opens = &step.configured.opens;
        if let Some(name) = self.before.find(step.pass(), opens) {
            self.print(step, &format!("Before {name}"));
        }
        if self.only_changes && self.after.find(step.pass(), opens).is_some() {
            self.earlier = Some(text(step, Style::default()));
        }
    }

    fn after(&mut self, step: Step<'_>) -> Result<(), Diagnostic> {
        let Some(name) = self.after.find(step.pass(), &step.configured.closes) else {
            return Ok(());
        };
        let is_unchanged =
            self.earlier.take().is_some_and(|earlier| earlier == text(step, Style::default()));
        if !is_unchanged {
            self.print(step, &format!("After {name}"));
        }
        Ok(())
    }

    fn after_failure(&mut self, step: Step<'_>) {
        if self.failures || self.after.find(step.pass(), &step.configured.closes).is_some() {
            self.print(step, &format!("After {} Failed", step.pass()));
        }
    }
}

fn text(step: Step<'_>, style: Style) -> String {
    step.func().map_or_else(
        || style.module(step.module()).to_string(),
        |func| style.func(func).to_string(),
    )
}
