//! All that one compilation makes besides machine code: its distinct functions, what they point to,
//! and their sites.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use cranelift_codegen::ir;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tenon_ir::{Dense, ElementType, Isolated, Loc, Numerics, format_message};
use tenon_runtime::exec::{Failure, LibraryCall, Probes, RuntimeType};
use tenon_runtime::host::RunError;
use tenon_runtime::kernels;

use crate::family::{CallSite, Family, Holdings};

pub(crate) struct NamedFunction {
    pub name: String,
    pub body: ir::Function,
}

/// What compiled code holds the addresses of.
pub(crate) struct Referents {
    /// The constants that code reads.
    constants: Vec<Dense>,
    holdings: Holdings,
    patterns: Vec<Arc<[RuntimeType]>>,
    library_calls: Vec<Arc<LibraryCall>>,
    bodies: Vec<Isolated>,
    probes: Option<Arc<Probes>>,
}

pub(crate) struct Program {
    numerics: Numerics,
    functions: Vec<NamedFunction>,
    functions_by_hash: FxHashMap<u64, usize>,
    /// By the address and the length of a constant's own bytes, and whether code reads a copy
    /// instead.
    constant_addresses: FxHashMap<(usize, usize, bool), usize>,
    pattern_addresses: FxHashMap<Arc<[RuntimeType]>, usize>,
    referents: Referents,
}

impl Program {
    pub fn new(family: &Family, probes: Option<Arc<Probes>>, numerics: Numerics) -> Self {
        let referents = Referents {
            constants: Vec::new(),
            holdings: family.begin(),
            patterns: Vec::new(),
            library_calls: Vec::new(),
            bodies: Vec::new(),
            probes,
        };
        Self {
            numerics,
            functions: Vec::new(),
            functions_by_hash: FxHashMap::default(),
            constant_addresses: FxHashMap::default(),
            pattern_addresses: FxHashMap::default(),
            referents,
        }
    }

    pub fn numerics(&self) -> Numerics {
        self.numerics
    }

    pub fn probes(&self) -> Option<&Probes> {
        self.referents.probes.as_deref()
    }

    /// The number of an outlined function, which is that of an equal one if there is any.
    pub fn add_outlined(&mut self, name: &str, body: ir::Function) -> usize {
        let hash = hash_of(&body.stencil);
        match self.functions_by_hash.get(&hash) {
            Some(&number) if self.functions[number].body.stencil == body.stencil => number,
            _ => {
                self.functions_by_hash.insert(hash, self.functions.len());
                self.add(name, body)
            }
        }
    }

    pub fn add(&mut self, name: &str, body: ir::Function) -> usize {
        let plain = name.replace(|character: char| !character.is_ascii_graphic(), "_");
        self.functions
            .push(NamedFunction { name: format!("tenon.{}.{plain}", self.functions.len()), body });
        self.functions.len() - 1
    }

    /// Where code finds a constant, which is copied if it `must_align` and is not aligned. `None`
    /// for want of memory.
    pub fn constant_address(&mut self, constant: &Dense, must_align: bool) -> Option<usize> {
        let bytes = constant.try_bytes()?;
        let is_copied = must_align && !bytes.as_ptr().addr().is_multiple_of(align_of::<u128>());
        let key = (bytes.as_ptr().addr(), bytes.len(), is_copied);
        if let Some(&address) = self.constant_addresses.get(&key) {
            return Some(address);
        }
        let address = if is_copied {
            self.referents.holdings.aligned_copy(constant)?.as_ptr()
        } else {
            bytes.as_ptr()
        };
        self.referents.constants.push(constant.clone());
        self.constant_addresses.insert(key, address.expose_provenance());
        Some(address.expose_provenance())
    }

    pub fn patterns_address(&mut self, patterns: Arc<[RuntimeType]>) -> usize {
        *self.pattern_addresses.entry(patterns).or_insert_with_key(|patterns| {
            self.referents.patterns.push(patterns.clone());
            patterns.as_ptr().expose_provenance()
        })
    }

    pub fn library_call_address(&mut self, site: &CallSite) -> Result<usize, kernels::Error> {
        let call = self.referents.holdings.link(site)?;
        Ok(Arc::as_ptr(self.referents.library_calls.push_mut(call.into())).expose_provenance())
    }

    /// What identifies a `core.dispatch` to the dispatcher.
    pub fn dispatch_site(&mut self, body: &Isolated) -> usize {
        self.referents.bodies.push_mut(body.clone()).id()
    }

    pub fn finish(self) -> (Vec<NamedFunction>, Referents) {
        (self.functions, self.referents)
    }
}

fn hash_of(value: &impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// A place where code may fail.
pub(crate) struct Site {
    pub loc: Loc,
    /// For a check, its message and the types of the scalars that this shows.
    pub check: Option<(Arc<str>, Vec<ElementType>)>,
}

/// The sites of one function, with those of its outlined regions. Their numbers are relative to the
/// function, so that equal regions at different locations are equal code.
#[derive(Default)]
pub(crate) struct Sites(Vec<Site>);

impl Sites {
    /// 0 is success, and 1 is a failure of the routine that calls a region.
    const FIRST: usize = 2;

    /// Returns the number of the site.
    pub fn add(&mut self, site: Site) -> usize {
        self.0.push(site);
        self.0.len() - 1 + Self::FIRST
    }

    /// Adds an op that calls a region, and returns what turns its routine's result into the number
    /// of a site.
    pub fn add_region(&mut self, loc: &Loc, region: Self) -> usize {
        let own = self.add(Site { loc: loc.clone(), check: None });
        self.0.extend(region.0);
        own - 1
    }

    #[cold]
    pub fn explain(&self, Failure { site, error, details }: Failure) -> RunError {
        let site = site.checked_sub(Self::FIRST).and_then(|index| self.0.get(index));
        let error = match site.and_then(|site| site.check.as_ref()) {
            Some((message, elements)) => {
                let values =
                    elements.iter().zip(details).map(|(element, bits)| element.decode(bits));
                RunError::Failed(format_message(message, values))
            }
            None => error.expect("a routine that fails says why"),
        };
        error.map_message(|message| {
            site.map_or(message.to_owned(), |site| site.loc.describe(message))
        })
    }
}
