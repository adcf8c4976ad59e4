//! `loop.for`. A vector loop runs in stages of ever fewer lanes; a serial one may keep several
//! partial results.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, types};
use tenon_ir::{ElementType, Elementwise, Numerics, Op, OpId, Region, Value};

use super::arithmetic::Step;
use super::unroll::{Body, invariant_bounds};
use super::{Emitter, Result};
use crate::clif::{Data, Registers, Word};

/// The lanes of the stage that follows the widest, where the count is not known.
const NARROW_LANES: usize = 4;
/// A shorter loop does not repay tests before it.
const MIN_TRIPS_TO_TEST: i64 = 64;

/// The indices from `begin` on, in steps, while a whole step is left before `end`.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    pub begin: Word,
    pub end: Word,
    pub step: usize,
    /// Up to this many steps are written out one after the other.
    pub unrolled: usize,
    /// The loop, if each step polls for a reason to stop.
    pub polled: Option<OpId>,
}

impl Steps {
    pub fn plain(begin: Word, end: Word) -> Self {
        Self { begin, end, step: 1, unrolled: 1, polled: None }
    }
}

impl Emitter<'_> {
    pub(super) fn for_op(
        &mut self,
        id: OpId,
        combine: &[Elementwise],
        is_vector: bool,
    ) -> Result<()> {
        let bounds = self.words(self.func.operands(id))?;
        let identity = |(&result, function): (&Value, &Elementwise)| {
            let element = self.func.ty(result).element()?;
            Some(Data::constant(element, function.identity(element)?))
        };
        let sums = self.func.results(id).iter().zip(combine).map(identity).collect::<Option<_>>();
        let mut sums: Vec<_> =
            sums.ok_or_else(|| self.unsupported(id, "its results cannot be combined"))?;
        if !is_vector {
            sums = self.serial_loop(id, combine, bounds[0], bounds[1], sums)?;
        } else if std::mem::replace(&mut self.is_in_vector_loop, true) {
            return Err(self.unsupported(id, "vector loops do not nest"));
        } else {
            self.vector_loop(id, combine, &bounds, &mut sums)?;
            self.is_in_vector_loop = false;
        }
        self.func.results(id).iter().zip(sums).for_each(|(&result, sum)| self.bind(result, sum));
        Ok(())
    }

    fn serial_loop(
        &mut self,
        id: OpId,
        combine: &[Elementwise],
        begin: Word,
        end: Word,
        sums: Vec<Data>,
    ) -> Result<Vec<Data>> {
        let region = self.func.regions(id)[0];
        let count = self.builder.distance(begin, end);
        let body = Body::of(self.func, region);
        // Inside a vector loop, the number of partial sums would follow the number of lanes. That
        // in turn depends on where the threads' ranges end.
        let keeps_order = self.is_in_vector_loop && self.builder.numerics == Numerics::Strict;
        let ways = if keeps_order { 1 } else { body.ways(self.builder.lanes, count) };
        let unrolled = body.unrolled(self.builder.lanes);
        let are_vectors: Vec<_> =
            self.func.results(id).iter().map(|&result| self.is_vector(result)).collect();
        let width = sums.len();
        let steps = Steps {
            begin,
            end,
            step: ways,
            unrolled: unrolled / ways,
            polled: self.polled(id, &body, count),
        };

        let mut partial: Vec<_> = (0..ways).flat_map(|_| sums.clone()).collect();
        let next = self.repeat(
            steps,
            &mut partial,
            &are_vectors.repeat(ways),
            |emitter, index, partial| {
                (0..ways).try_for_each(|way| {
                    let index = emitter.builder.offset(index, way as i64);
                    emitter.iteration(
                        region,
                        combine,
                        index,
                        &mut partial[way * width..][..width],
                        false,
                    )
                })
            },
        )?;
        while partial.len() > width {
            let upper = partial.split_off(partial.len() / 2);
            for ((sum, other), &function) in
                partial.iter_mut().zip(upper).zip(combine.iter().cycle())
            {
                *sum = self.builder.map(function, &[sum, &other]);
            }
        }
        if ways > 1 {
            let steps = Steps { unrolled, ..Steps::plain(next, end) };
            self.repeat(steps, &mut partial, &are_vectors, |emitter, index, sums| {
                emitter.iteration(region, combine, index, sums, true)
            })?;
        }
        Ok(partial)
    }

    /// The loop, if it must look at each step whether its run is to stop.
    fn polled(&self, id: OpId, body: &Body, count: Option<i64>) -> Option<OpId> {
        // The runtime polls between the ranges and blocks that an outlined region's outermost loop
        // runs over.
        let around =
            self.func.parent_op(self.func.parent_region(id)).map(|around| self.func.op(around));
        let is_split = matches!(around, Some(Op::Parallel | Op::LibraryCall { .. }));
        (!is_split && body.may_run_long(count)).then_some(id)
    }

    fn vector_loop(
        &mut self,
        id: OpId,
        combine: &[Elementwise],
        bounds: &[Word],
        sums: &mut [Data],
    ) -> Result<()> {
        let region = self.func.regions(id)[0];
        let mut begin = bounds[0];
        let end = bounds[1];
        let given = bounds.get(2).map(|&wide| Data::uniform(ElementType::Bool, wide));
        let wide = self.assume_numbers(region, self.builder.distance(begin, end), given)?;
        let wide_end = wide.map_or(end, |wide| {
            let [end, begin] = [end, begin].map(|index| Data::uniform(ElementType::I64, index));
            let chosen = self.builder.select(&wide, &end, &begin);
            chosen.as_uniform().expect("scalars give a scalar")
        });
        let body = Body::of(self.func, region);
        let widest = body.lanes(self.builder.target.vector_registers());
        let outer_vectors = self.outer_vector_ops(region);
        let are_vectors = vec![true; sums.len()];
        let polled = self.polled(id, &body, self.builder.distance(begin, end));

        self.builder.lanes = widest;
        for lanes in (0..=widest.ilog2()).rev().map(|power| 1 << power) {
            let end = if lanes == 1 { end } else { wide_end };
            let is_needed = match self.builder.distance(begin, end) {
                Some(left) => left >= lanes as i64,
                None => [widest, NARROW_LANES, 1].contains(&lanes),
            };
            self.builder.narrow_lanes(sums, combine, lanes);
            if is_needed {
                outer_vectors.iter().try_for_each(|&id| self.op(id))?;
                let steps = Steps {
                    begin,
                    end,
                    step: lanes,
                    unrolled: body.unrolled(lanes).min(2),
                    polled,
                };
                begin = self.repeat(steps, sums, &are_vectors, |emitter, index, sums| {
                    emitter.iteration(region, combine, index, sums, lanes < widest)
                })?;
            }
        }
        self.builder.numbers.clear();
        Ok(())
    }

    /// Adds to the condition for running wide that no bound of a minimum or maximum is NaN, as each
    /// is then one instruction.
    fn assume_numbers(
        &mut self,
        region: Region,
        count: Option<i64>,
        mut wide: Option<Data>,
    ) -> Result<Option<Data>> {
        let bounds = invariant_bounds(self.func, region);
        if self.builder.target.is_x86
            && bounds.len() > 1
            && count.is_none_or(|count| count >= MIN_TRIPS_TO_TEST)
        {
            for bound in bounds {
                let bound = self.data(bound)?;
                let is_number = self.builder.map(Elementwise::Eq, &[&bound, &bound]);
                wide = [wide, Some(is_number)]
                    .into_iter()
                    .flatten()
                    .reduce(|a, b| self.builder.map(Elementwise::And, &[&a, &b]));
                self.builder.numbers.extend(bound.as_uniform());
            }
        }
        Ok(wide)
    }

    /// The ops outside a region that make the vectors which it reads, each after those that it
    /// needs.
    pub(super) fn outer_vector_ops(&self, region: Region) -> Vec<OpId> {
        let mut pending: Vec<_> =
            self.func.captures(region).into_iter().map(|value| (value, false)).collect();
        let mut ops = Vec::new();
        while let Some((value, is_ready)) = pending.pop() {
            let Some(id) =
                self.func.def(value).filter(|id| self.is_vector(value) && !ops.contains(id))
            else {
                continue;
            };
            if is_ready {
                ops.push(id);
            } else {
                pending.push((value, true));
                pending.extend(self.func.operands(id).iter().map(|&operand| (operand, false)));
            }
        }
        ops
    }

    fn iteration(
        &mut self,
        region: Region,
        combine: &[Elementwise],
        index: Word,
        sums: &mut [Data],
        is_tail: bool,
    ) -> Result<()> {
        self.bind_index(self.func.args(region)[0], index);
        let yielded = self.region(region)?.unwrap_or_default();
        let mixes_lanes = self
            .func
            .parent_op(region)
            .is_some_and(|id| matches!(self.func.op(id), Op::For { vector: true, .. }));
        for ((sum, &value), &function) in sums.iter_mut().zip(yielded).zip(combine) {
            *sum = self.accumulate(function, sum, value, Step { mixes_lanes, is_tail })?;
        }
        Ok(())
    }

    /// Emits `body` for each step, carrying values from one to the next, and returns the first
    /// index that is left.
    pub(super) fn repeat(
        &mut self,
        Steps { begin, end, step, unrolled, polled }: Steps,
        carried: &mut [Data],
        are_vectors: &[bool],
        mut body: impl FnMut(&mut Self, Word, &mut [Data]) -> Result<()>,
    ) -> Result<Word> {
        let step = step as i64;
        let count = self.builder.distance(begin, end).map(|distance| distance.max(0) / step);
        if let Some(count) = count.filter(|&count| count <= unrolled.max(1) as i64) {
            for done in 0..count {
                let index = self.builder.offset(begin, done * step);
                body(self, index, carried)?;
            }
            return Ok(self.builder.offset(begin, count * step));
        }
        let header = self.builder.new_block();
        let exit = self.builder.new_block();
        let last = self.builder.offset(end, -step);
        let initial = self.send_carried(begin, carried, are_vectors);
        let entry = if count.is_some() {
            self.builder.jump(header, &initial)
        } else {
            let last = self.builder.index(last);
            let runs = self.builder.ins().icmp(IntCC::SignedLessThanOrEqual, initial[0], last);
            self.builder.branch(runs, (header, &initial), (exit, &initial))
        };

        // What is hoisted over a poll would have to be saved for its call.
        self.builder.enter_scope(header, polled.is_none().then_some(entry));
        let index = self.receive_carried(header, carried, are_vectors);
        polled.inspect(|&id| self.poll(id));
        body(self, index, carried)?;
        let next = self.builder.offset(index, step);
        let values = self.send_carried(next, carried, are_vectors);
        let last = self.builder.index(last);
        let goes_on = self.builder.ins().icmp(IntCC::SignedLessThanOrEqual, values[0], last);
        self.builder.branch(goes_on, (header, &values), (exit, &values));
        self.builder.leave_scope();

        let next = self.receive_carried(exit, carried, are_vectors);
        self.builder.switch_to(exit);
        Ok(count.map_or(next, |count| self.builder.offset(begin, count * step)))
    }

    fn send_carried(&mut self, index: Word, carried: &[Data], are_vectors: &[bool]) -> Registers {
        let mut values = Registers::from_slice(&[self.builder.index(index)]);
        carried
            .iter()
            .zip(are_vectors)
            .for_each(|(data, &is_vector)| values.extend(self.builder.send(data, is_vector)));
        values
    }

    fn receive_carried(
        &mut self,
        block: Block,
        carried: &mut [Data],
        are_vectors: &[bool],
    ) -> Word {
        let index = self.builder.add_parameter(block, types::I64);
        for (data, &is_vector) in carried.iter_mut().zip(are_vectors) {
            *data = self.builder.receive(block, data.element, is_vector);
        }
        index.into()
    }
}
