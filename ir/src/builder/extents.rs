//! Ties each extent of each ranked value to a scalar, and each such scalar to a symbol.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Builder, Error, Result, Val};
use crate::limits::MAX_RANK;
use crate::{Dim, ElementType, Op, TensorType, Type, Value};

#[derive(Default)]
pub(super) struct Table {
    of_value: FxHashMap<Value, SmallVec<[Value; 4]>>,
    symbols: FxHashMap<Value, u32>,
}

impl Builder {
    /// Takes in a value that no rule made, reading each of its dynamic extents with `core.dim`
    /// under a fresh symbol.
    pub fn adopt(&self, value: Value) -> Val<'_> {
        let value = self.val(value);
        self.adopt_with(value, &[], true);
        value
    }

    /// As [`Self::adopt`], where some extents are known. Unless `named`, the others stay `?` in the
    /// type.
    pub(super) fn adopt_with<'b>(&'b self, value: Val<'b>, known: &[Option<Val<'b>>], named: bool) {
        let ty = self.func().ty(value.value()).clone();
        let Some((tensor, dims)) = ty.as_tensor().zip(ty.dims()) else {
            return;
        };
        let mut extents = Vec::new();
        let mut spelled = Vec::new();
        for (axis, dim) in dims.iter().enumerate() {
            let known = known
                .get(axis)
                .copied()
                .flatten()
                .or(dim.as_static().map(|extent| self.index(extent)));
            let extent =
                known.unwrap_or_else(|| self.intern(Op::Dim { axis }, &[value], Type::index()));
            spelled.push(if named || known.is_some() { self.spell(extent) } else { Dim::Dynamic });
            extents.push(extent);
        }
        self.func_mut()
            .set_type(value.value(), TensorType::ranked(tensor.element(), spelled).into());
        self.set_extents(value, &extents);
        self.assume_shape(&extents);
    }

    /// Records the extents of a value that no rule made.
    pub fn set_extents(&self, value: Val, extents: &[Val]) {
        if !extents.is_empty() {
            let extents = extents.iter().map(|extent| extent.value()).collect();
            self.extents.borrow_mut().of_value.entry(value.value()).or_insert(extents);
        }
    }

    /// The extents of a ranked value as they were recorded, or else as its type and `core.dim` give
    /// them.
    pub(super) fn extents_of<'b>(&'b self, value: Val<'b>) -> Vec<Val<'b>> {
        if self.func().ty(value.value()).is_scalar() {
            return Vec::new();
        }
        if let Some(extents) = self.extents.borrow().of_value.get(&value.value()) {
            return self.vals(extents);
        }
        let dims = self.func().ty(value.value()).dims().map_or_else(Vec::new, <[Dim]>::to_vec);
        let extent = |(axis, dim): (usize, Dim)| match dim {
            Dim::Static(extent) => self.index(extent),
            _ => self.intern(Op::Dim { axis }, &[value], Type::index()),
        };
        dims.into_iter().enumerate().map(extent).collect()
    }

    /// The type of a tensor with these extents.
    pub fn type_of_extents(&self, element: ElementType, extents: &[Val]) -> Result<TensorType> {
        if extents.len() > MAX_RANK {
            return Err(Error::unsupported(format!(
                "rank {} is above the limit of {MAX_RANK}",
                extents.len()
            )));
        }
        let ty = TensorType::ranked(element, extents.iter().map(|&extent| self.spell(extent)));
        match ty.static_shape() {
            Some(shape) if ty.static_bytes().is_none() => {
                Err(Error::invalid(format!("shape {shape:?} is too large")))
            }
            _ => Ok(ty),
        }
    }

    pub(super) fn refined_type(&self, value: Val) -> Type {
        let ty = self.func().ty(value.value()).clone();
        let extents = self.extents.borrow().of_value.get(&value.value()).cloned();
        let Some((tensor, extents)) = ty.as_tensor().zip(extents) else {
            return ty;
        };
        let dims =
            ty.dims().expect("only a ranked value has extents").iter().zip(self.vals(&extents));
        let refine = |(&dim, extent): (&Dim, Val)| {
            if extent.resolved() == extent { dim } else { self.spell(extent) }
        };
        TensorType::ranked(tensor.element(), dims.map(refine)).into()
    }

    fn spell(&self, extent: Val) -> Dim {
        extent.as_int().map(Dim::Static).unwrap_or_else(|| {
            let symbols = &mut self.extents.borrow_mut().symbols;
            let fresh = symbols.len() as u32;
            Dim::Symbol(*symbols.entry(extent.resolved().value()).or_insert(fresh))
        })
    }
}
