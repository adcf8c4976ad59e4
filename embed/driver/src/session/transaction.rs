//! The caches of one run, whose changes count all together or not at all.

use std::sync::Arc;

use tenon_runtime::host::Cache;

/// Dropping it rolls the caches back, unless it has been committed.
#[derive(Default)]
pub(super) struct Transaction {
    caches: Vec<Arc<Cache>>,
    is_committed: bool,
}

impl Transaction {
    /// Adds the cache of the next number.
    pub(super) fn push(&mut self, cache: Arc<Cache>) {
        // In the child of a fork, it may have the changes of a run that will never end.
        cache.roll_back();
        self.caches.push(cache);
    }

    pub(super) fn caches(&self) -> &[Arc<Cache>] {
        &self.caches
    }

    pub(super) fn commit(&mut self) {
        for cache in &self.caches {
            cache.commit();
        }
        self.is_committed = true;
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if !self.is_committed {
            for cache in &self.caches {
                cache.roll_back();
            }
        }
    }
}
