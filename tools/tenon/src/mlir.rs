//! What the `mlir` feature adds to the command or, without it, how to get that.

use tenon::{Backend, Error, ErrorKind};
#[cfg(feature = "mlir")]
pub use tenon_mlir::export;

/// What needs a feature, or the advice to build with it.
pub type IfBuilt<T> = Result<T, Error>;

/// Reads `--backend`. To ask for MLIR in a build without it is no wrong usage, so that error waits
/// until the backend is needed.
pub fn backend(name: &str) -> Result<IfBuilt<Backend>, String> {
    if name == "mlir" && !cfg!(feature = "mlir") {
        return Ok(Err(advice()));
    }
    name.parse().map(Ok)
}

#[cfg(not(feature = "mlir"))]
pub fn export(_: &tenon_ir::Func) -> IfBuilt<String> {
    Err(advice())
}

fn advice() -> Error {
    let message = "this tenon was built without MLIR: install MLIR 22 as docs/mlir.md says, and then \
                   run `cargo install --locked --path tools/tenon --features mlir`";
    Error::new(ErrorKind::Model, message)
}
