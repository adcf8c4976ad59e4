//! One compilation of a function, and the compilations that its `core.dispatch` ops have called for
//! so far.

mod dispatch;
mod record;
mod state_flow;

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use tenon_cache::Entry;
use tenon_ir::{Func, Module, Op, Type};
use tenon_jit::{Compiled, Linker};
use tenon_passes::{CachedState, Feedback};
use tenon_runtime::exec::{Call, Dispatcher};
use tenon_runtime::host::{Run, RunError, Value};
use tenon_runtime::process::without_fork;
use tenon_runtime::target::Target;
use tenon_runtime::threads::Threads;

use self::dispatch::Site;
use self::state_flow::StateFlow;
use crate::compiler::Compiler;
use crate::error::{Error, ErrorKind};
use crate::guard::{guarded, with_large_stack};
use crate::interface::entry;
use crate::profiler::Profiler;
use crate::scheduler::Scheduler;

/// What executes a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Native code, compiled by Cranelift.
    #[default]
    Jit,
    /// The reference interpreter: slow, and meant for checking results.
    Interp,
    /// Native code, compiled by MLIR and LLVM: a second opinion, for the `tenon` command.
    #[cfg(feature = "mlir")]
    Mlir,
}

/// What runs a `core` function.
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(crate) enum Code {
    Interpreted,
    Native(Compiled),
    #[cfg(feature = "mlir")]
    Mlir(tenon_mlir::Compiled),
}

/// A compilation, or why there is none. Both are worth remembering.
pub(crate) type Outcome = Result<Variant, Error>;

/// What all the compilations of one function have in common.
#[derive(Clone)]
pub(crate) struct Environment {
    compiler: Compiler,
    backend: Backend,
    pub(crate) threads: Threads,
    /// How many dispatches enclose it.
    depth: usize,
    linker: Linker,
    pub(crate) profiler: Option<Profiler>,
    /// The whole model's, as is `census`.
    pub(crate) scheduler: Arc<Scheduler<Outcome>>,
    census: Census,
}

/// Each compilation of a model holds a weak reference to this, so that they can be counted.
type Census = Arc<()>;

impl Environment {
    /// For a model's entry function.
    pub(crate) fn new(compiler: Compiler, backend: Backend, threads: Threads) -> Self {
        Self {
            compiler,
            backend,
            threads,
            depth: 0,
            linker: Linker::default(),
            profiler: None,
            scheduler: Arc::default(),
            census: Census::default(),
        }
    }

    /// How many compilations of the model and of its dispatches are alive.
    pub(crate) fn variant_count(&self) -> usize {
        Arc::weak_count(&self.census)
    }

    fn for_dispatch(&self) -> Self {
        Self { depth: self.depth + 1, linker: self.linker.for_dispatch(), ..self.clone() }
    }
}

pub(crate) struct Variant {
    /// At the `core` level. Of one that is restored, only the outline.
    module: Arc<Module>,
    /// Whether it comes from the compilation cache.
    is_restored: bool,
    state_flow: StateFlow,
    code: Code,
    /// The state that the code takes as caches, in place of arguments and results.
    caches: Vec<CachedState>,
    sites: FxHashMap<usize, Site>,
    threads: Threads,
    _counted: Weak<()>,
}

impl Variant {
    /// Compiles the module that `source` makes with the help of `helpers`, unless the compilation
    /// cache has the result in `cache_entry`.
    pub(crate) fn compile(
        source: impl FnOnce() -> Result<Module, Error>,
        cache_entry: Option<Entry>,
        environment: &Environment,
        helpers: &Threads,
    ) -> Outcome {
        let to_core = || {
            let mut module = source()?;
            environment.compiler.passes_to_core().run(&mut module)?;
            check_patterns(entry(&module)?)?;
            Ok(module)
        };
        Self::compile_core(to_core, cache_entry, environment, helpers)
    }

    /// A job that compiles the same function once more, with caches for this state. It must not
    /// be [restored](Self::is_restored).
    pub(crate) fn with_caches(
        &self,
        feedbacks: Vec<Feedback>,
        cache_entry: Option<Entry>,
        environment: Environment,
    ) -> impl FnOnce() -> Outcome + Send + use<> {
        let core = self.module.clone();
        let marked = move || {
            let mut module = Module::clone(&core);
            Feedback::mark(&feedbacks, module.func_mut(Module::ENTRY).expect("it was compiled"));
            Ok(module)
        };
        move || Self::compile_core(marked, cache_entry, &environment, &Threads::default())
    }

    /// It never panics. It logs a failure, since no caller may be there to see it.
    fn compile_core(
        module: impl FnOnce() -> Result<Module, Error>,
        cache_entry: Option<Entry>,
        environment: &Environment,
        helpers: &Threads,
    ) -> Outcome {
        let _span = tracing::info_span!("compile").entered();
        let outcome = guarded(|| {
            let restore = |entry| Self::restore(entry, environment, helpers);
            if let Some(variant) = cache_entry.as_ref().and_then(restore) {
                return Ok(variant);
            }
            let module = module()?;
            match environment.backend {
                Backend::Jit => Self::native(module, cache_entry.as_ref(), environment, helpers),
                Backend::Interp => Ok(Self::new(module, Code::Interpreted, environment)),
                #[cfg(feature = "mlir")]
                Backend::Mlir => {
                    let mut module = module;
                    environment.compiler.passes_for_export().run(&mut module)?;
                    let code = Code::Mlir(tenon_mlir::Compiled::new(entry(&module)?)?);
                    Ok(Self::new(module, code, environment))
                }
            }
        });
        match &outcome {
            Err(error) if error.kind() == ErrorKind::Internal => {
                tracing::warn!(%error, "a compilation failed")
            }
            Err(error) => tracing::debug!(%error, "a compilation was refused"),
            Ok(_) => {}
        }
        outcome
    }

