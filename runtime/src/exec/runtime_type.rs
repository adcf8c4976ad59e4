//! Types as the runtime knows them. They say how a value is passed to compiled code, and what must
//! be checked first.

use std::fmt;

use serde::{Deserialize, Serialize};
use tenon_element::ElementType;

use super::object::{Contents, Object};
use super::shape::{fits, show};
use super::view::View;
use super::{Result, fail};

/// What a value must be. A tensor of known rank is passed as a scalar or a buffer, and all else as
/// an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RuntimeType {
    Any,
    /// A negative extent stands for any; `None` for any rank.
    Tensor(ElementType, Option<Box<[i64]>>),
    /// The element type, and the partial shape of each written item.
    List(Option<ElementType>, Option<Box<[i64]>>),
    Optional(Box<RuntimeType>),
}

impl RuntimeType {
    /// Whether such a value is passed as a scalar or a buffer.
    #[inline]
    pub(super) fn is_ranked(&self) -> bool {
        matches!(self, Self::Tensor(_, Some(_)))
    }

    /// Whether a function is given a reference to such an argument, rather than borrowing it.
    pub(super) fn is_given_to_callee(&self) -> bool {
        matches!(self, Self::List(..) | Self::Optional(_))
    }

    /// Whether this is a scalar's type and the tensor can stand for one, as any of one element can.
    #[inline]
    pub(super) fn accepts_as_scalar(&self, view: &View) -> bool {
        let Self::Tensor(element, Some(shape)) = self else {
            return false;
        };
        shape.is_empty() && *element == view.element() && view.count() == 1
    }

    #[inline]
    pub(super) fn check_tensor(&self, view: &View) -> Result<()> {
        if !self.accepts_tensor(view) {
            fail!("expected {self}, but got a tensor of {view}");
        }
        Ok(())
    }

    pub(super) fn check_object(&self, object: &Object) -> Result<()> {
        match object.contents() {
            Contents::Tensor(view) => self.check_tensor(view),
            Contents::List(_) | Contents::Optional(_) if self.accepts(object) => Ok(()),
            Contents::List(_) if matches!(self, Self::List(..)) => {
                fail!("expected {self}, but got a list of other items")
            }
            Contents::List(_) => fail!("expected {self}, but got a list"),
            Contents::Optional(_) => fail!("expected {self}, but got an optional"),
        }
    }

    #[inline]
    fn accepts_tensor(&self, view: &View) -> bool {
        match self {
            Self::Any => true,
            Self::Tensor(element, shape) => {
                *element == view.element()
                    && shape.as_ref().is_none_or(|shape| fits(view.shape(), shape))
            }
            Self::List(..) | Self::Optional(_) => false,
        }
    }

    fn accepts(&self, object: &Object) -> bool {
        match (self, object.contents()) {
            (Self::Any, _) => true,
            (_, Contents::Tensor(view)) => self.accepts_tensor(view),
            (Self::List(element, shape), Contents::List(list)) => {
                list.holds_only(*element, shape.as_deref())
            }
            (Self::Optional(inner_type), Contents::Optional(inner)) => {
                inner.is_none_or(|inner| inner_type.accepts(inner))
            }
            (_, Contents::List(_) | Contents::Optional(_)) => false,
        }
    }
}

impl fmt::Display for RuntimeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |shape: &Option<Box<[i64]>>| shape.as_deref().map_or_else(String::new, show);
        match self {
            Self::Any => f.write_str("any value"),
            Self::Tensor(element, shape) => {
                write!(f, "a tensor of {}{}", element.numpy_name(), shown(shape))
            }
            Self::List(Some(element), shape) => {
                write!(f, "a list of {}{}", element.numpy_name(), shown(shape))
            }
            Self::List(None, _) => f.write_str("a list"),
            Self::Optional(inner) => write!(f, "an optional that holds {inner}"),
        }
    }
}
