//! Python's `str` and `bytes` as tensors of strings, and the other way round. Both ways copy.

use numpy::{PyArray1, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};
use tenon::Tensor;

/// The strings of an array of any dtype that has some, of nested lists, or of one string.
pub fn to_tensor(object: &Bound<'_, PyAny>) -> PyResult<Tensor<'static>> {
    let py = object.py();
    let array = match object.cast::<PyUntypedArray>() {
        Ok(array) => array.clone(),
        // NumPy's own dtypes for strings would drop the zero bytes that one ends with.
        Err(_) => py.import("numpy")?.call_method1("asarray", (object, "O"))?.cast_into()?,
    };
    let flat = if array.ndim() == 1 {
        array.as_any()
    } else {
        &array.call_method0(intern!(py, "ravel"))?
    };
    let items = flat.call_method0(intern!(py, "tolist"))?.cast_into::<PyList>()?;
    let items: Vec<_> = items.iter().collect();
    let strings = items.iter().map(bytes_of).collect::<PyResult<Vec<_>>>()?;
    Tensor::from_strings(array.shape(), strings)
        .map_err(|error| PyValueError::new_err(error.to_string()))
}

fn bytes_of<'a>(item: &'a Bound<'_, PyAny>) -> PyResult<&'a [u8]> {
    if let Ok(bytes) = item.cast::<PyBytes>() {
        return Ok(bytes.as_bytes());
    }
    match item.cast::<PyString>() {
        Ok(text) => Ok(text.to_str()?.as_bytes()),
        Err(_) => {
            let found = item.get_type().name()?;
            Err(PyTypeError::new_err(format!("expected str or bytes, but got {found}")))
        }
    }
}

/// An `object` array of `str` if the strings are text, and else of `bytes`. `poll` is called before
/// each is made, with its length.
pub fn to_array<'py>(
    py: Python<'py>,
    tensor: &Tensor,
    are_text: bool,
    mut poll: impl FnMut(usize) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut items = Vec::with_capacity(tensor.len());
    for string in (0..tensor.len()).map(|offset| tensor.string(offset)) {
        poll(string.len())?;
        let item = if are_text {
            PyString::from_bytes(py, string)?.into_any()
        } else {
            PyBytes::new(py, string).into_any()
        };
        items.push(item.unbind());
    }
    Ok(PyArray1::from_vec(py, items).reshape(tensor.shape())?.into_any())
}
