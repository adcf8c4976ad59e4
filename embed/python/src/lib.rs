//! `tenon._native`: the classes of the Python package. Their types are in
//! `python/tenon/_native.pyi`.

#![cfg(feature = "extension")]

mod arrays;
mod controls;
mod drop_in;
mod model;
mod run;
mod session;
mod shutdown;
mod strings;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tenon::ErrorKind;

pyo3::create_exception!(
    tenon,
    Error,
    PyException,
    "A model was refused, or a run failed. `kind` says in which way."
);

/// The values of `Error.kind`. Any other kind is `internal`.
const KINDS: [(ErrorKind, &str); 6] = [
    (ErrorKind::Model, "model"),
    (ErrorKind::Input, "input"),
    (ErrorKind::Failed, "failed"),
    (ErrorKind::OutOfMemory, "out_of_memory"),
    (ErrorKind::Deadline, "deadline"),
    (ErrorKind::Cancelled, "cancelled"),
];

fn raise(py: Python<'_>, error: &tenon::Error) -> PyErr {
    let known = KINDS.iter().find(|(kind, _)| *kind == error.kind());
    let kind = known.map_or("internal", |(_, name)| name);
    let exception = Error::new_err(error.to_string());
    exception.value(py).setattr("kind", kind).err().unwrap_or(exception)
}

/// Undoes [`raise`]. Any other exception gives `None`.
fn raised(py: Python<'_>, exception: &PyErr) -> Option<tenon::Error> {
    let exception = exception.value(py).cast::<Error>().ok()?;
    let name: String = exception.getattr("kind").ok()?.extract().ok()?;
    let known = KINDS.iter().find(|(_, other)| *other == name);
    let kind = known.map_or(ErrorKind::Internal, |(kind, _)| *kind);
    Some(tenon::Error::new(kind, exception.to_string()))
}

/// Runs the `tenon` command, and returns its exit status. `python` is the interpreter whose ONNX
/// Runtime `tenon compare` uses.
#[pyfunction]
fn run_command(arguments: Vec<OsString>, python: PathBuf) -> u8 {
    tenon_cli::run(arguments, &python)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    shutdown::install(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    drop_in::install(module)?;
    module.add_class::<controls::CancelHandle>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<model::Port>()?;
    module.add_class::<session::Session>()
}
