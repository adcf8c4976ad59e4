//! `OrtModelMetadata`.

use std::ffi::c_char;
use std::ptr::null_mut;

use tenon_drop_in::Metadata;

use crate::abi::{In, New, Out, Result, Text};
use crate::allocator::Allocator;
use crate::session::Session;

type OutText = Out<*mut c_char>;

pub fn of_session(session: In<Session>, out: New<Metadata>) -> Result {
    out.create(session.get()?.0.outline().metadata.clone())
}

pub fn producer(metadata: In<Metadata>, allocator: In<Allocator>, out: OutText) -> Result {
    out.set(allocator.get()?.hand_over_text(&metadata.get()?.producer)?)
}

pub fn domain(metadata: In<Metadata>, allocator: In<Allocator>, out: OutText) -> Result {
    out.set(allocator.get()?.hand_over_text(&metadata.get()?.domain)?)
}

pub fn description(metadata: In<Metadata>, allocator: In<Allocator>, out: OutText) -> Result {
    out.set(allocator.get()?.hand_over_text(&metadata.get()?.description)?)
}

pub fn graph_name(metadata: In<Metadata>, allocator: In<Allocator>, out: OutText) -> Result {
    out.set(allocator.get()?.hand_over_text(&metadata.get()?.graph_name)?)
}

pub fn graph_description(metadata: In<Metadata>, allocator: In<Allocator>, out: OutText) -> Result {
    out.set(allocator.get()?.hand_over_text(&metadata.get()?.graph_description)?)
}

pub fn version(metadata: In<Metadata>, out: Out<i64>) -> Result {
    out.set(metadata.get()?.version)
}

/// Null if the key is unknown.
pub fn property(
    metadata: In<Metadata>,
    allocator: In<Allocator>,
    key: Text,
    out: OutText,
) -> Result {
    match metadata.get()?.properties.get(key.get()?) {
        Some(value) => out.set(allocator.get()?.hand_over_text(value)?),
        None => out.set(null_mut()),
    }
}

pub fn property_keys(
    metadata: In<Metadata>,
    allocator: In<Allocator>,
    keys: Out<*mut *mut c_char>,
    count: Out<i64>,
) -> Result {
    let allocator = allocator.get()?;
    let properties = &metadata.get()?.properties;
    count.set(properties.len() as i64)?;
    let texts = properties.keys().map(|key| allocator.hand_over_text(key));
    keys.set(allocator.hand_over(texts.collect::<Result<_>>()?)?)
}
