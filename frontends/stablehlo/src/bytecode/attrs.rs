//! Attributes and locations, of VHLO and of the builtin dialect. An attribute that no lowering
//! reads becomes `unit`.

use std::sync::Arc;

use bytes::Bytes;
use tenon_ir::{Attr, Attrs, Dense, ElementType};

use super::cursor::Cursor;
use super::{Encoding, File, RawOp, lookup};
use crate::{Result, damaged};

mod builtin {
    pub const DICTIONARY: usize = 1;
    pub const STRING: usize = 2;
    pub const CALL_SITE: usize = 10;
    pub const NAMED_LOCATION: usize = 14;
}

mod vhlo {
    pub const ARRAY: usize = 1;
    pub const BOOLEAN: usize = 2;
    pub const COMPARISON_DIRECTION: usize = 3;
    pub const COMPARISON_TYPE: usize = 4;
    pub const DICTIONARY: usize = 6;
    pub const FFT_TYPE: usize = 7;
    pub const FLOAT: usize = 8;
    pub const INTEGER: usize = 9;
    pub const STRING: usize = 14;
    pub const TENSOR: usize = 15;
    pub const TRANSPOSE: usize = 16;
}

/// How deep arrays and dictionaries may nest.
const MAX_DEPTH: usize = 16;
/// The most items of arrays and dictionaries that are decoded. They may refer to each other, so a
/// small file can hold any number.
const MAX_ITEMS: usize = 1 << 21;

