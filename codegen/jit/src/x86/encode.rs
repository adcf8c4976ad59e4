//! Writes the machine code of a function whose registers are allocated, followed by its constants.
//!
//! Every jump and every reference to a constant takes 32 bits, whatever its distance. So a first
//! pass finds where the labels and the constants fall, and a second one writes the same bytes with
//! the right distances.

mod formats;
mod text;

use tenon_ir::ops::loops::WideIsa;

use self::formats::{Size, Writer};
use self::text::{Gpr, Shown};
use super::builder::Function;
use super::instruction::{
    Address, Base, Class, Comparand, Comparison, Condition, Inst, Operand, Reg, VectorInst, WordOp,
    XMM_BYTES,
};
use super::opcodes::{self, avx512, sized};
use crate::image::{Relocation, Symbol};

const fn general(number: u32) -> Reg {
    Reg { class: Class::General, number }
}

const RAX: Reg = general(0);
const RSP: Reg = general(4);
const RBP: Reg = general(5);
const RDI: Reg = general(7);
/// Those of the System V convention.
const ARGUMENT_REGISTERS: [Reg; 3] = [RDI, general(6), general(2)];
const CALLEE_SAVED: [Reg; 5] = [general(3), general(12), general(13), general(14), general(15)];

/// The alignment of the frame and of the constants.
const CACHE_LINE: usize = 64;
const PAGE_BYTES: usize = 4096;
/// `int3`, between the code and the constants.
const PADDING: u8 = 0xcc;

pub(crate) struct MachineCode {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// A line for each instruction, in Intel's syntax, with its offset and its bytes as a comment.
    pub text: Option<String>,
}

pub(super) fn encode(function: &Function, frame_bytes: usize, wants_text: bool) -> MachineCode {
    let mut saved = Vec::new();
    let mut has_frame = frame_bytes > 0;
    for inst in &function.code {
        // The frame is what aligns the stack for a call.
        has_frame |= matches!(inst, Inst::Call { .. });
        inst.clone().visit(|register, _| {
            if CALLEE_SAVED.contains(register) && !saved.contains(register) {
                saved.push(*register);
            }
        });
    }
    let mut encoder = Encoder {
        isa: function.isa,
        out: Writer::new(function.isa, 0, false),
        relocations: Vec::new(),
        label_offsets: vec![0; function.label_count],
        saved,
        frame_bytes: has_frame.then_some(frame_bytes.next_multiple_of(CACHE_LINE)),
    };
    encoder.function(&function.code);

    let pool_offset = encoder.out.bytes.len().next_multiple_of(CACHE_LINE);
    encoder.out = Writer::new(function.isa, pool_offset, wants_text);
    encoder.relocations.clear();
    encoder.function(&function.code);

    let Writer { mut bytes, text, .. } = encoder.out;
    bytes.resize(pool_offset, PADDING);
    for constant in &function.pool {
        bytes.extend_from_slice(&constant[..function.isa.register_bytes()]);
    }
    MachineCode { bytes, relocations: encoder.relocations, text }
}

struct Encoder {
    isa: WideIsa,
    out: Writer,
    relocations: Vec<Relocation>,
    label_offsets: Vec<usize>,
    /// The registers that the function must give back as it got them.
    saved: Vec<Reg>,
    frame_bytes: Option<usize>,
}

impl Encoder {
    fn function(&mut self, code: &[Inst]) {
        self.prologue();
        for inst in code {
            self.instruction(inst);
        }
    }

