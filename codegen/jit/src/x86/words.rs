//! Integer scalars and addresses, which live in general registers, extended to 64 bits.
//!
//! A sum, or a product with a constant, takes no instruction at first: it is kept as a linear form.
//! An address then takes the constant as its displacement, and adds the terms from the outermost
//! loop's to the innermost's, so that the invariant ones are hoisted together.

use smallvec::{SmallVec, smallvec};
use tenon_ir::{ElementType, Elementwise};

use super::builder::Builder;
use super::instruction::{
    Address, Base, Class, Comparand, Comparison, Condition, Inst, Operand, Reg, WordOp,
};
use crate::clif::WORD_BYTES;
use crate::limits::MAX_ADDRESS_TERMS;

/// A larger offset is split, so that its neighbours share the register that holds most of it.
const DISPLACEMENT_RANGE: i64 = 1 << 24;

/// `offset + the sum of the terms`, which wraps.
#[derive(Clone, Debug)]
pub(crate) struct Word {
    offset: i64,
    /// Registers with their coefficients, none of which is 0.
    terms: SmallVec<[(Reg, i64); 3]>,
}

impl From<i64> for Word {
    fn from(offset: i64) -> Self {
        Self { offset, terms: SmallVec::new() }
    }
}

impl From<Reg> for Word {
    fn from(register: Reg) -> Self {
        Self { offset: 0, terms: smallvec![(register, 1)] }
    }
}

impl Word {
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.offset)
    }

    pub fn plus(&self, amount: i64) -> Self {
        Self { offset: self.offset.wrapping_add(amount), terms: self.terms.clone() }
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus_scaled(other, -1)
    }

    /// `self + other * factor`.
    pub fn plus_scaled(&self, other: &Self, factor: i64) -> Self {
        let mut sum = self.plus(other.offset.wrapping_mul(factor));
        for &(register, coefficient) in &other.terms {
            let scaled = coefficient.wrapping_mul(factor);
            match sum.terms.iter_mut().find(|(known, _)| *known == register) {
                Some((_, total)) => *total = total.wrapping_add(scaled),
                None => sum.terms.push((register, scaled)),
            }
        }
        sum.terms.retain(|(_, coefficient)| *coefficient != 0);
        sum
    }

    pub fn times(&self, factor: i64) -> Self {
        Self::from(0).plus_scaled(self, factor)
    }
}

impl Builder {
    /// The word at an offset in the environment, which the function must not write.
    pub fn word_argument(&mut self, offset: usize) -> Word {
        self.argument(Class::General, offset, WORD_BYTES).into()
    }

    /// The address of an offset in the environment.
    pub fn environment(&mut self, offset: usize) -> Word {
        let address = Address::at(Base::Environment, 0);
        let start = self.pure(Class::General, |to| Inst::Lea { to, address });
        Word::from(start).plus(offset as i64)
    }

    pub fn register(&mut self, word: &Word) -> Reg {
        if let Some(bits) = word.as_constant() {
            return self.immediate(bits);
        }
        let address = self.address(word);
        self.sum_of(address)
    }

    pub fn load_word(&mut self, element: ElementType, place: &Word) -> Word {
        let address = self.address(place);
        self.load_word_at(element, address)
    }

    pub(super) fn load_word_at(&mut self, element: ElementType, address: Address) -> Word {
        self.in_place(Class::General, |to| match element.size() {
            WORD_BYTES => Inst::Load { to, address, bytes: WORD_BYTES },
            bytes => {
                Inst::Extend { to, from: address.into(), bytes, is_signed: element.is_signed() }
            }
        })
        .into()
    }

    /// Writes the lowest bytes of a word.
    pub fn store_word(&mut self, word: &Word, place: &Word, bytes: usize) {
        let from = self.register(word);
        let address = self.address(place);
        self.push(Inst::Store { from, address, bytes });
    }

