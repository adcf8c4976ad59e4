//! A loaded model: its general code, and the code for inputs that recur or that override defaults.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use tenon_cache::Entry;
use tenon_ir::text::Style;
use tenon_ir::{Module, Numerics, Type};
use tenon_passes::{Feedback, Known};
use tenon_runtime::host::{Controls, Run, RunError, SeededRuns, Transaction, Value};
use tenon_runtime::process::without_fork;
use tenon_runtime::threads::Threads;

use crate::cache::{Cache, Slot};
use crate::compiler::Compiler;
use crate::error::{Error, ErrorKind};
use crate::guard::{caught, guarded};
use crate::interface::{Arguments, Interface, entry};
use crate::port::Port;
use crate::profiler::Profiler;
use crate::request::{Outlook, Request, Step};
use crate::source::SourceModule;
use crate::specialization::{Shapes, assuming, extract};
use crate::variables;
use crate::variant::{Backend, Environment, Outcome, Variant};

/// How many compilations a model keeps for shapes, and how many for sets of overridden defaults and
/// of caches.
const VARIANTS: usize = 8;
/// The run with which the shapes of a session's steps count as recurring. Code for those saves only
/// a few percent of a step, so the compilation takes a long text to repay.
const GROWING_RECURRENCES: u64 = 1024;

const NESTED_PORT: &str = "a list of lists cannot be an input or an output of a model";

/// When a model is compiled again for the exact shapes of its inputs. That is never needed for
/// correctness.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Specialize {
    /// Never. Equal inputs then give equal bits.
    Off,
    /// For shapes that recur, on a thread of its own. No run waits for it.
    ///
    /// An answer may move within rounding when the new code takes over, so strict numerics take
    /// this as [`Self::Off`].
    #[default]
    Background,
    /// For each new shape, before it runs.
    Eager,
}

/// How a [`Program`] is compiled and run.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Its dialects and passes.
    pub compiler: Compiler,
    /// What executes it.
    pub backend: Backend,
    /// When it is compiled again for exact shapes.
    pub specialize: Specialize,
    /// Strict numerics here override the module's own.
    pub numerics: Numerics,
    /// The threads that a run may use.
    pub threads: Threads,
    /// Has each compilation put probes into its code.
    pub profiler: Option<Profiler>,
    /// Whether the weights lie in files that the caller may change once the program has been
    /// dropped.
    pub maps_files: bool,
}

/// A loaded model, which any number of threads may run.
pub struct Program {
    source: Arc<SourceModule>,
    /// The model's place in the compilation cache.
    cache_entry: Option<Entry>,
    interface: Interface,
    environment: Environment,
    specialize: Specialize,
    /// For any shapes, with every default in place.
    general: Variant,
    /// One for each variable.
    first_values: Vec<Value<'static>>,
    /// For any shapes, by which defaults are overridden and which state is in caches.
    adapted: Cache<Outcome>,
    shaped: Cache<Outcome>,
    specialization_fault: OnceLock<Error>,
    seeded_runs: SeededRuns,
    maps_files: bool,
}

impl Program {
    /// The run with which shapes count as recurring.
    pub const RECURRENCES: u64 = 3;

    /// Compiles the code that serves every shape.
    pub fn new(source: Module, settings: Settings) -> Result<Self, Error> {
        Self::compile(SourceModule::prepare(source, &settings)?, settings, None)
    }

    /// With an entry in the compilation cache, each compilation is first looked for under that.
    pub(crate) fn compile(
        source: SourceModule,
        settings: Settings,
        cache_entry: Option<Entry>,
    ) -> Result<Self, Error> {
        let mut interface = Interface::of(source.outline())?;
        let mut environment =
            Environment::new(settings.compiler, settings.backend, settings.threads);
        environment.profiler = settings.profiler;
        let no_arguments = vec![None; interface.arguments().len()];
        let request = Request {
            ports: interface.arguments(),
            arguments: &no_arguments,
            step: Step::default(),
        };
        let general = compile(
            &source,
            &request.assumptions(Shapes::Any)?,
            &[],
            entry_for(cache_entry.as_ref(), request, Shapes::Any),
            &environment,
            // No helpers: a process that has only loaded models has no threads, and so may fork.
            &Threads::default(),
        )?;
        // What inference made of a default's value need not hold once that is overridden.
        if interface.arguments().iter().all(|port| port.default.is_none()) {
            interface.set_output_types(general.result_types()?);
        }
        let argument_types = interface.arguments().iter().map(Port::ty);
        if argument_types.chain(general.result_types()?).any(is_nested) {
            return Err(Error::model(NESTED_PORT));
        }
        let first_values = variables::first_values(&source, &interface, &environment)?;
        let is_dynamic = interface.arguments().iter().any(Port::is_dynamic);
        let is_strict = source.outline().numerics() == Numerics::Strict;
        let specialize = match settings.specialize {
            _ if !is_dynamic => Specialize::Off,
            // Which code answered a request would depend on timing.
            Specialize::Background if is_strict => Specialize::Off,
            chosen => chosen,
        };
        Ok(Self {
            source: source.into(),
            cache_entry,
            interface,
            environment,
            specialize,
            general,
            first_values,
            adapted: Cache::new(VARIANTS),
            shaped: Cache::new(VARIANTS),
            specialization_fault: OnceLock::new(),
            seeded_runs: SeededRuns::default(),
            maps_files: settings.maps_files,
        })
    }

