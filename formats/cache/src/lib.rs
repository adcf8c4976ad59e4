//! The folder in which compilations outlast their process. Internal to Tenon.
//!
//! A [`Store`] is a flat folder of files, each an [`Entry`] that is named by the digest of all that
//! its contents depend on. There is no index and no lock:
//!
//! - A file is written under a temporary name and then renamed, and is never changed afterwards. So
//!   processes may map it, and may replace or delete it under one another.
//! - A file ends in a checksum of its name and contents. One that fails it counts as missing.
//! - A missing entry, and a failure to write one, cost only time.
//! - Entries hold machine code, so nothing is read that another user could have written.
//!
//! [`StoredConstant`] and [`StoredModule`] are the forms in which records hold IR. A large constant
//! is an entry of its own, which every model and compilation that has those bytes shares.

mod constant;
mod digest;
mod entry;
mod eviction;
mod framing;
mod module;
mod ownership;
mod store;

pub use constant::StoredConstant;
pub use digest::{Digest, Digester};
pub use entry::Entry;
pub use module::{StoredModule, UnparsedModule};
pub use store::Store;
