//! What the compilations of one model share, so that each adds little but its code.
//!
//! A compilation owns the packed weights and the aligned constants that it uses, and the others
//! find them through weak references. So each exists once, and is freed with the last compilation
//! that needs it.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use rustc_hash::FxBuildHasher;
use tenon_ir::limits::MAX_SPLAT_BYTES;
use tenon_ir::{Dense, WeakSet};
use tenon_runtime::exec::{ContextPool, LibraryCall};
use tenon_runtime::kernels::{self, Constants, Description, PackedWeights, Packing};
use tenon_runtime::pages;

/// What a model's first compilation may pack beyond the weights that it stores, for the broadcasts
/// that it makes.
const FIRST_BUDGET: usize = MAX_SPLAT_BYTES;
/// The same for each later one, whose sizes a request has chosen.
const LATER_BUDGET: usize = 4 << 20;
/// A constant of up to this many bytes may be read from the cache, where alignment matters, and is
/// cheap to copy.
pub(crate) const ALWAYS_ALIGNED: usize = 1 << 20;

/// The compilations of one function: they share their working memory, and with the rest of the
/// model their weights.
#[derive(Clone, Default)]
pub struct Family {
    pub(crate) contexts: Arc<ContextPool>,
    shared: Arc<Shared>,
    is_dispatched: bool,
    /// Whether the family's first compilation has begun.
    is_started: Arc<AtomicBool>,
}

#[derive(Default)]
struct Shared {
    packings: WeakSet<PackedConstant>,
    copies: WeakSet<AlignedCopy>,
}

impl Family {
    /// The family of the body of a `core.dispatch` in this function.
    #[must_use]
    pub fn for_dispatch(&self) -> Self {
        Self { shared: self.shared.clone(), is_dispatched: true, ..Self::default() }
    }

    /// Starts a compilation.
    pub(crate) fn begin(&self) -> Holdings {
        let is_first = !self.is_started.swap(true, Ordering::Relaxed);
        Holdings {
            shared: self.shared.clone(),
            budget: if is_first && !self.is_dispatched { FIRST_BUDGET } else { LATER_BUDGET },
            packs_parts: is_first,
            packings: Vec::new(),
            copies: Vec::new(),
        }
    }
}

impl std::fmt::Debug for Family {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Family").finish_non_exhaustive()
    }
}

/// A `kernel.call` as data: all that linking it takes.
pub(crate) struct CallSite {
    pub description: Description,
    /// For each input, the constant that the description gives an offset into, if any.
    pub constants: Vec<Option<Dense>>,
}

struct PackedConstant {
    constant: Dense,
    packing: Packing,
    packed: PackedWeights,
}

struct AlignedCopy {
    constant: Dense,
    bytes: Bytes,
}

/// The shared things that one compilation keeps alive.
pub(crate) struct Holdings {
    shared: Arc<Shared>,
    /// The bytes that may still be packed for views whose size does not follow from the model's
    /// weights.
    budget: usize,
    /// Whether a part of a constant counts as a weight. It does not where the same code has been
    /// compiled before: a part that was not packed then is one that a request has chosen.
    packs_parts: bool,
    packings: Vec<Arc<PackedConstant>>,
    copies: Vec<Arc<AlignedCopy>>,
}

impl Holdings {
    /// Makes the packed weights and the plan of a call.
    pub fn link(&mut self, site: &CallSite) -> Result<LibraryCall, kernels::Error> {
        let mut constants = CallConstants { holdings: self, constants: &site.constants };
        LibraryCall::link(&site.description, &mut constants)
    }

    /// Packs weights once, however many calls and compilations read them. Without a result, each
    /// run reads the constant as it reads any operand, within its own memory limit.
    fn pack(
        &mut self,
        constant: &Dense,
        packing: Packing,
        pack: &dyn Fn(&[u8]) -> Option<PackedWeights>,
    ) -> Option<PackedWeights> {
        let hash = FxBuildHasher.hash_one((constant, &packing));
        let is_equal =
            |found: &PackedConstant| found.packing == packing && found.constant == *constant;
        let entry = match self.shared.packings.find(hash, is_equal) {
            Some(entry) => entry,
            None => {
                if !self.afford(constant, packing.element_count()?) {
                    return None;
                }
                let bytes = constant.try_bytes()?;
                let packed = pack(bytes)?;
                pages::set_aside(bytes);
                let entry =
                    Arc::new(PackedConstant { constant: constant.clone(), packing, packed });
                self.shared.packings.insert(hash, &entry);
                entry
            }
        };
        Some(self.packings.push_mut(entry).packed.clone())
    }

    /// Whether a view of `count` elements may be packed. One that is no weight of the model is
    /// taken out of the budget.
    fn afford(&mut self, constant: &Dense, count: usize) -> bool {
        let is_whole = count == constant.len();
        let is_part = count < constant.len();
        if is_whole || (is_part && self.packs_parts) {
            return true;
        }
        let bytes = count.saturating_mul(constant.element().size());
        let fits = bytes <= self.budget;
        if fits {
            self.budget -= bytes;
        }
        fits
    }

    /// An aligned copy of a constant, unless there is no memory for one.
    pub fn aligned_copy(&mut self, constant: &Dense) -> Option<&Bytes> {
        let hash = FxBuildHasher.hash_one(constant);
        let copy = match self.shared.copies.find(hash, |copy| copy.constant == *constant) {
            Some(copy) => copy,
            None => {
                let original = constant.try_bytes()?;
                let copy = Arc::new(AlignedCopy {
                    constant: constant.clone(),
                    bytes: pages::aligned_copy(original)?,
                });
                pages::set_aside(original);
                self.shared.copies.insert(hash, &copy);
                copy
            }
        };
        Some(&self.copies.push_mut(copy).bytes)
    }
}

/// The constants of the call that is being linked.
struct CallConstants<'a> {
    holdings: &'a mut Holdings,
    constants: &'a [Option<Dense>],
}

impl<'a> CallConstants<'a> {
    fn behind(&self, input: usize) -> &'a Dense {
        self.constants[input].as_ref().expect("the description says that it is a constant")
    }
}

impl Constants for CallConstants<'_> {
    fn packed(
        &mut self,
        input: usize,
        packing: Packing,
        pack: &dyn Fn(&[u8]) -> Option<PackedWeights>,
    ) -> Option<PackedWeights> {
        self.holdings.pack(self.behind(input), packing, pack)
    }

    fn unpacked(&mut self, input: usize) -> Option<Bytes> {
        let constant = self.behind(input);
        let bytes = constant.try_bytes()?;
        let is_aligned = bytes.as_ptr().addr().is_multiple_of(align_of::<u128>());
        if is_aligned || bytes.len() > ALWAYS_ALIGNED {
            Some(bytes.clone())
        } else {
            self.holdings.aligned_copy(constant).cloned()
        }
    }
}
