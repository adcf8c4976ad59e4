//! Regions that run on any thread, as functions of their own.
//!
//! What a region reads from outside is passed in an array of words. So are the addresses of
//! constants, which makes regions that differ only in their weights the same function. Buffers are
//! lent without their owners, since a count of references belongs to one thread.

use cranelift_codegen::ir::{self, types};
use tenon_ir::{Op, OpId, Region, Value};
use tenon_runtime::exec::{layout, routines};

use super::bindings::{Binding, Buffer, Owner};
use super::library::only_packs;
use super::{Emitter, Result};
use crate::assemble::Body;
use crate::clif::{Numeric, Scalar, WORD_BYTES, scalar_type};
use crate::sites::Sites;

pub(super) struct Outlined {
    /// Its number in the image, by which the runtime finds it.
    pub function: usize,
    /// The address of its environment, in scratch memory.
    pub captures: Scalar,
    pub sites: Sites,
}

impl Emitter<'_> {
    pub(super) fn parallel_op(&mut self, id: OpId) -> Result<()> {
        let [count, work] = self.operands(id);
        let count = self.scalar(count)?;
        let work = self.scalar(work)?;
        let Outlined { function, captures, sites } = self.outline(id, self.func.regions(id)[0])?;
        let arguments = [function.into(), captures, count, work];
        let status = self.clif.call_routine(routines::parallel(), &arguments);
        self.propagate_failure(id, status, sites);
        Ok(())
    }

    /// Compiles a region of an op as a function, and gathers what it captures.
    pub(super) fn outline(&mut self, id: OpId, region: Region) -> Result<Outlined> {
        let func = self.func;
        let mut captured = Vec::new();
        for value in self.captured_values(region) {
            match self.binding(value)? {
                Binding::Object(_) => return Err(self.misused(value)),
                binding => captured.push((value, binding)),
            }
        }

        let mut inner = Emitter::new(func, self.program);
        let mut environment = Vec::new();
        for (value, outer) in captured {
            let binding = inner.capture(outer, &mut environment);
            inner.bind(value, binding);
        }
        for (&arg, bound) in func.args(region).iter().zip(inner.clif.bounds()) {
            inner.bind(arg, Numeric::index(bound));
        }
        if let [_, _, _, _, pitch, block] = *func.args(region) {
            inner.bind_staged_block(pitch, block);
        }
        inner.region_with_frame(region)?;
        let (clif, sites) = inner.finish();

        let name = func.loc(id).node().unwrap_or(func.op(id).name());
        let function = self.program.add_function(name, Body::Clif(clif.into()));
        let captures = self.clif.scratch_array(&environment).into();
        Ok(Outlined { function, captures, sites })
    }

    /// Binds the last arguments of an epilogue whose kernel stages its result. The calling
    /// convention has no room for them, so they are in the context.
    fn bind_staged_block(&mut self, pitch: Value, block: Value) {
        let context = self.clif.context();
        let elements = self.clif.read_word(context, layout::CONTEXT_STAGED_PITCH);
        self.bind(pitch, Numeric::index(elements));
        let address = self.clif.read_word(context, layout::CONTEXT_STAGED_START).into();
        let element = self.element_of(block);
        // As that of a `loop.advance`, its extent means nothing.
        let extents = [Scalar::ZERO].into_iter().collect();
        self.bind(block, Buffer { element, address, owner: Owner::Nobody, extents });
    }

    /// What a region reads from outside, and the buffers of the constants within it. A vector from
    /// outside is made again from its operands.
    fn captured_values(&self, region: Region) -> Vec<Value> {
        let func = self.func;
        let mut captured = func.captures(region);
        if captured.iter().any(|&value| self.is_vector(value)) {
            for id in self.outer_vector_ops(region) {
                captured.extend(func.operands(id));
            }
            captured.retain(|&value| !self.is_vector(value));
        }
        // To take the address of weights would keep them beside their packed form.
        let ops = func.walk(region);
        if ops.iter().any(|&id| matches!(func.op(id), Op::LibraryCall { .. })) {
            let needs_address =
                |id, value| func.operands(id).contains(&value) && !only_packs(func, id, value);
            captured.retain(|&value| {
                func.ty(value).is_scalar() || ops.iter().any(|&id| needs_address(id, value))
            });
        }
        for id in ops {
            if let &[result] = func.results(id)
                && func.constant(result).is_some()
                && !func.ty(result).is_scalar()
            {
                captured.push(result);
            }
        }
        captured
    }

    /// What a binding of the enclosing function is in this one. The words that it takes are added
    /// to the environment.
    fn capture(&mut self, outer: Binding, environment: &mut Vec<Scalar>) -> Binding {
        match outer {
            Binding::Buffer(mut buffer) => {
                buffer.address = self.pass(buffer.address, types::I64, environment);
                for extent in &mut buffer.extents {
                    *extent = self.pass(*extent, types::I64, environment);
                }
                Buffer { owner: Owner::Nobody, ..buffer }.into()
            }
            Binding::Numeric(numeric) => {
                let scalar = numeric.as_uniform().expect("no vector is captured");
                let scalar = self.pass(scalar, scalar_type(numeric.element), environment);
                Numeric::uniform(numeric.element, scalar).into()
            }
            Binding::PendingMultiply(_) | Binding::Object(_) => {
                unreachable!("only scalars and buffers are captured")
            }
        }
    }

    /// An immediate stays one, so that the region's code is made for it.
    fn pass(&mut self, outer: Scalar, ty: ir::Type, environment: &mut Vec<Scalar>) -> Scalar {
        if outer.as_immediate().is_some() {
            return outer;
        }
        let offset = WORD_BYTES * environment.len();
        environment.push(outer);
        self.clif.read(ty, self.clif.environment(), offset).into()
    }
}
