//! One run from Python, of a model or of a session. The GIL is released while the model runs.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tenon::{Controls, Outputs, Port, Update, Value};

use crate::controls::{Bounds, Signals};
use crate::raise;
use crate::shutdown::Attached;
use crate::values::{Exporter, Inputs, OutputTraits};

/// What a run gives: its outputs and, in a session, the change of state.
pub type Outcome<'s> = Result<(Outputs, Option<Update<'s>>), tenon::Error>;

/// Converts the inputs for these `ports`, has `execute` run on them, and converts its outputs. The
/// state changes only if all of that succeeds.
pub fn run<'py, 's>(
    inputs: &Bound<'py, PyAny>,
    ports: &[Port],
    bounds: Bounds,
    traits: OutputTraits,
    execute: impl FnOnce(Vec<(&str, Value)>, &Controls) -> Outcome<'s> + Send,
) -> PyResult<Bound<'py, PyDict>> {
    let py = inputs.py();
    let attached = Attached::new(py);
    let (signals, controls) = Signals::watch(bounds)?;
    // Converting the inputs and the outputs is part of the run.
    let controls = controls.started();
    let arrays = Inputs::new(inputs, ports)?;
    let values = arrays.values(py)?;
    let outcome = attached.detach(py, || execute(values, &controls));
    signals.raised(py)?;
    let (outputs, update) = outcome.map_err(|error| raise(py, &error))?;

    let mut exporter = Exporter::writable(py, &controls, traits);
    for value in update.iter().flat_map(Update::values) {
        exporter.protect(value);
    }
    let exported = exporter.export(&outputs);
    signals.raised(py)?;
    let exported = exported?;
    if let Some(update) = update {
        // A Ctrl-C since the last poll would be raised as this call returns, with the state changed
        // and the outputs lost.
        py.check_signals()?;
        update.commit();
    }
    Ok(exported)
}
