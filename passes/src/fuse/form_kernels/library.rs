//! The `core` ops that become calls of a library kernel, as its row in [`tenon_ir::ops::library`]
//! says.

use tenon_ir::Op;
use tenon_ir::build::Val;
use tenon_ir::ops::kernel::call::Callee;
use tenon_ir::ops::library::Layout;

use super::tensors::{extents, static_count};

/// A matrix product of at most this many multiply-adds is a loop in its consumer's kernel.
const MAX_INLINE_WORK: i64 = 512;

/// The call of a library kernel that computes a tensor.
pub(super) struct LibraryCall<'b> {
    pub callee: Callee,
    pub result: Val<'b>,
    inputs: Vec<Val<'b>>,
    /// The indices and then the scalars.
    pub scalars: Vec<Val<'b>>,
}

impl<'b> LibraryCall<'b> {
    /// `None` if the op is computed by generated code.
    pub(super) fn of(op: &Op, operands: &[Val<'b>], result: Val<'b>) -> Option<Self> {
        let kernel = op.library_kernel()?;
        if is_tiny_product(op, operands, result) {
            return None;
        }
        let mut inputs = (kernel.arguments)(operands.to_vec());
        let scalars = inputs.split_off(kernel.inputs.len());
        Some(Self { callee: Callee::new(op.clone())?, result, inputs, scalars })
    }

    /// The tensors that the kernel reads, and the layout in which it needs each.
    pub(super) fn inputs(&self) -> impl Iterator<Item = (Val<'b>, Layout)> {
        let layouts = self.callee.kernel().inputs.iter().map(|input| input.layout);
        self.inputs.iter().copied().zip(layouts)
    }
}

/// Whether an op is a matrix product that costs less as a loop than a call does.
fn is_tiny_product(op: &Op, operands: &[Val], result: Val) -> bool {
    if *op != Op::MatMul {
        return false;
    }
    let depth = extents(operands[0]).last().and_then(|depth| depth.as_int());
    match (static_count(result), depth) {
        (Some(count), Some(depth)) => count.saturating_mul(depth) <= MAX_INLINE_WORK,
        _ => false,
    }
}
