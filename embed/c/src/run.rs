//! Running a model. A list is spelled as several tensors of one name, in order.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null;
use std::time::Duration;

use tenon::{
    CancelHandle, Controls, ElementType, Error, List, Model, Outputs, Port, Tensor, Value,
};

use crate::element;
use crate::error::{TenonError, TenonStatus, bad_input, report};
use crate::model::TenonModel;
use crate::pointers::{array, c_name, create, free, lend, object, text};

/// A named tensor in row-major order. A list is a tensor of its name for each item, in order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TenonTensor {
    pub name: *const c_char,
    /// A `TenonType`. In an output, `TENON_TYPE_UNKNOWN` marks a slot of a list that was never
    /// written.
    pub element_type: u32,
    pub rank: usize,
    pub shape: *const usize,
    /// The elements. Those of `TENON_TYPE_STRING` are `TenonString`s.
    pub data: *const c_void,
    /// Of `data`, in bytes.
    pub size: usize,
}

/// One element of a tensor of strings: any bytes, with no zero to end them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TenonString {
    pub data: *const c_char,
    pub size: usize,
}

/// Bounds on one run. All zeros is none.
#[repr(C)]
pub struct TenonControls {
    /// Counts from the start of each run.
    pub timeout_microseconds: u64,
    /// On outputs and working memory, in bytes.
    pub memory_limit: usize,
    pub cancel: *const TenonCancel,
}

/// Stops runs from another thread.
pub struct TenonCancel(CancelHandle);

/// What one output of a run is.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum TenonKind {
    /// An optional that holds nothing.
    Absent = 0,
    Tensor = 1,
    /// A list, which may be empty.
    List = 2,
}

/// One output of a run.
#[repr(C)]
pub struct TenonValue {
    pub name: *const c_char,
    pub kind: TenonKind,
    /// Where its tensors begin among those of `tenon_outputs_tensors`.
    pub first: usize,
    /// How many tensors it has there.
    pub count: usize,
}

/// The results of one run.
pub struct TenonOutputs {
    values: Vec<TenonValue>,
    tensors: Vec<TenonTensor>,
    /// What `tensors` point into. None of it moves with this struct.
    _storage: (Vec<CString>, Vec<Vec<TenonString>>, Outputs),
}

impl TenonOutputs {
    pub(crate) fn new(outputs: Outputs) -> Result<Self, Error> {
        let names = outputs.iter().map(|(name, _)| c_name(name)).collect::<Result<Vec<_>, _>>()?;
        let mut tensors = Vec::new();
        let mut strings = Vec::new();
        let mut values = Vec::new();
        for ((_, value), name) in outputs.iter().zip(&names) {
            let first = tensors.len();
            let kind = describe(name.as_ptr(), value, &mut tensors, &mut strings);
            values.push(TenonValue {
                name: name.as_ptr(),
                kind,
                first,
                count: tensors.len() - first,
            });
        }
        Ok(Self { values, tensors, _storage: (names, strings, outputs) })
    }
}

/// Appends the tensors of a value, and the elements of those that hold strings.
fn describe(
    name: *const c_char,
    value: &Value,
    tensors: &mut Vec<TenonTensor>,
    strings: &mut Vec<Vec<TenonString>>,
) -> TenonKind {
    let mut described = |tensor: Option<&Tensor>| {
        let (data, size) = tensor.map_or((null(), 0), |tensor| elements(tensor, strings));
        TenonTensor {
            name,
            element_type: element::to_number(tensor.map(Tensor::element_type)),
            rank: tensor.map_or(0, |tensor| tensor.shape().len()),
            shape: tensor.map_or(null(), |tensor| tensor.shape().as_ptr()),
            data,
            size,
        }
    };
    match value {
        Value::Tensor(tensor) => {
            tensors.push(described(Some(tensor)));
            TenonKind::Tensor
        }
        Value::List(list) => {
            tensors.extend(list.slots().iter().map(|slot| described(slot.as_ref())));
            TenonKind::List
        }
        Value::Optional(Some(inner)) => describe(name, inner, tensors, strings),
        _ => TenonKind::Absent,
    }
}

/// The `data` and `size` of a tensor. Those of strings lie in a vector that is added to `kept`.
fn elements(tensor: &Tensor, kept: &mut Vec<Vec<TenonString>>) -> (*const c_void, usize) {
    if tensor.element_type() != ElementType::Str {
        return (tensor.bytes().as_ptr().cast(), tensor.bytes().len());
    }
    let strings = (0..tensor.len()).map(|offset| tensor.string(offset));
    let strings =
        strings.map(|string| TenonString { data: string.as_ptr().cast(), size: string.len() });
    let strings: Vec<_> = strings.collect();
    let elements = (strings.as_ptr().cast(), size_of_val(&*strings));
    kept.push(strings);
    elements
}

/// Copies the strings that `elements` point to.
unsafe fn read_strings(shape: &[usize], elements: &[u8]) -> Result<Tensor<'static>, Error> {
    let (elements, []) = elements.as_chunks::<{ size_of::<TenonString>() }>() else {
        return Err(bad_input("its size is no multiple of that of a TenonString".to_owned()));
    };
    let mut strings = Vec::new();
    for element in elements {
        // SAFETY: the chunk has the size of a `TenonString`. The rest is the header's contract.
        unsafe {
            let string = element.as_ptr().cast::<TenonString>().read_unaligned();
            strings.push(array::<u8>(string.data.cast(), string.size, "the data of a string")?);
        }
    }
    Ok(Tensor::from_strings(shape, strings)?)
}

