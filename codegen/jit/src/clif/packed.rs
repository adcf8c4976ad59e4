//! The elementwise functions on whole vector registers, and changes of the width of lanes.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use tenon_ir::{ElementType, Elementwise};

use super::data::{Form, REGISTER, integer_vector};
use super::scalar::is_number;
use super::{Builder, Data, Registers, Word};

/// What becomes of a value that a narrower lane cannot hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overflow {
    Wraps,
    /// Signed values saturate to a signed or an unsigned lane.
    SaturatesSigned,
    SaturatesUnsigned,
}

impl Builder {
    /// `None` where the machine has no instruction for it.
    pub(super) fn map_packed(&mut self, function: Elementwise, operands: &[&Data]) -> Option<Data> {
        use Elementwise::*;
        let element = operands[0].element;
        let a = operands[0];
        let b = operands[operands.len() - 1];
        let width = element.size();
        let last = operands.len() - 1;
        Some(match function {
            _ if element == ElementType::Bool => self.map_masks(function, operands),
            _ if !has_instruction(function, element) => return None,
            Min | Max if element.is_float() => {
                let (a, b) = if a.as_uniform().is_some() && self.may_swap(element) {
                    (b, a)
                } else {
                    (a, b)
                };
                let b_is_number = is_number(b.known())
                    || b.as_uniform().is_some_and(|b| self.numbers.contains(&b));
                self.by_register(element, &[a, b], width, |builder, x| {
                    builder.extreme(function, x[0], x[1], b_is_number)
                })
            }
            // Cranelift would make the mask again for each register.
            Abs | Neg if element.is_float() => {
                let sign = Data::constant(element, -0.0);
                let bits = Data::uniform(element, Word::Known(i64::MAX >> (64 - element.bits())));
                self.by_register(
                    element,
                    &[if function == Abs { &bits } else { &sign }, a],
                    width,
                    |builder, x| {
                        if function == Abs {
                            builder.ins().band(x[0], x[1])
                        } else {
                            builder.ins().bxor(x[0], x[1])
                        }
                    },
                )
            }
            Shl | Shr => {
                let count = b
                    .as_uniform()?
                    .known()
                    .filter(|&count| (count as u64) < element.bits().into())?;
                let count = self.index(Word::Known(count));
                self.by_register(element, &[a], width, |builder, x| {
                    builder.instruction(function, element, x[0], count)
                })
            }
            _ => {
                let result = if function.is_comparison() { ElementType::Bool } else { element };
                self.by_register(result, operands, width, |builder, x| {
                    builder.instruction(function, element, x[0], x[last])
                })
            }
        })
    }

    /// A step of a float minimum or maximum whose lanes will all be combined, so that a NaN may
    /// land in any of them. One comparison then finds those of two registers.
    pub fn extreme_of_lanes(&mut self, function: Elementwise, sum: &Data, x: &Data) -> Data {
        let element = sum.element;
        let width = sum.element.size();
        if !self.target.is_x86 || self.register_count(width) < 2 {
            return self.map(function, &[sum, x]);
        }
        let sums = self.registers(sum, width);
        let values = self.registers(x, width);
        let mut extremes: Registers =
            sums.iter().zip(&values).map(|(&a, &b)| self.extreme(function, a, b, true)).collect();
        for (pair, extremes) in values.chunks(2).zip(extremes.chunks_mut(2)) {
            let is_nan = self.ins().fcmp(FloatCC::Unordered, pair[0], pair[1]);
            let nan = self.bitcast(is_nan, self.type_of(pair[0]));
            extremes[0] = self.ins().bor(extremes[0], nan);
        }
        Data::packed(element, extremes)
    }

    /// The maximum of `f32`s that are -infinity or have no sign. Their bits order as they do, with
    /// NaN on top.
    pub fn greater_magnitude(&mut self, a: Data, b: Data) -> Data {
        let [a, b] = [a, b].map(|x| self.reinterpret(x, ElementType::I32));
        let bits = self.map(Elementwise::Max, &[&a, &b]);
        self.reinterpret(bits, ElementType::F32)
    }

    fn map_masks(&mut self, function: Elementwise, operands: &[&Data]) -> Data {
        use Elementwise::*;
        let width = self.mask_width(operands);
        self.by_register(ElementType::Bool, operands, width, |builder, x| {
            let a = x[0];
            let b = x[x.len() - 1];
            let a = if matches!(function, Not | Eq | Lt | Le) { builder.ins().bnot(a) } else { a };
            match function {
                And | Min | Lt => builder.ins().band(a, b),
                Or | Max | Le => builder.ins().bor(a, b),
                Xor | Ne | Eq => builder.ins().bxor(a, b),
                _ => a,
            }
        })
    }

