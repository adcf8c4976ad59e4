//! Right operands that are packed once, for many products.
#![allow(unsafe_code)]

use std::sync::Arc;

use tenon_element::ElementType;

use crate::kernels::Error;
use crate::kernels::layout::{OffsetMap, checked_size, first_element};
use crate::kernels::micro::{Buffer, Microkernels, PanelLayout, StridedMatrix};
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
        let kernels = Microkernels::new(element)?;
        let size = element.size();
        let start = first_element(bytes, shape, strides, size)?;
        let steps: Vec<_> = strides.iter().map(|stride| stride * size as isize).collect();
        let (&[ref batch @ .., rows, columns], &[.., row_step, column_step]) = (shape, &steps[..])
        else {
            return Err(Error::Invalid("a matrix needs two axes"));
        };
        let first = StridedMatrix { start, rows, columns, row_step, column_step };
        let layout = PanelLayout::new(&kernels, rows, columns, rows)?;

        // A broadcast matrix is packed once.
        let mut distinct = batch.to_vec();
        let mut batch_steps = vec![0; batch.len()];
        let mut total_bytes = layout.bytes;
        for axis in (0..batch.len()).rev() {
            if steps[axis] == 0 {
                distinct[axis] = distinct[axis].min(1);
            }
            if distinct[axis] > 1 {
                batch_steps[axis] = total_bytes as isize;
            }
            total_bytes = checked_size([total_bytes, distinct[axis]])?;
        }
        let count = total_bytes.checked_div(layout.bytes).unwrap_or(0);

        let buffer = Buffer::new(total_bytes)?;
        let sources = OffsetMap::new(distinct.into_iter().zip(steps));
        for index in 0..count {
            let start = first.start.wrapping_offset(sources.offset(index));
            // SAFETY: `bytes` holds the view, and the buffer has room for each distinct matrix.
            unsafe {
                let to = buffer.start().add(index * layout.bytes);
                layout.pack(&kernels, StridedMatrix { start, ..first }, 0..columns, 0, to);
            }
        }
        Ok(Arc::new(Self {
            kernels,
            shape: shape.to_vec(),
            batch_steps,
            layout,
            buffer,
            stays_in_cache: layout.bytes <= Target::host().l2_block_bytes / 2,
        }))
    }
}
