//! Loading models, and asking what they take and give.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null;

use tenon::{Error, Model, Numerics, Options, Port, Specialize};

use crate::element;
use crate::error::{TenonError, TenonStatus, bad_input, report};
use crate::pointers::{array, c_name, create, free, lend, text};

/// When a model is compiled again for the exact shapes of its inputs.
#[repr(C)]
pub enum TenonSpecialize {
    /// For shapes that recur, on a thread of its own.
    Background = 0,
    Off = 1,
    /// For each new shape, before it runs.
    Eager = 2,
}

/// How to load a model. All zeros is the default.
#[repr(C)]
pub struct TenonOptions {
    /// The tensors to make the outputs, in place of the model's own.
    pub fetch: *const *const c_char,
    pub fetch_count: usize,
    /// A SavedModel's signature, or null.
    pub signature: *const c_char,
    /// How many threads a run may use, or 0 for every core.
    pub threads: u16,
    /// A `TenonSpecialize`.
    pub specialize: u32,
}

/// A choice that `TenonOptions` has no field for. "numerics" has the value "default" or "strict".
/// "feed" names an inner tensor to make an input, and may be given several times.
/// "parameters" is the path of an .npz or safetensors file, to whose arrays inputs are bound.
/// "cache" is the folder of a compilation cache.
#[repr(C)]
pub struct TenonSetting {
    pub name: *const c_char,
    pub value: *const c_char,
}

/// One input or output of a model.
#[repr(C)]
pub struct TenonPort {
    pub name: *const c_char,
    /// A `TenonType`: that of the tensor, or of a list's items.
    pub element_type: u32,
    /// -1 if the rank may vary.
    pub rank: i64,
    /// With -1 for an extent that may vary.
    pub shape: *const i64,
    pub is_list: bool,
    /// Whether an input may be left out, or an output may be absent.
    pub is_optional: bool,
}

/// A compiled model.
pub struct TenonModel {
    pub(crate) model: Model,
    inputs: Ports,
    outputs: Ports,
}

/// Descriptions, and the memory that they point into.
struct Ports {
    described: Vec<TenonPort>,
    _storage: Vec<(CString, Option<Vec<i64>>)>,
}

impl Ports {
    fn new(ports: &[Port]) -> Result<Self, Error> {
        let extents = |shape: Vec<Option<usize>>| {
            shape.iter().map(|extent| extent.map_or(-1, |n| n as i64)).collect()
        };
        let storage =
            ports.iter().map(|port| Ok((c_name(port.name())?, port.shape().map(extents))));
        let storage: Vec<(_, Option<Vec<_>>)> = storage.collect::<Result<_, Error>>()?;
        let described = ports.iter().zip(&storage).map(|(port, (name, shape))| TenonPort {
            name: name.as_ptr(),
            element_type: element::to_number(port.element_type()),
            rank: shape.as_ref().map_or(-1, |shape| shape.len() as i64),
            shape: shape.as_ref().map_or(null(), Vec::as_ptr),
            is_list: port.is_list(),
            is_optional: port.is_optional(),
        });
        Ok(Self { described: described.collect(), _storage: storage })
    }
}

impl TenonModel {
    fn new(model: Model) -> Result<Self, Error> {
        Ok(Self {
            inputs: Ports::new(model.inputs())?,
            outputs: Ports::new(model.outputs())?,
            model,
        })
    }
}

unsafe fn read_options(given: *const TenonOptions) -> Result<Options, Error> {
    // SAFETY: the header's contract.
    unsafe {
        let Some(given) = given.as_ref() else {
            return Ok(Options::new());
        };
        let fetch = array(given.fetch, given.fetch_count, "fetch")?
            .iter()
            .map(|&name| text(name, "a name in fetch"));
        let mut options = Options::new().fetch(fetch.collect::<Result<Vec<_>, _>>()?);
        if !given.signature.is_null() {
            options = options.signature(text(given.signature, "signature")?);
        }
        if given.threads > 0 {
            options = options.threads(given.threads.into());
        }
        Ok(options.specialize(read_specialize(given.specialize)?))
    }
}

