//! The compilations that one `core.dispatch` has called for, and the choice among them.

use std::sync::Arc;

use tenon_cache::Entry;
use tenon_ir::limits::MAX_NESTING;
use tenon_ir::{DispatchKey, Func, Isolated, Module};
use tenon_passes::Known;
use tenon_runtime::host::{Controls, Reservation, RunError, Value};

use super::{Environment, Outcome, Variant};
use crate::cache::{Cache, Slot};
use crate::error::Error;
use crate::key::{Key, known};
use crate::specialization::extract;

/// How many compilations one `core.dispatch` keeps.
const VARIANTS_PER_SITE: usize = 64;
/// Each compilation has sites of its own, so nesting would multiply that. Beyond this many in a
/// model, no cache grows.
const VARIANTS_PER_MODEL: usize = 1024;
/// A key that holds more bytes of elements than this is large: it counts as the run's memory, and a
/// site keeps one.
const LARGE_KEY_BYTES: usize = 4 << 10;
/// The elements are held as the key that is looked up, as the key that is kept, and as a constant.
const COPIES_OF_A_KEY: usize = 3;

pub(super) struct Site {
    /// Has the functions that the body calls.
    library: Arc<Module>,
    keys: Arc<[DispatchKey]>,
    body: Isolated,
    environment: Environment,
    /// Its place in the compilation cache.
    cache_entry: Option<Entry>,
    variants: Cache<Outcome>,
    large_variant: Cache<Outcome>,
}

/// A compilation that has ended, and stays alive even if it is evicted.
pub(super) struct Selected(Arc<Slot<Outcome>>);

impl Selected {
    pub(super) fn variant(&self) -> Result<&Variant, RunError> {
        let outcome = self.0.value.get().expect("a selected slot is full");
        outcome.as_ref().map_err(Error::during_dispatch)
    }
}

impl Site {
    pub(super) fn new(
        library: Arc<Module>,
        keys: Arc<[DispatchKey]>,
        body: Isolated,
        environment: Environment,
    ) -> Self {
        Self {
            library,
            keys,
            body,
            environment,
            cache_entry: None,
            variants: Cache::new(VARIANTS_PER_SITE),
            large_variant: Cache::new(1),
        }
    }

    pub(super) fn keep_compilations_under(&mut self, entry: Entry) {
        self.cache_entry = Some(entry);
    }

    pub(super) fn keys(&self) -> &[DispatchKey] {
        &self.keys
    }

    pub(super) fn body_with_callees(&self) -> Module {
        extract(&self.library, Func::clone(&self.body))
    }

    /// The body as compiled for these arguments, in a run that holds `memory_held` bytes.
    pub(super) fn select(
        &self,
        arguments: &[Value],
        controls: &Controls,
        memory_held: usize,
    ) -> Result<Selected, RunError> {
        let key_bytes = self.key_bytes(arguments);
        let is_large = key_bytes > LARGE_KEY_BYTES;
        let _reservation = if is_large {
            let needed = key_bytes.saturating_mul(COPIES_OF_A_KEY);
            let explain = |cause: &str| {
                format!("the values that decide the program's structure are too large: {cause}")
            };
            controls.admit(memory_held, needed).map_err(|error| error.map_message(explain))?;
            Some(Reservation::new(needed)?)
        } else {
            None
        };

        let mut key = Key::default();
        for (value, &level) in arguments.iter().zip(&*self.keys) {
            key.push_value(value, level);
        }
        let slot = if is_large {
            self.large_variant.slot(&key)
        } else if self.environment.variant_count() >= VARIANTS_PER_MODEL {
            self.variants.slot_without_growing(&key)
        } else {
            self.variants.slot(&key)
        };
        // A large key is a request's data rather than a setting, and is not written to disk.
        let cache_entry = self.cache_entry.as_ref().filter(|_| !is_large);
        let job = || self.job(arguments, cache_entry.map(|entry| entry.child(&key)));
        self.environment.scheduler.obtain(&slot, controls, job)?;
        Ok(Selected(slot))
    }

    /// The size of the tensors whose elements are part of the key.
    fn key_bytes(&self, arguments: &[Value]) -> usize {
        let by_value =
            arguments.iter().zip(&*self.keys).filter(|&(_, &level)| level == DispatchKey::Value);
        by_value.filter_map(|(value, _)| value.as_tensor()).map(|tensor| tensor.bytes().len()).sum()
    }

    /// A compilation that borrows nothing, so that it may outlast the run.
    #[cold]
    fn job(
        &self,
        arguments: &[Value],
        cache_entry: Option<Entry>,
    ) -> impl FnOnce() -> Outcome + Send + use<> {
        let assumptions = self.assumptions(arguments);
        let library = self.library.clone();
        let body = self.body.clone();
        let environment = self.environment.clone();
        move || {
            let assumptions = assumptions?;
            let specialized =
                || Ok(extract(&library, tenon_passes::specialize(&body, &assumptions)));
            Variant::compile(specialized, cache_entry, &environment, &environment.threads)
        }
    }

    fn assumptions(&self, arguments: &[Value]) -> Result<Vec<Known>, Error> {
        if self.environment.depth > MAX_NESTING {
            return Err(Error::model(format!("dispatches nest more than {MAX_NESTING} deep")));
        }
        let declared = self.body.types(self.body.args(self.body.body()));
        declared
            .iter()
            .zip(arguments)
            .zip(&*self.keys)
            .map(|((ty, value), &key)| known(ty, value, key))
            .collect()
    }
}
