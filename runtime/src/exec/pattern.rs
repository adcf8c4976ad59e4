//! Types as the runtime knows them, and how a value that must have one is handed to compiled code.

use std::fmt;

use tenon_element::ElementType;

use super::context::Context;
use super::heap::Block;
use super::object::Object;
use super::view::{View, fits, show};
use super::{Result, fail};
use crate::host::RunError;

/// What a value must be. A tensor of known rank is passed as a scalar or a buffer, and all else as
/// an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RuntimeType {
    Any,
    /// A negative extent stands for any; `None` for any rank.
    Tensor(ElementType, Option<Box<[i64]>>),
    /// The element type, and the partial shape of each written item.
    List(Option<ElementType>, Option<Box<[i64]>>),
    Optional(Box<RuntimeType>),
}

impl RuntimeType {
    /// Whether a function is given a reference to such an argument, rather than borrowing it.
    pub(super) fn is_given_to_callee(&self) -> bool {
        matches!(self, Self::List(..) | Self::Optional(_))
    }

    fn accepts_tensor(&self, view: &View) -> bool {
        match self {
            Self::Any => true,
            Self::Tensor(element, shape) => {
                *element == view.element
                    && shape.as_ref().is_none_or(|shape| fits(view.shape(), shape))
            }
            Self::List(..) | Self::Optional(_) => false,
        }
    }

    fn accepts(&self, block: Block) -> bool {
        match (self, block.object()) {
            (Self::Any, _) => true,
            (_, Object::Tensor(view)) => self.accepts_tensor(view),
            (Self::List(element, shape), Object::List(list)) => {
                list.holds_only(*element, shape.as_deref())
            }
            (Self::Optional(pattern), Object::Optional(inner)) => {
                inner.is_none_or(|inner| pattern.accepts(inner))
            }
            _ => false,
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

impl Context {
    /// Starts the words of `count` values, one for each pattern.
    #[inline]
    pub(super) fn begin_words(&mut self, count: usize, patterns: &[RuntimeType]) -> Result<()> {
        if count != patterns.len() {
            return Err(RunError::internal(format_args!(
                "expected {} values, but got {count}",
                patterns.len()
            )));
        }
        self.words.clear();
        Ok(())
    }

    /// Appends the words of a tensor, which hold a reference of their own.
    #[inline]
    pub(super) fn push_tensor(&mut self, view: &View, pattern: &RuntimeType) -> Result<()> {
        match pattern {
            RuntimeType::Tensor(element, Some(shape))
                if shape.is_empty() && *element == view.element && view.count() == 1 =>
            {
                self.words.push(bits_of(view.elements()));
            }
            _ if !pattern.accepts_tensor(view) => {
                fail!("expected {pattern}, but got a tensor of {view}")
            }
            RuntimeType::Tensor(_, Some(_)) => {
                let owner = view.retained().owner.map_or(0, Block::address);
                self.words.extend([view.data.expose_provenance() as u64, owner as u64]);
                view.shape().iter().for_each(|&extent| self.words.push(extent as u64));
            }
            _ => self.words.push(self.heap.box_tensor(view)?.address() as u64),
        }
        Ok(())
    }

    /// Appends the words of an object, which hold a reference of their own.
    pub(super) fn push_object(&mut self, block: Block, pattern: &RuntimeType) -> Result<()> {
        match (block.object(), pattern) {
            (Object::Tensor(view), RuntimeType::Tensor(_, Some(_))) => {
                return self.push_tensor(view, pattern);
            }
            _ if pattern.accepts(block) => self.words.push(block.retain().address() as u64),
            (Object::Tensor(view), _) => fail!("expected {pattern}, but got a tensor of {view}"),
            (Object::List(_), RuntimeType::List(..)) => {
                fail!("expected {pattern}, but got a list of other items")
            }
            (Object::List(_), _) => fail!("expected {pattern}, but got a list"),
            _ => fail!("expected {pattern}, but got an optional"),
        }
        Ok(())
    }
}

/// The bits of one element, without the call that copying a variable length would take.
#[inline]
fn bits_of(element: &[u8]) -> u64 {
    match *element {
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}
