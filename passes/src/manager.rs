//! Runs pipelines.
//!
//! A pass is given IR that verifies, at a level that it takes. One that leaves broken IR is named
//! before another pass sees it. Verification, timing, statistics, dumps and the limit on rewrites
//! are all here, so that no pass has them.

mod context;
mod deferred;
mod dumps;
mod instrument;
mod levels;
mod pass;
mod pipeline;
mod registry;
mod report;
mod run;
mod syntax;

use tenon_ir::{Diagnostic, Module};

pub use self::context::Context;
pub use self::dumps::{Dumps, Selection};
pub use self::instrument::{Instrument, Step};
pub use self::pass::Pass;
pub use self::pipeline::Pipeline;
pub use self::registry::Registry;
pub use self::report::Report;
use self::run::Run;

/// Runs a [`Pipeline`]. By default it verifies after each pass, keeps remarks, and has no
/// instruments.
pub struct PassManager<'a> {
    verify_each: bool,
    keeps_remarks: bool,
    max_rewrites: Option<usize>,
    instruments: Vec<Box<dyn Instrument + 'a>>,
}

impl Default for PassManager<'_> {
    fn default() -> Self {
        Self { verify_each: true, keeps_remarks: true, max_rewrites: None, instruments: Vec::new() }
    }
}

impl<'a> PassManager<'a> {
    /// Whether to verify what each pass leaves.
    pub fn verify_each(self, verify_each: bool) -> Self {
        Self { verify_each, ..self }
    }

    /// Whether the report is to hold the passes' remarks.
    pub fn remarks(self, keeps_remarks: bool) -> Self {
        Self { keeps_remarks, ..self }
    }

    /// Lets patterns fire only this often in one run, over all passes. Halving the limit finds the
    /// rewrite that breaks a program, which [`Step::last_rewrite`] names.
    pub fn max_rewrites(self, limit: usize) -> Self {
        Self { max_rewrites: Some(limit), ..self }
    }

    /// Adds an instrument, which is called after those added before it.
    pub fn with(mut self, instrument: impl Instrument + 'a) -> Self {
        self.instruments.push(Box::new(instrument));
        self
    }

    /// Runs the passes on a module that verifies, up to the first that fails.
    pub fn run(&mut self, pipeline: &Pipeline, module: &mut Module) -> Result<Report, Diagnostic> {
        Run::new(self, &pipeline.dialects, module).stages(&pipeline.stages)
    }
}
