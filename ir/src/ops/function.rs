//! The functions that `core` applies element by element.

use serde::{Deserialize, Serialize};
use tenon_element::{ElementType, Number};

/// The element types that a function takes. None of them includes a type that is only stored and
/// cast.
#[derive(Clone, Copy, PartialEq)]
enum Domain {
    Float,
    Numeric,
    Integer,
    /// Integers and booleans.
    Bits,
    All,
}

macro_rules! elementwise {
    ($($(#[$doc:meta])* $variant:ident $name:literal $arity:literal $domain:ident,)*) => {
        /// A function of operands that all have one shape and one element type. Integers wrap;
        /// floats follow IEEE 754 and C's `libm`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Elementwise {
            $(#[doc = concat!("`core.", $name, "`.")] $(#[$doc])* $variant,)*
        }

        impl Elementwise {
            /// Every function.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name without its dialect, such as `add`.
            pub fn mnemonic(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(super) fn op_name(self) -> &'static str {
                match self { $(Self::$variant => concat!("core.", $name),)* }
            }

            /// How many operands it takes.
            pub fn arity(self) -> usize {
                match self { $(Self::$variant => $arity,)* }
            }

            fn domain(self) -> Domain {
                match self { $(Self::$variant => Domain::$domain,)* }
            }
        }
    };
}

elementwise! {
    Neg "neg" 1 Numeric,
    Abs "abs" 1 Numeric,
    /// Flips every bit; of a boolean, its one bit.
    Not "not" 1 Bits,
    Sqrt "sqrt" 1 Float,
    Floor "floor" 1 Float,
    Ceil "ceil" 1 Float,
    /// To the nearest integer, ties to even.
    Round "round" 1 Float,
    Exp "exp" 1 Float,
    Expm1 "expm1" 1 Float,
    Log "log" 1 Float,
    Log1p "log1p" 1 Float,
    Tanh "tanh" 1 Float,
    Sigmoid "sigmoid" 1 Float,
    Erf "erf" 1 Float,
    Erfc "erfc" 1 Float,
    Sin "sin" 1 Float,
    Cos "cos" 1 Float,
    Tan "tan" 1 Float,
    Asin "asin" 1 Float,
    Acos "acos" 1 Float,
    Atan "atan" 1 Float,
    Sinh "sinh" 1 Float,
    Cosh "cosh" 1 Float,
    Asinh "asinh" 1 Float,
    Acosh "acosh" 1 Float,
    Atanh "atanh" 1 Float,
    Lgamma "lgamma" 1 Float,
    Digamma "digamma" 1 Float,
    Add "add" 2 Numeric,
    Sub "sub" 2 Numeric,
    Mul "mul" 2 Numeric,
    /// A product that the one addition which reads it may take unrounded, as a fused multiply-add.
    /// `fuse` makes it.
    MulContract "mul_contract" 2 Float,
    /// Integers truncate toward zero, and fail on a zero divisor. The least value over -1 wraps.
    Div "div" 2 Numeric,
    /// The remainder of truncating division, with the dividend's sign. Integers fail on a zero
    /// divisor.
    Rem "rem" 2 Numeric,
    /// NaN if either operand is. Which of two zeros it gives is open.
    Min "min" 2 All,
    /// NaN if either operand is. Which of two zeros it gives is open.
    Max "max" 2 All,
    /// A negative power of an integer is 0, unless the base is 1 or -1.
    Pow "pow" 2 Numeric,
    Atan2 "atan2" 2 Float,
    And "and" 2 Bits,
    Or "or" 2 Bits,
    Xor "xor" 2 Bits,
    /// The count is read as unsigned; at the type's width or more, every bit is shifted out.
    Shl "shl" 2 Integer,
    /// Arithmetic for signed types, with the count read as by [`Self::Shl`].
    Shr "shr" 2 Integer,
    Eq "eq" 2 All,
    Ne "ne" 2 All,
    Lt "lt" 2 All,
    Le "le" 2 All,
}

impl Elementwise {
    /// The function of a name without its dialect.
    pub fn from_mnemonic(mnemonic: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|function| function.mnemonic() == mnemonic)
    }

    /// Whether it is defined for operands of this type.
    pub fn accepts(self, element: ElementType) -> bool {
        element.compute_type() == element
            && element != ElementType::Str
            && match self.domain() {
                Domain::Float => element.is_float(),
                Domain::Numeric => element != ElementType::Bool,
                Domain::Integer => element.is_integer(),
                Domain::Bits => !element.is_float(),
                Domain::All => true,
            }
    }

    /// Whether the result is boolean whatever the operands are.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le)
    }

    /// Whether its two operands may change places.
    pub fn is_commutative(self) -> bool {
        use Elementwise::*;
        matches!(self, Add | Mul | MulContract | Min | Max | And | Or | Xor | Eq | Ne)
    }

    /// Whether compiled code calls the runtime for it, since it is more than a few instructions.
    #[doc(hidden)]
    pub fn is_routine(self, element: ElementType) -> bool {
        match self {
            Self::Sqrt | Self::Floor | Self::Ceil | Self::Round | Self::MulContract => false,
            Self::Pow => true,
            Self::Rem => element.is_float(),
            _ => self.domain() == Domain::Float,
        }
    }

    /// Its value on integers or booleans of a type, wrapped to that type. A comparison gives 0
    /// or 1. `None` for a division by zero, and for a function that takes no such operands.
    ///
    /// The builder, the interpreter and the code generator all fold by this.
    #[doc(hidden)]
    #[inline]
    pub fn on_integers(self, element: ElementType, operands: &[i128]) -> Option<i128> {
        let width = element.bits();
        // A negative count reads as a huge one.
        let shift = |count: i128| u32::try_from(count).map_or(width, |count| count.min(width));
        let exact = match (self, operands) {
            (Self::Eq, [a, b]) => return Some((a == b).into()),
            (Self::Ne, [a, b]) => return Some((a != b).into()),
            (Self::Lt, [a, b]) => return Some((a < b).into()),
            (Self::Le, [a, b]) => return Some((a <= b).into()),
            (Self::Neg, &[x]) => -x,
            (Self::Abs, &[x]) => x.abs(),
            (Self::Not, &[x]) => !x,
            (Self::Add, &[a, b]) => a.wrapping_add(b),
            (Self::Sub, &[a, b]) => a.wrapping_sub(b),
            (Self::Mul, &[a, b]) => a.wrapping_mul(b),
            (Self::Div, &[a, b]) => a.checked_div(b)?,
            (Self::Rem, &[a, b]) => a.checked_rem(b)?,
            (Self::Min, &[a, b]) => a.min(b),
            (Self::Max, &[a, b]) => a.max(b),
            (Self::Pow, &[base, exponent]) if exponent < 0 && base.abs() != 1 => 0,
            (Self::Pow, &[base, exponent]) => wrapping_power(base, exponent.unsigned_abs()),
            (Self::And, &[a, b]) => a & b,
            (Self::Or, &[a, b]) => a | b,
            (Self::Xor, &[a, b]) => a ^ b,
            (Self::Shl, &[a, count]) => a << shift(count),
            (Self::Shr, &[a, count]) => a >> shift(count),
            _ => return None,
        };
        let unused = i128::BITS - width;
        let top_aligned = exact << unused;
        Some(if element.is_signed() {
            top_aligned >> unused
        } else {
            (top_aligned.cast_unsigned() >> unused).cast_signed()
        })
    }

    /// Whether compiled code can apply it to whole vector registers, rather than lane by lane.
    #[doc(hidden)]
    pub fn has_vector_instruction(self, element: ElementType) -> bool {
        match self {
            Self::Div | Self::Rem if element.is_integer() => false,
            Self::Mul if element.is_integer() => matches!(element.size(), 2 | 4),
            _ => !self.is_routine(element),
        }
    }

    /// Whether a reduction can combine elements of this type with it.
    pub fn reduces(self, element: ElementType) -> bool {
        self.accepts(element) && self.identity(element).is_some()
    }

    /// What combining no elements gives; `None` for a function that reductions cannot use.
    pub fn identity(self, element: ElementType) -> Option<Number> {
        let range = element.integer_range();
        let identity = match self {
            Self::Add | Self::Or | Self::Xor => Number::Int(0),
            Self::Mul => Number::Int(1),
            Self::And => Number::Int(-1),
            Self::Min => range.map_or(Number::Float(f64::INFINITY), |(_, most)| Number::Int(most)),
            Self::Max => {
                range.map_or(Number::Float(f64::NEG_INFINITY), |(least, _)| Number::Int(least))
            }
            _ => return None,
        };
        Some(element.convert(identity))
    }
}

/// By repeated squaring. The standard one takes only a 32-bit exponent.
fn wrapping_power(mut base: i128, mut exponent: u128) -> i128 {
    let mut result = 1i128;
    while exponent > 0 {
        if exponent % 2 == 1 {
            result = result.wrapping_mul(base);
        }
        base = base.wrapping_mul(base);
        exponent /= 2;
    }
    result
}
