//! `loop.for`, laid out as its [`Schedule`] says.
//!
//! With `lanes = [64, 16, 1]` and `masked_tail = 16`, a vector loop of `f32`s on AVX-512 becomes:
//!
//! ```text
//! while 64 indices are left:  the body, with four registers for each vector
//! combine the accumulators' four registers into one
//! while 16 are left:  the body, with one
//! while any are left:  the body, with a mask on its loads and stores
//! combine the accumulators' 16 lanes into a scalar
//! ```

use tenon_ir::ops::loops::Schedule;
use tenon_ir::{Elementwise, OpId, Value};

use super::{Binding, Emitter, Result, Stage};
use crate::x86::{Condition, Reg, Shape, Vector, Word};

/// The `loop.for` that is being emitted.
#[derive(Clone, Copy)]
struct ForLoop<'a> {
    id: OpId,
    combine: &'a [Elementwise],
    schedule: &'a Schedule,
}

impl ForLoop<'_> {
    /// The steps of `size` indices that it takes in a stage.
    fn steps(&self, stage: usize, begin: Word, end: &Word, size: usize) -> Steps {
        Steps {
            begin,
            last_start: end.plus(-(size as i64)),
            size: (size as i64).into(),
            unroll: self.schedule.unroll_in(stage),
            polls_at: (!self.schedule.no_poll).then_some(self.id),
        }
    }
}

/// The indices from `begin` up to and including `last_start`, `size` apart.
struct Steps {
    begin: Word,
    last_start: Word,
    size: Word,
    /// If there are known to be at most this many, they are written out in place of a loop.
    unroll: usize,
    /// The op to blame if a poll stops the run. Without one, nothing polls.
    polls_at: Option<OpId>,
}

impl Steps {
    /// How many there are and how far apart, if those are constants.
    fn known(&self) -> Option<(i64, i64)> {
        let size = self.size.as_constant()?;
        let span = self.last_start.minus(&self.begin).as_constant()?;
        Some((if span < 0 { 0 } else { (span / size).saturating_add(1) }, size))
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn for_op(
        &mut self,
        id: OpId,
        combine: &[Elementwise],
        is_vector: bool,
        schedule: &Schedule,
    ) -> Result<()> {
        let for_loop = ForLoop { id, combine, schedule };
        let bounds = self.func.loop_bounds(id).map(|bound| self.word(bound));
        let results = if is_vector {
            self.vector_loop(for_loop, bounds)?
        } else {
            self.serial_loop(for_loop, bounds)?
        };
        self.bindings.extend(self.func.results(id).iter().copied().zip(results));
        Ok(())
    }

    fn serial_loop(&mut self, for_loop: ForLoop, [begin, end]: [Word; 2]) -> Result<Vec<Binding>> {
        let results = self.func.results(for_loop.id);
        let stage = self.stage.map_or(0, |stage| stage.number);
        let jam = for_loop.schedule.jam;
        let interleave = jam.unwrap_or(for_loop.schedule.interleave_in(stage));

        // Each copy of the body has a set of accumulators to itself.
        let mut partials = Vec::new();
        for _ in 0..interleave {
            for (&result, &function) in results.iter().zip(for_loop.combine) {
                partials.push(self.identity(function, result));
            }
        }
        let steps = for_loop.steps(stage, begin, &end, interleave);
        let rest = self.counted_loop(steps, &mut partials, |emitter, first, partials| {
            let mut starts = Vec::new();
            for copy in 0..interleave {
                if jam.is_some() {
                    starts.push(emitter.code.begin_run(copy));
                }
                let own = &mut partials[copy * results.len()..][..results.len()];
                emitter.serial_step(for_loop, first.plus(copy as i64), own)?;
            }
            if jam.is_some() {
                emitter.code.jam(&starts);
            }
            Ok(())
        })?;
        if interleave == 1 {
            return Ok(partials);
        }

        // Combining halves makes a tree, whose branches do not wait for each other.
        while partials.len() > results.len() {
            let upper = partials.split_off(partials.len() / 2);
            let kinds = for_loop.combine.iter().zip(results).cycle();
            for ((lower, upper), (&function, &result)) in partials.iter_mut().zip(upper).zip(kinds)
            {
                let element = self.element_of(result);
                *lower = self.map(function, &[(lower.clone(), element), (upper, element)]);
            }
        }
        // Less than one step is left.
        let unroll = if jam.is_some() { 1 } else { interleave };
        let remainder = Steps { unroll, polls_at: None, ..for_loop.steps(stage, rest, &end, 1) };
        self.counted_loop(remainder, &mut partials, |emitter, index, partials| {
            emitter.serial_step(for_loop, index, partials)
        })?;
        Ok(partials)
    }

    fn serial_step(
        &mut self,
        for_loop: ForLoop,
        index: Word,
        partials: &mut [Binding],
    ) -> Result<()> {
        let terms = self.loop_body(for_loop, index)?;
        for ((partial, &term), &function) in partials.iter_mut().zip(terms).zip(for_loop.combine) {
            *partial = self.accumulate(function, partial.clone(), term);
        }
        Ok(())
    }

    fn vector_loop(
        &mut self,
        for_loop: ForLoop,
        [mut begin, end]: [Word; 2],
    ) -> Result<Vec<Binding>> {
        let ForLoop { id, schedule, .. } = for_loop;
        let is_wide = match self.func.operands(id).get(2) {
            Some(&condition) => self.word(condition),
            None => 1.into(),
        };
        // If the condition is false, the stages before the last stop at once.
        let wide_end = self.code.select_word(&is_wide, &end, &begin);
        let stages = self.stages(for_loop);

        self.code.confine_vectors();
        self.stage = Some(stages[0]);
        let reductions = self.reductions(id, for_loop.combine);
        let mut partials: Vec<_> = reductions.iter().map(|&it| self.start(it)).collect();
        for stage in stages {
            self.narrow(&reductions, &mut partials, stage);
            let lanes = stage.parts * stage.shape.lanes;
            let is_masked = stage.is_last && schedule.masked_tail.is_some();
            let steps = if is_masked {
                // Under a false condition, the mask lets one lane through at a time.
                let size = self.code.select_word(&is_wide, &(lanes as i64).into(), &1.into());
                Steps { size, ..for_loop.steps(stage.number, begin, &end, 1) }
            } else {
                let end = if stage.is_last { &end } else { &wide_end };
                for_loop.steps(stage.number, begin, end, lanes)
            };
            let size = steps.size.clone();
            begin = self.counted_loop(steps, &mut partials, |emitter, index, partials| {
                if is_masked {
                    let count = emitter.code.minimum(&end.minus(&index), &size);
                    let active_count = Some(emitter.code.register(&count));
                    emitter.stage = Some(Stage { active_count, ..stage });
                }
                let terms = emitter.loop_body(for_loop, index)?;
                for ((partial, &term), &reduction) in
                    partials.iter_mut().zip(terms).zip(&reductions)
                {
                    *partial = emitter.accumulate_lanes(reduction, partial.clone(), term);
                }
                Ok(())
            })?;
        }

        let results = self.finish(&reductions, partials);
        self.stage = None;
        self.code.free_vectors();
        Ok(results)
    }

    /// How each stage of a vector loop spreads its lanes over registers.
    fn stages(&self, for_loop: ForLoop) -> Vec<Stage> {
        let widest_bytes = self.func.widest_lane_bytes(for_loop.id);
        let register_lanes = self.code.isa.register_bytes() / widest_bytes;
        let counts = for_loop.schedule.stages();
        let mut stages = Vec::new();
        for (number, &lanes) in counts.iter().enumerate() {
            let is_last = number + 1 == counts.len();
            let lanes = for_loop.schedule.masked_tail.filter(|_| is_last).unwrap_or(lanes);
            let shape = Shape { lanes: lanes.min(register_lanes), widest_bytes };
            stages.push(Stage {
                number,
                shape,
                parts: lanes / shape.lanes,
                active_count: None,
                is_last,
            });
        }
        stages
    }

    /// Emits one copy of a loop's region, and gives what it yields.
    fn loop_body(&mut self, for_loop: ForLoop, index: Word) -> Result<&'a [Value]> {
        let body = self.func.regions(for_loop.id)[0];
        self.bindings.insert(self.func.args(body)[0], Binding::Word(index));
        self.region(body)
    }

