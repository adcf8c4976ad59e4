//! What an ONNX file is made of, for the importer and the exporter alike. Internal to Tenon.
//!
//! Nothing here gives an operator a meaning.

pub mod element;

/// The messages, as `proto/wire.proto` describes them.
pub mod wire {
    include!(concat!(env!("OUT_DIR"), "/wire.rs"));
}
