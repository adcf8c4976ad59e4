//! Scalars and vectors as one kind of value, on which every function works whatever the lanes and
//! the element type.
//!
//! A function runs once on uniform operands, on whole registers where the machine has the
//! instruction, and else lane by lane.

use std::rc::Rc;

use cranelift_codegen::ir::{self, Block, InstBuilder, Value, types};
use smallvec::{SmallVec, smallvec};
use tenon_ir::{ElementType, Elementwise, Number};

use super::index::Address;
use super::{Builder, Pure, Word, integer_type, scalar_type};

/// The bytes in a vector register.
pub(super) const REGISTER: usize = 16;

pub(crate) type Registers = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub(crate) struct Data {
    pub element: ElementType,
    pub(super) form: Form,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    /// A scalar, or the same in every lane.
    Uniform(Word),
    Scalars(Rc<[Word]>),
    /// Lanes in order; those of a single register may leave its upper part unspecified. Booleans
    /// are masks of all ones or all zeros, as wide as whatever was compared.
    Packed(Registers),
    /// Contiguous elements, to be loaded by their one user, which must come before any store.
    Memory(Address),
}

impl Data {
    pub fn uniform(element: ElementType, word: impl Into<Word>) -> Self {
        Self { element, form: Form::Uniform(word.into()) }
    }

    pub fn constant(element: ElementType, value: impl Into<Number>) -> Self {
        Self::uniform(element, Word::Known(element.encode(value.into()) as i64))
    }

    pub(super) fn packed(element: ElementType, registers: Registers) -> Self {
        Self { element, form: Form::Packed(registers) }
    }

    pub fn as_uniform(&self) -> Option<Word> {
        if let Form::Uniform(word) = self.form { Some(word) } else { None }
    }

    /// The value that every lane is known to have.
    pub fn known(&self) -> Option<Number> {
        Some(self.element.decode(self.as_uniform()?.known()? as u64))
    }

    /// Whether its lanes are in separate registers.
    pub(super) fn is_scattered(&self) -> bool {
        matches!(&self.form, Form::Scalars(words) if words.iter().any(|word| word.known().is_none()))
    }
}

impl Builder {
    /// Applies a function. An integer divisor must not be zero.
    pub fn map(&mut self, function: Elementwise, operands: &[&Data]) -> Data {
        let element = operands[0].element;
        let is_uniform = operands.iter().all(|operand| operand.as_uniform().is_some());
        let stays_scattered =
            element.is_integer() && operands.iter().any(|operand| operand.is_scattered());
        if !is_uniform
            && !stays_scattered
            && let Some(result) = self.map_packed(function, operands)
        {
            return result;
        }
        let result = if function.is_comparison() { ElementType::Bool } else { element };
        self.by_lane(result, operands, |builder, words| {
            builder.map_scalar(function, element, words)
        })
    }

    /// Applies a function to a value and a constant.
    pub fn map_with(
        &mut self,
        function: Elementwise,
        x: &Data,
        constant: impl Into<Number>,
    ) -> Data {
        self.map(function, &[x, &Data::constant(x.element, constant)])
    }

    /// `a * b + c` of floats, rounded once.
    pub fn multiply_add(&mut self, operands: [&Data; 3]) -> Data {
        let element = operands[0].element;
        if operands.iter().all(|operand| operand.as_uniform().is_some()) {
            return self.by_lane(element, &operands, |builder, words| {
                let [a, b, c] = std::array::from_fn(|index| builder.hold(words[index], element));
                builder.ins().fma(a, b, c).into()
            });
        }
        // The product's operands are fetched last, as only they can be loaded by the instruction
        // itself.
        let [a, b, c] = operands;
        let (a, b) = if matches!(a.form, Form::Memory(_)) { (b, a) } else { (a, b) };
        self.by_register(element, &[c, a, b], element.size(), |builder, x| {
            builder.ins().fma(x[1], x[2], x[0])
        })
    }

    pub fn select(&mut self, condition: &Data, if_true: &Data, if_false: &Data) -> Data {
        let element = if_true.element;
        let operands = [condition, if_true, if_false];
        if let Some(known) = condition.known() {
            return if known == Number::Int(0) { if_false.clone() } else { if_true.clone() };
        }
        let is_scattered = condition.is_scattered() && !element.is_float();
        if !is_scattered && operands.iter().any(|operand| operand.as_uniform().is_none()) {
            return self.select_packed(condition, if_true, if_false);
        }
        self.by_lane(element, &operands, |builder, words| {
            let condition = builder.hold(words[0], ElementType::Bool);
            let if_true = builder.hold(words[1], element);
            let if_false = builder.hold(words[2], element);
            builder.ins().select(condition, if_true, if_false).into()
        })
    }

    /// Each lane's number.
    pub fn lane_numbers(&self, element: ElementType) -> Data {
        self.gather_lanes(
            element,
            (0..self.lanes).map(|lane| Word::Known(element.encode(lane.into()) as i64)).collect(),
        )
    }

