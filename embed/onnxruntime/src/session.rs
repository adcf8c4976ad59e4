//! `OrtSession`: making one, and asking about its inputs and outputs.

use std::ffi::c_char;
use std::sync::Arc;

use tenon_drop_in::{Declaration, Error, Source};

use crate::abi::{Array, Buffer, In, Length, New, Out, Result, Text};
use crate::allocator::Allocator;
use crate::environment::{Environment, Ignored};
use crate::memory_info::{self, MemoryInfo};
use crate::session_options::SessionOptions;
use crate::type_info::TypeInfo;

/// An asynchronous run shares it.
#[derive(Clone)]
pub struct Session(pub Arc<tenon_drop_in::Session>);

fn load(
    environment: In<Environment>,
    source: Source,
    options: In<SessionOptions>,
    out: New<Session>,
) -> Result {
    let environment = environment.get()?;
    let settings = options.optional().map(|options| options.settings(environment));
    let session = tenon_drop_in::Session::load(source, &settings.unwrap_or_default())?;
    out.create(Session(session.into()))
}

pub fn from_path(
    environment: In<Environment>,
    path: Text,
    options: In<SessionOptions>,
    out: New<Session>,
) -> Result {
    load(environment, Source::Path(path.path()?), options, out)
}

pub fn from_bytes(
    environment: In<Environment>,
    bytes: Array<u8>,
    length: Length,
    options: In<SessionOptions>,
    out: New<Session>,
) -> Result {
    load(environment, Source::Bytes(bytes.get(length)?), options, out)
}

pub fn from_path_with_container(
    environment: In<Environment>,
    path: Text,
    options: In<SessionOptions>,
    _container: Ignored,
    out: New<Session>,
) -> Result {
    from_path(environment, path, options, out)
}

pub fn from_bytes_with_container(
    environment: In<Environment>,
    bytes: Array<u8>,
    length: Length,
    options: In<SessionOptions>,
    _container: Ignored,
    out: New<Session>,
) -> Result {
    from_bytes(environment, bytes, length, options, out)
}

/// One of a session's three lists of declarations.
pub trait Ports {
    const NOUN: &str;
    fn of(session: &Session) -> &[Declaration];

    fn at(session: &Session, index: usize) -> Result<&Declaration> {
        let missing =
            || Error::invalid_argument(format!("the model has no {} {index}", Self::NOUN));
        Self::of(session).get(index).ok_or_else(missing)
    }
}

pub struct Inputs;
pub struct Outputs;
pub struct Overridable;

impl Ports for Inputs {
    const NOUN: &str = "input";
    fn of(session: &Session) -> &[Declaration] {
        &session.0.outline().inputs
    }
}

impl Ports for Outputs {
    const NOUN: &str = "output";
    fn of(session: &Session) -> &[Declaration] {
        &session.0.outline().outputs
    }
}

impl Ports for Overridable {
    const NOUN: &str = "overridable initializer";
    fn of(session: &Session) -> &[Declaration] {
        &session.0.outline().overridable
    }
}

pub fn count<P: Ports>(session: In<Session>, out: Out<usize>) -> Result {
    out.set(P::of(session.get()?).len())
}

pub fn name<P: Ports>(
    session: In<Session>,
    index: usize,
    allocator: In<Allocator>,
    out: Out<*mut c_char>,
) -> Result {
    out.set(allocator.get()?.hand_over_text(&P::at(session.get()?, index)?.name)?)
}

pub fn type_info<P: Ports>(session: In<Session>, index: usize, out: New<TypeInfo>) -> Result {
    out.create(TypeInfo::from(&P::at(session.get()?, index)?.ty))
}

pub fn memory_infos<P: Ports>(
    session: In<Session>,
    infos: Buffer<&'static MemoryInfo>,
    room: Length,
) -> Result {
    infos.fill(room, &vec![&memory_info::CPU; P::of(session.get()?).len()])
}

/// The name of no file, as ONNX Runtime gives it for a session that is not profiled.
pub fn end_profiling(_session: Ignored, allocator: In<Allocator>, out: Out<*mut c_char>) -> Result {
    out.set(allocator.get()?.hand_over_text("")?)
}

pub fn profiling_start(_session: Ignored, out: Out<u64>) -> Result {
    out.set(0)
}
