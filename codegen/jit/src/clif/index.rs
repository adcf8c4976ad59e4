//! Arithmetic on indices, which remembers each result as a linear form so that addresses can be
//! taken apart again.

use cranelift_codegen::ir::{InstBuilder, Value};
use smallvec::{SmallVec, smallvec};

use super::{Builder, Pure, Word};

/// A longer sum is remembered only as its result.
const MOST_TERMS: usize = 6;
/// Known addresses that agree above this many bits share a register.
const NEAR_BITS: u32 = 24;

/// A sum of multiples of values and a constant, which wraps.
#[derive(Clone, Default)]
pub(super) struct Linear {
    terms: SmallVec<[(Value, i64); 4]>,
    constant: i64,
}

impl Linear {
    fn plus(mut self, other: &Self, factor: i64) -> Self {
        for &(value, coefficient) in &other.terms {
            let coefficient = coefficient.wrapping_mul(factor);
            match self.terms.iter_mut().find(|term| term.0 == value) {
                Some(term) => term.1 = term.1.wrapping_add(coefficient),
                None => self.terms.push((value, coefficient)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        self
    }
}

/// A register and a displacement. Cranelift folds the last addition that made the register into the
/// access.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub base: Value,
    pub offset: i32,
}

impl Builder {
    /// `a + b * factor`
    pub fn add_scaled(&mut self, a: Word, b: Word, factor: i64) -> Word {
        let sum = self.linear(a).plus(&self.linear(b), factor);
        match sum.terms[..] {
            [] => return Word::Known(sum.constant),
            [(value, 1)] if sum.constant == 0 => return value.into(),
            _ => {}
        }
        let result = match (a, b) {
            (_, Word::Known(b)) => {
                let a = self.index(a);
                self.ins().iadd_imm_s(a, b.wrapping_mul(factor))
            }
            (Word::Known(0), Word::Held(b)) => self.multiply_by(b, factor),
            (_, Word::Held(b)) if factor == -1 => {
                let a = self.index(a);
                self.ins().isub(a, b)
            }
            (_, Word::Held(b)) => {
                let scaled = self.multiply_by(b, factor);
                let a = self.index(a);
                self.ins().iadd(scaled, a)
            }
        };
        if sum.terms.len() <= MOST_TERMS {
            self.linear.insert(result, sum);
        }
        result.into()
    }

    pub fn offset(&mut self, index: Word, amount: i64) -> Word {
        self.add_scaled(index, Word::Known(amount), 1)
    }

    pub fn multiply(&mut self, a: Word, b: Word) -> Word {
        match (a, b) {
            (other, Word::Known(factor)) | (Word::Known(factor), other) => {
                self.add_scaled(Word::Known(0), other, factor)
            }
            (Word::Held(a), Word::Held(b)) => self.ins().imul(a, b).into(),
        }
    }

    /// `end - begin`, if that is known.
    pub fn distance(&self, begin: Word, end: Word) -> Option<i64> {
        let difference = self.linear(end).plus(&self.linear(begin), -1);
        difference.terms.is_empty().then_some(difference.constant)
    }

    /// `start + position * size`, summed from the outermost loop's terms to the innermost's.
    pub fn address(&mut self, start: Word, position: Word, size: usize) -> Address {
        let Linear { mut terms, constant } =
            self.linear(start).plus(&self.linear(position), size as i64);
        terms.sort_by_key(|&(value, coefficient)| (self.depth_of(value), coefficient != 1));
        let is_near = constant.unsigned_abs() < 1 << NEAR_BITS && !terms.is_empty();
        let offset = if is_near { constant } else { constant & ((1 << NEAR_BITS) - 1) };
        let mut base = (!is_near).then(|| self.pure(Pure::Constant(constant - offset)));
        for (value, coefficient) in terms {
            let term =
                if coefficient == 1 { value } else { self.pure(Pure::Scale(value, coefficient)) };
            base = Some(match base {
                Some(base) => self.pure(Pure::Add(base, term)),
                None => self.local_copy(term),
            });
        }
        Address { base: base.expect("an address has a term or a constant"), offset: offset as i32 }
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

    fn linear(&self, word: Word) -> Linear {
        match word {
            Word::Known(constant) => Linear { constant, ..Linear::default() },
            Word::Held(value) => self
                .linear
                .get(&value)
                .cloned()
                .unwrap_or(Linear { terms: smallvec![(value, 1)], constant: 0 }),
        }
    }
}
