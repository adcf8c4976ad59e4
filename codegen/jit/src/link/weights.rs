//! Packed weights, aligned copies of constants, indexed keys and compiled regular expressions, each
//! of which exists once in a model.
//!
//! A compilation owns those that it uses, and the others find them through weak references. So each
//! is freed with the last compilation that needs it.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use rustc_hash::FxBuildHasher;
use tenon_ir::limits::MAX_SPLAT_BYTES;
use tenon_ir::{Dense, ElementType, StringOp, WeakSet};
use tenon_runtime::exec::StringCall;
use tenon_runtime::kernels::{Origin, PackedWeights, Packing};
use tenon_runtime::pages;
use tenon_runtime::target::CACHE_LINE;

use crate::externals::Constant;

/// What loading a model may pack beyond the weights that it stores, for the broadcasts that it
/// makes.
const LOAD_BUDGET: usize = MAX_SPLAT_BYTES;
/// The same for a compilation whose sizes a request has chosen.
const REQUEST_BUDGET: usize = 4 << 20;
/// A larger constant is not copied just to be read faster, since weights are to exist once.
const MAX_OPTIONAL_COPY_BYTES: usize = 1 << 20;

/// What all the compilations of a model have made of its constants.
#[derive(Default)]
pub(super) struct WeightCache {
    packed: WeakSet<PackedConstant>,
    aligned: WeakSet<AlignedConstant>,
    prepared: WeakSet<PreparedOp>,
}

struct PreparedOp {
    op: StringOp,
    keys: Option<Dense>,
    call: StringCall,
}

struct PackedConstant {
    constant: Constant,
    packing: Packing,
    weights: PackedWeights,
    /// How many of its parts the compilation cache has.
    saved_parts: AtomicUsize,
}

impl PackedConstant {
    /// Takes the weights from the compilation cache, or else packs them.
    fn new(
        constant: &Constant,
        packing: Packing,
        make: &dyn Fn(Origin) -> Option<PackedWeights>,
    ) -> Option<Self> {
        let saved = constant.entry().and_then(|entry| entry.child(&packing).parts());
        let weights = match &saved {
            Some(parts) => make(Origin::Parts(parts))?,
            None => {
                let value = constant.value()?;
                let bytes = value.try_bytes()?;
                let weights = make(Origin::Constant(bytes))?;
                pages::set_aside(bytes);
                weights
            }
        };
        let saved_parts = saved.map_or(0, |parts| parts.len()).into();
        Some(Self { constant: constant.clone(), packing, weights, saved_parts })
    }
}

struct AlignedConstant {
    constant: Dense,
    copy: Bytes,
}

/// Why a function is being compiled, which decides how much it may pack.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Load,
    /// A request has reached the body of a `core.dispatch` for the first time.
    FirstDispatch,
    /// The same function has been compiled before, for other sizes.
    Recompilation,
}

/// One compilation's share of a [`WeightCache`]. Several threads may add to it.
pub(super) struct Weights {
    cache: Arc<WeightCache>,
    occasion: Occasion,
    owned: Mutex<Owned>,
}

struct Owned {
    /// The bytes that may still be packed for views that are no weights of the model.
    budget: usize,
    packed: Vec<Arc<PackedConstant>>,
    aligned: Vec<Arc<AlignedConstant>>,
    prepared: Vec<Arc<PreparedOp>>,
}

impl Weights {
    pub fn new(cache: Arc<WeightCache>, occasion: Occasion) -> Self {
        let budget = if occasion == Occasion::Load { LOAD_BUDGET } else { REQUEST_BUDGET };
        let owned = Owned { budget, packed: Vec::new(), aligned: Vec::new(), prepared: Vec::new() };
        Self { cache, occasion, owned: Mutex::new(owned) }
    }

