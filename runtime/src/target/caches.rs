//! The sizes of a CPU's data caches.

use super::isa::Isa;

/// The bytes in a cache line, and in the widest vector.
pub const CACHE_LINE: usize = 64;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The data caches that one core can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caches {
    pub l1_data_bytes: usize,
    pub l2_bytes: usize,
    /// All of it, though other cores may share it.
    pub last_level_bytes: usize,
}

impl Caches {
    pub(super) fn typical(isa: Isa) -> Self {
        match isa {
            Isa::Sse2 => {
                Self { l1_data_bytes: 32 * KIB, l2_bytes: 256 * KIB, last_level_bytes: 8 * MIB }
            }
            Isa::Avx2 => {
                Self { l1_data_bytes: 32 * KIB, l2_bytes: 512 * KIB, last_level_bytes: 32 * MIB }
            }
            Isa::Avx512 => {
                Self { l1_data_bytes: 48 * KIB, l2_bytes: MIB, last_level_bytes: 32 * MIB }
            }
            Isa::Neon => {
                Self { l1_data_bytes: 64 * KIB, l2_bytes: MIB, last_level_bytes: 32 * MIB }
            }
        }
    }

    /// AArch64 tells the sizes of its caches only to the operating system.
    #[cfg(not(target_arch = "x86_64"))]
    pub(super) fn detect() -> Option<Self> {
        None
    }

    /// `None` if the CPU does not say, as under some hypervisors.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn detect() -> Option<Self> {
        // The two makers give the same table, under different leaves of CPUID.
        const INTEL_LEAF: u32 = 4;
        const AMD_LEAF: u32 = 0x8000_001d;
        Self::from_cpuid(INTEL_LEAF).or_else(|| Self::from_cpuid(AMD_LEAF))
    }

    #[cfg(target_arch = "x86_64")]
    fn from_cpuid(leaf: u32) -> Option<Self> {
        use std::arch::x86_64::{__cpuid, __cpuid_count};

        const EXTENDED_RANGE: u32 = 1 << 31;
        const END_OF_TABLE: u32 = 0;
        const INSTRUCTION_CACHE: u32 = 2;
        const MAX_ENTRIES: u32 = 8;

        let highest_leaf = __cpuid(leaf & EXTENDED_RANGE).eax;
        if leaf > highest_leaf {
            return None;
        }
        let mut bytes_by_level = [None; 8];
        for index in 0..MAX_ENTRIES {
            let entry = __cpuid_count(leaf, index);
            match entry.eax & 0x1f {
                END_OF_TABLE => break,
                INSTRUCTION_CACHE => continue,
                _ => {}
            }
            // Each count is stored less one.
            let line_bytes = (entry.ebx & 0xfff) as usize + 1;
            let partitions = (entry.ebx >> 12 & 0x3ff) as usize + 1;
            let ways = (entry.ebx >> 22) as usize + 1;
            let sets = entry.ecx as usize + 1;
            let level = (entry.eax >> 5 & 0x7) as usize;
            bytes_by_level[level] = sets.checked_mul(line_bytes * partitions * ways);
        }
        let l1_data_bytes = bytes_by_level[1]?;
        let l2_bytes = bytes_by_level[2]?;
        let last_level_bytes = bytes_by_level[3].unwrap_or(l2_bytes);
        // A hypervisor may make up sizes that no kernel could block for.
        let is_plausible =
            l1_data_bytes >= 16 * KIB && l2_bytes >= 128 * KIB && last_level_bytes >= 128 * KIB;
        is_plausible.then_some(Self { l1_data_bytes, l2_bytes, last_level_bytes })
    }
}
