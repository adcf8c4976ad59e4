//! What an SSA value holds while a function runs.

use std::rc::Rc;

use tenon_ir::{ListType, TensorType, Type};
use tenon_runtime::host::{Tensor, Value};

use crate::Result;
use crate::list::List;
use crate::meter::Meter;
use crate::views::reshape;

#[derive(Clone)]
pub enum Datum<'a> {
    Tensor(Tensor<'a>),
    List(Rc<List<'a>>),
    Optional(Option<Box<Datum<'a>>>),
}

impl<'a> Datum<'a> {
    pub fn from_value(meter: &Meter, value: Value<'a>) -> Result<Self> {
        Ok(match value {
            Value::Tensor(tensor) => Self::Tensor(tensor),
            Value::List(list) => Self::List(List::from_host(meter, &list)?.into()),
            Value::Optional(None) => Self::Optional(None),
            Value::Optional(Some(inner)) => {
                Self::Optional(Some(Self::from_value(meter, *inner)?.into()))
            }
            other => fail!("the interpreter does not know {other:?}"),
        })
    }

    pub fn to_value(&self) -> Value<'a> {
        match self {
            Self::Tensor(tensor) => Value::Tensor(tensor.clone()),
            Self::List(list) => Value::List(list.to_host()),
            Self::Optional(inner) => {
                Value::Optional(inner.as_ref().map(|inner| inner.to_value().into()))
            }
        }
    }

    pub fn into_tensor(self) -> Result<Tensor<'a>> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            other => fail!("{} is not a tensor", other.describe()),
        }
    }

    /// `core.narrow`
    pub fn narrow(self, to: &Type) -> Result<Self> {
        let narrowed = match self {
            Self::Tensor(x) if to.is_scalar() && x.len() == 1 => Self::Tensor(reshape(&x, &[])?),
            other => other,
        };
        ensure!(narrowed.has_type(to), "expected {to}, but found {}", narrowed.describe());
        Ok(narrowed)
    }

    pub fn has_type(&self, ty: &Type) -> bool {
        match (self, ty) {
            (_, Type::Any) | (Self::Optional(None), Type::Optional(_)) => true,
            (Self::Tensor(tensor), Type::Tensor(ty)) => fits(tensor, ty),
            (Self::List(list), Type::List(ty)) => list_fits(list, ty),
            (Self::Optional(Some(inner)), Type::Optional(ty)) => inner.has_type(ty),
            _ => false,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Tensor(tensor) => format!("{tensor:?}"),
            Self::List(list) => list
                .written()
                .next()
                .map_or("a list".into(), |x| format!("a list that holds {x:?}")),
            Self::Optional(Some(inner)) => format!("an optional of {}", inner.describe()),
            Self::Optional(None) => "an empty optional".to_owned(),
        }
    }
}

impl<'a> From<Tensor<'a>> for Datum<'a> {
    fn from(tensor: Tensor<'a>) -> Self {
        Self::Tensor(tensor)
    }
}

fn fits(tensor: &Tensor, ty: &TensorType) -> bool {
    let shape = tensor.shape();
    tensor.element_type() == ty.element()
        && ty.dims().is_none_or(|dims| {
            let mut pairs = dims.iter().zip(shape);
            dims.len() == shape.len()
                && pairs.all(|(dim, &extent)| dim.as_static().is_none_or(|n| n == extent as i64))
        })
}

fn list_fits(list: &List, ty: &ListType) -> bool {
    if let ListType::Nested(item) = ty {
        return list.element().is_none() && list.written_lists().all(|list| list_fits(list, item));
    }
    list.element().zip(ty.element()).is_none_or(|(held, declared)| held == declared)
        && list.written().all(|item| ty.item().is_some_and(|ty| fits(item, ty)))
}
