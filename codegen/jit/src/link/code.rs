//! Executable memory, which `cranelift-jit` fills and relocates. It is freed once the last run has
//! returned.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, PoisonError};

use cranelift_codegen::binemit::Reloc;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module, ModuleError, ModuleReloc, ModuleRelocTarget};
use rustc_hash::FxHashMap;
use tenon_ir::StringPool;
use tenon_runtime::exec::{ContextPool, Executable, Function};

use crate::image::{Image, Symbol};
use crate::machine::{FUNCTION_PARAMETERS, Machine, RegisterAllocation, cranelift_isa};

/// Functions start on a cache line, so that where their loops lie does not depend on what precedes
/// them.
const FUNCTION_ALIGNMENT: u64 = 64;

/// The functions of an image, ready to run.
pub(super) struct Code {
    executable: Executable,
    _memory: CodeMemory,
}

impl Code {
    /// `addresses` has every symbol that the image imports. What is at them must outlive the code.
    pub fn load(
        image: &Image,
        addresses: &FxHashMap<Symbol, usize>,
        string_pools: Vec<Arc<StringPool>>,
        contexts: Arc<ContextPool>,
    ) -> Result<Self, String> {
        let isa = cranelift_isa(&image.target, RegisterAllocation::SinglePass)?;
        let mut builder = JITBuilder::with_isa(isa, cranelift_module::default_libcall_names());
        let mut names = Vec::with_capacity(addresses.len());
        for (&symbol, &address) in addresses {
            let name = symbol.to_string();
            builder.symbol(&name, std::ptr::with_exposed_provenance(address));
            names.push((symbol, name));
        }

        let mut module = JITModule::new(builder);
        let starts = define(&mut module, image, &names);
        // From here on the memory is freed, on an error too.
        let memory = CodeMemory(Mutex::new(Some(module)));
        let starts = starts.map_err(|error| format!("cannot place code in memory: {error}"))?;

        // SAFETY: only `emit` makes an image. It gives each function the signature of a `Function`,
        // and keeps the rules of the runtime. The functions stay in `memory` for as long as the
        // executable exists.
        let executable = unsafe {
            let functions =
                starts.into_iter().map(|start| std::mem::transmute::<*const u8, Function>(start));
            Executable::new(functions.collect(), image.arguments.clone(), string_pools, contexts)
        };
        Ok(Self { executable, _memory: memory })
    }

    pub fn executable(&self) -> &Executable {
        &self.executable
    }
}

/// Puts the functions of an image in a module that knows the imports by these names, and gives the
/// address of each.
fn define(
    module: &mut JITModule,
    image: &Image,
    imports: &[(Symbol, String)],
) -> Result<Vec<*const u8>, Box<ModuleError>> {
    let mut targets = FxHashMap::<Symbol, ModuleRelocTarget>::default();
    for (symbol, name) in imports {
        // To an absolute relocation, a routine is an address like any other.
        let id = module.declare_data(name, Linkage::Import, false, false)?;
        targets.insert(*symbol, id.into());
    }
    let signature = Machine::new(image.target, module.isa()).signature(FUNCTION_PARAMETERS);
    let mut ids: Vec<FuncId> = Vec::with_capacity(image.functions.len());
    for (number, function) in image.functions.iter().enumerate() {
        let id = module.declare_function(&function.name, Linkage::Local, &signature)?;
        targets.insert(Symbol::Function(number), id.into());
        ids.push(id);
    }

    for (function, &id) in image.functions.iter().zip(&ids) {
        let relocs = function.relocations.iter().map(|relocation| ModuleReloc {
            offset: relocation.offset,
            kind: Reloc::Abs8,
            name: targets[&relocation.symbol].clone(),
            addend: relocation.addend,
        });
        let relocs: Vec<_> = relocs.collect();
        module.define_function_bytes(id, FUNCTION_ALIGNMENT, &function.code, &relocs)?;
    }
    module.finalize_definitions()?;
    Ok(ids.into_iter().map(|id| module.get_finalized_function(id)).collect())
}

/// Frees a module's code, which dropping the module would leak. The mutex only makes it `Sync`:
/// nothing touches the module before it is freed.
struct CodeMemory(Mutex<Option<JITModule>>);

impl Drop for CodeMemory {
    fn drop(&mut self) {
        if let Some(module) = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            // SAFETY: each run borrows the `Code`, so none is under way.
            unsafe { module.free_memory() };
        }
    }
}
