//! `tenon._native`: the classes of the Python package. Their types are in
//! `python/tenon/_native.pyi`.

#![cfg(feature = "extension")]

mod arrays;
mod controls;
mod model;
mod run;
mod session;
mod shutdown;
mod strings;
mod values;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tenon::ErrorKind;

pyo3::create_exception!(
    tenon,
    Error,
    PyException,
    "A model was refused, or a run failed. `kind` says in which way."
);

fn raise(py: Python<'_>, error: &tenon::Error) -> PyErr {
    let kind = match error.kind() {
        ErrorKind::Model => "model",
        ErrorKind::Input => "input",
        ErrorKind::Failed => "failed",
        ErrorKind::OutOfMemory => "out_of_memory",
        ErrorKind::Deadline => "deadline",
        ErrorKind::Cancelled => "cancelled",
        _ => "internal",
    };
    let exception = Error::new_err(error.to_string());
    exception.value(py).setattr("kind", kind).err().unwrap_or(exception)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    shutdown::install(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<controls::CancelHandle>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<model::Port>()?;
    module.add_class::<session::Session>()
}
