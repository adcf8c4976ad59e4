//! How a value enters code from elsewhere: over an edge between blocks, in registers, or from the
//! runtime, in words.
//!
//! Either way a buffer is its address, its owner and its extents. An edge leaves out the extents
//! that the receiving type knows.

use cranelift_codegen::ir::{self, Block, types};
use tenon_ir::{Type, Value};

use super::bindings::{Binding, Buffer, Owner, Scalars, static_extents};
use super::{Emitter, Result};
use crate::clif::{Numeric, Registers, WORD_BYTES, scalar_type};

impl Emitter<'_> {
    /// The block arguments that take `values` to `targets`.
    pub(super) fn edge_arguments(
        &mut self,
        values: &[Value],
        targets: &[Value],
    ) -> Result<Registers> {
        let mut registers = Registers::new();
        for (&value, &target) in values.iter().zip(targets) {
            let ty = self.func.ty(target);
            if let Type::Buffer(shaped) = ty {
                let buffer = self.buffer(value)?;
                let owner = self.owner_address(buffer.owner);
                registers.push(self.clif.word(buffer.address));
                registers.push(self.clif.word(owner));
                for (extent, known) in buffer.extents.into_iter().zip(static_extents(shaped)) {
                    if known.is_none() {
                        registers.push(self.clif.word(extent));
                    }
                }
            } else if self.is_vector(target) {
                let vector = self.numeric(value)?;
                registers.extend(self.clif.edge_arguments(&vector, true));
            } else if ty.is_scalar() {
                let scalar = self.scalar(value)?;
                registers.push(self.clif.materialize(scalar, self.element_of(target)));
            } else {
                registers.push(self.object(value)?);
            }
        }
        Ok(registers)
    }

    /// Binds `targets` to new parameters of a block, which take what [`Self::edge_arguments`]
    /// gives.
    pub(super) fn bind_parameters(&mut self, block: Block, targets: &[Value]) {
        for &target in targets {
            let ty = self.func.ty(target);
            let binding = if let Type::Buffer(shaped) = ty {
                let address = self.clif.add_parameter(block, types::I64).into();
                let owner = Owner::Block(self.clif.add_parameter(block, types::I64));
                let extents = static_extents(shaped).map(|known| {
                    known.unwrap_or_else(|| self.clif.add_parameter(block, types::I64).into())
                });
                let extents = extents.collect();
                Buffer { element: shaped.element(), address, owner, extents }.into()
            } else if ty.is_scalar() || self.is_vector(target) {
                let is_vector = self.is_vector(target);
                self.clif.edge_parameters(block, self.element_of(target), is_vector).into()
            } else {
                Binding::Object(self.clif.add_parameter(block, types::I64))
            };
            self.bind(target, binding);
        }
    }

    /// Binds values to the words that the runtime has put at an address.
    pub(super) fn bind_words(&mut self, values: &[Value], address: ir::Value) {
        let mut offset = 0;
        for &value in values {
            let ty = self.func.ty(value);
            let binding = self.read_words(ty, address, offset);
            self.bind(value, binding);
            offset += WORD_BYTES * word_count(ty);
        }
    }

    fn read_words(&mut self, ty: &Type, words: ir::Value, offset: usize) -> Binding {
        match ty {
            Type::Buffer(shaped) => {
                let address = self.clif.read_word(words, offset).into();
                let owner = Owner::Block(self.clif.read_word(words, offset + WORD_BYTES));
                let mut extents = Scalars::new();
                for (axis, known) in static_extents(shaped).enumerate() {
                    let at = offset + WORD_BYTES * (BUFFER_HEADER_WORDS + axis);
                    extents.push(known.unwrap_or_else(|| self.clif.read_word(words, at).into()));
                }
                Buffer { element: shaped.element(), address, owner, extents }.into()
            }
            Type::Tensor(scalar) if ty.is_scalar() => {
                let element = scalar.element();
                let bits = self.clif.read(scalar_type(element), words, offset);
                Numeric::uniform(element, bits).into()
            }
            _ => Binding::Object(self.clif.read_word(words, offset)),
        }
    }
}

/// The address and the owner.
const BUFFER_HEADER_WORDS: usize = 2;

/// How many words a value takes when none is left out.
pub(super) fn word_count(ty: &Type) -> usize {
    match ty {
        Type::Buffer(shaped) => BUFFER_HEADER_WORDS + static_extents(shaped).count(),
        _ => 1,
    }
}