    fn instruction(&mut self, inst: &Inst) {
        match *inst {
            Inst::Move { to, from } => self.copy(to, from),
            Inst::Load { to, address, bytes } => self.load(to, address, bytes),
            Inst::Store { from, address, bytes } => self.store(from, address, bytes),
            Inst::Immediate { to, bits } => self.immediate(to, bits),
            Inst::Lea { to, address } => self.out.word("lea", &[0x8d], to, address.into()),
            Inst::Scale { to, from, factor } => {
                self.out.legacy(Size::Qword, &[0x69], to.number, from.into());
                self.out.bytes.extend(factor.to_le_bytes());
                self.out.note(format_args!("imul {}, {}, {factor}", Gpr(to, 8), Gpr(from, 8)));
            }
            Inst::Word { op, to, a, b } => self.word_op(op, to, a, b),
            Inst::Extend { to, from, bytes, is_signed } => self.extend(to, from, bytes, is_signed),
            Inst::Set { to, test } => {
                self.compare(test);
                self.out.legacy(Size::Byte, &[0x0f, 0x90 | test.condition as u8], 0, to.into());
                self.out.note(format_args!("set{} {}", test.condition, Gpr(to, 1)));
                self.extend(to, to.into(), 1, false);
            }
            Inst::Select { to, test, if_true, if_false } => {
                self.compare(test);
                if to == if_true {
                    self.move_if(test.condition.negated(), to, if_false);
                } else {
                    self.copy(to, if_false);
                    self.move_if(test.condition, to, if_true);
                }
            }
            Inst::Vector(inst) => self.out.vector(inst),
            Inst::MultiplyAdd { to, a, b, c, element_bytes, bytes } => {
                self.multiply_add(to, a, [b, c], element_bytes, bytes);
            }
            Inst::Label(label) => self.label_offsets[label.0] = self.out.bytes.len(),
            Inst::Jump(label) => {
                let target = self.label_offsets[label.0];
                self.out.jump(&[0xe9], target);
                self.out.note(format_args!("jmp {target}"));
            }
            Inst::Branch { test, label } => {
                let target = self.label_offsets[label.0];
                self.compare(test);
                self.out.jump(&[0x0f, 0x80 | test.condition as u8], target);
                self.out.note(format_args!("j{} {target}", test.condition));
            }
            Inst::Call { to, callee, ref arguments } => self.call(to, callee, arguments),
            Inst::Return { status } => self.epilogue(status),
        }
    }

    fn prologue(&mut self) {
        for &register in &self.saved {
            self.out.push(register);
        }
        let Some(mut left) = self.frame_bytes else {
            return;
        };
        self.out.push(RBP);
        self.copy(RBP, RSP);
        self.out.word_and_immediate("and", 4, RSP, -(CACHE_LINE as i32));
        // Each page is touched in turn, so that a large frame cannot step over the stack's guard.
        while left > 0 {
            let step = left.min(PAGE_BYTES / 2);
            self.out.word_and_immediate("sub", 5, RSP, step as i32);
            left -= step;
            if left > 0 {
                self.store(RAX, Address::at(Base::Frame, 0), 8);
            }
        }
    }

    fn epilogue(&mut self, status: i32) {
        self.immediate(RAX, status.into());
        self.clear_upper_lanes();
        if self.frame_bytes.is_some() {
            self.out.plain("leave", &[0xc9]);
        }
        for &register in self.saved.iter().rev() {
            self.out.pop(register);
        }
        self.out.plain("ret", &[0xc3]);
    }

    /// Code of 128 bits is slow while the upper lanes of any register are in use.
    fn clear_upper_lanes(&mut self) {
        self.out.plain("vzeroupper", &[0xc5, 0xf8, 0x77]);
    }

    fn call(&mut self, to: Reg, callee: Symbol, arguments: &[Reg]) {
        // The environment is pushed twice to keep the stack aligned. The arguments pass over the
        // stack too, so that none overwrites another.
        for &register in [RDI, RDI].iter().chain(arguments) {
            self.out.push(register);
        }
        for &register in ARGUMENT_REGISTERS[..arguments.len()].iter().rev() {
            self.out.pop(register);
        }
        self.clear_upper_lanes();
        self.out.move_eight_bytes(RAX, 0);
        let offset = self.out.bytes.len() as u32 - 8;
        self.relocations.push(Relocation { offset, symbol: callee, addend: 0 });
        self.out.plain("call rax", &[0xff, 0xd0]);
        self.out.pop(RDI);
        self.out.pop(RDI);
        self.copy(to, RAX);
    }

    fn copy(&mut self, to: Reg, from: Reg) {
        if to == from {
            return;
        }
        let (opcode, bytes) = match to.class {
            Class::General => return self.out.word("mov", &[0x8b], to, from.into()),
            Class::Vector => (opcodes::MOVE, self.isa.register_bytes()),
            Class::Mask => (avx512::MASK_MOVE, 8),
        };
        self.out.vector(VectorInst::new(opcode, (to.into(), bytes), (from.into(), bytes)));
    }

    fn load(&mut self, to: Reg, address: Address, bytes: usize) {
        let opcode = match to.class {
            Class::General => return self.out.word("mov", &[0x8b], to, address.into()),
            Class::Vector if bytes < XMM_BYTES => sized(opcodes::INTO_FIRST_LANE, bytes),
            Class::Vector => opcodes::LOAD,
            Class::Mask => avx512::MASK_MOVE,
        };
        self.out.vector(VectorInst::new(opcode, (to.into(), bytes), (address.into(), bytes)));
    }

