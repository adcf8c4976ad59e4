//! The module from which every compilation of a model starts.
//!
//! A model that was found in the compilation cache may never be compiled, so it parses only its
//! *outline* at once: the entry function's signature and attributes.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use tenon_cache::{Entry, StoredModule, UnparsedModule};
use tenon_ir::{Module, Numerics};
use tenon_runtime::pages::set_aside;
use tenon_runtime::process::without_fork;
use tenon_runtime::target::Target;

use crate::compiler::Compiler;
use crate::error::Error;
use crate::guard::guarded;
use crate::program::Settings;
use crate::variables;

pub(crate) enum SourceModule {
    Imported(Module),
    Restored { outline: Module, unparsed: UnparsedModule, whole: OnceLock<Module> },
}

#[derive(Serialize, Deserialize)]
struct Record {
    outline: StoredModule,
    whole: StoredModule,
}

impl SourceModule {
    /// Does what all the compilations of an imported model would otherwise each do.
    pub(crate) fn prepare(mut module: Module, settings: &Settings) -> Result<Self, Error> {
        Target::checked_host().map_err(|error| Error::model(error.to_string()))?;
        // Text that was printed from a strict model says so itself, and stays strict.
        if settings.numerics != Numerics::Default {
            module.set_numerics(settings.numerics);
        }
        guarded(|| {
            refuse_unsupported(&settings.compiler, &module)?;
            variables::freeze_unchanged(&mut module, &settings.compiler)
        })?;
        Ok(Self::Imported(module))
    }

    /// Its weights are mapped and checked now, so that no later loss of a file can harm the model.
    pub(crate) fn restore(entry: &Entry) -> Option<Self> {
        let Record { outline, whole } = entry.record()?;
        let unparsed = whole.fetch(entry.store())?;
        let outline = outline.load(entry.store())?;
        for constant in unparsed.constants() {
            set_aside(constant.bytes());
        }
        Some(Self::Restored { outline, unparsed, whole: OnceLock::new() })
    }

    pub(crate) fn save(&self, entry: &Entry) {
        let _span = tracing::info_span!("save in cache").entered();
        let save = |module: &Module| without_fork(|| StoredModule::save(module, entry.store()));
        if let Some((outline, whole)) = save(&outline_of(self.whole())).zip(save(self.whole())) {
            entry.put_record(&Record { outline, whole });
        }
    }

    /// It may lack all but the attributes and the entry function's signature.
    pub(crate) fn outline(&self) -> &Module {
        match self {
            Self::Imported(module) | Self::Restored { outline: module, .. } => module,
        }
    }

    /// The parser recurses, so this needs the compiler's stack.
    pub(crate) fn whole(&self) -> &Module {
        match self {
            Self::Imported(module) => module,
            Self::Restored { unparsed, whole, .. } => {
                without_fork(|| whole.get_or_init(|| unparsed.parse()))
            }
        }
    }
}

/// A module's attributes, and its entry function without any op.
pub(crate) fn outline_of(module: &Module) -> Module {
    let entry = module.func(Module::ENTRY).expect("it has been compiled");
    let mut signature = entry.empty_like();
    for &argument in entry.args(entry.body()) {
        signature.add_arg(signature.body(), entry.ty(argument).clone());
    }
    let mut outline = Module::default();
    *outline.attrs_mut() = module.attrs().clone();
    outline.insert(signature);
    outline
}

/// Names the first node that Tenon cannot run, and counts the others.
fn refuse_unsupported(compiler: &Compiler, source: &Module) -> Result<(), Error> {
    match &compiler.unsupported(source)[..] {
        [] => Ok(()),
        [only] => Err(only.clone().into()),
        [first, rest @ ..] => Err(Error::model(format!(
            "{first} (`tenon inspect` lists {} more unsupported nodes)",
            rest.len()
        ))),
    }
}
