//! The native part of `tenon.onnxruntime`.

use std::collections::BTreeMap;

use numpy::PyArrayDescr;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tenon::ElementType;
use tenon_drop_in::{
    Declaration, Error, Extent, ExtentOverride, Labels, Session, Settings, element_name,
};
use tenon_onnx_format::element;

use crate::arrays::{Access, Array, dtype_of, to_array};
use crate::controls::{Bounds, CancelHandle};
use crate::model::Source;
use crate::run::run;
use crate::shutdown::Attached;
use crate::values::OutputTraits;
use crate::{raised, strings};

/// A name, a type as ONNX Runtime spells it, and a shape.
type Description<'py> = (String, String, Vec<Bound<'py, PyAny>>);

/// What an `InferenceSession` holds. It raises ONNX Runtime's exceptions.
#[pyclass(frozen, module = "tenon._native")]
struct OrtSession {
    session: Session,
    /// For each output that is a sequence of maps: its labels, and their keys as objects.
    map_outputs: BTreeMap<String, (Labels, Vec<Py<PyAny>>)>,
}

#[pymethods]
impl OrtSession {
    #[new]
    fn new(
        py: Python<'_>,
        source: Source,
        threads: i32,
        is_deterministic: bool,
        entries: BTreeMap<String, String>,
        sizes_by_name: Vec<(String, i64)>,
        sizes_by_denotation: Vec<(String, i64)>,
    ) -> PyResult<Self> {
        let attached = Attached::new(py);
        let mut overrides = Vec::new();
        for (denotation, size) in sizes_by_denotation {
            overrides.push((ExtentOverride::Denotation(denotation), size));
        }
        for (name, size) in sizes_by_name {
            overrides.push((ExtentOverride::Name(name), size));
        }
        let settings = Settings { threads, is_deterministic, entries, overrides };
        let source = match &source {
            Source::Bytes(bytes) => tenon_drop_in::Source::Bytes(bytes),
            Source::Path(path) => tenon_drop_in::Source::Path(path),
        };
        let session = attached.detach(py, || Session::load(source, &settings));
        let session = session.map_err(|error| raise(py, error))?;
        let mut map_outputs = BTreeMap::new();
        for output in &session.outline().outputs {
            if let Some(labels) = &output.labels {
                map_outputs.insert(output.name.clone(), (labels.clone(), keys_of(py, labels)?));
            }
        }
        Ok(Self { session, map_outputs })
    }

    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Description<'py>>> {
        describe(py, &self.session.outline().inputs)
    }

    fn overridable<'py>(&self, py: Python<'py>) -> PyResult<Vec<Description<'py>>> {
        describe(py, &self.session.outline().overridable)
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Description<'py>>> {
        describe(py, &self.session.outline().outputs)
    }

    /// The dictionaries that an output of `run` stands for, if it is the result of a `ZipMap`.
    fn to_maps<'py>(
        &self,
        name: &str,
        matrix: &Bound<'py, PyAny>,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let py = matrix.py();
        let _attached = Attached::new(py);
        let misuse =
            || PyValueError::new_err(format!("this is not the matrix of a ZipMap {name:?}"));
        let (labels, keys) = self.map_outputs.get(name).ok_or_else(misuse)?;
        let matrix = Array::new(matrix).ok_or_else(misuse)?;
        let arranged = labels.arrange(&matrix.tensor().map_err(|_| misuse())?);
        let arranged = arranged.map_err(|error| raise(py, error))?;
        let mut maps = Vec::new();
        for row in arranged.as_slice::<f32>().map_err(|_| misuse())?.chunks_exact(keys.len()) {
            let map = PyDict::new(py);
            for (key, value) in keys.iter().zip(row) {
                map.set_item(key, value)?;
            }
            maps.push(map);
        }
        Ok(maps)
    }

    /// For each input that is a map: the names under which `run` takes its keys and its values.
    fn map_parts(&self) -> BTreeMap<&str, [String; 2]> {
        let inputs = self.session.outline().inputs.iter();
        inputs.filter_map(|input| Some((input.name.as_str(), input.map_parts()?))).collect()
    }

    /// The fields of a `ModelMetadata`.
    fn metadata<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let metadata = &self.session.outline().metadata;
        let dict = PyDict::new(py);
        dict.set_item("producer_name", &metadata.producer)?;
        dict.set_item("domain", &metadata.domain)?;
        dict.set_item("description", &metadata.description)?;
        dict.set_item("graph_name", &metadata.graph_name)?;
        dict.set_item("graph_description", &metadata.graph_description)?;
        dict.set_item("version", metadata.version)?;
        dict.set_item("custom_metadata_map", &metadata.properties)?;
        Ok(dict)
    }

    /// Every output by name. That of a `ZipMap` is the matrix of its values.
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyAny>,
        cancel: Option<&CancelHandle>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let py = inputs.py();
        let bounds = Bounds { timeout: None, memory_limit: None, cancel };
        let traits = OutputTraits { may_share_weights: false, strings_are_text: true };
        let outputs =
            run(inputs, self.session.model().inputs(), bounds, traits, |values, controls| {
                Ok((self.session.run(values, controls)?, None))
            });
        outputs.map_err(|exception| {
            // Only here, since a thread that is running must not hold up the interpreter's exit.
            let _attached = Attached::new(py);
            raised(py, &exception).map_or(exception, |error| raise(py, error.into()))
        })
    }
}

