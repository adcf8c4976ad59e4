//! How types are spelled.

use std::fmt::{self, Display, Formatter};

use crate::{Dim, ElementType, ListType, TensorType, Type};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("!core.any"),
            Self::None => f.write_str("none"),
            Self::Tensor(tensor) => tensor.fmt(f),
            Self::List(ListType::Unwritten(None)) => f.write_str("!core.list<none>"),
            Self::List(ListType::Unwritten(Some(element))) => write!(f, "!core.list<{element}>"),
            Self::List(ListType::Of(item)) => write!(f, "!core.list<{item}>"),
            Self::List(ListType::Nested(item)) => {
                write!(f, "!core.list<{}>", Self::List(ListType::clone(item)))
            }
            Self::Optional(inner) => write!(f, "!core.optional<{inner}>"),
            Self::Variant(None) => f.write_str("tensor<!tf.variant>"),
            Self::Variant(Some(item)) => write!(f, "tensor<!tf.variant<{item}>>"),
            Self::Resource(None) => f.write_str("tensor<!tf.resource>"),
            Self::Resource(Some(contents)) => write!(f, "tensor<!tf.resource<{contents}>>"),
            // MLIR takes a dictionary, but no attribute of an unknown dialect, after a memref's
            // element type.
            Self::Buffer(buffer) => {
                // Nor may the element of its own memref be of an unknown dialect.
                let holds_strings = buffer.element() == ElementType::Str;
                let keyword = if holds_strings { "!loop.memref" } else { "memref" };
                write_shaped(f, keyword, buffer, ("{dims = [", "]}"))
            }
            Self::Vector(element) => write!(f, "!loop.vector<{element}>"),
            Self::Opaque(spelling) => f.write_str(spelling),
        }
    }
}

impl Display for TensorType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_shaped(f, "tensor", self, ("#core.dims<", ">"))
    }
}

fn write_shaped(
    f: &mut Formatter<'_>,
    keyword: &str,
    ty: &TensorType,
    (open, close): (&str, &str),
) -> fmt::Result {
    let Some(dims) = ty.dims() else {
        return write!(f, "{keyword}<*x{}>", ty.element());
    };
    write!(f, "{keyword}<")?;
    for dim in dims {
        match dim {
            Dim::Static(extent) => write!(f, "{extent}x")?,
            _ => f.write_str("?x")?,
        }
    }
    write!(f, "{}", ty.element())?;
    if dims.iter().any(|dim| matches!(dim, Dim::Symbol(_))) {
        write!(f, ", {open}{}{close}", commas(dims.iter().map(encoded)))?;
    }
    f.write_str(">")
}

fn encoded(dim: &Dim) -> impl Display {
    fmt::from_fn(move |f| match dim {
        Dim::Static(extent) => write!(f, "{extent}"),
        Dim::Symbol(symbol) => write!(f, "\"s{symbol}\""),
        Dim::Dynamic => f.write_str("\"?\""),
    })
}

/// `(a, b) -> c`
pub(super) fn signature(inputs: &[Type], results: &[Type]) -> impl Display {
    fmt::from_fn(move |f| write!(f, "({}) -> {}", commas(inputs), result_list(results)))
}

pub(super) fn result_list(types: &[Type]) -> impl Display {
    fmt::from_fn(move |f| match types {
        [only] => only.fmt(f),
        _ => write!(f, "({})", commas(types)),
    })
}

/// The items, with `, ` between them.
pub(super) fn commas(items: impl IntoIterator<Item: Display> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        let separators = std::iter::once("").chain(std::iter::repeat(", "));
        separators
            .zip(items.clone())
            .try_for_each(|(separator, item)| write!(f, "{separator}{item}"))
    })
}
