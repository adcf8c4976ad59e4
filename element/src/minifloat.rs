//! The floating-point formats narrower than `f32`, as one parameterised codec.

use crate::ElementType;

/// Which bit patterns are not finite numbers.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// The top exponent holds the infinities and NaNs.
    Ieee,
    /// No infinity; the largest magnitude is NaN.
    TopIsNan,
    /// No infinity; the pattern of negative zero is NaN.
    NegativeZeroIsNan,
    /// Every pattern is finite, and casts saturate.
    None,
    /// Powers of two only: no sign, no zero, and the top pattern is NaN.
    ExponentOnly,
}

#[derive(Clone, Copy)]
pub(crate) struct Minifloat {
    exponent_bits: u32,
    mantissa_bits: u32,
    bias: i32,
    specials: Specials,
}

impl Minifloat {
    pub(crate) fn of(element: ElementType) -> Option<Self> {
        let (exponent_bits, mantissa_bits, bias, specials) = match element {
            ElementType::F16 => (5, 10, 15, Specials::Ieee),
            ElementType::BF16 => (8, 7, 127, Specials::Ieee),
            ElementType::F8E5M2 => (5, 2, 15, Specials::Ieee),
            ElementType::F8E4M3 => (4, 3, 7, Specials::TopIsNan),
            ElementType::F8E5M2Uz => (5, 2, 16, Specials::NegativeZeroIsNan),
            ElementType::F8E4M3Uz => (4, 3, 8, Specials::NegativeZeroIsNan),
            ElementType::F4E2M1 => (2, 1, 1, Specials::None),
            ElementType::F8E8M0 => (8, 0, 127, Specials::ExponentOnly),
            _ => return None,
        };
        Some(Self { exponent_bits, mantissa_bits, bias, specials })
    }

    fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    fn largest_finite(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign_bit() - (1 << self.mantissa_bits) - 1,
            Specials::TopIsNan | Specials::ExponentOnly => self.sign_bit() - 2,
            Specials::NegativeZeroIsNan | Specials::None => self.sign_bit() - 1,
        }
    }

    pub(crate) fn decode(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign_bit() - 1);
        let exponent = (magnitude >> self.mantissa_bits) as i32;
        let fraction = (magnitude & ((1 << self.mantissa_bits) - 1)) as f64
            * power_of_two(-(self.mantissa_bits as i32));
        let value = match self.specials {
            Specials::Ieee if magnitude == self.largest_finite() + 1 => f64::INFINITY,
            Specials::NegativeZeroIsNan if bits == self.sign_bit() => f64::NAN,
            _ if magnitude > self.largest_finite() => f64::NAN,
            _ if exponent == 0 && self.specials != Specials::ExponentOnly => {
                fraction * power_of_two(1 - self.bias)
            }
            _ => (1.0 + fraction) * power_of_two(exponent - self.bias),
        };
        if bits & self.sign_bit() == 0 { value } else { -value }
    }

    pub(crate) fn encode(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        let magnitude = self.round(value.abs());
        let overflows = magnitude > self.largest_finite();
        match self.specials {
            Specials::Ieee if value.is_nan() => {
                sign | (self.largest_finite() + 1) | 1 << (self.mantissa_bits - 1)
            }
            Specials::Ieee | Specials::TopIsNan if overflows => sign | (self.largest_finite() + 1),
            Specials::NegativeZeroIsNan if overflows => self.sign_bit(),
            Specials::NegativeZeroIsNan if magnitude == 0 => 0,
            Specials::None if value.is_nan() => self.sign_bit() - sign,
            Specials::None if overflows => sign | self.largest_finite(),
            Specials::ExponentOnly if overflows || value <= 0.0 => self.largest_finite() + 1,
            _ => sign | magnitude,
        }
    }

    /// The nearest magnitude pattern, as if the exponent field had no upper end.
    fn round(self, value: f64) -> u64 {
        if !value.is_finite() {
            return u64::MAX;
        }
        let least_exponent = i32::from(self.specials != Specials::ExponentOnly) - self.bias;
        let exponent = ((value.to_bits() >> 52) as i32 - 1023).max(least_exponent);
        let steps =
            (value * power_of_two(self.mantissa_bits as i32 - exponent)).round_ties_even() as u64;
        // `steps` includes the leading one, so a carry out of the mantissa lands in the exponent
        // field.
        ((((exponent + self.bias) as u64) << self.mantissa_bits) + steps)
            .saturating_sub(1 << self.mantissa_bits)
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ElementType::*;

    #[test]
    fn every_pattern_survives_a_round_trip() {
        for (element, format) in
            ElementType::ALL.iter().filter_map(|&e| Some((e, Minifloat::of(e)?)))
        {
            for bits in 0..1 << element.bits() {
                let value = format.decode(bits);
                let again = format.encode(value);
                assert!(
                    again == bits || value.is_nan() && format.decode(again).is_nan(),
                    "{element} {bits:#x}"
                );
            }
        }
    }

    #[test]
    fn values_round_to_even_and_overflow_by_format() {
        let cast = |element, value| {
            Minifloat::of(element).map(|format| format.decode(format.encode(value))).unwrap()
        };
        assert_eq!(cast(F16, 2049.0), 2048.0);
        assert_eq!(cast(F16, 2051.0), 2052.0);
        assert_eq!(cast(F16, 65519.0), 65504.0);
        assert_eq!(cast(F16, 65520.0), f64::INFINITY);
        assert_eq!(cast(BF16, f64::MAX), f64::INFINITY);
        assert_eq!(cast(F8E4M3, 464.0), 448.0);
        assert!(cast(F8E4M3, 465.0).is_nan());
        assert_eq!(cast(F8E4M3Uz, 240.0), 240.0);
        assert_eq!(cast(F4E2M1, -100.0), -6.0);
        assert_eq!(cast(F8E8M0, 3.0), 4.0);
    }
}
