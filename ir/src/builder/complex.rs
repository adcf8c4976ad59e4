//! Complex tensors, which exist only while source ops are lowered.
//!
//! A complex [`Val`] is a name for two real tensors, its *parts*. No op defines it and none reads
//! it: an op on complex operands is built as ops on their parts, and a branch or a loop carries the
//! parts. So a lowering treats complex numbers as it treats any others, while `core` and all below
//! it know only reals, and fuse complex arithmetic as they do the rest.

mod functions;
mod ops;

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{Builder, Error, Result, Val, axis_in};
use crate::{ElementType, Elementwise, TensorType, Type, Value, ensure};

/// The complex values of a builder. Equal parts have one name, as equal scalars are one value.
#[derive(Default)]
pub(super) struct Table {
    parts: FxHashMap<Value, [Value; 2]>,
    names: FxHashMap<[Value; 2], Value>,
}

/// For each of some values, whether it is complex, and so takes two places among their parts.
#[derive(Default, PartialEq)]
pub struct PartLayout(Vec<bool>);

impl FromIterator<bool> for PartLayout {
    fn from_iter<I: IntoIterator<Item = bool>>(are_complex: I) -> Self {
        Self(Vec::from_iter(are_complex))
    }
}

impl PartLayout {
    /// The layout of some values, and those values with each complex one replaced by its parts.
    pub fn split<'b>(values: &[Val<'b>]) -> (Self, Vec<Val<'b>>) {
        let mut parts = Vec::new();
        for &value in values {
            if value.is_complex() {
                parts.extend(value.parts());
            } else {
                parts.push(value);
            }
        }
        (Self(values.iter().map(|value| value.is_complex()).collect()), parts)
    }

    /// Undoes [`Self::split`], on as many parts as that gave.
    pub fn join<'b>(&self, parts: &[Val<'b>]) -> Vec<Val<'b>> {
        let mut parts = parts.iter().copied();
        let mut next = || parts.next().expect("there are as many parts as were split");
        let mut values = Vec::new();
        for &is_complex in &self.0 {
            let first = next();
            values.push(if is_complex { first.builder().of_parts([first, next()]) } else { first });
        }
        values
    }
}