    pub(crate) fn source(&self) -> &SourceModule {
        &self.source
    }

    /// Why the compilation cache is not being written, if it is not.
    pub fn cache_fault(&self) -> Option<&str> {
        self.cache_entry.as_ref()?.store().fault()
    }

    /// Its inputs and outputs.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The value that the argument at a position starts with, if it is a variable.
    pub(crate) fn first_value(&self, position: usize) -> Option<&Value<'static>> {
        self.first_values.get(position.checked_sub(self.interface.inputs().len())?)
    }

    /// The model as it was imported, as IR text.
    pub fn to_text(&self) -> Result<String, Error> {
        let print = || Style::default().debug_info(true).module(self.source.whole()).to_string();
        guarded(|| Ok(without_fork(print)))
    }

    /// One result per output, in order. A program with variables runs only in a session.
    #[inline]
    pub fn run<'a, N: AsRef<str>>(
        &self,
        inputs: impl Iterator<Item = (N, Value<'a>)>,
        controls: &Controls,
    ) -> Result<Vec<Value<'static>>, Error> {
        let controls = controls.started();
        let mut arguments = Arguments::new();
        self.interface.bind(inputs, &mut arguments)?;
        self.with_variant(&mut arguments, Step::default(), &controls, |variant, arguments| {
            let mut results = self.execute(variant, arguments, &[], 0, &controls)?;
            for (port, result) in self.interface.outputs().iter().zip(&mut results) {
                port.present(result)?;
            }
            Ok(results)
        })
    }

    /// Chooses the code for a run, whose `controls` have been started, and lends it to `run`.
    #[inline]
    pub(crate) fn with_variant<'a, T>(
        &self,
        arguments: &mut Arguments<'a>,
        step: Step,
        controls: &Controls,
        run: impl FnOnce(&Variant, &mut Arguments<'a>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // A short run would end before its first poll.
        if controls.is_cancelled() {
            return Err(RunError::Cancelled.into());
        }
        caught(|| {
            let _span = tracing::debug_span!("run").entered();
            let request = Request { ports: self.interface.arguments(), arguments, step };
            let shaped = self.shaped_slot(request, controls)?;
            let adapted = self.adapted_slot(request);
            let specialized = shaped.as_ref().and_then(|slot| slot.value.get());
            let variant = match (specialized, &adapted) {
                (Some(Ok(variant)), _) => variant,
                // A specialisation never fails a request: the code for any shapes gives the proper
                // error or answer.
                (_, Some(slot)) => self.adapted_variant(slot, request, controls)?,
                (_, None) => &self.general,
            };
            let answer = run(variant, arguments)?;
            if let Some(Err(error)) = specialized {
                // The answer shows that the shapes were not at fault.
                self.specialization_fault.get_or_init(|| error.clone());
            }
            Ok(answer)
        })
    }

    /// Runs one of its variants on the arguments that are there. `state_bytes` count as the run's
    /// memory.
    #[inline]
    pub(crate) fn execute(
        &self,
        variant: &Variant,
        arguments: &mut Arguments,
        caches: &[Transaction],
        state_bytes: usize,
        controls: &Controls,
    ) -> Result<Vec<Value<'static>>, Error> {
        let given: SmallVec<[Value; 3]> = arguments.iter_mut().filter_map(Option::take).collect();
        let seeded_runs = Some(&self.seeded_runs);
        let mut run = Run { seeded_runs, caches, memory_held: state_bytes, ..Run::new(controls) };
        let results = variant.run(&given, &mut run)?;
        // Only a run can tell what an output of unknown type holds.
        if results.iter().any(holds_lists) {
            return Err(Error::new(ErrorKind::Failed, NESTED_PORT));
        }
        Ok(results)
    }

    /// Compiles the code that serves every shape of a session's runs, so that none has to wait.
    pub(crate) fn prepare(&self, step: Step) -> Result<(), Error> {
        let arguments = vec![None; self.interface.arguments().len()];
        let request = Request { ports: self.interface.arguments(), arguments: &arguments, step };
        if let Some(slot) = self.adapted_slot(request) {
            self.adapted_variant(&slot, request, &Controls::new())?;
        }
        Ok(())
    }

    /// Whether it is worth compiling for a cache that holds this state.
    pub(crate) fn may_cache(&self, feedback: Feedback) -> bool {
        // State with a default needs a compilation of its own in any case.
        self.in_general_code(feedback).is_none_or(|feedback| self.general.may_cache(feedback))
    }

    /// The axis along which an output joins an input to other tensors, if that is what it is.
    pub(crate) fn concat_axis(&self, feedback: Feedback) -> Option<usize> {
        self.general.concat_axis(self.in_general_code(feedback)?)
    }

    #[cfg(test)]
    pub(crate) fn variant_count(&self) -> usize {
        self.environment.variant_count()
    }

    /// Returns once the compilation that is under way in the background, if any, has ended.
    pub fn wait_for_specialization(&self) {
        self.environment.scheduler.wait_for_background();
    }

    /// Why the first specialisation failed whose shapes the general code then answered.
    pub fn specialization_fault(&self) -> Option<&Error> {
        self.specialization_fault.get()
    }

    /// A feedback between positions in the interface, as one in the general code. That has
    /// constants in place of the inputs with defaults.
    fn in_general_code(&self, feedback: Feedback) -> Option<Feedback> {
        let (earlier, rest) = self.interface.arguments().split_at(feedback.argument);
        let argument = earlier.iter().filter(|port| port.default.is_none()).count();
        rest[0].default.is_none().then_some(Feedback { argument, ..feedback })
    }

    /// The slot of the code for any shapes, unless that is the general code.
    fn adapted_slot(&self, request: Request) -> Option<Arc<Slot<Outcome>>> {
        let is_adapted = !request.step.feedbacks.is_empty() || request.overrides_a_default();
        is_adapted.then(|| self.adapted.slot(&request.key(Shapes::Any)))
    }

    fn adapted_variant<'s>(
        &self,
        slot: &'s Arc<Slot<Outcome>>,
        request: Request,
        controls: &Controls,
    ) -> Result<&'s Variant, Error> {
        let Environment { scheduler, threads, .. } = &self.environment;
        let outcome = if request.overrides_a_default() || self.general.is_restored() {
            scheduler.obtain(slot, controls, || self.job(request, Shapes::Any, threads))?
        } else {
            // The general code has been through the first half of the passes already.
            let job = || {
                let cache_entry = entry_for(self.cache_entry.as_ref(), request, Shapes::Any);
                self.general.with_caches(request.feedbacks(), cache_entry, self.environment.clone())
            };
            scheduler.obtain(slot, controls, job)?
        };
        outcome.as_ref().map_err(Error::clone)
    }

    /// The slot for these shapes, if they have earned one. It may be empty as yet.
    fn shaped_slot(
        &self,
        request: Request,
        controls: &Controls,
    ) -> Result<Option<Arc<Slot<Outcome>>>, Error> {
        let Environment { scheduler, threads, .. } = &self.environment;
        let recurrences = match request.step.outlook {
            Outlook::Steady => Self::RECURRENCES,
            Outlook::Growing => GROWING_RECURRENCES,
            Outlook::Unknown => return Ok(None),
        };
        match self.specialize {
            Specialize::Off => Ok(None),
            Specialize::Eager => {
                let slot = self.shaped.slot(&request.key(Shapes::AsGiven));
                scheduler
                    .obtain(&slot, controls, || self.job(request, Shapes::AsGiven, threads))?;
                Ok(Some(slot))
            }
            Specialize::Background => {
                let slot =
                    self.shaped.slot_if_recurring(&request.key(Shapes::AsGiven), recurrences);
                if let Some(slot) = &slot
                    && slot.value.get().is_none()
                {
                    // No helpers: they are for the runs that go on meanwhile.
                    scheduler.fill_in_background(slot, || {
                        self.job(request, Shapes::AsGiven, &Threads::default())
                    });
                }
                Ok(slot)
            }
        }
    }

    /// A compilation for a request that borrows nothing, so that it may outlast the run.
    #[cold]
    fn job(
        &self,
        request: Request,
        shapes: Shapes,
        helpers: &Threads,
    ) -> impl FnOnce() -> Outcome + Send + use<> {
        let assumptions = request.assumptions(shapes);
        let feedbacks = request.feedbacks();
        let source = self.source.clone();
        let cache_entry = entry_for(self.cache_entry.as_ref(), request, shapes);
        let environment = self.environment.clone();
        let helpers = helpers.clone();
        move || compile(&source, &assumptions?, &feedbacks, cache_entry, &environment, &helpers)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let scheduler = &self.environment.scheduler;
        scheduler.abandon();
        if self.maps_files {
            scheduler.wait_for_all();
        }
        scheduler.forget_background();
    }
}

