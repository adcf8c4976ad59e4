//! The array language of lowerings: methods and operators on [`Val`], with NumPy's conventions.

mod arithmetic;
mod broadcasting;
mod indexing;
mod linear;
mod lists;
mod reductions;
mod shapes;
mod strings;
mod views;

use super::{Builder, Result, Val};
use crate::{ElementType, Number, ensure};

/// A value, or a literal that takes the element type of what it meets.
pub trait Operand<'b>: Copy {
    /// The value itself, or the literal as a scalar of type `element`.
    fn to_val(self, builder: &'b Builder, element: ElementType) -> Val<'b>;

    /// The value, if this is no literal.
    fn as_val(self) -> Option<Val<'b>> {
        None
    }

    /// The value itself, or the literal as an index.
    fn to_index(self, builder: &'b Builder) -> Val<'b> {
        self.to_val(builder, ElementType::I64)
    }
}

impl<'b> Operand<'b> for Val<'b> {
    fn to_val(self, _: &'b Builder, _: ElementType) -> Self {
        self
    }

    fn as_val(self) -> Option<Self> {
        Some(self)
    }
}

macro_rules! literals {
    ($($literal:ty),*) => {$(
        impl<'b> Operand<'b> for $literal {
            fn to_val(self, builder: &'b Builder, element: ElementType) -> Val<'b> {
                builder.scalar(element, self)
            }
        }
    )*};
}
literals!(bool, i32, i64, u64, usize, f64, Number);

/// An axis that counts from the end if it is negative.
pub fn axis_in(axis: i64, rank: usize) -> Result<usize> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!((0..rank as i64).contains(&position), "axis {axis} is out of range for rank {rank}");
    Ok(position as usize)
}

impl<'b> Val<'b> {
    /// Makes an expression of a computation on this value that can fail.
    #[inline]
    pub fn then(self, build: impl FnOnce(&'b Builder) -> Result<Self>) -> Self {
        self.builder().expression(|| build(self.builder()))
    }
}
