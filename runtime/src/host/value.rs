//! The three kinds of value that enter and leave a run.

use std::sync::Arc;

use tenon_element::{ElementType, StringPool};

use super::Tensor;

/// An input or output of a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// A tensor.
    Tensor(Tensor<'a>),
    /// An ONNX sequence or a TensorFlow tensor list.
    List(List<'a>),
    /// A tensor or list that may be absent.
    Optional(Option<Box<Value<'a>>>),
}

impl<'a> Value<'a> {
    /// The tensor, if this is one.
    #[inline]
    pub fn as_tensor(&self) -> Option<&Tensor<'a>> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The list, if this is one.
    pub fn as_list(&self) -> Option<&List<'a>> {
        match self {
            Self::List(list) => Some(list),
            _ => None,
        }
    }

    /// A value that borrows this one's elements.
    #[inline]
    pub fn view(&self) -> Value<'_> {
        match self {
            Self::Tensor(tensor) => Value::Tensor(tensor.view()),
            Self::List(list) => Value::List(list.map(&Tensor::view)),
            Self::Optional(inner) => {
                Value::Optional(inner.as_ref().map(|inner| inner.view().into()))
            }
        }
    }

    /// Visits the pool of each tensor of strings in it.
    #[inline]
    pub(super) fn for_each_pool(&self, visit: &mut impl FnMut(&Arc<StringPool>)) {
        match self {
            Self::Tensor(tensor) => tensor.string_pool().into_iter().for_each(visit),
            Self::List(list) => list.for_each_pool(visit),
            Self::Optional(Some(inner)) => inner.for_each_pool(visit),
            Self::Optional(None) => {}
        }
    }

    /// The same value, with whatever it borrowed copied.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Tensor(tensor) => Value::Tensor(tensor.into_owned()),
            Self::List(list) => Value::List(list.map(&|item| item.clone().into_owned())),
            Self::Optional(inner) => Value::Optional(inner.map(|inner| inner.into_owned().into())),
        }
    }
}

impl<'a> From<Tensor<'a>> for Value<'a> {
    #[inline]
    fn from(tensor: Tensor<'a>) -> Self {
        Self::Tensor(tensor)
    }
}

impl<'a> From<List<'a>> for Value<'a> {
    fn from(list: List<'a>) -> Self {
        Self::List(list)
    }
}

/// A sequence of tensors of one element type. Collect an iterator of tensors to make one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct List<'a> {
    element: Option<ElementType>,
    declared: Option<Box<[i64]>>,
    slots: Vec<Option<Tensor<'a>>>,
    /// In place of `slots`, for a list of lists. Such a list passes only between parts of a model.
    nested: Option<Box<[Option<Self>]>>,
}

impl<'a> List<'a> {
    /// `declared` is a partial shape, in which a negative extent is unknown.
    #[doc(hidden)]
    pub fn from_parts(
        element: Option<ElementType>,
        declared: Option<&[i64]>,
        slots: Vec<Option<Tensor<'a>>>,
    ) -> Self {
        let element = element.or_else(|| slots.iter().flatten().next().map(Tensor::element_type));
        Self { element, declared: declared.map(Box::from), slots, nested: None }
    }

    #[doc(hidden)]
    pub fn from_nested(slots: Vec<Option<Self>>) -> Self {
        Self { nested: Some(slots.into()), ..Self::default() }
    }

    /// The items of a list of lists.
    #[doc(hidden)]
    pub fn nested(&self) -> Option<&[Option<Self>]> {
        self.nested.as_deref()
    }

    /// The element type, unless the list was made without one and never held an item.
    pub fn element_type(&self) -> Option<ElementType> {
        self.element
    }

    /// The partial shape that every item must fit.
    #[doc(hidden)]
    pub fn declared(&self) -> Option<&[i64]> {
        self.declared.as_deref()
    }

    /// The items. `None` is a slot of a TensorFlow list that was never written.
    pub fn slots(&self) -> &[Option<Tensor<'a>>] {
        &self.slots
    }

    fn for_each_pool(&self, visit: &mut impl FnMut(&Arc<StringPool>)) {
        for item in self.nested().into_iter().flatten().flatten() {
            item.for_each_pool(visit);
        }
        if self.element == Some(ElementType::Str) {
            self.slots.iter().flatten().filter_map(Tensor::string_pool).for_each(visit);
        }
    }

    fn map<'s, 'b>(&'s self, change: &impl Fn(&'s Tensor<'a>) -> Tensor<'b>) -> List<'b> {
        let slots = self.slots.iter().map(|slot| slot.as_ref().map(change)).collect();
        let map_slot = |slot: &'s Option<Self>| slot.as_ref().map(|list| list.map(change));
        let nested = self.nested().map(|slots| slots.iter().map(map_slot).collect());
        List { element: self.element, declared: self.declared.clone(), slots, nested }
    }
}

impl<'a> FromIterator<Tensor<'a>> for List<'a> {
    fn from_iter<I: IntoIterator<Item = Tensor<'a>>>(items: I) -> Self {
        Self::from_parts(None, None, items.into_iter().map(Some).collect())
    }
}
