//! Operands and vector instructions in Intel's syntax. Numbers are decimal, and a constant is shown
//! by its offset from the start of the function.

use std::fmt::{self, Display, Formatter};

use super::formats::base_register;
use crate::x86::instruction::{Address, Class, Condition, Operand, Reg, VectorInst};
use crate::x86::opcodes::Form;

/// A general register, by the name of its lowest so many bytes.
pub(super) struct Gpr(pub Reg, pub usize);

impl Display for Gpr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const STEMS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
        let &Self(register, bytes) = self;
        let Some(stem) = STEMS.get(register.index()) else {
            let suffix = ["b", "w", "d", ""][bytes.ilog2() as usize];
            return write!(f, "r{}{suffix}", register.number);
        };
        match bytes {
            1 => write!(f, "{}l", stem.trim_end_matches('x')),
            2 => f.write_str(stem),
            4 => write!(f, "e{stem}"),
            _ => write!(f, "r{stem}"),
        }
    }
}

/// An operand of some size.
pub(super) struct Shown {
    operand: Operand,
    bytes: usize,
    pool_offset: usize,
}

impl Shown {
    /// One of a legacy instruction, which reads no constant.
    pub fn general(operand: Operand, bytes: usize) -> Self {
        Self { operand, bytes, pool_offset: 0 }
    }

    fn address(&self, address: Address, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(base) = base_register(address.base) else {
            return write!(f, "[{}]", self.pool_offset + address.displacement as usize);
        };
        write!(f, "[{}", Gpr(base, 8))?;
        if let Some((index, scale)) = address.index {
            write!(f, "+{}", Gpr(index, 8))?;
            if scale > 1 {
                write!(f, "*{scale}")?;
            }
        }
        if address.displacement != 0 {
            write!(f, "{:+}", address.displacement)?;
        }
        f.write_str("]")
    }
}

impl Display for Shown {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let register = match self.operand {
            Operand::Register(register) => register,
            Operand::Memory(address) => return self.address(address, f),
        };
        let prefix = match (register.class, self.bytes) {
            (Class::General, bytes) => return Gpr(register, bytes).fmt(f),
            (Class::Mask, _) => "k",
            (Class::Vector, 64) => "zmm",
            (Class::Vector, 32) => "ymm",
            (Class::Vector, _) => "xmm",
        };
        write!(f, "{prefix}{}", register.number)
    }
}

pub(super) struct ShownVector {
    pub inst: VectorInst,
    pub pool_offset: usize,
}

impl ShownVector {
    fn operand(&self, operand: Operand, bytes: usize) -> Shown {
        // Next to a vector, a general register has at least 4 bytes.
        let bytes = bytes.max(4);
        Shown { operand, bytes, pool_offset: self.pool_offset }
    }
}

impl Display for ShownVector {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let inst = self.inst;
        let reg = Some(self.operand(inst.reg.into(), inst.reg_bytes));
        let vvvv = inst.vvvv.map(|vvvv| self.operand(vvvv.into(), inst.reg_bytes));
        let rm = Some(self.operand(inst.rm, inst.rm_bytes));
        let in_order = if inst.writes_rm() { [rm, vvvv, reg] } else { [reg, vvvv, rm] };
        let mut operands = in_order.into_iter().flatten();
        let result = operands.next().expect("an instruction has a result");
        write!(f, "{} {result}", inst.opcode.mnemonic)?;

        let mask = inst.mask.map(|mask| self.operand(mask.into(), inst.reg_bytes));
        let (predicate, fourth) = match inst.mask {
            Some(Reg { class: Class::Mask, .. }) => (mask, None),
            _ => (None, mask),
        };
        if let Some(predicate) = predicate {
            write!(f, "{{{predicate}}}")?;
        }
        if inst.opcode.form == Form::Zeroing {
            f.write_str("{z}")?;
        }
        for operand in operands.chain(fourth) {
            write!(f, ", {operand}")?;
        }
        if let Some(immediate) = inst.immediate {
            write!(f, ", {immediate}")?;
        }
        Ok(())
    }
}

/// The suffix of `j`, `set` and `cmov`.
impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Below => "b",
            Self::AboveOrEqual => "ae",
            Self::Equal => "e",
            Self::NotEqual => "ne",
            Self::BelowOrEqual => "be",
            Self::Above => "a",
            Self::Less => "l",
            Self::GreaterOrEqual => "ge",
            Self::LessOrEqual => "le",
            Self::Greater => "g",
        })
    }
}