fn is_nested(ty: &Type) -> bool {
    match ty {
        Type::Variant(Some(item)) => matches!(**item, Type::Variant(_)),
        _ => ty.is_nested_list(),
    }
}

fn holds_lists(value: &Value) -> bool {
    match value {
        Value::Optional(Some(inner)) => holds_lists(inner),
        _ => value.as_list().is_some_and(|list| list.nested().is_some()),
    }
}

/// Where the compilation cache keeps the code for a request, given where it keeps the model.
fn entry_for(model: Option<&Entry>, request: Request, shapes: Shapes) -> Option<Entry> {
    model.map(|model| model.child(&request.key(shapes)))
}

fn compile(
    source: &SourceModule,
    assumptions: &[Known],
    feedbacks: &[Feedback],
    cache_entry: Option<Entry>,
    environment: &Environment,
    helpers: &Threads,
) -> Outcome {
    let module = || {
        let source = source.whole();
        let mut func = assuming(entry(source)?, assumptions);
        if !feedbacks.is_empty() {
            Feedback::mark(feedbacks, &mut func);
        }
        Ok(extract(source, func))
    };
    Variant::compile(module, cache_entry, environment, helpers)
}

#[cfg(test)]
mod tests {
    use tenon_runtime::host::Tensor;

    use super::*;

