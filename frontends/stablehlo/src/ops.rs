//! The lowering of each `stablehlo` op to `core`. One file holds one family.
//!
//! Where StableHLO leaves a result to the implementation, an op behaves as XLA does on the CPU. That
//! includes rounding `f16` and `bf16` after each op.

mod bits;
mod body;
mod calls;
mod complex;
mod control;
mod elementwise;
mod extremes;
mod factorizations;
mod gather;
mod operands;
mod products;
mod reductions;
mod scatter;
mod select_and_scatter;
mod sorting;
mod triangular;
mod views;

use std::sync::LazyLock;

use tenon_ir::lower::Dialect;

pub(crate) use calls::composed_in_core;

/// What every family uses.
mod prelude {
    pub(super) use tenon_frontend_common::operands::{check_shapes, other_axes};
    pub(super) use tenon_ir::build::{Builder, Error, Result, Val};
    pub(super) use tenon_ir::lower::{Lowering, Node};
    pub(super) use tenon_ir::{Dense, ElementType, Elementwise, Op, ensure};

    pub(super) use super::operands::*;
}

/// The lowerings of the `stablehlo` dialect.
pub static DIALECT: LazyLock<Dialect> = LazyLock::new(|| {
    let families = [
        bits::rows,
        calls::rows,
        complex::rows,
        control::rows,
        elementwise::rows,
        gather::rows,
        products::rows,
        reductions::rows,
        scatter::rows,
        select_and_scatter::rows,
        sorting::rows,
        triangular::rows,
        views::rows,
    ];
    Dialect::new("stablehlo", None, families.into_iter().flat_map(|rows| rows()))
});
