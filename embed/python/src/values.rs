//! Python objects as a model's inputs and outputs: arrays for tensors, lists for lists, `None` for
//! what is absent.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyList, PyMapping, PyTuple};
use tenon::{Controls, ElementType, ErrorKind, LayoutError, List, Outputs, Port, Tensor, Value};

use crate::arrays::{Access, Array, dtype_of, to_array};
use crate::{raise, strings};

/// The arrays of named inputs, which their values borrow.
#[derive(Default)]
pub struct Inputs<'py>(Vec<(PyBackedStr, Input<'py>)>);

impl<'py> Inputs<'py> {
    /// Telling whether `mapping` is one may run Python code, so no signature should do that.
    pub fn new(mapping: &Bound<'py, PyAny>, ports: &[Port]) -> PyResult<Self> {
        let mut inputs = Vec::new();
        for item in mapping.cast::<PyMapping>()?.items()? {
            let (name, object): (PyBackedStr, Bound<'py, PyAny>) = item.extract()?;
            let input = Input::new(&name, &object, ports)?;
            inputs.push((name, input));
        }
        Ok(Self(inputs))
    }

    pub fn values(&self, py: Python<'_>) -> PyResult<Vec<(&str, Value<'_>)>> {
        let values = self.0.iter().map(|(name, input)| Ok((&**name, input.value()?)));
        values.collect::<Result<_, tenon::Error>>().map_err(|error| raise(py, &error))
    }
}

/// The arrays of one input, which its value borrows.
enum Input<'py> {
    Tensor(Elements<'py>),
    List(Vec<Elements<'py>>),
    Absent,
}

enum Elements<'py> {
    Numbers(Array<'py>),
    Strings(Tensor<'static>),
}

impl Elements<'_> {
    fn tensor(&self) -> Result<Tensor<'_>, LayoutError> {
        match self {
            Self::Numbers(array) => array.tensor(),
            Self::Strings(tensor) => Ok(tensor.clone()),
        }
    }
}

impl<'py> Input<'py> {
    fn new(name: &str, object: &Bound<'py, PyAny>, ports: &[Port]) -> PyResult<Self> {
        if let Some(array) = Array::new(object) {
            return Ok(Self::Tensor(Elements::Numbers(array)));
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

    fn value(&self) -> Result<Value<'_>, LayoutError> {
        Ok(match self {
            Self::Tensor(array) => array.tensor()?.into(),
            Self::List(items) => {
                items.iter().map(Elements::tensor).collect::<Result<List, _>>()?.into()
            }
            Self::Absent => Value::Optional(None),
        })
    }
}

fn convert<'py>(port: &Port, object: &Bound<'py, PyAny>) -> PyResult<Elements<'py>> {
    let py = object.py();
    let refuse = |cause| {
        raise(py, &tenon::Error::new(ErrorKind::Input, format!("input {:?}: {cause}", port.name())))
    };
    if port.element_type() == Some(ElementType::Str) {
        let tensor =
            strings::to_tensor(object).map_err(|error| refuse(error.value(py).to_string()));
        return tensor.map(Elements::Strings);
    }
    let declared = port.element_type().map(|element| dtype_of(py, element)).transpose()?;
    let converted = py.import("tenon._arrays")?.call_method1("as_array", (object, declared));
    let converted = converted.map_err(|error| refuse(error.value(py).to_string()))?;
    match Array::new(&converted) {
        Some(array) => Ok(Elements::Numbers(array)),
        None => Err(refuse(format!(
            "expected {port}, but got the dtype {}",
            converted.getattr("dtype")?
        ))),
    }
}

/// What the making of arrays must know of their model.
#[derive(Clone, Copy)]
pub struct OutputTraits {
    /// Whether an output can be one of the model's own constants.
    pub may_share_weights: bool,
    pub strings_are_text: bool,
}

/// Makes the arrays of one run's outputs or of a session's state, so that writing to one changes
/// neither another, nor the model, nor the state.
pub struct Exporter<'a, 'py> {
    py: Python<'py>,
    controls: &'a Controls,
    is_read_only: bool,
    strings_are_text: bool,
    arrays_made: usize,
    bytes_copied: usize,
    /// The start and end of each piece of memory that an array has taken over; `None` if none may
    /// be.
    taken: Option<BTreeMap<usize, usize>>,
}

impl<'a, 'py> Exporter<'a, 'py> {
    /// A long list takes long to convert, so the run's controls are polled after this many arrays.
    const ARRAYS_PER_POLL: usize = 1024;

    /// About what Python takes for a string besides its bytes.
    const BYTES_PER_STRING: usize = 56;

    pub fn writable(py: Python<'py>, controls: &'a Controls, traits: OutputTraits) -> Self {
        let taken = (!traits.may_share_weights).then(BTreeMap::new);
        Self { is_read_only: false, taken, ..Self::read_only(py, controls, traits) }
    }

    /// Its arrays of numbers are never copies.
    pub fn read_only(py: Python<'py>, controls: &'a Controls, traits: OutputTraits) -> Self {
        Self {
            py,
            controls,
            is_read_only: true,
            strings_are_text: traits.strings_are_text,
            arrays_made: 0,
            bytes_copied: 0,
            taken: None,
        }
    }

    /// Keeps the arrays from taking over any memory of `value`.
    pub fn protect(&mut self, value: &Value) {
        match value {
            Value::Tensor(tensor) => {
                self.claim(tensor.bytes());
            }
            Value::List(list) => {
                for item in list.slots().iter().flatten() {
                    self.claim(item.bytes());
                }
            }
            Value::Optional(Some(inner)) => self.protect(inner),
            _ => {}
        }
    }

    pub fn export(mut self, outputs: &Outputs) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(self.py);
        for (name, value) in outputs.iter() {
            dict.set_item(name, self.value(value)?)?;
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
        if tensor.element_type() == ElementType::Str {
            let py = self.py;
            return strings::to_array(py, tensor, self.strings_are_text, |len| {
                self.count_array(len + Self::BYTES_PER_STRING).map_err(|error| raise(py, &error))
            });
        }
        let access = if self.is_read_only {
            Access::ReadOnly
        } else if self.claim(tensor.bytes()) {
            Access::Sole
        } else {
            Access::Copied
        };
        let copied = if access == Access::Copied { tensor.bytes().len() } else { 0 };
        self.count_array(copied).map_err(|error| raise(self.py, &error))?;
        to_array(self.py, tensor, access)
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

    /// Holds the making of one more array or string, for which `copied` bytes are copied, to the run's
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
