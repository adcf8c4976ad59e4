//! The element types that the IR and the runtime share, and the value of each bit pattern. Internal
//! to Tenon.
//!
//! ```
//! use tenon_element::{ElementType, Number};
//!
//! let bits = ElementType::F16.encode(Number::Float(1.5));
//! assert_eq!(bits, 0x3e00);
//! assert_eq!(ElementType::I8.convert(ElementType::F16.decode(bits)), Number::Int(1));
//! ```

mod message;
mod minifloat;
mod number;
pub mod shape;
mod strings;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use message::format_message;
pub use number::Number;
pub use strings::{EMPTY_STRING, StringPool};

macro_rules! element_types {
    ($($variant:ident $mlir:literal $numpy:literal $class:ident $bits:literal,)*) => {
        /// The type of a tensor's elements. Types narrower than a byte take one byte each, in its
        /// low bits.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        #[repr(u8)]
        pub enum ElementType {
            $(#[doc = concat!("`", $numpy, "`")] $variant,)*
        }

        impl ElementType {
            /// Every element type, indexed by discriminant.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The spelling in IR text, which is MLIR's.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $mlir,)* }
            }

            /// The spelling in NumPy and `ml_dtypes`.
            pub const fn numpy_name(self) -> &'static str {
                match self { $(Self::$variant => $numpy,)* }
            }

            /// The number of significant bits.
            pub const fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits,)* }
            }

            const fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class,)* }
            }
        }
    };
}

element_types! {
    Bool "i1" "bool" Bool 1,
    I2 "i2" "int2" Signed 2,
    I4 "i4" "int4" Signed 4,
    I8 "i8" "int8" Signed 8,
    I16 "i16" "int16" Signed 16,
    I32 "i32" "int32" Signed 32,
    I64 "i64" "int64" Signed 64,
    U2 "ui2" "uint2" Unsigned 2,
    U4 "ui4" "uint4" Unsigned 4,
    U8 "ui8" "uint8" Unsigned 8,
    U16 "ui16" "uint16" Unsigned 16,
    U32 "ui32" "uint32" Unsigned 32,
    U64 "ui64" "uint64" Unsigned 64,
    F4E2M1 "f4E2M1FN" "float4_e2m1fn" Float 4,
    F8E4M3 "f8E4M3FN" "float8_e4m3fn" Float 8,
    F8E4M3Uz "f8E4M3FNUZ" "float8_e4m3fnuz" Float 8,
    F8E5M2 "f8E5M2" "float8_e5m2" Float 8,
    F8E5M2Uz "f8E5M2FNUZ" "float8_e5m2fnuz" Float 8,
    F8E8M0 "f8E8M0FNU" "float8_e8m0fnu" Float 8,
    F16 "f16" "float16" Float 16,
    BF16 "bf16" "bfloat16" Float 16,
    F32 "f32" "float32" Float 32,
    F64 "f64" "float64" Float 64,
    Str "!core.string" "string" String 64,
    C64 "complex<f32>" "complex64" Complex 64,
    C128 "complex<f64>" "complex128" Complex 128,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
    /// The bits are a handle into a [`StringPool`].
    String,
    /// A real and an imaginary part. Only source ops and the edge of a model have such elements.
    Complex,
}

impl ElementType {
    /// The types that `core` computes with or casts: all before `Str`.
    #[doc(hidden)]
    pub const NUMERIC: &[Self] = Self::ALL.split_at(Self::Str as usize).0;

    /// The type with this spelling in IR text.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|element| element.name() == name)
    }

    /// The bytes that one element takes in memory.
    pub const fn size(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// Whether this is a floating-point type of any width.
    pub const fn is_float(self) -> bool {
        matches!(self.class(), Class::Float)
    }

    /// Whether this is a signed or unsigned integer type. `Bool` is neither.
    pub const fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self.class(), Class::Signed)
    }

    /// Whether this is a complex type, which is no floating-point type.
    pub const fn is_complex(self) -> bool {
        matches!(self.class(), Class::Complex)
    }

    /// The type of each of the two parts of a complex type. Any other type is its own.
    pub const fn part_type(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            _ => self,
        }
    }

    /// The complex type whose parts have this type, if there is one.
    pub const fn complex_type(self) -> Option<Self> {
        match self {
            Self::F32 => Some(Self::C64),
            Self::F64 => Some(Self::C128),
            _ => None,
        }
    }

    /// The type in which arithmetic on this one is done. Where the two differ, this one is only
    /// stored and cast.
    pub const fn compute_type(self) -> Self {
        match self.class() {
            Class::Float if self.bits() < 32 => Self::F32,
            Class::Signed if self.bits() < 8 => Self::I8,
            Class::Unsigned if self.bits() < 8 => Self::U8,
            _ => self,
        }
    }

    /// The least and greatest value of an integer type or of `Bool`.
    pub const fn integer_range(self) -> Option<(i128, i128)> {
        match self.class() {
            Class::Float | Class::String | Class::Complex => None,
            Class::Signed => Some((-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1)),
            Class::Bool | Class::Unsigned => Some((0, (1 << self.bits()) - 1)),
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
