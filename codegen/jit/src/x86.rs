//! A small back end for AVX2 and AVX-512, whose vectors Cranelift cannot express. It knows no ops
//! of the IR.
//!
//! | Step | Module | What it does |
//! | --- | --- | --- |
//! | select | [`words`], [`vectors`] | picks instructions on virtual registers |
//! | place | [`builder`] | shares equal instructions, and hoists them out of loops |
//! | simplify | [`simplify`] | removes dead ones, and folds loads into their users |
//! | allocate | [`allocate`] | assigns registers by linear scan, and spills |
//! | encode | [`encode`] | writes the bytes, and their text |
//!
//! Of AVX-512 it uses only F, BW, DQ and VL, which every CPU since Skylake has. A function is
//! called as the C function `fn(environment: *mut u64) -> u64`.

mod allocate;
mod builder;
mod encode;
mod instruction;
mod opcodes;
mod simplify;
mod split;
mod vectors;
mod words;

pub(crate) use self::builder::{Builder, Function};
pub(crate) use self::encode::MachineCode;
pub(crate) use self::instruction::{Comparison, Condition, Reg};
pub(crate) use self::vectors::{Shape, Simd, Vector};
pub(crate) use self::words::Word;

/// Turns a function into machine code, and into text too if `wants_text`.
pub(crate) fn assemble(mut function: Function, wants_text: bool) -> MachineCode {
    simplify::simplify(&mut function);
    let frame_bytes = allocate::allocate(&mut function);
    encode::encode(&function, frame_bytes, wants_text)
}
