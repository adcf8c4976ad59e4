//! The machine that code is compiled for: its instructions, its caches, and the thresholds that
//! follow from them.
//!
//! Every choice of instructions, by the library kernels and by the code generator alike, is made
//! from [`Target::host`]. The environment variable `TENON_ISA` takes features out of that
//! description, and so caps them all. It is read once in a process.
//!
//! [`Target::typical`] is the same on every host, which is what tests of passes need.

mod caches;
mod features;
mod isa;

use std::ffi::OsStr;
use std::hash::Hash;
use std::str::FromStr;
use std::{env, fmt};

use once_cell::race::OnceBox;

pub use caches::{CACHE_LINE, Caches};
use features::CAPS;
pub use features::{Feature, Features};
pub use isa::Isa;

/// The environment variable that names the most that any kernel may use.
const CAP_VARIABLE: &str = "TENON_ISA";

/// The sizes of blocks that the library kernels are tuned for. A smaller cache gets smaller ones.
const TUNED_L1_BLOCK: usize = 16 << 10;
const TUNED_L2_BLOCK: usize = 256 << 10;
const TUNED_LAST_LEVEL_BLOCK: usize = 2 << 20;

/// What the passes, the code generator and the kernels know of a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// The highest family of instructions that the machine has.
    pub isa: Isa,
    pub features: Features,
    pub caches: Caches,
    /// The width of a vector register in the loops that Cranelift compiles.
    pub loop_vector_bytes: usize,
    /// How many such registers those loops have.
    pub loop_vector_registers: usize,
    /// How many elements the maths routines take in one step. A block is best a multiple of this.
    pub routine_lanes: usize,
    /// Generated code copies up to this many bytes without a call.
    pub max_inline_copy_bytes: usize,
    /// Up to this many cases of a switch are predicted better as comparisons than as a jump table.
    pub max_compared_cases: usize,
    /// What a kernel may count on to stay in the first-level cache while other data streams past.
    pub l1_block_bytes: usize,
    /// The same for the second-level cache.
    pub l2_block_bytes: usize,
    /// What the rows of a product may take of that cache while large weights stream past.
    pub l2_rows_bytes: usize,
    /// What a kernel may count on to stay in the last-level cache.
    pub last_level_block_bytes: usize,
    /// Fewer scalar operations than this do not repay a parallel loop.
    pub min_parallel_work: i64,
    /// The least work, in nanoseconds, that is worth handing to a thread that is awake.
    pub min_nanos_per_worker: u64,
    /// The least work, in nanoseconds, that is worth waking a thread for.
    pub min_nanos_to_wake: u64,
}

/// `TENON_ISA` names no instruction set of this machine's architecture.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{CAP_VARIABLE} is {value:?}, but on {} it must be one of: {}",
    env::consts::ARCH,
    CAPS.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ")
)]
pub struct InvalidCap {
    value: String,
}

/// What was found out about this process's machine.
struct Host {
    target: Target,
    invalid_cap: Option<InvalidCap>,
}

impl Target {
    /// The machine that this process runs on, less what `TENON_ISA` forbids.
    ///
    /// An invalid value forbids all that can be forbidden. [`Self::checked_host`] reports it.
    #[inline]
    pub fn host() -> Self {
        Host::get().target
    }

    /// As [`Self::host`], for whatever starts to load or compile a model and can refuse to.
    pub fn checked_host() -> Result<Self, InvalidCap> {
        let host = Host::get();
        match &host.invalid_cap {
            Some(error) => Err(error.clone()),
            None => Ok(host.target),
        }
    }

    /// A typical machine with an instruction set, which is the same on every host.
    pub fn typical(isa: Isa) -> Self {
        Self::new(Features::typical(isa), Caches::typical(isa))
    }