    fn native(
        module: Module,
        cache_entry: Option<&Entry>,
        environment: &Environment,
        helpers: &Threads,
    ) -> Outcome {
        stop_if_abandoned(environment)?;
        let mut lowered = module.clone();
        // These passes take any valid `core`, so a failure of theirs is never the model's fault.
        let (fusion, lowering) = environment.compiler.passes_to_loops().split_after("fuse");
        fusion.run(&mut lowered).map_err(Error::into_internal)?;
        let kernels = lowered.func_mut(Module::ENTRY).expect("the passes keep the entry function");
        let probes = environment.profiler.as_ref().map(|profiler| profiler.instrument(kernels));
        lowering.run(&mut lowered).map_err(Error::into_internal)?;

        stop_if_abandoned(environment)?;
        let _span = tracing::info_span!("codegen").entered();
        let options = tenon_jit::Options::default().with_threads(helpers.clone());
        let func = entry(&lowered)?;
        // Each step locks what the compilations of a model share.
        without_fork(|| {
            let (image, mut externals) = tenon_jit::emit(&lowered, func, &Target::host(), &options)
                .map_err(Error::internal)?;
            let constants = cache_entry.map(|entry| externals.attach(entry.store()));
            let code = environment.linker.link(&image, &externals, helpers, probes);
            let code = Code::Native(code.map_err(Error::internal)?);
            let mut variant = Self::new(module, code, environment);
            variant.caches = CachedState::all_of(func);
            if let Some((entry, constants)) = cache_entry.zip(constants) {
                variant.save(entry, image, constants, externals.dispatch_bodies());
            }
            Ok(variant)
        })
    }

    pub(crate) fn new(module: Module, code: Code, environment: &Environment) -> Self {
        let module = Arc::new(module);
        let mut sites = FxHashMap::default();
        for func in module.funcs() {
            for id in func.walk(func.body()) {
                if let Op::Dispatch { keys, body } = func.op(id) {
                    let site = Site::new(
                        module.clone(),
                        keys.clone(),
                        body.clone(),
                        environment.for_dispatch(),
                    );
                    sites.insert(body.id(), site);
                }
            }
        }
        Self {
            state_flow: module.func(Module::ENTRY).map(StateFlow::of).unwrap_or_default(),
            module,
            is_restored: false,
            code,
            caches: Vec::new(),
            sites,
            threads: environment.threads.clone(),
            _counted: Arc::downgrade(&environment.census),
        }
    }

    pub(crate) fn result_types(&self) -> Result<&[Type], Error> {
        Ok(entry(&self.module)?.result_types())
    }

    pub(crate) fn is_restored(&self) -> bool {
        self.is_restored
    }

    pub(crate) fn caches(&self) -> &[CachedState] {
        &self.caches
    }

    /// Whether it is worth compiling [with a cache](Self::with_caches) for this state.
    pub(crate) fn may_cache(&self, feedback: Feedback) -> bool {
        matches!(self.code, Code::Native(_)) && self.state_flow.may_become_a_cache(feedback)
    }

    /// The axis along which a result joins an argument to other tensors, if that is what it is.
    pub(crate) fn concat_axis(&self, feedback: Feedback) -> Option<usize> {
        self.state_flow.concat_axis(feedback)
    }

    #[inline]
    pub(crate) fn run(
        &self,
        arguments: &[Value],
        run: &mut Run,
    ) -> Result<Vec<Value<'static>>, RunError> {
        match &self.code {
            Code::Native(code) => code.run(arguments, &self.threads, run, self),
            Code::Interpreted => {
                let func = entry(&self.module).map_err(RunError::internal)?;
                with_large_stack(|| tenon_interp::run(&self.module, func, arguments, run, self))
            }
            #[cfg(feature = "mlir")]
            Code::Mlir(code) => code.run(arguments, run),
        }
    }

    fn site(&self, site: usize) -> Result<&Site, RunError> {
        self.sites.get(&site).ok_or_else(|| RunError::internal("a dispatch site is unknown"))
    }
}

/// Refuses a bad regular expression as the model's fault, whatever the backend. The verifier cannot,
/// since the IR has no parser for one.
fn check_patterns(func: &Func) -> Result<(), Error> {
    for id in func.walk(func.body()) {
        if let tenon_ir::Op::Strings(op) = func.op(id) {
            let refuse = |cause: String| Error::model(func.loc(id).describe(&cause));
            tenon_strings::prepare(op, None).map_err(refuse)?;
        }
    }
    Ok(())
}

/// Ends a compilation between two stages, if its model has been dropped.
fn stop_if_abandoned(environment: &Environment) -> Result<(), Error> {
    if environment.scheduler.is_abandoned() {
        return Err(Error::new(ErrorKind::Cancelled, "the model was dropped"));
    }
    Ok(())
}

impl Dispatcher for Variant {
    fn dispatch(
        &self,
        site: usize,
        arguments: &[Value],
        run: &mut Run,
    ) -> Result<Vec<Value<'static>>, RunError> {
        let selected = self.site(site)?.select(arguments, &run.controls, run.memory_held)?;
        selected.variant()?.run(arguments, run)
    }

    fn dispatch_call(&self, site: usize, call: Call) -> Result<(), RunError> {
        let selected =
            self.site(site)?.select(&call.outline()?, call.controls(), call.memory_held())?;
        let body = selected.variant()?;
        match &body.code {
            Code::Native(code) => code.answer(call, body),
            _ => call.through_host(|arguments, run| body.run(arguments, run)),
        }
    }
}
