//! One input or output of a model, and which values fit it.

use std::fmt;

use tenon_ir::{Dense, Dim, ElementType, ListType, TensorType, Type};
use tenon_runtime::host::{List, Tensor, Value};

use crate::Error;
use crate::complex::complex_type;

/// One input or output of a model. It displays as its type, such as `float32[?, 4]`.
#[derive(Clone, Debug)]
pub struct Port {
    name: String,
    ty: Type,
    /// What users see, if `ty` holds [complex](crate::complex) numbers as pairs.
    complex: Option<Type>,
    /// What the model's file says, if inference has replaced it.
    declared: Option<Box<Self>>,
    pub(crate) default: Option<Dense>,
}

impl Port {
    pub(crate) fn new(name: String, ty: &Type, default: Option<Dense>) -> Self {
        Self { name, ty: ty.without_symbols(), complex: None, declared: None, default }
    }

    pub(crate) fn present_as_complex(&mut self) -> Result<(), Error> {
        let refusal = || Error::model(format!("{:?} holds no pairs of parts", self.name));
        self.complex = Some(complex_type(&self.ty).ok_or_else(refusal)?);
        Ok(())
    }

    pub(crate) fn is_complex(&self) -> bool {
        self.complex.is_some()
    }

    /// Takes a type that is better known.
    pub(crate) fn set_type(&mut self, ty: &Type) {
        self.declared = Some(self.clone().into());
        self.ty = ty.without_symbols();
        if let Some(complex) = &mut self.complex
            && let Some(better) = complex_type(&self.ty)
        {
            *complex = better;
        }
    }

    /// A result of compiled code, as users see it.
    #[inline]
    pub(crate) fn present(&self, result: &mut Value<'static>) -> Result<(), Error> {
        if let (Some(_), Value::Tensor(pairs)) = (&self.complex, &mut *result) {
            let misfit = |cause| Error::model(format!("output {:?}: {cause}", self.name));
            *pairs = pairs.clone().pairs_to_complex().map_err(misfit)?;
        }
        Ok(())
    }

    /// The name that the model gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The element type of the tensor, or of a list's items, if it is known before a run.
    pub fn element_type(&self) -> Option<ElementType> {
        self.payload().element()
    }

    /// The extents of the tensor, or of a list's items, if the rank is known. `None` is an extent
    /// that may vary.
    pub fn shape(&self) -> Option<Vec<Option<usize>>> {
        let dims = match self.payload() {
            Type::List(list) => list.item()?.dims(),
            other => other.dims(),
        };
        Some(dims?.iter().map(|dim| dim.as_static().map(|extent| extent as usize)).collect())
    }

    /// The same port as the model's file declares it. For an output that is only a hint, which no
    /// run is held to, but it may say more than inference has found.
    pub fn declared(&self) -> &Self {
        self.declared.as_deref().unwrap_or(self)
    }

    /// Whether it is a list of tensors.
    pub fn is_list(&self) -> bool {
        matches!(self.payload(), Type::List(_))
    }

    /// Whether an input may be left out, since it has a default or an optional type, or an output
    /// may be absent.
    pub fn is_optional(&self) -> bool {
        self.default.is_some() || matches!(self.ty, Type::Optional(_))
    }

    #[doc(hidden)]
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Whether tensors of more than one shape fit.
    pub(crate) fn is_dynamic(&self) -> bool {
        self.ty == Type::Any
            || self.ty.as_tensor().is_some_and(|tensor| tensor.static_shape().is_none())
    }

    /// Whether some value of `output` fits this input.
    pub(crate) fn may_take(&self, output: &Self) -> bool {
        match (self.payload().as_shaped(), output.ty.as_shaped()) {
            (Some(taken), Some(given)) => taken.is_compatible(given),
            _ => self.ty.is_compatible(&output.ty) || self.payload().is_compatible(&output.ty),
        }
    }

    /// Checks a value, and puts it in the form that compiled code expects.
    #[inline]
    pub(crate) fn admit(&self, value: &mut Value) -> Result<(), String> {
        if let Some(complex) = &self.complex {
            admit(complex, value)?;
            if let Value::Tensor(tensor) = value {
                *tensor = tensor.clone().complex_to_pairs();
            }
        }
        match (&self.ty, &*value) {
            (Type::Tensor(ty) | Type::Buffer(ty), Value::Tensor(tensor)) => {
                admit_tensor(ty, tensor)
            }
            _ => admit(&self.ty, value),
        }
    }

    /// Checks the type of a tensor that is not at hand as a value.
    pub(crate) fn admit_type(&self, ty: &TensorType) -> Result<(), String> {
        if self.ty.as_shaped().is_some_and(|taken| !taken.is_compatible(ty)) {
            return Err(format!("expected {self}, but got {}", spell_tensor(ty)));
        }
        Ok(())
    }

