//! A bounded cache of compilations that any number of threads share.
//!
//! A slot is reference counted, so code that is running outlives its eviction. Nothing is compiled under the lock.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use crate::key::Key;

/// Filled once, by whichever thread comes first; the others wait for it or go on without.
pub type Slot<T> = Arc<OnceLock<T>>;

/// How many keys that have no slot yet are remembered.
const MAX_CANDIDATES: usize = 1024;

pub struct Cache<T> {
    capacity: usize,
    state: Mutex<State<T>>,
}

struct State<T> {
    /// Each slot, and the time of its last use.
    slots: FxHashMap<Key, (Slot<T>, u64)>,
    /// How often each key without a slot has been asked for.
    candidates: FxHashMap<Key, u64>,
    clock: u64,
    evictions: u32,
}

impl<T> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        let state = State { slots: FxHashMap::default(), candidates: FxHashMap::default(), clock: 0, evictions: 0 };
        Self { capacity, state: state.into() }
    }

    /// The slot of a key. A new one takes the place of the one used least recently.
    pub fn slot(&self, key: &Key) -> Slot<T> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.touch(key).unwrap_or_else(|| state.insert(key, self.capacity))
    }

    /// As [`Self::slot`], once the key has been asked for `recurrences` times.
    ///
    /// That number doubles with each eviction, so that more keys than fit are not compiled over and over.
    pub fn slot_if_recurring(&self, key: &Key, recurrences: u64) -> Option<Slot<T>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(slot) = state.touch(key) {
            return Some(slot);
        }
        if state.candidates.len() >= MAX_CANDIDATES {
            state.candidates.clear();
        }
        let needed = recurrences << state.evictions.min(20);
        let seen = state.candidates.entry(key.clone()).or_default();
        *seen += 1;
        (*seen >= needed).then(|| state.insert(key, self.capacity))
    }
}

impl<T> State<T> {
    fn touch(&mut self, key: &Key) -> Option<Slot<T>> {
        self.clock += 1;
        let (slot, used) = self.slots.get_mut(key)?;
        *used = self.clock;
        Some(slot.clone())
    }

    fn insert(&mut self, key: &Key, capacity: usize) -> Slot<T> {
        if self.slots.len() >= capacity {
            let oldest = self.slots.values().map(|&(_, used)| used).min();
            self.slots.retain(|_, &mut (_, used)| Some(used) != oldest);
            self.evictions = self.evictions.saturating_add(1);
        }
        self.candidates.remove(key);
        self.slots.entry(key.clone()).or_insert((Slot::default(), self.clock)).0.clone()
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
        cache.slot(&key(1)).get_or_init(|| "one");
        let held = cache.slot(&key(2));
        held.get_or_init(|| "two");
        cache.slot(&key(1));
        cache.slot(&key(3));
        assert_eq!(cache.slot(&key(1)).get(), Some(&"one"));
        assert_eq!(cache.slot(&key(2)).get(), None);
        assert_eq!(held.get(), Some(&"two"));
    }

    #[test]
    fn each_eviction_doubles_the_recurrences_that_earn_a_slot() {
        let cache = Cache::<()>::new(1);
        let asks = |number| (1..).find(|_| cache.slot_if_recurring(&key(number), 3).is_some());
        assert_eq!([asks(1), asks(1), asks(2), asks(3)], [Some(3), Some(1), Some(3), Some(6)]);
    }
}
