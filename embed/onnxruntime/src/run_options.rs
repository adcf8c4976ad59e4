//! `OrtRunOptions`.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::ptr::null;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tenon::{CancelHandle, Controls};

use crate::abi::{In, New, Out, Result, Text};
use crate::entry::Plain;
use crate::session_options::check_key;

/// Behind a lock, since one thread terminates the run that another has started.
pub struct RunOptions(Mutex<Fields>);

#[derive(Default)]
struct Fields {
    cancel: CancelHandle,
    // These only tune ONNX Runtime, but can be read back.
    severity: c_int,
    verbosity: c_int,
    tag: CString,
    entries: BTreeMap<CString, CString>,
}

fn fields(options: &In<RunOptions>) -> Result<MutexGuard<'_, Fields>> {
    Ok(options.get()?.0.lock().unwrap_or_else(PoisonError::into_inner))
}

/// The controls of a run, whose options may be null.
pub fn controls(options: &In<RunOptions>) -> Result<Controls> {
    if options.optional().is_none() {
        return Ok(Controls::new());
    }
    Ok(Controls::new().cancel_handle(fields(options)?.cancel.clone()))
}

pub fn create(out: New<RunOptions>) -> Result {
    /// That of the session.
    const DEFAULT_SEVERITY: c_int = -1;
    out.create(RunOptions(Fields { severity: DEFAULT_SEVERITY, ..Fields::default() }.into()))
}

pub fn set_terminate(options: In<RunOptions>) -> Result {
    fields(&options)?.cancel.cancel();
    Ok(())
}

pub fn unset_terminate(options: In<RunOptions>) -> Result {
    let mut fields = fields(&options)?;
    // A handle stays cancelled. One that is not must be kept, for the runs that are under way.
    if fields.cancel.is_cancelled() {
        fields.cancel = CancelHandle::new();
    }
    Ok(())
}

pub fn set_severity(options: In<RunOptions>, level: c_int) -> Result {
    fields(&options)?.severity = level;
    Ok(())
}

pub fn severity(options: In<RunOptions>, out: Out<c_int>) -> Result {
    out.set(fields(&options)?.severity)
}

pub fn set_verbosity(options: In<RunOptions>, level: c_int) -> Result {
    fields(&options)?.verbosity = level;
    Ok(())
}

pub fn verbosity(options: In<RunOptions>, out: Out<c_int>) -> Result {
    out.set(fields(&options)?.verbosity)
}

pub fn set_tag(options: In<RunOptions>, tag: Text) -> Result {
    fields(&options)?.tag = tag.c_str()?.into();
    Ok(())
}

pub fn tag(options: In<RunOptions>, out: Out<*const c_char>) -> Result {
    out.set(fields(&options)?.tag.as_ptr())
}

pub fn add_entry(options: In<RunOptions>, key: Text, value: Text) -> Result {
    check_key(&key)?;
    fields(&options)?.entries.insert(key.c_str()?.into(), value.c_str()?.into());
    Ok(())
}

/// Null if there is none.
pub fn entry(options: In<RunOptions>, key: Text) -> Plain<*const c_char> {
    let find = || Some(fields(&options).ok()?.entries.get(key.c_str().ok()?)?.as_ptr());
    Plain(find().unwrap_or(null()))
}
