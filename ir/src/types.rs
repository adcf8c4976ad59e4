//! Types, and the lattice that inference climbs: extents < ranked < unranked < [`Type::Any`].

use std::sync::Arc;

use smallvec::SmallVec;
use tenon_element::ElementType;

/// What is known of one extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dim {
    /// Never negative.
    Static(i64),
    /// Unknown, but equal to every extent of the function that has this symbol. Spelled `"s0"`.
    Symbol(u32),
    /// Unknown.
    Dynamic,
}

/// The extents of a ranked tensor.
pub type Dims = SmallVec<[Dim; 4]>;

impl Dim {
    /// The extent, if it is known.
    pub fn as_static(self) -> Option<i64> {
        match self {
            Self::Static(extent) => Some(extent),
            _ => None,
        }
    }

    fn may_equal(self, other: Self) -> bool {
        self.as_static().zip(other.as_static()).is_none_or(|(a, b)| a == b)
    }
}

/// An element type and what is known of a shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    element: ElementType,
    dims: Option<Dims>,
}

impl TensorType {
    /// A type of known rank.
    pub fn ranked(element: ElementType, dims: impl IntoIterator<Item = Dim>) -> Self {
        Self { element, dims: Some(dims.into_iter().collect()) }
    }

    /// A type of unknown rank.
    pub fn unranked(element: ElementType) -> Self {
        Self { element, dims: None }
    }

    /// A type whose extents are all known.
    pub fn fixed(element: ElementType, shape: &[i64]) -> Self {
        Self::ranked(element, shape.iter().copied().map(Dim::Static))
    }

    /// The type of its elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// `None` if the rank is unknown.
    pub fn dims(&self) -> Option<&[Dim]> {
        self.dims.as_deref()
    }

    /// `None` if it is unknown.
    pub fn rank(&self) -> Option<usize> {
        self.dims().map(<[Dim]>::len)
    }

    /// The extents, if all are static.
    pub fn static_shape(&self) -> Option<SmallVec<[i64; 4]>> {
        self.dims()?.iter().map(|dim| dim.as_static()).collect()
    }

    /// The number of elements, if it is static and fits an `i64`.
    pub fn static_count(&self) -> Option<i64> {
        element_count(&self.static_shape()?)
    }

    /// The size in bytes, if it is static and fits an `i64`.
    pub fn static_bytes(&self) -> Option<i64> {
        self.static_count()?.checked_mul(self.element.size() as i64)
    }

    /// The same type with each symbol as `?`, as it must be outside its function.
    pub fn without_symbols(&self) -> Self {
        let plain = |dim: &Dim| dim.as_static().map_or(Dim::Dynamic, Dim::Static);
        Self {
            element: self.element,
            dims: self.dims().map(|dims| dims.iter().map(plain).collect()),
        }
    }

    /// What holds for both; `None` if their element types differ.
    pub fn join(&self, other: &Self) -> Option<Self> {
        let dims = self.dims().zip(other.dims()).filter(|(a, b)| a.len() == b.len());
        let dims = dims.map(|(a, b)| {
            a.iter().zip(b).map(|(&a, &b)| if a == b { a } else { Dim::Dynamic }).collect()
        });
        (self.element == other.element).then_some(Self { element: self.element, dims })
    }

    /// Whether some tensor has both types.
    pub fn is_compatible(&self, other: &Self) -> bool {
        let agree = |(a, b): (&[Dim], &[Dim])| {
            a.len() == b.len() && a.iter().zip(b).all(|(a, &b)| a.may_equal(b))
        };
        self.element == other.element && self.dims().zip(other.dims()).is_none_or(agree)
    }
}

/// The product of the extents, if the shape is within the limits.
pub(crate) fn element_count(shape: &[i64]) -> Option<i64> {
    let volume = tenon_element::shape::volume(shape.iter().copied())?;
    Some(if shape.contains(&0) { 0 } else { volume })
}

