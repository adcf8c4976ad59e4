//! A [`Target`] as Cranelift knows it.

use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use tenon_runtime::target::{Feature, Isa, Target};

/// The context, the environment and four bounds.
pub(crate) const FUNCTION_PARAMETERS: usize = 6;

const CHECKS_ITSELF: &str = if cfg!(debug_assertions) { "true" } else { "false" };

const SETTINGS: &[(&str, &str)] = &[
    // The optimiser would undo the interleaving of vector loops.
    ("opt_level", "none"),
    ("enable_verifier", CHECKS_ITSELF),
    ("regalloc_checker", CHECKS_ITSELF),
    // A frame of several pages must not step over the stack's guard page.
    ("enable_probestack", "true"),
    ("probestack_strategy", "inline"),
    // Nothing unwinds through compiled code.
    ("unwind_info", "false"),
];

/// The setting that lets Cranelift use each feature.
const FEATURE_FLAGS: &[(Feature, &str)] = &[
    (Feature::Sse3, "has_sse3"),
    (Feature::Ssse3, "has_ssse3"),
    (Feature::Sse41, "has_sse41"),
    (Feature::Sse42, "has_sse42"),
    (Feature::Popcnt, "has_popcnt"),
    (Feature::Avx, "has_avx"),
    (Feature::Avx2, "has_avx2"),
    (Feature::Fma, "has_fma"),
    (Feature::Bmi1, "has_bmi1"),
    (Feature::Bmi2, "has_bmi2"),
    (Feature::Lzcnt, "has_lzcnt"),
    (Feature::AvxVnni, "has_avx_vnni"),
    (Feature::Avx512F, "has_avx512f"),
    (Feature::Avx512Dq, "has_avx512dq"),
    (Feature::Avx512Vl, "has_avx512vl"),
    (Feature::Avx512Vnni, "has_avx512vnni"),
    (Feature::Avx512Bitalg, "has_avx512bitalg"),
    (Feature::Avx512Vbmi, "has_avx512vbmi"),
    (Feature::Fp16, "has_fp16"),
    (Feature::DotProd, "has_dotprod"),
    (Feature::I8mm, "has_i8mm"),
];

/// How hard Cranelift works at the registers of a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum RegisterAllocation {
    /// For code that runs once between kernels, which is most of a model's. It spills more, and takes
    /// a third of the time.
    SinglePass,
    /// For a function that holds a loop, or is part of one.
    Backtracking,
}

/// Cranelift, set up for one target with each [`RegisterAllocation`].
pub(crate) struct Backends {
    single_pass: OwnedTargetIsa,
    backtracking: OwnedTargetIsa,
}

impl Backends {
    pub fn new(target: &Target) -> Result<Self, String> {
        Ok(Self {
            single_pass: cranelift_isa(target, RegisterAllocation::SinglePass)?,
            backtracking: cranelift_isa(target, RegisterAllocation::Backtracking)?,
        })
    }

    pub fn with(&self, registers: RegisterAllocation) -> &dyn TargetIsa {
        match registers {
            RegisterAllocation::SinglePass => &*self.single_pass,
            RegisterAllocation::Backtracking => &*self.backtracking,
        }
    }
}

/// The back end that uses just the features of a target, which must be of this architecture.
pub(crate) fn cranelift_isa(
    target: &Target,
    registers: RegisterAllocation,
) -> Result<OwnedTargetIsa, String> {
    if (target.isa == Isa::Neon) != cfg!(target_arch = "aarch64") {
        return Err(format!("cannot compile for {target} on {}", std::env::consts::ARCH));
    }
    let mut flags = settings::builder();
    for (name, value) in SETTINGS {
        flags.set(name, value).expect("Cranelift has each of the settings");
    }
    let algorithm = match registers {
        RegisterAllocation::SinglePass => "single_pass",
        RegisterAllocation::Backtracking => "backtracking",
    };
    flags.set("regalloc_algorithm", algorithm).expect("Cranelift has both algorithms");
    // Cranelift's own detection would pass over `TENON_ISA`.
    let mut builder = cranelift_native::builder_with_options(false)?;
    for &(feature, flag) in FEATURE_FLAGS {
        if target.has(feature) {
            builder.enable(flag).expect("a target has only features of its architecture");
        }
    }
    builder.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}

/// What instruction selection asks about the machine.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    pub target: Target,
    pub has_fma: bool,
    call_conv: CallConv,
}

impl Machine {
    pub fn new(target: Target, isa: &dyn TargetIsa) -> Self {
        Self { target, has_fma: isa.has_native_fma(), call_conv: isa.default_call_conv() }
    }

    pub fn is_x86(&self) -> bool {
        self.target.isa != Isa::Neon
    }

    /// Whether it is an x86 that cannot round, blend or shuffle bytes in one instruction.
    pub fn lacks_sse41(&self) -> bool {
        self.is_x86() && !(self.target.has(Feature::Ssse3) && self.target.has(Feature::Sse41))
    }

    /// Whether it is an x86 whose vector instructions need their memory operands aligned.
    pub fn lacks_avx(&self) -> bool {
        self.is_x86() && !self.target.has(Feature::Avx)
    }

    /// That of a C function which takes words and returns one.
    pub fn signature(&self, parameters: usize) -> Signature {
        let word = AbiParam::new(types::I64);
        Signature { params: vec![word; parameters], returns: vec![word], call_conv: self.call_conv }
    }
}
