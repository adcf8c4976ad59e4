//! The caches that a session lends to a run, as compiled code reaches them.
#![allow(unsafe_code)]

use super::context::Context;
use super::heap::Heap;
use super::runtime_type::RuntimeType;
use super::view::View;
use super::{Result, fail};
use crate::host::cache::{Account, Blocks, Transaction};

impl Account for Heap<'_> {
    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.charge_result(bytes)
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        Heap::spend(self, bytes)
    }
}

impl<'r> Context<'r> {
    pub(super) fn cache(&self, number: usize) -> Result<&'r Transaction> {
        match self.environment().caches.get(number) {
            Some(cache) => Ok(cache),
            None => fail!("there is no cache {number}: only the run of a session has any"),
        }
    }

    /// Hands compiled code the memory of a cache, as it would that of an input.
    pub(super) fn read_cache(&mut self, number: usize, ty: &RuntimeType) -> Result<()> {
        self.cache(number)?.with_storage(|storage| {
            let extents = bytemuck::cast_slice(storage.extents());
            let owner = self.heap.static_owner();
            // SAFETY: the memory fills these extents, and its transaction outlasts the run. The
            // compiler sees to it that no view is in use once its elements have been overwritten.
            let view =
                unsafe { View::new(storage.element_type(), extents, storage.start(), &owner) };
            self.words.set_tensor(&mut self.heap, &view, ty)
        })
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
