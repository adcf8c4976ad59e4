//! The features of a CPU, how they are detected, and which of them each [`Isa`] stands for.

use std::fmt;

use super::isa::Isa;

/// Declares [`Feature`] from groups of features, each of which becomes a set.
macro_rules! features {
    ($($(#[$doc:meta])* $group:ident on $arch:literal by $is_detected:ident {
        $($feature:ident $name:tt),*
    })*) => {
        /// An extension of the instruction set.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Feature {
            $($($feature,)*)*
        }

        impl Feature {
            const ALL: &[Self] = &[$($(Self::$feature,)*)*];

            /// As `#[target_feature]` spells it.
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$feature => $name,)*)*
                }
            }
        }

        $($(#[$doc])* const $group: Features = Features::of(&[$(Feature::$feature),*]);)*

        impl Features {
            /// What this machine has and its operating system supports.
            pub(super) fn detect() -> Self {
                let mut found = Self::of(&[]);
                $($(
                    #[cfg(target_arch = $arch)]
                    if std::arch::$is_detected!($name) {
                        found.0 |= Feature::$feature.bit();
                    }
                )*)*
                found
            }
        }
    };
}

features! {
    /// What every x86-64 has.
    X86_64_V1 on "x86_64" by is_x86_feature_detected { Sse2 "sse2", Fxsr "fxsr" }
    /// What the levels up to x86-64-v3 add.
    ADDED_BY_V3 on "x86_64" by is_x86_feature_detected {
        Sse3 "sse3", Ssse3 "ssse3", Sse41 "sse4.1", Sse42 "sse4.2", Popcnt "popcnt",
        Cmpxchg16b "cmpxchg16b", Avx "avx", Avx2 "avx2", Fma "fma", F16c "f16c", Bmi1 "bmi1",
        Bmi2 "bmi2", Lzcnt "lzcnt", Movbe "movbe", Xsave "xsave"
    }
    /// What Skylake's servers add.
    ADDED_BY_V4 on "x86_64" by is_x86_feature_detected {
        Avx512F "avx512f", Avx512Bw "avx512bw", Avx512Cd "avx512cd", Avx512Dq "avx512dq",
        Avx512Vl "avx512vl"
    }
    /// What no level requires.
    X86_64_OPTIONAL on "x86_64" by is_x86_feature_detected {
        AvxVnni "avxvnni", Avx512Vnni "avx512vnni", Avx512Bitalg "avx512bitalg",
        Avx512Vbmi "avx512vbmi"
    }
    /// What every AArch64 has.
    ARMV8 on "aarch64" by is_aarch64_feature_detected { Neon "neon" }
    /// What later versions of AArch64 add.
    ARMV8_OPTIONAL on "aarch64" by is_aarch64_feature_detected {
        Fp16 "fp16", DotProd "dotprod", I8mm "i8mm"
    }
}

const X86_64_V3: Features = X86_64_V1.union(ADDED_BY_V3);
const X86_64_V4: Features = X86_64_V3.union(ADDED_BY_V4);

/// Each value of `TENON_ISA` on this architecture, and what it allows.
pub(super) const CAPS: &[(&str, Features)] = if cfg!(target_arch = "aarch64") {
    &[("neon", ARMV8)]
} else {
    &[
        ("sse2", X86_64_V1),
        ("avx2", X86_64_V3),
        ("alderlake", X86_64_V3.union(Features::of(&[Feature::AvxVnni]))),
        ("skylake", X86_64_V4),
        ("avx512", X86_64_V4.union(X86_64_OPTIONAL)),
    ]
};

impl Feature {
    const fn bit(self) -> u64 {
        1 << self as u32
    }
}

/// A set of features.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Features(u64);

impl Features {
    #[inline]
    pub fn contains(self, feature: Feature) -> bool {
        self.0 & feature.bit() != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.iter().copied().filter(move |&feature| self.contains(feature))
    }

    pub(super) fn typical(isa: Isa) -> Self {
        match isa {
            Isa::Sse2 => X86_64_V1,
            Isa::Avx2 => X86_64_V3,
            Isa::Avx512 => X86_64_V4,
            Isa::Neon => ARMV8,
        }
    }

    /// Those of them that a cap allows.
    pub(super) fn within(self, allowed: Self) -> Self {
        Self(self.0 & allowed.0)
    }

    /// The highest family that is all there.
    pub(super) fn isa(self) -> Isa {
        if self.intersects(ARMV8.union(ARMV8_OPTIONAL)) {
            Isa::Neon
        } else if self.includes(X86_64_V4) {
            Isa::Avx512
        } else if self.includes(X86_64_V3) {
            Isa::Avx2
        } else {
            Isa::Sse2
        }
    }

    const fn of(mut features: &[Feature]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = features {
            bits |= first.bit();
            features = rest;
        }
        Self(bits)
    }

    const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl fmt::Debug for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(Feature::name)).finish()
    }
}

#[cfg(test)]
#[cfg(target_arch = "x86_64")]
mod tests {
    use super::*;

    fn capped(features: Features, cap: &str) -> Features {
        features.within(CAPS.iter().find(|(name, _)| *name == cap).unwrap().1)
    }

    #[test]
    fn cascade_lake_has_avx512_and_vnni() {
        let features = X86_64_V4.union(Features::of(&[Feature::Avx512Vnni]));
        assert_eq!(features.isa(), Isa::Avx512);
        assert_eq!(capped(features, "avx512"), features);
        assert_eq!(capped(features, "skylake"), X86_64_V4);
    }

    #[test]
    fn a_cap_takes_features_away_and_adds_none() {
        let alder_lake = X86_64_V3.union(Features::of(&[Feature::AvxVnni]));
        assert_eq!(capped(alder_lake, "avx512"), alder_lake);
        assert_eq!(capped(alder_lake, "alderlake"), alder_lake);
        assert_eq!(capped(alder_lake, "avx2"), X86_64_V3);
        assert_eq!(capped(alder_lake, "sse2"), X86_64_V1);
    }
}
