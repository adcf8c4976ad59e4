//! One call of a kernel: reading its operands, and making its result.

use std::fmt;

use tenon_ir::ElementType;
use tenon_runtime::host::{
    Element, RunError, RunStrings, StringReader, StringWriter, Tally, Tensor,
};

use crate::Result;

/// Fetching one element takes about as long as looking at this many bytes.
pub const WORK_PER_ELEMENT: usize = 8;
/// How much of a string a message shows.
const SHOWN_BYTES: usize = 60;

pub struct Call<'a, 't, 'c> {
    pub operands: &'a [Tensor<'a>],
    pub strings: &'a RunStrings,
    pub tally: &'t mut Tally<'c>,
}

/// An operand of strings. A scalar has the same one at every offset.
pub struct Strings<'a> {
    handles: Numbers<'a, u64>,
    reader: StringReader<'a>,
}

/// As [`Strings`].
#[derive(Clone, Copy)]
pub struct Numbers<'a, T>(&'a [T]);

impl<'a> Strings<'a> {
    #[inline]
    pub fn get(&mut self, offset: usize) -> Result<&'a [u8]> {
        self.reader.get(self.handles.get(offset))
    }

    pub fn len(&self) -> usize {
        self.handles.0.len()
    }
}

impl<T: Copy> Numbers<'_, T> {
    #[inline]
    pub fn get(self, offset: usize) -> T {
        if let [only] = self.0 { *only } else { self.0[offset] }
    }
}

impl<'a> Call<'a, '_, '_> {
    pub fn operand(&self, position: usize) -> Result<&'a Tensor<'a>> {
        self.operands.get(position).ok_or_else(|| RunError::internal("an operand is missing"))
    }

    pub fn strings(&self, position: usize) -> Result<Strings<'a>> {
        let operand = self.operand(position)?;
        if operand.element_type() != ElementType::Str {
            fail!("expected strings, found {operand:?}");
        }
        Ok(Strings { handles: Numbers(operand.handles()), reader: self.strings.reader() })
    }

    pub fn numbers<T: Element>(&self, position: usize) -> Result<Numbers<'a, T>> {
        self.operand(position)?.as_slice().map(Numbers).map_err(RunError::internal)
    }

    /// The shape that those operands have which are no scalars, from position `first` on.
    pub fn common_shape(&self, first: usize) -> Result<&'a [usize]> {
        let shapes = self.operands[first..].iter().map(Tensor::shape);
        let mut shapes = shapes.filter(|shape| !shape.is_empty());
        let shape = shapes.next().unwrap_or(&[]);
        if let Some(other) = shapes.find(|&other| other != shape) {
            fail!("the shapes {shape:?} and {other:?} differ");
        }
        Ok(shape)
    }

    /// A number for each string of the first operand. `compute` is given its offset too.
    #[inline]
    pub fn number_for_each<T: Element + 'static>(
        &mut self,
        mut compute: impl FnMut(&'a [u8], usize, &mut Tally) -> Result<T>,
    ) -> Result {
        let shape = self.common_shape(0)?;
        let count = shape.iter().product();
        let mut strings = self.strings(0)?;
        let mut results = self.tally.vector(count)?;
        for offset in 0..count {
            self.tally.spend(WORK_PER_ELEMENT)?;
            results.push(compute(strings.get(offset)?, offset, self.tally)?);
        }
        tensor(shape, results)
    }

    /// A string for each string of the first operand, which `append` writes.
    #[inline]
    pub fn string_for_each(
        &mut self,
        mut append: impl FnMut(&'a [u8], usize, &mut StringWriter, &mut Tally) -> Result<()>,
    ) -> Result {
        let mut strings = self.strings(0)?;
        self.tabulate_strings(self.common_shape(0)?, |offset, writer, tally| {
            append(strings.get(offset)?, offset, writer, tally)
        })
    }

    /// The strings that `append` writes for each offset of a shape.
    #[inline]
    pub fn tabulate_strings(
        &mut self,
        shape: &[usize],
        mut append: impl FnMut(usize, &mut StringWriter, &mut Tally) -> Result<()>,
    ) -> Result {
        let count: usize = shape.iter().product();
        // Room for short words spares most calls any growth.
        let text_len = count.min(Tally::STRIDE) * size_of::<u64>();
        let mut writer = StringWriter::new(self.tally, count, text_len)?;
        for offset in 0..count {
            append(offset, &mut writer, self.tally)?;
            writer.end(self.tally)?;
        }
        writer.finish(self.tally, shape)
    }
}

pub fn tensor<T: Element + 'static>(shape: &[usize], elements: Vec<T>) -> Result {
    let mut elements = elements;
    // The run counts a result by its length.
    elements.shrink_to_fit();
    Tensor::from_vec(shape, elements).map_err(RunError::internal)
}

/// The offset of the first byte that is `wanted`, or else the length.
#[inline]
pub fn find(tally: &mut Tally, bytes: &[u8], mut wanted: impl FnMut(u8) -> bool) -> Result<usize> {
    for (index, stride) in bytes.chunks(Tally::STRIDE).enumerate() {
        let found = stride.iter().position(|&byte| wanted(byte));
        tally.spend(found.unwrap_or(stride.len()))?;
        if let Some(offset) = found {
            return Ok(index * Tally::STRIDE + offset);
        }
    }
    Ok(bytes.len())
}

/// The start of a string, for a message.
pub fn shown(string: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let (start, rest) = string.split_at(string.len().min(SHOWN_BYTES));
        write!(
            f,
            "{:?}{}",
            String::from_utf8_lossy(start),
            if rest.is_empty() { "" } else { "..." }
        )
    })
}