    fn payload(&self) -> &Type {
        match self.complex.as_ref().unwrap_or(&self.ty) {
            Type::Optional(payload) => payload,
            other => other,
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spell(self.complex.as_ref().unwrap_or(&self.ty)))
    }
}

fn admit(ty: &Type, value: &mut Value) -> Result<(), String> {
    match (ty, &mut *value) {
        (Type::Tensor(ty) | Type::Buffer(ty), Value::Tensor(tensor)) => admit_tensor(ty, tensor),
        (Type::List(ty), Value::List(list)) => admit_list(ty, list),
        (Type::Any, Value::List(list)) => admit_list(&ListType::Unwritten(None), list),
        (Type::Any, Value::Tensor(tensor)) => {
            refuse_complex(tensor.element_type())?;
            admit_tensor(&TensorType::unranked(tensor.element_type()), tensor)
        }
        (Type::Any | Type::Optional(_), Value::Optional(None)) => Ok(()),
        (Type::Optional(ty), Value::Optional(Some(inner))) => admit(ty, inner),
        (Type::Any, Value::Optional(Some(inner))) if !matches!(**inner, Value::Optional(_)) => {
            admit(ty, inner)
        }
        (Type::Optional(_), _) => {
            *value = Value::Optional(Some(value.clone().into()));
            admit(ty, value)
        }
        (_, Value::Tensor(tensor)) => {
            Err(format!("expected {}, but got the tensor {tensor:?}", spell(ty)))
        }
        (_, Value::List(_)) => Err(format!("expected {}, but got a list", spell(ty))),
        _ => Err(format!("expected {}, but got an optional", spell(ty))),
    }
}

/// Compiled code cannot take complex numbers as they are.
fn refuse_complex(element: ElementType) -> Result<(), String> {
    if element.is_complex() {
        return Err("only an input that is declared complex takes complex numbers".into());
    }
    Ok(())
}

fn admit_list(ty: &ListType, list: &mut List) -> Result<(), String> {
    let Some(element) = ty.element().or(list.element_type()) else {
        return Ok(());
    };
    refuse_complex(element)?;
    let item_type = ty.item().cloned().unwrap_or(TensorType::unranked(element));
    for (position, slot) in list.slots().iter().enumerate() {
        if let Some(item) = slot {
            admit_tensor(&item_type, item).map_err(|cause| format!("item {position}: {cause}"))?;
        }
    }
    if list.element_type() != Some(element) {
        *list = List::from_parts(Some(element), list.declared(), list.slots().to_vec());
    }
    Ok(())
}

#[inline]
fn admit_tensor(ty: &TensorType, tensor: &Tensor) -> Result<(), String> {
    let shape = tensor.shape();
    let misfit = |(dim, &extent): (&Dim, &usize)| {
        dim.as_static().is_some_and(|declared| declared != extent as i64)
    };
    let cause = if tensor.element_type() != ty.element() {
        "the element type differs".to_owned()
    } else if shape.len() > tenon_ir::limits::MAX_RANK {
        format!("the rank is above the limit of {}", tenon_ir::limits::MAX_RANK)
    } else if ty.rank().is_some_and(|rank| rank != shape.len()) {
        "the rank differs".to_owned()
    } else if let Some(axis) = ty.dims().and_then(|dims| dims.iter().zip(shape).position(misfit)) {
        format!("the shape differs in the extent of axis {axis}")
    } else {
        return Ok(());
    };
    Err(format!("expected {}, but got {tensor:?}: {cause}", spell_tensor(ty)))
}

/// A type as users of NumPy would write it.
fn spell(ty: &Type) -> String {
    match ty {
        Type::Any => "any value".to_owned(),
        Type::Tensor(tensor) => spell_tensor(tensor),
        Type::List(ListType::Of(item)) => format!("list of {}", spell_tensor(item)),
        Type::List(ListType::Unwritten(Some(element))) => {
            format!("list of {}", element.numpy_name())
        }
        Type::List(_) => "list".to_owned(),
        Type::Optional(payload) => format!("optional {}", spell(payload)),
        other => other.to_string(),
    }
}

fn spell_tensor(ty: &TensorType) -> String {
    let extent = |dim: &Dim| dim.as_static().map_or("?".to_owned(), |extent| extent.to_string());
    let shape = ty
        .dims()
        .map_or("...".to_owned(), |dims| dims.iter().map(extent).collect::<Vec<_>>().join(", "));
    format!("{}[{shape}]", ty.element().numpy_name())
}
