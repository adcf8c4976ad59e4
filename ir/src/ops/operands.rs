//! Taking the operands of an op apart by their number, for rules, verifiers and the interpreter.

/// The operands of one op, of whichever kind.
pub trait Operands {
    /// A value of a builder or of a function, or a tensor.
    type Operand;
    /// How the operands are refused.
    type Error;

    /// All of them, in order.
    fn all(&self) -> &[Self::Operand];

    /// The error for an op that does not take this many.
    fn wrong_count(&self) -> Self::Error;

    /// The operands of an op that takes `N`.
    fn exactly<const N: usize>(&self) -> Result<&[Self::Operand; N], Self::Error> {
        self.all().try_into().map_err(|_| self.wrong_count())
    }

    /// The first `N` operands, and any that follow.
    fn leading<const N: usize>(&self) -> Result<Split<'_, Self::Operand, N>, Self::Error> {
        self.all().split_first_chunk().ok_or_else(|| self.wrong_count())
    }

    /// The first `N` operands, and one more that may be left out.
    #[expect(clippy::type_complexity, reason = "its users take it apart at once")]
    fn with_optional<const N: usize>(
        &self,
    ) -> Result<(&[Self::Operand; N], Option<Self::Operand>), Self::Error>
    where
        Self::Operand: Copy,
    {
        match self.leading()? {
            (first, []) => Ok((first, None)),
            (first, &[last]) => Ok((first, Some(last))),
            _ => Err(self.wrong_count()),
        }
    }
}

type Split<'a, T, const N: usize> = (&'a [T; N], &'a [T]);
