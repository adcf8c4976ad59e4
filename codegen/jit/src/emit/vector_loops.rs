//! A vector `loop.for`, as one loop for each stage of its schedule.
//!
//! With `lanes = [16, 4, 1]`:
//!
//! ```text
//! while 16 indices are left:  the body on 16 lanes
//! combine the accumulators' 16 lanes into 4
//! while 4 are left:  the body on 4 lanes
//! combine those into 1
//! while 1 is left:  the body on scalars
//! ```
//!
//! A vector has no lanes outside such a loop. So an op out there that makes one is emitted before
//! each stage that reads it, and not in its own place.

use rustc_hash::FxHashSet;
use tenon_ir::{OpId, Region};

use super::loops::{Accumulator, ForLoop, Phase};
use super::{Emitter, Result};
use crate::clif::{Numeric, Scalar};

impl Emitter<'_> {
    pub(super) fn vector_loop(
        &mut self,
        for_loop: ForLoop,
        accumulators: &mut [Accumulator],
    ) -> Result<()> {
        let [begin, end] = self.operands(for_loop.id);
        let mut begin = self.scalar(begin)?;
        let end = self.scalar(end)?;
        let wide_end = self.end_of_wide_stages(for_loop.id, begin, end)?;
        let outer_ops = self.outer_vector_ops(self.func.regions(for_loop.id)[0]);

        let stages = for_loop.schedule.stages();
        self.clif.lanes = stages[0];
        for (stage, &lanes) in stages.iter().enumerate() {
            self.narrow_accumulators(for_loop, accumulators, lanes);
            let end = if lanes == 1 { end } else { wide_end };
            if self.clif.distance(begin, end).is_some_and(|left| left < lanes as i64) {
                continue;
            }
            self.vector_stage = Some(stage);
            for &id in &outer_ops {
                self.op(id)?;
            }
            let phase = if stage == 0 { Phase::Main } else { Phase::Remainder };
            let steps = for_loop.steps(stage, begin, end, lanes);
            begin = self.counted_loop(steps, accumulators, |emitter, index, accumulators| {
                emitter.loop_body(for_loop, index, accumulators, phase)
            })?;
        }

        self.vector_stage = None;
        for id in outer_ops {
            self.bindings.remove(&self.result(id));
        }
        Ok(())
    }

    /// Passes over an op that makes a vector outside a vector loop.
    pub(super) fn leave_to_vector_loops(&self, id: OpId) -> Result<()> {
        // Its regions could do more than make the vector.
        if self.func.regions(id).is_empty() {
            Ok(())
        } else {
            Err(self.unsupported(id, "it gives a vector outside a vector loop"))
        }
    }

    /// The ops outside a region that make the vectors which it reads, each after those that it
    /// needs.
    pub(super) fn outer_vector_ops(&self, region: Region) -> Vec<OpId> {
        enum Visit {
            Operands(OpId),
            Itself(OpId),
        }
        let vector_op = |value| self.func.def(value).filter(|_| self.is_vector(value));
        let captured = self.func.captures(region).into_iter().filter_map(vector_op);
        let mut pending: Vec<_> = captured.map(Visit::Operands).collect();
        let mut seen = FxHashSet::default();
        let mut ops = Vec::new();
        while let Some(visit) = pending.pop() {
            match visit {
                Visit::Itself(id) => ops.push(id),
                Visit::Operands(id) if seen.insert(id) => {
                    pending.push(Visit::Itself(id));
                    let sources = self.func.operands(id).iter().copied().filter_map(vector_op);
                    pending.extend(sources.map(Visit::Operands));
                }
                Visit::Operands(_) => {}
            }
        }
        ops
    }

    /// Where the stages of more than one lane stop. If the loop's condition is false, that is at
    /// once.
    fn end_of_wide_stages(&mut self, id: OpId, begin: Scalar, end: Scalar) -> Result<Scalar> {
        let Some(&is_wide) = self.func.operands(id).get(2) else {
            return Ok(end);
        };
        let is_wide = self.numeric(is_wide)?;
        let chosen = self.clif.select(&is_wide, &Numeric::index(end), &Numeric::index(begin));
        Ok(chosen.as_uniform().expect("scalars give a scalar"))
    }

    /// Goes on with fewer lanes.
    fn narrow_accumulators(
        &mut self,
        for_loop: ForLoop,
        accumulators: &mut [Accumulator],
        lanes: usize,
    ) {
        let mut values: Vec<_> = accumulators.iter().map(|it| it.value.clone()).collect();
        self.clif.reduce_lanes(&mut values, for_loop.combine, lanes);
        for (accumulator, value) in accumulators.iter_mut().zip(values) {
            accumulator.value = value;
        }
    }
}
