//! The `parts` dialect: how complex values cross the edge of a function that is compiled, whose
//! arguments and results are real.

use std::sync::LazyLock;

use super::{Dialect, Lowering};
use crate::{Attrs, Op};

/// An op of this dialect. Each is a source op, so that it can wait for the rank of its operand.
#[derive(Clone, Copy)]
pub enum PartsOp {
    /// From a real and an imaginary part of one shape to a complex tensor.
    Join,
    /// To the real part.
    Real,
    /// To the imaginary part.
    Imag,
    /// To a real tensor with the two parts along a last axis.
    ToPairs,
    /// From such a tensor.
    FromPairs,
}

impl From<PartsOp> for Op {
    fn from(op: PartsOp) -> Self {
        let name = match op {
            PartsOp::Join => "parts.join",
            PartsOp::Real => "parts.real",
            PartsOp::Imag => "parts.imag",
            PartsOp::ToPairs => "parts.to_pairs",
            PartsOp::FromPairs => "parts.from_pairs",
        };
        Self::source(name, Attrs::new())
    }
}

pub(super) static DIALECT: LazyLock<Dialect> = LazyLock::new(|| {
    let lowerings = [
        Lowering::new("join", |node| Ok(node.builder().of_parts(node.first()?))),
        Lowering::new("real", |node| Ok(node.operand(0)?.real())),
        Lowering::new("imag", |node| Ok(node.operand(0)?.imag())),
        Lowering::new("to_pairs", |node| Ok(node.operand(0)?.complex_to_pairs())),
        Lowering::new("from_pairs", |node| Ok(node.operand(0)?.pairs_to_complex())),
    ];
    Dialect::new("parts", None, lowerings)
});
