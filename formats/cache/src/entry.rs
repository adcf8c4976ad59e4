//! One named place in a store, whether or not anything is there yet.

use std::hash::Hash;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::digest::Digest;
use crate::framing;
use crate::store::Store;

/// It holds either *parts*, which are bytes that are used where they are mapped, or a *record*.
#[derive(Clone, Debug)]
pub struct Entry {
    store: Store,
    key: Digest,
}

impl Entry {
    pub(crate) fn new(store: Store, key: Digest) -> Self {
        Self { store, key }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn key(&self) -> Digest {
        self.key
    }

    /// The entry for something that depends on this one's subject, and on `subject`.
    pub fn child(&self, subject: &impl Hash) -> Self {
        self.store.entry(&(self.key, subject))
    }

    /// Each starts on a cache line.
    pub fn parts(&self) -> Option<Vec<Bytes>> {
        self.store.read(self.key).map(|file| framing::parts(&file))
    }

    pub fn put_parts(&self, parts: &[&[u8]]) {
        self.store.write(self.key, parts);
    }

    pub fn record<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(self.parts()?.first()?).ok()
    }

    /// A record is written after the parts that it refers to, so this is when the folder is trimmed.
    pub fn put_record(&self, record: &impl Serialize) {
        let bytes = postcard::to_stdvec(record).expect("a record is plain data");
        self.put_parts(&[&bytes]);
        self.store.trim();
    }
}
