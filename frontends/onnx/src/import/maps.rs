//! Maps, which Tenon has no type for. An input `x` that is a map becomes the vectors `x.keys` and
//! `x.values`, and a node that reads it gets both.

use tenon_ir::{Dim, TensorType, Type};
use tenon_onnx_format::element;
use tenon_onnx_format::wire::{self, r#type::Kind};

use super::ML_DOMAIN;

/// The names and the types of the two inputs that stand for this one, if it is a map of scalars.
pub(super) fn parts(input: &wire::Declaration) -> Option<[(String, Type); 2]> {
    let Kind::Map(map) = input.ty.as_ref()?.kind.as_ref()? else { return None };
    let Kind::Tensor(value) = map.value.as_ref()?.kind.as_ref()? else { return None };
    let part = |name: &str, code: i32| {
        let vector = TensorType::ranked(element::from_code(code.into()).ok()?, [Dim::Dynamic]);
        Some((format!("{}.{name}", input.name), vector.into()))
    };
    Some([part("keys", map.key)?, part("values", value.element)?])
}

pub(super) fn reads_a_map(node: &wire::Node) -> bool {
    node.domain == ML_DOMAIN && matches!(&*node.operator, "CastMap" | "DictVectorizer")
}

/// Whether it is the type that `ZipMap` gives.
pub(super) fn is_sequence_of_maps(ty: &wire::Type) -> bool {
    let Some(Kind::Sequence(sequence)) = &ty.kind else { return false };
    sequence.item.as_ref().is_some_and(|item| matches!(item.kind, Some(Kind::Map(_))))
}
