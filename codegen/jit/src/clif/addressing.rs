//! Addressing modes: turns the position of an element into a base register and a displacement.
//!
//! The passes have simplified the indices of the IR. What is left to do exists only here: the
//! copies of an unrolled or interleaved body, and the lanes of a strided access, add constants to
//! those indices, and elements become bytes. So arithmetic on indices remembers each result as a
//! linear form over registers. An address then takes the constant as its displacement, and adds the
//! terms from the outermost loop's to the innermost's, so that the invariant ones are hoisted
//! together.

use cranelift_codegen::ir::{InstBuilder, Value};
use smallvec::{SmallVec, smallvec};

use super::ClifBuilder;
use super::hoisting::Hoistable;
use super::operands::{Address, Scalar};
use crate::image::ConstantId;
use crate::limits::MAX_ADDRESS_TERMS;

/// The magnitude below which a constant is a displacement. It leaves room in 32 bits to step over
/// the lanes of a vector.
const DISPLACEMENT_RANGE: i64 = 1 << 24;

/// `start + offset + the sum of the terms`, which wraps.
#[derive(Clone, Default)]
pub(super) struct LinearForm {
    /// The constant buffer that it is an address in.
    start: Option<ConstantId>,
    offset: i64,
    /// Registers with their coefficients, none of which is 0.
    terms: SmallVec<[(Value, i64); 4]>,
}

impl LinearForm {
    /// `self + other * factor`, where `other` is an index and not an address.
    fn plus(mut self, other: &Self, factor: i64) -> Self {
        debug_assert!(other.start.is_none(), "the IR has no arithmetic on addresses");
        for &(value, coefficient) in &other.terms {
            let scaled = coefficient.wrapping_mul(factor);
            match self.terms.iter_mut().find(|(known, _)| *known == value) {
                Some((_, sum)) => *sum = sum.wrapping_add(scaled),
                None => self.terms.push((value, scaled)),
            }
        }
        self.terms.retain(|(_, coefficient)| *coefficient != 0);
        self.offset = self.offset.wrapping_add(other.offset.wrapping_mul(factor));
        self
    }

    /// Its value, if that takes no instruction.
    fn as_scalar(&self) -> Option<Scalar> {
        match (self.start, self.offset, &self.terms[..]) {
            (None, offset, []) => Some(Scalar::Immediate(offset)),
            (Some(constant), offset, []) => Some(Scalar::InConstant { constant, offset }),
            (None, 0, &[(value, 1)]) => Some(value.into()),
            _ => None,
        }
    }
}

impl ClifBuilder {
    /// `a + b * factor`, where `a` is an index or an address, and `b` an index.
    pub fn add_scaled(&mut self, a: Scalar, b: Scalar, factor: i64) -> Scalar {
        let form = self.linear_form(a).plus(&self.linear_form(b), factor);
        if let Some(scalar) = form.as_scalar() {
            return scalar;
        }
        let sum = if let Some(amount) = b.as_immediate() {
            let a = self.word(a);
            self.ins().iadd_imm_s(a, amount.wrapping_mul(factor))
        } else {
            let b = self.word(b);
            self.add_scaled_register(a, b, factor)
        };
        if form.terms.len() <= MAX_ADDRESS_TERMS {
            self.linear_forms.insert(sum, form);
        }
        sum.into()
    }

    pub fn offset(&mut self, index: Scalar, amount: i64) -> Scalar {
        self.add_scaled(index, Scalar::Immediate(amount), 1)
    }

    /// The product of two indices.
    pub fn multiply(&mut self, a: Scalar, b: Scalar) -> Scalar {
        match (a, b) {
            (other, Scalar::Immediate(factor)) | (Scalar::Immediate(factor), other) => {
                self.add_scaled(Scalar::ZERO, other, factor)
            }
            _ => {
                let a = self.word(a);
                let b = self.word(b);
                self.ins().imul(a, b).into()
            }
        }
    }

    /// `end - begin`, if that is a constant.
    pub fn distance(&self, begin: Scalar, end: Scalar) -> Option<i64> {
        let difference = self.linear_form(end).plus(&self.linear_form(begin), -1);
        difference.terms.is_empty().then_some(difference.offset)
    }

    /// The address `start + position * element_bytes`.
    pub(super) fn address(
        &mut self,
        start: Scalar,
        position: Scalar,
        element_bytes: usize,
    ) -> Address {
        let form = self.linear_form(start).plus(&self.linear_form(position), element_bytes as i64);
        let LinearForm { start, offset, mut terms } = form;
        let mut base = start.map(|constant| self.hoisted(Hoistable::StartOf(constant)));

        // Of a large offset only the low part is a displacement, so that neighbours share the rest.
        let has_register = base.is_some() || !terms.is_empty();
        let mut displacement = offset;
        if offset.unsigned_abs() >= DISPLACEMENT_RANGE as u64 || !has_register {
            displacement = offset.rem_euclid(DISPLACEMENT_RANGE);
            let rest = self.hoisted(Hoistable::Immediate(offset - displacement));
            base = Some(base.map_or(rest, |base| self.hoisted(Hoistable::Add(base, rest))));
        }

        // Within one depth a scaled term comes last, where the access itself can scale it.
        terms.sort_by_key(|&(value, coefficient)| (self.depth_of(value), coefficient != 1));
        for (value, coefficient) in terms {
            let term = match coefficient {
                1 => value,
                _ => self.hoisted(Hoistable::Scale(value, coefficient)),
            };
            base = Some(match base {
                Some(base) => self.hoisted(Hoistable::Add(base, term)),
                None => self.split_live_range(term),
            });
        }
        let base = base.expect("an address without a term has taken its offset as its base");
        Address { base, displacement: displacement as i32 }
    }

    pub(super) fn multiply_by(&mut self, value: Value, factor: i64) -> Value {
        match factor {
            1 => value,
            2.. if factor.count_ones() == 1 => {
                self.ins().ishl_imm_u(value, i64::from(factor.ilog2()))
            }
            _ => self.ins().imul_imm_s(value, factor),
        }
    }

    fn add_scaled_register(&mut self, a: Scalar, b: Value, factor: i64) -> Value {
        if a == Scalar::ZERO {
            return self.multiply_by(b, factor);
        }
        if factor == -1 {
            let a = self.word(a);
            return self.ins().isub(a, b);
        }
        let scaled = self.multiply_by(b, factor);
        let a = self.word(a);
        self.ins().iadd(scaled, a)
    }

    fn linear_form(&self, scalar: Scalar) -> LinearForm {
        match scalar {
            Scalar::Immediate(offset) => LinearForm { offset, ..LinearForm::default() },
            Scalar::InConstant { constant, offset } => {
                LinearForm { start: Some(constant), offset, ..LinearForm::default() }
            }
            Scalar::Register(value) => match self.linear_forms.get(&value) {
                Some(form) => form.clone(),
                None => LinearForm { terms: smallvec![(value, 1)], ..LinearForm::default() },
            },
        }
    }
}
