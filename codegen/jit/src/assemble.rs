//! Turns functions into machine code with relocations, on several threads at once.

use std::sync::{Mutex, OnceLock};

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{self, ExternalName, GlobalValueData, UserExternalName};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CompiledCode, Context, FinalizedMachReloc, FinalizedRelocTarget};
use tenon_runtime::threads::Threads;

use crate::clif::ClifFunction;
use crate::image::{Function, Listing, Relocation, Symbol};
use crate::machine::Backends;
use crate::x86::{self, MachineCode};

/// About how long Cranelift takes for one instruction, which tells how many threads are worth
/// waking.
const NANOS_PER_INSTRUCTION: u64 = 1500;
/// The same for the back end of wide regions.
const NANOS_PER_WIDE_INSTRUCTION: u64 = 200;

pub(crate) struct NamedFunction {
    pub name: String,
    pub body: Body,
}

/// A function for one of the two back ends.
#[derive(PartialEq, Hash)]
pub(crate) enum Body {
    Clif(Box<ClifFunction>),
    Wide(x86::Function),
}

impl Body {
    fn nanos_to_assemble(&self) -> u64 {
        match self {
            Self::Clif(clif) => clif.stencil.dfg.num_insts() as u64 * NANOS_PER_INSTRUCTION,
            Self::Wide(wide) => wide.instruction_count() as u64 * NANOS_PER_WIDE_INSTRUCTION,
        }
    }
}

pub(crate) fn assemble_all(
    backends: &Backends,
    functions: Vec<NamedFunction>,
    threads: &Threads,
) -> Result<Vec<Function>, String> {
    let nanos = functions.iter().map(|function| function.body.nanos_to_assemble()).sum();
    // A context keeps its allocations from one function to the next.
    let contexts: Vec<_> =
        (0..threads.workers_for(nanos)).map(|_| Mutex::new(Context::new())).collect();
    let inputs: Vec<_> = functions.into_iter().map(|it| Mutex::new(Some(it))).collect();
    let outputs: Vec<_> = inputs.iter().map(|_| OnceLock::new()).collect();

    threads.for_each(inputs.len(), nanos, &|worker, task| {
        // The entry is often the largest, so it goes first.
        let index = inputs.len() - 1 - task;
        let function = inputs[index].lock().expect("only this task takes the lock").take();
        let function = function.expect("each task runs once");
        // A worker that has panicked takes no more tasks.
        let mut context = contexts[worker].lock().expect("only this worker takes the lock");
        outputs[index].get_or_init(|| assemble(backends, &mut context, function));
    });
    outputs.into_iter().map(|output| output.into_inner().expect("each task has run")).collect()
}

fn assemble(
    backends: &Backends,
    context: &mut Context,
    NamedFunction { name, body }: NamedFunction,
) -> Result<Function, String> {
    match body {
        Body::Clif(clif) => assemble_clif(backends.with(clif.registers), context, name, *clif),
        Body::Wide(wide) => {
            let MachineCode { bytes, relocations, .. } = x86::assemble(wide, false);
            Ok(Function { name, code: bytes, relocations })
        }
    }
}

fn assemble_clif(
    isa: &dyn TargetIsa,
    context: &mut Context,
    name: String,
    clif: ClifFunction,
) -> Result<Function, String> {
    context.clear();
    context.func.stencil = clif.stencil;
    for number in 0..clif.imports.len() {
        context.func.declare_imported_user_function(UserExternalName::new(0, number as u32));
    }
    let compiled = compile(isa, context, &name)?;

    let mut relocations = Vec::with_capacity(compiled.buffer.relocs().len());
    for reloc in compiled.buffer.relocs() {
        // Any other is a call that Cranelift has made up, to a library that is not linked.
        let relocation = relocation_of(reloc, &clif.imports)
            .ok_or_else(|| format!("{name} needs an instruction that this machine lacks"))?;
        relocations.push(relocation);
    }
    Ok(Function { name, code: compiled.code_buffer().to_vec(), relocations })
}

fn relocation_of(reloc: &FinalizedMachReloc, imports: &[Symbol]) -> Option<Relocation> {
    match (reloc.kind, &reloc.target) {
        (Reloc::Abs8, FinalizedRelocTarget::ExternalName(ExternalName::User(number))) => {
            let symbol = imports[number.as_u32() as usize];
            Some(Relocation { offset: reloc.offset, symbol, addend: reloc.addend })
        }
        _ => None,
    }
}

/// Compiles a copy of a function, for its text.
pub(crate) fn listing(backends: &Backends, function: &NamedFunction) -> Result<Listing, String> {
    match &function.body {
        Body::Clif(clif) => clif_listing(backends.with(clif.registers), &function.name, clif),
        Body::Wide(wide) => {
            let assembly = x86::assemble(wide.clone(), true).text.expect("it was asked for");
            Ok(Listing { name: function.name.clone(), clif: None, assembly })
        }
    }
}

/// In the text, symbols have names instead of numbers.
fn clif_listing(isa: &dyn TargetIsa, name: &str, clif: &ClifFunction) -> Result<Listing, String> {
    let mut copy = ir::Function::new();
    copy.name = ir::UserFuncName::testcase(name);
    copy.stencil = clif.stencil.clone();
    for callee in copy.stencil.dfg.ext_funcs.values_mut() {
        spell_out(&mut callee.name, &clif.imports);
    }
    for global in copy.stencil.global_values.values_mut() {
        if let GlobalValueData::Symbol { name, .. } = global {
            spell_out(name, &clif.imports);
        }
    }

    let text = copy.to_string();
    let mut context = Context::for_function(copy);
    context.set_disasm(true);
    let assembly = compile(isa, &mut context, name)?.vcode.clone();
    Ok(Listing {
        name: name.into(),
        clif: Some(text),
        assembly: assembly.expect("it was asked for"),
    })
}

fn spell_out(name: &mut ExternalName, imports: &[Symbol]) {
    if let ExternalName::User(number) = *name {
        *name = ExternalName::testcase(imports[number.as_u32() as usize].to_string());
    }
}

fn compile<'c>(
    isa: &dyn TargetIsa,
    context: &'c mut Context,
    name: &str,
) -> Result<&'c CompiledCode, String> {
    context
        .compile(isa, &mut ControlPlane::default())
        .map_err(|error| format!("Cranelift cannot compile {name}: {:?}", error.inner))
}
