//! Elementwise ops on scalars and vectors.
//!
//! A scalar op that no general register can do goes through the vector unit, with one lane.

use smallvec::SmallVec;
use tenon_ir::{ElementType, Elementwise, Op, OpId, Value};

use super::{Binding, Emitter, Parts};
use crate::x86::{Shape, Simd, Vector};

/// A binding with its element type, which a word does not know by itself.
pub(super) type Operand = (Binding, ElementType);

impl Emitter<'_> {
    pub(super) fn map_op(&mut self, function: Elementwise, operands: &[Value]) -> Binding {
        let mut operands = SmallVec::<[Value; 2]>::from_slice(operands);
        if function == Elementwise::Add {
            for [product, addend] in [[operands[1], operands[0]], [operands[0], operands[1]]] {
                // The product has been emitted too, and is removed as dead code.
                if let Some([a, b]) = self.fusable_factors(product) {
                    let sum = |simd: &mut Simd, x: &[Vector]| simd.multiply_add(x[0], x[1], x[2]);
                    return self.lanewise_op(&[a, b, addend], sum);
                }
            }
        }
        // Only the second operand needs a test for NaN. The order is the same in every stage, since
        // it decides which of two zeros comes out.
        if matches!(function, Elementwise::Min | Elementwise::Max) && self.is_bound(operands[0]) {
            operands.reverse();
        }
        let operands = self.operands(&operands);
        self.map(function, &operands)
    }

    pub(super) fn map(&mut self, function: Elementwise, operands: &[Operand]) -> Binding {
        let words = operands.iter().map(|(binding, _)| match binding {
            Binding::Word(word) => Some(word),
            Binding::Float(_) | Binding::Vector(_) => None,
        });
        if let Some(words) = words.collect::<Option<SmallVec<[_; 2]>>>()
            && let Some(result) = self.code.map_words(function, operands[0].1, &words)
        {
            return Binding::Word(result);
        }
        self.lanewise(operands, |simd, operands| simd.map(function, operands))
    }

    pub(super) fn cast_op(&mut self, x: Value, to: ElementType) -> Binding {
        match self.binding(x) {
            Binding::Word(word) if !to.is_float() => Binding::Word(self.code.cast_word(&word, to)),
            _ => self.lanewise_op(&[x], |simd, x| {
                let mut result = simd.cast(x[0], to);
                result.is_number |= !x[0].element.is_float();
                result
            }),
        }
    }

    pub(super) fn bitcast_op(&mut self, x: Value, to: ElementType) -> Binding {
        match self.binding(x) {
            Binding::Word(word) if !to.is_float() => Binding::Word(self.code.cast_word(&word, to)),
            _ => self.lanewise_op(&[x], |_, x| x[0].reinterpreted(to)),
        }
    }

    pub(super) fn select_op(&mut self, operands: &[Value]) -> Binding {
        // Between floats, the flag had better not pass through a general register and back.
        if let Some((&Op::Map(test), &[a, b])) = self.func.producer(operands[0])
            && [a, operands[1]].iter().all(|&value| self.element_of(value).is_float())
            && self.bindings.contains_key(&operands[0])
        {
            return self.lanewise_op(&[a, b, operands[1], operands[2]], |simd, x| {
                let mask = simd.map(test, &x[..2]);
                simd.select(mask, x[2], x[3])
            });
        }
        let operands = self.operands(operands);
        if let [
            (Binding::Word(flag), _),
            (Binding::Word(if_true), _),
            (Binding::Word(if_false), _),
        ] = &operands[..]
        {
            return Binding::Word(self.code.select_word(flag, if_true, if_false));
        }
        self.lanewise(&operands, |simd, x| simd.select(x[0], x[1], x[2]))
    }

    pub(super) fn lanes_op(&mut self, id: OpId) -> Binding {
        let element = self.element_of(self.func.results(id)[0]);
        let stage = self.stage();
        let firsts = (0..stage.parts).map(|part| part * stage.shape.lanes);
        Binding::Vector(firsts.map(|first| self.simd().lane_numbers(element, first)).collect())
    }

    pub(super) fn assume_not_nan_op(&mut self, vector: Value) -> Binding {
        let mut parts = self.parts(vector);
        for part in &mut parts {
            part.is_number |= !self.stage().is_last;
        }
        Binding::Vector(parts)
    }

    /// Applies a function of registers to values that are all scalars or all vectors.
    pub(super) fn lanewise_op(
        &mut self,
        operands: &[Value],
        function: impl Fn(&mut Simd, &[Vector]) -> Vector,
    ) -> Binding {
        let operands = self.operands(operands);
        self.lanewise(&operands, function)
    }

    pub(super) fn lanewise(
        &mut self,
        operands: &[Operand],
        function: impl Fn(&mut Simd, &[Vector]) -> Vector,
    ) -> Binding {
        if let (Binding::Vector(first), _) = &operands[0] {
            let mut results = Parts::new();
            for part in 0..first.len() {
                let registers = self.registers(operands, part);
                results.push(function(&mut self.simd(), &registers));
            }
            return Binding::Vector(results);
        }
        let registers = self.registers(operands, 0);
        let result = function(&mut self.code.simd(Shape::SCALAR), &registers);
        self.scalar_of(result, Shape::SCALAR)
    }

    /// The first lane of a vector of some shape, as a scalar.
    pub(super) fn scalar_of(&mut self, vector: Vector, shape: Shape) -> Binding {
        if vector.element.is_float() {
            Binding::Float(vector)
        } else {
            Binding::Word(self.code.simd(shape).first_lane(vector))
        }
    }

    /// The factors of a `core.mul_contract`, if the one op that reads it may round only once.
    pub(super) fn fusable_factors(&self, product: Value) -> Option<[Value; 2]> {
        let (Op::Map(Elementwise::MulContract), &[a, b]) = self.func.producer(product)? else {
            return None;
        };
        // Outside the region, the product is one capture and its factors would be two.
        let is_fusable = self.func.uses(product).len() == 1 && self.bindings.contains_key(&product);
        is_fusable.then_some([a, b])
    }

    pub(super) fn operands(&mut self, values: &[Value]) -> SmallVec<[Operand; 3]> {
        values.iter().map(|&value| (self.binding(value), self.element_of(value))).collect()
    }

    /// One part of each vector, or each scalar as a vector of one lane.
    fn registers(&mut self, operands: &[Operand], part: usize) -> SmallVec<[Vector; 3]> {
        let registers = operands.iter().map(|(binding, element)| match binding {
            Binding::Vector(parts) => parts[part],
            Binding::Float(scalar) => *scalar,
            Binding::Word(word) => self.code.simd(Shape::SCALAR).splat_word(*element, word),
        });
        registers.collect()
    }

    /// Whether an operand of a minimum or a maximum is of a kind that may be known to be no NaN.
    fn is_bound(&self, value: Value) -> bool {
        let producer = self.func.producer(value);
        matches!(producer, Some((Op::Splat | Op::AssumeNotNan | Op::Constant { .. }, _)))
    }
}
