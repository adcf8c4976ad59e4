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
        self.op(
            op,
            &operands
                .iter()
                .copied()
                .chain(shape.map(|extents| self.shape(extents)))
                .collect::<Vec<_>>(),
        )
    }
}

impl<'b> Val<'b> {
    /// The slices of a tensor along its first axis.
    pub fn to_list(self, declared: Option<&[Self]>) -> Self {
        self.builder().list_op(Op::ListFromTensor, &[self], declared)
    }

    pub fn list_length(self) -> Self {
        self.builder().op(Op::ListLength, &[self])
    }

    pub fn list_get(self, position: Self, element: ElementType, fallback: Option<&[Self]>) -> Self {
        self.builder().list_op(Op::ListGet { element }, &[self, position], fallback)
    }

    pub fn list_set(self, position: Self, item: Self) -> Self {
        self.builder().op(Op::ListSet, &[self, position, item])
    }

    pub fn list_insert(self, position: Self, item: Self) -> Self {
        self.builder().op(Op::ListInsert, &[self, position, item])
    }

    pub fn list_push(self, item: Self) -> Self {
        self.list_insert(self.list_length(), item)
    }

    pub fn list_stack(self, element: ElementType, fallback: Option<&[Self]>) -> Self {
        self.builder().list_op(Op::ListStack { element }, &[self], fallback)
    }

    pub fn list_concat(self, element: ElementType, axis: usize, fallback: Option<&[Self]>) -> Self {
        self.builder().list_op(Op::ListConcat { element, axis }, &[self], fallback)
    }
}
