//! The families of vector instructions that Tenon tells apart.

use std::fmt;

/// A family of vector instructions. Those of one architecture are in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Isa {
    /// What every x86-64 has.
    Sse2,
    /// The level x86-64-v3: AVX2, with FMA and BMI.
    Avx2,
    /// The level x86-64-v4: AVX-512 F, BW, CD, DQ and VL.
    Avx512,
    /// What every AArch64 has.
    Neon,
}

impl Isa {
    pub const ALL: &[Self] = &[Self::Sse2, Self::Avx2, Self::Avx512, Self::Neon];

    /// Those of the architecture that Tenon was built for, lowest first.
    pub const NATIVE: &[Self] = if cfg!(target_arch = "aarch64") {
        &[Self::Neon]
    } else {
        &[Self::Sse2, Self::Avx2, Self::Avx512]
    };

    /// What every machine of that architecture has.
    pub const BASELINE: Self = Self::NATIVE[0];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sse2 => "sse2",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
        }
    }

    /// The width of its vector registers.
    pub fn vector_bytes(self) -> usize {
        match self {
            Self::Sse2 | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    /// Their names, for a message.
    pub(super) fn list(isas: &[Self]) -> String {
        let names: Vec<_> = isas.iter().map(|isa| isa.name()).collect();
        names.join(", ")
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
