//! The `kernel` dialect: what is stored, and the scalar code that computes it. Internal to Tenon.
//!
//! Kernels work on scalars with `core` ops, and address tensors by an index for each axis. Nothing
//! here is checked when it runs. A *destination* supplies the memory of a result: on tensors the op
//! returns it updated, and on buffers it is written in place and there is no result.

pub mod call;
pub mod nests;
