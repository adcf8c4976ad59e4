//! The hash that names entries and checks them.
//!
//! Each load of a model passes all of its bytes through this, so it must run at the speed of
//! memory, which no cryptographic hash does. In its place, each folder has a random seed of its own.
//! Whoever only supplies models cannot know that, and so cannot make one with the digest of another.

use std::hash::{Hash, Hasher};
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(u128);

impl Digest {
    /// The length of its text.
    pub(crate) const DIGITS: usize = 32;

    pub(crate) fn to_bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:01$x}", self.0, Self::DIGITS)
    }
}

/// Takes bytes in pieces of any size, or values that are [`Hash`].
pub struct Digester(XxHash3_128);

impl Digester {
    pub(crate) fn new(seed: u64) -> Self {
        Self(XxHash3_128::with_seed(seed))
    }

    pub(crate) fn of(seed: u64, value: &impl Hash) -> Self {
        let mut digester = Self::new(seed);
        value.hash(&mut digester);
        digester
    }

    pub fn digest(&self) -> Digest {
        Digest(self.0.finish_128())
    }
}

impl Hasher for Digester {
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.finish_128() as u64
    }
}

impl io::Write for Digester {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
