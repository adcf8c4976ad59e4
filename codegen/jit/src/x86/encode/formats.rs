//! The layouts of instructions: legacy, VEX and EVEX prefixes, and the bytes that give an address.

use std::fmt::{self, Write};

use tenon_ir::ops::loops::WideIsa;

use super::text::{Gpr, Shown, ShownVector};
use super::{RDI, RSP};
use crate::x86::instruction::{Address, Base, Class, Operand, Reg, VectorInst, XMM_BYTES};
use crate::x86::opcodes::{Form, Width};

/// In the field `rm`, this says that a SIB byte follows. As the index there, it stands for none.
const ESCAPE: u8 = 0b100;
/// As a base without a displacement, this stands for the address of the next instruction.
const RELATIVE: u8 = 0b101;

/// The size of the operands of a legacy instruction.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Size {
    Byte,
    Word,
    Dword,
    Qword,
}

impl Size {
    pub fn of(bytes: usize) -> Self {
        [Self::Byte, Self::Word, Self::Dword, Self::Qword][bytes.ilog2() as usize]
    }
}

pub(super) struct Writer {
    isa: WideIsa,
    pub bytes: Vec<u8>,
    pub text: Option<String>,
    pool_offset: usize,
    /// Where the instruction that is being written starts.
    start: usize,
}

impl Writer {
    pub fn new(isa: WideIsa, pool_offset: usize, wants_text: bool) -> Self {
        Self { isa, bytes: Vec::new(), text: wants_text.then(String::new), pool_offset, start: 0 }
    }

    /// Ends an instruction, whose text this is.
    pub fn note(&mut self, instruction: fmt::Arguments) {
        if let Some(text) = &mut self.text {
            let hex: String =
                self.bytes[self.start..].iter().map(|byte| format!("{byte:02x}")).collect();
            writeln!(text, "  {:56} ; {}: {hex}", instruction.to_string(), self.start)
                .expect("a string takes any text");
        }
        self.start = self.bytes.len();
    }

    pub fn plain(&mut self, text: &str, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.note(format_args!("{text}"));
    }

    pub fn push(&mut self, register: Reg) {
        self.with_register_in_opcode(false, 0x50, register);
        self.note(format_args!("push {}", Gpr(register, 8)));
    }

    pub fn pop(&mut self, register: Reg) {
        self.with_register_in_opcode(false, 0x58, register);
        self.note(format_args!("pop {}", Gpr(register, 8)));
    }

    pub fn move_eight_bytes(&mut self, to: Reg, bits: i64) {
        self.with_register_in_opcode(true, 0xb8, to);
        self.bytes.extend(bits.to_le_bytes());
        self.note(format_args!("mov {}, {bits}", Gpr(to, 8)));
    }

    /// A whole instruction on two operands of 8 bytes.
    pub fn word(&mut self, mnemonic: &str, opcode: &[u8], reg: Reg, rm: Operand) {
        self.legacy(Size::Qword, opcode, reg.number, rm);
        self.note(format_args!("{mnemonic} {}, {}", Gpr(reg, 8), Shown::general(rm, 8)));
    }

    /// A whole instruction of the group whose field `reg` selects the operation.
    pub fn word_and_immediate(&mut self, mnemonic: &str, operation: u32, to: Reg, immediate: i32) {
        self.legacy(Size::Qword, &[0x81], operation, to.into());
        self.bytes.extend(immediate.to_le_bytes());
        self.note(format_args!("{mnemonic} {}, {immediate}", Gpr(to, 8)));
    }

    pub fn jump(&mut self, opcode: &[u8], target: usize) {
        self.bytes.extend_from_slice(opcode);
        self.distance_to(target, 0);
    }

    /// A legacy instruction, up to its immediate.
    pub fn legacy(&mut self, size: Size, opcode: &[u8], reg: u32, rm: Operand) {
        if size == Size::Word {
            self.bytes.push(0x66);
        }
        // Even an empty REX prefix is needed to name `sil` and not `dh`.
        let w = u8::from(size == Size::Qword);
        self.bytes.push(0x40 | w << 3 | extension_bits(reg, rm));
        self.bytes.extend_from_slice(opcode);
        self.operands(reg, rm, 1, 0);
    }

    /// A whole instruction on vectors or masks.
    pub fn vector(&mut self, inst: VectorInst) {
        let is_on_masks = matches!(inst.opcode.form, Form::OnMasks | Form::FromMask);
        let is_evex = self.isa == WideIsa::Avx512 && !is_on_masks;
        if is_evex {
            self.evex_prefix(&inst);
        } else {
            self.vex_prefix(&inst);
        }
        self.bytes.push(inst.opcode.byte);

        // VEX has no field for a fourth register, and puts it in the immediate.
        let blend_mask = inst.mask.filter(|mask| mask.class == Class::Vector);
        let immediate = blend_mask.map(|mask| (mask.number as u8) << 4).or(inst.immediate);
        // EVEX counts a short displacement in units of the operand's size.
        let unit = if is_evex { inst.rm_bytes as i32 } else { 1 };
        self.operands(inst.reg.number, inst.rm, unit, usize::from(immediate.is_some()));
        self.bytes.extend(immediate);
        let pool_offset = self.pool_offset;
        self.note(format_args!("{}", ShownVector { inst, pool_offset }));
    }

