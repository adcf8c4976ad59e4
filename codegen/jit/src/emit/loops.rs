//! `loop.for`, laid out as its [`Schedule`] says.
//!
//! A serial loop with an interleave count of 2 becomes:
//!
//! ```text
//! for i in steps of 2:  a = combine(a, body(i));  b = combine(b, body(i + 1))
//! a = combine(a, b)
//! for the index that may be left:  a = combine(a, body(i))
//! ```

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, Block, InstBuilder, types};
use tenon_ir::ops::loops::Schedule;
use tenon_ir::{Elementwise, Op, OpId};

use super::{Emitter, Result};
use crate::clif::{Numeric, ReductionFacts, Registers, Scalar};
use crate::machine::RegisterAllocation;

/// The `loop.for` that is being emitted.
#[derive(Clone, Copy)]
pub(super) struct ForLoop<'a> {
    pub id: OpId,
    pub combine: &'a [Elementwise],
    pub is_vector: bool,
    pub schedule: &'a Schedule,
}

impl ForLoop<'_> {
    /// The steps of `size` indices that it takes in a stage.
    pub fn steps(&self, stage: usize, begin: Scalar, end: Scalar, size: usize) -> Steps {
        let unroll = self.schedule.unroll_in(stage);
        let polls_at = (!self.schedule.no_poll).then_some(self.id);
        Steps { begin, end, size, unroll, polls_at }
    }
}

/// The indices from `begin` on, `size` at a time, for as long as a whole step is left before `end`.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    begin: Scalar,
    end: Scalar,
    size: usize,
    /// If there are known to be at most this many, they are written out in place of a loop.
    unroll: usize,
    /// The op to blame if a poll stops the run. Without one, nothing polls.
    polls_at: Option<OpId>,
}

impl Steps {
    pub fn unpolled(begin: Scalar, end: Scalar) -> Self {
        Self { begin, end, size: 1, unroll: 1, polls_at: None }
    }
}

/// A partial result, which a loop carries from each step to the next.
#[derive(Clone)]
pub(super) struct Accumulator {
    pub value: Numeric,
    pub is_vector: bool,
}

/// Whether a step works on accumulators that have been combined with others. That may have given a
/// NaN either sign.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Main,
    Remainder,
}

