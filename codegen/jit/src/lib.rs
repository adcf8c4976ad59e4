//! Compiles a function of the `loop` level to native code with Cranelift. Internal to Tenon.
//!
//! The code never traps: whatever can fail returns the number of a *site*, from which the error is
//! worded. It relies on the function being verified and on its positions being in range, as the
//! passes that make it guarantee.
//!
//! `emit` walks the IR and decides what to compile; `clif` turns scalars, vectors and addresses
//! into Cranelift's instructions. Those are compiled without Cranelift's optimiser, which would
//! undo the interleaving of vector loops.

mod clif;
mod code;
mod emit;
mod family;
mod program;

use std::sync::Arc;

use tenon_ir::{Diagnostic, Func, Numerics};
use tenon_runtime::exec::{Call, Dispatcher, Probes};
use tenon_runtime::host::{Run, RunError, Value};
use tenon_runtime::threads::Threads;

use code::{Code, Target};
pub use family::Family;
use program::{Program, Referents, Sites};

/// How to compile.
#[derive(Clone, Debug, Default)]
pub struct Options {
    listing: bool,
    numerics: Numerics,
    threads: Threads,
    family: Family,
    probes: Option<Arc<Probes>>,
}

impl Options {
    /// Keeps the text of each function for [`Compiled::listings`].
    #[must_use]
    pub fn with_listing(self, listing: bool) -> Self {
        Self { listing, ..self }
    }

    /// What the code may do to the arithmetic: the numerics of the function's module.
    #[must_use]
    pub fn with_numerics(self, numerics: Numerics) -> Self {
        Self { numerics, ..self }
    }

    /// Shares memory and packed weights with the other compilations of this family.
    #[must_use]
    pub fn with_family(self, family: Family) -> Self {
        Self { family, ..self }
    }

    /// Where each `loop.probe` reports to.
    #[must_use]
    pub fn with_probes(self, probes: Option<Arc<Probes>>) -> Self {
        Self { probes, ..self }
    }

    /// Compiles several functions at once on these threads.
    #[must_use]
    pub fn with_threads(self, threads: Threads) -> Self {
        Self { threads, ..self }
    }
}

/// The text of one native function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listing {
    /// As `perf` shows it, when `PERF_BUILDID_DIR` is set.
    pub name: String,
    pub clif: String,
    pub assembly: String,
}

/// A compiled function. Any number of threads may run it at once; dropping it frees its code and
/// its pooled memory.
pub struct Compiled {
    code: Code,
    sites: Sites,
    listings: Vec<Listing>,
    _referents: Referents,
}

/// Compiles a verified function of the `loop` level.
pub fn compile(func: &Func, options: &Options) -> Result<Compiled, Diagnostic> {
    let unplaced = |message| Diagnostic::new(func.own_loc(), message);
    let target = Target::host().map_err(unplaced)?;
    let mut program = Program::new(&options.family, options.probes.clone(), options.numerics);
    let (sites, arguments) = emit::entry(func, target, &mut program)?;
    let (functions, referents) = program.finish();
    let (code, listings) = Code::new(target, functions, arguments, options).map_err(unplaced)?;
    Ok(Compiled { code, sites, listings, _referents: referents })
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

    /// The outlined regions and then the entry function, if [`Options::with_listing`] asked for
    /// them.
    pub fn listings(&self) -> &[Listing] {
        &self.listings
    }
}

impl std::fmt::Debug for Compiled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Compiled").finish_non_exhaustive()
    }
}
