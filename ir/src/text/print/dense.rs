//! How constant tensors are spelled. Every element keeps its bits.

use std::fmt::{self, Display, Formatter};

use tenon_element::{ElementType, Number};

use super::Style;
use super::attrs::quoted_bytes;
use super::types::commas;
use crate::Dense;

/// Tensors of more elements than this print as their bytes, as in MLIR.
const LONGEST_LIST: usize = 100;

impl Display for Dense {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Style::default().write_dense(f, self)
    }
}

impl Style {
    pub(super) fn write_dense(self, f: &mut Formatter<'_>, dense: &Dense) -> fmt::Result {
        self.write_contents(f, dense)?;
        write!(f, " : {}", dense.ty())
    }

    /// `dense<..>`, without the type.
    pub(super) fn write_contents(self, f: &mut Formatter<'_>, dense: &Dense) -> fmt::Result {
        if dense.is_empty() {
            f.write_str("dense<>")
        } else if dense.element().is_complex() {
            write_hex(f, dense.bytes())
        } else if dense.has_equal_elements() {
            write!(f, "dense<{}>", fmt::from_fn(|f| write_element(f, dense, 0)))
        } else if self.elide_above.is_some_and(|most| dense.len() > most) {
            f.write_str("dense_resource<__elided__>")
        } else if dense.len() <= LONGEST_LIST || dense.element() == ElementType::Str {
            write!(f, "dense<{}>", fmt::from_fn(|f| write_list(f, dense, dense.shape(), 0)))
        } else if dense.element() == ElementType::Bool {
            let pack = |flags: &[u8]| flags.iter().rev().fold(0, |byte, flag| byte << 1 | flag);
            write_hex(f, &dense.bytes().chunks(8).map(pack).collect::<Vec<_>>())
        } else {
            write_hex(f, dense.bytes())
        }
    }
}

fn write_list(f: &mut Formatter<'_>, dense: &Dense, shape: &[i64], row: usize) -> fmt::Result {
    let Some((&extent, inner)) = shape.split_first() else {
        return write_element(f, dense, row);
    };
    let rows = row * extent as usize..(row + 1) * extent as usize;
    write!(
        f,
        "[{}]",
        commas(rows.map(|row| fmt::from_fn(move |f| write_list(f, dense, inner, row))))
    )
}

fn write_element(f: &mut Formatter<'_>, dense: &Dense, index: usize) -> fmt::Result {
    match dense.element() {
        ElementType::Str => quoted_bytes(dense.string(index)).fmt(f),
        element => literal(element, dense.bits(index)).fmt(f),
    }
}

fn write_hex(f: &mut Formatter<'_>, bytes: &[u8]) -> fmt::Result {
    f.write_str("dense<\"0x")?;
    bytes.chunks(1 << 14).try_for_each(|chunk| f.write_str(&const_hex::encode_upper(chunk)))?;
    f.write_str("\">")
}

/// One element. A float that no decimal stands for is spelled as its bits.
pub(super) fn literal(element: ElementType, bits: u64) -> impl Display {
    fmt::from_fn(move |f| match element.decode(bits) {
        Number::Int(value) if element == ElementType::Bool => write!(f, "{}", value != 0),
        Number::Int(value) => write!(f, "{value}"),
        Number::Float(value) if value.is_finite() => {
            f.write_str(&decimal(value, element != ElementType::F64))
        }
        Number::Float(_) => write!(f, "0x{bits:00$X}", 2 * element.size()),
    })
}

fn decimal(value: f64, is_narrow: bool) -> String {
    // MLIR reads a decimal as an `f64` and rounds that, which for a few values is not the nearest
    // `f32`.
    let narrow = format!("{:?}", value as f32);
    let text = match narrow.parse::<f64>() {
        Ok(read) if is_narrow && f64::from(read as f32) == value => narrow,
        _ => format!("{value:?}"),
    };
    if text.contains('.') { text } else { text.replace('e', ".0e") }
}
