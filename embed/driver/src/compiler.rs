//! The source dialects and the passes that a model is compiled with.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tenon_ir::lower::{Dialect, Resolved};
use tenon_ir::{Diagnostic, Module, verify};
use tenon_passes::{ExtensionPoint, Pass, PassManager, Pipeline, Registry};
use tenon_runtime::process::without_fork;

use crate::error::Error;

/// The source dialects and the passes that a model is compiled with: Tenon's, and any of your own.
///
/// A model keeps its compiler, and uses it for every later compilation too: for shapes that recur,
/// and for the ops that wait for a run. Those may take place on other threads.
#[derive(Clone)]
#[must_use]
pub struct Compiler {
    registry: Arc<Registry>,
    /// How many of the registry's dialects, from the first, are those of the frontends.
    built_in_dialects: usize,
    has_own_passes: bool,
}

impl Default for Compiler {
    fn default() -> Self {
        // Each frontend makes its table on first use.
        let dialects = without_fork(|| {
            [
                &tenon_onnx::DIALECT,
                &tenon_onnx::MICROSOFT_DIALECT,
                &tenon_onnx::ML_DIALECT,
                &tenon_stablehlo::DIALECT,
                &tenon_tf::DIALECT,
            ]
            .map(|dialect| Dialect::clone(dialect))
        });
        let built_in_dialects = dialects.len();
        let mut registry = Registry::standard();
        for dialect in dialects {
            registry.add_dialect(dialect);
        }
        Self { registry: registry.into(), built_in_dialects, has_own_passes: false }
    }
}

impl Compiler {
    /// The dialects of ONNX, TensorFlow and StableHLO, and the default pipeline.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds source ops, by their lowerings. Those override any that an op has so far.
    pub fn with_dialect(mut self, dialect: Dialect) -> Self {
        Arc::make_mut(&mut self.registry).add_dialect(dialect);
        self
    }

    /// Adds a pass to the default pipeline, after any that are already at this point.
    ///
    /// If it fails, or leaves IR that does not verify, the model is refused.
    pub fn with_pass(mut self, point: ExtensionPoint, pass: Pass) -> Self {
        Arc::make_mut(&mut self.registry).add_at(point, pass);
        self.has_own_passes = true;
        self
    }

    /// All of its passes and dialects, as `tenon_opt_tool::main` takes them.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// One diagnostic for each node that it cannot compile.
    #[doc(hidden)]
    pub fn unsupported(&self, module: &Module) -> Vec<Diagnostic> {
        let dialects = self.registry.dialects();
        let added = &dialects[self.built_in_dialects..];
        let is_added = |op: &str| Resolved::find(added, module, op).is_some();

        // TensorFlow's frontend can give a better reason than that a lowering is missing.
        let mut found = without_fork(|| tenon_tf::unsupported(module));
        found.retain(|objection| !objection.loc().source_op().is_some_and(is_added));
        let explained: FxHashSet<_> = found.iter().filter_map(|found| found.loc().node()).collect();
        let mut unknown = tenon_passes::unsupported_ops(module, dialects);
        unknown.retain(|unknown| unknown.loc().node().is_none_or(|node| !explained.contains(node)));
        found.append(&mut unknown);
        found
    }

    /// Whether it has nothing but Tenon's dialects and passes.
    pub(crate) fn is_standard(&self) -> bool {
        !self.has_own_passes && self.registry.dialects().len() == self.built_in_dialects
    }

    /// The passes from source ops to optimised `core`.
    pub(crate) fn passes_to_core(&self) -> Passes<'_> {
        self.sequence(Registry::TO_CORE)
    }

    /// The passes from `core` to what the code generator takes.
    pub(crate) fn passes_to_loops(&self) -> Passes<'_> {
        self.sequence(Registry::TO_LOOPS)
    }

    /// The passes from optimised `core` to what the exports take.
    pub(crate) fn passes_for_export(&self) -> Passes<'_> {
        self.pass("expand-for-export")
    }

    /// One pass or sequence of Tenon's own.
    pub(crate) fn pass(&self, name: &str) -> Passes<'_> {
        Passes { registry: &self.registry, passes: std::slice::from_ref(self.find(name)) }
    }

    fn sequence(&self, name: &str) -> Passes<'_> {
        Passes { registry: &self.registry, passes: self.find(name).members() }
    }

    fn find(&self, name: &str) -> &Pass {
        self.registry.find(name).expect("the driver names only standard passes")
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passes: Vec<_> = self.passes_to_core().passes.iter().map(Pass::name).collect();
        f.debug_struct("Compiler")
            .field("dialects", &self.registry.dialects())
            .field("to_core", &passes)
            .finish_non_exhaustive()
    }
}

/// Consecutive passes of a compiler's pipeline.
#[derive(Clone, Copy)]
pub(crate) struct Passes<'c> {
    registry: &'c Registry,
    passes: &'c [Pass],
}

impl Passes<'_> {
    /// Those up to and including the pass of this name, and those after it.
    pub(crate) fn split_after(self, name: &str) -> (Self, Self) {
        let position = self.passes.iter().position(|pass| pass.name() == name);
        let (first, rest) = self.passes.split_at(position.expect("the pass is among them") + 1);
        (Self { passes: first, ..self }, Self { passes: rest, ..self })
    }

    pub(crate) fn run(self, module: &mut Module) -> Result<(), Error> {
        self.run_with(PassManager::default().remarks(false), module)?;
        Ok(())
    }

    /// Runs them, and gives their remarks.
    pub(crate) fn explain(self, module: &mut Module) -> Result<Vec<Diagnostic>, Error> {
        self.run_with(PassManager::default(), module)
    }

    fn run_with(self, manager: PassManager, module: &mut Module) -> Result<Vec<Diagnostic>, Error> {
        let pipeline = Pipeline::of(self.passes, self.registry);
        // Verified apart from the manager, whose one error type cannot tell a refused model from a
        // broken pass.
        let report = manager.verify_each(false).run(&pipeline, module)?;
        if cfg!(debug_assertions) {
            verify_lowered(module)?;
        }
        Ok(report.remarks().cloned().collect())
    }
}

/// Blames Tenon if what its passes have left does not verify.
fn verify_lowered(module: &Module) -> Result<(), Error> {
    verify(module)
        .map_err(|fault| Error::internal(format_args!("the passes left invalid IR: {fault}")))
}
