//! `kernel.call`: describes a call for the linker, and passes at run time what the description
//! leaves open. All that differs between kernels comes from their rows in
//! [`tenon_ir::ops::library`].

use tenon_ir::ops::kernel::call::{CallInput, CallOperands, Callee};
use tenon_ir::{Attr, Dense, Func, Numerics, Op, OpId, Value};
use tenon_runtime::exec::routines;
use tenon_runtime::kernels::{Description, Operand};

use super::{Emitter, Result};
use crate::clif::Scalar;
use crate::image::{CallSite, ConstantId};
use crate::sites::Sites;

/// The words that a call passes, in the parts that [`Description`] lists.
#[derive(Default)]
struct Passed {
    addresses: Vec<Scalar>,
    scalars: Vec<Scalar>,
    unknown_sizes: Vec<Scalar>,
}

impl Passed {
    /// Describes the next sizes, and passes those that are unknown.
    fn sizes(&mut self, sizes: &[Scalar]) -> Vec<Option<i64>> {
        self.unknown_sizes.extend(sizes.iter().filter(|size| size.as_immediate().is_none()));
        sizes.iter().map(|size| size.as_immediate()).collect()
    }
}

impl Emitter<'_> {
    pub(super) fn library_call_op(&mut self, id: OpId, callee: &Callee) -> Result<()> {
        let operands = CallOperands::new(self.func, callee, self.func.operands(id))
            .map_err(|error| error.into_diagnostic(self.func.loc(id)))?;
        let mut passed = Passed::default();

        let mut destination = self.describe_memory(operands.destination, &[], None, &mut passed)?;
        let mut row_pitch = None;
        if let Some(columns) = callee.columns() {
            // To the runtime, those columns are the destination.
            let last = destination.extents.last_mut().expect("memory has an axis");
            row_pitch = last.replace(columns.len() as i64).map(|extent| extent as usize);
            let size = destination.element.size() as i64;
            passed.addresses[0] =
                self.clif.add_scaled(passed.addresses[0], columns.start.into(), size);
        }
        let mut inputs = Vec::new();
        let mut constants = Vec::new();
        for &CallInput { input, memory, strides } in &operands.inputs {
            let packable = if input.is_packed { self.import_packable(memory) } else { None };
            let (constant, offset) = packable.unzip();
            inputs.push(self.describe_memory(memory, strides, offset, &mut passed)?);
            constants.push(constant);
        }
        let mut indices = Vec::new();
        for (_, group) in &operands.indices {
            indices.extend(passed.sizes(&self.scalars(group)?));
        }
        for &scalar in operands.scalars.iter().flat_map(|(_, group)| *group) {
            passed.scalars.push(self.extended_integer(scalar)?);
        }

        let mut epilogue = None;
        let mut captures = Scalar::ZERO;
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
            is_strict: self.clif.numerics != Numerics::Default,
            takes_scratch: callee.kernel().takes_scratch,
            destination,
            row_pitch,
            inputs,
            indices,
            scalars: passed.scalars.iter().map(|scalar| scalar.as_immediate()).collect(),
            epilogue,
        };
        let words = [passed.addresses, passed.scalars, passed.unknown_sizes].concat();
        let words = self.clif.scratch_array(&words);
        let call = self.program.add_library_call(CallSite { description, constants });
        let arguments = [self.clif.symbol_address(call).into(), words.into(), captures];
        let status = self.clif.call_routine(routines::call_library(), &arguments);
        self.propagate_failure(id, status, sites);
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
            Some(_) => Scalar::ZERO,
            None => self.buffer(memory)?.address,
        };
        passed.addresses.push(address);
        Ok(Operand {
            element: self.element_of(memory),
            extents: passed.sizes(&self.extents(memory)?),
            strides: passed.sizes(&self.scalars(strides)?),
            constant_offset,
        })
    }

    /// Imports the constant behind a buffer, and gives the position in it where the buffer starts.
    fn import_packable(&mut self, buffer: Value) -> Option<(ConstantId, i64)> {
        let (whole, constant, position) = constant_behind(self.func, buffer)?;
        Some((self.program.add_constant(self.func, whole, constant), position))
    }
}

/// Whether an op reads a buffer only as a constant for the linker to pack, and so needs no address.
pub(super) fn only_packs(func: &Func, id: OpId, buffer: Value) -> bool {
    let Op::LibraryCall { callee } = func.op(id) else {
        return false;
    };
    let call = CallOperands::new(func, callee, func.operands(id)).expect("the op is verified");
    let is_packed = |operand: &CallInput| operand.memory != buffer || operand.input.is_packed;
    let is_static = func.ty(buffer).as_shaped().is_some_and(|ty| ty.static_shape().is_some());
    call.destination != buffer
        && call.inputs.iter().all(is_packed)
        && is_static
        && constant_behind(func, buffer).is_some()
}

/// The constant that a buffer is or is a view of, with its value, and the position in it where the
/// buffer starts.
fn constant_behind(func: &Func, mut buffer: Value) -> Option<(Value, &Dense, i64)> {
    let mut position: i64 = 0;
    while let (Op::View, &[source, offset, ..]) = func.producer(buffer)? {
        position = position.checked_add(func.constant_int(offset)?)?;
        buffer = source;
    }
    // A splat stores only one of its elements, so it is no memory to read.
    let constant = func.constant(buffer).filter(|constant| !constant.is_splat())?;
    Some((buffer, constant, position))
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