unsafe fn apply_settings(
    mut options: Options,
    settings: *const TenonSetting,
    count: usize,
) -> Result<Options, Error> {
    // SAFETY: the header's contract.
    unsafe {
        let mut feed = Vec::new();
        for setting in array(settings, count, "settings")? {
            let value = text(setting.value, "the value of a setting")?;
            options = match text(setting.name, "the name of a setting")? {
                "numerics" => options.numerics(value.parse::<Numerics>().map_err(bad_input)?),
                "parameters" => options.parameters(value),
                "cache" => options.cache(value),
                "feed" => {
                    feed.push(value);
                    options
                }
                unknown => return Err(bad_input(format!("there is no setting {unknown:?}"))),
            };
        }
        Ok(options.feed(feed))
    }
}

fn read_specialize(number: u32) -> Result<Specialize, Error> {
    let modes = [
        (TenonSpecialize::Background as u32, Specialize::Background),
        (TenonSpecialize::Off as u32, Specialize::Off),
        (TenonSpecialize::Eager as u32, Specialize::Eager),
    ];
    let mode = modes.into_iter().find(|&(known, _)| known == number).map(|(_, mode)| mode);
    mode.ok_or_else(|| bad_input(format!("{number} is no TenonSpecialize")))
}

/// Compiles an ONNX file, a GraphDef, a SavedModel folder, a JAX export or a file of IR text.
/// `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_model_load(
    path: *const c_char,
    options: *const TenonOptions,
    model: *mut *mut TenonModel,
    error: *mut TenonError,
) -> TenonStatus {
    // SAFETY: the header's contract.
    unsafe { tenon_model_load_with(path, options, null(), 0, model, error) }
}

/// As `tenon_model_load`, with further settings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_model_load_with(
    path: *const c_char,
    options: *const TenonOptions,
    settings: *const TenonSetting,
    setting_count: usize,
    model: *mut *mut TenonModel,
    error: *mut TenonError,
) -> TenonStatus {
    // SAFETY: the header's contract.
    unsafe {
        let load = || {
            let options = apply_settings(read_options(options)?, settings, setting_count)?;
            TenonModel::new(options.load(text(path, "path")?)?)
        };
        report(error, || create(model, "model", load))
    }
}

/// Compiles a copy of an ONNX model without external data, a binary GraphDef, a JAX export or IR
/// text.
///
/// `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_model_load_bytes(
    bytes: *const c_void,
    size: usize,
    options: *const TenonOptions,
    model: *mut *mut TenonModel,
    error: *mut TenonError,
) -> TenonStatus {
    // SAFETY: the header's contract.
    unsafe { tenon_model_load_bytes_with(bytes, size, options, null(), 0, model, error) }
}

/// As `tenon_model_load_bytes`, with further settings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_model_load_bytes_with(
    bytes: *const c_void,
    size: usize,
    options: *const TenonOptions,
    settings: *const TenonSetting,
    setting_count: usize,
    model: *mut *mut TenonModel,
    error: *mut TenonError,
) -> TenonStatus {
    // SAFETY: the header's contract.
    unsafe {
        let load = || {
            let options = apply_settings(read_options(options)?, settings, setting_count)?;
            TenonModel::new(options.load_bytes(array(bytes.cast::<u8>(), size, "bytes")?)?)
        };
        report(error, || create(model, "model", load))
    }
}

/// Frees a model, once no run is under way. Its outputs and its sessions stay valid. `model` may be
/// null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_model_free(model: *mut TenonModel) {
    // SAFETY: the header's contract.
    unsafe { free(model) }
}

/// The inputs, which last as long as the model, and their `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_model_inputs(
    model: *const TenonModel,
    count: *mut usize,
) -> *const TenonPort {
    // SAFETY: the header's contract.
    unsafe { lend(model.as_ref().map(|model| &model.inputs.described[..]), count) }
}

/// The outputs, which last as long as the model, and their `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tenon_model_outputs(
    model: *const TenonModel,
    count: *mut usize,
) -> *const TenonPort {
    // SAFETY: the header's contract.
    unsafe { lend(model.as_ref().map(|model| &model.outputs.described[..]), count) }
}