    fn negation(specialize: Specialize, numerics: Numerics) -> Program {
        let text = "func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
            %y = core.neg %x : tensor<?xi32>
            return %y : tensor<?xi32>
        }";
        let source = tenon_ir::text::parse("test", text).unwrap();
        Program::new(source, Settings { specialize, numerics, ..Settings::default() }).unwrap()
    }

    fn vector(element: i32) -> Value<'static> {
        Tensor::from_vec(&[1], vec![element]).unwrap().into()
    }

    fn run(program: &Program) -> Result<Vec<Value<'static>>, ErrorKind> {
        program
            .run([("input0", vector(3))].into_iter(), &Controls::new())
            .map_err(|error| error.kind())
    }

    fn slot(program: &Program) -> Arc<Slot<Outcome>> {
        let ports = program.interface.arguments();
        let request = Request { ports, arguments: &[Some(vector(3))], step: Step::default() };
        program.shaped.slot(&request.key(Shapes::AsGiven))
    }

    #[test]
    fn a_failed_specialisation_fails_no_run_but_is_known() {
        for specialize in [Specialize::Eager, Specialize::Background] {
            for error in [Error::internal("a fault"), Error::model("a wrong refusal")] {
                let program = negation(specialize, Numerics::Default);
                slot(&program).value.get_or_init(|| Err(error.clone()));
                assert_eq!(program.specialization_fault(), None);
                assert_eq!(run(&program), Ok(vec![vector(-3)]));
                assert_eq!(program.specialization_fault(), Some(&error));
            }
        }
    }

    #[test]
    fn strict_numerics_never_specialise_in_the_background() {
        for (numerics, specialises) in [(Numerics::Default, true), (Numerics::Strict, false)] {
            let program = negation(Specialize::Background, numerics);
            for _ in 0..Program::RECURRENCES {
                run(&program).unwrap();
            }
            program.wait_for_specialization();
            assert_eq!(slot(&program).value.get().is_some(), specialises);
            assert_eq!(program.source.outline().numerics(), numerics);
        }
    }

    #[test]
    fn no_compilation_outlasts_a_program_whose_files_are_mapped() {
        let mut program = negation(Specialize::Background, Numerics::Default);
        program.maps_files = true;
        for _ in 0..Program::RECURRENCES {
            run(&program).unwrap();
        }
        let slot = slot(&program);
        drop(program);
        assert!(slot.value.get().is_some());
    }

    #[test]
    fn a_program_that_is_dropped_during_a_specialisation_is_freed() {
        let program = negation(Specialize::Background, Numerics::Default);
        for _ in 0..Program::RECURRENCES {
            run(&program).unwrap();
        }
        let scheduler = Arc::downgrade(&program.environment.scheduler);
        drop(program);
        let is_freed = (0..60_000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            scheduler.strong_count() == 0
        });
        assert!(is_freed);
    }
}
