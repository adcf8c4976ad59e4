//! Elementwise functions and the steps of reductions, whatever the lanes and the element type.
//!
//! A function runs once on uniform operands, on whole registers where the machine has the
//! instruction, and else lane by lane.

use cranelift_codegen::ir::InstBuilder;
use tenon_ir::{ElementType, Elementwise, Number};

use super::ClifBuilder;
use super::lanes::{are_uniform, is_identity};
use super::operands::{Numeric, Storage, result_element};

/// What is known of one step of a reduction, which may make a minimum or a maximum cheaper.
#[derive(Clone, Copy)]
pub(crate) struct ReductionFacts {
    /// All lanes will be combined in the end, so it does not matter in which a NaN lands.
    pub lanes_will_mix: bool,
    /// Neither the term nor the partial result has its sign bit set, unless the latter is the
    /// identity.
    pub are_magnitudes: bool,
}

impl ClifBuilder {
    /// Applies a function. An integer divisor must not be zero.
    pub fn map(&mut self, function: Elementwise, operands: &[&Numeric]) -> Numeric {
        let element = operands[0].element;
        // Integers that are in scalar registers are mostly positions, which are wanted there.
        let stays_scalarized =
            element.is_integer() && operands.iter().any(|operand| operand.is_scalarized());
        if !are_uniform(operands)
            && !stays_scalarized
            && let Some(result) = self.map_packed(function, operands)
        {
            return result;
        }
        self.by_lane(result_element(function, element), operands, |clif, scalars| {
            clif.map_scalar(function, element, scalars)
        })
    }

    /// Applies a function to a value and a constant.
    pub fn map_with(
        &mut self,
        function: Elementwise,
        x: &Numeric,
        constant: impl Into<Number>,
    ) -> Numeric {
        self.map(function, &[x, &Numeric::constant(x.element, constant)])
    }

    /// `a * b + addend` of floats, rounded once.
    pub fn multiply_add(&mut self, [a, b]: &[Numeric; 2], addend: &Numeric) -> Numeric {
        let element = addend.element;
        if are_uniform(&[a, b, addend]) {
            return self.by_lane(element, &[a, b, addend], |clif, scalars| {
                let [a, b, addend] =
                    std::array::from_fn(|at| clif.materialize(scalars[at], element));
                clif.ins().fma(a, b, addend).into()
            });
        }
        // The instruction can load only its last operand, which must be a factor.
        let [a, b] = if matches!(a.storage, Storage::InMemory(_)) { [b, a] } else { [a, b] };
        self.by_register(element, [addend, a, b], element.size(), |clif, [addend, a, b]| {
            clif.ins().fma(a, b, addend)
        })
    }

    pub fn select(
        &mut self,
        condition: &Numeric,
        if_true: &Numeric,
        if_false: &Numeric,
    ) -> Numeric {
        if let Some(known) = condition.as_constant() {
            return if known == Number::Int(0) { if_false.clone() } else { if_true.clone() };
        }
        let element = if_true.element;
        let operands = [condition, if_true, if_false];
        let stays_scalarized = condition.is_scalarized() && !element.is_float();
        if !stays_scalarized && !are_uniform(&operands) {
            return self.select_packed(condition, if_true, if_false);
        }
        self.by_lane(element, &operands, |clif, scalars| {
            let condition = clif.materialize(scalars[0], ElementType::Bool);
            let if_true = clif.materialize(scalars[1], element);
            let if_false = clif.materialize(scalars[2], element);
            clif.ins().select(condition, if_true, if_false).into()
        })
    }

    /// Combines the partial result of a reduction with one more term.
    pub fn accumulate(
        &mut self,
        function: Elementwise,
        partial: &Numeric,
        term: Numeric,
        facts: ReductionFacts,
    ) -> Numeric {
        let element = partial.element;
        // Even the first float is added to zero, which makes a negative zero positive.
        let adds_floats = function == Elementwise::Add && element.is_float();
        if is_identity(function, partial) && !adds_floats {
            return self.finish_load(term);
        }
        if function == Elementwise::Max && element == ElementType::F32 && facts.are_magnitudes {
            return self.greater_magnitude(partial.clone(), term);
        }
        let is_extreme = matches!(function, Elementwise::Min | Elementwise::Max);
        if is_extreme && element.is_float() && facts.lanes_will_mix {
            return self.extreme_of_mixing_lanes(function, partial, &term);
        }
        self.map(function, &[partial, &term])
    }

    /// The maximum of `f32`s that are -infinity or have no sign. As integers, their bits are in the
    /// same order, with NaN on top.
    fn greater_magnitude(&mut self, a: Numeric, b: Numeric) -> Numeric {
        let a = self.reinterpret(a, ElementType::I32);
        let b = self.reinterpret(b, ElementType::I32);
        let bits = self.map(Elementwise::Max, &[&a, &b]);
        self.reinterpret(bits, ElementType::F32)
    }
}
