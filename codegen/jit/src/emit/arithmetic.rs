//! Elementwise ops on scalars and vectors, with each `core.mul_contract` fused into the addition
//! that uses it.

use tenon_ir::{ElementType, Elementwise, Number, Op, OpId, Value};

use super::binding::Binding;
use super::{Emitter, Result};
use crate::clif::Data;

/// How far ahead the user of a value is looked for.
const LOOKAHEAD: usize = 64;

/// Where in a reduction a value is combined.
#[derive(Clone, Copy)]
pub(super) struct Step {
    /// Whether all lanes will be combined in the end.
    pub mixes_lanes: bool,
    /// Whether partial results have been merged already, which may have given a NaN either sign.
    pub is_tail: bool,
}

impl Emitter<'_> {
    pub(super) fn arithmetic(&mut self, id: OpId) -> Result<()> {
        let operands = self.func.operands(id);
        let result = self.func.results(id)[0];
        let ty = self.func.ty(result);
        let Some(element) = ty.element().filter(|_| ty.is_scalar() || self.is_vector(result))
        else {
            return Err(self.unsupported(id, "it has not been lowered to loops"));
        };
        let data = match (self.func.op(id), operands) {
            (Op::Map(Elementwise::MulContract), &[a, b])
                if self.builder.target.has_fma && self.can_wait(id) =>
            {
                let factors = [self.data(a)?, self.data(b)?];
                return self.define(id, Binding::Product(factors.into()));
            }
            (Op::Map(Elementwise::Add), &[a, b]) if self.is_product(a) || self.is_product(b) => {
                let [product, other] = if self.is_product(b) { [b, a] } else { [a, b] };
                let other = self.data(other)?;
                self.add_product(product, &other)
            }
            (op, _) => {
                let operands = operands
                    .iter()
                    .map(|&operand| self.data(operand))
                    .collect::<Result<Vec<_>>>()?;
                match (op, &operands[..]) {
                    (Op::Map(function), _) => self.map(id, *function, &operands),
                    (Op::Cast { to }, [x]) => self.builder.cast(x.clone(), *to),
                    (Op::Bitcast { to }, [x]) => self.builder.reinterpret(x.clone(), *to),
                    (Op::Select, [condition, if_true, if_false]) => {
                        self.builder.select(condition, if_true, if_false)
                    }
                    (Op::Splat, [x]) => {
                        self.builder.prepare_splat(x);
                        x.clone()
                    }
                    _ => self.builder.lane_numbers(element),
                }
            }
        };
        let data = self.builder.settle(data);
        self.define(id, data)
    }

    /// Combines what a loop has so far with a value that its body yields.
    pub(super) fn accumulate(
        &mut self,
        function: Elementwise,
        sum: &Data,
        value: Value,
        step: Step,
    ) -> Result<Data> {
        use Elementwise::{Abs, Add, Max, Min};
        if function == Add && self.is_product(value) {
            return Ok(self.add_product(value, sum));
        }
        let x = self.data(value)?;
        let element = sum.element;
        let is_first = sum.known().is_some() && sum.known() == function.identity(element);
        let is_magnitude = matches!(self.func.producer(value), Some((Op::Map(Abs), _)));
        Ok(match function {
            // Even the first float is added to zero, which makes a negative zero positive.
            _ if is_first && !(function == Add && element.is_float()) => self.builder.settle(x),
            Max if is_magnitude && element == ElementType::F32 && !step.is_tail => {
                self.builder.greater_magnitude(sum.clone(), x)
            }
            Min | Max if element.is_float() && step.mixes_lanes => {
                self.builder.extreme_of_lanes(function, sum, &x)
            }
            _ => self.builder.map(function, &[sum, &x]),
        })
    }

    /// Whether an op may be left to the one op that uses its result, since nothing between them
    /// writes to memory.
    pub(super) fn can_wait(&self, id: OpId) -> bool {
        let [user] = self.func.uses(self.func.results(id)[0]) else {
            return false;
        };
        let only_reads = |op: &Op| {
            op.is_elementwise()
                || matches!(
                    op,
                    Op::Load
                        | Op::Splat
                        | Op::Lanes
                        | Op::Constant { .. }
                        | Op::Advance
                        | Op::Check { .. }
                )
        };
        let mut later = std::iter::successors(self.func.next_op(id), |&id| self.func.next_op(id))
            .take(LOOKAHEAD);
        later.find(|&id| id == user.op || !only_reads(self.func.op(id))) == Some(user.op)
    }

    fn map(&mut self, id: OpId, function: Elementwise, operands: &[Data]) -> Data {
        if let (Elementwise::Div | Elementwise::Rem, [_, divisor]) = (function, operands)
            && divisor.element.is_integer()
            && divisor.known().is_none_or(|known| known == Number::Int(0))
        {
            let is_zero = self.builder.map_with(Elementwise::Eq, divisor, 0);
            let is_zero = self.builder.any(is_zero);
            self.fail_if(id, is_zero, "integer division by zero");
        }
        self.builder.map(function, &operands.iter().collect::<Vec<_>>())
    }

    fn is_product(&self, value: Value) -> bool {
        matches!(self.bindings.get(&value), Some(Binding::Product(_)))
    }

    fn add_product(&mut self, product: Value, addend: &Data) -> Data {
        let Some(Binding::Product(factors)) = self.bindings.get(&product) else {
            unreachable!("it is a product")
        };
        self.builder.multiply_add([&factors[0], &factors[1], addend])
    }
}
