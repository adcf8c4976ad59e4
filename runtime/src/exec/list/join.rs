//! A list's items as one tensor: `core.list_stack` and `core.list_concat`.

use tenon_element::ElementType;

use super::{Items, List};
use crate::exec::heap::Heap;
use crate::exec::view::{Shape, View, show};
use crate::exec::{Result, fail};
use crate::host::RunError;

/// Finding one piece of an item takes about as long as copying this many bytes.
const WORK_PER_PIECE: usize = 64;

impl List {
    pub fn stacked_shape(&self, fallback: Option<&[i64]>) -> Result<Shape> {
        let mut items = self.witnesses();
        if let Some(first) = items.next()
            && let Some(other) = items.find(|other| other.shape() != first.shape())
        {
            fail!("items of shapes {:?} and {:?} cannot be stacked", first.shape(), other.shape());
        }
        Shape::new(
            [self.len as i64]
                .into_iter()
                .chain(self.complete_item_shape(fallback)?.iter().copied()),
        )
    }

    /// The shape of the items joined along `axis`, and the extent that an unwritten one has there.
    pub fn concatenated_shape(
        &self,
        axis: usize,
        fallback: Option<&[i64]>,
    ) -> Result<(Shape, i64)> {
        let mut items = self.witnesses();
        let agree = |a: &[i64], b: &[i64]| {
            a.len() == b.len() && (0..a.len()).all(|at| at == axis || a[at] == b[at])
        };
        if let Some(first) = items.next()
            && let Some(other) = items.find(|other| !agree(first.shape(), other.shape()))
        {
            fail!(
                "items of shapes {:?} and {:?} cannot be joined along axis {axis}",
                first.shape(),
                other.shape()
            );
        }
        let Some(mut shape) = self.item_shape(fallback)? else {
            fail!("the shape of the list's items is unknown")
        };
        let Some(&unwritten) = shape.get(axis) else {
            fail!("items of shape {} have no axis {axis}", show(&shape))
        };
        let (alike, differing) = match &self.items {
            Items::Boxes(boxes) => {
                let extents =
                    || boxes.slots().iter().flatten().map(|item| item.view().shape()[axis]);
                (self.len - extents().count(), extents().try_fold(0, i64::checked_add))
            }
            _ => (self.len, Some(0)),
        };
        if (0..shape.len()).any(|at| shape[at] < 0 && (at != axis || alike > 0)) {
            fail!("the shape of the list's items is known only as {}", show(&shape));
        }
        let total = differing.and_then(|sum| sum.checked_add(unwritten.checked_mul(alike as i64)?));
        shape[axis] = total.ok_or_else(|| RunError::allocation(None))?;
        Ok((shape, unwritten))
    }

    /// A view of `shape`, which holds a reference: the items side by side along `axis`, where an
    /// unwritten one has the extent `unwritten`.
    pub fn join(
        &self,
        heap: &mut Heap,
        element: ElementType,
        shape: &[i64],
        axis: usize,
        unwritten: i64,
    ) -> Result<View> {
        self.expect_element(element)?;
        let runs =
            shape[..axis].iter().fold(1usize, |runs, &extent| runs.saturating_mul(extent as usize));
        if let Items::Rows(rows) = &self.items
            && rows.written() == self.len
            && runs == 1
            && tenon_element::shape::volume(shape.iter().copied()).is_some()
        {
            let first = rows.row(0).retained();
            return Ok(View::new(element, shape, first.data, first.owner));
        }
        let mut joined = heap.allocate_view(element, shape)?;
        let bytes = joined.elements_mut::<u8>();
        if bytes.is_empty() {
            return Ok(joined);
        }
        let run_size = bytes.len() / runs;
        let mut start = 0;
        for item in (0..self.len).map(|position| self.item(position)) {
            let size = item.map_or_else(
                || run_size / shape[axis] as usize * unwritten as usize,
                |item| item.size() / runs,
            );
            for (index, run) in bytes.chunks_exact_mut(run_size).enumerate() {
                // Even an empty piece takes time.
                heap.spend(WORK_PER_PIECE)?;
                let piece = &mut run[start..][..size];
                match item {
                    Some(item) => {
                        heap.copy_slice(piece, &item.elements()[index * size..][..size])?
                    }
                    None => heap.fill(piece, 0)?,
                }
            }
            start += size;
        }
        Ok(joined)
    }
}
