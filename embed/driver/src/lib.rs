//! Opens a model, takes it through the passes, and keeps the compiled variants of it. Internal to
//! Tenon: the crate `tenon` passes on what users need.
//!
//! Whatever a model holds, the result is a [`Program`] or an [`Error`]: the compiler runs on a
//! stack of its own, and a panic in it becomes an error.

mod abridge;
mod cache;
mod compiler;
mod complex;
mod error;
mod explanation;
mod feed;
mod guard;
mod interface;
mod key;
mod load;
mod open;
mod parameters;
mod port;
mod profiler;
mod program;
mod request;
mod scheduler;
mod session;
mod snapshot;
mod source;
mod specialization;
mod spelling;
mod steps;
mod variables;
mod variant;

pub use abridge::abridge;
pub use compiler::Compiler;
pub use error::{Error, ErrorKind};
pub use explanation::{Explanation, optimized};
pub use guard::guarded;
pub use interface::Interface;
pub use load::{check_cache, load};
pub use open::{Selection, Source, open, signatures, variable_use};
pub use port::Port;
pub use profiler::{Measurement, Profiler};
pub use program::{Program, Settings, Specialize};
pub use session::{Session, Update};
pub use snapshot::Snapshot;
pub use steps::{is_control_flow, is_step};
pub use tenon_ir::Numerics;
pub use tenon_passes::ExtensionPoint;
pub use variant::Backend;
