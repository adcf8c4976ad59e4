//! Prints the IR around passes, to standard error.

use std::io::{self, Write};

use tenon_ir::Diagnostic;
use tenon_ir::text::Style;

use super::instrument::{Instrument, Step};

/// Some of the passes of a pipeline.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Selection {
    /// No pass.
    #[default]
    None,
    /// Every pass, and so every member of a sequence.
    All,
    /// The passes and the sequences of these names.
    Named(Vec<String>),
}

impl Selection {
    fn has(&self, step: Step<'_>) -> bool {
        match self {
            Self::None => false,
            Self::All => step.invocation.members.is_empty(),
            Self::Named(names) => names.iter().any(|name| name == step.pass()),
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
    /// For each running pass or sequence that a dump is to follow, the IR before it if changes are
    /// looked for. The innermost is last.
    awaited: Vec<Option<String>>,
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

    fn open(&mut self, step: Step<'_>) {
        if self.before.has(step) {
            self.print(step, &format!("Before {}", step.pass()));
        }
        if self.after.has(step) {
            self.awaited.push(self.only_changes.then(|| text(step, Style::default())));
        }
    }

    fn close(&mut self, step: Step<'_>) {
        if !self.after.has(step) {
            return;
        }
        let earlier = self.awaited.pop().expect("whatever ends has begun");
        if earlier.is_none_or(|earlier| earlier != text(step, Style::default())) {
            self.print(step, &format!("After {}", step.pass()));
        }
    }

    fn print(&self, step: Step<'_>, title: &str) {
        let heading = format!("// -----// IR Dump {title} //----- //");
        // A dump that nobody reads any more is no reason to stop compiling.
        let _ = writeln!(io::stderr(), "{heading}\n{}", text(step, self.style));
    }
}

impl Instrument for Dumps {
    fn before(&mut self, step: Step<'_>) {
        self.open(step);
    }

    fn after(&mut self, step: Step<'_>) -> Result<(), Diagnostic> {
        self.close(step);
        Ok(())
    }

    fn after_failure(&mut self, step: Step<'_>) {
        if self.failures || !self.awaited.is_empty() {
            self.print(step, &format!("After {} Failed", step.pass()));
        }
        self.awaited.clear();
    }

    fn before_sequence(&mut self, step: Step<'_>) {
        self.open(step);
    }

    fn after_sequence(&mut self, step: Step<'_>) {
        self.close(step);
    }
}

fn text(step: Step<'_>, style: Style) -> String {
    match step.func() {
        Some(func) => style.func(func).to_string(),
        None => style.module(step.module()).to_string(),
    }
}
