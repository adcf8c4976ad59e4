//! `OrtTypeInfo`, and the descriptions of tensors, sequences, maps and optionals inside it.
//!
//! That of a sequence or an optional is the `TypeInfo` of its content.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null;

use tenon::ElementType;
use tenon_drop_in::{Error, Extent, ValueType};
use tenon_onnx_format::element;

use crate::abi::{Array, Buffer, In, InOut, Length, New, Out, Result, Text, c_string};
use crate::entry::Plain;

// The header's `ONNXType`.
const UNKNOWN: c_int = 0;
const TENSOR: c_int = 1;
pub const SEQUENCE: c_int = 2;
pub const MAP: c_int = 3;
const OPTIONAL: c_int = 6;

/// The size of an extent that is not known.
const OPEN: i64 = -1;

#[derive(Clone)]
pub enum TypeInfo {
    Unknown,
    Tensor(TensorInfo),
    Sequence(Box<Self>),
    Map(MapInfo),
    Optional(Box<Self>),
}

#[derive(Clone, Default)]
pub struct TensorInfo {
    element: c_int,
    has_shape: bool,
    sizes: Vec<i64>,
    /// As many as there are sizes.
    names: Vec<CString>,
}

#[derive(Clone)]
pub struct MapInfo {
    key: c_int,
    value: Box<TypeInfo>,
}

impl From<&ValueType> for TypeInfo {
    fn from(ty: &ValueType) -> Self {
        let inner = |ty: &ValueType| Box::new(Self::from(ty));
        match ty {
            ValueType::Unknown => Self::Unknown,
            ValueType::Tensor(tensor) => {
                Self::Tensor(TensorInfo::new(tensor.element, tensor.shape.as_deref()))
            }
            ValueType::Sequence(item) => Self::Sequence(inner(item)),
            ValueType::Map(key, value) => {
                Self::Map(MapInfo { key: element::code(*key), value: inner(value) })
            }
            ValueType::Optional(content) => Self::Optional(inner(content)),
        }
    }
}

impl TypeInfo {
    pub fn kind(&self) -> c_int {
        match self {
            Self::Unknown => UNKNOWN,
            Self::Tensor(_) => TENSOR,
            Self::Sequence(_) => SEQUENCE,
            Self::Map(_) => MAP,
            Self::Optional(_) => OPTIONAL,
        }
    }
}

impl TensorInfo {
    fn new(element: ElementType, shape: Option<&[Extent]>) -> Self {
        let extents = || shape.into_iter().flatten();
        Self {
            element: element::code(element),
            has_shape: shape.is_some(),
            sizes: extents().map(|extent| extent.size.map_or(OPEN, |size| size as i64)).collect(),
            names: extents().map(|extent| c_string(&extent.name)).collect(),
        }
    }
}

pub fn kind(info: In<TypeInfo>, out: Out<c_int>) -> Result {
    out.set(info.get()?.kind())
}

// Each cast lends a part of the object, or gives null for another kind.

pub fn as_tensor(info: In<TypeInfo>, out: Out<*const TensorInfo>) -> Result {
    out.set(if let TypeInfo::Tensor(tensor) = info.get()? { tensor } else { null() })
}

pub fn as_sequence(info: In<TypeInfo>, out: Out<*const TypeInfo>) -> Result {
    out.set(if let TypeInfo::Sequence(item) = info.get()? { &**item } else { null() })
}

pub fn as_map(info: In<TypeInfo>, out: Out<*const MapInfo>) -> Result {
    out.set(if let TypeInfo::Map(map) = info.get()? { map } else { null() })
}

pub fn as_optional(info: In<TypeInfo>, out: Out<*const TypeInfo>) -> Result {
    out.set(if let TypeInfo::Optional(content) = info.get()? { &**content } else { null() })
}

pub fn content(info: In<TypeInfo>, out: New<TypeInfo>) -> Result {
    out.create(info.get()?.clone())
}

pub fn map_key(info: In<MapInfo>, out: Out<c_int>) -> Result {
    out.set(info.get()?.key)
}

pub fn map_value(info: In<MapInfo>, out: New<TypeInfo>) -> Result {
    out.set(info.get()?.value.clone())
}

pub fn create_tensor_info(out: New<TensorInfo>) -> Result {
    out.create(TensorInfo::default())
}

pub fn element(info: In<TensorInfo>, out: Out<c_int>) -> Result {
    out.set(info.get()?.element)
}

pub fn set_element(mut info: InOut<TensorInfo>, element: c_int) -> Result {
    info.get()?.element = element;
    Ok(())
}

pub fn has_shape(info: In<TensorInfo>) -> Plain<bool> {
    Plain(info.optional().is_some_and(|info| info.has_shape))
}

pub fn rank(info: In<TensorInfo>, out: Out<usize>) -> Result {
    out.set(info.get()?.sizes.len())
}

/// Writes as many as fit.
pub fn sizes(info: In<TensorInfo>, buffer: Buffer<i64>, room: Length) -> Result {
    let sizes = &info.get()?.sizes;
    buffer.fill(room, &sizes[..sizes.len().min(room.get())])
}

pub fn set_sizes(mut info: InOut<TensorInfo>, sizes: Array<i64>, rank: Length) -> Result {
    let info = info.get()?;
    info.sizes = sizes.get(rank)?.to_vec();
    info.names.resize(rank.get(), CString::default());
    info.has_shape = true;
    Ok(())
}

/// Writes as many as fit.
pub fn names(info: In<TensorInfo>, buffer: Buffer<*const c_char>, room: Length) -> Result {
    let names = info.get()?.names.iter().take(room.get());
    buffer.fill(room, &names.map(|name| name.as_ptr()).collect::<Vec<_>>())
}

pub fn set_names(mut info: InOut<TensorInfo>, names: Array<Text>, count: Length) -> Result {
    let info = info.get()?;
    let names = names.get(count)?.iter().map(|name| name.c_str().map(CString::from));
    info.names = names.collect::<Result<_>>()?;
    let rank = info.sizes.len().max(count.get());
    info.sizes.resize(rank, OPEN);
    info.names.resize(rank, CString::default());
    info.has_shape = true;
    Ok(())
}

/// It is -1 if an extent is open.
pub fn element_count(info: In<TensorInfo>, out: Out<i64>) -> Result {
    let sizes = &info.get()?.sizes;
    if sizes.iter().any(|&size| size < 0) {
        return out.set(OPEN);
    }
    let count = sizes.iter().try_fold(1i64, |count, &size| count.checked_mul(size));
    let overflow = || Error::invalid_argument(format!("the shape {sizes:?} has too many elements"));
    out.set(count.ok_or_else(overflow)?)
}
