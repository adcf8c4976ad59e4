//! The machine that code is compiled for.

use std::fmt;
use std::str::FromStr;

/// A family of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    Sse2,
    Avx2,
    Avx512,
    Neon,
}

impl Isa {
    const ALL: [Self; 4] = [Self::Sse2, Self::Avx2, Self::Avx512, Self::Neon];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sse2 => "sse2",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
        }
    }
}

/// What the passes, the code generator and the kernels know of a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    pub isa: Isa,
    /// The width of a vector register in generated loops.
    pub loop_vector_bytes: usize,
    /// How many such registers generated loops have.
    pub loop_vector_registers: usize,
    /// Fewer scalar operations than this do not repay waking another thread.
    pub min_parallel_work: i64,
}

impl Target {
    /// The machine that this process runs on.
    pub fn host() -> Self {
        if cfg!(target_arch = "aarch64") {
            return Self::typical(Isa::Neon);
        }
        Self::typical(crate::simd::select!(_S => Isa::Avx512, Isa::Avx2, Isa::Sse2))
    }

    /// A typical machine with an instruction set, which is the same on every host.
    pub fn typical(isa: Isa) -> Self {
        Self {
            isa,
            loop_vector_bytes: 16,
            loop_vector_registers: if isa == Isa::Neon { 32 } else { 16 },
            min_parallel_work: 1 << 15,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.isa.name())
    }
}

/// Reads `host`, or the name of an instruction set.
impl FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if name == "host" {
            return Ok(Self::host());
        }
        match Isa::ALL.into_iter().find(|isa| isa.name() == name) {
            Some(isa) => Ok(Self::typical(isa)),
            None => {
                Err(format!("a target is host, or one of {}", Isa::ALL.map(Isa::name).join(", ")))
            }
        }
    }
}