/// What a list holds: the join of all that may have been written to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ListType {
    /// Nothing has been written: `!core.list<f32>`, or `!core.list<none>` if even the element type
    /// is open.
    Unwritten(Option<ElementType>),
    /// `!core.list<tensor<..>>`; the item's type holds no symbols.
    Of(TensorType),
    /// `!core.list<!core.list<..>>`. Such a list stays inside a model.
    Nested(Arc<ListType>),
}

impl ListType {
    /// The element type of its items, if they are tensors and it is settled.
    pub fn element(&self) -> Option<ElementType> {
        match self {
            Self::Unwritten(element) => *element,
            Self::Of(item) => Some(item.element),
            Self::Nested(_) => None,
        }
    }

    /// What all of its items have in common, if any tensor may have been written.
    pub fn item(&self) -> Option<&TensorType> {
        match self {
            Self::Unwritten(_) | Self::Nested(_) => None,
            Self::Of(item) => Some(item),
        }
    }

    /// Whether not even the kind of its innermost items is settled.
    pub(crate) fn is_open(&self) -> bool {
        match self {
            Self::Nested(item) => item.is_open(),
            _ => *self == Self::Unwritten(None),
        }
    }

    /// How many lists lie inside one another, this one included.
    pub fn depth(&self) -> usize {
        match self {
            Self::Nested(item) => item.depth() + 1,
            Self::Unwritten(_) | Self::Of(_) => 1,
        }
    }

    /// What holds for both; `None` if their element types differ.
    pub fn join(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Nested(a), Self::Nested(b)) => Some(Self::Nested(a.join(b)?.into())),
            (nested @ Self::Nested(_), other) | (other, nested @ Self::Nested(_)) => {
                (*other == Self::Unwritten(None)).then(|| nested.clone())
            }
            _ if self.element().zip(other.element()).is_some_and(|(a, b)| a != b) => None,
            (Self::Of(a), Self::Of(b)) => a.join(b).map(Self::Of),
            (Self::Unwritten(None), known) | (Self::Unwritten(_), known @ Self::Of(_)) => {
                Some(known.clone())
            }
            (known, _) => Some(known.clone()),
        }
    }
}

/// The type of a value. Types are plain values: they compare by structure and belong to no
/// function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// `!core.any`: a tensor, list or optional, of which nothing is known.
    Any,
    /// `none`: an operand that a source op leaves out.
    None,
    /// `tensor<..>`. A tensor of rank 0 is the scalar type of every level, and lives in a register.
    Tensor(TensorType),
    /// `!core.list<..>`.
    List(ListType),
    /// `!core.optional<..>`, of a tensor or a list.
    Optional(Arc<Type>),
    /// `tensor<!tf.variant<..>>`: how the `tf` dialect spells a list, of tensors or of variants.
    Variant(Option<Arc<Type>>),
    /// `tensor<!tf.resource<..>>`: a handle to a variable, with the type of its contents.
    Resource(Option<TensorType>),
    /// `memref<..>`: the contiguous, row-major memory of a tensor of rank 1 or more, with its
    /// extents.
    Buffer(TensorType),
    /// `!loop.vector<f32>`: one value per lane of a vector loop. The code generator chooses the
    /// lane count.
    Vector(ElementType),
    /// Any other type, such as `tensor<!tf.qint8>`, kept as it is spelled.
    Opaque(Arc<str>),
}

impl Type {
    /// `tensor<i64>`: the type of every extent and index.
    pub fn index() -> Self {
        Self::scalar(ElementType::I64)
    }

    /// A tensor of rank 0.
    pub fn scalar(element: ElementType) -> Self {
        TensorType::fixed(element, &[]).into()
    }

    /// The element type and shape, if this is a tensor.
    pub fn as_tensor(&self) -> Option<&TensorType> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The element type and shape of a tensor or a buffer.
    pub fn as_shaped(&self) -> Option<&TensorType> {
        match self {
            Self::Tensor(shaped) | Self::Buffer(shaped) => Some(shaped),
            _ => None,
        }
    }

    /// The element type of a tensor, buffer, vector or list.
    pub fn element(&self) -> Option<ElementType> {
        match self {
            Self::Vector(element) => Some(*element),
            Self::List(list) => list.element(),
            _ => self.as_shaped().map(TensorType::element),
        }
    }

