//! Parses constant tensors: one value for all elements, nested lists, or bytes in hexadecimal.

use tenon_element::{ElementType, Number};

use super::Parser;
use super::cursor::Parsed;
use crate::types::element_count;
use crate::{Attr, Dense, Type};

impl Parser<'_> {
    /// The rest of `dense<..> : type`, which began at `start`, and that type.
    pub(super) fn dense(&mut self, start: usize) -> Parsed<(Attr, Type)> {
        // The type comes last, and says how to read the rest.
        let contents = self.cursor.offset();
        self.cursor.skip_angled()?;
        self.cursor.expect(":")?;
        let type_start = self.cursor.offset();
        let ty = self.ty()?;
        if matches!(ty, Type::Opaque(_)) {
            return Ok((Attr::Opaque(self.cursor.spelled_since(start)), ty));
        }
        let Some((element, shape)) =
            ty.as_shaped().and_then(|ty| Some((ty.element(), ty.static_shape()?)))
        else {
            return Err(self
                .cursor
                .error_at(type_start, "a constant needs a tensor type of static shape"));
        };
        let end = self.cursor.jump(contents);
        self.cursor.expect("<")?;
        let dense = match self.cursor.rest().chars().next() {
            Some('>') => Dense::new(element, &shape, Vec::new()),
            _ if element == ElementType::Str => {
                let mut strings = Vec::new();
                let listed = if self.cursor.sees("[") { &shape[..] } else { &[] };
                self.rows(listed, &mut |parser| {
                    parser.cursor.byte_string().map(|string| strings.push(string))
                })?;
                Dense::from_strings(&shape, strings)
            }
            Some('"') => from_hex(element, &shape, self.cursor.raw_string()?),
            Some('[') => {
                let mut bytes = Vec::new();
                self.rows(&shape, &mut |parser| parser.push_element(element, &mut bytes))?;
                Dense::new(element, &shape, bytes)
            }
            _ => {
                let mut bytes = Vec::new();
                self.push_element(element, &mut bytes)?;
                Dense::splat_bytes(element, &shape, &bytes)
            }
        };
        self.cursor.expect(">")?;
        self.cursor.restore(end);
        dense
            .map(|dense| (Attr::Dense(dense), ty))
            .map_err(|complaint| self.cursor.error_at(start, complaint))
    }

    /// Nested lists of this shape, of which `element` reads each element.
    fn rows(
        &mut self,
        shape: &[i64],
        element: &mut dyn FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        let Some((&extent, inner)) = shape.split_first() else {
            return element(self);
        };
        let start = self.cursor.offset();
        self.cursor.expect("[")?;
        match self.list_until("]", |parser| parser.rows(inner, element))?.len() {
            count if count as i64 == extent => Ok(()),
            count => Err(self.cursor.error_at(
                start,
                format!("this list has {count} items, but the type says {extent}"),
            )),
        }
    }

    /// Appends the bytes of one element. MLIR spells a complex one as `(real, imaginary)`.
    fn push_element(&mut self, element: ElementType, bytes: &mut Vec<u8>) -> Parsed<()> {
        if element.is_complex() {
            for opening in ["(", ","] {
                self.cursor.expect(opening)?;
                self.push_element(element.part_type(), bytes)?;
            }
            return self.cursor.expect(")");
        }
        let start = self.cursor.offset();
        let bits = literal_bits(element, self.cursor.literal()?)
            .map_err(|complaint| self.cursor.error_at(start, complaint))?;
        element.push_bits(bytes, bits);
        Ok(())
    }
}

fn from_hex(element: ElementType, shape: &[i64], digits: &str) -> Result<Dense, String> {
    let bytes = const_hex::decode(digits).ok().filter(|_| digits.starts_with("0x"));
    let bytes = bytes.ok_or("expected \"0x\" and pairs of hexadecimal digits")?;
    let count = element_count(shape).unwrap_or(i64::MAX) as usize;
    if element == ElementType::Bool && bytes.len() == count.div_ceil(8) {
        let flags: Vec<_> = (0..count).map(|index| bytes[index / 8] >> (index % 8) & 1).collect();
        Dense::new(element, shape, flags)
    } else if bytes.len() == element.size() {
        Dense::splat_bytes(element, shape, &bytes)
    } else {
        Dense::new(element, shape, bytes)
    }
}

/// The bit pattern that a literal stands for. For a float, hexadecimal digits are that pattern.
pub(super) fn literal_bits(element: ElementType, literal: &str) -> Result<u64, String> {
    let invalid = || format!("'{literal:.40}' is not a value of type {element}");
    if element.is_complex() {
        return Err("a complex number is spelled as a constant tensor".into());
    }
    let (sign, magnitude) =
        literal.strip_prefix('-').map_or((1, literal), |magnitude| (-1, magnitude));
    let hex = magnitude.strip_prefix("0x");
    if element.is_float() && hex.is_none() {
        let value = literal
            .parse()
            .ok()
            .filter(|_| magnitude.starts_with(|first: char| first.is_ascii_digit()));
        return value.map(|value| element.encode(Number::Float(value))).ok_or_else(invalid);
    }
    let magnitude = match (literal, element) {
        ("true", ElementType::Bool) => Ok(1),
        ("false", ElementType::Bool) => Ok(0),
        _ => hex.map_or_else(|| magnitude.parse(), |digits| u64::from_str_radix(digits, 16)),
    };
    let value = sign * i128::from(magnitude.map_err(|_| invalid())?);
    let all_ones = (1 << element.bits()) - 1;
    let (least, most) = element.integer_range().unwrap_or((0, all_ones));
    // Hexadecimal digits spell the bits, so they may pass the greatest signed value.
    let most = if hex.is_some() { all_ones } else { most };
    if !(least..=most).contains(&value) {
        return Err(format!("{literal:.40} is out of range for {element}"));
    }
    Ok((value & all_ones) as u64)
}
