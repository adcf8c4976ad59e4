//! What a pass may do with an op: drop it, merge it with its twin, or run it early. Each answer
//! follows from the [`Effects`] of the op and of those in its regions.

use std::ops::Range;

use tenon_element::Number;

use super::{Effects, Op, ResultOwner};
use crate::{Func, OpId, Value};

impl Func {
    /// Whether an op must run even if nothing uses its results.
    pub fn has_effects(&self, id: OpId) -> bool {
        match self.op(id).definition().effects {
            Effects::Pure(_) | Effects::Unrepeatable => {
                self.children(id).any(|child| self.has_effects(child))
            }
            // All that its region writes is a destination or scratch memory. On tensors, that is
            // seen only through its results.
            Effects::FillsDestinations(_) => self.results(id).is_empty(),
            Effects::MayStop | Effects::Arbitrary => true,
        }
    }

    /// Whether an equal op that has already run makes this one needless.
    pub fn is_repeatable(&self, id: OpId) -> bool {
        match self.op(id).definition().effects {
            Effects::Pure(_) | Effects::MayStop => {
                self.children(id).all(|child| self.is_repeatable(child))
            }
            Effects::Unrepeatable | Effects::FillsDestinations(_) | Effects::Arbitrary => false,
        }
    }

    /// Whether an op may run where it otherwise would not: it cannot fail, and relies on no earlier
    /// check.
    pub fn is_speculatable(&self, id: OpId) -> bool {
        match self.op(id).definition().effects {
            Effects::Pure(may_run_early) => may_run_early(self, id),
            Effects::Unrepeatable
            | Effects::MayStop
            | Effects::FillsDestinations(_)
            | Effects::Arbitrary => false,
        }
    }

    /// The positions of a kernel's destinations among its operands. Other ops have none.
    #[doc(hidden)]
    pub fn destinations(&self, id: OpId) -> Range<usize> {
        match self.op(id).definition().effects {
            Effects::FillsDestinations(positions) => positions(self, id),
            Effects::Pure(_) | Effects::Unrepeatable | Effects::MayStop | Effects::Arbitrary => {
                0..0
            }
        }
    }

    /// The value that owns the memory behind this one.
    #[doc(hidden)]
    pub fn underlying(&self, mut value: Value) -> Value {
        while let Some((op, operands)) = self.producer(value)
            && op.definition().results == ResultOwner::FirstOperand
        {
            value = operands[0];
        }
        value
    }

    /// Whether a divisor is an integer that is not known to be free of zeros.
    #[doc(hidden)]
    pub fn may_divide_by_zero(&self, divisor: Value) -> bool {
        let is_float = self.ty(divisor).element().is_some_and(|element| element.is_float());
        let may_be_zero =
            self.uniform_constant(divisor).is_none_or(|value| value == Number::Int(0));
        !is_float && may_be_zero
    }

    /// The one value that every element of a constant, or of a broadcast constant, has.
    pub fn uniform_constant(&self, mut value: Value) -> Option<Number> {
        while let (Op::Broadcast | Op::Splat, &[source, ..]) = self.producer(value)? {
            value = source;
        }
        self.constant(value)?.uniform()
    }

    /// The ops that stand directly in an op's regions.
    fn children(&self, id: OpId) -> impl Iterator<Item = OpId> {
        self.regions(id).iter().flat_map(|&region| self.ops(region))
    }
}