    /// Equal for machines that get the same code and the same packed weights. Caches count only
    /// through the sizes of blocks, so that most machines with one set of features agree.
    pub fn identity(&self) -> impl Hash + use<> {
        let blocks = [
            self.l1_block_bytes,
            self.l2_block_bytes,
            self.l2_rows_bytes,
            self.last_level_block_bytes,
        ];
        (self.features, blocks)
    }

    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(feature)
    }

    fn new(features: Features, caches: Caches) -> Self {
        let isa = features.isa();
        let l2_block_bytes = TUNED_L2_BLOCK.min(caches.l2_bytes);
        Self {
            isa,
            features,
            caches,
            // Cranelift has no wider vectors, and on x86 allocates only the first 16 registers.
            loop_vector_bytes: 16,
            loop_vector_registers: if isa == Isa::Neon { 32 } else { 16 },
            routine_lanes: 16,
            max_inline_copy_bytes: 128,
            max_compared_cases: 4,
            l1_block_bytes: TUNED_L1_BLOCK.min(caches.l1_data_bytes / 2),
            l2_block_bytes,
            l2_rows_bytes: (caches.l2_bytes / 2).clamp(l2_block_bytes, 2 * TUNED_L2_BLOCK),
            last_level_block_bytes: TUNED_LAST_LEVEL_BLOCK.min(caches.last_level_bytes),
            min_parallel_work: 1 << 15,
            min_nanos_per_worker: 4_000,
            min_nanos_to_wake: 30_000,
        }
    }
}

impl Host {
    #[inline]
    fn get() -> &'static Self {
        // No lock, which the child of a fork could find held.
        static HOST: OnceBox<Host> = OnceBox::new();
        HOST.get_or_init(|| Box::new(Self::detect()))
    }

    #[cold]
    fn detect() -> Self {
        let cap = parse_cap(&env::var_os(CAP_VARIABLE).unwrap_or_default());
        let detected = Features::detect();
        let features = match cap {
            Ok(None) => detected,
            Ok(Some(allowed)) => detected.within(allowed),
            Err(_) => detected.within(Features::typical(Isa::BASELINE)),
        };
        let caches = Caches::detect().unwrap_or(Caches::typical(detected.isa()));
        Self { target: Target::new(features, caches), invalid_cap: cap.err() }
    }
}

/// An empty value is no cap. The name of another architecture's instructions is refused, as no
/// kernel here could keep to it.
fn parse_cap(value: &OsStr) -> Result<Option<Features>, InvalidCap> {
    if value.is_empty() {
        return Ok(None);
    }
    match CAPS.iter().find(|&&(name, _)| value == name) {
        Some(&(_, allowed)) => Ok(Some(allowed)),
        None => Err(InvalidCap { value: value.to_string_lossy().into_owned() }),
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
        match Isa::ALL.iter().find(|isa| isa.name() == name) {
            Some(&isa) => Ok(Self::typical(isa)),
            None => Err(format!("a target is host, or one of {}", Isa::list(Isa::ALL))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typical_machine_has_the_instructions_that_it_is_named_for() {
        for &isa in Isa::ALL {
            let target: Target = isa.name().parse().unwrap();
            assert_eq!(target.isa, isa);
        }
    }

    #[test]
    fn a_cap_is_empty_or_names_instructions_of_this_architecture() {
        assert_eq!(parse_cap("".as_ref()), Ok(None));
        for &isa in Isa::ALL {
            let cap = parse_cap(isa.name().as_ref());
            assert_eq!(
                cap.ok().flatten().map(Features::isa),
                Isa::NATIVE.contains(&isa).then_some(isa)
            );
        }
        let message = parse_cap("avx3".as_ref()).unwrap_err().to_string();
        assert!(message.starts_with("TENON_ISA is \"avx3\", but on "), "{message}");
    }

    #[test]
    fn small_caches_get_small_blocks() {
        let caches =
            Caches { l1_data_bytes: 16 << 10, l2_bytes: 128 << 10, last_level_bytes: 1 << 20 };
        let target = Target::new(Features::typical(Isa::Sse2), caches);
        assert_eq!(target.l1_block_bytes, 8 << 10);
        assert_eq!(target.l2_block_bytes, 128 << 10);
        assert_eq!(target.last_level_block_bytes, 1 << 20);
    }
}
