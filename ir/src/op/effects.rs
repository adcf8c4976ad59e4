//! What a pass may do with an op: drop it, merge it with its twin, or run it early.

use tenon_element::Number;

use super::{Elementwise, Op};
use crate::{Func, OpId, Value};

impl Op {
    /// Whether the op itself, leaving aside its regions, must run even if nothing uses its results.
    ///
    /// Calls, dispatches and source ops may hide a check, and a while may never end.
    fn has_effect(&self, has_results: bool) -> bool {
        match self {
            Self::Source { .. } => !has_results && !self.is_terminator(),
            Self::Fused { .. } | Self::MatMulInto | Self::ConvInto { .. } => !has_results,
            Self::Check { .. } | Self::Fail { .. } | Self::Call { .. } | Self::Dispatch { .. } => {
                true
            }
            Self::Write
            | Self::CopyBlock
            | Self::Store
            | Self::Copy
            | Self::Apply { .. }
            | Self::SumExp => true,
            Self::Retain | Self::Release | Self::Unique | Self::Probe { .. } | Self::While => true,
            _ => false,
        }
    }

    /// Whether running it twice on the same operands gives interchangeable results, leaving aside
    /// its regions.
    fn is_repeatable(&self) -> bool {
        match self {
            Self::Random { .. } | Self::Dispatch { .. } => false,
            Self::Return | Self::View | Self::Advance | Self::Splat | Self::Lanes => true,
            _ => self.dialect() == "core",
        }
    }
}

impl Func {
    /// Whether an op must run even if nothing uses its results.
    pub fn has_effects(&self, id: OpId) -> bool {
        let acts = |id| self.op(id).has_effect(!self.results(id).is_empty());
        // What a kernel writes is its result.
        let contained = matches!(
            self.op(id),
            Op::Fused { .. } | Op::MatMulInto | Op::ConvInto { .. }
        );
        acts(id) || !contained && self.nested(id).any(acts)
    }

    /// Whether an equal op that has already run makes this one needless.
    pub fn is_repeatable(&self, id: OpId) -> bool {
        self.op(id).is_repeatable() && self.nested(id).all(|id| self.op(id).is_repeatable())
    }

    /// Whether an op may run where it otherwise would not: it cannot fail, and relies on no earlier
    /// check.
    pub fn is_speculatable(&self, id: OpId) -> bool {
        let operands = self.operands(id);
        let is_static = |&value: &Value| {
            self.ty(value)
                .as_tensor()
                .is_some_and(|tensor| tensor.static_count().is_some())
        };
        let all_static = || operands.iter().chain(self.results(id)).all(is_static);
        match self.op(id) {
            Op::Constant { .. } | Op::Dim { .. } | Op::ListLength | Op::OptionalIsSome => true,
            Op::Map(Elementwise::Div | Elementwise::Rem) => {
                all_static() && !self.may_divide_by_zero(operands[1])
            }
            Op::Slice { .. } | Op::Window { .. } => {
                all_static()
                    && operands[1..]
                        .iter()
                        .all(|&operand| self.constant(operand).is_some())
            }
            Op::Pack | Op::Iota | Op::Reshape | Op::Broadcast | Op::Transpose { .. } | Op::Tile => {
                all_static()
            }
            Op::Pad
            | Op::Concat { .. }
            | Op::Reduce { .. }
            | Op::Scan { .. }
            | Op::Argsort { .. } => all_static(),
            Op::MatMul | Op::Conv { .. } | Op::ConvTranspose { .. } => all_static(),
            op => op.is_elementwise() && all_static(),
        }
    }

    /// Whether a divisor is an integer that is not known to be free of zeros.
    pub fn may_divide_by_zero(&self, divisor: Value) -> bool {
        let is_float = self
            .ty(divisor)
            .element()
            .is_some_and(|element| element.is_float());
        !is_float
            && self
                .uniform_constant(divisor)
                .is_none_or(|value| value == Number::Int(0))
    }

    /// The one value that every element of a constant, or of a broadcast constant, has.
    pub fn uniform_constant(&self, mut value: Value) -> Option<Number> {
        while let (Op::Broadcast | Op::Splat, &[source, ..]) = self.producer(value)? {
            value = source;
        }
        self.constant(value)?.uniform()
    }

    fn nested(&self, id: OpId) -> impl Iterator<Item = OpId> {
        self.regions(id)
            .iter()
            .flat_map(|&region| self.walk(region))
    }
}
