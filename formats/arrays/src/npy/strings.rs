//! NumPy's arrays of strings: `S`, of bytes, and `U`, of code points. Every item has one width, and
//! is padded to it with zeros, so a string cannot end with a zero of its own.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use tenon_ir::StringPool;
use tenon_runtime::host::Tensor;

use super::header::Header;
use crate::budget::Budget;

const CODE_POINT_BYTES: usize = 4;

/// The dtype of an array of strings.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The bytes of one item.
    pub item_size: usize,
    /// How to read a code point, in a `U` array.
    code_point: Option<fn([u8; CODE_POINT_BYTES]) -> u32>,
}

impl Layout {
    pub fn parse(dtype: &str) -> Option<Self> {
        let name = dtype.strip_prefix(['<', '>', '=', '|']).unwrap_or(dtype);
        let (kind, width) = name.split_at_checked(1)?;
        let width: usize = width.parse().ok()?;
        let code_point =
            if dtype.starts_with('>') { u32::from_be_bytes } else { u32::from_le_bytes };
        match kind {
            "S" => Some(Self { item_size: width, code_point: None }),
            "U" => {
                let item_size = width.checked_mul(CODE_POINT_BYTES)?;
                Some(Self { item_size, code_point: Some(code_point) })
            }
            _ => None,
        }
    }

    /// The tensor whose items, in row-major order, are `stored`. Code points become UTF-8.
    pub fn decode(
        self,
        stored: &[u8],
        shape: &[usize],
        budget: &mut Budget,
    ) -> Result<Tensor<'static>> {
        let count = shape.iter().product();
        let mut ends = budget.vector(count)?;
        // This one stands for the handles.
        drop(budget.vector::<u64>(count)?);
        let mut text = budget.vector(stored.len())?;
        for position in 0..count {
            let start = text.len();
            let item = &stored[position * self.item_size..][..self.item_size];
            if let Some(code_point) = self.code_point {
                for code in item.as_chunks().0.iter().copied().map(code_point) {
                    let character = char::from_u32(code).with_context(|| {
                        format!("item {position} holds {code:#x}, which is no Unicode scalar value")
                    })?;
                    text.extend_from_slice(
                        character.encode_utf8(&mut [0; char::MAX_LEN_UTF8]).as_bytes(),
                    );
                }
            } else {
                text.extend_from_slice(item);
            }
            let padding = text[start..].iter().rev().take_while(|&&byte| byte == 0).count();
            text.truncate(text.len() - padding);
            ends.push(text.len());
        }
        text.shrink_to_fit();
        Ok(Tensor::from_pool(shape, StringPool::new(text, ends))?)
    }
}

/// At most how many bytes [`write`] gives the items.
pub fn stored_size(tensor: &Tensor) -> usize {
    let longest = (0..tensor.len()).map(|offset| tensor.string(offset).len()).max().unwrap_or(0);
    (longest * CODE_POINT_BYTES).saturating_mul(tensor.len())
}

/// Writes a `U` array if the strings are text, and else an `S` array.
pub fn write(writer: &mut impl Write, tensor: &Tensor, are_text: bool) -> Result<()> {
    // NumPy gives even empty strings a width of 1.
    let mut width = 1;
    for (position, string) in tensor.strings()?.enumerate() {
        ensure!(
            string.last() != Some(&0),
            "string {position} ends with a zero byte, which NumPy would take for padding"
        );
        width = width.max(if are_text {
            text(string, position)?.chars().count()
        } else {
            string.len()
        });
    }
    let dtype = if are_text { format!("<U{width}") } else { format!("|S{width}") };
    Header { dtype, is_column_major: false, shape: tensor.shape().to_vec() }.write(writer)?;

    let mut item = Vec::new();
    for (position, string) in tensor.strings()?.enumerate() {
        item.clear();
        if are_text {
            item.extend(text(string, position)?.chars().flat_map(|it| u32::from(it).to_le_bytes()));
            item.resize(width * CODE_POINT_BYTES, 0);
        } else {
            item.extend_from_slice(string);
            item.resize(width, 0);
        }
        writer.write_all(&item)?;
    }
    Ok(())
}

fn text(string: &[u8], position: usize) -> Result<&str> {
    str::from_utf8(string).with_context(|| format!("string {position} is not UTF-8"))
}
