//! The table of library kernels: the `core` ops that the runtime computes, and how it takes their
//! operands.
//!
//! From a [`Kernel`] row follow the operands, the text and the verifier of a `kernel.call`, how
//! fusion makes one, and the code for it. The runtime has a module of the same name as the op.

pub mod products;
mod row;

pub(crate) use row::CallTypes;
pub use row::{Input, Kernel, Layout, Scalars};

use super::Op;

impl Op {
    /// The library kernel that computes this op, if it is one of the few that have one.
    pub fn library_kernel(&self) -> Option<&'static Kernel> {
        match self {
            Self::MatMul => Some(&products::MATMUL),
            Self::Conv { .. } | Self::ConvTranspose { .. } => Some(&products::CONV),
            _ => None,
        }
    }
}
