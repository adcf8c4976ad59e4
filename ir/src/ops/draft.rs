//! What a rule is given, and what it gives back.

use super::operands::Operands;
use crate::builder::{Builder, Error, Val, Vals};
use crate::{ElementType, Op, Type};

/// An op that is about to be built.
pub(crate) struct Draft<'a, 'b> {
    pub builder: &'b Builder,
    pub op: &'a Op,
    /// A rule may complete these, so that the op's meaning does not rest on their types.
    pub operands: Vals<'b>,
}

/// What a rule makes of an op.
pub(crate) enum Outcome<'b> {
    /// The op is not needed: this is its result.
    Folded(Val<'b>),
    /// A tensor with these extents.
    Tensor(ElementType, Vals<'b>),
    /// A value of this type, whose dynamic extents are known only once it exists.
    Typed(Type),
}

impl<'b> Operands for Draft<'_, 'b> {
    type Operand = Val<'b>;
    type Error = Error;

    fn all(&self) -> &[Val<'b>] {
        &self.operands
    }

    fn wrong_count(&self) -> Error {
        Error::invalid(format!(
            "{} does not take {} operands: its signature is {}",
            self.op.name(),
            self.operands.len(),
            self.op.definition().signature
        ))
    }
}
