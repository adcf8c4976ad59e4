//! `tenon.Session`. The GIL is released while one is made, runs, or waits for its turn.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyMapping, PyMappingProxy};

use crate::controls::{Bounds, CancelHandle};
use crate::raise;
use crate::run::run;
use crate::shutdown::Attached;
use crate::values::{Exporter, Inputs, OutputTraits};

/// A model with state that lasts from run to run, from `Model.session`. Runs from several threads
/// take turns.
#[pyclass(frozen, module = "tenon")]
pub struct Session {
    session: tenon::Session,
    model: tenon::Model,
    output_traits: OutputTraits,
}

impl Session {
    pub fn new<'py>(
        py: Python<'py>,
        model: &tenon::Model,
        state: Option<&Bound<'py, PyAny>>,
        initial: Option<&Bound<'py, PyAny>>,
        output_traits: OutputTraits,
    ) -> PyResult<Self> {
        let attached = Attached::new(py);
        let mut names = Vec::<(PyBackedStr, PyBackedStr)>::new();
        if let Some(state) = state {
            names = state.cast::<PyMapping>()?.items()?.extract()?;
        }
        let state: Vec<_> = names.iter().map(|(input, output)| (&**input, &**output)).collect();
        let arrays = match initial {
            Some(initial) => Inputs::new(initial, &[model.inputs(), model.variables()].concat())?,
            None => Inputs::default(),
        };
        let initial = arrays.values(py)?;
        let session = attached.detach(py, || model.session(&state, &initial));
        let session = session.map_err(|error| raise(py, &error))?;
        Ok(Self { session, model: model.clone(), output_traits })
    }
}

#[pymethods]
impl Session {
    /// As `Model.run`, without the state's inputs and outputs. The state counts against
    /// `memory_limit`, and a run that fails leaves it as it was.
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
        run(inputs, ports, bounds, self.output_traits, |values, controls| {
            let (outputs, update) = self.session.run_uncommitted(values, controls)?;
            Ok((outputs, Some(update)))
        })
    }

    /// The state after the last run that has ended, by the names of its inputs. The arrays are
    /// read-only, and later runs do not change them. For that a cache is copied, once between two
    /// runs.
    #[getter]
    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMappingProxy>> {
        let attached = Attached::new(py);
        let state = attached.detach(py, || self.session.state());
        let state = state.map_err(|error| raise(py, &error))?;
        let arrays =
            Exporter::read_only(py, &tenon::Controls::new(), self.output_traits).export(&state)?;
        Ok(PyMappingProxy::new(py, arrays.as_mapping()))
    }

    /// Goes back to the initial state. A run that is under way counts as having come before.
    fn reset(&self) {
        self.session.reset();
    }

    fn __repr__(&self) -> String {
        let names: Vec<_> = self.session.state_names().collect();
        format!("<tenon.Session with state ({})>", names.join(", "))
    }
}
