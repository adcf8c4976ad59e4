//! Right operands that are packed once, for many products.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use tenon_element::ElementType;

use crate::kernels::layout::{OffsetMap, checked_size, first_element};
use crate::kernels::micro::{Buffer, Microkernels, PanelLayout, StridedMatrix};
use crate::kernels::{Error, Packed};
use crate::target::Target;

/// A batch of right operands, in panels.
#[derive(Debug)]
pub struct PackedMatrix {
    pub(super) kernels: Microkernels,
    /// That of the source.
    pub(super) shape: Vec<usize>,
    /// For each batch axis, the bytes between matrices; zero where the source was broadcast.
    pub(super) batch_steps: Vec<isize>,
    pub(super) layout: PanelLayout,
    pub(super) buffer: Buffer,
    /// Whether a matrix stays in the second-level cache, so that nothing is gained by prefetching.
    pub(super) stays_in_cache: bool,
}

impl PackedMatrix {
    /// Packs a view of shape `[batch.., k, n]`. Strides count
    /// elements, and `bytes` starts with the lowest element that the view reaches.
    pub fn new(
        element: ElementType,
        shape: &[usize],
        strides: &[isize],
        bytes: &[u8],
    ) -> Result<Arc<Self>, Error> {
        let size = element.size();
        let start = first_element(bytes, shape, strides, size)?;
        let packed = Self::with_buffer(element, shape, strides, Buffer::new)?;
        let Self { kernels, layout, buffer, .. } = &packed;

        let steps: Vec<_> = strides.iter().map(|stride| stride * size as isize).collect();
        let (&[.., rows, columns], &[.., row_step, column_step]) = (shape, &steps[..]) else {
            unreachable!("the layout is that of a matrix");
        };
        let first = StridedMatrix { start, rows, columns, row_step, column_step };
        let sources = OffsetMap::new(distinct_batch(shape, strides).into_iter().zip(steps));
        let count = buffer.bytes().len().checked_div(layout.bytes).unwrap_or(0);
        for index in 0..count {
            let start = first.start.wrapping_offset(sources.offset(index));
            // SAFETY: `bytes` holds the view, and the buffer has room for each distinct matrix.
            unsafe {
                let to = buffer.start().add(index * layout.bytes);
                layout.pack(kernels, StridedMatrix { start, ..first }, 0..columns, 0, to);
            }
        }
        Ok(Arc::new(packed))
    }

    pub(super) fn restore(
        element: ElementType,
        shape: &[usize],
        strides: &[isize],
        parts: &[Bytes],
    ) -> Result<Self, Error> {
        Self::with_buffer(element, shape, strides, |len| Buffer::restored(parts, len))
    }

    /// Lays the view out, and asks for a buffer of the length that this takes.
    fn with_buffer(
        element: ElementType,
        shape: &[usize],
        strides: &[isize],
        buffer: impl FnOnce(usize) -> Result<Buffer, Error>,
    ) -> Result<Self, Error> {
        let &[.., rows, columns] = shape else {
            return Err(Error::Invalid("a matrix needs two axes"));
        };
        let kernels = Microkernels::new(element)?;
        let layout = PanelLayout::new(&kernels, rows, columns, rows)?;
        let distinct = distinct_batch(shape, strides);
        let mut batch_steps = vec![0; distinct.len()];
        let mut total_bytes = layout.bytes;
        for axis in (0..distinct.len()).rev() {
            if distinct[axis] > 1 {
                batch_steps[axis] = total_bytes as isize;
            }
            total_bytes = checked_size([total_bytes, distinct[axis]])?;
        }
        Ok(Self {
            kernels,
            shape: shape.to_vec(),
            batch_steps,
            layout,
            buffer: buffer(total_bytes)?,
            stays_in_cache: layout.bytes <= Target::host().l2_block_bytes / 2,
        })
    }
}

impl Packed for PackedMatrix {
    fn parts(&self) -> Vec<Cow<'_, [u8]>> {
        self.buffer.parts()
    }
}

/// How many matrices there are along each batch axis. A broadcast one is packed once.
fn distinct_batch(shape: &[usize], strides: &[isize]) -> Vec<usize> {
    let batch = shape[..shape.len() - 2].iter().zip(strides);
    batch.map(|(&extent, &stride)| if stride == 0 { extent.min(1) } else { extent }).collect()
}
