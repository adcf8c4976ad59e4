//! The `core` dialect: ops on whole tensors, control flow, lists and optionals.
//!
//! Its ops need known ranks, and broadcast nothing by themselves. An *index* is a `tensor<i64>`;
//! sizes, starts and counts are indices. The interpreter is the meaning of each op.

pub mod control;
pub mod elementwise;
pub(super) mod guards;
pub mod indexing;
pub mod lists;
pub mod optionals;
pub mod products;
pub mod reductions;
pub mod values;
pub mod views;
