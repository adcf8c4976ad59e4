//! The call of a `loop.wide`, whose region [`crate::wide`] compiles.

use tenon_ir::ops::loops::WideIsa;
use tenon_ir::{OpId, Value};
use tenon_runtime::target::Isa;

use super::bindings::Scalars;
use super::{Emitter, Result};
use crate::assemble::Body;
use crate::clif::{Numeric, Scalar, WORD_BYTES, scalar_type};
use crate::image::Symbol;
use crate::wide::{self, Slot, WideFunction};

impl Emitter<'_> {
    pub(super) fn wide_op(&mut self, id: OpId, isa: WideIsa) -> Result<()> {
        let func = self.func;
        let target = self.clif.machine.target;
        let is_available = match isa {
            WideIsa::Avx2 => matches!(target.isa, Isa::Avx2 | Isa::Avx512),
            WideIsa::Avx512 => target.isa == Isa::Avx512,
        };
        if !is_available {
            return Err(
                self.unsupported(id, &format!("it needs {isa}, and the target is {target}"))
            );
        }
        let WideFunction { code, environment, sites } = wide::emit(func, func.regions(id)[0], isa)?;
        let name = func.loc(id).node().unwrap_or(func.op(id).name());
        let function = self.program.add_function(name, Body::Wide(code));

        let mut words = Scalars::new();
        for &slot in &environment {
            words.push(match slot {
                Slot::Capture(value) => self.captured_word(value)?,
                Slot::Frame => self.frame(),
                Slot::Context => self.clif.context().into(),
                Slot::Result(_) | Slot::Detail(..) => Scalar::ZERO,
            });
        }
        let address = self.clif.scratch_array(&words);
        let status = self.clif.call(Symbol::Function(function), &[address.into()]);
        if !sites.is_empty() {
            self.propagate_failure(id, status, sites);
        }

        for (number, &slot) in environment.iter().enumerate() {
            if let Slot::Result(position) = slot {
                let result = func.results(id)[position];
                let element = self.element_of(result);
                let scalar = self.clif.read(scalar_type(element), address, number * WORD_BYTES);
                self.bind(result, Numeric::uniform(element, scalar));
            }
        }
        Ok(())
    }

    fn captured_word(&mut self, value: Value) -> Result<Scalar> {
        if !self.func.ty(value).is_scalar() {
            Ok(self.buffer(value)?.address)
        } else if self.element_of(value).is_float() {
            self.scalar(value)
        } else {
            self.extended_integer(value)
        }
    }
}
