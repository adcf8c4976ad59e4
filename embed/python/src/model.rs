//! `tenon.Model` and `tenon.Port`. The GIL is released while a model loads or runs.

use std::num::NonZero;
use std::path::PathBuf;

use numpy::PyArrayDescr;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use tenon::{Numerics, Options};

use crate::arrays::dtype_of;
use crate::controls::{Bounds, CancelHandle};
use crate::raise;
use crate::run::run;
use crate::session::Session;
use crate::shutdown::Attached;
use crate::values::OutputTraits;

/// A compiled model. Any number of threads may run it at once. It pickles with its weights.
#[pyclass(frozen, module = "tenon")]
pub struct Model {
    model: tenon::Model,
    threads: Option<NonZero<u16>>,
    backend: String,
    specialize: String,
    numerics: Numerics,
    cache: Option<PathBuf>,
}

#[derive(FromPyObject)]
pub enum Source {
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

#[pymethods]
impl Model {
    #[new]
    #[pyo3(signature = (
        path, fetch=None, signature=None, threads=None, *,
        feed=None, parameters=None, backend="jit", specialize="background", numerics="default",
        cache=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        py: Python<'_>,
        path: &Bound<'_, PyAny>,
        fetch: Option<Vec<String>>,
        signature: Option<String>,
        threads: Option<NonZero<u16>>,
        feed: Option<Vec<String>>,
        parameters: Option<&Bound<'_, PyAny>>,
        backend: &str,
        specialize: &str,
        numerics: &str,
        cache: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let attached = Attached::new(py);
        // Not left to the signature, since `__fspath__` is Python code.
        let path: Source = path.extract()?;
        let numerics = numerics.parse::<Numerics>().map_err(PyValueError::new_err)?;
        let mut options = Options::new()
            .fetch(fetch.unwrap_or_default())
            .feed(feed.unwrap_or_default())
            .numerics(numerics)
            .backend(backend.parse().map_err(PyValueError::new_err)?)
            .specialize(specialize.parse().map_err(PyValueError::new_err)?);
        if let Some(path) = parameters {
            options = options.parameters(path.extract::<PathBuf>()?);
        }
        let cache = cache.map(|folder| folder.extract::<PathBuf>()).transpose()?;
        if let Some(folder) = &cache {
            options = options.cache(folder);
        }
        if let Some(key) = signature {
            options = options.signature(key);
        }
        if let Some(count) = threads {
            options = options.threads(count.get().into());
        }
        let model = attached.detach(py, || match &path {
            Source::Bytes(bytes) => options.load_bytes(&**bytes),
            Source::Path(path) => options.load(path),
        });
        let model = model.map_err(|error| raise(py, &error))?;
        Ok(Self {
            model,
            threads,
            backend: backend.into(),
            specialize: specialize.into(),
            numerics,
            cache,
        })
    }

    /// The inputs, in the model's order.
    #[getter]
    fn inputs(&self) -> Vec<Port> {
        self.model.inputs().iter().cloned().map(Port).collect()
    }

    /// The outputs, in the model's order.
    #[getter]
    fn outputs(&self) -> Vec<Port> {
        self.model.outputs().iter().cloned().map(Port).collect()
    }

    /// Runs the model, and returns its outputs by name. `timeout` is in seconds from the call, and
    /// `memory_limit` in bytes.
    #[pyo3(signature = (inputs, timeout=None, memory_limit=None, *, cancel=None))]
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyAny>,
        timeout: Option<f64>,
        memory_limit: Option<usize>,
        cancel: Option<&CancelHandle>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let bounds = Bounds { timeout, memory_limit, cancel };
        let ports = self.model.inputs();
        run(inputs, ports, bounds, self.output_traits(), |values, controls| {
            self.model.run_uncommitted(values, controls)
        })
    }

    /// Starts a session. `state` maps inputs to the outputs that they take in the next run, and
    /// `initial` has first values for any of those inputs, which are copied.
    #[pyo3(signature = (state=None, initial=None))]
    fn session<'py>(
        &self,
        py: Python<'py>,
        state: Option<&Bound<'py, PyAny>>,
        initial: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Session> {
        Session::new(py, &self.model, state, initial, self.output_traits())
    }

    /// Returns once the specialisation that is under way in the background, if any, is ready for
    /// use.
    fn wait_for_specialization(&self, py: Python<'_>) {
        Attached::new(py).detach(py, || self.model.wait_for_specialization());
    }

    fn _positional_names(&self, py: Python<'_>, count: usize) -> PyResult<Vec<&str>> {
        let ports = self.model.positional_inputs(count).map_err(|error| raise(py, &error))?;
        Ok(ports.into_iter().map(tenon::Port::name).collect())
    }

    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<((Bound<'py, PyBytes>,), Bound<'py, PyDict>)> {
        let attached = Attached::new(py);
        let text =
            attached.detach(py, || self.model.to_text()).map_err(|error| raise(py, &error))?;
        let keywords = PyDict::new(py);
        keywords.set_item("threads", self.threads)?;
        keywords.set_item("backend", &self.backend)?;
        keywords.set_item("specialize", &self.specialize)?;
        keywords.set_item("numerics", self.numerics.name())?;
        keywords.set_item("cache", &self.cache)?;
        Ok(((PyBytes::new(py, text.as_bytes()),), keywords))
    }

    fn __repr__(&self) -> String {
        let listed =
            |ports: &[tenon::Port]| ports.iter().map(describe).collect::<Vec<_>>().join(", ");
        format!(
            "<tenon.Model ({}) -> ({})>",
            listed(self.model.inputs()),
            listed(self.model.outputs())
        )
    }
}

impl Model {
    fn output_traits(&self) -> OutputTraits {
        OutputTraits {
            may_share_weights: self.backend != "jit",
            strings_are_text: self.model.strings_are_text(),
        }
    }
}

fn describe(port: &tenon::Port) -> String {
    format!("{}: {port}", port.name())
}

/// One input or output of a model.
#[pyclass(frozen, module = "tenon")]
pub struct Port(tenon::Port);

#[pymethods]
impl Port {
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The dtype of the array, or of a list's items; None if only a run can tell.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArrayDescr>>> {
        let _attached = Attached::new(py);
        self.0.element_type().map(|element| dtype_of(py, element)).transpose()
    }

    /// The extents, with None for one that may vary; None if the rank may vary too.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        self.0.shape().map(|shape| PyTuple::new(py, shape)).transpose()
    }

    #[getter]
    fn is_list(&self) -> bool {
        self.0.is_list()
    }

    /// Whether an input may be left out, or an output may be None.
    #[getter]
    fn is_optional(&self) -> bool {
        self.0.is_optional()
    }

    fn __repr__(&self) -> String {
        format!("<tenon.Port {}>", describe(&self.0))
    }
}
