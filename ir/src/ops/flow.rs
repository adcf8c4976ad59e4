//! How values flow into, around and out of the regions of `core.if`, `core.switch` and
//! `core.while`.

use smallvec::{SmallVec, smallvec};

use super::{Control, Op};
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
        if self.op(id).definition().control != Control::Flows {
            return None;
        }
        // The ops whose operands become the results: a loop that does not run passes its own on,
        // and its condition yields none of them.
        let mut suppliers = Vec::new();
        let mut yielding = self.regions(id);
        if *self.op(id) == Op::While {
            suppliers.push(id);
            yielding = &yielding[1..];
        }
        for &region in yielding {
            if self.yielded(region).is_some() {
                suppliers.extend(self.last_op(region));
            }
        }

        let mut flows = Vec::new();
        for (position, &result) in self.results(id).iter().enumerate() {
            let sources = suppliers.iter().map(|&op| Use { op, operand: position }).collect();
            let mut targets = smallvec![result];
            for &region in self.regions(id) {
                targets.extend(self.args(region).get(position).copied());
            }
            flows.push(Flow { sources, targets });
        }
        Some(flows)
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