    /// The extents of a ranked tensor or a buffer.
    pub fn dims(&self) -> Option<&[Dim]> {
        self.as_shaped()?.dims()
    }

    /// The rank of a ranked tensor or a buffer.
    pub fn rank(&self) -> Option<usize> {
        self.as_shaped()?.rank()
    }

    /// Whether this is a list of lists, or an optional of one.
    pub fn is_nested_list(&self) -> bool {
        match self {
            Self::Optional(held) => held.is_nested_list(),
            _ => matches!(self, Self::List(ListType::Nested(_))),
        }
    }

    /// Whether this is `tensor<i64>`.
    pub fn is_index(&self) -> bool {
        matches!(self, Self::Tensor(tensor) if tensor.element == ElementType::I64 && tensor.rank() == Some(0))
    }

    /// Whether this is a tensor of rank 0.
    #[inline]
    pub fn is_scalar(&self) -> bool {
        self.rank() == Some(0)
    }

    /// Whether a value of this type holds a reference, once memory is explicit. Scalars and vectors
    /// live in registers.
    #[doc(hidden)]
    pub fn is_counted(&self) -> bool {
        !self.is_scalar() && !matches!(self, Self::Vector(_))
    }

    /// The same type with each symbol as `?`, as it must be outside its function.
    pub fn without_symbols(&self) -> Self {
        match self {
            Self::Tensor(tensor) => Self::Tensor(tensor.without_symbols()),
            Self::Buffer(buffer) => Self::Buffer(buffer.without_symbols()),
            other => other.clone(),
        }
    }

    /// The most precise type that holds for both.
    pub fn join(&self, other: &Self) -> Self {
        let joined = match (self, other) {
            _ if self == other => Some(self.clone()),
            (Self::Tensor(a), Self::Tensor(b)) => a.join(b).map(Self::Tensor),
            (Self::List(a), Self::List(b)) => a.join(b).map(Self::List),
            (Self::Optional(a), Self::Optional(b)) => Some(Self::Optional(a.join(b).into())),
            _ => None,
        };
        joined.unwrap_or(Self::Any)
    }

    /// Whether some value has both types.
    pub fn is_compatible(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) => true,
            (Self::Tensor(a), Self::Tensor(b)) | (Self::Buffer(a), Self::Buffer(b)) => {
                a.is_compatible(b)
            }
            (Self::List(a), Self::List(b)) => a.join(b).is_some(),
            (Self::Optional(a), Self::Optional(b)) => a.is_compatible(b),
            (Self::Variant(a), Self::Variant(b)) => {
                a.as_ref().zip(b.as_ref()).is_none_or(|(a, b)| a.is_compatible(b))
            }
            (Self::Resource(a), Self::Resource(b)) => {
                a.as_ref().zip(b.as_ref()).is_none_or(|(a, b)| a.is_compatible(b))
            }
            _ => self == other,
        }
    }
}

impl From<TensorType> for Type {
    fn from(tensor: TensorType) -> Self {
        Self::Tensor(tensor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ElementType::{F32, I32};

    #[test]
    fn a_join_keeps_only_what_both_know() {
        let join =
            |a: &[i64], b: &[i64]| TensorType::fixed(F32, a).join(&TensorType::fixed(F32, b));
        assert_eq!(
            join(&[2, 4], &[3, 4]),
            Some(TensorType::ranked(F32, [Dim::Dynamic, Dim::Static(4)]))
        );
        assert_eq!(join(&[2, 4], &[2]), Some(TensorType::unranked(F32)));
        assert_eq!(Type::scalar(F32).join(&Type::scalar(I32)), Type::Any);
    }

    #[test]
    fn an_unwritten_list_adds_nothing_to_a_join() {
        let written = ListType::Of(TensorType::fixed(F32, &[16, 1]));
        assert_eq!(ListType::Unwritten(Some(F32)).join(&written), Some(written.clone()));
        assert_eq!(written.join(&ListType::Unwritten(None)), Some(written.clone()));
        assert_eq!(ListType::Unwritten(Some(I32)).join(&written), None);
    }
}
