//! `OrtEnv`, and the other objects that concern the whole process. Tenon logs and sends nothing, so
//! the settings for that are passed over.

use std::ffi::{CString, c_char, c_int};
use std::sync::LazyLock;

use tenon_drop_in::{BUILD_INFO, Error, PROVIDER};

use crate::abi::{Array, In, InOut, Length, New, Out, Result, Text, c_string};
use crate::entry::Plain;

/// An argument that is passed over. It may be a pointer or an integer.
pub type Ignored = usize;

/// It is also the `OrtThreadingOptions` that one is made with.
#[derive(Clone, Default)]
pub struct Environment {
    /// For the sessions that have no threads of their own.
    pub threads: c_int,
}

/// An object that only tunes ONNX Runtime's use of memory. It has a size, so that each has an
/// address of its own.
pub struct Tuning(#[expect(dead_code)] u8);

pub fn create(_level: Ignored, _id: Ignored, out: New<Environment>) -> Result {
    out.create(Environment::default())
}

pub fn create_with_logger(
    _log: Ignored,
    _parameter: Ignored,
    level: Ignored,
    id: Ignored,
    out: New<Environment>,
) -> Result {
    create(level, id, out)
}

pub fn create_with_threads(
    _level: Ignored,
    _id: Ignored,
    threading: In<Environment>,
    out: New<Environment>,
) -> Result {
    out.create(threading.get()?.clone())
}

pub fn create_with_logger_and_threads(
    _log: Ignored,
    _parameter: Ignored,
    level: Ignored,
    id: Ignored,
    threading: In<Environment>,
    out: New<Environment>,
) -> Result {
    create_with_threads(level, id, threading, out)
}

pub fn create_threading_options(out: New<Environment>) -> Result {
    out.create(Environment::default())
}

pub fn set_threads(mut threading: InOut<Environment>, count: c_int) -> Result {
    threading.get()?.threads = count;
    Ok(())
}

pub fn create_weights_container(out: New<Tuning>) -> Result {
    out.create(Tuning(0))
}

pub fn create_arena(
    max_memory: usize,
    _strategy: Ignored,
    _first_chunk: Ignored,
    _max_waste: Ignored,
    out: New<Tuning>,
) -> Result {
    refuse_a_limit(max_memory)?;
    out.create(Tuning(0))
}

pub fn create_arena_v2(
    keys: Array<Text>,
    values: Array<usize>,
    count: Length,
    out: New<Tuning>,
) -> Result {
    for (key, &value) in keys.get(count)?.iter().zip(values.get(count)?) {
        if key.get()? == "max_mem" {
            refuse_a_limit(value)?;
        }
    }
    out.create(Tuning(0))
}

/// Unlike an arena's other settings, a program may rely on this one.
fn refuse_a_limit(max_memory: usize) -> Result {
    match max_memory {
        0 | usize::MAX => Ok(()),
        _ => Err(Error::unsupported("an arena with a max_mem")),
    }
}

pub fn build_info() -> Plain<*const c_char> {
    static INFO: LazyLock<CString> = LazyLock::new(|| c_string(BUILD_INFO));
    Plain(INFO.as_ptr())
}

/// The list is static, so releasing it does nothing.
pub fn providers(names: Out<&'static usize>, count: Out<c_int>) -> Result {
    static NAME: LazyLock<CString> = LazyLock::new(|| c_string(PROVIDER));
    static LIST: LazyLock<usize> = LazyLock::new(|| NAME.as_ptr().expose_provenance());
    names.set(&LIST)?;
    count.set(1)
}
