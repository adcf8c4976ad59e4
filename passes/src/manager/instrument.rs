//! How a run of a pipeline is watched.

use tenon_ir::lower::Dialect;
use tenon_ir::{Diagnostic, Func, Module};

use super::pipeline::{Invocation, Pipeline};
use crate::rewrite_limit::Rewrite;

/// Watches the passes run.
pub trait Instrument {
    /// Called before each pass. A sequence is no pass here, but each of its members is.
    fn before(&mut self, _step: Step<'_>) {}

    /// Called after each pass that succeeded. An error stops the pipeline.
    fn after(&mut self, _step: Step<'_>) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Called after a pass that failed or left IR that does not verify.
    fn after_failure(&mut self, _step: Step<'_>) {}

    /// Called before the first member of a sequence.
    fn before_sequence(&mut self, _step: Step<'_>) {}

    /// Called after the last member of a sequence, if all succeeded.
    fn after_sequence(&mut self, _step: Step<'_>) {}
}

/// One run of one pass, or of one sequence.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub(super) invocation: &'a Invocation,
    pub(super) dialects: &'a [Dialect],
    pub(super) module: &'a Module,
    pub(super) func: Option<&'a Func>,
    pub(super) last_rewrite: Option<&'a Rewrite>,
}

impl<'a> Step<'a> {
    /// The name of the pass.
    pub fn pass(self) -> &'static str {
        self.invocation.pass.name()
    }

    /// A pipeline of this pass alone, with the same options.
    pub fn pipeline(self) -> Pipeline {
        Pipeline { stages: vec![self.invocation.clone().into()], dialects: self.dialects.to_vec() }
    }

    /// The whole program as it is now.
    pub fn module(self) -> &'a Module {
        self.module
    }

    /// The function that a function pass runs on.
    pub fn func(self) -> Option<&'a Func> {
        self.func
    }

    /// The latest rewrite of the run so far. It is known only under a limit on rewrites.
    pub fn last_rewrite(self) -> Option<&'a Rewrite> {
        self.last_rewrite
    }
}
