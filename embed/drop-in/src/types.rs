//! The types of inputs and outputs, as ONNX declares them.

use std::fmt;

use tenon::{ElementType, Port};
use tenon_onnx_format::element;

use crate::wire;

/// It displays as ONNX Runtime spells it, such as `seq(tensor(float))`.
#[derive(Clone, Debug, PartialEq)]
pub enum ValueType {
    /// None is declared, or one that Tenon lacks.
    Unknown,
    Tensor(TensorType),
    Sequence(Box<Self>),
    /// The type of the keys, and that of the values.
    Map(ElementType, Box<Self>),
    Optional(Box<Self>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TensorType {
    pub element: ElementType,
    /// `None` if the rank is unknown.
    pub shape: Option<Vec<Extent>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extent {
    pub size: Option<usize>,
    /// Empty if it has a size, or no name.
    pub name: String,
    /// What the axis is for, such as `DATA_BATCH`. Most have none.
    pub denotation: String,
}

impl Extent {
    pub fn of_size(size: Option<usize>) -> Self {
        Self { size, ..Self::default() }
    }

    fn decode(extent: &wire::Extent) -> Self {
        let size = extent.value.and_then(|value| value.try_into().ok());
        let name = if size.is_some() { String::new() } else { wire::text(&extent.name) };
        Self { size, name, denotation: wire::text(&extent.denotation) }
    }
}

impl ValueType {
    pub(crate) fn decode(ty: Option<&wire::Type>) -> Self {
        ty.and_then(Self::decode_known).unwrap_or(Self::Unknown)
    }

    fn decode_known(ty: &wire::Type) -> Option<Self> {
        let element = |code: i32| element::from_code(code.into()).ok();
        let inner = |ty: &Option<Box<wire::Type>>| Self::decode_known(ty.as_ref()?).map(Box::new);
        if let Some(tensor) = &ty.tensor {
            let shape = tensor.shape.as_ref();
            let shape = shape.map(|shape| shape.extents.iter().map(Extent::decode).collect());
            Some(Self::Tensor(TensorType { element: element(tensor.element)?, shape }))
        } else if let Some(sequence) = &ty.sequence {
            inner(&sequence.item).map(Self::Sequence)
        } else if let Some(map) = &ty.map {
            Some(Self::Map(element(map.key)?, inner(&map.value)?))
        } else {
            inner(&ty.optional.as_ref()?.item).map(Self::Optional)
        }
    }

    /// The type that the compiler has inferred.
    pub(crate) fn of(port: &Port) -> Self {
        let Some(element) = port.element_type() else {
            return Self::Unknown;
        };
        let shape = port.shape().map(|sizes| sizes.into_iter().map(Extent::of_size).collect());
        let mut ty = Self::Tensor(TensorType { element, shape });
        if port.is_list() {
            ty = Self::Sequence(ty.into());
        }
        if port.is_optional() { Self::Optional(ty.into()) } else { ty }
    }

    /// The type of a tensor, which may be optional.
    pub fn as_tensor(&self) -> Option<&TensorType> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            Self::Optional(content) => content.as_tensor(),
            _ => None,
        }
    }

    pub(crate) fn as_tensor_mut(&mut self) -> Option<&mut TensorType> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            Self::Optional(content) => content.as_tensor_mut(),
            _ => None,
        }
    }

    pub(crate) fn holds_maps(&self) -> bool {
        match self {
            Self::Unknown | Self::Tensor(_) => false,
            Self::Map(..) => true,
            Self::Sequence(inner) | Self::Optional(inner) => inner.holds_maps(),
        }
    }

    /// Adds what is `inferred` to a declared type. As in ONNX Runtime, what the two disagree on
    /// becomes unknown.
    pub(crate) fn refine(&mut self, inferred: Self) {
        if *self == Self::Unknown {
            *self = inferred;
            return;
        }
        let Some(tensor) = self.as_tensor_mut() else {
            return;
        };
        let Some(inferred) = inferred.as_tensor().and_then(|tensor| tensor.shape.as_ref()) else {
            return;
        };
        match &mut tensor.shape {
            None => tensor.shape = Some(inferred.clone()),
            Some(declared) if declared.len() != inferred.len() => tensor.shape = None,
            Some(declared) => {
                for (declared, inferred) in declared.iter_mut().zip(inferred) {
                    match (declared.size, inferred.size) {
                        (None, Some(_)) => *declared = inferred.clone(),
                        (Some(one), Some(other)) if one != other => *declared = Extent::default(),
                        _ => {}
                    }
                }
            }
        }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("unknown"),
            Self::Tensor(tensor) => write!(f, "tensor({})", element_name(tensor.element)),
            Self::Sequence(item) => write!(f, "seq({item})"),
            Self::Map(key, value) => write!(f, "map({},{value})", element_name(*key)),
            Self::Optional(content) => write!(f, "optional({content})"),
        }
    }
}

/// ONNX's name for an element type.
pub fn element_name(element: ElementType) -> String {
    match element {
        ElementType::F32 => "float".into(),
        ElementType::F64 => "double".into(),
        ElementType::Str => "string".into(),
        ElementType::F4E2M1 => "float4e2m1".into(),
        ElementType::F8E8M0 => "float8e8m0".into(),
        _ => element.numpy_name().replace('_', ""),
    }
}
