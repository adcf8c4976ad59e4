//! The library kernels: what `kernel.call` runs.
//!
//! A call goes through three steps, each as early as what it depends on is known:
//!
//! 1. It is *linked* from a [`Description`]. That reads its attributes and packs constant weights.
//! 2. It is *planned* from its sizes: at link time if they are static, and else by each call.
//! 3. Its [`Plan`] *runs* on memory, without allocating.
//!
//! A kernel is a module that implements `Kernel` for the first two steps and [`Plan`] for the last,
//! and an arm of `link`.

mod argsort;
pub mod attention;
mod cholesky;
pub mod conv;
mod description;
mod error;
mod fft;
pub mod gemm;
mod grid;
mod integer;
mod layout;
mod linking;
mod micro;
mod narrow;
mod pacer;
mod plan;
mod sizes;
mod tree_ensemble;
mod triangular_solve;

pub use description::{Description, Operand};
pub use error::Error;
pub use linking::{Constants, Origin, Packed, PackedWeights, Packing};
pub(crate) use linking::{Linker, Planner};
pub use pacer::ShouldStop;
pub(crate) use plan::{Addresses, Run};
pub use plan::{Call, Epilogue, Needs, Output, Plan, Staged};
pub(crate) use sizes::SizeTemplate;

/// A plain product or convolution with no more columns than this hands its epilogue whole rows. Code
/// is generated on that promise.
pub const MAX_UNCUT_COLUMNS: usize = 64;

/// Links the kernel that a description names.
pub(crate) fn link(linker: &mut Linker) -> Result<Box<dyn Planner>, Error> {
    match linker.description().kernel.as_str() {
        "argsort" => linker.link::<argsort::Argsort>(),
        "attention" => linker.link::<attention::AttentionKernel>(),
        "blocked_matmul" | "half_matmul" => linker.link::<narrow::NarrowMatMul>(),
        "cholesky" => linker.link::<cholesky::Cholesky>(),
        "conv" | "conv_transpose" => linker.link::<conv::ConvKernel>(),
        "fft" => linker.link::<fft::Fft>(),
        "integer_conv" => linker.link::<integer::IntegerConv>(),
        "integer_matmul" => linker.link::<integer::IntegerMatMul>(),
        "matmul" => linker.link::<gemm::MatMulKernel>(),
        "tree_ensemble" => linker.link::<tree_ensemble::TreeEnsemble>(),
        "triangular_solve" => linker.link::<triangular_solve::TriangularSolve>(),
        _ => Err(Error::Invalid("the runtime has no such kernel")),
    }
}
