//! NumPy's `.npy` format. Either byte order and either axis order is read; little-endian row-major
//! is written.

mod dtype;
mod header;
mod strings;

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tenon_ir::ElementType;
use tenon_ir::limits::MAX_RANK;
use tenon_runtime::host::{Tensor, byte_size};
use tenon_runtime::pages::LineAligned;

use crate::budget::Budget;
use header::Header;

/// Reads the array of a file. Bare bytes are taken for the `expected` type, if that is stored so.
pub fn read_file(path: &Path, expected: Option<ElementType>) -> Result<Tensor<'static>> {
    let read = || read(BufReader::new(File::open(path)?), expected, &mut Budget::of_one_file());
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// As [`read_file`], for one of several arrays that share a budget.
pub(crate) fn read(
    mut reader: impl Read,
    expected: Option<ElementType>,
    budget: &mut Budget,
) -> Result<Tensor<'static>> {
    let header =
        Header::read(&mut reader).context("it is not a .npy array of numbers or strings")?;
    let shape = &header.shape;
    ensure!(shape.len() <= MAX_RANK, "its rank {} is above the limit of {MAX_RANK}", shape.len());
    if let Some(layout) = strings::Layout::parse(&header.dtype) {
        let items = read_items(reader, &header, layout.item_size, budget)?;
        let tensor = layout.decode(&items, shape, budget);
        budget.give_back(items.len());
        return tensor;
    }
    ensure!(
        !header.dtype.ends_with('O'),
        "its dtype |O holds pickled objects; save strings as an array of dtype str or bytes"
    );
    let dtype = dtype::parse(&header.dtype, expected).with_context(|| {
        format!("its dtype {:.40} is not an element type that the model takes", header.dtype)
    })?;
    let element = dtype.element;
    let mut bytes = read_items(reader, &header, element.size(), budget)?;
    if dtype.is_big_endian {
        for stored in bytes.chunks_exact_mut(element.part_type().size()) {
            stored.reverse();
        }
    }
    if element == ElementType::Bool {
        // A tensor would do this itself, but in a copy.
        for byte in bytes.iter_mut() {
            *byte = u8::from(*byte != 0);
        }
    }
    Ok(Tensor::from_shared(element, shape, bytes.into())?)
}

/// The items in row-major order.
fn read_items(
    mut reader: impl Read,
    header: &Header,
    item_size: usize,
    budget: &mut Budget,
) -> Result<LineAligned> {
    let shape = &header.shape;
    let size = byte_size(ElementType::U8, shape).and_then(|count| count.checked_mul(item_size));
    let size = size.with_context(|| format!("its shape {shape:?} is too large"))?;

    let mut bytes = budget.zeroed(size)?;
    reader
        .read_exact(&mut bytes)
        .with_context(|| format!("it is truncated or corrupt: its shape calls for {size} bytes"))?;
    // An archive holds the entry against its checksum once it is read to the end.
    io::copy(&mut reader.take(1), &mut io::sink())?;
    if header.is_column_major && size > 0 {
        let mut reordered = budget.zeroed(size)?;
        to_row_major(&bytes, &mut reordered, item_size, shape);
        bytes = reordered;
        budget.give_back(size);
    }
    Ok(bytes)
}

/// At most how many bytes [`write`] gives the elements.
pub fn stored_size(tensor: &Tensor) -> usize {
    match tensor.element_type() {
        ElementType::Str => strings::stored_size(tensor),
        _ => tensor.bytes().len(),
    }
}

/// Strings become a `U` array if they are text, and else an `S` array.
pub fn write(writer: &mut impl Write, tensor: &Tensor, strings_are_text: bool) -> Result<()> {
    if tensor.element_type() == ElementType::Str {
        return strings::write(writer, tensor, strings_are_text);
    }
    let dtype = dtype::spell(tensor.element_type());
    Header { dtype, is_column_major: false, shape: tensor.shape().to_vec() }.write(writer)?;
    Ok(writer.write_all(tensor.bytes())?)
}

fn to_row_major(column_major: &[u8], row_major: &mut [u8], element_size: usize, shape: &[usize]) {
    for (position, element) in row_major.chunks_exact_mut(element_size).enumerate() {
        // The last axis varies fastest in the result, and slowest in the source.
        let mut rest = position;
        let mut source = 0;
        for extent in shape.iter().rev() {
            source = source * extent + rest % extent;
            rest /= extent;
        }
        element.copy_from_slice(&column_major[source * element_size..][..element_size]);
    }
}