fn keys_of(py: Python<'_>, labels: &Labels) -> PyResult<Vec<Py<PyAny>>> {
    let keys = match labels.keys.element_type() {
        ElementType::Str => strings::to_array(py, &labels.keys, true, |_| Ok(()))?,
        _ => to_array(py, &labels.keys, Access::Copied)?,
    };
    keys.call_method0("tolist")?.extract()
}

fn describe<'py>(py: Python<'py>, declarations: &[Declaration]) -> PyResult<Vec<Description<'py>>> {
    let extent = |extent: &Extent| match extent.size {
        None if !extent.name.is_empty() => (&extent.name).into_bound_py_any(py),
        size => size.into_bound_py_any(py),
    };
    let mut descriptions = Vec::new();
    for Declaration { name, ty, .. } in declarations {
        // As in ONNX Runtime, what has no known rank looks like a scalar.
        let shape = ty.as_tensor().and_then(|tensor| tensor.shape.as_ref());
        let shape = shape.into_iter().flatten().map(extent).collect::<PyResult<_>>()?;
        descriptions.push((name.clone(), ty.to_string(), shape));
    }
    Ok(descriptions)
}

fn raise(py: Python<'_>, error: Error) -> PyErr {
    let errors = py.import("tenon.onnxruntime._errors");
    let arguments = (error.code as i32, error.message);
    let exception = errors.and_then(|errors| errors.call_method1("from_code", arguments));
    exception.map_or_else(|failure| failure, PyErr::from_value)
}

/// ONNX's number, its name and NumPy's dtype for each element type.
#[pyfunction]
fn onnx_element_types(py: Python<'_>) -> PyResult<Vec<(i64, String, Bound<'_, PyArrayDescr>)>> {
    let _attached = Attached::new(py);
    let codes = 0..i64::from(i8::MAX);
    let known = codes.filter_map(|code| Some((code, element::from_code(code).ok()?)));
    known.map(|(code, element)| Ok((code, element_name(element), dtype_of(py, element)?))).collect()
}

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("ORT_VERSION", tenon_drop_in::VERSION)?;
    module.add("ORT_BUILD_INFO", tenon_drop_in::BUILD_INFO)?;
    module.add("ORT_PROVIDER", tenon_drop_in::PROVIDER)?;
    module.add_function(wrap_pyfunction!(onnx_element_types, module)?)?;
    module.add_class::<OrtSession>()
}
