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
use tenon_runtime::exec::{ContextPool, Operation, PackedWeights};
use tenon_runtime::pages;

/// What a model's first compilation may pack beyond the weights that it stores, for the broadcasts
/// that it makes.
const FIRST_BUDGET: usize = MAX_SPLAT_BYTES;
/// The same for each later one, whose sizes a request has chosen.
const LATER_BUDGET: usize = 4 << 20;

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
    packings: WeakSet<Packing>,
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

struct Packing {
    weights: Weights,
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
    packings: Vec<Arc<Packing>>,
    copies: Vec<Arc<AlignedCopy>>,
}

impl Holdings {
    /// Packs weights once, however many products and compilations read them. Without a result, each
    /// run reads the constant as it reads any operand, within its own memory limit.
    pub fn pack(&mut self, weights: Weights) -> Option<PackedWeights> {
        let hash = FxBuildHasher.hash_one(&weights);
        let packing = match self.shared.packings.find(hash, |packing| packing.weights == weights) {
            Some(packing) => packing,
            None => {
                self.afford(&weights)?;
                let Weights { operation, constant, offset, shape, strides, zero_point } = &weights;
                let bytes = constant.try_bytes()?;
                let packed = operation.pack(bytes, *offset, shape, strides, *zero_point)?;
                pages::set_aside(bytes);
                let packing = Arc::new(Packing { weights, packed });
                self.shared.packings.insert(hash, &packing);
                packing
            }
        };
        Some(self.packings.push_mut(packing).packed.clone())
    }

    /// Takes a view that is no weight of the model out of the budget, if it fits.
    fn afford(&mut self, weights: &Weights) -> Option<()> {
        let count = weights
            .shape
            .iter()
            .try_fold(1_usize, |count, &extent| count.checked_mul(extent as usize))?;
        let stored = weights.constant.len();
        let is_weight = count == stored || (count < stored && self.packs_parts);
        if !is_weight {
            self.budget =
                self.budget.checked_sub(count.checked_mul(weights.constant.element().size())?)?;
        }
        Some(())
    }

    /// The address of an aligned copy of a constant, unless there is no memory for one.
    pub fn aligned_copy(&mut self, constant: &Dense) -> Option<*const u8> {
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
        Some(self.copies.push_mut(copy).bytes.as_ptr())
    }
}
