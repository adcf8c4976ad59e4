//! Python objects as a model's inputs and outputs: arrays for tensors, lists for lists, `None` for
//! what is absent.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use tenon::{Controls, ErrorKind, LayoutError, List, Outputs, Port, Tensor, Value};

use crate::arrays::{Array, dtype_of, to_array};
use crate::raise;

/// The arrays of one input, which its value borrows.
pub enum Input<'py> {
    Tensor(Array<'py>),
    List(Vec<Array<'py>>),
    Absent,
}

impl<'py> Input<'py> {
    pub fn new(name: &str, object: &Bound<'py, PyAny>, ports: &[Port]) -> PyResult<Self> {
        if let Some(array) = Array::new(object) {
            return Ok(Self::Tensor(array));
        }
        let Some(port) =
            ports.iter().find(|port| port.name() == name).filter(|_| !object.is_none())
        else {
            return Ok(Self::Absent);
        };
        let is_sequence = object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>();
        if is_sequence && (port.is_list() || port.element_type().is_none()) {
            return object
                .try_iter()?
                .map(|item| convert(port, &item?))
                .collect::<PyResult<_>>()
                .map(Self::List);
        }
        convert(port, object).map(Self::Tensor)
    }

    pub fn value(&self) -> Result<Value<'_>, LayoutError> {
        Ok(match self {
            Self::Tensor(array) => array.tensor()?.into(),
            Self::List(items) => {
                items.iter().map(Array::tensor).collect::<Result<List, _>>()?.into()
            }
            Self::Absent => Value::Optional(None),
        })
    }
}

fn convert<'py>(port: &Port, object: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
    let py = object.py();
    let refuse = |cause| {
        raise(py, &tenon::Error::new(ErrorKind::Input, format!("input {:?}: {cause}", port.name())))
    };
    let declared = port.element_type().map(|element| dtype_of(py, element)).transpose()?;
    let converted = py.import("tenon._arrays")?.call_method1("as_array", (object, declared));
    let converted = converted.map_err(|error| refuse(error.value(py).to_string()))?;
    match Array::new(&converted) {
        Some(array) => Ok(array),
        None => Err(refuse(format!(
            "expected {port}, but got the dtype {}",
            converted.getattr("dtype")?
        ))),
    }
}

/// Makes the arrays of one run's outputs, so that writing to one changes neither another nor the
/// model.
pub struct Exporter<'a, 'py> {
    py: Python<'py>,
    controls: &'a Controls,
    arrays_made: usize,
    bytes_copied: usize,
    /// The start and end of each piece of memory that an array has taken over; `None` if none may
    /// be.
    taken: Option<BTreeMap<usize, usize>>,
}

impl<'a, 'py> Exporter<'a, 'py> {
    /// A long list takes long to convert, so the run's controls are polled after this many arrays.
    const ARRAYS_PER_POLL: usize = 1024;

    /// `may_share_weights`: whether an output can be one of the model's own constants.
    pub fn export(
        py: Python<'py>,
        outputs: &Outputs,
        controls: &'a Controls,
        may_share_weights: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        let mut exporter = Self {
            py,
            controls,
            arrays_made: 0,
            bytes_copied: 0,
            taken: (!may_share_weights).then(BTreeMap::new),
        };
        let dict = PyDict::new(py);
        for (name, value) in outputs.iter() {
            dict.set_item(name, exporter.value(value)?)?;
        }
        Ok(dict)
    }

    fn value(&mut self, value: &Value<'static>) -> PyResult<Option<Bound<'py, PyAny>>> {
        match value {
            Value::Tensor(tensor) => self.tensor(tensor).map(Some),
            Value::List(list) => {
                let items = list
                    .slots()
                    .iter()
                    .map(|slot| slot.as_ref().map(|item| self.tensor(item)).transpose());
                let items = items.collect::<PyResult<Vec<_>>>()?;
                Ok(Some(PyList::new(self.py, items)?.into_any()))
            }
            Value::Optional(Some(inner)) => self.value(inner),
            _ => Ok(None),
        }
    }

    fn tensor(&mut self, tensor: &Tensor<'static>) -> PyResult<Bound<'py, PyAny>> {
        let is_sole = self.claim(tensor.bytes());
        let copied = if is_sole { 0 } else { tensor.bytes().len() };
        self.count_array(copied).map_err(|error| raise(self.py, &error))?;
        to_array(self.py, tensor, is_sole)
    }

    /// Whether an array may take over this memory, which no other may then.
    fn claim(&mut self, bytes: &[u8]) -> bool {
        let Some(taken) = &mut self.taken else {
            return false;
        };
        let start = bytes.as_ptr().addr();
        let end = start + bytes.len();
        let is_free =
            !bytes.is_empty() && taken.range(..end).next_back().is_none_or(|(_, &to)| to <= start);
        if is_free {
            taken.insert(start, end);
        }
        is_free
    }

    /// Holds the making of one more array, for which `copied` bytes are copied, to the run's
    /// controls.
    fn count_array(&mut self, copied: usize) -> Result<(), tenon::Error> {
        self.controls.admit(self.bytes_copied, copied)?;
        self.bytes_copied += copied;
        self.arrays_made += 1;
        if copied > 0 || self.arrays_made.is_multiple_of(Self::ARRAYS_PER_POLL) {
            self.controls.poll()?;
        }
        Ok(())
    }
}
