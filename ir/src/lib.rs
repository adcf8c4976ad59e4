//! Tenon's SSA IR, which passes read and edit. What these pages leave out is internal to Tenon.
//!
//! A [`Module`] holds functions. Each [`Func`] is an arena of ops, values and single-block regions
//! behind typed handles, so that a function can be rebuilt, compiled or dropped on its own. [`ops`]
//! defines every op.

#![warn(missing_docs)]

mod analysis;
mod attr;
mod builder;
mod dense;
mod diagnostic;
mod func;
mod level;
pub mod limits;
pub mod lower;
mod module;
mod numbering;
mod numerics;
pub mod ops;
#[doc(hidden)]
pub mod rebuild;
mod spelling;
pub mod text;
mod types;
mod verify;
mod weak_set;

/// Building `core` ops, with their types, their guards and their extents.
pub mod build {
    #[doc(hidden)]
    pub use crate::analysis::{Poly, Range};
    pub use crate::builder::{Builder, Error, Operand, Result, Val, axis_in};
    #[doc(hidden)]
    pub use crate::builder::{Evaluator, FOR_ONE_SHAPE, Hoisting, Mark, PartLayout, is_widening};
}

pub use attr::{Attr, Attrs};
pub use dense::Dense;
pub use diagnostic::{Diagnostic, Loc};
pub use func::{Func, NewOp, OpId, Point, Region, Use, Value, ValueMap};
pub use level::Level;
pub use module::Module;
#[doc(hidden)]
pub use numbering::Computation;
pub use numerics::Numerics;
#[doc(hidden)]
pub use ops::core::indexing::INDEX_OUT_OF_RANGE;
pub use ops::{Axes, DispatchKey, Elementwise, Flow, Isolated, LibraryOp, Op, StringOp};
#[doc(hidden)]
pub use spelling::suggestion;
pub use tenon_element::{ElementType, Number};
#[doc(hidden)]
pub use tenon_element::{StringPool, format_message};
pub use types::{Dim, Dims, ListType, TensorType, Type};
pub use verify::{verify, verify_func};
#[doc(hidden)]
pub use weak_set::WeakSet;
