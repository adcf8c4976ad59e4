//! The caches that a session lends to a run, as compiled code reaches them.
#![allow(unsafe_code)]

use smallvec::SmallVec;

use super::context::Context;
use super::heap::Heap;
use super::runtime_type::RuntimeType;
use super::view::View;
use super::{Result, fail};
use crate::host::cache::{Account, Blocks, Cache};

impl Account for Heap<'_> {
    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.charge_result(bytes)
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        Heap::spend(self, bytes)
    }
}

impl<'r> Context<'r> {
    pub(super) fn cache(&self, number: usize) -> Result<&'r Cache> {
        match self.environment().caches.get(number) {
            Some(cache) => Ok(cache),
            None => fail!("there is no cache {number}: only the run of a session has any"),
        }
    }

    /// Hands compiled code the memory of a cache, as it would that of an input.
    pub(super) fn read_cache(&mut self, number: usize, ty: &RuntimeType) -> Result<()> {
        let storage = self.cache(number)?.storage();
        let extents: SmallVec<[i64; 8]> =
            storage.extents().iter().map(|&extent| extent as i64).collect();
        let owner = self.heap.static_owner();
        // SAFETY: the memory fills these extents, and the context keeps it until the run ends. The
        // compiler sees to it that no view is in use while the elements that it reads are written.
        let view = unsafe { View::new(storage.element_type(), &extents, storage.start(), &owner) };
        self.cache_versions.push(storage);
        self.words.set_tensor(&mut self.heap, &view, ty)
    }

    pub(super) fn write_cache(
        &mut self,
        number: usize,
        blocks: &View,
        origins: &View,
        wrap: bool,
    ) -> Result<()> {
        let blocks = Blocks {
            element: blocks.element(),
            shape: blocks.shape(),
            bytes: blocks.bytes(),
            origins: origins.elements(),
            wrap,
        };
        self.cache(number)?.write(&blocks, &mut self.heap)
    }
}
