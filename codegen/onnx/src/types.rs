//! Types and constants as ONNX spells them.

use tenon_ir::ElementType::{self, *};
use tenon_ir::{Dense, Type};
use tenon_onnx_format::{element, wire};

use crate::graph::Name;
use crate::{Refusal, Result, refuse};

/// The type that holds an element type's values inside the model. `u64` is held as the `i64` of the
/// same bits.
pub(crate) fn carrier(element: ElementType) -> Result<ElementType> {
    match element {
        Bool | I32 | I64 | F32 | F64 => Ok(element),
        I8 | I16 | U8 | U16 => Ok(I32),
        U32 | U64 => Ok(I64),
        F16 | BF16 => Ok(F32),
        _ => refuse(format!("the element type {element}")),
    }
}

/// An input or output of the model.
pub(crate) fn port(name: &Name, ty: &Type) -> Result<wire::Declaration> {
    let Some((element, dims)) = ty.element().zip(ty.dims()) else {
        return if matches!(ty, Type::List(_)) {
            inner(name, ty)
        } else {
            refuse(format!("{name:?}, of type {ty},"))
        };
    };
    if element == ElementType::Str {
        return refuse(format!("{name:?}, of type {ty},"));
    }
    let extents = dims.iter().map(|dim| wire::Extent { value: dim.as_static() }).collect();
    Ok(declaration(name, tensor_type(element, Some(wire::Shape { extents }))))
}

/// An input or output of a subgraph, which states no shape.
pub(crate) fn inner(name: &Name, ty: &Type) -> Result<wire::Declaration> {
    let item = ty.element().map(|element| Ok(tensor_type(carrier(element)?, None))).transpose()?;
    match (ty, item) {
        (Type::Tensor(_), Some(tensor)) => Ok(declaration(name, tensor)),
        (Type::List(_), Some(item)) => {
            let sequence =
                wire::r#type::Kind::Sequence(Box::new(wire::Container { item: Some(item.into()) }));
            Ok(declaration(name, wire::Type { kind: Some(sequence) }))
        }
        _ => refuse(format!("a value of type {ty}")),
    }
}

pub(crate) fn tensor(name: &str, value: &Dense) -> Result<wire::Tensor> {
    carrier(value.element())?;
    let raw = value.expanded().map_err(Refusal::Cause)?;
    Ok(wire::Tensor {
        name: name.into(),
        shape: value.shape().into(),
        element: element::code(value.element()),
        raw,
        ..Default::default()
    })
}

fn declaration(name: &Name, ty: wire::Type) -> wire::Declaration {
    wire::Declaration { name: name.clone(), ty: Some(ty) }
}

fn tensor_type(element: ElementType, shape: Option<wire::Shape>) -> wire::Type {
    wire::Type {
        kind: Some(wire::r#type::Kind::Tensor(wire::TensorType {
            element: element::code(element),
            shape,
        })),
    }
}
