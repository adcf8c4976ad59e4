//! Compiles a long region as a row of functions, which pass values on through a block of words.
//!
//! Register allocation grows faster than its function. Left whole, a model with many tensors alive
//! at once would take quadratic time to compile, and would spill them all to the caller's stack.

use cranelift_codegen::ir::{self, types};
use rustc_hash::FxHashMap;
use tenon_ir::{Op, OpId, Region, Value};
use tenon_runtime::exec::routines;

use super::binding::{Binding, Buffer, Owner};
use super::{Emitter, Result};
use crate::clif::{Builder, Data, Word, scalar_type};

/// The steps in a stretch.
const STRETCH: usize = 256;

/// An op, or the handing over of one of a function's results, of which there may be any number.
#[derive(Clone, Copy)]
enum Step {
    Op(OpId),
    Result(OpId, usize),
}

/// The values that are in the block. Its first word is the address of the frame.
#[derive(Default)]
pub(super) struct Parked {
    /// Each one's binding in the function that made it, and the word that holds the first of its
    /// registers.
    places: FxHashMap<Value, (Binding, usize)>,
    words: usize,
}

impl Parked {
    fn put(&mut self, builder: &mut Builder, block: ir::Value, value: Value, binding: Binding) {
        self.places.insert(value, (binding.clone(), self.words));
        with_registers(binding, |register, _| {
            builder.write(register, block, 8 * self.words);
            self.words += 1;
            register
        });
    }

    pub(super) fn get(
        &self,
        builder: &mut Builder,
        block: ir::Value,
        value: Value,
    ) -> Option<Binding> {
        let (binding, mut word) = self.places.get(&value)?.clone();
        Some(with_registers(binding, |_, ty| {
            word += 1;
            builder.read(ty, block, 8 * (word - 1))
        }))
    }
}

