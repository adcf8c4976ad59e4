//! Tenon compiles ONNX, TensorFlow and JAX models to native code inside your process.
//!
//! Load a [`Model`] once, and call it from any number of threads. A bad request costs only that
//! request.
//!
//! ```
//! use tenon::{Model, Tensor};
//!
//! // `Model::load(path)` takes an ONNX file, a GraphDef, a SavedModel, or IR text such as this.
//! let model = Model::from_bytes(
//!     r#"func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> attributes {inputs = ["x"], outputs = ["y"]} {
//!          %y = core.mul %x, %x : tensor<?xf32>
//!          return %y : tensor<?xf32>
//!        }"#,
//! )?;
//!
//! // An input is borrowed, not copied.
//! let x = [1.0f32, 2.0, 3.0];
//! let first = model.run([("x", Tensor::from_slice(&[3], &x)?)])?;
//! assert_eq!(first.tensor("y")?.as_slice::<f32>()?, [1.0, 4.0, 9.0]);
//!
//! // Nor is an output that is fed back.
//! let second = model.run([("x", first.tensor("y")?.view())])?;
//! assert_eq!(second.tensor("y")?.as_slice::<f32>()?, [1.0, 16.0, 81.0]);
//! # Ok::<(), tenon::Error>(())
//! ```
//!
//! [`Options`] chooses outputs, threads and the backend. [`Controls`] bounds the time and memory of
//! one run. A [`Session`] keeps state, such as a decoder's cache, from run to run. A [`Compiler`]
//! adds source ops and passes of your own.
//!
//! # Tracing
//!
//! The [`tracing`](https://docs.rs/tracing) spans are `import`, `compile`, `pass` and `codegen` at
//! the info level, and `run` at the debug level.
//!
//! # Features
//!
//! `ndarray` adds the module `tenon::ndarray`, which converts arrays to tensors and back.

#![warn(missing_docs)]

mod model;
#[cfg(feature = "ndarray")]
pub mod ndarray;
mod options;
mod outputs;
mod session;

pub use model::Model;
pub use options::Options;
pub use outputs::{Outputs, TensorMut};
pub use session::Session;
#[doc(hidden)]
pub use tenon_driver::Update;
pub use tenon_driver::{
    Backend, Compiler, Error, ErrorKind, ExtensionPoint, Numerics, Port, Specialize,
};
pub use tenon_element::ElementType;
pub use tenon_runtime::host::{
    CancelHandle, Controls, Element, LayoutError, List, Tensor, Value, available_memory,
};
pub use tenon_runtime::threads::Pool;
