//! Tenon's passes, and the surface for writing more.
//!
//! A [`Pass`] edits a module or one function. A [`Registry`] knows passes by name, a [`Pipeline`]
//! orders them, and a [`PassManager`] runs it. Verification, timing, statistics and IR dumps belong
//! to the manager, so no pass has them. What these pages leave out is internal to Tenon.
//!
//! [`Registry::standard`] has the default pipeline, and [`Registry::add_dialect`] gives its passes
//! the lowerings of source ops. Without those, they keep every source op as it is.
//!
//! ```
//! use tenon_passes::{Pass, PassManager, Pipeline, Registry};
//!
//! let mut registry = Registry::standard();
//! let tag = Pass::on_functions("tag", "Gives each function an attribute", |func, context| {
//!     func.attrs_mut().insert("tag".into(), context.option::<i64>("value")?.into());
//!     context.count("functions-tagged", 1);
//!     Ok(())
//! });
//! registry.add(tag.with_option("value", 0i64, "What the attribute holds"));
//!
//! let pipeline = Pipeline::parse("builtin.module(func.func(tag{value=7}))", &registry)?;
//! let mut module = tenon_ir::text::parse("example.mlir", "func.func @main() { return }")?;
//! PassManager::default().run(&pipeline, &mut module)?;
//! assert!(module.to_string().contains("attributes {tag = 7}"));
//! # Ok::<(), tenon_ir::Diagnostic>(())
//! ```

#![warn(missing_docs)]

mod bufferize;
mod canonicalize;
mod cse;
mod dce;
mod dead_code;
mod evaluate;
mod expand_for_export;
mod fingerprint;
mod fuse;
mod hoisting;
mod in_place;
mod indexing;
mod inline;
mod introduce_caches;
mod layout_frames;
mod legalize;
mod licm;
mod loop_builder;
mod lower_to_loops;
mod lowerer;
mod manager;
mod ownership;
mod pipelines;
mod rewrite;
mod rewrite_limit;
mod schedule;
mod shape_inference;
mod source_facts;
mod vectorize;
mod wide;

pub use dead_code::remove_dead_code;
#[doc(hidden)]
pub use introduce_caches::{CachedState, Feedback};
#[doc(hidden)]
pub use legalize::{Known, specialize, unsupported_ops};
pub use manager::{
    Context, Dumps, Instrument, Pass, PassManager, Pipeline, Registry, Report, Selection, Step,
};
pub use pipelines::ExtensionPoint;
pub use rewrite::{Match, Pattern, PatternFn, rewrite};
pub use rewrite_limit::Rewrite;
