//! The elements of a tensor of strings, which C reads and writes through calls.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tenon_drop_in::{Code, Error};

use crate::abi::{Array, Buffer, In, Length, Out, Result, Text};
use crate::value::Value;

type Items = Vec<Vec<u8>>;

pub struct Strings(Mutex<Items>);

impl Strings {
    pub fn empty(count: usize) -> Result<Self> {
        filled(count, Vec::new()).map(|items| Self(items.into()))
    }

    pub fn of(tensor: &tenon::Tensor) -> Result<Self> {
        Ok(Self(Mutex::new(tensor.strings()?.map(Vec::from).collect())))
    }

    pub fn lock(&self) -> MutexGuard<'_, Items> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// As `vec![item; count]`, but a count that is too large is an error.
fn filled<T: Clone>(count: usize, item: T) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|cause| Error::new(Code::Fail, cause.to_string()))?;
    items.resize(count, item);
    Ok(items)
}

fn items(value: &In<Value>) -> Result<MutexGuard<'_, Items>> {
    Ok(value.get()?.tensor()?.strings()?.lock())
}

fn item(items: &mut Items, index: usize) -> Result<&mut Vec<u8>> {
    let count = items.len();
    let outside = || Error::invalid_argument(format!("there is no string {index}, of {count}"));
    items.get_mut(index).ok_or_else(outside)
}

fn require_count(items: &Items, count: Length) -> Result {
    if items.len() != count.get() {
        let message = format!("the tensor has {} strings, not {}", items.len(), count.get());
        return Err(Error::invalid_argument(message));
    }
    Ok(())
}

pub fn fill(value: In<Value>, texts: Array<Text>, count: Length) -> Result {
    let mut items = items(&value)?;
    require_count(&items, count)?;
    let texts = texts.get(count)?.iter().map(|text| Ok(text.c_str()?.to_bytes().to_vec()));
    *items = texts.collect::<Result<_>>()?;
    Ok(())
}

pub fn fill_one(value: In<Value>, text: Text, index: usize) -> Result {
    *item(&mut *items(&value)?, index)? = text.c_str()?.to_bytes().to_vec();
    Ok(())
}

/// Gives a string a new length, and lends its bytes for the caller to write.
pub fn resize_one(value: In<Value>, index: usize, length: usize, out: Out<*mut u8>) -> Result {
    let mut items = items(&value)?;
    let item = item(&mut items, index)?;
    // Spare room, for a caller that writes a zero byte at the end, as a `std::string` allows.
    *item = filled(length.saturating_add(1), 0)?;
    item.pop();
    out.set(item.as_mut_ptr())
}

pub fn total_length(value: In<Value>, out: Out<usize>) -> Result {
    out.set(items(&value)?.iter().map(Vec::len).sum())
}

pub fn length_of_one(value: In<Value>, index: usize, out: Out<usize>) -> Result {
    out.set(item(&mut *items(&value)?, index)?.len())
}

pub fn read(
    value: In<Value>,
    bytes: Buffer<u8>,
    room: Length,
    offsets: Buffer<usize>,
    count: Length,
) -> Result {
    let items = items(&value)?;
    require_count(&items, count)?;
    let mut joined = Vec::new();
    let mut starts = Vec::new();
    for item in items.iter() {
        starts.push(joined.len());
        joined.extend_from_slice(item);
    }
    bytes.fill(room, &joined)?;
    offsets.fill(count, &starts)
}

pub fn read_one(value: In<Value>, room: Length, index: usize, bytes: Buffer<u8>) -> Result {
    bytes.fill(room, item(&mut *items(&value)?, index)?)
}
