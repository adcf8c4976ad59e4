//! A list's items as one tensor: `core.list_stack` and `core.list_concat`.

use std::iter;

use tenon_element::ElementType;

use super::{Items, List};
use crate::exec::heap::Heap;
use crate::exec::shape::{Shape, is_known, show};
use crate::exec::view::{OwnedView, Piece};
use crate::exec::{Result, fail};
use crate::host::RunError;

/// How the items of a list lie in the tensor that joins them.
pub(in crate::exec) struct Joining {
    shape: Shape,
    /// The axis along which they follow each other.
    axis: usize,
    /// The extent that an unwritten item has there.
    unwritten_extent: i64,
}

impl<'r> List<'r> {
    /// Along a new first axis. `fallback` is as for [`Self::item_shape`].
    pub fn stacking(&self, fallback: Option<&[i64]>) -> Result<Joining> {
        if let Some([first, other]) = self.find_mismatch(|a, b| a == b) {
            fail!("items of shapes {first:?} and {other:?} cannot be stacked");
        }
        let item_shape = self.complete_item_shape(fallback)?;
        let extents = iter::once(self.len as i64).chain(item_shape.iter().copied());
        Ok(Joining { shape: Shape::from_extents(extents)?, axis: 0, unwritten_extent: 1 })
    }

    /// Along an axis of the items, on which alone they may differ.
    pub fn concatenation(&self, axis: usize, fallback: Option<&[i64]>) -> Result<Joining> {
        if let Some([first, other]) = self.find_mismatch(|a, b| agree_but_on(axis, a, b)) {
            fail!("items of shapes {first:?} and {other:?} cannot be joined along axis {axis}");
        }
        let Some(mut shape) = self.item_shape(fallback)? else {
            fail!("the shape of the list's items is unknown")
        };
        let Some(&common_extent) = shape.get(axis) else {
            fail!("items of shape {} have no axis {axis}", show(&shape))
        };

        // Each boxed item has an extent of its own. Rows and unwritten slots have the common one.
        let mut common_items = self.len as i64;
        let mut boxed_extent: i64 = 0;
        if let Items::Boxes(boxes) = &self.items {
            for item_shape in boxes.shapes() {
                common_items -= 1;
                boxed_extent = boxed_extent.checked_add(item_shape[axis]).ok_or_else(too_large)?;
            }
        }
        let is_needed = |other_axis: usize| other_axis != axis || common_items > 0;
        if (0..shape.len()).any(|at| is_needed(at) && !is_known(shape[at])) {
            fail!("the shape of the list's items is known only as {}", show(&shape));
        }
        let common_total = common_extent.checked_mul(common_items).ok_or_else(too_large)?;
        shape[axis] = common_total.checked_add(boxed_extent).ok_or_else(too_large)?;
        Ok(Joining { shape, axis, unwritten_extent: common_extent })
    }

    /// The items as one tensor, which shares their memory if they already lie that way.
    pub fn join<'s>(
        &self,
        heap: &mut Heap<'r>,
        element: ElementType,
        joining: &'s Joining,
    ) -> Result<OwnedView<'s, 'r>> {
        self.check_element(element)?;
        let Joining { shape, axis, unwritten_extent } = joining;
        // As a matrix, the result has a row for each index of the axes before `axis`.
        let matrix_rows = saturating_product(&shape[..*axis]);
        if let Items::Rows(rows) = &self.items
            && rows.written() == self.len
            && matrix_rows == 1
            && let Some(shared) = rows.as_tensor(shape)
        {
            return Ok(shared);
        }
        let unwritten_width = saturating_product(&shape[axis + 1..])
            .saturating_mul(*unwritten_extent as usize)
            .saturating_mul(element.size());
        let pieces = (0..self.len).map(|position| match self.item(position) {
            Some(item) => Piece::Bytes(item.bytes()),
            None => Piece::Zeros(unwritten_width),
        });
        OwnedView::concatenate(heap, element, shape, matrix_rows, pieces)
    }

    /// The shapes of two items that do not `agree`.
    fn find_mismatch(&self, agree: impl Fn(&[i64], &[i64]) -> bool) -> Option<[&[i64]; 2]> {
        let mut shapes = self.witnesses().map(|item| item.shape());
        let first = shapes.next()?;
        let other = shapes.find(|other| !agree(first, other))?;
        Some([first, other])
    }
}

fn agree_but_on(axis: usize, a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && (0..a.len()).all(|at| at == axis || a[at] == b[at])
}

fn saturating_product(extents: &[i64]) -> usize {
    extents.iter().fold(1, |product, &extent| product.saturating_mul(extent as usize))
}

fn too_large() -> RunError {
    RunError::allocation(None)
}
