//! The machine, and executable memory that is freed when the last run has returned.
#![allow(unsafe_code)]

use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module};
use tenon_runtime::exec::{Executable, Function, RuntimeType};
use tenon_runtime::target::{self, Feature, Isa};

use crate::program::NamedFunction;
use crate::{Listing, Options};

/// About how long Cranelift takes for one instruction.
const NANOS_PER_INSTRUCTION: u64 = 1500;
/// Functions start on a cache line, so that where their loops lie does not depend on what precedes
/// them.
const ALIGNMENT: u64 = 64;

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

/// The machine that this process runs on.
pub(crate) struct Target {
    isa: OwnedTargetIsa,
    pub is_x86: bool,
    pub has_fma: bool,
    /// Whether it is an x86 that cannot round, blend or shuffle bytes in one instruction.
    pub lacks_sse41: bool,
}

impl Target {
    pub fn host() -> Result<&'static Self, String> {
        static HOST: LazyLock<Result<Target, String>> = LazyLock::new(Target::detect);
        HOST.as_ref().map_err(|cause| format!("cannot compile for this machine: {cause}"))
    }

    fn detect() -> Result<Self, String> {
        let mut flags = settings::builder();
        let verifier = if cfg!(debug_assertions) { "true" } else { "false" };
        let chosen = [
            ("opt_level", "none"),
            ("enable_verifier", verifier),
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
            ("unwind_info", "false"),
        ];
        chosen
            .iter()
            .try_for_each(|(name, value)| flags.set(name, value))
            .map_err(|error| error.to_string())?;
        // Cranelift's own detection would pass over `TENON_ISA`.
        let host = target::Target::checked_host().map_err(|error| error.to_string())?;
        let mut builder = cranelift_native::builder_with_options(false)?;
        for &(feature, flag) in FEATURE_FLAGS {
            if host.has(feature) {
                builder.enable(flag).map_err(|error| error.to_string())?;
            }
        }
        let isa = builder.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())?;
        let is_x86 = host.isa != Isa::Neon;
        let lacks_sse41 = is_x86 && !(host.has(Feature::Ssse3) && host.has(Feature::Sse41));
        Ok(Self { is_x86, has_fma: isa.has_native_fma(), lacks_sse41, isa })
    }

    pub fn call_conv(&self) -> CallConv {
        self.isa.default_call_conv()
    }

    pub fn vector_registers(&self) -> usize {
        if self.is_x86 { 16 } else { 32 }
    }
}

/// Native functions, ready to run.
pub(crate) struct Code {
    executable: Executable,
    _memory: Memory,
}

/// A module is not `Sync`, though nothing touches it before it is dropped.
struct Memory(Mutex<Option<JITModule>>);

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(module) = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            // SAFETY: each run borrows the `Code`, so none is under way.
            unsafe { module.free_memory() };
        }
    }
}

struct Assembled {
    bytes: Vec<u8>,
    listing: Option<Listing>,
}

impl Code {
    /// The last function is the entry.
    pub fn new(
        target: &Target,
        functions: Vec<NamedFunction>,
        arguments: Vec<RuntimeType>,
        options: &Options,
    ) -> Result<(Self, Vec<Listing>), String> {
        let assembled = assemble_all(target, &functions, options)?;
        let mut module = JITModule::new(JITBuilder::with_isa(
            target.isa.clone(),
            cranelift_module::default_libcall_names(),
        ));
        let placed = place(&mut module, &functions, &assembled);
        let addresses = placed.map(|ids| {
            ids.into_iter().map(|id| module.get_finalized_function(id)).collect::<Vec<_>>()
        });
        let memory = Memory(Mutex::new(Some(module)));
        // SAFETY: every function was built with the signature of a `Function`, by the rules of the
        // runtime, and stays in `memory` for as long as the executable exists.
        let executable = unsafe {
            let functions = addresses?
                .into_iter()
                .map(|address| std::mem::transmute::<*const u8, Function>(address));
            Executable::new(functions.collect(), arguments, options.family.contexts.clone())
        };
        let listings = assembled.into_iter().filter_map(|assembled| assembled.listing).collect();
        Ok((Self { executable, _memory: memory }, listings))
    }

    pub fn executable(&self) -> &Executable {
        &self.executable
    }
}

fn assemble_all(
    target: &Target,
    functions: &[NamedFunction],
    options: &Options,
) -> Result<Vec<Assembled>, String> {
    let instructions: usize = functions.iter().map(|function| function.body.dfg.num_insts()).sum();
    let nanos = instructions as u64 * NANOS_PER_INSTRUCTION;
    let contexts: Vec<_> =
        (0..options.threads.workers_for(nanos)).map(|_| Mutex::new(Context::new())).collect();
    let outcomes: Vec<_> = functions.iter().map(|_| OnceLock::new()).collect();
    options.threads.for_each(functions.len(), nanos, &|worker, task| {
        // The entry is often the largest, so it goes first.
        let index = functions.len() - 1 - task;
        let mut context = contexts[worker].lock().unwrap_or_else(PoisonError::into_inner);
        outcomes[index]
            .get_or_init(|| assemble(target, &mut context, &functions[index], options.listing));
    });
    outcomes.into_iter().filter_map(OnceLock::into_inner).collect()
}

fn assemble(
    target: &Target,
    context: &mut Context,
    function: &NamedFunction,
    listing: bool,
) -> Result<Assembled, String> {
    let NamedFunction { name, body } = function;
    context.clear();
    context.func.clone_from(body);
    context.set_disasm(listing);
    let compiled = context.compile(&*target.isa, &mut ControlPlane::default());
    let compiled =
        compiled.map_err(|error| format!("Cranelift cannot compile {name}: {:?}", error.inner))?;
    if !compiled.buffer.relocs().is_empty() {
        return Err(format!("{name} needs an instruction that this machine lacks"));
    }
    let listing = compiled.vcode.clone().map(|assembly| Listing {
        name: name.clone(),
        clif: body.to_string(),
        assembly,
    });
    Ok(Assembled { bytes: compiled.code_buffer().to_vec(), listing })
}

fn place(
    module: &mut JITModule,
    functions: &[NamedFunction],
    assembled: &[Assembled],
) -> Result<Vec<FuncId>, String> {
    let refused = |error| format!("cannot place code in memory: {error}");
    let mut ids = Vec::new();
    for (function, assembled) in functions.iter().zip(assembled) {
        let id = module
            .declare_function(&function.name, Linkage::Local, &function.body.signature)
            .map_err(refused)?;
        module.define_function_bytes(id, ALIGNMENT, &assembled.bytes, &[]).map_err(refused)?;
        ids.push(id);
    }
    module.finalize_definitions().map_err(refused)?;
    Ok(ids)
}
