//! What a rule is given, and what it gives back.

use crate::builder::{Builder, Error, Result, Val, Vals};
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

impl<'b> Draft<'_, 'b> {
    /// The operands of an op that takes `N`.
    pub fn exactly<const N: usize>(&self) -> Result<[Val<'b>; N]> {
        self.operands[..].try_into().map_err(|_| self.wrong_count())
    }

    /// The first `N` operands, and any that follow.
    pub fn leading<const N: usize>(&self) -> Result<([Val<'b>; N], &[Val<'b>])> {
        let (first, rest) = self.operands.split_first_chunk().ok_or_else(|| self.wrong_count())?;
        Ok((*first, rest))
    }

    /// The first `N` operands, and one more that may be left out.
    pub fn with_optional<const N: usize>(&self) -> Result<([Val<'b>; N], Option<Val<'b>>)> {
        match self.leading()? {
            (first, []) => Ok((first, None)),
            (first, &[last]) => Ok((first, Some(last))),
            _ => Err(self.wrong_count()),
        }
    }

    pub fn wrong_count(&self) -> Error {
        Error::invalid(format!(
            "{} does not take {} operands: its signature is {}",
            self.op.name(),
            self.operands.len(),
            self.op.definition().signature
        ))
    }
}