    pub(super) fn select_packed(
        &mut self,
        condition: &Data,
        if_true: &Data,
        if_false: &Data,
    ) -> Data {
        let element = if_true.element;
        let operands = [condition, if_true, if_false];
        let width =
            if element == ElementType::Bool { self.mask_width(&operands) } else { element.size() };
        let is_zero = |data: &Data| matches!(data.form, Form::Uniform(Word::Known(0)));
        self.by_register(element, &operands, width, |builder, x| {
            let ty = builder.type_of(x[1]);
            let mask = builder.bitcast(x[0], ty);
            if is_zero(if_false) {
                builder.ins().band(x[1], mask)
            } else if is_zero(if_true) {
                builder.ins().band_not(x[2], mask)
            } else if builder.target.is_x86 && !builder.target.lacks_sse41 {
                // Cranelift blends only where it sees that the mask comes from a comparison.
                let lanes = integer_vector(if width == 2 { 1 } else { width });
                let [mask, if_true, if_false] =
                    [x[0], x[1], x[2]].map(|value| builder.bitcast(value, lanes));
                let blended = builder.ins().blendv(mask, if_true, if_false);
                builder.bitcast(blended, ty)
            } else {
                builder.ins().bitselect(mask, x[1], x[2])
            }
        })
    }

    /// The width at which to combine masks: the narrowest that any of them has.
    fn mask_width(&self, masks: &[&Data]) -> usize {
        masks.iter().filter_map(|mask| self.width_of(mask)).min().unwrap_or(1)
    }

    pub(super) fn resize_masks(&mut self, masks: &Registers, to: usize) -> Registers {
        let from = self.lane_width(masks[0]);
        if from >= to {
            return self.narrow(masks.clone(), to, Overflow::SaturatesSigned);
        }
        let count = self.register_count(to);
        let spread = |index: usize| {
            let first = index * REGISTER / to * from;
            let pick = |byte| first % REGISTER + byte / to * from + byte % from;
            self.shuffle(integer_vector(to), [masks[first / REGISTER]; 2], pick)
        };
        (0..count).map(spread).collect()
    }

    /// Makes the lanes of integers at least `to` bytes wide.
    pub(super) fn widen(
        &mut self,
        mut registers: Registers,
        to: usize,
        is_signed: bool,
    ) -> Registers {
        while let width = self.lane_width(registers[0])
            && width < to
        {
            let count = self.register_count(2 * width);
            let half = |index: usize| match (index % 2, is_signed) {
                (0, true) => self.ins().swiden_low(registers[index / 2]),
                (0, false) => self.ins().uwiden_low(registers[index / 2]),
                (_, true) => self.ins().swiden_high(registers[index / 2]),
                (_, false) => self.ins().uwiden_high(registers[index / 2]),
            };
            registers = (0..count).map(half).collect();
        }
        registers
    }

    /// Makes the lanes of integers at most `to` bytes wide. Lanes of 8 bytes always wrap.
    pub(super) fn narrow(
        &mut self,
        mut registers: Registers,
        to: usize,
        overflow: Overflow,
    ) -> Registers {
        while let width = self.lane_width(registers[0])
            && width > to
        {
            let half = width / 2;
            let join = |pair: &[Value]| {
                let low = pair[0];
                let high = pair[pair.len() - 1];
                if overflow == Overflow::Wraps || width == 8 {
                    self.shuffle(integer_vector(half), [low, high], |byte| {
                        byte / half * width + byte % half
                    })
                } else if overflow == Overflow::SaturatesUnsigned && half == to {
                    self.ins().unarrow(low, high)
                } else {
                    self.ins().snarrow(low, high)
                }
            };
            registers = registers.chunks(2).map(join).collect();
        }
        registers
    }

    fn lane_width(&self, register: Value) -> usize {
        self.type_of(register).lane_type().bytes() as usize
    }
}

/// Whether whole registers can be worked on at once, at least for some operands.
pub(crate) fn has_instruction(function: Elementwise, element: ElementType) -> bool {
    match function {
        Elementwise::Div | Elementwise::Rem if element.is_integer() => false,
        Elementwise::Mul if element.is_integer() => matches!(element.size(), 2 | 4),
        _ => !function.is_routine(element),
    }
}
