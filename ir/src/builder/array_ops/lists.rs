//! Lists. A partial shape is given as one index per axis, negative where unknown.

use crate::builder::{Builder, Operand, Val};
use crate::{ElementType, Op};

impl Builder {
    /// A list of unwritten slots.
    pub fn list<'b>(
        &'b self,
        element: Option<ElementType>,
        length: impl Operand<'b>,
        declared: Option<&[Val<'b>]>,
    ) -> Val<'b> {
        self.list_op(Op::ListNew { element }, &[length.to_index(self)], declared)
    }

    fn list_op<'b>(&'b self, op: Op, operands: &[Val<'b>], shape: Option<&[Val<'b>]>) -> Val<'b> {
        let mut operands = operands.to_vec();
        if let Some(extents) = shape {
            operands.push(self.shape(extents));
        }
        self.op(op, &operands)
    }
}

impl<'b> Val<'b> {
    /// The slices of a tensor along its first axis.
    pub fn to_list(self, declared: Option<&[Self]>) -> Self {
        self.builder().list_op(Op::ListFromTensor, &[self], declared)
    }

    /// The number of slots.
    pub fn list_length(self) -> Self {
        self.builder().op(Op::ListLength, &[self])
    }

    /// The item at a position. `fallback` is the shape of an unwritten one, where the list does not
    /// know.
    pub fn list_get(self, position: Self, element: ElementType, fallback: Option<&[Self]>) -> Self {
        self.builder().list_op(Op::ListGet { element }, &[self, position], fallback)
    }

    /// The item at a position of a list of lists.
    pub fn list_get_list(self, position: Self) -> Self {
        self.builder().op(Op::ListGetList, &[self, position])
    }

    /// The list with one slot replaced.
    pub fn list_set(self, position: Self, item: Self) -> Self {
        self.builder().op(Op::ListSet, &[self, position, item])
    }

    /// The list with an item before the slot at a position, or at its end.
    pub fn list_insert(self, position: Self, item: Self) -> Self {
        self.builder().op(Op::ListInsert, &[self, position, item])
    }

    /// The list with an item at its end.
    pub fn list_push(self, item: Self) -> Self {
        self.list_insert(self.list_length(), item)
    }

    /// The items along a new first axis.
    pub fn list_stack(self, element: ElementType, fallback: Option<&[Self]>) -> Self {
        self.builder().list_op(Op::ListStack { element }, &[self], fallback)
    }

    /// The items joined along an axis.
    pub fn list_concat(self, element: ElementType, axis: usize, fallback: Option<&[Self]>) -> Self {
        self.builder().list_op(Op::ListConcat { element, axis }, &[self], fallback)
    }
}
