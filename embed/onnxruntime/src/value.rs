//! `OrtValue`: a tensor, a sequence, a map, or an optional that is absent.

use std::ffi::c_int;
use std::sync::Arc;

use tenon::ElementType;
use tenon_drop_in::{Error, TensorType, ValueType};

use crate::abi::{Array, In, Length, New, Out, Result};
use crate::environment::Ignored;
use crate::tensor::Tensor;
use crate::type_info::{MAP, SEQUENCE, TypeInfo};

/// Clones share their tensors, as a binding does with the values that it is given.
#[derive(Clone)]
pub enum Value {
    Tensor(Arc<Tensor>),
    /// The items, and the type that they have or would have.
    Sequence(Arc<[Self]>, ValueType),
    /// A vector of keys in order, and one of their values.
    Map(Arc<Tensor>, Arc<Tensor>),
    /// The type that it would have.
    Absent(ValueType),
}

impl Value {
    pub fn tensor(&self) -> Result<&Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            Self::Absent(_) => Err(Error::invalid_argument("the value is an absent optional")),
            _ => {
                Err(Error::invalid_argument(format!("the value is a {}, not a tensor", self.ty())))
            }
        }
    }

    fn ty(&self) -> ValueType {
        match self {
            Self::Tensor(tensor) => tensor.ty(),
            Self::Sequence(_, item) => ValueType::Sequence(item.clone().into()),
            Self::Map(keys, values) => {
                ValueType::Map(keys.element, unranked(values.element).into())
            }
            Self::Absent(ty) => ty.clone(),
        }
    }

    /// The type of a sequence's items, if this is one of them.
    fn item_type(&self) -> ValueType {
        match self {
            Self::Tensor(tensor) => unranked(tensor.element),
            _ => self.ty(),
        }
    }

    /// A value that shares no memory with this one.
    fn copy(&self) -> Result<Self> {
        let copy = |tensor: &Tensor| Tensor::copy_of(&tensor.view()?).map(Arc::new);
        Ok(match self {
            Self::Tensor(tensor) => Self::Tensor(copy(tensor)?),
            // Their parts are only given out as copies, so nothing can change them.
            Self::Sequence(..) | Self::Map(..) | Self::Absent(_) => self.clone(),
        })
    }
}

pub fn unranked(element: ElementType) -> ValueType {
    ValueType::Tensor(TensorType { element, shape: None })
}

pub fn is_tensor(value: In<Value>, out: Out<c_int>) -> Result {
    let value = value.get()?;
    out.set(matches!(value, Value::Tensor(_) | Value::Absent(ValueType::Tensor(_))).into())
}

pub fn is_sparse(_value: Ignored, out: Out<c_int>) -> Result {
    out.set(0)
}

pub fn is_present(value: In<Value>, out: Out<c_int>) -> Result {
    out.set((!matches!(value.get()?, Value::Absent(_))).into())
}

pub fn kind(value: In<Value>, out: Out<c_int>) -> Result {
    out.set(TypeInfo::from(&value.get()?.ty()).kind())
}

/// Null for an absent optional.
pub fn type_info(value: In<Value>, out: Out<Option<Box<TypeInfo>>>) -> Result {
    out.set(match value.get()? {
        Value::Absent(_) => None,
        value => Some(TypeInfo::from(&value.ty()).into()),
    })
}

/// A map has two parts: its keys, and its values.
pub fn part_count(value: In<Value>, out: Out<usize>) -> Result {
    match value.get()? {
        Value::Sequence(items, _) => out.set(items.len()),
        Value::Map(..) => out.set(2),
        other => Err(Error::invalid_argument(format!("a {} has no parts", other.ty()))),
    }
}

pub fn part(value: In<Value>, index: c_int, _allocator: Ignored, out: New<Value>) -> Result {
    let value = value.get()?;
    let part = match (value, usize::try_from(index)) {
        (Value::Sequence(items, _), Ok(index)) => items.get(index).cloned(),
        (Value::Map(keys, _), Ok(0)) => Some(Value::Tensor(keys.clone())),
        (Value::Map(_, values), Ok(1)) => Some(Value::Tensor(values.clone())),
        _ => None,
    };
    let missing = || Error::invalid_argument(format!("the {} has no part {index}", value.ty()));
    out.create(part.ok_or_else(missing)?.copy()?)
}

/// A sequence or a map, of copies of `parts`.
pub fn create(parts: Array<In<Value>>, count: Length, kind: c_int, out: New<Value>) -> Result {
    let parts = parts.get(count)?.iter().map(In::get).collect::<Result<Vec<_>>>()?;
    out.create(match (kind, parts.as_slice()) {
        (SEQUENCE, [first, ..]) => {
            if !matches!(first, Value::Tensor(_) | Value::Map(..)) {
                return Err(Error::invalid_argument("a sequence holds only tensors or maps"));
            }
            let item_type = first.item_type();
            if parts.iter().any(|part| part.item_type() != item_type) {
                return Err(Error::invalid_argument("the items of a sequence differ in type"));
            }
            let items = parts.iter().map(|part| part.copy());
            Value::Sequence(items.collect::<Result<_>>()?, item_type)
        }
        (MAP, [keys, values]) => map(&keys.tensor()?.view()?, &values.tensor()?.view()?)?,
        _ => {
            let message = "a value is made of one or more items, or of keys and values";
            return Err(Error::invalid_argument(message));
        }
    })
}

/// Puts the keys in order. Of equal ones, the first counts.
fn map(keys: &tenon::Tensor, values: &tenon::Tensor) -> Result<Value> {
    if keys.len() != values.len() {
        let message = format!("the keys of a map are {keys:?}, but its values {values:?}");
        return Err(Error::invalid_argument(message));
    }
    let order = match keys.element_type() {
        ElementType::Str => first_positions(keys.strings()?),
        _ => first_positions(keys.as_slice::<i64>()?.iter()),
    };
    Ok(Value::Map(gather(keys, &order)?.into(), gather(values, &order)?.into()))
}

fn first_positions<K: Ord>(keys: impl Iterator<Item = K>) -> Vec<usize> {
    let mut positions = std::collections::BTreeMap::new();
    for (position, key) in keys.enumerate() {
        positions.entry(key).or_insert(position);
    }
    positions.into_values().collect()
}

fn gather(tensor: &tenon::Tensor, positions: &[usize]) -> Result<Tensor> {
    let shape = [positions.len()];
    let element = tensor.element_type();
    if element == ElementType::Str {
        let strings = positions.iter().map(|&position| tensor.string(position));
        return Tensor::copy_of(&tenon::Tensor::from_strings(&shape, strings)?);
    }
    let at = |&position: &usize| &tensor.bytes()[position * element.size()..][..element.size()];
    let bytes: Vec<_> = positions.iter().flat_map(at).copied().collect();
    Tensor::copy_of(&tenon::Tensor::from_bytes(element, &shape, &bytes)?)
}
