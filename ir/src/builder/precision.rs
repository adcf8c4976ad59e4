//! Lets `f16` and `bf16` stay `f32` from one source op to the next.
//!
//! An op on narrow floats computes in `f32` and casts its result back. Where the next op would only
//! widen that again, it reads the `f32` itself, and the cast is left for outputs and regions. So
//! the squares inside a norm may pass 65504, as they may in ONNX Runtime.

use super::{Builder, Mark, Val};
use crate::{ElementType, Op};

/// How many views may lie between a rounding and the op that skips it.
const MAX_VIEWS: usize = 8;

/// A cast from `f32` to a narrow float, seen through views.
struct Rounding<'b> {
    wide: Val<'b>,
    narrow: Val<'b>,
    /// Each with its operands, the last to be applied first.
    views: Vec<(Op, Vec<Val<'b>>)>,
}

impl<'b> Rounding<'b> {
    fn behind(mut value: Val<'b>) -> Option<Self> {
        let element = value.builder().func().ty(value.value()).element()?;
        if !matches!(element, ElementType::F16 | ElementType::BF16) {
            return None;
        }
        let mut views = Vec::new();
        while views.len() <= MAX_VIEWS {
            let (op, operands) = value.producer()?;
            let source = *operands.first()?;
            if matches!(op, Op::Cast { .. }) && source.ty().element() == Some(ElementType::F32) {
                return Some(Self { wide: source, narrow: value, views });
            }
            if !op.is_view() {
                return None;
            }
            views.push((op, operands));
            value = source;
        }
        None
    }
}

impl Builder {
    /// Lets later ops skip the rounding that has made `value`, if that was built after `mark`.
    pub(crate) fn allow_excess_precision(&self, value: Val, mark: Mark) {
        let Some(Rounding { narrow, .. }) = Rounding::behind(value) else {
            return;
        };
        if self.func().def(narrow.value()).is_some_and(|id| mark.precedes(id)) {
            self.optional_roundings.borrow_mut().insert(narrow.value());
        }
    }

    /// Makes all later ops read `value` as it is rounded.
    pub(crate) fn forbid_excess_precision(&self, value: Val) {
        if let Some(Rounding { narrow, .. }) = Rounding::behind(value) {
            self.optional_roundings.borrow_mut().remove(&narrow.value());
        }
    }

    /// What a narrow float was as `f32`, if its rounding may be skipped.
    pub(super) fn unrounded<'b>(&'b self, value: Val<'b>) -> Option<Val<'b>> {
        let Rounding { mut wide, narrow, views } = Rounding::behind(value)?;
        if !self.optional_roundings.borrow().contains(&narrow.value()) {
            return None;
        }
        for (op, mut operands) in views.into_iter().rev() {
            operands[0] = wide;
            wide = self.op(op, &operands);
        }
        Some(wide)
    }
}
