//! What the lowerings show of source ops: which have no effect, and which results are values that
//! were there already.
//!
//! The module is lowered into scratch builders, from its public functions and through their calls.
//! An op in a loop or in a shared function is lowered several times, and a fact is kept only if it
//! held each time. An op that is never reached, or that cannot be lowered, has no facts.

mod inspection;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{Func, Level, OpId, Region, Value};

use crate::Context;
use crate::fingerprint::Fingerprint;
use crate::rewrite::Pattern;

/// The facts about the source ops of one function.
#[derive(Default)]
pub(crate) struct SourceFacts {
    ops: FxHashMap<OpId, OpFacts>,
    /// The regions whose declared result types are part of the meaning of the op that holds them.
    regions_with_binding_types: FxHashSet<Region>,
}

#[derive(Default)]
struct OpFacts {
    /// Its lowering cannot fail a check, loop for ever or run unknown code.
    is_harmless: bool,
    /// For each result, the earlier values that it equals, nearest first.
    equals: Vec<Vec<Value>>,
}

/// The facts of the functions that a pass has yet to visit, and what each was when they were found.
#[derive(Default)]
struct Pending(FxHashMap<Arc<str>, (Fingerprint, SourceFacts)>);

impl SourceFacts {
    /// The facts of the function that a function pass runs on. `patterns` help to show that a
    /// result is nothing new, as in a product with ones.
    pub(crate) fn of(func: &Func, patterns: &[Pattern], context: &mut Context<'_>) -> Self {
        if func.level() > Level::Source || context.is_deferred() {
            return Self::default();
        }
        // One walk serves all the functions that no other pass has changed by their turn.
        let known = context.analysis::<Pending>().0.remove(func.name());
        if let Some((fingerprint, facts)) = known
            && fingerprint == Fingerprint::of(func)
        {
            return facts;
        }

        let mut module = context.surroundings().clone();
        module.insert(func.clone());
        let mut found = inspection::inspect(&module, context.dialects(), patterns);
        let own = found.remove(func.name()).unwrap_or_default();
        let pending = context.analysis::<Pending>();
        for other in module.funcs().filter(|other| other.name() != func.name()) {
            let facts = found.remove(other.name()).unwrap_or_default();
            pending.0.insert(other.name().clone(), (Fingerprint::of(other), facts));
        }
        own
    }

    /// Whether a source op may go once its results are unused.
    pub(crate) fn is_harmless(&self, id: OpId) -> bool {
        self.ops.get(&id).is_some_and(|facts| facts.is_harmless)
    }

    /// The values that one result of a harmless op always equals. Each is defined before the op.
    pub(crate) fn equals(&self, id: OpId, result: usize) -> &[Value] {
        match self.ops.get(&id) {
            Some(facts) if facts.is_harmless => &facts.equals[result],
            _ => &[],
        }
    }

    /// Whether the values that a region yields must keep their declared types.
    pub(crate) fn has_binding_types(&self, region: Region) -> bool {
        self.regions_with_binding_types.contains(&region)
    }

    /// Keeps of an op's facts only what holds for one more of its lowerings too.
    fn meet(&mut self, id: OpId, new: OpFacts) {
        let Some(known) = self.ops.get_mut(&id) else {
            self.ops.insert(id, new);
            return;
        };
        known.is_harmless &= new.is_harmless;
        for (known, new) in known.equals.iter_mut().zip(&new.equals) {
            known.retain(|value| new.contains(value));
        }
    }
}