impl Emitter<'_> {
    pub(super) fn is_long(&self, region: Region) -> bool {
        let is_kernel =
            self.func.parent_op(region).is_some_and(|id| self.func.op(id).dialect() != "core");
        !is_kernel && !self.is_in_vector_loop && self.steps(region).nth(2 * STRETCH).is_some()
    }

    pub(super) fn long_region(&mut self, region: Region) -> Result<()> {
        let func = self.func;
        let steps = Vec::from_iter(self.steps(region));
        let yielded = func.parent_op(region).and_then(|_| func.yielded(region)).unwrap_or_default();
        let mut yielded = self.needs(yielded);
        yielded.retain(|&value| func.def(value).is_some_and(|id| func.parent_region(id) == region));
        let kept = self.kept_values(&steps, &yielded);
        let words = kept.iter().flatten().map(|&value| 2 + func.ty(value).rank().unwrap_or(0));
        let loc = func.parent_op(region).map_or(func.own_loc(), |id| func.loc(id));
        let owner =
            self.call_at(loc, routines::allocate(), &[(8 + 8 * words.sum::<usize>()).into()]);
        let block = self.payload(owner);
        let block = self.builder.index(block);
        let frame = self.builder.index(self.frames[self.frames.len() - 1]);
        self.builder.write(frame, block, 0);

        let mut parked = Parked { words: 1, ..Parked::default() };
        self.park(&mut parked, block, &kept[0])?;
        for (stretch, kept) in steps.chunks(STRETCH).zip(&kept[1..]) {
            self.stretch(stretch, kept, &mut parked, block)?;
        }
        for value in yielded {
            parked
                .get(&mut self.builder, block, value)
                .into_iter()
                .for_each(|binding| self.bind(value, binding));
        }
        self.builder.call(routines::release(), &[owner.into()]);
        Ok(())
    }

    fn stretch(
        &mut self,
        steps: &[Step],
        kept: &[Value],
        parked: &mut Parked,
        block: ir::Value,
    ) -> Result<()> {
        let mut inner =
            Emitter::new(self.func, self.builder.target, self.program, self.is_outlined);
        let words = inner.builder.words();
        (inner.parked, inner.is_in_while) = (std::mem::take(parked), self.is_in_while);
        inner.frames.push(inner.builder.read(types::I64, words, 0).into());
        steps.iter().try_for_each(|&step| inner.step(step))?;
        *parked = std::mem::take(&mut inner.parked);
        inner.park(parked, words, kept)?;

        let (body, sites) = inner.finish();
        let (Step::Op(first) | Step::Result(first, _)) = steps[0];
        let function = self.program.add_outlined(self.func.name(), body);
        // One range of no work is a plain call, on this thread and with this context.
        let call = [function.into(), block.into(), Word::Known(1), Word::Known(0)];
        self.call_with_region(first, routines::parallel(), &call, sites);
        Ok(())
    }

    fn step(&mut self, step: Step) -> Result<()> {
        let id = match step {
            Step::Op(id) => id,
            Step::Result(id, position) => return self.return_value(id, position),
        };
        // A parked value is read at each use, which for these could be in a loop.
        let captured = Vec::from_iter(
            self.func.regions(id).iter().flat_map(|&region| self.func.captures(region)),
        );
        let mut fetched =
            if captured.len() <= STRETCH { self.needs(&captured) } else { Vec::new() };
        fetched.retain(|value| !self.bindings.contains_key(value));
        fetched
            .iter()
            .try_for_each(|&value| self.binding(value).map(|binding| self.bind(value, binding)))?;
        self.needed_op(id)?;
        fetched.iter().for_each(|value| _ = self.bindings.remove(value));
        Ok(())
    }

    fn park(&mut self, parked: &mut Parked, block: ir::Value, values: &[Value]) -> Result<()> {
        for &value in values {
            let binding = if self.func.ty(value).is_scalar() {
                self.data(value)?.into()
            } else {
                self.binding(value)?
            };
            parked.put(&mut self.builder, block, value, binding);
        }
        Ok(())
    }

    fn steps(&self, region: Region) -> impl Iterator<Item = Step> {
        self.func.ops(region).flat_map(|id| {
            let (count, returns) = match self.func.op(id) {
                Op::Constant { .. } | Op::Yield => (0, false),
                Op::Return => (self.func.operands(id).len(), true),
                _ => (1, false),
            };
            (0..count).map(
                move |position| {
                    if returns { Step::Result(id, position) } else { Step::Op(id) }
                },
            )
        })
    }

    /// The values to park before the first stretch, and then after each: those made so far that are
    /// needed later.
    fn kept_values(&self, steps: &[Step], needed_at_the_end: &[Value]) -> Vec<Vec<Value>> {
        let mut kept = vec![Vec::new(); 1 + steps.len().div_ceil(STRETCH)];
        let mut made_in = FxHashMap::default();
        let mut keep =
            |value: Value, user: usize, made_in: &mut FxHashMap<Value, Option<usize>>| {
                let maker = made_in.entry(value).or_insert(Some(0)).take_if(|maker| *maker < user);
                maker.into_iter().for_each(|maker| kept[maker].push(value));
            };
        for (position, &step) in steps.iter().enumerate() {
            let (inputs, results) = match step {
                Step::Op(id) => (self.needs(&self.func.inputs(id)), self.func.results(id)),
                Step::Result(id, position) => {
                    (self.needs(&[self.func.operands(id)[position]]), &[][..])
                }
            };
            let number = 1 + position / STRETCH;
            inputs.into_iter().for_each(|input| keep(input, number, &mut made_in));
            made_in.extend(results.iter().map(|&result| (result, Some(number))));
        }
        needed_at_the_end.iter().for_each(|&value| keep(value, usize::MAX, &mut made_in));
        kept
    }

    /// What must be bound for these values to be used. Constants, views of them and vectors are
    /// made at each use.
    fn needs(&self, values: &[Value]) -> Vec<Value> {
        let mut pending = values.to_vec();
        let mut needed = Vec::new();
        while let Some(value) = pending.pop() {
            match self.func.def(value) {
                Some(id)
                    if self.func.constant(value).is_some()
                        || self.is_vector(value)
                        || self.views_a_constant(id) =>
                {
                    pending.extend(self.func.operands(id));
                }
                _ => needed.push(value),
            }
        }
        needed
    }
}

/// Replaces the registers of a scalar, a buffer or an object, always in the same order.
fn with_registers(
    binding: Binding,
    mut replace: impl FnMut(ir::Value, ir::Type) -> ir::Value,
) -> Binding {
    let mut word = |word, ty| {
        if let Word::Held(register) = word { Word::Held(replace(register, ty)) } else { word }
    };
    match binding {
        Binding::Data(data) if let Some(held) = data.as_uniform() => {
            Data::uniform(data.element, word(held, scalar_type(data.element))).into()
        }
        Binding::Buffer(Buffer { element, address, owner, extents }) => {
            let address = word(address, types::I64);
            let extents = extents.into_iter().map(|extent| word(extent, types::I64)).collect();
            let owner = if let Owner::Held(block) = owner {
                Owner::Held(replace(block, types::I64))
            } else {
                owner
            };
            Buffer { element, address, owner, extents }.into()
        }
        Binding::Object(object) => Binding::Object(replace(object, types::I64)),
        other => other,
    }
}