impl File<'_> {
    /// An op's attributes that `wanted` accepts. Its properties are only a row of values, which
    /// `names` names.
    pub fn attrs_of(
        &self,
        op: &RawOp,
        names: &[&str],
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Attrs> {
        let mut attrs = Attrs::new();
        if let Some(Attr::Dict(all)) = op.attrs.map(|index| self.attr(index, 0)).transpose()? {
            attrs.extend(Arc::unwrap_or_clone(all).into_iter().filter(|(name, _)| wanted(name)));
        }
        if let Some(index) = op.properties {
            let mut row = *lookup(&self.properties, index, "set of properties")?;
            for &name in names {
                let index = row.number()?;
                if wanted(name) {
                    attrs.insert(name.into(), self.attr(index, 0)?);
                }
            }
        }
        Ok(attrs)
    }

    /// The name that a location holds, if any.
    pub fn location_name(&self, mut index: usize) -> Result<Option<Arc<str>>> {
        for _ in 0..MAX_DEPTH {
            let entry = lookup(&self.attrs, index, "location")?;
            let mut data = entry.data;
            match (entry.encoding, data.number()) {
                (Encoding::Builtin, Ok(builtin::CALL_SITE)) => index = data.number()?,
                (Encoding::Builtin, Ok(builtin::NAMED_LOCATION)) => {
                    return self.text(data.number()?, 0).map(Some);
                }
                _ => break,
            }
        }
        Ok(None)
    }

    fn attr(&self, index: usize, depth: usize) -> Result<Attr> {
        let entry = lookup(&self.attrs, index, "attribute")?;
        if entry.encoding == Encoding::Foreign {
            return Ok(Attr::Unit);
        }
        let data = &mut { entry.data };
        Ok(match (entry.encoding, data.number()?) {
            (Encoding::Builtin, builtin::STRING) | (Encoding::Vhlo, vhlo::STRING) => {
                lookup(&self.strings, data.number()?, "string")?.clone().into()
            }
            (Encoding::Builtin, builtin::DICTIONARY) | (Encoding::Vhlo, vhlo::DICTIONARY) => {
                let item = |data: &mut Cursor| {
                    Ok((self.text(data.number()?, depth + 1)?, self.item(data, depth)?))
                };
                self.check_growth(depth)?;
                Attrs::from_iter(data.list(item)?).into()
            }
            (Encoding::Vhlo, vhlo::ARRAY) => Attr::array(data.list(|data| self.item(data, depth))?),
            (Encoding::Vhlo, vhlo::BOOLEAN) => (data.number()? != 0).into(),
            (Encoding::Vhlo, vhlo::COMPARISON_DIRECTION) => {
                case(data, &["EQ", "NE", "GE", "GT", "LE", "LT"])?
            }
            (Encoding::Vhlo, vhlo::COMPARISON_TYPE) => {
                case(data, &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"])?
            }
            (Encoding::Vhlo, vhlo::FFT_TYPE) => case(data, &["FFT", "IFFT", "RFFT", "IRFFT"])?,
            (Encoding::Vhlo, vhlo::TRANSPOSE) => {
                case(data, &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])?
            }
            (Encoding::Vhlo, vhlo::FLOAT | vhlo::INTEGER) => self.scalar(data)?,
            (Encoding::Vhlo, vhlo::TENSOR) => match entry.tensor.get() {
                Some(known) => Dense::clone(known).into(),
                None => self.tensor(data)?.map_or(Attr::Unit, |new| {
                    Dense::clone(entry.tensor.get_or_init(|| new.into())).into()
                }),
            },
            _ => Attr::Unit,
        })
    }

    fn item(&self, data: &mut Cursor, depth: usize) -> Result<Attr> {
        self.check_growth(depth)?;
        self.attr(data.number()?, depth + 1)
    }

    fn check_growth(&self, depth: usize) -> Result<()> {
        self.items_decoded.update(|count| count + 1);
        if depth >= MAX_DEPTH || self.items_decoded.get() > MAX_ITEMS {
            return Err(format!(
                "attributes pass the limit of {MAX_DEPTH} levels or {MAX_ITEMS} items"
            ));
        }
        Ok(())
    }

    fn text(&self, index: usize, depth: usize) -> Result<Arc<str>> {
        match self.attr(index, depth)? {
            Attr::String(text) => Ok(text),
            _ => Err(damaged(format!("attribute {index} is not a name"))),
        }
    }

    fn scalar(&self, data: &mut Cursor) -> Result<Attr> {
        let Some(element) = self.element(data.number()?)?.filter(|ty| !ty.is_complex()) else {
            return Ok(Attr::Unit);
        };
        let bits = if element.size() == 1 { data.byte()?.into() } else { data.signed()? as u64 };
        let number = element.decode(bits & u64::MAX >> (64 - element.bits()));
        Ok(if element.is_float() {
            number.to_f64().into()
        } else {
            number.to_i64().map_or(Attr::Unit, Attr::Int)
        })
    }

    /// `None` if Tenon lacks the element type. One element may stand for all.
    fn tensor(&self, data: &mut Cursor) -> Result<Option<Dense>> {
        let ty = self.ty(data.number()?)?;
        let blob = data.blob()?.rest();
        let Some(ty) = ty.as_tensor() else {
            return Ok(None);
        };
        let element = ty.element();
        let unsized_constant = || damaged("a constant has no fixed size");
        let (shape, count) =
            ty.static_shape().zip(ty.static_count()).ok_or_else(unsized_constant)?;
        let count = count as usize;
        let mask = u64::MAX >> (64 - element.part_type().bits());
        // Booleans take a bit each, and a splat of them fills its byte.
        let is_packed = element == ElementType::Bool && blob.len() == count.div_ceil(8);
        let dense = if is_packed {
            Dense::new(
                element,
                &shape,
                Bytes::from_iter((0..count).map(|bit| blob[bit / 8] >> (bit % 8) & 1)),
            )
        } else if blob.len() == element.size() && element.is_complex() {
            Dense::splat_bytes(element, &shape, blob)
        } else if blob.len() == element.size() {
            Dense::splat_bits(element, &shape, element.read_bits(blob, 0) & mask)
        } else if element.bits() < 8 {
            Dense::new(element, &shape, Bytes::from_iter(blob.iter().map(|byte| byte & mask as u8)))
        } else {
            Dense::new(element, &shape, self.bytes.slice_ref(blob))
        };
        dense.map(Some).map_err(damaged)
    }
}

fn case(data: &mut Cursor, cases: &[&str]) -> Result<Attr> {
    lookup(cases, data.number()?, "case of an enumeration").map(|&case| case.into())
}