    /// Emits `body` for the first index of each step, and gives the first index after the last.
    fn counted_loop(
        &mut self,
        steps: Steps,
        partials: &mut [Binding],
        mut body: impl FnMut(&mut Self, Word, &mut [Binding]) -> Result<()>,
    ) -> Result<Word> {
        let known = steps.known();
        let known_rest = known.map(|(count, size)| steps.begin.plus(count.wrapping_mul(size)));
        if let Some((count, size)) = known
            && count <= steps.unroll as i64
        {
            for step in 0..count {
                body(self, steps.begin.plus(step * size), partials)?;
            }
            return Ok(steps.begin.plus(count * size));
        }

        let mut variables = self.carried_registers(partials);
        variables.push(self.code.register(&steps.begin));
        for variable in &mut variables {
            *variable = self.code.loop_variable(*variable);
        }
        let index = Word::from(variables[variables.len() - 1]);
        let goes_on = self.code.compare(Condition::LessOrEqual, &index, &steps.last_start);
        rebind(partials, &variables);

        self.code.open_loop();
        if let Some(id) = steps.polls_at {
            self.poll(id);
        }
        body(self, index.clone(), partials)?;
        let mut values = self.carried_registers(partials);
        values.push(self.code.register(&index.plus_scaled(&steps.size, 1)));
        for (&variable, value) in variables.iter().zip(values) {
            self.code.assign(variable, value);
        }
        self.code.close_loop(goes_on, known.is_some(), &variables);

        rebind(partials, &variables);
        Ok(known_rest.unwrap_or(index))
    }

    /// The registers that take some values around a loop, or out of a branch.
    pub(super) fn carried_registers(&mut self, values: &[Binding]) -> Vec<Reg> {
        let mut registers = Vec::new();
        for value in values {
            match value {
                Binding::Word(word) => registers.push(self.code.register(word)),
                Binding::Float(scalar) => registers.push(scalar.register),
                Binding::Vector(parts) => registers.extend(parts.iter().map(|part| part.register)),
            }
        }
        registers
    }
}

/// Puts values in other registers, which are in the order of [`Emitter::carried_registers`].
fn rebind(values: &mut [Binding], registers: &[Reg]) {
    let mut registers = registers.iter().copied();
    let mut next = || registers.next().expect("each value has its registers");
    for value in values {
        match value {
            Binding::Word(word) => *word = next().into(),
            Binding::Float(scalar) => *scalar = Vector::new(scalar.element, next()),
            Binding::Vector(parts) => {
                for part in parts {
                    *part = Vector::new(part.element, next());
                }
            }
        }
    }
}
