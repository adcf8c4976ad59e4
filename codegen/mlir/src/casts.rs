//! `core.cast` on scalars: one rounding, integers wrap, and floats saturate on their way to
//! integers.

use tenon_ir::ElementType::{self, BF16, Bool, F16, F32, F64, U8, U16, U32, U64};

use crate::narrow;
use crate::writer::{Val, is_held_in_byte, scalar, signless};

impl Val<'_> {
    pub fn cast(self, to: ElementType) -> Self {
        match (self.element(), to) {
            (from, _) if from == to => self,
            (from, _) if is_held_in_byte(from) => narrow::decoded(self).cast(to),
            (_, _) if is_held_in_byte(to) && to.is_float() => narrow::encoded(self.cast(F64), to),
            (F16 | BF16, _) => self.convert("arith.extf", F32).cast(to),
            (_, Bool) => self.differs(0),
            (F32, F64) => self.convert("arith.extf", to),
            (F64, F32) | (F32, F16 | BF16) => self.convert("arith.truncf", to),
            (_, F16 | BF16) => self.cast(F64).rounded_to_odd().cast(to),
            (F32 | F64, _) => self.saturated(to),
            (_, _) if is_held_in_byte(to) => self.cast(U8).reinterpreted(to).masked(),
            (_, F32 | F64) => self.convert(self.choose(["", "arith.sitofp", "arith.uitofp"]), to),
            (from, _) if from.bits() < to.bits() => {
                self.convert(self.choose(["", "arith.extsi", "arith.extui"]), to)
            }
            (from, _) if from.bits() > to.bits() => self.convert("arith.trunci", to),
            _ => self.reinterpreted(to),
        }
    }

    /// What `ElementType::decode` takes.
    pub fn bit_pattern(self) -> Self {
        match self.element() {
            F16 | BF16 => self.reinterpreted(U16),
            F32 => self.reinterpreted(U32),
            F64 => self.reinterpreted(U64),
            element if is_held_in_byte(element) => self.reinterpreted(U8),
            _ => self,
        }
        .cast(U64)
    }

    fn convert(self, op: &str, to: ElementType) -> Self {
        self.w.op(
            scalar(to),
            format_args!("{op} {self} : {} to {}", self.spelled_type(), signless(to)),
        )
    }

    /// An integer without the bits above its type's width.
    fn masked(self) -> Self {
        self & -1
    }

    fn saturated(self, to: ElementType) -> Self {
        let w = self.w;
        let (least, most) = to.integer_range().expect("only an integer saturates");
        let truncated =
            self.convert(if to.is_signed() { "arith.fptosi" } else { "arith.fptoui" }, to).masked();
        let clamped = self.at_least(most + 1).select(w.number(to, most), truncated);
        self.equal(self).select(self.at_most(least).select(w.number(to, least), clamped), 0)
    }

    /// An `f64` as the `f32` whose last bit says whether any were lost, so that rounding it again
    /// is rounding once.
    fn rounded_to_odd(self) -> Self {
        let nearest = self.cast(F32);
        let exact = self.unary("math.absf");
        let rounded = nearest.cast(F64).unary("math.absf");
        let went_up = exact.less(rounded);
        let went_down = rounded.less(exact);
        ((nearest.reinterpreted(U32) - went_up.cast(U32)) | (went_up | went_down).cast(U32))
            .reinterpreted(F32)
    }
}
