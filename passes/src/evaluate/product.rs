//! Large products of `f32` constants, by the runtime's kernel. Models have those where they project
//! a learned table, such as the embeddings of positions or a decoder's queries.

use std::mem::MaybeUninit;

use tenon_ir::{Dense, ElementType};
use tenon_runtime::host::aligned_bytes;
use tenon_runtime::kernels::gemm::{Gemm, GemmShape, Rhs};
use tenon_runtime::kernels::{Call, Output, Plan};
use tenon_runtime::threads::Threads;

/// A product of up to this many multiply-adds is interpreted, and so is the same on every host.
const MAX_INTERPRETED_WORK: usize = 1 << 16;

/// The product of `[batch.., m, k]` and `[batch.., k, n]`. `None` if it is small, or if there is no
/// memory for it.
pub(super) fn multiply(lhs: &Dense, rhs: &Dense) -> Option<Dense> {
    let (batch, &[m, k]) = lhs.shape().split_last_chunk()?;
    let n = *rhs.shape().last()?;
    if lhs.len().saturating_mul(n as usize) <= MAX_INTERPRETED_WORK {
        return None;
    }
    let matrices = batch.iter().product::<i64>() as usize;
    let strides = |rows: i64, columns: i64| [(rows * columns) as isize, columns as isize, 1];
    let plan = Gemm::new(&GemmShape {
        element: ElementType::F32,
        batch: &[matrices],
        m: m as usize,
        n: n as usize,
        k: k as usize,
        row_pitch: None,
        lhs_strides: &strides(m, k),
        rhs: Rhs::Strided(&strides(k, n)),
    })
    .ok()?;

    let mut product: Vec<f32> = bytemuck::try_zeroed_vec(matrices * (m * n) as usize).ok()?;
    let threads = Threads::default();
    plan.run(Call {
        inputs: &[&lhs.expanded().ok()?, &rhs.expanded().ok()?],
        output: Output::new(bytemuck::cast_slice_mut(&mut product)),
        scratch: &mut vec![MaybeUninit::uninit(); plan.needs().scratch_bytes(&threads)],
        threads: &threads,
        epilogue: None,
        should_stop: None,
    })
    .ok()?;
    Dense::new(ElementType::F32, &[batch, &[m, n]].concat(), aligned_bytes(product)).ok()
}
