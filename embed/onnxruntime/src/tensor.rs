//! The values that are tensors: their making, their shapes, and the memory of their numbers.

use std::ffi::c_int;
use std::sync::Arc;

use tenon::ElementType;
use tenon_drop_in::{Error, Extent, TensorType, ValueType, element_name};
use tenon_onnx_format::element;
use tenon_runtime::host::byte_size;

use crate::abi::{Array, Buffer, In, Length, New, Out, Result};
use crate::environment::Ignored;
use crate::memory_info::{self, MemoryInfo};
use crate::storage::Storage;
use crate::strings::Strings;
use crate::type_info::{TensorInfo, TypeInfo};
use crate::value::Value;

pub struct Tensor {
    pub element: ElementType,
    /// Each extent fits an `i64`, so C reads them as that.
    pub shape: Vec<usize>,
    elements: Elements,
}

enum Elements {
    Numbers(Storage),
    Strings(Strings),
}

/// ONNX Runtime packs several of the narrowest elements into a byte, and Tenon does not.
fn refuse_packed(element: ElementType) -> Result {
    if element.bits() < 8 && element != ElementType::Bool {
        let name = element_name(element);
        return Err(Error::unsupported(format_args!("inputs and outputs of {name} in C")));
    }
    Ok(())
}

/// The element type and shape that C asks for, and the bytes that they take.
fn layout(code: c_int, shape: &[i64]) -> Result<(ElementType, Vec<usize>, usize)> {
    let element = element::from_code(code.into())
        .map_err(|name| Error::unsupported(format_args!("the element type {name}")))?;
    refuse_packed(element)?;
    let invalid = || Error::invalid_argument(format!("a tensor cannot have the shape {shape:?}"));
    let extents = shape.iter().map(|&extent| usize::try_from(extent).map_err(|_| invalid()));
    let extents = extents.collect::<Result<Vec<_>>>()?;
    let size = byte_size(element, &extents).ok_or_else(invalid)?;
    Ok((element, extents, size))
}

impl Tensor {
    /// A tensor with memory of its own.
    pub fn copy_of(tensor: &tenon::Tensor) -> Result<Self> {
        Self::adopting(match tensor.element_type() {
            // Strings are copied in any case.
            ElementType::Str => {
                return Ok(Self::new(tensor, Elements::Strings(Strings::of(tensor)?)));
            }
            _ => tensor.view().into_owned(),
        })
    }

    /// A tensor on the memory of one of numbers, which nothing else may use.
    pub fn adopting(tensor: tenon::Tensor<'static>) -> Result<Self> {
        refuse_packed(tensor.element_type())?;
        Ok(Self::new(&tensor, Elements::Numbers(Storage::adopted(tensor.clone()))))
    }

    fn new(like: &tenon::Tensor, elements: Elements) -> Self {
        Self { element: like.element_type(), shape: like.shape().to_vec(), elements }
    }

    /// As an input of a run. Numbers are borrowed.
    pub fn view(&self) -> Result<tenon::Tensor<'_>> {
        Ok(match &self.elements {
            Elements::Numbers(storage) => {
                tenon::Tensor::from_bytes(self.element, &self.shape, storage.bytes())?
            }
            Elements::Strings(strings) => {
                tenon::Tensor::from_strings(&self.shape, &*strings.lock())?
            }
        })
    }

    pub fn ty(&self) -> ValueType {
        let shape = self.shape.iter().map(|&size| Extent::of_size(Some(size))).collect();
        ValueType::Tensor(TensorType { element: self.element, shape: Some(shape) })
    }

    pub fn describe(&self) -> String {
        format!("{}{:?}", self.element.numpy_name(), self.shape)
    }

    /// Copies the elements of a tensor of the same element type and shape.
    pub fn overwrite(&self, source: &Self) {
        match (&self.elements, &source.elements) {
            (Elements::Numbers(target), Elements::Numbers(source)) => target.overwrite(source),
            (Elements::Strings(target), Elements::Strings(source)) => {
                let strings = source.lock().clone();
                *target.lock() = strings;
            }
            _ => unreachable!("the element types are equal"),
        }
    }

    pub fn strings(&self) -> Result<&Strings> {
        match &self.elements {
            Elements::Strings(strings) => Ok(strings),
            Elements::Numbers(_) => {
                Err(Error::invalid_argument(format!("{} holds no strings", self.describe())))
            }
        }
    }

    fn numbers(&self) -> Result<&Storage> {
        match &self.elements {
            Elements::Numbers(storage) => Ok(storage),
            // ONNX Runtime gives out the `std::string`s of its own C++ library.
            Elements::Strings(_) => Err(Error::unsupported("raw access to a tensor of strings")),
        }
    }
}

