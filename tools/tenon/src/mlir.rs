//! What the `mlir` feature adds to the command or, without it, how to get that.

#[cfg(not(feature = "mlir"))]
pub use absent::{backend, export};
#[cfg(feature = "mlir")]
pub use tenon_mlir::export;

#[cfg(feature = "mlir")]
pub fn backend() -> Result<tenon::Backend, tenon::Error> {
    Ok(tenon::Backend::Mlir)
}

#[cfg(not(feature = "mlir"))]
mod absent {
    use tenon::{Backend, Error, ErrorKind};

    pub fn backend() -> Result<Backend, Error> {
        Err(advice())
    }

    pub fn export(_: &tenon_ir::Func) -> Result<String, Error> {
        Err(advice())
    }

    fn advice() -> Error {
        let message = "this tenon was built without MLIR: install MLIR 22 as docs/mlir.md says, and then run \
                       `cargo install --locked --path tools/tenon --features mlir`";
        Error::new(ErrorKind::Model, message)
    }
}
