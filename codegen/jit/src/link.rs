//! Makes an image runnable: gives each of its symbols an address in this process, and keeps what is
//! at that address alive for as long as the code.

mod code;
mod library;
mod math;
mod weights;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashMap;
use tenon_ir::{Dense, Diagnostic, Isolated, Loc, StringPool};
use tenon_runtime::exec::{
    Call, ContextPool, Dispatcher, LibraryCall, Probes, RuntimeType, StringCall, routines,
};
use tenon_runtime::host::{Run, RunError, Value};
use tenon_runtime::target::Target;
use tenon_runtime::threads::Threads;

use self::code::Code;
use self::weights::{Occasion, WeightCache, Weights};
use crate::externals::{Constant, Externals};
use crate::image::{Image, Symbol};
use crate::sites::Sites;

/// Links the compilations of one function, such as its specialisations. They share their working
/// memory, and with the rest of the model their packed weights, so each adds little but its code.
///
/// Its clones are the same linker.
#[derive(Clone, Default)]
pub struct Linker {
    contexts: Arc<ContextPool>,
    cache: Arc<WeightCache>,
    is_for_dispatch: bool,
    has_linked: Arc<AtomicBool>,
}

impl Linker {
    /// The linker for the body of a `core.dispatch` in this one's function.
    #[must_use]
    pub fn for_dispatch(&self) -> Self {
        Self { cache: self.cache.clone(), is_for_dispatch: true, ..Self::default() }
    }

    /// Links an image with the externals of the function that it was emitted from, or of an equal
    /// one. Weights are packed on `threads`, and each `loop.probe` will report to `probes`.
    pub fn link(
        &self,
        image: &Image,
        externals: &Externals,
        threads: &Threads,
        probes: Option<Arc<Probes>>,
    ) -> Result<Compiled, Diagnostic> {
        let unlinked = |cause| Diagnostic::new(&Loc::default(), format!("cannot link: {cause}"));
        check_fit(image, externals).map_err(unlinked)?;
        let weights = Weights::new(self.cache.clone(), self.occasion());
        let calls = &image.tables.library_calls;
        let mut string_calls = Vec::new();
        for site in &image.tables.string_calls {
            let keys = site.keys.map(|id| value_of(&externals.constants[id.index()]));
            let call = weights.string_call(&site.op, keys.transpose().map_err(unlinked)?.as_ref());
            string_calls.push(call.map_err(|cause| Diagnostic::new(&site.loc, cause))?);
        }
        let mut imports = Imports {
            library_calls: library::link_all(calls, &externals.constants, &weights, threads)
                .map_err(unlinked)?,
            string_calls,
            weights,
            constants: Vec::new(),
            type_lists: image.tables.type_lists.clone(),
            dispatch_bodies: externals.dispatch_bodies.clone(),
            probes,
        };

        let mut addresses = FxHashMap::default();
        for relocation in image.functions.iter().flat_map(|function| &function.relocations) {
            let symbol = relocation.symbol;
            if !addresses.contains_key(&symbol)
                && let Some(address) =
                    imports.resolve(symbol, image, externals).map_err(unlinked)?
            {
                addresses.insert(symbol, address);
            }
        }
        let pools = externals.constants.iter().filter_map(string_pool).collect();
        let code = Code::load(image, &addresses, pools, self.contexts.clone()).map_err(unlinked)?;
        imports.weights.save_packed();
        self.has_linked.store(true, Ordering::Relaxed);
        Ok(Compiled { code, sites: image.sites.clone(), _imports: imports })
    }

    fn occasion(&self) -> Occasion {
        if self.has_linked.load(Ordering::Relaxed) {
            Occasion::Recompilation
        } else if self.is_for_dispatch {
            Occasion::FirstDispatch
        } else {
            Occasion::Load
        }
    }
}

impl fmt::Debug for Linker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Linker").finish_non_exhaustive()
    }
}

/// Refuses code that would use a missing instruction, or read past the end of a constant.
fn check_fit(image: &Image, externals: &Externals) -> Result<(), String> {
    let host = Target::host();
    if let Some(missing) = image.target.features.iter().find(|&feature| !host.has(feature)) {
        return Err(format!("the code needs {}, which may not be used here", missing.name()));
    }
    let expected = image.tables.constants.iter().map(|import| (import.element, import.len));
    let given = externals.constants.iter().map(|constant| (constant.element(), constant.len()));
    if !expected.eq(given) || image.tables.dispatch_count != externals.dispatch_bodies.len() {
        return Err("the externals are those of another function".into());
    }
    Ok(())
}

