//! Inference requests and responses as the Open Inference Protocol and its binary tensor extension
//! spell them.
//!
//! No value is coerced, and nothing is allocated on the word of a shape: memory follows the bytes
//! that were sent. Whatever can be large is charged to the request first, and allocated so that a
//! refusal is an error.

mod binary_data;
mod datatype;
mod json;
mod json_data;
mod request;
mod response;
mod strings;

pub use datatype::Datatype;
pub use request::{Framing, Inference, Payload};
pub use response::encode;

/// The header that tells where a body's JSON ends and its binary tensors begin.
const JSON_LENGTH: &str = "inference-header-content-length";