    /// Combines lanes until `lanes` are left, and makes that the number of lanes.
    pub fn narrow_lanes(&mut self, values: &mut [Data], combine: &[Elementwise], lanes: usize) {
        while self.lanes > lanes {
            let halves: Vec<_> = values.iter().map(|value| self.halves(value)).collect();
            self.lanes /= 2;
            for ((value, [low, high]), &function) in values.iter_mut().zip(halves).zip(combine) {
                let is_identity =
                    low.known().is_some() && low.known() == function.identity(low.element);
                *value = if is_identity { high } else { self.map(function, &[&low, &high]) };
            }
        }
    }

    /// Whether any lane of a boolean is true.
    pub fn any(&mut self, flags: Data) -> Word {
        let lanes = self.lanes;
        let mut values = [flags];
        if values[0].as_uniform().is_none() {
            self.narrow_lanes(&mut values, &[Elementwise::Or], 1);
        }
        self.lanes = lanes;
        values[0].as_uniform().expect("one lane is uniform")
    }

    /// The same value, loaded if it was still in memory.
    pub fn settle(&mut self, data: Data) -> Data {
        match data.form {
            Form::Memory(_) => {
                Data::packed(data.element, self.registers(&data, data.element.size()))
            }
            _ => data,
        }
    }

    /// Splats a scalar now, next to the load that may have made it, rather than at its first use.
    pub fn prepare_splat(&mut self, data: &Data) {
        if self.lanes > 1
            && data.element != ElementType::Bool
            && matches!(data.form, Form::Uniform(Word::Held(_)))
        {
            self.registers(data, data.element.size());
        }
    }

    /// The registers in which a value crosses an edge.
    pub fn send(&mut self, data: &Data, is_vector: bool) -> Registers {
        match data.form {
            Form::Uniform(word) if !is_vector || self.lanes == 1 => {
                smallvec![self.hold(word, data.element)]
            }
            _ => self.registers(data, data.element.size()),
        }
    }

    /// Adds the parameters that take what [`Self::send`] gives.
    pub fn receive(&mut self, block: Block, element: ElementType, is_vector: bool) -> Data {
        if !is_vector || self.lanes == 1 {
            return Data::uniform(element, self.add_parameter(block, scalar_type(element)));
        }
        let count = self.register_count(element.size());
        Data::packed(
            element,
            (0..count).map(|_| self.add_parameter(block, vector_type(element))).collect(),
        )
    }

    pub(super) fn gather_lanes(&self, element: ElementType, words: Rc<[Word]>) -> Data {
        if let [word] = words[..] {
            Data::uniform(element, word)
        } else {
            Data { element, form: Form::Scalars(words) }
        }
    }

    pub(super) fn register_count(&self, width: usize) -> usize {
        (self.lanes * width).div_ceil(REGISTER)
    }

    /// The bytes in each lane of a value that is in registers, if it is.
    pub(super) fn width_of(&self, data: &Data) -> Option<usize> {
        let Form::Packed(registers) = &data.form else {
            return None;
        };
        Some(self.type_of(registers[0]).lane_type().bytes() as usize)
    }

    /// Calls `operation` on each lane of the operands, or once if all are uniform.
    pub(super) fn by_lane(
        &mut self,
        result: ElementType,
        operands: &[&Data],
        mut operation: impl FnMut(&mut Self, &[Word]) -> Word,
    ) -> Data {
        let lanes = if operands.iter().all(|operand| operand.as_uniform().is_some()) {
            1
        } else {
            self.lanes
        };
        let words = (0..lanes).map(|lane| {
            let words: SmallVec<[Word; 3]> =
                operands.iter().map(|operand| self.lane(operand, lane)).collect();
            operation(self, &words)
        });
        let words = words.collect();
        self.gather_lanes(result, words)
    }

