//! A model as users of ONNX Runtime know it. Internal to Tenon.
//!
//! `tenon.onnxruntime`, the C library `tenon-onnxruntime` and `tenon compare` all need more of an
//! ONNX file than the compiler keeps: the names of extents, the metadata, and the labels of a
//! `ZipMap`. That is its [`Outline`]. A [`Session`] is a compiled model with its outline, loaded
//! with [`Settings`] in ONNX Runtime's terms.
//!
//! The tests are those of the three users, which hold them against ONNX Runtime itself.

mod error;
mod inner;
mod labels;
mod outline;
mod session;
mod settings;
mod types;
mod wire;

pub use error::{Code, Error};
pub use inner::{InnerValue, inner_values, more_outputs};
pub use labels::Labels;
pub use outline::{Declaration, Metadata, Outline, read_file};
pub use session::{Session, Source};
pub use settings::{ExtentOverride, Settings};
pub use types::{Extent, TensorType, ValueType, element_name};

/// The release of ONNX Runtime that Tenon stands in for.
pub const VERSION: &str = "1.32.0";

/// What tells a stand-in from ONNX Runtime itself.
pub const BUILD_INFO: &str =
    concat!("Tenon ", env!("CARGO_PKG_VERSION"), ", in place of ONNX Runtime");

/// The one execution provider.
pub const PROVIDER: &str = "CPUExecutionProvider";
