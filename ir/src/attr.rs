//! Attributes: the compile-time data of ops, functions and modules.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tenon_element::ElementType;

use crate::{Dense, Type};

/// Named attributes, in the order in which they print.
pub type Attrs = BTreeMap<Arc<str>, Attr>;

/// One attribute. Floats compare by their bits, so that equal attributes mean the same.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Attr {
    /// A flag that is set by being present.
    Unit,
    /// `true` or `false`.
    Bool(bool),
    /// An integer of any width.
    Int(i64),
    /// A float of any width.
    Float(f64),
    /// Text.
    String(Arc<str>),
    /// `@name`: a function of the module.
    Symbol(Arc<str>),
    /// A bare element type, such as `f32`.
    Element(ElementType),
    /// A type.
    Type(Type),
    /// A constant tensor.
    Dense(Dense),
    /// Attributes in order.
    Array(Arc<[Attr]>),
    /// Attributes by name.
    Dict(Arc<Attrs>),
    /// Any other attribute, such as `#tf.shape<16x1>`, kept as it is spelled.
    Opaque(Arc<str>),
}

macro_rules! accessors {
    ($($name:ident: $variant:ident($payload:ident) -> $result:ty = $value:expr;)*) => {$(
        /// What it holds, if it is of this kind.
        pub fn $name(&self) -> Option<$result> {
            match self {
                Self::$variant($payload) => Some($value),
                _ => None,
            }
        }
    )*};
}

impl Attr {
    accessors! {
        as_bool: Bool(value) -> bool = *value;
        as_int: Int(value) -> i64 = *value;
        as_float: Float(value) -> f64 = *value;
        as_str: String(value) -> &str = value;
        as_symbol: Symbol(value) -> &str = value;
        as_element: Element(value) -> ElementType = *value;
        as_type: Type(value) -> &Type = value;
        as_dense: Dense(value) -> &Dense = value;
        as_array: Array(value) -> &[Attr] = value;
        as_dict: Dict(value) -> &Attrs = value;
    }

    /// An array of the items.
    pub fn array(items: impl IntoIterator<Item = impl Into<Attr>>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    /// Every function that this attribute refers to, at any depth.
    pub fn symbols(&self) -> Vec<&Arc<str>> {
        match self {
            Self::Symbol(name) => vec![name],
            Self::Array(items) => items.iter().flat_map(Self::symbols).collect(),
            Self::Dict(entries) => entries.values().flat_map(Self::symbols).collect(),
            _ => Vec::new(),
        }
    }
}

macro_rules! attr_from {
    ($($variant:ident($source:ty)),*) => {$(
        impl From<$source> for Attr {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
attr_from!(
    Bool(bool),
    Int(i64),
    Float(f64),
    Float(f32),
    String(&str),
    String(String),
    String(Arc<str>)
);
attr_from!(Element(ElementType), Type(Type), Dense(Dense), Dict(Attrs));

impl PartialEq for Attr {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unit, Self::Unit) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::String(a), Self::String(b)) | (Self::Symbol(a), Self::Symbol(b)) => a == b,
            (Self::Opaque(a), Self::Opaque(b)) => a == b,
            (Self::Element(a), Self::Element(b)) => a == b,
            (Self::Type(a), Self::Type(b)) => a == b,
            (Self::Dense(a), Self::Dense(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => a == b,
            (Self::Dict(a), Self::Dict(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Attr {}

impl Hash for Attr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Unit => {}
            Self::Bool(value) => value.hash(state),
            Self::Int(value) => value.hash(state),
            Self::Float(value) => value.to_bits().hash(state),
            Self::String(text) | Self::Symbol(text) | Self::Opaque(text) => text.hash(state),
            Self::Element(element) => element.hash(state),
            Self::Type(ty) => ty.hash(state),
            Self::Dense(dense) => dense.hash(state),
            Self::Array(items) => items.hash(state),
            Self::Dict(entries) => entries.hash(state),
        }
    }
}
