//! Elementwise ops on scalars and vectors.
//!
//! Two kinds of op are *sunk* into their one user, so that both become one instruction: a vector
//! load, and a `core.mul_contract` whose user adds.

use smallvec::SmallVec;
use tenon_ir::{ElementType, Elementwise, Number, Op, OpId, Value};

use super::bindings::Binding;
use super::{Emitter, Result};
use crate::clif::{Numeric, ReductionFacts};
use crate::limits::MAX_SINK_DISTANCE;

impl Emitter<'_> {
    pub(super) fn map_op(&mut self, id: OpId, function: Elementwise) -> Result<()> {
        if function == Elementwise::MulContract && self.clif.machine.has_fma && self.may_sink(id) {
            let [a, b] = self.operands(id);
            let factors = [self.numeric(a)?, self.numeric(b)?];
            return self.define(id, Binding::PendingMultiply(factors.into()));
        }
        if function == Elementwise::Add {
            let [a, b] = self.operands(id);
            for [product, addend] in [[b, a], [a, b]] {
                if let Some(factors) = self.pending_factors(product) {
                    let addend = self.numeric(addend)?;
                    let sum = self.clif.multiply_add(&factors, &addend);
                    return self.define(id, sum);
                }
            }
        }

        let mut operands = SmallVec::<[Numeric; 2]>::new();
        for &operand in self.func.operands(id) {
            operands.push(self.numeric(operand)?);
        }
        if matches!(function, Elementwise::Div | Elementwise::Rem) {
            self.check_divisor(id, &operands[1]);
        }
        let operands: SmallVec<[&Numeric; 2]> = operands.iter().collect();
        let result = self.clif.map(function, &operands);
        self.define(id, result)
    }

    pub(super) fn cast_op(&mut self, id: OpId, to: ElementType) -> Result<()> {
        let [x] = self.operands(id);
        let x = self.numeric(x)?;
        let result = self.clif.cast(x, to);
        self.define(id, result)
    }

    pub(super) fn bitcast_op(&mut self, id: OpId, to: ElementType) -> Result<()> {
        let [x] = self.operands(id);
        let x = self.numeric(x)?;
        let result = self.clif.reinterpret(x, to);
        self.define_loaded(id, result)
    }

    pub(super) fn select_op(&mut self, id: OpId) -> Result<()> {
        let [condition, if_true, if_false] = self.operands(id);
        let condition = self.numeric(condition)?;
        let if_true = self.numeric(if_true)?;
        let if_false = self.numeric(if_false)?;
        let result = self.clif.select(&condition, &if_true, &if_false);
        self.define_loaded(id, result)
    }

    pub(super) fn splat_op(&mut self, id: OpId) -> Result<()> {
        let [scalar] = self.operands(id);
        let scalar = self.numeric(scalar)?;
        self.clif.splat_early(&scalar);
        self.define(id, scalar)
    }

    pub(super) fn lanes_op(&mut self, id: OpId) -> Result<()> {
        let numbers = self.clif.lane_numbers(self.element_of(self.result(id)));
        self.define(id, numbers)
    }

    pub(super) fn assume_not_nan_op(&mut self, id: OpId) -> Result<()> {
        let [vector] = self.operands(id);
        let vector = self.numeric(vector)?;
        let mut vector = self.clif.finish_load(vector);
        vector.is_assumed_not_nan = true;
        self.define(id, vector)
    }

    /// Combines the partial result of a loop with a value that its body yields.
    pub(super) fn accumulate(
        &mut self,
        function: Elementwise,
        partial: &Numeric,
        term: Value,
        facts: ReductionFacts,
    ) -> Result<Numeric> {
        if function == Elementwise::Add
            && let Some(factors) = self.pending_factors(term)
        {
            return Ok(self.clif.multiply_add(&factors, partial));
        }
        let term = self.numeric(term)?;
        Ok(self.clif.accumulate(function, partial, term, facts))
    }

    /// Whether an op may be left to the one op that uses its result: both are in one region, and
    /// nothing between them writes to memory.
    pub(super) fn may_sink(&self, id: OpId) -> bool {
        let [user] = self.func.uses(self.result(id)) else {
            return false;
        };
        let following = std::iter::successors(self.func.next_op(id), |&id| self.func.next_op(id));
        for next in following.take(MAX_SINK_DISTANCE) {
            if next == user.op {
                return true;
            }
            if !surely_writes_nothing(self.func.op(next)) {
                return false;
            }
        }
        false
    }

    /// Binds a result that may be one of its op's operands. If that was a sunk load, it must not
    /// sink further, past what may write.
    fn define_loaded(&mut self, id: OpId, result: Numeric) -> Result<()> {
        let result = self.clif.finish_load(result);
        self.define(id, result)
    }

    fn pending_factors(&self, value: Value) -> Option<[Numeric; 2]> {
        match self.bindings.get(&value) {
            Some(Binding::PendingMultiply(factors)) => Some((**factors).clone()),
            _ => None,
        }
    }

    /// Fails the run where the instruction would trap.
    fn check_divisor(&mut self, id: OpId, divisor: &Numeric) {
        let may_be_zero = divisor.as_constant().is_none_or(|known| known == Number::Int(0));
        if divisor.element.is_integer() && may_be_zero {
            let is_zero = self.clif.map_with(Elementwise::Eq, divisor, 0);
            let is_any_zero = self.clif.any(is_zero);
            self.fail_if(id, is_any_zero, "integer division by zero");
        }
    }
}

fn surely_writes_nothing(op: &Op) -> bool {
    op.is_elementwise()
        || matches!(
            op,
            Op::Load
                | Op::Splat
                | Op::AssumeNotNan
                | Op::Lanes
                | Op::Constant { .. }
                | Op::Advance
                | Op::Check { .. }
        )
}
