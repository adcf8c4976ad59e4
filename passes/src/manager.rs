//! Runs pipelines. A pass that leaves broken IR is named before another pass sees it.

mod dumps;
mod levels;
mod pass;
mod pipeline;
mod registry;
mod report;

use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashSet;
use tenon_ir::{Diagnostic, Func, Level, Module, verify, verify_func};

pub use self::dumps::{Dumps, Selection};
use self::pass::Body;
pub use self::pass::{Context, Pass};
pub use self::pipeline::Pipeline;
use self::pipeline::{Configured, Stage};
pub use self::registry::Registry;
use self::report::Record;
pub use self::report::Report;

/// One run of one pass.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    configured: &'a Configured,
    module: &'a Module,
    func: Option<&'a Func>,
}

/// Watches the passes run.
pub trait Instrument {
    /// Called before each pass.
    fn before(&mut self, _step: Step<'_>) {}

    /// Called after each pass that succeeded. An error stops the pipeline.
    fn after(&mut self, _step: Step<'_>) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Called after a pass that failed or left IR that does not verify.
    fn after_failure(&mut self, _step: Step<'_>) {}
}

/// Runs a [`Pipeline`]. By default it verifies after each pass, and has no instruments.
pub struct PassManager<'a> {
    verify_each: bool,
    instruments: Vec<Box<dyn Instrument + 'a>>,
}

impl Default for PassManager<'_> {
    fn default() -> Self {
        Self { verify_each: true, instruments: Vec::new() }
    }
}

impl<'a> PassManager<'a> {
    /// Whether to verify what each pass leaves.
    pub fn verify_each(self, verify_each: bool) -> Self {
        Self { verify_each, ..self }
    }

    /// Adds an instrument, which is called after those added before it.
    pub fn with(mut self, instrument: impl Instrument + 'a) -> Self {
        self.instruments.push(Box::new(instrument));
        self
    }

    /// Runs the passes on a module that verifies, up to the first that fails.
    pub fn run(&mut self, pipeline: &Pipeline, module: &mut Module) -> Result<Report, Diagnostic> {
        let mut report = Report::default();
        // Only a module pass adds or removes functions.
        let mut deferred = None;
        for stage in &pipeline.stages {
            match stage {
                Stage::Module(configured) => {
                    let record = report.records.push_mut(Record::new(configured.pass.name()));
                    self.run_pass(configured, module, None, record)?;
                    deferred = None;
                }
                Stage::Functions(passes) => {
                    let deferred = deferred.get_or_insert_with(|| levels::deferred(module));
                    report.records.extend(self.run_on_functions(passes, module, deferred)?);
                }
            }
        }
        Ok(report)
    }

    /// Takes each function through all of the passes before the next one starts.
    fn run_on_functions(
        &mut self,
        passes: &[Configured],
        module: &mut Module,
        deferred: &FxHashSet<Arc<str>>,
    ) -> Result<Vec<Record>, Diagnostic> {
        let mut records: Vec<_> =
            passes.iter().map(|configured| Record::new(configured.pass.name())).collect();
        let names: Vec<_> = module.funcs().map(|func| func.name().clone()).collect();
        for name in names {
            for (configured, record) in passes.iter().zip(&mut records) {
                if configured.pass.levels.contains(&Level::Source) || !deferred.contains(&name) {
                    self.run_pass(configured, module, Some(&name), record)?;
                }
            }
        }
        Ok(records)
    }

    fn run_pass(
        &mut self,
        configured: &Configured,
        module: &mut Module,
        target: Option<&str>,
        record: &mut Record,
    ) -> Result<(), Diagnostic> {
        let step = Step::new(configured, module, target);
        self.instruments.iter_mut().for_each(|instrument| instrument.before(step));

        let started = Instant::now();
        let numerics = module.numerics();
        let mut context = Context {
            options: &configured.options,
            statistics: &mut record.statistics,
            remarks: &mut record.remarks,
            numerics,
        };
        let outcome = match &configured.pass.body {
            Body::Module(run) => run(module, &mut context),
            Body::Function(run) => {
                let func = target.and_then(|name| module.func_mut(name));
                let func = func.expect("a function pass is given a function of the module");
                levels::admit(&configured.pass, func).and_then(|()| {
                    run(func, &mut context)?;
                    if let Some(level) = configured.pass.lowers_to {
                        func.set_level(level);
                    }
                    Ok(())
                })
            }
            Body::Sequence(_) => unreachable!("a pipeline holds the passes of a sequence"),
        };
        record.running += started.elapsed();

        let step = Step::new(configured, module, target);
        let started = Instant::now();
        let outcome = outcome.and_then(|()| if self.verify_each { step.verify() } else { Ok(()) });
        record.verifying += started.elapsed();
        outcome.inspect_err(|_| {
            self.instruments.iter_mut().for_each(|instrument| instrument.after_failure(step))
        })?;
        self.instruments.iter_mut().try_for_each(|instrument| instrument.after(step))
    }
}

impl<'a> Step<'a> {
    fn new(configured: &'a Configured, module: &'a Module, target: Option<&str>) -> Self {
        Self { configured, module, func: target.and_then(|name| module.func(name)) }
    }

    /// The name of the pass.
    pub fn pass(self) -> &'static str {
        self.configured.pass.name()
    }

    /// A pipeline of this pass alone, with the same options.
    pub fn pipeline(self) -> Pipeline {
        Pipeline { stages: vec![self.configured.clone().into()] }
    }

    /// The whole program as it is now.
    pub fn module(self) -> &'a Module {
        self.module
    }

    /// The function that a function pass runs on.
    pub fn func(self) -> Option<&'a Func> {
        self.func
    }

    fn verify(self) -> Result<(), Diagnostic> {
        let outcome =
            self.func.map_or_else(|| verify(self.module), |func| verify_func(self.module, func));
        outcome.map_err(|error| {
            Diagnostic::new(
                error.loc(),
                format!("pass '{}' left invalid IR: {}", self.pass(), error.message()),
            )
        })
    }
}
