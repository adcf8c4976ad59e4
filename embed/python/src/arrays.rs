//! The memory of NumPy arrays as tensors, and the other way round, without copies.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr::null_mut;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, npy_intp};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tenon::{ElementType, LayoutError, Tensor};

/// An array in C order and native byte order, whose elements Tenon knows.
pub struct Array<'py> {
    array: Bound<'py, PyUntypedArray>,
    element: ElementType,
}

impl<'py> Array<'py> {
    /// `None` if `object` is not such an array as it stands.
    pub fn new(object: &Bound<'py, PyAny>) -> Option<Self> {
        let array = object.cast::<PyUntypedArray>().ok().filter(|array| array.is_c_contiguous())?;
        let dtype =
            Some(array.dtype()).filter(|dtype| dtype.is_native_byteorder() != Some(false))?;
        let element = element_of(&dtype).filter(|element| element.size() == dtype.itemsize())?;
        Some(Self { array: array.clone(), element })
    }

    pub fn tensor(&self) -> Result<Tensor<'_>, LayoutError> {
        let size = self.array.len() * self.element.size();
        let bytes = if size == 0 {
            &[]
        } else {
            // SAFETY: a contiguous array has this many bytes at `data`, and NumPy neither frees nor
            // moves them while `self` refers to it. As with NumPy's own functions, the caller must
            // not write to an array that a call is reading.
            unsafe { std::slice::from_raw_parts(self.data(), size) }
        };
        Tensor::from_bytes(self.element, self.array.shape(), bytes)
    }

    fn data(&self) -> *const u8 {
        // SAFETY: the pointer is that of a live array.
        unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(self.array.as_array_ptr())).data.cast() }
    }
}

fn element_of(dtype: &Bound<'_, PyArrayDescr>) -> Option<ElementType> {
    use ElementType::*;
    /// The number of the first dtype that a package such as `ml_dtypes` registers.
    const FIRST_REGISTERED: c_int = 256;

    let by_width = |types: [ElementType; 4]| {
        types.into_iter().find(|element| element.size() == dtype.itemsize())
    };
    match dtype.kind() {
        _ if dtype.num() >= FIRST_REGISTERED => {
            let name: String = dtype.getattr("name").ok()?.extract().ok()?;
            ElementType::NUMERIC.iter().copied().find(|element| element.numpy_name() == name)
        }
        b'b' => Some(Bool),
        b'i' => by_width([I8, I16, I32, I64]),
        b'u' => by_width([U8, U16, U32, U64]),
        b'c' => by_width([C64, C128, C128, C128]),
        b'f' => by_width([F16, F32, F64, F64]),
        _ => None,
    }
}

pub fn dtype_of(py: Python<'_>, element: ElementType) -> PyResult<Bound<'_, PyArrayDescr>> {
    static DTYPES: [PyOnceLock<Py<PyArrayDescr>>; ElementType::ALL.len()] =
        [const { PyOnceLock::new() }; _];
    let cached = &DTYPES[element as usize];
    if let Some(dtype) = cached.get(py) {
        return Ok(dtype.bind(py).clone());
    }
    // Not `get_or_init`, which waits for the GIL with the cell locked: a fork at that moment would
    // leave it so.
    let name = if element == ElementType::Str { "object" } else { element.numpy_name() };
    // Of the types that are computed in a wider one, NumPy itself has only `float16`.
    let is_numpys = element == ElementType::F16 || element.compute_type() == element;
    let dtype = if is_numpys {
        PyArrayDescr::new(py, name)?
    } else {
        PyArrayDescr::new(py, py.import("ml_dtypes")?.getattr(name)?)?
    };
    // Another thread may have come first, with an equal one.
    _ = cached.set(py, dtype.clone().unbind());
    Ok(dtype)
}

/// The base object of an output array.
#[pyclass(frozen, module = "tenon._native")]
struct Memory(Tensor<'static>);

/// How an array gets at the elements of a tensor.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// It takes them over and may write to them, so nothing else may read them.
    Sole,
    /// It has a copy, which it may write to.
    Copied,
    /// It shares them. NumPy refuses to make it writable, since its base is no writable buffer.
    ReadOnly,
}

pub fn to_array<'py>(
    py: Python<'py>,
    tensor: &Tensor<'static>,
    access: Access,
) -> PyResult<Bound<'py, PyAny>> {
    let memory = if access == Access::Copied { tensor.view().into_owned() } else { tensor.clone() };
    let base = Bound::new(py, Memory(memory))?;
    let tensor = &base.get().0;
    let data = if tensor.is_empty() { null_mut() } else { tensor.bytes().as_ptr().cast_mut() };
    let dtype = dtype_of(py, tensor.element_type())?;
    // SAFETY: NumPy only reads the extents, each of which fits an `npy_intp`. `data` holds that
    // many elements, which from here on only the array touches if it is writable, and lives as long
    // as `base`. Both calls take over the reference given.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            dtype.into_dtype_ptr(),
            tensor.shape().len() as c_int,
            tensor.shape().as_ptr().cast::<npy_intp>().cast_mut(),
            null_mut(),
            data.cast(),
            if data.is_null() || access == Access::ReadOnly { 0 } else { NPY_ARRAY_WRITEABLE },
            null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        if !data.is_null()
            && PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), base.into_ptr()) < 0
        {
            return Err(PyErr::fetch(py));
        }
        Ok(array)
    }
}
