//! The part of LLVM's lit and FileCheck that Tenon's tests use. Internal to Tenon.
//!
//! What lies outside that part is refused, never skipped, so a file that passes here means the same
//! to LLVM's tools. The `litcheck` crates do all of it, but bring a hundred dependencies and a
//! parser generator to every first build.

mod filecheck;
mod pattern;
mod script;

pub use script::run_file;