    fn store(&mut self, from: Reg, address: Address, bytes: usize) {
        let opcode = match from.class {
            Class::General => return self.store_integer(from, address, bytes),
            Class::Vector if bytes < XMM_BYTES => sized(opcodes::FROM_FIRST_LANE, bytes),
            Class::Vector => opcodes::STORE,
            Class::Mask => avx512::MASK_STORE,
        };
        self.out.vector(VectorInst::new(opcode, (address.into(), bytes), (from.into(), bytes)));
    }

    fn store_integer(&mut self, from: Reg, address: Address, bytes: usize) {
        let opcode = if bytes == 1 { 0x88 } else { 0x89 };
        self.out.legacy(Size::of(bytes), &[opcode], from.number, address.into());
        let place = Shown::general(address.into(), bytes);
        self.out.note(format_args!("mov {place}, {}", Gpr(from, bytes)));
    }

    fn immediate(&mut self, to: Reg, bits: i64) {
        let Ok(small) = i32::try_from(bits) else {
            return self.out.move_eight_bytes(to, bits);
        };
        self.out.legacy(Size::Qword, &[0xc7], 0, to.into());
        self.out.bytes.extend(small.to_le_bytes());
        self.out.note(format_args!("mov {}, {small}", Gpr(to, 8)));
    }

    fn word_op(&mut self, op: WordOp, to: Reg, a: Reg, b: Reg) {
        let [first, second] = if to == b { [b, a] } else { [a, b] };
        let (mnemonic, opcode): (_, &[u8]) = match op {
            WordOp::Multiply => ("imul", &[0x0f, 0xaf]),
            WordOp::And => ("and", &[0x23]),
            WordOp::Or => ("or", &[0x0b]),
            WordOp::Xor => ("xor", &[0x33]),
        };
        self.copy(to, first);
        self.out.word(mnemonic, opcode, to, second.into());
    }

    fn extend(&mut self, to: Reg, from: Operand, bytes: usize, is_signed: bool) {
        let (mnemonic, opcode, to_bytes): (_, &[u8], _) = match (bytes, is_signed) {
            (1, false) => ("movzx", &[0x0f, 0xb6], 8),
            (2, false) => ("movzx", &[0x0f, 0xb7], 8),
            (1, true) => ("movsx", &[0x0f, 0xbe], 8),
            (2, true) => ("movsx", &[0x0f, 0xbf], 8),
            (_, true) => ("movsxd", &[0x63], 8),
            // Writing the lower half of a register clears the upper one.
            (_, false) => ("mov", &[0x8b], 4),
        };
        self.out.legacy(Size::of(to_bytes), opcode, to.number, from);
        let source = Shown::general(from, bytes);
        self.out.note(format_args!("{mnemonic} {}, {source}", Gpr(to, to_bytes)));
    }

    fn compare(&mut self, Comparison { left, right, .. }: Comparison) {
        match right {
            Comparand::Register(right) => self.out.word("cmp", &[0x3b], left, right.into()),
            Comparand::Immediate(right) => self.out.word_and_immediate("cmp", 7, left, right),
        }
    }

    fn move_if(&mut self, condition: Condition, to: Reg, from: Reg) {
        self.out.legacy(Size::Qword, &[0x0f, 0x40 | condition as u8], to.number, from.into());
        self.out.note(format_args!("cmov{condition} {}, {}", Gpr(to, 8), Gpr(from, 8)));
    }

    /// Each form of the instruction overwrites another of its sources.
    fn multiply_add(
        &mut self,
        to: Reg,
        a: Reg,
        [b, c]: [Operand; 2],
        element_bytes: usize,
        bytes: usize,
    ) {
        let result = Operand::Register(to);
        let (forms, second, third) = match (b, c) {
            _ if c == result => (opcodes::FMA_231, a, b),
            (Operand::Register(b), _) if a == to => (opcodes::FMA_213, b, c),
            (_, Operand::Register(c)) if a == to => (opcodes::FMA_132, c, b),
            _ if b == result => (opcodes::FMA_213, a, c),
            (_, Operand::Register(c)) => {
                self.copy(to, c);
                (opcodes::FMA_231, a, b)
            }
            (_, Operand::Memory(address)) => {
                self.load(to, address, bytes);
                (opcodes::FMA_231, a, b)
            }
        };
        self.out.vector(VectorInst::binary(sized(forms, element_bytes), bytes, to, second, third));
    }
}
