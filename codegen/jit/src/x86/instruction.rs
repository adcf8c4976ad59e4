//! Instructions, on virtual registers until those are allocated.
//!
//! Each names its result apart from its sources. Where x86 overwrites a source, the encoder picks
//! the form that suits the registers, or adds a move.

use smallvec::SmallVec;

use super::opcodes::{Form, Opcode};
use crate::image::Symbol;

/// The bytes of the narrowest vector register.
pub(super) const XMM_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Class {
    General,
    Vector,
    /// Only AVX-512 has these.
    Mask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reg {
    pub(super) class: Class,
    /// No two virtual registers have the same, whatever their classes.
    pub(super) number: u32,
}

impl Reg {
    pub(super) fn index(self) -> usize {
        self.number as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Register(Reg),
    /// The function's argument.
    Environment,
    /// Its scratch memory and its spill slots.
    Frame,
    /// Its constants, which follow the code.
    Pool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub base: Base,
    /// With its scale of 1, 2, 4 or 8.
    pub index: Option<(Reg, u8)>,
    pub displacement: i32,
}

impl Address {
    pub fn at(base: Base, offset: usize) -> Self {
        let displacement = offset.try_into().expect("a wide region has a bounded size");
        Self { base, index: None, displacement }
    }
}

/// What the field `rm` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operand {
    Register(Reg),
    Memory(Address),
}

impl From<Reg> for Operand {
    fn from(register: Reg) -> Self {
        Self::Register(register)
    }
}

impl From<Address> for Operand {
    fn from(address: Address) -> Self {
        Self::Memory(address)
    }
}

/// The values are those in the opcodes of `jcc`, `setcc` and `cmovcc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    Below = 0x2,
    AboveOrEqual = 0x3,
    Equal = 0x4,
    NotEqual = 0x5,
    BelowOrEqual = 0x6,
    Above = 0x7,
    Less = 0xc,
    GreaterOrEqual = 0xd,
    LessOrEqual = 0xe,
    Greater = 0xf,
}

impl Condition {
    pub(super) fn negated(self) -> Self {
        match self {
            Self::Below => Self::AboveOrEqual,
            Self::AboveOrEqual => Self::Below,
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::BelowOrEqual => Self::Above,
            Self::Above => Self::BelowOrEqual,
            Self::Less => Self::GreaterOrEqual,
            Self::GreaterOrEqual => Self::Less,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
        }
    }
}

/// A test of two words. It is part of the instruction that reads its flags, so those never live
/// from one instruction to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Comparison {
    pub(super) condition: Condition,
    pub(super) left: Reg,
    pub(super) right: Comparand,
}