    /// Packs a view of a constant, unless that has been done before. Without a result, each run
    /// reads the constant as it reads any operand, within its own memory limit.
    pub fn pack(
        &self,
        constant: &Constant,
        packing: Packing,
        make: &dyn Fn(Origin) -> Option<PackedWeights>,
    ) -> Option<PackedWeights> {
        let hash = FxBuildHasher.hash_one((constant, &packing));
        let is_equal =
            |found: &PackedConstant| found.packing == packing && found.constant == *constant;
        let entry = match self.cache.packed.find(hash, is_equal) {
            Some(entry) => entry,
            None => {
                if !self.pay_for(constant, packing.element_count()?) {
                    return None;
                }
                let entry = Arc::new(PackedConstant::new(constant, packing, make)?);
                self.cache.packed.insert(hash, &entry);
                entry
            }
        };
        let weights = entry.weights.clone();
        self.owned().packed.push(entry);
        Some(weights)
    }

    /// Writes the packed weights to the compilation cache, if there is one and it lacks any part of
    /// them. That includes what the plans of earlier runs have derived.
    pub fn save_packed(&self) {
        for packed in &self.owned().packed {
            let Some(entry) = packed.constant.entry() else {
                continue;
            };
            let parts = packed.weights.parts();
            if packed.saved_parts.fetch_max(parts.len(), Ordering::Relaxed) < parts.len() {
                let parts: Vec<&[u8]> = parts.iter().map(AsRef::as_ref).collect();
                entry.child(&packed.packing).put_parts(&parts);
            }
        }
    }

    /// The kernel of an op on strings, which is prepared unless that has been done before.
    pub fn string_call(&self, op: &StringOp, keys: Option<&Dense>) -> Result<StringCall, String> {
        let hash = FxBuildHasher.hash_one((op, keys));
        let is_equal = |found: &PreparedOp| found.op == *op && found.keys.as_ref() == keys;
        let entry = match self.cache.prepared.find(hash, is_equal) {
            Some(entry) => entry,
            None => {
                let call = StringCall(tenon_strings::prepare(op, keys)?);
                let entry = Arc::new(PreparedOp { op: op.clone(), keys: keys.cloned(), call });
                self.cache.prepared.insert(hash, &entry);
                entry
            }
        };
        let call = entry.call.clone();
        self.owned().prepared.push(entry);
        Ok(call)
    }

    /// Whether a view of `count` elements of a constant is a weight of the model, and so is packed
    /// whatever the budget.
    pub fn is_weight(&self, constant: &Constant, count: usize) -> bool {
        // A part that the first compilation did not pack is one that a request has chosen.
        let is_fixed_part = count < constant.len() && self.occasion != Occasion::Recompilation;
        count == constant.len() || is_fixed_part
    }

    /// The bytes of a constant, or an aligned copy where that is needed or cheap. `None` for want
    /// of memory.
    pub fn bytes_to_read(&self, constant: &Dense, needs_alignment: bool) -> Option<Bytes> {
        let bytes = constant.try_bytes()?;
        let alignment = match bytes.len() {
            ..CACHE_LINE => align_of::<u128>(),
            // A wide vector that straddles two lines takes two loads.
            CACHE_LINE..=MAX_OPTIONAL_COPY_BYTES => CACHE_LINE,
            _ if needs_alignment => align_of::<u128>(),
            _ => 1,
        };
        if bytes.as_ptr().addr().is_multiple_of(alignment) {
            return Some(bytes.clone());
        }

        let hash = FxBuildHasher.hash_one(constant);
        // Equal strings may have different handles.
        let is_copy = |found: &AlignedConstant| match constant.element() {
            ElementType::Str => found.copy == *bytes,
            _ => found.constant == *constant,
        };
        let entry = match self.cache.aligned.find(hash, is_copy) {
            Some(entry) => entry,
            None => {
                let copy = pages::aligned_copy(bytes)?;
                pages::set_aside(bytes);
                let entry = Arc::new(AlignedConstant { constant: constant.clone(), copy });
                self.cache.aligned.insert(hash, &entry);
                entry
            }
        };
        let copy = entry.copy.clone();
        self.owned().aligned.push(entry);
        Some(copy)
    }

    /// Whether a view may be packed. One that is no weight is taken out of the budget.
    fn pay_for(&self, constant: &Constant, count: usize) -> bool {
        if self.is_weight(constant, count) {
            return true;
        }
        let bytes = count.saturating_mul(constant.element().size());
        let mut owned = self.owned();
        let fits = bytes <= owned.budget;
        if fits {
            owned.budget -= bytes;
        }
        fits
    }

    fn owned(&self) -> MutexGuard<'_, Owned> {
        self.owned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
