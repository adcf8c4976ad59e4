//! One element's value, apart from its type.

use std::fmt;

use crate::ElementType;
use crate::minifloat::Minifloat;

/// The exact value of an element of any type. Booleans are the integers 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        // It is a slow call, which the compiler would otherwise make for floats too.
        #[cold]
        #[inline(never)]
        fn from_wide(value: i128) -> f64 {
            value as f64
        }
        match self {
            Self::Int(value) => {
                i64::try_from(value).map_or_else(|_| from_wide(value), |x| x as f64)
            }
            Self::Float(value) => value,
        }
    }

    /// The value of an integer that fits an `i64`.
    pub fn to_i64(self) -> Option<i64> {
        match self {
            Self::Int(value) => value.try_into().ok(),
            Self::Float(_) => None,
        }
    }
}

macro_rules! number_from {
    ($variant:ident as $wide:ty: $($source:ty),*) => {$(
        impl From<$source> for Number {
            fn from(value: $source) -> Self {
                Self::$variant(value as $wide)
            }
        }
    )*};
}
number_from!(Int as i128: bool, i32, i64, u64, usize, i128);
number_from!(Float as f64: f32, f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// The bit pattern and the value of a complex element are those of its real part.
#[doc(hidden)]
impl ElementType {
    /// The value of a bit pattern. Bits above the type's width are ignored.
    pub fn decode(self, bits: u64) -> Number {
        let unused = 64 - self.part_type().bits();
        match self.part_type() {
            Self::F64 => Number::Float(f64::from_bits(bits)),
            Self::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            _ if self.is_signed() => Number::Int((((bits << unused) as i64) >> unused).into()),
            _ => match Minifloat::of(self) {
                Some(format) => Number::Float(format.decode(bits << unused >> unused)),
                None => Number::Int((bits << unused >> unused).into()),
            },
        }
    }

    /// The bit pattern of a value cast to this type; this is what `core.cast` means.
    ///
    /// Floats round to nearest, ties to even. Integers wrap. A float becomes an integer by
    /// truncation, saturating, with NaN as 0. Whatever is not zero is true.
    pub fn encode(self, number: Number) -> u64 {
        let mask = u64::MAX >> (64 - self.part_type().bits());
        match (self.part_type(), number, self.integer_range()) {
            (Self::Bool, ..) => (!matches!(number, Number::Int(0) | Number::Float(0.0))).into(),
            (_, Number::Int(value), Some(_)) => value as u64 & mask,
            (_, Number::Float(value), Some((least, most))) => {
                (value as i128).clamp(least, most) as u64 & mask
            }
            // Converting 128 bits is a slow call.
            (Self::F32, Number::Int(value), _) if let Ok(value) = i64::try_from(value) => {
                (value as f32).to_bits().into()
            }
            (Self::F32, Number::Int(value), _) => (value as f32).to_bits().into(),
            (Self::F32, Number::Float(value), _) => (value as f32).to_bits().into(),
            _ => match Minifloat::of(self) {
                Some(format) => format.encode(number.to_f64()),
                None => number.to_f64().to_bits(),
            },
        }
    }

    /// The value that a cast to this type gives.
    pub fn convert(self, number: Number) -> Number {
        self.decode(self.encode(number))
    }

    /// The bit pattern of element `index` of a little-endian array of this type.
    pub fn read_bits(self, bytes: &[u8], index: usize) -> u64 {
        let mut word = [0; 8];
        let size = self.part_type().size();
        word[..size].copy_from_slice(&bytes[index * self.size()..][..size]);
        u64::from_le_bytes(word)
    }

    /// Appends a bit pattern to a little-endian array of this type.
    pub fn push_bits(self, bytes: &mut Vec<u8>, bits: u64) {
        bytes.extend_from_slice(&u128::from(bits).to_le_bytes()[..self.size()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ElementType::*;

    #[test]
    fn casts_wrap_integers_and_saturate_floats() {
        assert_eq!(I8.convert(Number::Int(200)), Number::Int(-56));
        assert_eq!(I4.convert(Number::Int(9)), Number::Int(-7));
        assert_eq!(U8.convert(Number::Float(-3.5)), Number::Int(0));
        assert_eq!(I32.convert(Number::Float(1e30)), Number::Int(i32::MAX.into()));
        assert_eq!(I64.convert(Number::Float(f64::NAN)), Number::Int(0));
        assert_eq!(Bool.convert(Number::Float(f64::NAN)), Number::Int(1));
        assert_eq!(Bool.convert(Number::Float(-0.0)), Number::Int(0));
    }

    #[test]
    fn a_wide_integer_is_rounded_once_on_its_way_to_f32() {
        let just_above_a_tie = (1i128 << 60) + (1 << 36) + 1;
        assert_eq!(
            F32.convert(Number::Int(just_above_a_tie)),
            Number::Float(((1u64 << 60) + (1 << 37)) as f64)
        );
    }
}