unsafe fn read_tensor(given: &TenonTensor) -> Result<(&str, Tensor<'_>), Error> {
    // SAFETY: the header's contract.
    let (name, shape, bytes) = unsafe {
        (
            text(given.name, "the name of an input")?,
            array(given.shape, given.rank, "the shape of an input")?,
            array(given.data.cast(), given.size, "the data of an input")?,
        )
    };
    let refuse = |cause: String| bad_input(format!("input {name:?}: {cause}"));
    let element = element::from_number(given.element_type);
    let element =
        element.ok_or_else(|| refuse(format!("{} is no TenonType", given.element_type)))?;
    if element == ElementType::Str {
        // SAFETY: the header's contract.
        let strings = unsafe { read_strings(shape, bytes) };
        return Ok((name, strings.map_err(|error| refuse(error.to_string()))?));
    }
    Ok((
        name,
        Tensor::from_bytes(element, shape, bytes).map_err(|error| refuse(error.to_string()))?,
    ))
}

/// Makes a value of each tensor, and one of all the tensors of a list. A list of which there are
/// none is empty, unless it may be left out.
pub(crate) unsafe fn read_values<'a>(
    model: &'a Model,
    given: &'a [TenonTensor],
    may_be_left_out: impl Fn(&Port) -> bool,
) -> Result<Vec<(&'a str, Value<'a>)>, Error> {
    // SAFETY: the header's contract.
    let tensors = given.iter().map(|tensor| unsafe { read_tensor(tensor) });
    let mut tensors = tensors.collect::<Result<Vec<_>, _>>()?;
    let mut values = Vec::new();
    for port in model.inputs().iter().filter(|port| port.is_list()) {
        let list: List = tensors
            .extract_if(.., |(name, _)| *name == port.name())
            .map(|(_, item)| item)
            .collect();
        if !list.slots().is_empty() || !may_be_left_out(port) {
            values.push((port.name(), list.into()));
        }
    }
    values.extend(tensors.into_iter().map(|(name, tensor)| (name, tensor.into())));
    Ok(values)
}

pub(crate) unsafe fn read_controls(given: *const TenonControls) -> Controls {
    let mut controls = Controls::new();
    // SAFETY: the header's contract.
    let Some(given) = (unsafe { given.as_ref() }) else {
        return controls;
    };
    if given.timeout_microseconds > 0 {
        controls = controls.timeout(Duration::from_micros(given.timeout_microseconds));
    }
    if given.memory_limit > 0 {
        controls = controls.memory_limit(given.memory_limit);
    }
    // SAFETY: the header's contract.
    if let Some(TenonCancel(handle)) = unsafe { given.cancel.as_ref() } {
        controls = controls.cancel_handle(handle.clone());
    }
    controls
}

/// Runs a model on inputs in any order, which are borrowed for the call. `controls` may be null.
///
/// After a failure, `*outputs` is null and the model is as usable as before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_run(
    model: *const TenonModel,
    inputs: *const TenonTensor,
    input_count: usize,
    controls: *const TenonControls,
    outputs: *mut *mut TenonOutputs,
    error: *mut TenonError,
) -> TenonStatus {
    // SAFETY: the header's contract.
    unsafe {
        let run = || {
            let model = &object(model, "model")?.model;
            let values =
                read_values(model, array(inputs, input_count, "inputs")?, Port::is_optional)?;
            TenonOutputs::new(model.run_with(values, &read_controls(controls))?)
        };
        report(error, || create(outputs, "outputs", run))
    }
}

/// The tensors, in the model's order, and their `count`. An absent output has none, and nor has an
/// empty list.
///
/// They last as long as `outputs`, may not be written to, and can be the inputs of another run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_outputs_tensors(
    outputs: *const TenonOutputs,
    count: *mut usize,
) -> *const TenonTensor {
    // SAFETY: the header's contract.
    unsafe { lend(outputs.as_ref().map(|outputs| &outputs.tensors[..]), count) }
}

/// One entry for each of the model's outputs, in order, and their `count`. They last as long as
/// `outputs`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_outputs_values(
    outputs: *const TenonOutputs,
    count: *mut usize,
) -> *const TenonValue {
    // SAFETY: the header's contract.
    unsafe { lend(outputs.as_ref().map(|outputs| &outputs.values[..]), count) }
}

/// `outputs` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_outputs_free(outputs: *mut TenonOutputs) {
    // SAFETY: the header's contract.
    unsafe { free(outputs) }
}

/// A handle that is not cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn tenon_cancel_new() -> *mut TenonCancel {
    Box::into_raw(Box::new(TenonCancel(CancelHandle::new())))
}

/// Stops every run that was given this handle, now or later. A signal handler may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_cancel(cancel: *const TenonCancel) {
    // SAFETY: the header's contract.
    if let Some(TenonCancel(handle)) = unsafe { cancel.as_ref() } {
        handle.cancel();
    }
}

/// Frees a handle, once no run that was given it is under way. `cancel` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_cancel_free(cancel: *mut TenonCancel) {
    // SAFETY: the header's contract.
    unsafe { free(cancel) }
}
