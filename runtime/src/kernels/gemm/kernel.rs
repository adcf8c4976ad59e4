//! `core.matmul` as a library kernel.

use std::sync::Arc;

use tenon_element::ElementType;

use super::{Gemm, GemmShape, LHS, PackedMatrix, RHS, Rhs};
use crate::kernels::linking::{Kernel, Linker};
use crate::kernels::sizes::Sizes;
use crate::kernels::{Error, ShouldStop};

#[derive(Debug)]
pub(crate) struct MatMulKernel {
    element: ElementType,
    row_pitch: Option<usize>,
    packed_rhs: Option<Arc<PackedMatrix>>,
}

impl Kernel for MatMulKernel {
    type Plan = Gemm;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let element = linker.description().destination.element;
        let row_pitch = linker.description().row_pitch;
        Ok(Self { element, row_pitch, packed_rhs: pack_rhs(linker, element) })
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<Gemm, Error> {
        let (batch, &[m, n]) = sizes.destination().split_last_chunk().expect("it is verified");
        Gemm::new(&GemmShape {
            element: self.element,
            batch,
            m,
            n,
            k: sizes.extents(LHS)[batch.len() + 1],
            row_pitch: self.row_pitch,
            lhs_strides: sizes.strides(LHS),
            rhs: match &self.packed_rhs {
                Some(packed) => Rhs::Packed(packed),
                None => Rhs::Strided(sizes.strides(RHS)),
            },
        })
    }
}

/// Packs the right factor, if it and the way that it is read are known.
fn pack_rhs(linker: &mut Linker, element: ElementType) -> Option<Arc<PackedMatrix>> {
    let (extents, strides) = linker.description().inputs[RHS].distinct_matrices().static_view()?;
    linker.pack(
        RHS,
        (&extents, &strides),
        &[],
        |bytes| PackedMatrix::new(element, &extents, &strides, bytes),
        |parts| PackedMatrix::restore(element, &extents, &strides, parts),
    )
}
