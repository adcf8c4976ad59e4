//! Lends a function to a [`Builder`], for passes that change a few places and leave the rest.

use tenon_ir::build::{Builder, Result};
use tenon_ir::{Diagnostic, Func, OpId};

/// Runs `edit` with a builder that holds `func` itself, so that nothing is copied or rebuilt.
///
/// The builder knows nothing of the ops that are already there, but for their types.
pub(crate) fn with_builder<T>(func: &mut Func, edit: impl FnOnce(&Builder) -> T) -> T {
    let b = Builder::new(std::mem::replace(func, Func::new("")), None);
    let edited = edit(&b);
    *func = b.finish();
    edited
}

/// Runs `build` with new ops going before `id`. They get its location, and so does any error.
pub(crate) fn build_before<T>(
    b: &Builder,
    id: OpId,
    build: impl FnOnce() -> Result<T>,
) -> std::result::Result<T, Diagnostic> {
    let loc = b.func().loc(id).clone();
    b.before(id, || b.at(&loc, build)).map_err(|error| error.into_diagnostic(&loc))
}
