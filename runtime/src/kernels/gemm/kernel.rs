//! `core.matmul` as a library kernel.

use std::sync::Arc;

use tenon_element::ElementType;

use super::{Gemm, GemmShape, LHS, PackedMatrix, RHS, Rhs};
use crate::kernels::description::Operand;
use crate::kernels::linking::{Kernel, Linker};
use crate::kernels::sizes::Sizes;
use crate::kernels::{Error, ShouldStop};

#[derive(Debug)]
pub(crate) struct MatMulKernel {
    /// Those of the two factors and of the product.
    types: [ElementType; 3],
    packed_rhs: Option<Arc<PackedMatrix>>,
}

impl Kernel for MatMulKernel {
    type Plan = Gemm;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let call = linker.description();
        let types = [call.inputs[LHS].element, call.inputs[RHS].element, call.destination.element];
        Ok(Self { types, packed_rhs: pack_rhs(linker, types) })
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<Gemm, Error> {
        let (batch, &[m, n]) = sizes.destination().split_last_chunk().expect("it is verified");
        Gemm::new(&GemmShape {
            types: self.types,
            batch,
            m,
            n,
            k: sizes.extents(LHS)[batch.len() + 1],
            lhs_strides: sizes.strides(LHS),
            rhs: match &self.packed_rhs {
                Some(packed) => Rhs::Packed(packed),
                None => Rhs::Strided(sizes.strides(RHS)),
            },
        })
    }
}

/// Packs the right factor, if it and the way that it is read are known.
fn pack_rhs(linker: &mut Linker, types: [ElementType; 3]) -> Option<Arc<PackedMatrix>> {
    let call = linker.description();
    let zero_point = match call.scalars.get(RHS) {
        Some(&known) => known?,
        None => 0,
    };
    let (extents, strides) = distinct_matrices(&call.inputs[RHS]).static_view()?;
    linker.pack(RHS, (&extents, &strides), &[zero_point], |bytes| {
        PackedMatrix::new(types, &extents, &strides, bytes, zero_point as i32)
    })
}

/// A factor without its broadcasts. One packed matrix then serves a whole batch, however large that
/// is, and products of every rank.
fn distinct_matrices(factor: &Operand) -> Operand {
    let mut factor = factor.clone();
    let batch_rank = factor.extents.len() - 2;
    for axis in 0..batch_rank {
        if factor.strides[axis] == Some(0) {
            factor.extents[axis] = Some(1);
        }
    }
    let batch = &factor.extents[..batch_rank];
    let leading_units = batch.iter().take_while(|&&extent| extent == Some(1)).count();
    factor.extents.drain(..leading_units);
    factor.strides.drain(..leading_units);
    factor
}
