//! All that one compilation makes besides machine code: its distinct functions, what they point to, and their sites.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use cranelift_codegen::ir;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tenon_ir::{Dense, ElementType, Isolated, Loc, Numerics, format_message};
use tenon_runtime::exec::{Contexts, Failure, Operation, PackedWeights, Pattern, Probes, Product};
use tenon_runtime::host::{RunError, aligned_bytes};
use tenon_runtime::pages;

pub(crate) struct NamedFunction {
    pub name: String,
    pub body: ir::Function,
}

/// What compiled code holds the addresses of.
#[derive(Default)]
pub(crate) struct Referents {
    /// Each constant's own bytes and those that code reads, by address, length and whether the two differ.
    constants: FxHashMap<(usize, usize, bool), [Bytes; 2]>,
    patterns: Vec<Arc<[Pattern]>>,
    products: Vec<Arc<Product>>,
    bodies: Vec<Isolated>,
    probes: Option<Arc<Probes>>,
}

/// A constant right operand of a product, as that reads it.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Weights {
    pub operation: Operation,
    pub constant: Dense,
    pub offset: i64,
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
    pub zero_point: i32,
}

type Packings = FxHashMap<Weights, Option<PackedWeights>>;

/// What the compilations of one function for different shapes share, so that each adds little but its code: their
/// working memory, and the weights that the first of them packed.
#[derive(Clone, Default)]
pub struct Family {
    pub(crate) contexts: Arc<Contexts>,
    packed: Arc<OnceLock<Packings>>,
}

impl std::fmt::Debug for Family {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Family").finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(crate) struct Program {
    family: Family,
    numerics: Numerics,
    functions: Vec<NamedFunction>,
    functions_by_hash: FxHashMap<u64, usize>,
    pattern_addresses: FxHashMap<Arc<[Pattern]>, usize>,
    packed: Packings,
    referents: Referents,
}

impl Program {
    pub fn new(family: Family, probes: Option<Arc<Probes>>, numerics: Numerics) -> Self {
        Self { family, numerics, referents: Referents { probes, ..Referents::default() }, ..Self::default() }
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
        self.functions.push(NamedFunction { name: format!("tenon.{}.{plain}", self.functions.len()), body });
        self.functions.len() - 1
    }

    /// Where code finds a constant, which is copied if it `must_align` and is not aligned.
    pub fn constant_address(&mut self, constant: &Dense, must_align: bool) -> usize {
        let bytes = constant.bytes();
        let is_copied = must_align && !bytes.as_ptr().addr().is_multiple_of(align_of::<u128>());
        let keep = || {
            let kept =
                if is_copied { aligned_bytes(bytemuck::pod_collect_to_vec::<u8, u128>(bytes)) } else { bytes.clone() };
            [bytes.clone(), kept]
        };
        let key = (bytes.as_ptr().addr(), bytes.len(), is_copied);
        self.referents.constants.entry(key).or_insert_with(keep)[1].as_ptr().expose_provenance()
    }

    pub fn patterns_address(&mut self, patterns: Arc<[Pattern]>) -> usize {
        *self.pattern_addresses.entry(patterns).or_insert_with_key(|patterns| {
            self.referents.patterns.push(patterns.clone());
            patterns.as_ptr().expose_provenance()
        })
    }

    pub fn product_address(&mut self, product: Product) -> usize {
        Arc::as_ptr(self.referents.products.push_mut(product.into())).expose_provenance()
    }

    /// What identifies a `core.dispatch` to the dispatcher.
    pub fn dispatch_site(&mut self, body: &Isolated) -> usize {
        self.referents.bodies.push_mut(body.clone()).id()
    }

    /// Packs weights once, however many products read them.
    pub fn pack(&mut self, weights: Weights) -> Option<PackedWeights> {
        if let Some(shared) = self.family.packed.get().and_then(|packed| packed.get(&weights)) {
            return shared.clone();
        }
        let pack = |Weights { operation, constant, offset, shape, strides, zero_point }: &Weights| {
            let packed = operation.pack(constant.bytes(), *offset, shape, strides, *zero_point);
            pages::set_aside(constant.bytes());
            packed
        };
        self.packed.entry(weights).or_insert_with_key(pack).clone()
    }

    pub fn finish(self) -> (Vec<NamedFunction>, Referents) {
        self.family.packed.get_or_init(|| self.packed);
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

/// The sites of one function, with those of its outlined regions. Their numbers are relative to the function, so that
/// equal regions at different locations are equal code.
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

    /// Adds an op that calls a region, and returns what turns its routine's result into the number of a site.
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
                let values = elements.iter().zip(details).map(|(element, bits)| element.decode(bits));
                RunError::Failed(format_message(message, values))
            }
            None => error.expect("a routine that fails says why"),
        };
        error.map_message(|message| site.map_or(message.to_owned(), |site| site.loc.describe(message)))
    }
}
