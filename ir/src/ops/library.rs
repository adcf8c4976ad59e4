//! The table of library kernels: the `core` ops that the runtime computes, and how it takes their
//! operands.
//!
//! From a [`Kernel`] row follow the operands, the text and the verifier of a `kernel.call`, how
//! fusion makes one, and the code for it. The runtime knows each kernel by its op's name.
//!
//! Passes rewrite products and convolutions, so those are variants of [`Op`]. Every other op here
//! is a [`LibraryOp`], which no pass needs to tell from the rest.

pub mod argsort;
pub mod attention;
pub mod blocked_matmul;
pub mod cholesky;
pub mod fft;
pub mod half_matmul;
pub mod integer_conv;
pub mod integer_matmul;
pub mod products;
mod row;
pub mod tree_ensemble;
pub mod triangular_solve;

pub(crate) use row::CallTypes;
pub use row::{Epilogue, Input, Kernel, Layout, Scalars};

use super::fields::{Field, take_field};
use super::{Axes, Definition, Op};
use crate::{Attr, Attrs};

macro_rules! library_ops {
    ($($variant:ident $({ $($field:ident: $ty:ty),* })? => $module:ident,)*) => {
        /// A `core` op that only its library kernel computes, with its attributes.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "each op's definition describes its attributes")]
        pub enum LibraryOp {
            $(
                #[doc = concat!("See [`", stringify!($module), "::DEFINITION`].")]
                $variant $({ $($field: $ty),* })?,
            )*
        }

        impl LibraryOp {
            pub(super) fn definition(&self) -> &'static Definition {
                match self {
                    $(Self::$variant { .. } => &$module::DEFINITION,)*
                }
            }

            fn kernel(&self) -> &'static Kernel {
                match self {
                    $(Self::$variant { .. } => &$module::KERNEL,)*
                }
            }

            pub(super) fn names() -> impl Iterator<Item = &'static str> {
                [$($module::DEFINITION.name),*].into_iter()
            }

            /// Each attribute by name, unless it has its default.
            pub(super) fn fields(&self) -> Vec<(&'static str, Option<Attr>)> {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        vec![$($((stringify!($field), $field.to_attr())),*)?]
                    })*
                }
            }

            /// Builds the op of this name, if there is one, taking its attributes out of `attrs`.
            pub(super) fn from_row(name: &str, attrs: &mut Attrs) -> Result<Option<Self>, String> {
                $(if name == $module::DEFINITION.name {
                    return Ok(Some(Self::$variant $({
                        $($field: take_field(attrs, stringify!($field))?),*
                    })?));
                })*
                Ok(None)
            }
        }
    };
}

// Each module has the op's `DEFINITION` and its `KERNEL`.
library_ops! {
    Argsort { descending: bool } => argsort,
    Attention {
        adds_fill: bool,
        zeroes_masked_rows: bool,
        zeroes_nan_weights: bool,
        zeroes_unseen_weights: bool
    } => attention,
    BlockedMatMul { levels_per_element: usize, block_size: usize, quantizes_a: bool }
        => blocked_matmul,
    Cholesky => cholesky,
    Fft { inverse: bool } => fft,
    HalfMatMul => half_matmul,
    IntegerConv { strides: Axes, dilations: Axes, groups: usize } => integer_conv,
    IntegerMatMul => integer_matmul,
    TreeEnsemble { targets: usize, keeps_maximum: bool } => tree_ensemble,
    TriangularSolve { lower: bool, unit_diagonal: bool } => triangular_solve,
}

impl Op {
    /// The library kernel that computes this op, if it is one of the few that have one.
    pub fn library_kernel(&self) -> Option<&'static Kernel> {
        match self {
            Self::MatMul => Some(&products::MATMUL),
            Self::Conv { .. } | Self::ConvTranspose { .. } => Some(&products::CONV),
            Self::Library(op) => Some(op.kernel()),
            _ => None,
        }
    }
}
