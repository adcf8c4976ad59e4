//! Regions that run on any thread, as functions of their own.
//!
//! What a region reads from outside is passed in a block of words, the addresses of constants too,
//! so that regions which differ only in their weights are the same function. Buffers are lent
//! without their owners: a count of references belongs to one thread.

use cranelift_codegen::ir::{self, types};
use tenon_ir::{ElementType, Elementwise, OpId, Region, Type, Value};
use tenon_runtime::exec::routines;

use super::binding::{Binding, Buffer, Owner};
use super::loops::Steps;
use super::{Emitter, Result};
use crate::clif::{Data, Word, scalar_type};
use crate::program::Sites;

/// Less work than this never goes to another thread, so in a loop it is not worth a call either.
const INLINE_WORK: i64 = 32_000;

pub(super) struct Outlined {
    pub function: usize,
    pub captures: Word,
    pub sites: Sites,
}

impl Emitter<'_> {
    pub(super) fn parallel_op(&mut self, id: OpId) -> Result<()> {
        let region = self.func.regions(id)[0];
        let operands = self.words(self.func.operands(id))?;
        let count = operands[0];
        let work = operands[1];
        if self.is_outlined
            || self.is_in_while && work.known().is_some_and(|work| (0..INLINE_WORK).contains(&work))
        {
            return self.inline_range(region, count);
        }
        let Outlined { function, captures, sites } = self.outline(id, region)?;
        self.call_with_region(
            id,
            routines::parallel(),
            &[function.into(), captures, count, work],
            sites,
        );
        Ok(())
    }

    /// Runs the region on the whole range, unless that is empty.
    fn inline_range(&mut self, region: Region, count: Word) -> Result<()> {
        let ranges =
            self.builder.map_with(Elementwise::Min, &Data::uniform(ElementType::I64, count), 1);
        let end = ranges.as_uniform().expect("scalars give a scalar");
        self.bind_index(self.func.args(region)[0], 0);
        self.bind_index(self.func.args(region)[1], count);
        let once = Steps::plain(Word::Known(0), end);
        self.repeat(once, &mut [], &[], |emitter, _, _| emitter.framed_region(region)).map(drop)
    }

    /// Compiles a region of an op as a function, and puts what it captures in scratch memory.
    pub(super) fn outline(&mut self, id: OpId, region: Region) -> Result<Outlined> {
        let func = self.func;
        let captured = self.captured(region).into_iter().map(|value| {
            let is_passed = func.ty(value).is_scalar() || matches!(func.ty(value), Type::Buffer(_));
            if is_passed { Ok((value, self.binding(value)?)) } else { Err(self.misplaced(value)) }
        });
        let captured = captured.collect::<Result<Vec<_>>>()?;

        let mut inner = Emitter::new(func, self.builder.target, self.program, true);
        let mut passed = Vec::new();
        for (value, binding) in captured {
            let binding = inner.capture(binding, &mut passed);
            inner.bind(value, binding);
        }
        for (&arg, bound) in func.args(region).iter().zip(inner.builder.bounds().to_vec()) {
            inner.bind_index(arg, bound);
        }
        let (body, sites) = inner.function(region)?;

        let name = func.loc(id).node().unwrap_or(func.op(id).name());
        let passed: Vec<_> = passed.into_iter().map(|word| self.builder.index(word)).collect();
        self.builder.free_scratch();
        Ok(Outlined {
            function: self.program.add_outlined(name, body),
            captures: self.builder.spill(&passed).into(),
            sites,
        })
    }

    /// The values from outside a region that it reads, and the buffers of the constants within it.
    /// A splat from outside is made again from its scalar.
    fn captured(&self, region: Region) -> Vec<Value> {
        let defined =
            self.func.walk(region).into_iter().flat_map(|id| self.func.results(id)).copied();
        let constants = defined.filter(|&value| {
            self.func.constant(value).is_some() && !self.func.ty(value).is_scalar()
        });
        let mut captured = self.func.captures(region);
        for id in self.outer_vector_ops(region) {
            captured.extend(self.func.operands(id));
        }
        captured.into_iter().filter(|&value| !self.is_vector(value)).chain(constants).collect()
    }

    /// What a binding of the enclosing function is in this one, which reads the words that are
    /// added to `passed`.
    fn capture(&mut self, binding: Binding, passed: &mut Vec<Word>) -> Binding {
        let mut pass = |word, ty: ir::Type| {
            passed.push(word);
            Word::Held(self.builder.read(ty, self.builder.words(), 8 * (passed.len() - 1)))
        };
        match binding {
            Binding::Buffer(Buffer { element, address, extents, .. }) => {
                let address = pass(address, types::I64);
                let extents = extents
                    .into_iter()
                    .map(|word| word.known().map_or_else(|| pass(word, types::I64), Word::Known));
                Buffer { element, address, owner: Owner::Nobody, extents: extents.collect() }.into()
            }
            Binding::Data(data) if let Some(word @ Word::Held(_)) = data.as_uniform() => {
                Data::uniform(data.element, pass(word, scalar_type(data.element))).into()
            }
            known => known,
        }
    }
}
