//! The call of a block routine that an op of a loop becomes.

use smallvec::{SmallVec, smallvec};
use tenon_ir::{ElementType, Elementwise, Func, Op, OpId, Value};

use crate::vectorize::marks::combiners;
use crate::vectorize::uniformity::LaneAnalysis;

pub(super) struct Call {
    pub routine: Routine,
    /// The scalars of the loop whose blocks it reads.
    pub arguments: SmallVec<[Value; 2]>,
    /// The scalar of the loop whose block it writes.
    pub result: Value,
}

#[derive(Clone, Copy)]
pub(super) enum Routine {
    /// `loop.apply` of this function.
    Apply(Elementwise),
    /// `loop.sum_exp`, which is the middle of a softmax: `exp(x - shift)`, and the sum of those.
    SumExp {
        /// An invariant that is subtracted first.
        shift: Option<Value>,
        /// Which of the loop's results is the sum.
        sum_position: Option<usize>,
    },
}

impl Call {
    /// `None` unless the op, which stands in the body of `for_loop`, calls a routine in each lane.
    pub fn of(func: &Func, for_loop: OpId, lanes: &LaneAnalysis, id: OpId) -> Option<Self> {
        let function = lanes.routine(func, id)?;
        let result = func.results(id)[0];
        let is_f32 = func.ty(result).element() == Some(ElementType::F32);
        if function == Elementwise::Exp
            && is_f32
            && let Some(call) = Self::sum_exp(func, for_loop, id)
        {
            return Some(call);
        }
        Some(Self {
            routine: Routine::Apply(function),
            arguments: func.operands(id).into(),
            result,
        })
    }

    /// Matches an exponential that can take over a subtraction before it, a sum after it, or both.
    fn sum_exp(func: &Func, for_loop: OpId, exp: OpId) -> Option<Self> {
        let body = func.regions(for_loop)[0];
        let result = func.results(exp)[0];

        let mut argument = func.operands(exp)[0];
        let mut shift = None;
        if let Some((Op::Map(Elementwise::Sub), &[minuend, subtrahend])) = func.producer(argument)
            && !func.is_defined_within(body, subtrahend)
        {
            argument = minuend;
            shift = Some(subtrahend);
        }

        let mut reductions = func.yielded(body)?.iter().zip(combiners(func, for_loop).iter());
        let sum_position = reductions
            .position(|(&term, &combiner)| term == result && combiner == Elementwise::Add);
        if shift.is_none() && sum_position.is_none() {
            return None;
        }
        let routine = Routine::SumExp { shift, sum_position };
        Some(Self { routine, arguments: smallvec![argument], result })
    }

    /// Whether the call gives the loop's result at this position.
    pub fn gives_result(&self, position: usize) -> bool {
        match self.routine {
            Routine::Apply(_) => false,
            Routine::SumExp { sum_position, .. } => sum_position == Some(position),
        }
    }
}
