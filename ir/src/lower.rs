//! What gives a source op its meaning: one [`Lowering`], a function that builds `core` ops.
//!
//! A source op has no other rule. Its result types are those of the ops that its lowering builds,
//! it fails where they have a check, and `canonicalize` removes it where they come to nothing.
//!
//! ```
//! use tenon_ir::lower::{Dialect, Lowering};
//!
//! let dialect = Dialect::new("toy", None, [
//!     Lowering::new("Relu", |node| Ok(node.operand(0)?.max(0))),
//!     Lowering::new("Swish", |node| node.operand(0).map(|x| x * x.sigmoid())).in_compute_type(),
//! ]);
//! assert!(dialect.lowering("toy.Relu", 0).is_some());
//! ```

#![warn(missing_docs)]

mod dialect;
mod lowering;
mod node;
mod parts;

pub use dialect::Dialect;
#[doc(hidden)]
pub use dialect::Resolved;
pub use lowering::Lowering;
pub use node::{AttrType, Node};
#[doc(hidden)]
pub use parts::PartsOp;