    pub fn compare(&mut self, condition: Condition, left: &Word, right: &Word) -> Comparison {
        let right = match right.as_constant().map(i32::try_from) {
            Some(Ok(small)) => Comparand::Immediate(small),
            _ => Comparand::Register(self.register(right)),
        };
        Comparison { condition, left: self.register(left), right }
    }

    pub fn is_true(&mut self, flag: &Word) -> Comparison {
        self.compare(Condition::NotEqual, flag, &0.into())
    }

    pub fn is_false(&mut self, flag: &Word) -> Comparison {
        self.is_true(flag).negated()
    }

    pub fn select_word(&mut self, flag: &Word, if_true: &Word, if_false: &Word) -> Word {
        match flag.as_constant() {
            Some(0) => if_false.clone(),
            Some(_) => if_true.clone(),
            None => {
                let test = self.is_true(flag);
                self.choose(test, if_true, if_false)
            }
        }
    }

    /// A cast of an integer or a boolean to another.
    pub fn cast_word(&mut self, word: &Word, to: ElementType) -> Word {
        if to == ElementType::Bool {
            let test = self.is_true(word);
            return self.flag(test);
        }
        self.wrap(word.clone(), to)
    }

    /// A function of integers or booleans. `None` for one that is left to the vector unit.
    pub fn map_words(
        &mut self,
        function: Elementwise,
        element: ElementType,
        operands: &[&Word],
    ) -> Option<Word> {
        use Elementwise::{Add, And, Eq, Le, Lt, Max, Min, Mul, Ne, Neg, Not, Or, Sub, Xor};

        if let Some(folded) = fold(function, element, operands) {
            return Some(folded);
        }
        let (less, less_or_equal) = if element.is_signed() {
            (Condition::Less, Condition::LessOrEqual)
        } else {
            (Condition::Below, Condition::BelowOrEqual)
        };
        Some(match (function, operands) {
            (Neg, [x]) => self.wrap(x.times(-1), element),
            (Not, [x]) if element == ElementType::Bool => x.times(-1).plus(1),
            (Not, [x]) => self.wrap(x.times(-1).plus(-1), element),
            (Add, [a, b]) => self.wrap(a.plus_scaled(b, 1), element),
            (Sub, [a, b]) => self.wrap(a.minus(b), element),
            (Mul, [a, b]) => {
                let product = self.multiply(a, b);
                self.wrap(product, element)
            }
            (And, [a, b]) => self.word_op(WordOp::And, a, b),
            (Or, [a, b]) => self.word_op(WordOp::Or, a, b),
            (Xor, [a, b]) => self.word_op(WordOp::Xor, a, b),
            (Min | Max, [a, b]) => {
                let test = self.compare(less, a, b);
                if function == Min { self.choose(test, a, b) } else { self.choose(test, b, a) }
            }
            (Eq, [a, b]) => self.holds(Condition::Equal, a, b),
            (Ne, [a, b]) => self.holds(Condition::NotEqual, a, b),
            (Lt, [a, b]) => self.holds(less, a, b),
            (Le, [a, b]) => self.holds(less_or_equal, a, b),
            _ => return None,
        })
    }

    /// The lesser of two indices.
    pub fn minimum(&mut self, a: &Word, b: &Word) -> Word {
        self.map_words(Elementwise::Min, ElementType::I64, &[a, b]).expect("words have a minimum")
    }