fn value_of(constant: &Constant) -> Result<Dense, String> {
    constant.value_to_keep().ok_or_else(|| "the cache has lost a constant".into())
}

fn string_pool(constant: &Constant) -> Option<Arc<StringPool>> {
    match constant {
        Constant::Held(value) => value.string_pool().cloned(),
        // A record holds its strings itself.
        Constant::Filed(_) => None,
    }
}

/// All that linked code holds the addresses of.
struct Imports {
    library_calls: Vec<LibraryCall>,
    string_calls: Vec<StringCall>,
    weights: Weights,
    /// Only those that the code itself reads. One that is only packed is not kept twice.
    constants: Vec<Dense>,
    type_lists: Vec<Arc<[RuntimeType]>>,
    dispatch_bodies: Vec<Isolated>,
    probes: Option<Arc<Probes>>,
}

impl Imports {
    /// The address of a symbol. A function of the image has none yet.
    fn resolve(
        &mut self,
        symbol: Symbol,
        image: &Image,
        externals: &Externals,
    ) -> Result<Option<usize>, String> {
        let probes = self.probes.as_deref();
        let address = match symbol {
            Symbol::Function(_) => return Ok(None),
            Symbol::Routine(name) => routines::find(name).map(|routine| routine.address),
            Symbol::Math(function, element) => math::block_routine(function, element),
            Symbol::SumExp => Some(tenon_runtime::math::sum_exp() as usize),
            Symbol::Constant(id) => {
                let constant = value_of(&externals.constants[id.index()])?;
                let needs_alignment = image.tables.constants[id.index()].needs_alignment;
                Some(self.keep_constant(&constant, needs_alignment)?)
            }
            Symbol::Types(number) => Some(self.type_lists[number].as_ptr().expose_provenance()),
            Symbol::LibraryCall(number) => {
                Some(std::ptr::from_ref(&self.library_calls[number]).expose_provenance())
            }
            Symbol::StringCall(number) => {
                Some(std::ptr::from_ref(&self.string_calls[number]).expose_provenance())
            }
            Symbol::DispatchSite(number) => Some(self.dispatch_bodies[number].id()),
            Symbol::RunningStep => {
                probes.and_then(|it| it.addresses(Probes::IDLE)).map(|[running, _]| running)
            }
            Symbol::StepCalls(step) => {
                probes.and_then(|it| it.addresses(step)).map(|[_, calls]| calls)
            }
        };
        address.map(Some).ok_or_else(|| format!("nothing defines the symbol '{symbol}'"))
    }

    fn keep_constant(&mut self, constant: &Dense, needs_alignment: bool) -> Result<usize, String> {
        let bytes = self.weights.bytes_to_read(constant, needs_alignment);
        let bytes = bytes.ok_or_else(|| format!("out of memory for a {}", constant.ty()))?;
        // Either this clone or `weights` now owns those bytes.
        self.constants.push(constant.clone());
        Ok(bytes.as_ptr().expose_provenance())
    }
}

/// A linked function. Any number of threads may run it at once. Dropping it frees its code, and the
/// memory that no other compilation shares.
pub struct Compiled {
    code: Code,
    sites: Arc<Sites>,
    _imports: Imports,
}

impl Compiled {
    /// Runs the function on `inputs`, which are not copied.
    pub fn run(
        &self,
        inputs: &[Value],
        threads: &Threads,
        run: &mut Run,
        dispatcher: &dyn Dispatcher,
    ) -> Result<Vec<Value<'static>>, RunError> {
        self.code
            .executable()
            .run(inputs, threads, run, dispatcher)
            .map_err(|failure| self.sites.explain(failure))
    }

    /// Runs the function as the body of a `core.dispatch` that other compiled code has reached.
    pub fn answer(&self, call: Call, dispatcher: &dyn Dispatcher) -> Result<(), RunError> {
        call.enter(self.code.executable(), dispatcher)
            .map_err(|failure| self.sites.explain(failure))
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiled").finish_non_exhaustive()
    }
}
