//! Declared types. An extent's name proves nothing, so every extent without a number is dynamic.

use tenon_ir::limits::MAX_RANK;
use tenon_ir::{Dim, ElementType, ListType, TensorType, Type};
use tenon_onnx_format::element;
use tenon_onnx_format::wire::{self, r#type::Kind};

/// The declared type: [`Type::Any`] where there is none, and [`Type::Opaque`] for one that Tenon
/// lacks.
pub(super) fn convert(ty: Option<&wire::Type>) -> Type {
    let lacking = |name: &str| Type::Opaque(format!("!onnx.{name}").into());
    match ty.and_then(|ty| ty.kind.as_ref()) {
        None => Type::Any,
        Some(Kind::Tensor(tensor)) => tensor_type(tensor),
        Some(Kind::Sequence(sequence)) => match convert(sequence.item.as_deref()) {
            Type::Any => Type::Any,
            Type::Tensor(item) => Type::List(ListType::Of(item)),
            _ => lacking("sequence_of_non_numeric_items"),
        },
        Some(Kind::Optional(optional)) => match convert(optional.item.as_deref()) {
            Type::Any => Type::Any,
            content @ (Type::Tensor(_) | Type::List(_)) => Type::Optional(content.into()),
            _ => lacking("optional_of_a_non_numeric_item"),
        },
        Some(Kind::Map(_)) => lacking("map"),
        Some(Kind::Opaque(_)) => lacking("opaque"),
        Some(Kind::SparseTensor(_)) => lacking("sparse_tensor"),
    }
}

pub(super) fn holds_strings(ty: &Type) -> bool {
    match ty {
        Type::Optional(content) => holds_strings(content),
        _ => ty.element() == Some(ElementType::Str),
    }
}

/// The type of a tensor whose element type Tenon lacks.
pub(super) fn tensor_of_lacking(element: &str) -> Type {
    Type::Opaque(format!("tensor<*x!onnx.{element}>").into())
}

fn tensor_type(tensor: &wire::TensorType) -> Type {
    let dim = |extent: &wire::Extent| {
        extent.value.filter(|&value| value >= 0).map_or(Dim::Dynamic, Dim::Static)
    };
    let shape = tensor.shape.as_ref().filter(|shape| shape.extents.len() <= MAX_RANK);
    match (element::from_code(tensor.element.into()), shape) {
        _ if tensor.element == 0 => Type::Any,
        (Ok(element), Some(shape)) => {
            TensorType::ranked(element, shape.extents.iter().map(dim)).into()
        }
        (Ok(element), None) => TensorType::unranked(element).into(),
        (Err(name), _) => tensor_of_lacking(&name),
    }
}