impl Comparison {
    pub(super) fn negated(self) -> Self {
        Self { condition: self.condition.negated(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Comparand {
    Register(Reg),
    Immediate(i32),
}

/// Each is commutative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum WordOp {
    Multiply,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Label(pub usize);

/// An instruction with a VEX or an EVEX prefix, by the fields that encode it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct VectorInst {
    pub opcode: Opcode,
    pub reg: Reg,
    pub vvvv: Option<Reg>,
    /// The bytes of `reg` and of `vvvv`.
    pub reg_bytes: usize,
    pub rm: Operand,
    /// What it would read or write, were `rm` memory.
    pub rm_bytes: usize,
    /// A mask register or, in a blend of AVX2, a vector.
    pub mask: Option<Reg>,
    pub immediate: Option<u8>,
}

impl VectorInst {
    /// One with a single source.
    pub fn new(opcode: Opcode, to: (Operand, usize), from: (Operand, usize)) -> Self {
        let writes_rm = matches!(opcode.form, Form::Outward | Form::FromMask);
        let [(reg, reg_bytes), (rm, rm_bytes)] = if writes_rm { [from, to] } else { [to, from] };
        let Operand::Register(reg) = reg else {
            unreachable!("{} has no such memory operand", opcode.mnemonic);
        };
        Self { opcode, reg, vvvv: None, reg_bytes, rm, rm_bytes, mask: None, immediate: None }
    }

    /// One whose three operands have the same size.
    pub fn binary(opcode: Opcode, bytes: usize, to: Reg, a: Reg, b: impl Into<Operand>) -> Self {
        Self { vvvv: Some(a), ..Self::new(opcode, (to.into(), bytes), (b.into(), bytes)) }
    }

    pub fn with_immediate(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    /// The vector length in bytes.
    pub fn length(&self) -> usize {
        self.reg_bytes.max(self.rm_bytes).max(XMM_BYTES)
    }

    fn may_read_memory(&self) -> bool {
        !self.writes_rm() && self.opcode.form != Form::FromRegister
    }

    pub fn writes_rm(&self) -> bool {
        matches!(self.opcode.form, Form::Outward | Form::FromMask)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Inst {
    /// These three serve every class. A vector takes 4 bytes or more, and the rest of its register
    /// becomes zero.
    Move {
        to: Reg,
        from: Reg,
    },
    Load {
        to: Reg,
        address: Address,
        bytes: usize,
    },
    Store {
        from: Reg,
        address: Address,
        bytes: usize,
    },

    Immediate {
        to: Reg,
        bits: i64,
    },
    Lea {
        to: Reg,
        address: Address,
    },
    Scale {
        to: Reg,
        from: Reg,
        factor: i32,
    },
    Word {
        op: WordOp,
        to: Reg,
        a: Reg,
        b: Reg,
    },
    /// Fills a word from an integer of 1, 2 or 4 bytes.
    Extend {
        to: Reg,
        from: Operand,
        bytes: usize,
        is_signed: bool,
    },
    /// Gives 1 or 0.
    Set {
        to: Reg,
        test: Comparison,
    },
    Select {
        to: Reg,
        test: Comparison,
        if_true: Reg,
        if_false: Reg,
    },

    Vector(VectorInst),
    /// `a * b + c`. At most one of them is memory.
    MultiplyAdd {
        to: Reg,
        a: Reg,
        b: Operand,
        c: Operand,
        element_bytes: usize,
        bytes: usize,
    },

    Label(Label),
    Jump(Label),
    Branch {
        test: Comparison,
        label: Label,
    },
    /// It may be slow, since it is only for what rarely happens. All other registers are kept.
    Call {
        to: Reg,
        callee: Symbol,
        arguments: SmallVec<[Reg; 3]>,
    },
    Return {
        status: i32,
    },
}

/// What an instruction does with a register.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Read,
    Write,
}

impl Inst {
    /// Shows each register to `visit`, which may replace it. The sources come first, and the first
    /// of them is the one whose register the result had best take over.
    pub fn visit(&mut self, mut visit: impl FnMut(&mut Reg, Role)) {
        let visit = &mut visit;
        let result = match self {
            Self::Move { to, from } | Self::Scale { to, from, .. } => {
                visit(from, Role::Read);
                to
            }
            Self::Load { to, address, .. } | Self::Lea { to, address } => {
                address.visit(visit);
                to
            }
            Self::Store { from, address, .. } => {
                visit(from, Role::Read);
                return address.visit(visit);
            }
            Self::Immediate { to, .. } => to,
            Self::Word { to, a, b, .. } => {
                visit(a, Role::Read);
                visit(b, Role::Read);
                to
            }
            Self::Extend { to, from, .. } => {
                from.visit(Role::Read, visit);
                to
            }
            Self::Set { to, test } => {
                test.visit(visit);
                to
            }
            Self::Select { to, test, if_true, if_false } => {
                visit(if_false, Role::Read);
                visit(if_true, Role::Read);
                test.visit(visit);
                to
            }
            Self::Vector(inst) => return inst.visit(visit),
            Self::MultiplyAdd { to, a, b, c, .. } => {
                c.visit(Role::Read, visit);
                visit(a, Role::Read);
                b.visit(Role::Read, visit);
                to
            }
            Self::Branch { test, .. } => return test.visit(visit),
            Self::Call { to, arguments, .. } => {
                for argument in arguments {
                    visit(argument, Role::Read);
                }
                to
            }
            Self::Label(_) | Self::Jump(_) | Self::Return { .. } => return,
        };
        visit(result, Role::Write);
    }

    /// The registers that it reads, in the order of [`Self::visit`].
    pub fn sources(&mut self) -> SmallVec<[Reg; 4]> {
        let mut sources = SmallVec::new();
        self.visit(|register, role| {
            if role == Role::Read {
                sources.push(*register);
            }
        });
        sources
    }

    pub fn result(&mut self) -> Option<Reg> {
        let mut result = None;
        self.visit(|register, role| {
            if role == Role::Write {
                result = Some(*register);
            }
        });
        result
    }

    /// Whether it writes memory, or begins or ends a basic block.
    pub fn has_effects(&self) -> bool {
        match self {
            Self::Store { .. }
            | Self::Label(_)
            | Self::Jump(_)
            | Self::Branch { .. }
            | Self::Call { .. }
            | Self::Return { .. } => true,
            Self::Vector(inst) => inst.writes_rm() && matches!(inst.rm, Operand::Memory(_)),
            Self::Move { .. }
            | Self::Load { .. }
            | Self::Immediate { .. }
            | Self::Lea { .. }
            | Self::Scale { .. }
            | Self::Word { .. }
            | Self::Extend { .. }
            | Self::Set { .. }
            | Self::Select { .. }
            | Self::MultiplyAdd { .. } => false,
        }
    }

    /// Reads a vector from `readable` bytes of memory in place of its register, once, if there is
    /// such a form. Tells whether there was.
    pub fn fold_load(&mut self, register: Reg, address: Address, readable: usize) -> bool {
        if register.class != Class::Vector {
            return false;
        }
        let folded = Operand::Register(register);
        let operand = match self {
            Self::Vector(inst) if inst.may_read_memory() && inst.rm_bytes <= readable => {
                if inst.opcode.form == Form::Commutative
                    && inst.vvvv == Some(register)
                    && let Operand::Register(other) = inst.rm
                {
                    inst.vvvv = Some(other);
                    inst.rm = folded;
                }
                &mut inst.rm
            }
            Self::MultiplyAdd { a, b, c, bytes, .. } if *bytes <= readable => {
                let (Operand::Register(other), Operand::Register(_)) = (*b, *c) else {
                    return false;
                };
                if *a == register {
                    *a = other;
                    *b = folded;
                }
                if *b == folded { b } else { c }
            }
            _ => return false,
        };
        let is_there = *operand == folded;
        if is_there {
            *operand = Operand::Memory(address);
        }
        is_there
    }
}

impl VectorInst {
    fn visit(&mut self, visit: &mut impl FnMut(&mut Reg, Role)) {
        for source in self.vvvv.iter_mut().chain(&mut self.mask) {
            visit(source, Role::Read);
        }
        if self.writes_rm() {
            visit(&mut self.reg, Role::Read);
            self.rm.visit(Role::Write, visit);
        } else {
            self.rm.visit(Role::Read, visit);
            visit(&mut self.reg, Role::Write);
        }
    }
}

impl Operand {
    fn visit(&mut self, role: Role, visit: &mut impl FnMut(&mut Reg, Role)) {
        match self {
            Self::Register(register) => visit(register, role),
            Self::Memory(address) => address.visit(visit),
        }
    }
}

impl Address {
    fn visit(&mut self, visit: &mut impl FnMut(&mut Reg, Role)) {
        if let Base::Register(base) = &mut self.base {
            visit(base, Role::Read);
        }
        if let Some((index, _)) = &mut self.index {
            visit(index, Role::Read);
        }
    }
}

impl Comparison {
    fn visit(&mut self, visit: &mut impl FnMut(&mut Reg, Role)) {
        visit(&mut self.left, Role::Read);
        if let Comparand::Register(right) = &mut self.right {
            visit(right, Role::Read);
        }
    }
}
