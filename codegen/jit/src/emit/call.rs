//! `kernel.call`: describes a call to the runtime, and passes what the description leaves open. All
//! that differs between kernels comes from their rows in [`tenon_ir::ops::library`].

use tenon_ir::ops::kernel::call::{CallInput, CallOperands, Callee};
use tenon_ir::{Attr, ElementType, Numerics, OpId, Value};
use tenon_runtime::exec::routines;
use tenon_runtime::kernels::{Description, Operand};

use super::{Emitter, Result};
use crate::clif::Word;
use crate::family::CallSite;
use crate::program::Sites;

/// The block of words that a call passes, in the parts that [`Description`] lists.
#[derive(Default)]
struct Passed {
    addresses: Vec<Word>,
    scalars: Vec<Word>,
    unknown_sizes: Vec<Word>,
}

impl Passed {
    /// Describes the next sizes, and passes those that are unknown.
    fn sizes(&mut self, sizes: &[Word]) -> Vec<Option<i64>> {
        self.unknown_sizes.extend(sizes.iter().filter(|size| size.known().is_none()));
        sizes.iter().map(|size| size.known()).collect()
    }
}

impl Emitter<'_> {
    pub(super) fn library_call_op(&mut self, id: OpId, callee: &Callee) -> Result<()> {
        let operands = CallOperands::new(self.func, callee, self.func.operands(id))
            .map_err(|error| error.into_diagnostic(self.func.loc(id)))?;
        let mut passed = Passed::default();

        let destination = self.describe_memory(operands.destination, &[], None, &mut passed)?;
        let mut inputs = Vec::new();
        let mut constants = Vec::new();
        for &CallInput { input, memory, strides } in &operands.inputs {
            // A splat holds only one of its elements, so it is no memory to read.
            let packable = self
                .constant_behind(memory)
                .filter(|(constant, _)| input.is_packed && !constant.is_splat());
            let (constant, offset) = packable.unzip();
            inputs.push(self.describe_memory(memory, strides, offset, &mut passed)?);
            constants.push(constant.cloned());
        }
        let mut indices = Vec::new();
        for (_, group) in &operands.indices {
            indices.extend(passed.sizes(&self.words(group)?));
        }
        for &scalar in operands.scalars.iter().flat_map(|(_, group)| *group) {
            passed.scalars.push(self.scalar_word(scalar)?);
        }

        let mut epilogue = None;
        let mut captures = Word::Known(0);
        let mut sites = Sites::default();
        if let [region] = *self.func.regions(id) {
            let outlined = self.outline(id, region)?;
            epilogue = Some(outlined.function);
            captures = outlined.captures;
            sites = outlined.sites;
        }

        let description = Description {
            kernel: callee.name().to_owned(),
            attributes: attributes(callee),
            is_strict: self.program.numerics() != Numerics::Default,
            takes_scratch: callee.kernel().takes_scratch,
            destination,
            inputs,
            indices,
            scalars: passed.scalars.iter().map(|scalar| scalar.known()).collect(),
            epilogue,
        };
        let call = self
            .program
            .library_call_address(&CallSite { description, constants })
            .map_err(|error| self.unsupported(id, &error.to_string()))?;
        let words = [passed.addresses, passed.scalars, passed.unknown_sizes].concat();
        let words = self.builder.spill_words(&words);
        let arguments = [call.into(), words.into(), captures];
        self.call_with_region(id, routines::call_library(), &arguments, sites);
        Ok(())
    }

    /// Describes the destination or an input, and passes its address and its unknown sizes.
    fn describe_memory(
        &mut self,
        memory: Value,
        strides: &[Value],
        constant_offset: Option<i64>,
        passed: &mut Passed,
    ) -> Result<Operand> {
        // Code never touches a constant that may be packed, so only one form of it need be kept.
        let address = match constant_offset {
            Some(_) => Word::Known(0),
            None => self.buffer(memory)?.address,
        };
        passed.addresses.push(address);
        Ok(Operand {
            element: self.func.ty(memory).element().expect("memory has elements"),
            extents: passed.sizes(&self.extents(memory)?),
            strides: passed.sizes(&self.words(strides)?),
            constant_offset,
        })
    }

    /// An integer, extended to a whole word.
    fn scalar_word(&mut self, scalar: Value) -> Result<Word> {
        let data = self.data(scalar)?;
        let extended = self.builder.cast(data, ElementType::I64);
        extended.as_uniform().ok_or_else(|| self.misplaced(scalar))
    }
}

fn attributes(callee: &Callee) -> Vec<(String, Vec<i64>)> {
    let attrs = callee.op().attrs();
    attrs.iter().map(|(name, attr)| (name.to_string(), integers(attr))).collect()
}

fn integers(attr: &Attr) -> Vec<i64> {
    match attr {
        Attr::Bool(flag) => vec![i64::from(*flag)],
        Attr::Int(number) => vec![*number],
        Attr::Array(items) => items.iter().flat_map(integers).collect(),
        _ => unreachable!("the attributes of library kernels are flags and integers"),
    }
}
