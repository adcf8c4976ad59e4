//! Translates the ops of a kernel's region: accesses become loads and stores at positions, and
//! scalar code is built again where the builder puts it.

use smallvec::SmallVec;
use tenon_ir::build::{Result, Val};
use tenon_ir::{Func, Op, OpId, Region, Type, Value};

use super::{KernelLowering, OpenRegion};
use crate::loop_builder::advance;
use crate::lower_to_loops::kernels::buffer_extent;

impl<'b> KernelLowering<'b> {
    /// Translates a region whose indices are bound, and gives what it yields.
    pub(super) fn region(&mut self, region: Region) -> Result<Vec<Val<'b>>> {
        let b = self.b;
        let written = written_buffers(&b.func(), region);
        self.open_regions.push(OpenRegion { written, depth: self.induction_variables.len() });
        let ops: Vec<_> = b.func().ops(region).collect();
        for id in ops {
            // Scratch memory was made before the loops.
            if matches!(b.func().op(id), Op::Yield | Op::Scratch) {
                continue;
            }
            let loc = b.func().loc(id).clone();
            let results = b.at(&loc, || self.op(id))?;
            self.values.extend(b.func().results(id).iter().copied().zip(results));
        }
        self.open_regions.pop();
        let func = b.func();
        Ok(self.translated(func.yielded(region).expect("no rule builds the other terminators")))
    }

    /// Translates one op, and gives its results.
    pub(super) fn op(&mut self, id: OpId) -> Result<Vec<Val<'b>>> {
        let b = self.b;
        let op = b.func().op(id).clone();
        let operands = SmallVec::<[Value; 8]>::from(b.func().operands(id));
        match (&op, &operands[..]) {
            (Op::Fold { combine }, _) => self.inner_nest(id, combine),
            (Op::ForEach, _) => self.inner_nest(id, &[]),
            (Op::Read, &[memory, ref indices @ ..]) => Ok(vec![self.load(memory, indices)?]),
            (Op::Write, &[element, memory, ref indices @ ..]) => {
                let [pointer, position] = self.address(memory, indices);
                b.emit(Op::Store, &[self.value(element), pointer, position], vec![], &[]);
                Ok(vec![])
            }
            (Op::CopyBlock, &[to, ref rest @ .., count]) => {
                let rank = b.val(to).rank()?;
                let (to, to_position) = self.linearize(to, &rest[..rank]);
                let (from, from_position) = self.linearize(rest[rank], &rest[rank + 1..]);
                let pointers = [advance(to, to_position), advance(from, from_position)];
                b.emit(Op::Copy, &[pointers[0], pointers[1], self.value(count)], vec![], &[]);
                Ok(vec![])
            }
            (Op::View, _) => {
                // Accesses look through it, so it is dead unless something asks for its extents.
                let ty = b.func().types(b.func().results(id)).remove(0);
                Ok(vec![b.emit_value(op, &self.translated(&operands), ty)])
            }
            (Op::Check { .. }, _) => {
                let operands = self.translated(&operands);
                b.hoisted(&operands, false, || b.emit(op, &operands, vec![], &[]));
                Ok(vec![])
            }
            _ => Ok(vec![b.op(op, &self.translated(&operands))]),
        }
    }

    /// What a value has become. One from outside the kernel stays itself.
    fn value(&self, old: Value) -> Val<'b> {
        self.values.get(&old).copied().unwrap_or(self.b.val(old))
    }

    fn translated(&self, old: &[Value]) -> Vec<Val<'b>> {
        old.iter().map(|&old| self.value(old)).collect()
    }

    /// One extent of a buffer that the kernel uses.
    pub(super) fn extent(&self, buffer: Value, axis: usize) -> Val<'b> {
        self.value(buffer_extent(self.b, buffer, axis).value())
    }

    /// Emits a load, as far out as the writes to its buffer allow.
    fn load(&self, memory: Value, indices: &[Value]) -> Result<Val<'b>> {
        let b = self.b;
        let address = self.address(memory, indices);
        let ty = Type::scalar(b.val(memory).element()?);
        let buffer = b.func().underlying(memory);
        let Some(writer) = self.open_regions.iter().rfind(|open| open.written.contains(&buffer))
        else {
            // The buffer does not change, so the load is a value like any other.
            return Ok(b.intern(Op::Load, &address, ty));
        };

        // The same holds inside the loops below the innermost region that writes it.
        let (around_writes, below_writes) = self.induction_variables.split_at(writer.depth);
        let stays_below_writes = below_writes.iter().any(|&variable| {
            address.iter().any(|&operand| self.region_of(operand) == self.region_of(variable))
        });
        if stays_below_writes {
            return Ok(b.intern(Op::Load, &address, ty));
        }
        // Otherwise it is not shared, and does not leave the loop that writes.
        let mut anchors = address.to_vec();
        anchors.extend(around_writes.last());
        Ok(b.hoisted(&anchors, false, || b.emit_value(Op::Load, &address, ty)))
    }

    /// Splits an element's address into a pointer that the innermost loop does not change, and a
    /// position from there.
    fn address(&self, memory: Value, indices: &[Value]) -> [Val<'b>; 2] {
        let b = self.b;
        let (buffer, position) = self.linearize(memory, indices);
        let Some(&variable) = self.induction_variables.last() else {
            return [buffer, position];
        };
        if position == variable {
            return [buffer, position];
        }
        let innermost = self.region_of(variable);
        let position = b.poly(position);
        let invariant = position.filter(|factor| self.region_of(b.val(factor)) != innermost);
        let pointer = advance(buffer, b.evaluate_poly(&invariant));
        [pointer, b.evaluate_poly(&position.minus(&invariant))]
    }

    /// The buffer behind the kernel's own views, and an element's row-major position in it.
    fn linearize(&self, mut memory: Value, indices: &[Value]) -> (Val<'b>, Val<'b>) {
        let mut position = self.value(indices[0]);
        for (axis, &index) in indices.iter().enumerate().skip(1) {
            let index = self.value(index);
            position = match position.as_int() {
                Some(0) => index,
                _ => position * self.extent(memory, axis) + index,
            };
        }
        while let Some((source, offset)) = self.own_view(memory) {
            memory = source;
            if offset.as_int() != Some(0) {
                position = offset + position;
            }
        }
        (self.value(memory), position)
    }

    /// The source and the offset of a view that stands inside the kernel.
    fn own_view(&self, memory: Value) -> Option<(Value, Val<'b>)> {
        match self.b.func().producer(memory)? {
            (Op::View, &[source, offset, ..]) if self.values.contains_key(&memory) => {
                Some((source, self.value(offset)))
            }
            _ => None,
        }
    }

    fn region_of(&self, value: Val) -> Region {
        self.b.func().defining_region(value.value())
    }
}

fn written_buffers(func: &Func, region: Region) -> Vec<Value> {
    let mut written = Vec::new();
    for id in func.walk(region) {
        if let (Op::Write, &[_, memory, ..]) | (Op::CopyBlock, &[memory, ..]) =
            (func.op(id), func.operands(id))
        {
            written.push(func.underlying(memory));
        }
    }
    written
}
