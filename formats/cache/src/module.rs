//! A module as a record holds it: as IR text in which each long constant is zeros, and those
//! constants in the order of [`Module::replace_constants`].

use serde::{Deserialize, Serialize};
use tenon_ir::text::{self, Style};
use tenon_ir::{Dense, Module};

use crate::constant::StoredConstant;
use crate::store::Store;

/// A constant of no more elements stays in the text, which is also free to move or merge scalars.
const MAX_SPELLED_ELEMENTS: usize = 64;

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct StoredModule {
    text: String,
    constants: Vec<StoredConstant>,
}

/// A module whose constants are mapped and checked, and whose text is yet to be parsed. Nothing that
/// happens to the folder reaches it.
#[derive(Debug)]
pub struct UnparsedModule {
    text: String,
    constants: Vec<Dense>,
}

impl StoredModule {
    /// Saves the module's constants. `None` if its text could not be read back, as when it nests too
    /// deep.
    pub fn save(module: &Module, store: &Store) -> Option<Self> {
        let mut module = module.clone();
        let mut constants = Vec::new();
        module.replace_constants(&mut |constant| {
            is_long(constant).then(|| {
                let stored = StoredConstant::of(constant, store);
                stored.save(constant, store);
                constants.push(stored);
                zeros_like(constant)
            })
        });
        let text = Style::default().debug_info(true).module(&module).to_string();
        parse(&text).ok()?;
        Some(Self { text, constants })
    }

    /// `None` if the entry of a constant is missing or damaged.
    pub fn fetch(self, store: &Store) -> Option<UnparsedModule> {
        let constants = self.constants.iter().map(|constant| constant.load(store));
        Some(UnparsedModule { constants: constants.collect::<Option<_>>()?, text: self.text })
    }

    pub fn load(self, store: &Store) -> Option<Module> {
        self.fetch(store).map(|module| module.parse())
    }
}

impl UnparsedModule {
    pub fn constants(&self) -> &[Dense] {
        &self.constants
    }

    pub fn parse(&self) -> Module {
        let mut module = parse(&self.text).expect("it was parsed before it was stored");
        let mut constants = self.constants.iter();
        module.replace_constants(&mut |zeros| {
            is_long(zeros).then(|| {
                let constant = constants.next().filter(|constant| constant.ty() == zeros.ty());
                constant.expect("text keeps the order of constants").clone()
            })
        });
        module
    }
}

fn parse(text: &str) -> Result<Module, tenon_ir::Diagnostic> {
    text::parse_without_positions(text)
}

fn is_long(constant: &Dense) -> bool {
    constant.len() > MAX_SPELLED_ELEMENTS
}

fn zeros_like(constant: &Dense) -> Dense {
    let zero = vec![0; constant.element().size()];
    Dense::splat_bytes(constant.element(), constant.shape(), &zero).expect("the shape is valid")
}
