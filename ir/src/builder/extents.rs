//! Ties each extent of each ranked value to a scalar, and each such scalar to a symbol.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Builder, Error, Result, Val, Vals};
use crate::limits::MAX_RANK;
use crate::{Dim, Dims, ElementType, Op, TensorType, Type, Value};

#[derive(Default)]
pub(super) struct Table {
    /// Empty for a value whose extents were never recorded.
    of_value: SecondaryMap<Value, SmallVec<[Value; 4]>>,
    symbols: FxHashMap<Value, u32>,
}

/// How a type spells an extent of which nothing is known.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Naming {
    Symbols,
    Dynamic,
}

impl Builder {
    /// Takes in a value that no rule made, reading each of its dynamic extents with `core.dim`
    /// under a fresh symbol.
    #[doc(hidden)]
    pub fn adopt(&self, value: Value) -> Val<'_> {
        let value = self.val(value);
        self.adopt_with(value, &[], Naming::Symbols);
        value
    }

    /// As [`Self::adopt`], where the extents along some axes are `known`.
    pub(super) fn adopt_with<'b>(
        &'b self,
        value: Val<'b>,
        known: &[Option<Val<'b>>],
        naming: Naming,
    ) {
        let ty = self.func().ty(value.value()).clone();
        let Some((tensor, dims)) = ty.as_tensor().zip(ty.dims()) else {
            return;
        };
        let mut extents = self.no_extents();
        let mut spelled = Dims::new();
        for (axis, &dim) in dims.iter().enumerate() {
            let known = known.get(axis).copied().flatten();
            let extent = known.unwrap_or_else(|| self.read_extent(value, axis, dim));
            let is_unknown = known.is_none() && dim.as_static().is_none();
            let stays_dynamic = is_unknown && naming == Naming::Dynamic;
            spelled.push(if stays_dynamic { Dim::Dynamic } else { self.spell(extent) });
            extents.push(extent);
        }
        let ty = TensorType::ranked(tensor.element(), spelled);
        self.func_mut().set_type(value.value(), ty.into());
        self.set_extents(value, &extents);
        self.assume_shape(&extents);
    }

    /// Records the extents of a value, unless it has some: a shared value keeps its first.
    pub(super) fn set_extents(&self, value: Val, extents: &[Val]) {
        let mut table = self.extents.borrow_mut();
        if !extents.is_empty() && table.of_value[value.value()].is_empty() {
            table.of_value[value.value()] = extents.iter().map(|extent| extent.value()).collect();
        }
    }

    /// The extents of a ranked value as they were recorded, or else as its type and `core.dim` give
    /// them.
    pub(super) fn recorded_extents<'b>(&'b self, value: Val<'b>) -> Vals<'b> {
        if let recorded @ [_, ..] = &self.extents.borrow().of_value[value.value()][..] {
            return self.collect(recorded.iter().map(|&extent| self.val(extent)));
        }
        let dims = match self.func().ty(value.value()).dims() {
            None | Some([]) => return self.no_extents(),
            Some(dims) => Dims::from_slice(dims),
        };
        self.collect(
            dims.into_iter().enumerate().map(|(axis, dim)| self.read_extent(value, axis, dim)),
        )
    }

    fn read_extent<'b>(&'b self, value: Val<'b>, axis: usize, dim: Dim) -> Val<'b> {
        match dim {
            Dim::Static(extent) => self.index(extent),
            Dim::Symbol(_) | Dim::Dynamic => self.intern(Op::Dim { axis }, &[value], Type::index()),
        }
    }

    /// The type of a tensor with these extents.
    #[doc(hidden)]
    pub fn type_of_extents(&self, element: ElementType, extents: &[Val]) -> Result<TensorType> {
        if extents.len() > MAX_RANK {
            let message = format!("rank {} is above the limit of {MAX_RANK}", extents.len());
            return Err(Error::unsupported(message));
        }
        let ty = TensorType::ranked(element, extents.iter().map(|&extent| self.spell(extent)));
        if ty.static_bytes().is_none()
            && let Some(shape) = ty.static_shape()
        {
            return Err(Error::invalid(format!("shape {shape:?} is too large")));
        }
        Ok(ty)
    }

    /// A value's type, with each extent that a check has since unified spelled as what it equals.
    pub(super) fn refined_type(&self, value: Val) -> Type {
        let ty = self.func().ty(value.value()).clone();
        let extents = self.extents.borrow().of_value[value.value()].clone();
        let is_unified = |&extent: &Value| self.resolve(extent) != extent;
        let Some(tensor) = ty.as_tensor().filter(|_| extents.iter().any(is_unified)) else {
            return ty;
        };
        let mut dims = Dims::from_slice(tensor.dims().expect("only a ranked value has extents"));
        for (dim, extent) in dims.iter_mut().zip(&extents) {
            if is_unified(extent) {
                *dim = self.spell(self.val(*extent));
            }
        }
        TensorType::ranked(tensor.element(), dims).into()
    }

    /// An extent as a type shows it: its value, or else the symbol of its scalar.
    fn spell(&self, extent: Val) -> Dim {
        if let Some(known) = extent.as_int() {
            return Dim::Static(known);
        }
        let symbols = &mut self.extents.borrow_mut().symbols;
        let fresh = symbols.len() as u32;
        Dim::Symbol(*symbols.entry(extent.resolved().value()).or_insert(fresh))
    }
}
