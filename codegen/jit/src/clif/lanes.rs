//! Spreads the lanes of a vector over registers, and moves them between scalar and vector ones.
//!
//! A vector has [`ClifBuilder::lanes`] lanes, whatever its element type, and so takes as many
//! registers as those need.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, Block, InstBuilder, Value, types};
use smallvec::{SmallVec, smallvec};
use tenon_ir::{ElementType, Elementwise};

use super::ClifBuilder;
use super::hoisting::Hoistable;
use super::operands::{
    Numeric, Registers, Scalar, Storage, VECTOR_BYTES, integer_vector_type, scalar_type,
    vector_type,
};

type LaneScalars = SmallVec<[Scalar; 4]>;

impl ClifBuilder {
    /// Each lane's number.
    pub fn lane_numbers(&self, element: ElementType) -> Numeric {
        let numbers: LaneScalars =
            (0..self.lanes).map(|lane| Scalar::from_number(element, lane.into())).collect();
        Numeric::from_lanes(element, &numbers)
    }

    /// Combines the upper half of each value's lanes into the lower, until `lanes` are left, and
    /// makes that the number of lanes.
    pub fn reduce_lanes(&mut self, values: &mut [Numeric], combine: &[Elementwise], lanes: usize) {
        while self.lanes > lanes {
            let halves: Vec<_> = values.iter().map(|value| self.halves(value)).collect();
            self.lanes /= 2;
            for ((value, [low, high]), &function) in values.iter_mut().zip(halves).zip(combine) {
                let is_neutral = is_identity(function, &low);
                *value = if is_neutral { high } else { self.map(function, &[&low, &high]) };
            }
        }
    }

    /// Whether any lane of a boolean is true.
    pub fn any(&mut self, flags: Numeric) -> Scalar {
        if let Some(flag) = flags.as_uniform() {
            return flag;
        }
        let lanes = self.lanes;
        let mut reduced = [flags];
        self.reduce_lanes(&mut reduced, &[Elementwise::Or], 1);
        self.lanes = lanes;
        reduced[0].as_uniform().expect("one lane is uniform")
    }

    /// The same value, loaded if it was still in memory.
    pub fn finish_load(&mut self, x: Numeric) -> Numeric {
        match x.storage {
            Storage::InMemory(_) => {
                Numeric::packed(x.element, self.registers(&x, x.element.size()))
            }
            Storage::Uniform(_) | Storage::PerLane(_) | Storage::Packed(_) => x,
        }
    }

    /// Splats a scalar now rather than at its first use, so that Cranelift can merge the splat with
    /// the load that has just made the scalar.
    pub fn splat_early(&mut self, x: &Numeric) {
        let is_in_register = matches!(x.storage, Storage::Uniform(Scalar::Register(_)));
        // A mask has no width until its user is known.
        if self.lanes > 1 && is_in_register && x.element != ElementType::Bool {
            self.registers(x, x.element.size());
        }
    }

    /// The arguments in which a value goes to another block.
    pub fn edge_arguments(&mut self, x: &Numeric, is_vector: bool) -> Registers {
        match x.as_uniform() {
            Some(scalar) if !is_vector || self.lanes == 1 => {
                smallvec![self.materialize(scalar, x.element)]
            }
            _ => self.registers(x, x.element.size()),
        }
    }

    /// Adds the parameters that take what [`Self::edge_arguments`] gives.
    pub fn edge_parameters(
        &mut self,
        block: Block,
        element: ElementType,
        is_vector: bool,
    ) -> Numeric {
        if !is_vector || self.lanes == 1 {
            return Numeric::uniform(element, self.add_parameter(block, scalar_type(element)));
        }
        let count = self.register_count(element.size());
        let registers = (0..count).map(|_| self.add_parameter(block, vector_type(element)));
        Numeric::packed(element, registers.collect())
    }

    /// How many registers lanes of this many bytes take.
    pub(super) fn register_count(&self, lane_bytes: usize) -> usize {
        (self.lanes * lane_bytes).div_ceil(VECTOR_BYTES)
    }

    pub(super) fn lane_bytes(&self, register: Value) -> usize {
        self.type_of(register).lane_type().bytes() as usize
    }

    /// Calls `operation` on each lane of the operands, or once if all are uniform.
    pub(super) fn by_lane(
        &mut self,
        result: ElementType,
        operands: &[&Numeric],
        mut operation: impl FnMut(&mut Self, &[Scalar]) -> Scalar,
    ) -> Numeric {
        let lanes = if are_uniform(operands) { 1 } else { self.lanes };
        let mut results = LaneScalars::new();
        for lane in 0..lanes {
            let scalars: LaneScalars = operands.iter().map(|x| self.lane(x, lane)).collect();
            results.push(operation(self, &scalars));
        }
        Numeric::from_lanes(result, &results)
    }

