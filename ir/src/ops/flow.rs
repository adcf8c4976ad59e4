//! How values flow into, around and out of the regions of `core.if`, `core.switch` and
//! `core.while`.

use smallvec::SmallVec;

use super::Op;
use crate::{Func, OpId, Use, Value};

/// One result of a control-flow op, and everything that stands for it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Flow {
    /// The operands that supply it: each branch's yield, or a loop's initial value and its body's
    /// yield.
    pub sources: SmallVec<[Use; 2]>,
    /// The values that receive it: the result, then a loop's region arguments.
    pub targets: SmallVec<[Value; 3]>,
}

impl Func {
    /// One flow per result of a control-flow op; `None` for any other op.
    pub fn flows(&self, id: OpId) -> Option<Vec<Flow>> {
        let (entry, yielding) = match self.op(id) {
            Op::If | Op::Switch => (None, self.regions(id)),
            Op::While => (Some(id), &self.regions(id)[1..]),
            _ => return None,
        };
        let yields = yielding.iter().filter(|&&region| self.yielded(region).is_some());
        let suppliers: Vec<_> =
            entry.into_iter().chain(yields.filter_map(|&region| self.last_op(region))).collect();
        let flow = |(position, &result): (usize, &Value)| {
            let args =
                self.regions(id).iter().filter_map(|&region| self.args(region).get(position));
            Flow {
                sources: suppliers.iter().map(|&op| Use { op, operand: position }).collect(),
                targets: std::iter::once(result).chain(args.copied()).collect(),
            }
        };
        Some(self.results(id).iter().enumerate().map(flow).collect())
    }

    /// Keeps the flows of a control-flow op whose position `keep` accepts. The targets of the
    /// others must be unused.
    pub fn retain_flows(&mut self, id: OpId, keep: impl Fn(usize) -> bool) {
        let Some(first) = self.flows(id).and_then(|flows| flows.into_iter().next()) else {
            return;
        };
        for source in first.sources {
            self.retain_operands(source.op, &keep);
        }
        for region in self.regions(id).to_vec() {
            self.retain_args(region, &keep);
        }
        self.retain_results(id, keep);
    }

    /// The value of an operand.
    pub fn used(&self, operand: Use) -> Value {
        self.operands(operand.op)[operand.operand]
    }
}
