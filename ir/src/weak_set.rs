//! Lets the compilations of a model find what another has made, without keeping it alive.

use std::sync::{Arc, Mutex, MutexGuard, TryLockError, Weak};
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

type Buckets<T> = FxHashMap<u64, SmallVec<[Weak<T>; 1]>>;

const LOCK_ATTEMPTS: usize = 500;
const LOCK_PAUSE: Duration = Duration::from_micros(100);

/// Values by hash. Each leaves the set when its last owner drops it.
///
/// The lock is never held while a value is made or compared, so two threads may both make one; that
/// costs only memory.
pub struct WeakSet<T>(Mutex<Buckets<T>>);

impl<T> Default for WeakSet<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> WeakSet<T> {
    /// A living member with this hash that `is_wanted` accepts.
    pub fn find(&self, hash: u64, is_wanted: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        let bucket = lock_briefly(&self.0)?.get(&hash)?.clone();
        bucket.iter().filter_map(Weak::upgrade).find(|value| is_wanted(value))
    }

    /// Adds a member, without keeping it alive.
    pub fn insert(&self, hash: u64, value: &Arc<T>) {
        let Some(mut buckets) = lock_briefly(&self.0) else {
            return;
        };
        // Sweeping only before the table would grow takes constant time for each insertion, on
        // average.
        if buckets.len() == buckets.capacity() {
            buckets.retain(|_, bucket| bucket.iter().any(is_alive));
            let kept = buckets.len();
            buckets.reserve(kept);
        }
        let bucket = buckets.entry(hash).or_default();
        bucket.retain(|value| is_alive(value));
        bucket.push(Arc::downgrade(value));
    }

    /// Whether it is known that no more than so many values are alive.
    pub fn has_at_most(&self, count: usize) -> bool {
        lock_briefly(&self.0).is_some_and(|buckets| {
            buckets.values().flatten().filter(|it| is_alive(it)).count() <= count
        })
    }
}

/// Takes a lock that is only ever held for a moment, or gives up. In the child of a fork, the
/// thread that held it may be gone. Callers then do without sharing, which costs only time and
/// memory.
pub(crate) fn lock_briefly<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    for _ in 0..LOCK_ATTEMPTS {
        match mutex.try_lock() {
            Ok(guard) => return Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
        }
    }
    None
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
        assert!(set.has_at_most(1) && !set.has_at_most(0));
        assert!(set.0.lock().unwrap().capacity() < 16);
    }

    #[test]
    fn a_lock_that_is_never_released_blocks_nothing() {
        let set = WeakSet::default();
        let value = Arc::new(7);
        std::mem::forget(set.0.lock());
        set.insert(0, &value);
        assert_eq!(set.find(0, |_| true), None);
    }
}