impl Builder {
    /// The complex tensor with these parts, of `f32` or `f64`, which are broadcast together.
    pub fn complex<'b>(&'b self, re: Val<'b>, im: Val<'b>) -> Val<'b> {
        self.expression(|| {
            let parts = self.broadcast_together(&[re, im])?;
            Ok(self.of_parts([parts[0], parts[1]]))
        })
    }

    /// As [`Self::complex`], for parts that are known to have one shape. Their rank may be unknown.
    #[doc(hidden)]
    pub fn of_parts<'b>(&'b self, [re, im]: [Val<'b>; 2]) -> Val<'b> {
        self.expression(|| {
            let key = [re.value(), im.value()];
            if let Some(&name) = self.complex.borrow().names.get(&key) {
                return Ok(self.val(name));
            }
            let part = re.element()?;
            let element = part.complex_type().filter(|_| im.element().ok() == Some(part));
            let Some(element) = element else {
                let message =
                    format!("{} and {} are no parts of a complex tensor", re.ty(), im.ty());
                return Err(Error::invalid(message));
            };
            // The name may outlive the region that is open, so its type is not the refined one.
            let ty = with_element(self.func().ty(re.value()), element);
            let name = self.undefined(ty);
            self.set_extents(name, &self.recorded_extents(re));
            self.record_parts(name, key);
            Ok(name)
        })
    }

    fn record_parts(&self, name: Val, parts: [Value; 2]) {
        let mut table = self.complex.borrow_mut();
        table.parts.insert(name.value(), parts);
        table.names.insert(parts, name.value());
    }

    /// [`Self::while_loop`] for values of which some are complex.
    pub(super) fn while_loop_on_parts<'b>(
        &'b self,
        initial: &[Val<'b>],
        condition: &dyn Fn(&[Val<'b>]) -> Result<Val<'b>>,
        body: &dyn Fn(&[Val<'b>]) -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        let (layout, initial) = PartLayout::split(initial);
        let last = self.while_loop(
            &initial,
            |parts| condition(&layout.join(parts)),
            |parts| {
                let (next_layout, next) = PartLayout::split(&body(&layout.join(parts))?);
                ensure!(next_layout == layout, "the body changes which values are complex");
                Ok(next)
            },
        )?;
        Ok(layout.join(&last))
    }
}

/// Splits what the arms of one branch yield, and joins the results of that branch.
#[derive(Default)]
pub(super) struct ArmLayout(RefCell<Option<PartLayout>>);

impl ArmLayout {
    pub fn split<'b>(&self, yielded: Vec<Val<'b>>) -> Result<Vec<Val<'b>>> {
        if !yielded.iter().any(|value| value.is_complex()) {
            return Ok(yielded);
        }
        let (layout, parts) = PartLayout::split(&yielded);
        let mut known = self.0.borrow_mut();
        let agrees = known.as_ref().is_none_or(|known| *known == layout);
        ensure!(agrees, "the branches differ in which results are complex");
        *known = Some(layout);
        Ok(parts)
    }

    pub fn join(self, results: Vec<Val>) -> Vec<Val> {
        match self.0.into_inner() {
            Some(layout) => layout.join(&results),
            None => results,
        }
    }
}

impl<'b> Val<'b> {
    /// Whether this is a tensor of complex numbers.
    #[inline]
    pub fn is_complex(self) -> bool {
        let func = self.builder().func();
        func.ty(self.value()).as_tensor().is_some_and(|tensor| tensor.element().is_complex())
    }

    /// The real and the imaginary part. That of a real tensor is zero.
    pub fn parts(self) -> [Self; 2] {
        if !self.is_complex() {
            return [self, self.full_like(0)];
        }
        let b = self.builder();
        let known = b.complex.borrow().parts.get(&self.value()).copied();
        let parts = known.unwrap_or_else(|| {
            // Only a stand-in has no parts yet, and stand-ins will do for them.
            let ty = b.func().ty(self.value()).clone();
            let ty = with_element(&ty, ty.element().expect("it is a tensor").part_type());
            let parts = [b.undefined(ty.clone()), b.undefined(ty)];
            for part in parts {
                b.set_extents(part, &b.recorded_extents(self));
            }
            b.record_parts(self, parts.map(Self::value));
            parts.map(Self::value)
        });
        parts.map(|part| b.val(part))
    }

    /// The real part.
    pub fn real(self) -> Self {
        if self.is_complex() { self.parts()[0] } else { self }
    }

    /// The imaginary part.
    pub fn imag(self) -> Self {
        self.parts()[1]
    }

    /// The complex conjugate. A real tensor is its own.
    pub fn conj(self) -> Self {
        if self.is_complex() { self.builder().of_parts([self.real(), -self.imag()]) } else { self }
    }

    /// The absolute value as a real number, with no overflow on the way.
    pub fn modulus(self) -> Self {
        if self.is_complex() { functions::modulus(self) } else { self.abs() }
    }

    /// The angle from the positive real axis, between -π and π.
    pub fn angle(self) -> Self {
        self.imag().map2(Elementwise::Atan2, self.real())
    }

    /// `change` applied to each part, or to a real tensor itself. It must be linear, as a product
    /// with a real number is.
    pub fn map_parts(self, change: impl Fn(Self) -> Self) -> Self {
        if self.is_complex() {
            self.builder().of_parts(self.parts().map(change))
        } else {
            change(self)
        }
    }

    /// The parts side by side along a new last axis, as complex numbers lie in memory.
    pub fn complex_to_pairs(self) -> Self {
        self.then(|b| Ok(b.stack(&self.parts(), self.rank()?)))
    }

    /// Undoes [`Self::complex_to_pairs`].
    pub fn pairs_to_complex(self) -> Self {
        self.then(|b| {
            let last = axis_in(-1, self.rank()?)?;
            let count = self.dim(last);
            b.check(count.equal(2), "a complex number has 2 parts, not {}", &[count])?;
            Ok(b.of_parts([0, 1].map(|part| self.slice(last, part, 1, 1).squeeze(&[last]))))
        })
    }
}

/// A tensor type of the same shape.
fn with_element(ty: &Type, element: ElementType) -> Type {
    match ty.dims() {
        Some(dims) => TensorType::ranked(element, dims.iter().copied()).into(),
        None => TensorType::unranked(element).into(),
    }
}
