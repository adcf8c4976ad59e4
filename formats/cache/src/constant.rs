//! A constant as a record holds it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tenon_ir::{Dense, ElementType};
use tenon_system::mapping::set_aside;

use crate::digest::Digest;
use crate::entry::Entry;
use crate::store::Store;

/// A smaller constant is copied and packed again in less time than a file takes to open and map.
const MIN_ENTRY_BYTES: usize = 32 << 10;

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct StoredConstant {
    element: ElementType,
    shape: Vec<i64>,
    contents: Contents,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
enum Contents {
    Splat(ByteBuf),
    Elements(ByteBuf),
    /// The strings themselves, since their handles hold in one process only.
    Strings(Vec<ByteBuf>),
    /// The digest of the elements, which are an entry of their own.
    Apart(Digest),
}

impl StoredConstant {
    /// Writes nothing: a large constant that is only read in packed form need not be
    /// [saved](Self::save).
    pub fn of(constant: &Dense, store: &Store) -> Self {
        let bytes = constant.bytes();
        let contents = if constant.string_pool().is_some() {
            let stored_count = bytes.len() / constant.element().size();
            Contents::Strings(constant.strings().take(stored_count).map(ByteBuf::from).collect())
        } else if constant.is_splat() {
            Contents::Splat(ByteBuf::from(&bytes[..]))
        } else if bytes.len() < MIN_ENTRY_BYTES {
            Contents::Elements(ByteBuf::from(&bytes[..]))
        } else {
            let digest = store.digest(bytes);
            set_aside(bytes);
            Contents::Apart(digest)
        };
        Self { element: constant.element(), shape: constant.shape().to_vec(), contents }
    }

    pub fn element(&self) -> ElementType {
        self.element
    }

    pub fn element_count(&self) -> usize {
        self.shape.iter().map(|&extent| extent as usize).product()
    }

    /// The entry for its elements, if they are not in the record.
    pub fn entry(&self, store: &Store) -> Option<Entry> {
        match self.contents {
            Contents::Apart(digest) => Some(store.entry(&("constant", digest))),
            Contents::Splat(_) | Contents::Elements(_) | Contents::Strings(_) => None,
        }
    }

    /// Makes sure that it can be loaded. `constant` is what it was made of.
    pub fn save(&self, constant: &Dense, store: &Store) {
        if let Some(entry) = self.entry(store)
            && entry.parts().is_none()
        {
            entry.put_parts(&[constant.bytes()]);
            set_aside(constant.bytes());
        }
    }

    /// `None` if its entry is missing or damaged.
    pub fn load(&self, store: &Store) -> Option<Dense> {
        let Self { element, ref shape, .. } = *self;
        let constant = match &self.contents {
            Contents::Splat(one) => Dense::splat_bytes(element, shape, one),
            Contents::Elements(bytes) => Dense::new(element, shape, Bytes::copy_from_slice(bytes)),
            Contents::Strings(strings) => Dense::from_strings(shape, strings),
            Contents::Apart(_) => Dense::new(element, shape, self.entry(store)?.parts()?.pop()?),
        };
        constant.ok()
    }
}
