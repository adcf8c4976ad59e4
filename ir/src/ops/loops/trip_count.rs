//! How often a `loop.for` runs, as far as its bounds show.

use crate::analysis::Poly;
use crate::{Elementwise, Func, Op, OpId, Value};

impl Func {
    /// The number of indices of a `loop.for`, if that is a constant.
    #[doc(hidden)]
    pub fn trip_count(&self, id: OpId) -> Option<i64> {
        let [begin, end] = self.loop_bounds(id);
        self.constant_distance(begin, end)
    }

    /// An upper bound on the trip count. A loop over one block of a strip-mined loop has no
    /// constant count, but it ends at a minimum, of which one operand is a whole block away.
    #[doc(hidden)]
    pub fn max_trip_count(&self, id: OpId) -> Option<i64> {
        let [begin, end] = self.loop_bounds(id);
        match self.producer(end) {
            Some((Op::Map(Elementwise::Min), ends)) => {
                ends.iter().filter_map(|&end| self.constant_distance(begin, end)).min()
            }
            _ => self.constant_distance(begin, end),
        }
    }

    /// The `begin` and `end` of a `loop.for`.
    #[doc(hidden)]
    pub fn loop_bounds(&self, id: OpId) -> [Value; 2] {
        *self.operands(id).first_chunk().expect("a loop has two bounds")
    }

    fn constant_distance(&self, begin: Value, end: Value) -> Option<i64> {
        let distance = Poly::of(self, end).minus(&Poly::of(self, begin)).as_constant()?;
        Some(distance.max(0))
    }
}
