//! Folds weights once for all the compilations of a model.
//!
//! Each compilation starts from the source, and so asks for the same folds of the same weights. The
//! result of a fold therefore keeps its [`Recipe`], and the largest constant in that recipe keeps a
//! weak reference to the result. The next compilation finds it there, for as long as any
//! compilation holds it or something that was folded from it.
//!
//! A recipe does not keep the bytes of the folds that it reads. In `cast(weights) * scale`, the
//! cast is freed, and a later compilation gets a [`Dense`] that stands for it, and then the
//! product, without computing either. The cast is computed again only if something does read it.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rustc_hash::FxBuildHasher;

use super::{Contents, Dense, Shape};
use crate::weak_set::lock_briefly;
use crate::{ElementType, Op};

/// Computes an op of one result on constants; `None` if it would fail, or if there is no memory for
/// it.
pub type Evaluator = fn(&Op, &[Dense]) -> Option<Dense>;

/// Folds of constants that are all smaller are not worth sharing.
const LEAST_SHARED_BYTES: usize = 1 << 10;
/// The most steps behind a shared fold, those behind its operands included. It bounds the time to
/// compute one again, and the depth of every recursion here.
const MAX_STEPS: usize = 256;

/// How a constant is computed from others.
#[derive(Hash)]
pub(crate) enum Recipe {
    Constant(Dense),
    Reshape(Box<Recipe>, Shape),
    Apply(Op, Vec<Recipe>),
}

/// Where the result of a shared fold comes from.
pub(super) struct Derivation {
    recipe: Recipe,
    evaluator: Evaluator,
    steps: usize,
    /// Those of the result.
    element: ElementType,
    shape: Shape,
}

impl Derivation {
    pub(super) fn recompute(&self) -> Option<Bytes> {
        self.recipe.compute(self.evaluator)?.try_bytes().cloned()
    }
}

impl Recipe {
    /// The result, if an earlier fold has made it and something still depends on that.
    pub(crate) fn find(&self) -> Option<Dense> {
        let has_this_recipe = |made: &Contents| {
            made.derivation.as_ref().is_some_and(|from| from.recipe.is_same_as(self))
        };
        let contents =
            self.anchor()?.contents.folds.find(FxBuildHasher.hash_one(self), has_this_recipe)?;
        let Derivation { element, shape, .. } =
            contents.derivation.as_deref().expect("it was found by its derivation");
        let bytes = contents.resident().map_or_else(OnceLock::new, OnceLock::from);
        Some(Dense { element: *element, shape: shape.clone(), bytes, contents })
    }

    /// Computes the result, and leaves it for [`Self::find`].
    pub(crate) fn fold(mut self, evaluator: Evaluator) -> Option<Dense> {
        let result = self.compute(evaluator)?;
        let steps = self.steps();
        // Strings that were computed again would have other handles.
        let may_be_shared = steps <= MAX_STEPS && result.element() != ElementType::Str;
        let Some(anchor) = self.anchor().filter(|_| may_be_shared) else {
            return Some(result);
        };
        let anchor = anchor.contents.clone();
        let hash = FxBuildHasher.hash_one(&self);
        self.let_go_of_folds();
        let bytes = result.try_bytes()?.clone();
        let Dense { element, shape, .. } = result;
        let derivation =
            Derivation { recipe: self, evaluator, steps, element, shape: shape.clone() };
        let shared = Dense::from_parts(element, shape, bytes, Some(Box::new(derivation)));
        // Every compilation asks this, and none should have to compute the bytes again for it.
        shared.uniform();
        anchor.folds.insert(hash, &shared.contents);
        Some(shared)
    }

    /// Whether a result of so many elements is a new form of a whole weight, which has at most one
    /// other so far. However many compilations there are, such folds add no more than a few copies
    /// of the weights.
    pub(crate) fn converts_a_weight(&self, count: usize) -> bool {
        self.anchor()
            .is_some_and(|weight| weight.len() == count && weight.contents.folds.has_at_most(1))
    }

    fn compute(&self, evaluator: Evaluator) -> Option<Dense> {
        match self {
            Self::Constant(constant) => {
                // The bytes are had through a clone, so that the recipe does not keep them.
                let constant = constant.clone();
                constant.try_bytes()?;
                Some(constant)
            }
            Self::Reshape(operand, shape) => operand.compute(evaluator)?.reshaped(shape).ok(),
            Self::Apply(op, operands) => {
                let operands: Option<Vec<_>> =
                    operands.iter().map(|operand| operand.compute(evaluator)).collect();
                evaluator(op, &operands?)
            }
        }
    }

    /// Two different folds count as different operands, since to compare their bytes might be to
    /// compute them again.
    fn is_same_as(&self, other: &Self) -> bool {
        let is_same_step = match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => {
                let are_stored = a.contents.derivation.is_none() && b.contents.derivation.is_none();
                (are_stored || Arc::ptr_eq(&a.contents, &b.contents)) && a == b
            }
            (Self::Reshape(_, a), Self::Reshape(_, b)) => a == b,
            (Self::Apply(a, a_operands), Self::Apply(b, b_operands)) => {
                a == b && a_operands.len() == b_operands.len()
            }
            _ => false,
        };
        is_same_step && self.operands().iter().zip(other.operands()).all(|(a, b)| a.is_same_as(b))
    }

    fn operands(&self) -> &[Self] {
        match self {
            Self::Constant(_) => &[],
            Self::Reshape(operand, _) => std::slice::from_ref(operand),
            Self::Apply(_, operands) => operands,
        }
    }

    /// The constant that knows of this fold, if it is shared.
    fn anchor(&self) -> Option<&Dense> {
        match self {
            Self::Constant(constant) => {
                (constant.contents.len >= LEAST_SHARED_BYTES).then_some(constant)
            }
            _ => self
                .operands()
                .iter()
                .filter_map(Self::anchor)
                .max_by_key(|constant| constant.contents.len),
        }
    }

    fn steps(&self) -> usize {
        match self {
            Self::Constant(constant) => {
                constant.contents.derivation.as_ref().map_or(0, |from| from.steps)
            }
            _ => 1 + self.operands().iter().map(Self::steps).sum::<usize>(),
        }
    }

    fn let_go_of_folds(&mut self) {
        match self {
            Self::Constant(constant) if constant.contents.derivation.is_some() => {
                constant.bytes = OnceLock::new()
            }
            Self::Constant(_) => {}
            Self::Reshape(operand, _) => operand.let_go_of_folds(),
            Self::Apply(_, operands) => {
                for operand in operands {
                    operand.let_go_of_folds();
                }
            }
        }
    }
}

impl Contents {
    /// The bytes, if some [`Dense`] holds them.
    fn resident(&self) -> Option<Arc<Bytes>> {
        lock_briefly(&self.resident)?.upgrade()
    }

    /// The bytes, which are computed again if nothing holds them. `None` if there is no memory for
    /// that.
    pub(super) fn recover(&self) -> Option<Arc<Bytes>> {
        if let Some(bytes) = self.resident() {
            return Some(bytes);
        }
        let bytes = Arc::new(
            self.derivation.as_ref().expect("only folds let go of their bytes").recompute()?,
        );
        if let Some(mut resident) = lock_briefly(&self.resident) {
            *resident = Arc::downgrade(&bytes);
        }
        Some(bytes)
    }
}
