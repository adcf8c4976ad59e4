//! One compilation of a function, and the compilations that its `core.dispatch` ops have called for so far.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenon_ir::limits::MAX_NESTING;
use tenon_ir::{DispatchKey, Func, Isolated, Module, Op, Type};
use tenon_jit::{Compiled, Family};
use tenon_runtime::host::{Dispatcher, Run, RunError, Value};
use tenon_runtime::threads::Threads;

use crate::cache::Cache;
use crate::guard::with_large_stack;
use crate::interface::entry;
use crate::key::{Key, known};
use crate::{Error, Profiler, guarded, pipeline};

/// How many compilations one `core.dispatch` keeps.
const VARIANTS_PER_SITE: usize = 64;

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
pub enum Code {
    Interpreted,
    Native(Compiled),
    #[cfg(feature = "mlir")]
    Mlir(tenon_mlir::Compiled),
}

/// A compilation, or why there is none. Both are worth remembering.
pub type Outcome = Result<Variant, Error>;

/// What all the compilations of one function have in common.
#[derive(Clone)]
pub struct Target {
    backend: Backend,
    pub threads: Threads,
    /// How many dispatches enclose it.
    depth: usize,
    family: Family,
    pub profiler: Option<Profiler>,
}

impl Target {
    /// For a model's entry function.
    pub fn new(backend: Backend, threads: Threads) -> Self {
        Self { backend, threads, depth: 0, family: Family::default(), profiler: None }
    }

    fn for_dispatch(&self) -> Self {
        Self { depth: self.depth + 1, family: Family::default(), ..self.clone() }
    }
}

pub struct Variant {
    /// At the `core` level.
    module: Module,
    code: Code,
    sites: FxHashMap<usize, Site>,
    threads: Threads,
}

struct Site {
    keys: Arc<[DispatchKey]>,
    body: Isolated,
    target: Target,
    variants: Cache<Outcome>,
}

impl Variant {
    /// Compiles `func`, whose callees are in `library`, with the help of `helpers`.
    pub fn compile(library: &Module, func: Func, target: &Target, helpers: &Threads) -> Outcome {
        let _span = tracing::info_span!("compile").entered();
        let mut module = pipeline::extract(library, func);
        pipeline::to_core(&mut module)?;
        let code = match target.backend {
            Backend::Jit => Code::Native(native_code(&module, target, helpers)?),
            Backend::Interp => Code::Interpreted,
            #[cfg(feature = "mlir")]
            Backend::Mlir => Code::Mlir(tenon_mlir::Compiled::new(entry(&module)?)?),
        };
        Ok(Self::new(module, code, target))
    }

    pub fn new(module: Module, code: Code, target: &Target) -> Self {
        let mut sites = FxHashMap::default();
        for func in module.funcs() {
            for id in func.walk(func.body()) {
                if let Op::Dispatch { keys, body } = func.op(id) {
                    let (target, variants) = (target.for_dispatch(), Cache::new(VARIANTS_PER_SITE));
                    sites.insert(body.id(), Site { keys: keys.clone(), body: body.clone(), target, variants });
                }
            }
        }
        Self { module, code, sites, threads: target.threads.clone() }
    }

    pub fn result_types(&self) -> Result<&[Type], Error> {
        Ok(entry(&self.module)?.result_types())
    }

    #[inline]
    pub fn run(&self, arguments: &[Value], run: &mut Run) -> Result<Vec<Value<'static>>, RunError> {
        match &self.code {
            Code::Native(code) => code.run(arguments, &self.threads, run, self),
            Code::Interpreted => {
                let func = entry(&self.module).map_err(|error| RunError::Compile(error.to_string()))?;
                with_large_stack(|| tenon_interp::run(&self.module, func, arguments, run, self))
            }
            #[cfg(feature = "mlir")]
            Code::Mlir(code) => code.run(arguments, run),
        }
    }

    fn compile_site(&self, site: &Site, arguments: &[Value]) -> Outcome {
        if site.target.depth > MAX_NESTING {
            return Err(Error::model(format!("dispatches nest more than {MAX_NESTING} deep")));
        }
        let declared = site.body.types(site.body.args(site.body.body()));
        let known = declared.iter().zip(arguments).zip(&*site.keys).map(|((ty, value), &key)| known(ty, value, key));
        let known: Vec<_> = known.collect::<Result<_, _>>()?;
        Self::compile(&self.module, tenon_passes::specialize(&site.body, &known), &site.target, &self.threads)
    }
}

fn native_code(module: &Module, target: &Target, helpers: &Threads) -> Result<Compiled, Error> {
    let mut lowered = module.clone();
    let instrument =
        |kernels: &mut Module| Some(target.profiler.as_ref()?.instrument(kernels.func_mut(Module::ENTRY)?));
    let probes = pipeline::to_loops_with(&mut lowered, instrument)?;
    let _span = tracing::info_span!("codegen").entered();
    let options = tenon_jit::Options::default().with_threads(helpers.clone()).with_family(target.family.clone());
    let options = options.with_probes(probes).with_numerics(module.numerics());
    tenon_jit::compile(entry(&lowered)?, &options).map_err(Error::internal)
}

impl Dispatcher for Variant {
    fn dispatch(&self, site: usize, arguments: &[Value], run: &mut Run) -> Result<Vec<Value<'static>>, RunError> {
        let site = self.sites.get(&site).ok_or_else(|| RunError::Compile("a dispatch site is unknown".into()))?;
        let mut key = Key::default();
        arguments.iter().zip(&*site.keys).for_each(|(value, &level)| key.push_value(value, level));
        match site.variants.slot(&key).get_or_init(|| guarded(|| self.compile_site(site, arguments))) {
            Ok(variant) => variant.run(arguments, run),
            Err(error) => Err(RunError::Compile(error.to_string())),
        }
    }
}