impl Emitter<'_> {
    pub(super) fn for_op(
        &mut self,
        id: OpId,
        combine: &[Elementwise],
        is_vector: bool,
        schedule: &Schedule,
    ) -> Result<()> {
        let results = self.func.results(id);
        let mut accumulators = Vec::new();
        for (&result, function) in results.iter().zip(combine) {
            let element = self.element_of(result);
            let identity = function.identity(element).expect("the verifier has seen it reduce");
            let value = Numeric::constant(element, identity);
            accumulators
                .push(Accumulator { value, is_vector: is_vector || self.is_vector(result) });
        }

        let for_loop = ForLoop { id, combine, is_vector, schedule };
        if is_vector {
            self.vector_loop(for_loop, &mut accumulators)?;
        } else {
            self.serial_loop(for_loop, &mut accumulators)?;
        }
        for (&result, accumulator) in results.iter().zip(accumulators) {
            self.bind(result, accumulator.value);
        }
        Ok(())
    }

    fn serial_loop(
        &mut self,
        for_loop: ForLoop,
        accumulators: &mut Vec<Accumulator>,
    ) -> Result<()> {
        let [begin, end] = self.operands(for_loop.id);
        let begin = self.scalar(begin)?;
        let end = self.scalar(end)?;
        let stage = self.vector_stage.unwrap_or(0);
        let interleave = for_loop.schedule.interleave_in(stage);
        let result_count = accumulators.len();

        // Each copy of the body has a set of accumulators to itself.
        for _ in 1..interleave {
            accumulators.extend_from_within(..result_count);
        }
        let steps = for_loop.steps(stage, begin, end, interleave);
        let rest = self.counted_loop(steps, accumulators, |emitter, first, accumulators| {
            for copy in 0..interleave {
                let index = emitter.clif.offset(first, copy as i64);
                let own = &mut accumulators[copy * result_count..][..result_count];
                emitter.loop_body(for_loop, index, own, Phase::Main)?;
            }
            Ok(())
        })?;
        if interleave == 1 {
            return Ok(());
        }

        // Combining halves makes a tree, whose branches do not wait for each other.
        while accumulators.len() > result_count {
            let upper = accumulators.split_off(accumulators.len() / 2);
            let functions = for_loop.combine.iter().cycle();
            for ((lower, upper), &function) in accumulators.iter_mut().zip(upper).zip(functions) {
                lower.value = self.clif.map(function, &[&lower.value, &upper.value]);
            }
        }
        // Less than one step is left.
        let remainder = Steps { unroll: interleave, ..Steps::unpolled(rest, end) };
        self.counted_loop(remainder, accumulators, |emitter, index, accumulators| {
            emitter.loop_body(for_loop, index, accumulators, Phase::Remainder)
        })?;
        Ok(())
    }

    /// Emits one copy of a loop's region, and accumulates what it yields.
    pub(super) fn loop_body(
        &mut self,
        for_loop: ForLoop,
        index: Scalar,
        accumulators: &mut [Accumulator],
        phase: Phase,
    ) -> Result<()> {
        let body = self.func.regions(for_loop.id)[0];
        self.bind(self.func.args(body)[0], Numeric::index(index));
        let Some(terms) = self.region(body)? else {
            return Ok(());
        };
        for (position, accumulator) in accumulators.iter_mut().enumerate() {
            let term = terms[position];
            let is_abs = matches!(self.func.producer(term), Some((Op::Map(Elementwise::Abs), _)));
            let facts = ReductionFacts {
                lanes_will_mix: for_loop.is_vector,
                are_magnitudes: is_abs && phase == Phase::Main,
            };
            let function = for_loop.combine[position];
            accumulator.value = self.accumulate(function, &accumulator.value, term, facts)?;
        }
        Ok(())
    }

    /// Emits `body` for the first index of each step, and gives the first index that is left.
    pub(super) fn counted_loop(
        &mut self,
        steps: Steps,
        accumulators: &mut [Accumulator],
        mut body: impl FnMut(&mut Self, Scalar, &mut [Accumulator]) -> Result<()>,
    ) -> Result<Scalar> {
        let Steps { begin, end, unroll, polls_at, .. } = steps;
        let size = steps.size as i64;
        let known_count = self.clif.distance(begin, end).map(|distance| distance.max(0) / size);
        if let Some(count) = known_count
            && count <= unroll as i64
        {
            for step in 0..count {
                let index = self.clif.offset(begin, step * size);
                body(self, index, accumulators)?;
            }
            return Ok(self.clif.offset(begin, count * size));
        }

        self.clif.registers = RegisterAllocation::Backtracking;
        // The test is at the bottom. It is repeated before the loop, unless that surely runs.
        let header = self.clif.new_block();
        let exit = self.clif.new_block();
        let last_start = self.clif.offset(end, -size);
        let initial = self.carried_arguments(begin, accumulators);
        let entry = match known_count {
            Some(_) => self.clif.jump(header, &initial),
            None => self.branch_if_step_left(&initial, last_start, header, exit),
        };

        // What is hoisted over a poll would have to be saved for its call.
        match polls_at {
            Some(_) => self.clif.enter_scope(header),
            None => self.clif.enter_loop(header, entry),
        }
        let index = self.carried_parameters(header, accumulators);
        if let Some(id) = polls_at {
            self.poll(id);
        }
        body(self, index, accumulators)?;
        let next = self.clif.offset(index, size);
        let carried = self.carried_arguments(next, accumulators);
        self.branch_if_step_left(&carried, last_start, header, exit);
        self.clif.leave_scope();

        let rest = self.carried_parameters(exit, accumulators);
        self.clif.switch_to(exit);
        Ok(match known_count {
            Some(count) => self.clif.offset(begin, count * size),
            None => rest,
        })
    }

    /// Takes the carried values, the first of which is the index, to one of two blocks.
    fn branch_if_step_left(
        &mut self,
        carried: &[ir::Value],
        last_start: Scalar,
        header: Block,
        exit: Block,
    ) -> ir::Inst {
        let last_start = self.clif.word(last_start);
        let is_left = self.clif.ins().icmp(IntCC::SignedLessThanOrEqual, carried[0], last_start);
        self.clif.branch(is_left, (header, carried), (exit, carried))
    }

    fn carried_arguments(&mut self, index: Scalar, accumulators: &[Accumulator]) -> Registers {
        let mut arguments = Registers::new();
        arguments.push(self.clif.word(index));
        for Accumulator { value, is_vector } in accumulators {
            arguments.extend(self.clif.edge_arguments(value, *is_vector));
        }
        arguments
    }

    /// Moves the accumulators to new parameters of a block, and gives the one for the index.
    fn carried_parameters(&mut self, block: Block, accumulators: &mut [Accumulator]) -> Scalar {
        let index = self.clif.add_parameter(block, types::I64);
        for Accumulator { value, is_vector } in accumulators {
            *value = self.clif.edge_parameters(block, value.element, *is_vector);
        }
        index.into()
    }
}
