//! Lets the compilations of a model find what another has made, without keeping it alive.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

type Buckets<T> = FxHashMap<u64, SmallVec<[Weak<T>; 1]>>;

/// Values by hash. Each leaves the set when its last owner drops it.
///
/// The lock is never held while a value is made or compared, so two threads may both make one; that costs only memory.
pub struct WeakSet<T>(Mutex<Buckets<T>>);

impl<T> Default for WeakSet<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> WeakSet<T> {
    pub fn find(&self, hash: u64, is_wanted: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        let bucket = self.buckets().get(&hash)?.clone();
        bucket.iter().filter_map(Weak::upgrade).find(|value| is_wanted(value))
    }

    pub fn insert(&self, hash: u64, value: &Arc<T>) {
        let mut buckets = self.buckets();
        // Sweeping only before the table would grow takes constant time for each insertion, on average.
        if buckets.len() == buckets.capacity() {
            buckets.retain(|_, bucket| bucket.iter().any(is_alive));
            let kept = buckets.len();
            buckets.reserve(kept);
        }
        let bucket = buckets.entry(hash).or_default();
        bucket.retain(|value| is_alive(value));
        bucket.push(Arc::downgrade(value));
    }

    /// How many values are alive.
    pub fn count(&self) -> usize {
        self.buckets().values().flatten().filter(|value| is_alive(value)).count()
    }

    fn buckets(&self) -> MutexGuard<'_, Buckets<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_alive<T>(value: &Weak<T>) -> bool {
    value.strong_count() > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropped_values_are_not_found_and_take_no_room() {
        let set = WeakSet::default();
        let kept = Arc::new(7);
        set.insert(0, &kept);
        for hash in 0..10_000 {
            set.insert(hash / 2, &Arc::new(8));
        }
        assert_eq!(set.find(0, |_| true), Some(kept.clone()));
        assert_eq!(set.find(0, |&value| value == 8), None);
        assert_eq!(set.count(), 1);
        assert!(set.buckets().capacity() < 16);
    }
}