    pub(super) fn address(&mut self, word: &Word) -> Address {
        let mut displacement = word.offset;
        let mut base = None;
        if word.offset.unsigned_abs() >= DISPLACEMENT_RANGE as u64 || word.terms.is_empty() {
            displacement = word.offset.rem_euclid(DISPLACEMENT_RANGE);
            base = Some(self.immediate(word.offset - displacement));
        }

        // Within one depth a scaled term comes last, where the access itself can scale it.
        let mut terms = word.terms.clone();
        terms.sort_by_key(|&(register, coefficient)| (self.depth_of(register), coefficient != 1));
        let mut index = None;
        for (register, coefficient) in terms {
            let Some(so_far) = base else {
                base = Some(self.scale(register, coefficient));
                continue;
            };
            base =
                Some(self.sum_of(Address { base: Base::Register(so_far), index, displacement: 0 }));
            index = Some(match coefficient {
                1 | 2 | 4 | 8 => (register, coefficient as u8),
                _ => (self.scale(register, coefficient), 1),
            });
        }
        let base = base.expect("a word without a term has taken its offset as its base");
        Address { base: Base::Register(base), index, displacement: displacement as i32 }
    }

    fn sum_of(&mut self, address: Address) -> Reg {
        match address {
            Address { base: Base::Register(only), index: None, displacement: 0 } => only,
            _ => self.pure(Class::General, |to| Inst::Lea { to, address }),
        }
    }

    fn immediate(&mut self, bits: i64) -> Reg {
        self.pure(Class::General, |to| Inst::Immediate { to, bits })
    }

    fn scale(&mut self, from: Reg, factor: i64) -> Reg {
        match i32::try_from(factor) {
            Ok(1) => from,
            Ok(factor) => self.pure(Class::General, |to| Inst::Scale { to, from, factor }),
            Err(_) => {
                let b = self.immediate(factor);
                self.pure(Class::General, |to| Inst::Word { op: WordOp::Multiply, to, a: from, b })
            }
        }
    }

    fn multiply(&mut self, a: &Word, b: &Word) -> Word {
        match (a.as_constant(), b.as_constant()) {
            (Some(factor), _) => b.times(factor),
            (_, Some(factor)) => a.times(factor),
            (None, None) => self.word_op(WordOp::Multiply, a, b),
        }
    }

    fn word_op(&mut self, op: WordOp, a: &Word, b: &Word) -> Word {
        let a = self.register(a);
        let b = self.register(b);
        self.pure(Class::General, |to| Inst::Word { op, to, a, b }).into()
    }

    fn holds(&mut self, condition: Condition, a: &Word, b: &Word) -> Word {
        let test = self.compare(condition, a, b);
        self.flag(test)
    }

    fn flag(&mut self, test: Comparison) -> Word {
        self.pure(Class::General, |to| Inst::Set { to, test }).into()
    }

    fn choose(&mut self, test: Comparison, if_true: &Word, if_false: &Word) -> Word {
        let if_true = self.register(if_true);
        let if_false = self.register(if_false);
        self.pure(Class::General, |to| Inst::Select { to, test, if_true, if_false }).into()
    }

    /// Brings a result back into the range of its type, and keeps its form short.
    pub fn wrap(&mut self, word: Word, element: ElementType) -> Word {
        let bytes = element.size();
        if bytes < WORD_BYTES {
            if let Some(bits) = word.as_constant() {
                return (integer(element, bits) as i64).into();
            }
            let from = Operand::Register(self.register(&word));
            let is_signed = element.is_signed();
            return self
                .pure(Class::General, |to| Inst::Extend { to, from, bytes, is_signed })
                .into();
        }
        if word.terms.len() > MAX_ADDRESS_TERMS { self.register(&word).into() } else { word }
    }
}

/// Unrolling makes many operands constants.
fn fold(function: Elementwise, element: ElementType, operands: &[&Word]) -> Option<Word> {
    let mut values = SmallVec::<[i128; 2]>::new();
    for operand in operands {
        values.push(integer(element, operand.as_constant()?));
    }
    Some((function.on_integers(element, &values)? as i64).into())
}

/// The value of the lowest bits of a word, as an integer type.
fn integer(element: ElementType, bits: i64) -> i128 {
    match element.decode(bits as u64) {
        tenon_ir::Number::Int(value) => value,
        tenon_ir::Number::Float(_) => unreachable!("no word holds a float"),
    }
}
