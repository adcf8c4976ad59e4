//! `OrtMemoryInfo`. There is only the CPU's memory, so one only keeps what it was made with.

use std::ffi::{CStr, c_char, c_int};

use tenon_drop_in::Error;

use crate::abi::{In, New, Out, Result, Text};

const NAME: &CStr = c"Cpu";
/// The CPU, among the types of device.
const DEVICE_TYPE: c_int = 0;

#[derive(PartialEq)]
pub struct MemoryInfo {
    allocator_type: c_int,
    id: c_int,
    memory_type: c_int,
}

/// That of the default allocator, and of every tensor.
pub static CPU: MemoryInfo = MemoryInfo { allocator_type: 0, id: 0, memory_type: 0 };

fn other_device(name: &Text) -> Result {
    Err(Error::unsupported(format_args!("memory on the device {:?}", name.c_str()?)))
}

pub fn create(
    name: Text,
    allocator_type: c_int,
    id: c_int,
    memory_type: c_int,
    out: New<MemoryInfo>,
) -> Result {
    if name.c_str()? != NAME {
        return other_device(&name);
    }
    out.create(MemoryInfo { allocator_type, id, memory_type })
}

#[expect(clippy::too_many_arguments, reason = "they are the API's")]
pub fn create_v2(
    name: Text,
    device_type: c_int,
    _vendor: u32,
    id: i32,
    _device_memory_type: c_int,
    _alignment: usize,
    allocator_type: c_int,
    out: New<MemoryInfo>,
) -> Result {
    if device_type != DEVICE_TYPE {
        return other_device(&name);
    }
    out.create(MemoryInfo { allocator_type, id, ..CPU })
}

pub fn create_for_cpu(allocator_type: c_int, memory_type: c_int, out: New<MemoryInfo>) -> Result {
    out.create(MemoryInfo { allocator_type, memory_type, ..CPU })
}

pub fn compare(one: In<MemoryInfo>, other: In<MemoryInfo>, out: Out<c_int>) -> Result {
    out.set(if one.get()? == other.get()? { 0 } else { -1 })
}

pub fn name(_info: In<MemoryInfo>, out: Out<*const c_char>) -> Result {
    out.set(NAME.as_ptr())
}

pub fn id(info: In<MemoryInfo>, out: Out<c_int>) -> Result {
    out.set(info.get()?.id)
}

pub fn memory_type(info: In<MemoryInfo>, out: Out<c_int>) -> Result {
    out.set(info.get()?.memory_type)
}

pub fn allocator_type(info: In<MemoryInfo>, out: Out<c_int>) -> Result {
    out.set(info.get()?.allocator_type)
}

pub fn device_type(_info: In<MemoryInfo>, out: Out<c_int>) {
    _ = out.set(DEVICE_TYPE);
}
