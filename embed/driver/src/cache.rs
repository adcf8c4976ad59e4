//! A bounded cache of compilations that any number of threads share.
//!
//! A slot is reference counted, so code that is running outlives its eviction. Nothing is compiled
//! under the lock.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;
use tenon_runtime::process::PerProcess;

use crate::key::Key;

/// How many keys that have no slot yet are remembered.
const MAX_CANDIDATES: usize = 1024;
/// The recurrences that earn a slot stop doubling after this many evictions.
const MAX_DOUBLINGS: u32 = 20;

/// Filled once, by whichever thread comes first; the others wait for it or go on without.
pub(crate) struct Slot<T> {
    pub(crate) value: OnceLock<T>,
    /// Whether some thread has set out to fill it.
    pub(crate) is_claimed: AtomicBool,
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), is_claimed: AtomicBool::new(false) }
    }
}

pub(crate) struct Cache<T> {
    capacity: usize,
    state: PerProcess<Mutex<State<T>>>,
}

struct State<T> {
    /// Each slot, and the time of its last use.
    slots: FxHashMap<Key, (Arc<Slot<T>>, u64)>,
    /// How often each key without a slot has been asked for.
    candidates: FxHashMap<Key, u64>,
    clock: u64,
    evictions: u32,
}

impl<T> Cache<T> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, state: PerProcess::default() }
    }

    /// The slot of a key. If the cache is full, a new one takes the place of the one used least
    /// recently.
    pub(crate) fn slot(&self, key: &Key) -> Arc<Slot<T>> {
        self.slot_within(key, self.capacity)
    }

    /// As [`Self::slot`], but the cache counts as full unless it is empty.
    pub(crate) fn slot_without_growing(&self, key: &Key) -> Arc<Slot<T>> {
        self.slot_within(key, 1)
    }

    /// As [`Self::slot`], once the key has been asked for `recurrences` times.
    ///
    /// That number doubles with each eviction, so that more keys than fit are not compiled over and
    /// over.
    pub(crate) fn slot_if_recurring(&self, key: &Key, recurrences: u64) -> Option<Arc<Slot<T>>> {
        let mut state = self.lock();
        if let Some(slot) = state.touch(key) {
            return Some(slot);
        }
        if state.candidates.len() >= MAX_CANDIDATES {
            state.candidates.clear();
        }
        let needed = recurrences << state.evictions.min(MAX_DOUBLINGS);
        let seen = state.candidates.entry(key.clone()).or_default();
        *seen += 1;
        (*seen >= needed).then(|| state.insert(key, self.capacity))
    }

    fn slot_within(&self, key: &Key, capacity: usize) -> Arc<Slot<T>> {
        let mut state = self.lock();
        state.touch(key).unwrap_or_else(|| state.insert(key, capacity))
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        let inherit = |parent: &Mutex<State<T>>| match parent.try_lock() {
            Ok(parent) => Mutex::new(parent.for_child()),
            // The fork caught a thread in the middle of an edit.
            Err(_) => Mutex::default(),
        };
        self.state.get_or_inherit(inherit).lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Default for State<T> {
    fn default() -> Self {
        Self {
            slots: FxHashMap::default(),
            candidates: FxHashMap::default(),
            clock: 0,
            evictions: 0,
        }
    }
}

impl<T> State<T> {
    fn touch(&mut self, key: &Key) -> Option<Arc<Slot<T>>> {
        self.clock += 1;
        let (slot, used) = self.slots.get_mut(key)?;
        *used = self.clock;
        Some(slot.clone())
    }

    fn insert(&mut self, key: &Key, capacity: usize) -> Arc<Slot<T>> {
        if self.slots.len() >= capacity {
            let oldest = self.slots.values().map(|&(_, used)| used).min();
            self.slots.retain(|_, &mut (_, used)| Some(used) != oldest);
            self.evictions = self.evictions.saturating_add(1);
        }
        self.candidates.remove(key);
        let slot = Arc::<Slot<T>>::default();
        self.slots.insert(key.clone(), (slot.clone(), self.clock));
        slot
    }

    /// What the child of a fork starts with. The threads that were filling slots are gone, so those
    /// start afresh.
    fn for_child(&self) -> Self {
        let mut slots = self.slots.clone();
        for (slot, _) in slots.values_mut() {
            if slot.value.get().is_none() {
                *slot = Arc::default();
            }
        }
        Self { slots, candidates: self.candidates.clone(), ..*self }
    }
}

#[cfg(test)]
mod tests {
    use tenon_ir::DispatchKey;
    use tenon_runtime::host::Tensor;

    use super::*;

    fn key(number: i32) -> Key {
        let mut key = Key::default();
        key.push_value(&Tensor::scalar(number).into(), DispatchKey::Value);
        key
    }

    #[test]
    fn the_slot_used_least_recently_goes_but_lives_while_it_is_held() {
        let cache = Cache::new(2);
        cache.slot(&key(1)).value.get_or_init(|| "one");
        let held = cache.slot(&key(2));
        held.value.get_or_init(|| "two");
        cache.slot(&key(1));
        cache.slot(&key(3));
        assert_eq!(cache.slot(&key(1)).value.get(), Some(&"one"));
        assert_eq!(cache.slot(&key(2)).value.get(), None);
        assert_eq!(held.value.get(), Some(&"two"));
    }

    #[test]
    fn a_cache_that_may_not_grow_replaces_one_slot() {
        let cache = Cache::<()>::new(8);
        cache.slot_without_growing(&key(1));
        cache.slot(&key(2));
        cache.slot_without_growing(&key(3));
        assert_eq!(cache.lock().slots.len(), 2);
    }

    #[test]
    fn each_eviction_doubles_the_recurrences_that_earn_a_slot() {
        let cache = Cache::<()>::new(1);
        let asks = |number| (1..).find(|_| cache.slot_if_recurring(&key(number), 3).is_some());
        assert_eq!([asks(1), asks(1), asks(2), asks(3)], [Some(3), Some(1), Some(3), Some(6)]);
    }
}
