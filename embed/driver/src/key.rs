//! What a compilation may assume about its arguments: as a key that is cheap to build on every
//! call, and as types.
//!
//! Arguments with equal keys give equal assumptions.

use smallvec::SmallVec;
use tenon_ir::{Dense, Dim, DispatchKey, ElementType, ListType, TensorType, Type};
use tenon_passes::{Feedback, Known};
use tenon_runtime::host::{List, Tensor, Value};

use crate::error::Error;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Key(SmallVec<[u64; 24]>);

/// In place of an element type, a rank or an extent.
const UNKNOWN: u64 = u64::MAX;
/// In place of the rank of a list's items.
const NO_ITEMS: u64 = u64::MAX - 1;

/// Opens each argument's part of a key. What follows a tag says how long it is.
enum Tag {
    Default,
    Declared,
    Tensor,
    List,
    Nested,
    Some,
    None,
    Feedback,
}

impl Key {
    /// An input that takes its default.
    pub(crate) fn push_default(&mut self) {
        self.0.push(Tag::Default as u64);
    }

    /// An input of which only its declared type is assumed.
    pub(crate) fn push_declared(&mut self) {
        self.0.push(Tag::Declared as u64);
    }

    pub(crate) fn push_value(&mut self, value: &Value, level: DispatchKey) {
        match value {
            Value::Tensor(tensor) => self.push_tensor(tensor, level),
            Value::List(list) => self.push_list(&list_type(list, level)),
            Value::Optional(Some(inner)) => {
                self.0.push(Tag::Some as u64);
                self.push_value(inner, level.min(DispatchKey::Shape));
            }
            _ => self.0.push(Tag::None as u64),
        }
    }

    /// A tensor of this type. If its shape is static, the key is that of such a tensor's shape.
    pub(crate) fn push_type(&mut self, ty: &TensorType) {
        self.open_tensor(ty.element(), ty.rank().map_or(UNKNOWN, |rank| rank as u64));
        self.push_dims(ty.dims().unwrap_or_default());
    }

    /// State that may become a cache.
    pub(crate) fn push_feedback(&mut self, feedback: &Feedback) {
        self.0.extend([Tag::Feedback as u64, feedback.argument as u64, feedback.result as u64]);
    }

    fn push_list(&mut self, ty: &ListType) {
        if let ListType::Nested(item) = ty {
            self.0.push(Tag::Nested as u64);
            return self.push_list(item);
        }
        let element = ty.element().map_or(UNKNOWN, |element| element as u64);
        let rank = ty.item().map_or(NO_ITEMS, |item| item.rank().map_or(UNKNOWN, |it| it as u64));
        self.0.extend([Tag::List as u64, element, rank]);
        self.push_dims(ty.item().and_then(TensorType::dims).unwrap_or_default());
    }

    fn push_dims(&mut self, dims: &[Dim]) {
        self.0.extend(dims.iter().map(|dim| dim.as_static().map_or(UNKNOWN, |it| it as u64)));
    }

    fn open_tensor(&mut self, element: ElementType, rank: u64) {
        self.0.push(Tag::Tensor as u64 | (element as u64) << 8 | rank << 16);
    }

    fn push_tensor(&mut self, tensor: &Tensor, level: DispatchKey) {
        self.open_tensor(tensor.element_type(), tensor.shape().len() as u64);
        if level >= DispatchKey::Shape {
            self.0.extend(tensor.shape().iter().map(|&extent| extent as u64));
        }
        if level >= DispatchKey::Value {
            let word =
                |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
            self.0.extend(tensor.bytes().chunks(8).map(word));
        }
    }
}

/// What [`Key::push_value`] records of a value, added to the type that is declared for it.
pub(crate) fn known(declared: &Type, value: &Value, level: DispatchKey) -> Result<Known, Error> {
    match value {
        Value::Tensor(tensor) if level == DispatchKey::Value => {
            if tensor.element_type() == ElementType::Str {
                return Err(Error::model(
                    "a string decides the program's structure, but is no constant",
                ));
            }
            let dense =
                Dense::new(tensor.element_type(), &extents(tensor), tensor.view().shared_bytes());
            dense.map(Known::Value).map_err(Error::model)
        }
        _ => Ok(Known::Type(known_type(declared, value, level))),
    }
}

fn known_type(declared: &Type, value: &Value, level: DispatchKey) -> Type {
    match (value, declared) {
        (Value::Tensor(_), Type::Tensor(ty))
            if level == DispatchKey::Rank && ty.rank().is_some() =>
        {
            declared.clone()
        }
        (Value::Tensor(tensor), _) => tensor_type(tensor, level).into(),
        (Value::List(_), Type::List(ty)) if level == DispatchKey::Rank && knows_rank(ty) => {
            declared.clone()
        }
        (Value::List(list), _) => Type::List(list_type(list, level)),
        (Value::Optional(Some(inner)), Type::Optional(ty)) => {
            Type::Optional(known_type(ty, inner, level).into())
        }
        (Value::Optional(Some(inner)), _) => {
            Type::Optional(known_type(&Type::Any, inner, level).into())
        }
        (_, Type::Optional(_)) => declared.clone(),
        _ => Type::Optional(Type::Any.into()),
    }
}

/// Whether the innermost items have a known rank.
fn knows_rank(list: &ListType) -> bool {
    match list {
        ListType::Nested(item) => knows_rank(item),
        _ => list.item().is_some_and(|item| item.rank().is_some()),
    }
}

fn extents(tensor: &Tensor) -> Vec<i64> {
    tensor.shape().iter().map(|&extent| extent as i64).collect()
}

fn tensor_type(tensor: &Tensor, level: DispatchKey) -> TensorType {
    let dim = |&extent: &usize| {
        if level == DispatchKey::Rank { Dim::Dynamic } else { Dim::Static(extent as i64) }
    };
    TensorType::ranked(tensor.element_type(), tensor.shape().iter().map(dim))
}

/// The join of the items or, where there are none, the rank that the list declares for them.
fn list_type(list: &List, level: DispatchKey) -> ListType {
    if let Some(slots) = list.nested() {
        let items = slots.iter().flatten().map(|item| list_type(item, level));
        let joined = items.reduce(|all, item| all.join(&item).expect("they were put in one list"));
        return joined.map_or(ListType::Unwritten(None), |item| ListType::Nested(item.into()));
    }
    let items = list.slots().iter().flatten().map(|item| tensor_type(item, level));
    let joined = items
        .reduce(|all, item| all.join(&item).expect("the items of a list have one element type"));
    let declared = || {
        Some(TensorType::ranked(
            list.element_type()?,
            list.declared()?.iter().map(|_| Dim::Dynamic),
        ))
    };
    joined.or_else(declared).map_or(ListType::Unwritten(list.element_type()), ListType::Of)
}