    fn vex_prefix(&mut self, inst: &VectorInst) {
        let opcode = inst.opcode;
        let extensions = extension_bits(inst.reg.number, inst.rm);
        let w = u8::from(opcode.width == Width::W1);
        let vvvv = inst.vvvv.map_or(0, |register| register.number as u8);
        let length = u8::from(inst.length() > XMM_BYTES);
        self.bytes.extend([
            0xc4,
            !extensions << 5 | opcode.map as u8,
            w << 7 | (!vvvv & 0xf) << 3 | length << 2 | opcode.prefix as u8,
        ]);
    }

    fn evex_prefix(&mut self, inst: &VectorInst) {
        let opcode = inst.opcode;
        let vvvv = inst.vvvv.map_or(0, |register| register.number);
        let mut extensions = extension_bits(inst.reg.number, inst.rm);
        if let Operand::Register(rm) = inst.rm {
            // There is no index, so its bit is free for the fifth of this register.
            extensions |= bit(rm.number, 4) << 1;
        }
        let high_v = bit(vvvv, 4);
        let high_r = bit(inst.reg.number, 4);
        let w = u8::from(opcode.width != Width::W0);
        let zeroes = u8::from(opcode.form == Form::Zeroing);
        let length = (inst.length() / XMM_BYTES).ilog2() as u8;
        let mask = inst.mask.map_or(0, |mask| mask.number as u8);
        self.bytes.extend([
            0x62,
            !extensions << 5 | (high_r ^ 1) << 4 | opcode.map as u8,
            w << 7 | (!(vvvv as u8) & 0xf) << 3 | 1 << 2 | opcode.prefix as u8,
            zeroes << 7 | length << 5 | (high_v ^ 1) << 3 | mask,
        ]);
    }

    fn with_register_in_opcode(&mut self, is_qword: bool, opcode: u8, register: Reg) {
        self.bytes.push(0x40 | u8::from(is_qword) << 3 | bit(register.number, 3));
        self.bytes.push(opcode | low_bits(register.number));
    }

    /// The ModRM byte, the SIB byte and the displacement. A displacement of one byte counts in
    /// `unit`s, and the instruction has `trailing` more bytes.
    fn operands(&mut self, reg: u32, rm: Operand, unit: i32, trailing: usize) {
        let modrm = |mode: u8, rm: u8| mode << 6 | low_bits(reg) << 3 | rm;
        let Address { base, index, displacement } = match rm {
            Operand::Register(rm) => return self.bytes.push(modrm(0b11, low_bits(rm.number))),
            Operand::Memory(address) => address,
        };
        let Some(base) = base_register(base) else {
            self.bytes.push(modrm(0b00, RELATIVE));
            return self.distance_to(self.pool_offset + displacement as usize, trailing);
        };
        let base = low_bits(base.number);

        let short = i8::try_from(displacement / unit).ok().filter(|_| displacement % unit == 0);
        let is_omitted = displacement == 0 && base != RELATIVE;
        let mode = match short {
            _ if is_omitted => 0b00,
            Some(_) => 0b01,
            None => 0b10,
        };
        if index.is_some() || base == ESCAPE {
            let (index, scale) =
                index.map_or((ESCAPE, 1), |(it, scale)| (low_bits(it.number), scale));
            self.bytes
                .extend([modrm(mode, ESCAPE), (scale.ilog2() as u8) << 6 | index << 3 | base]);
        } else {
            self.bytes.push(modrm(mode, base));
        }
        match short {
            _ if is_omitted => {}
            Some(short) => self.bytes.push(short as u8),
            None => self.bytes.extend(displacement.to_le_bytes()),
        }
    }

    /// Four bytes that lead to an offset from the end of the instruction, which is `trailing` bytes
    /// after them.
    fn distance_to(&mut self, target: usize, trailing: usize) {
        let end = self.bytes.len() + size_of::<i32>() + trailing;
        self.bytes.extend((target as i32 - end as i32).to_le_bytes());
    }
}

/// The constants have none.
pub(super) fn base_register(base: Base) -> Option<Reg> {
    match base {
        Base::Register(register) => Some(register),
        Base::Environment => Some(RDI),
        Base::Frame => Some(RSP),
        Base::Pool => None,
    }
}

/// The fourth bits of the register, the index and the base, as `RXB`.
fn extension_bits(reg: u32, rm: Operand) -> u8 {
    let [index, base] = match rm {
        Operand::Register(rm) => [None, Some(rm)],
        Operand::Memory(Address { base, index, .. }) => {
            [index.map(|(index, _)| index), base_register(base)]
        }
    };
    let fourth = |register: Option<Reg>| register.map_or(0, |it| bit(it.number, 3));
    bit(reg, 3) << 2 | fourth(index) << 1 | fourth(base)
}

fn low_bits(number: u32) -> u8 {
    (number & 0b111) as u8
}

fn bit(number: u32, position: u32) -> u8 {
    (number >> position & 1) as u8
}