    /// Calls `operation` on each register of the operands, with masks resized to `lane_bytes`.
    ///
    /// The instructions for different registers are independent, and follow each other, which keeps
    /// the machine's pipelines full.
    pub(super) fn by_register<const N: usize>(
        &mut self,
        result: ElementType,
        operands: [&Numeric; N],
        lane_bytes: usize,
        mut operation: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Numeric {
        let registers = operands.map(|operand| match operand.storage {
            Storage::InMemory(_) => Registers::new(),
            _ => self.registers(operand, lane_bytes),
        });
        let results = (0..self.register_count(lane_bytes)).map(|index| {
            // A load right before its user becomes part of that instruction.
            let values = std::array::from_fn(|position| match operands[position].storage {
                Storage::InMemory(address) => {
                    self.load_register(operands[position].element, address, index)
                }
                _ => registers[position][index],
            });
            operation(self, values)
        });
        Numeric::packed(result, results.collect())
    }

    pub(super) fn lane(&mut self, x: &Numeric, lane: usize) -> Scalar {
        match &x.storage {
            Storage::Uniform(scalar) => *scalar,
            Storage::PerLane(scalars) => scalars[lane],
            Storage::InMemory(address) => {
                self.load_at(scalar_type(x.element), address.plus(lane * x.element.size())).into()
            }
            Storage::Packed(registers) => {
                let per_register = VECTOR_BYTES / self.lane_bytes(registers[0]);
                let register = registers[lane / per_register];
                let mut value = self.ins().extractlane(register, (lane % per_register) as u8);
                if x.element == ElementType::Bool {
                    value = self.ins().icmp_imm_u(IntCC::NotEqual, value, 0);
                }
                value.into()
            }
        }
    }

    /// The value in vector registers. `lane_bytes` is the element's size, or any for a boolean.
    pub(super) fn registers(&mut self, x: &Numeric, lane_bytes: usize) -> Registers {
        let element = x.element;
        let count = self.register_count(lane_bytes);
        match &x.storage {
            Storage::Packed(masks) if element == ElementType::Bool => {
                self.resize_masks(masks, lane_bytes)
            }
            Storage::Packed(registers) => registers.clone(),
            Storage::InMemory(address) => {
                (0..count).map(|index| self.load_register(element, *address, index)).collect()
            }
            Storage::Uniform(scalar) => {
                smallvec![self.pack(element, &[*scalar], lane_bytes); count]
            }
            Storage::PerLane(scalars) => {
                let groups = scalars.chunks(VECTOR_BYTES / lane_bytes);
                groups.map(|group| self.pack(element, group, lane_bytes)).collect()
            }
        }
    }

    /// A register whose first `bytes` are the next `bytes` of another.
    pub(super) fn move_down(&mut self, register: Value, bytes: usize) -> Value {
        // Swapping the two parts, rather than shifting, is a pattern of one instruction.
        self.shuffle(self.type_of(register), [register; 2], |byte| byte ^ bytes)
    }

    /// A register of type `ty`, each byte of which is picked from those of two others.
    pub(super) fn shuffle(
        &mut self,
        ty: ir::Type,
        sources: [Value; 2],
        pick: impl Fn(usize) -> usize,
    ) -> Value {
        if self.machine.lacks_sse41() {
            return self.shuffle_by_lane(ty, sources, pick);
        }
        let first = self.bitcast(sources[0], types::I8X16);
        let second =
            if sources[0] == sources[1] { first } else { self.bitcast(sources[1], types::I8X16) };
        let picks = (0..VECTOR_BYTES).map(|byte| pick(byte) as u8).collect();
        let picks = self.function.dfg.immediates.push(picks);
        let bytes = self.ins().shuffle(first, second, picks);
        self.bitcast(bytes, ty)
    }

    /// One register that starts with these lanes. A single lane fills it.
    fn pack(&mut self, element: ElementType, lanes: &[Scalar], lane_bytes: usize) -> Value {
        let is_mask = element == ElementType::Bool;
        let ty = if is_mask { integer_vector_type(lane_bytes) } else { vector_type(element) };
        let immediates: Option<SmallVec<[i64; 16]>> =
            lanes.iter().map(|lane| lane.as_immediate()).collect();
        if let Some(immediates) = immediates {
            let mut bytes = Vec::with_capacity(VECTOR_BYTES);
            for &bits in immediates.iter().cycle().take(VECTOR_BYTES / lane_bytes) {
                let bits = if is_mask { -bits } else { bits };
                bytes.extend_from_slice(&bits.to_le_bytes()[..lane_bytes]);
            }
            let constant = self.function.dfg.constants.insert(bytes.into());
            return self.ins().vconst(ty, constant);
        }

        let first = self.lane_register(lanes[0], element, ty);
        let mut register = self.hoisted(Hoistable::Splat(ty, first));
        for (lane, &scalar) in lanes.iter().enumerate().skip(1) {
            let value = self.lane_register(scalar, element, ty);
            register = self.ins().insertlane(register, value, lane as u8);
        }
        register
    }

    /// A scalar as a lane of a vector of type `ty` holds it.
    fn lane_register(&mut self, scalar: Scalar, element: ElementType, ty: ir::Type) -> Value {
        let value = self.materialize(scalar, element);
        if element == ElementType::Bool { self.ins().bmask(ty.lane_type(), value) } else { value }
    }

    /// The lower and the upper half of the lanes.
    fn halves(&mut self, x: &Numeric) -> [Numeric; 2] {
        let half = self.lanes / 2;
        let x = self.finish_load(x.clone());
        match &x.storage {
            Storage::Uniform(_) => [x.clone(), x],
            Storage::Packed(registers) if half > 1 => {
                let halves: [Registers; 2] = if let [only] = registers[..] {
                    let upper = self.move_down(only, half * self.lane_bytes(only));
                    [smallvec![only], smallvec![upper]]
                } else {
                    let (lower, upper) = registers.split_at(registers.len() / 2);
                    [lower.into(), upper.into()]
                };
                halves.map(|registers| Numeric::packed(x.element, registers))
            }
            _ => [0..half, half..2 * half].map(|lanes| {
                let scalars: LaneScalars = lanes.map(|lane| self.lane(&x, lane)).collect();
                Numeric::from_lanes(x.element, &scalars)
            }),
        }
    }
}

pub(super) fn are_uniform(operands: &[&Numeric]) -> bool {
    operands.iter().all(|operand| operand.is_uniform())
}

/// Whether a value is known to be what a reduction with `function` starts from.
pub(super) fn is_identity(function: Elementwise, x: &Numeric) -> bool {
    x.as_constant().is_some_and(|constant| Some(constant) == function.identity(x.element))
}
