//! `OrtSessionOptions`. What the settings mean to Tenon is decided when a session is made.

use std::ffi::c_int;

use tenon_drop_in::{Error, ExtentOverride, Settings};

use crate::abi::{Buffer, In, InOut, Length, New, Out, Result, Text};
use crate::environment::{Environment, Ignored};

#[derive(Clone, Default)]
pub struct SessionOptions {
    settings: Settings,
    uses_global_threads: bool,
    // These only tune ONNX Runtime, but can be read back.
    execution_mode: c_int,
    lacks_memory_pattern: bool,
}

impl SessionOptions {
    pub fn settings(&self, environment: &Environment) -> Settings {
        let own = self.settings.threads;
        let threads = if self.uses_global_threads { environment.threads } else { own };
        Settings { threads, ..self.settings.clone() }
    }
}

pub fn create(out: New<SessionOptions>) -> Result {
    out.create(SessionOptions::default())
}

pub fn clone(options: In<SessionOptions>, out: New<SessionOptions>) -> Result {
    out.create(options.get()?.clone())
}

pub fn set_threads(mut options: InOut<SessionOptions>, count: c_int) -> Result {
    options.get()?.settings.threads = count;
    Ok(())
}

pub fn use_global_threads(mut options: InOut<SessionOptions>) -> Result {
    options.get()?.uses_global_threads = true;
    Ok(())
}

pub fn set_deterministic(mut options: InOut<SessionOptions>, value: u8) -> Result {
    options.get()?.settings.is_deterministic = value != 0;
    Ok(())
}

/// The level only tunes ONNX Runtime, but clients leave it to the library to check.
pub fn set_optimization_level(_options: Ignored, level: c_int) -> Result {
    const ALL: c_int = 99;
    match level {
        0..=3 | ALL => Ok(()),
        _ => Err(Error::invalid_argument(format!("{level} is no level of optimisation"))),
    }
}

pub fn set_execution_mode(mut options: InOut<SessionOptions>, mode: c_int) -> Result {
    options.get()?.execution_mode = mode;
    Ok(())
}

pub fn execution_mode(options: In<SessionOptions>, out: Out<c_int>) -> Result {
    out.set(options.get()?.execution_mode)
}

pub fn set_memory_pattern<const IS_ON: bool>(mut options: InOut<SessionOptions>) -> Result {
    options.get()?.lacks_memory_pattern = !IS_ON;
    Ok(())
}

pub fn has_memory_pattern(options: In<SessionOptions>, out: Out<c_int>) -> Result {
    out.set((!options.get()?.lacks_memory_pattern).into())
}

pub fn override_by_name(mut options: InOut<SessionOptions>, name: Text, size: i64) -> Result {
    let choice = ExtentOverride::Name(name.get()?.into());
    options.get()?.settings.overrides.push((choice, size));
    Ok(())
}

pub fn override_by_denotation(mut options: InOut<SessionOptions>, name: Text, size: i64) -> Result {
    let choice = ExtentOverride::Denotation(name.get()?.into());
    options.get()?.settings.overrides.push((choice, size));
    Ok(())
}

pub fn add_entry(mut options: InOut<SessionOptions>, key: Text, value: Text) -> Result {
    check_key(&key)?;
    options.get()?.settings.entries.insert(key.get()?.into(), value.get()?.into());
    Ok(())
}

/// For the config entries of sessions and of runs.
pub fn check_key(key: &Text) -> Result {
    if key.c_str()?.is_empty() {
        return Err(Error::invalid_argument("the key of a config entry is empty"));
    }
    Ok(())
}

pub fn has_entry(options: In<SessionOptions>, key: Text, out: Out<c_int>) -> Result {
    out.set(options.get()?.settings.entries.contains_key(key.get()?).into())
}

/// `size` is the room in the buffer, and becomes what the value needs. A null buffer asks only that.
pub fn entry(
    options: In<SessionOptions>,
    key: Text,
    buffer: Buffer<u8>,
    mut size: InOut<Length>,
) -> Result {
    let key = key.get()?;
    let unknown = || Error::invalid_argument(format!("the options have no config entry {key:?}"));
    let value = options.get()?.settings.entries.get(key).ok_or_else(unknown)?;
    buffer.fill_and_count(size.get()?, &[value.as_bytes(), &[0]].concat())
}

/// Clients take the refusal of a provider as a reason to go on with the CPU.
pub fn append_provider(_options: Ignored, name: Text) -> Result {
    match name.get()? {
        "CPU" | tenon_drop_in::PROVIDER => Ok(()),
        name => Err(Error::unsupported(format_args!("the execution provider {name:?}"))),
    }
}