/// The memory is Tenon's own, whichever allocator is named.
pub fn create(
    _allocator: Ignored,
    shape: Array<i64>,
    rank: Length,
    code: c_int,
    out: New<Value>,
) -> Result {
    let (element, shape, size) = layout(code, shape.get(rank)?)?;
    let elements = match element {
        ElementType::Str => Elements::Strings(Strings::empty(size / element.size())?),
        _ => Elements::Numbers(Storage::zeroed(size)?),
    };
    out.create(Value::Tensor(Arc::new(Tensor { element, shape, elements })))
}

pub fn create_on(
    _info: Ignored,
    memory: Buffer<u8>,
    room: Length,
    shape: Array<i64>,
    rank: Length,
    code: c_int,
    out: New<Value>,
) -> Result {
    let (element, shape, size) = layout(code, shape.get(rank)?)?;
    if element == ElementType::Str {
        return Err(Error::invalid_argument("a tensor of strings cannot use the caller's memory"));
    }
    let elements = Elements::Numbers(Storage::borrowed(memory, room, size)?);
    out.create(Value::Tensor(Arc::new(Tensor { element, shape, elements })))
}

pub fn data(value: In<Value>, out: Out<*mut u8>) -> Result {
    out.set(value.get()?.tensor()?.numbers()?.start())
}

pub fn size(value: In<Value>, out: Out<usize>) -> Result {
    out.set(value.get()?.tensor()?.numbers()?.bytes().len())
}

pub fn at(value: In<Value>, indices: Array<i64>, count: Length, out: Out<*mut u8>) -> Result {
    let tensor = value.get()?.tensor()?;
    let indices = indices.get(count)?;
    let outside =
        || Error::invalid_argument(format!("{} has no element {indices:?}", tensor.describe()));
    if indices.len() != tensor.shape.len() {
        return Err(outside());
    }
    let mut offset = 0;
    for (&index, &extent) in indices.iter().zip(&tensor.shape) {
        let index = usize::try_from(index).ok().filter(|&index| index < extent);
        offset = offset * extent + index.ok_or_else(outside)?;
    }
    out.set(tensor.numbers()?.start().wrapping_add(offset * tensor.element.size()))
}

pub fn info(value: In<Value>, out: New<TensorInfo>) -> Result {
    let TypeInfo::Tensor(info) = TypeInfo::from(&value.get()?.tensor()?.ty()) else {
        unreachable!("it is the type of a tensor");
    };
    out.create(info)
}

pub fn lend_type(
    value: In<Value>,
    element: Out<c_int>,
    shape: Out<*const usize>,
    rank: Out<usize>,
) -> Result {
    const { assert!(size_of::<usize>() == size_of::<i64>()) };
    let tensor = value.get()?.tensor()?;
    element.set(element::code(tensor.element))?;
    shape.set(if tensor.shape.is_empty() { std::ptr::null() } else { tensor.shape.as_ptr() })?;
    rank.set(tensor.shape.len())
}

pub fn memory_info(value: In<Value>, out: Out<&'static MemoryInfo>) -> Result {
    value.get()?.tensor()?;
    out.set(&memory_info::CPU)
}
