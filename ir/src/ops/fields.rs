//! How the typed fields of ops are spelled as attributes.

use std::sync::Arc;

use tenon_element::ElementType;

use super::{Axes, DispatchKey, Elementwise};
use crate::{Attr, Attrs, Dense, Type};

/// A field of an op. One that holds its default has no attribute.
pub(super) trait Field: Sized {
    /// What the attribute must be, for messages.
    const EXPECTED: &str;

    fn to_attr(&self) -> Option<Attr>;

    fn from_attr(attr: Option<&Attr>) -> Option<Self>;
}

pub(super) fn take_field<F: Field>(attrs: &mut Attrs, name: &str) -> Result<F, String> {
    F::from_attr(attrs.remove(name).as_ref())
        .ok_or_else(|| format!("attribute '{name}' must be {}", F::EXPECTED))
}

macro_rules! fields {
    ($($ty:ty, $expected:literal, |$field:ident| $to:expr, |$attr:ident| $from:expr;)*) => {$(
        impl Field for $ty {
            const EXPECTED: &str = $expected;

            fn to_attr(&self) -> Option<Attr> {
                let $field = self;
                $to
            }

            fn from_attr($attr: Option<&Attr>) -> Option<Self> {
                $from
            }
        }
    )*};
}

fields! {
    bool, "a boolean", |flag| flag.then_some(Attr::Bool(true)), |attr| attr.map_or(Some(false), Attr::as_bool);
    i64, "an integer", |value| Some(Attr::Int(*value)), |attr| attr?.as_int();
    usize, "a non-negative integer", |value| Some(Attr::Int(*value as i64)), |attr| attr?.as_int()?.try_into().ok();
    Arc<str>, "a string", |text| Some(text.clone().into()), |attr| attr?.as_str().map(Into::into);
    Dense, "a dense tensor", |dense| Some(dense.clone().into()), |attr| attr?.as_dense().cloned();
    Type, "a type", |ty| Some(ty.clone().into()), |attr| attr?.as_type().cloned();
    ElementType, "an element type", |element| Some((*element).into()), |attr| attr?.as_element();
    Elementwise, "the name of an elementwise op",
        |function| Some(function.mnemonic().into()), |attr| Self::from_mnemonic(attr?.as_str()?);
    DispatchKey, "\"rank\", \"shape\" or \"value\"",
        |key| Some(key.name().into()), |attr| Self::from_name(attr?.as_str()?);
    Axes, "an array of non-negative integers", |axes| Some(write_array(axes)), |attr| read_array(attr?);
    Arc<[Elementwise]>, "an array of names of elementwise ops",
        |items| (!items.is_empty()).then(|| write_array(items)), |attr| attr.map_or(Some([].into()), read_array);
    Arc<[DispatchKey]>, "an array of \"rank\", \"shape\" and \"value\"",
        |keys| Some(write_array(keys)), |attr| read_array(attr?);
    Arc<[Option<usize>]>, "an array of axes and -1",
        |axes| Some(Attr::array(axes.iter().map(|axis| axis.map_or(-1, |axis| axis as i64)))),
        |attr| attr?.as_array()?.iter().map(|axis| Some(axis.as_int().filter(|&axis| axis >= -1)?.try_into().ok())).collect();
}

impl<F: Field> Field for Option<F> {
    const EXPECTED: &str = F::EXPECTED;

    fn to_attr(&self) -> Option<Attr> {
        self.as_ref()?.to_attr()
    }

    fn from_attr(attr: Option<&Attr>) -> Option<Self> {
        attr.map_or(Some(None), |attr| F::from_attr(Some(attr)).map(Some))
    }
}

pub(super) fn write_array<F: Field>(items: &[F]) -> Attr {
    Attr::array(items.iter().filter_map(F::to_attr))
}

pub(super) fn read_array<F: Field, C: FromIterator<F>>(attr: &Attr) -> Option<C> {
    attr.as_array()?.iter().map(|item| F::from_attr(Some(item))).collect()
}