    /// Calls `operation` on each register of the operands, with masks at `width`. Independent
    /// registers follow each other, which keeps the machine's pipelines full.
    pub(super) fn by_register(
        &mut self,
        result: ElementType,
        operands: &[&Data],
        width: usize,
        mut operation: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Data {
        let in_registers = |builder: &mut Self, operand: &Data| match operand.form {
            Form::Memory(address) => Err((operand.element, address)),
            _ => Ok(builder.registers(operand, width)),
        };
        let sources: SmallVec<[_; 3]> =
            operands.iter().map(|operand| in_registers(self, operand)).collect();
        let registers = (0..self.register_count(width)).map(|index| {
            let fetch = |source: &Result<Registers, _>| match *source {
                Ok(ref registers) => registers[index],
                Err((element, address)) => self.load_register(element, address, index),
            };
            let values: SmallVec<[Value; 3]> = sources.iter().map(fetch).collect();
            operation(self, &values)
        });
        Data::packed(result, registers.collect())
    }

    pub(super) fn lane(&mut self, data: &Data, lane: usize) -> Word {
        match &data.form {
            Form::Uniform(word) => *word,
            Form::Scalars(words) => words[lane],
            Form::Memory(address) => self.load_lane(data.element, *address, lane).into(),
            Form::Packed(registers) => {
                let per_register = self.type_of(registers[0]).lane_count() as usize;
                let value = self
                    .ins()
                    .extractlane(registers[lane / per_register], (lane % per_register) as u8);
                if data.element == ElementType::Bool {
                    self.ins().icmp_imm_u(ir::condcodes::IntCC::NotEqual, value, 0)
                } else {
                    value
                }
                .into()
            }
        }
    }

    /// The value in registers. `width` is that of the lanes: the element's size, or any for a
    /// boolean.
    pub(super) fn registers(&mut self, data: &Data, width: usize) -> Registers {
        let element = data.element;
        let count = self.register_count(width);
        match &data.form {
            Form::Packed(registers) if element == ElementType::Bool => {
                self.resize_masks(registers, width)
            }
            Form::Packed(registers) => registers.clone(),
            Form::Memory(address) => {
                (0..count).map(|index| self.load_register(element, *address, index)).collect()
            }
            Form::Uniform(word) => smallvec![self.pack(element, &[*word], width); count],
            Form::Scalars(words) => words
                .chunks(REGISTER / width)
                .map(|words| self.pack(element, words, width))
                .collect(),
        }
    }

    /// One register of these lanes; a single one fills it.
    fn pack(&mut self, element: ElementType, words: &[Word], width: usize) -> Value {
        let is_mask = element == ElementType::Bool;
        let ty = if is_mask { integer_vector(width) } else { vector_type(element) };
        if let Some(lanes) =
            words.iter().map(|word| word.known()).collect::<Option<SmallVec<[i64; 16]>>>()
        {
            let bits = lanes.into_iter().map(|bits| if is_mask { -bits } else { bits }).cycle();
            let bytes =
                bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(width)).take(REGISTER);
            let constant = self.function.dfg.constants.insert(bytes.collect());
            return self.ins().vconst(ty, constant);
        }
        let hold = |builder: &mut Self, word| {
            let value = builder.hold(word, element);
            if is_mask { builder.ins().bmask(ty.lane_type(), value) } else { value }
        };
        let first = hold(self, words[0]);
        let register = self.pure(Pure::Splat(ty, first));
        words.iter().zip(0..).skip(1).fold(register, |register, (&word, lane): (_, u8)| {
            let value = hold(self, word);
            self.ins().insertlane(register, value, lane)
        })
    }

    /// The lower and the upper half of the lanes.
    fn halves(&mut self, data: &Data) -> [Data; 2] {
        let element = data.element;
        let half = self.lanes / 2;
        match &self.settle(data.clone()).form {
            Form::Packed(registers) if half > 1 => match registers[..] {
                [register] => {
                    let bytes = half * self.type_of(register).lane_type().bytes() as usize;
                    [register, self.move_down(register, bytes)]
                        .map(|half| Data::packed(element, smallvec![half]))
                }
                _ => {
                    let (low, high) = registers.split_at(registers.len() / 2);
                    [low, high].map(|half| Data::packed(element, half.into()))
                }
            },
            Form::Uniform(_) => [data.clone(), data.clone()],
            _ => [0, half].map(|first| {
                let words = (first..first + half).map(|lane| self.lane(data, lane)).collect();
                self.gather_lanes(element, words)
            }),
        }
    }

    /// A register whose first `bytes` are the next `bytes` of another.
    pub(super) fn move_down(&mut self, register: Value, bytes: usize) -> Value {
        self.shuffle(self.type_of(register), [register; 2], |byte| byte ^ bytes)
    }

    /// Picks each byte from the 32 of two registers.
    pub(super) fn shuffle(
        &mut self,
        ty: ir::Type,
        sources: [Value; 2],
        pick: impl Fn(usize) -> usize,
    ) -> Value {
        if self.target.lacks_sse41 {
            return self.shuffle_by_lane(ty, sources, pick);
        }
        let first = self.bitcast(sources[0], types::I8X16);
        let second =
            if sources[0] == sources[1] { first } else { self.bitcast(sources[1], types::I8X16) };
        let picks =
            self.function.dfg.immediates.push((0..REGISTER).map(|byte| pick(byte) as u8).collect());
        let bytes = self.ins().shuffle(first, second, picks);
        self.bitcast(bytes, ty)
    }
}

pub(super) fn vector_type(element: ElementType) -> ir::Type {
    filled_with(scalar_type(element))
}

pub(super) fn integer_vector(width: usize) -> ir::Type {
    filled_with(integer_type(width))
}

fn filled_with(lane: ir::Type) -> ir::Type {
    lane.by(REGISTER as u32 / lane.bytes()).expect("every scalar type has a 128-bit vector")
}
