//! When two ops compute the same value.

use smallvec::SmallVec;

use crate::{ElementType, Op, Value};

/// An op on its operands: the key of value numbering, in the builder and in `cse`. Two ops with no
/// regions and equal keys give equal results, if they are repeatable.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Computation {
    op: Op,
    operands: SmallVec<[Value; 4]>,
    /// Of the result, which for an op with no operands nothing else tells.
    element: Option<ElementType>,
}

impl Computation {
    /// `a + b` and `b + a` have one key.
    pub fn new(
        op: Op,
        operands: impl IntoIterator<Item = Value>,
        element: Option<ElementType>,
    ) -> Self {
        let mut operands: SmallVec<_> = operands.into_iter().collect();
        if matches!(op, Op::Map(function) if function.is_commutative()) {
            operands.sort_unstable();
        }
        Self { op, operands, element }
    }
}
