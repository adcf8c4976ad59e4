//! Hands text to MLIR, which parses it, verifies it and runs its own passes. Its diagnostics become
//! errors.

use std::cell::RefCell;
use std::rc::Rc;

use melior::dialect::DialectRegistry;
use melior::ir::Module;
use melior::ir::operation::{OperationLike, OperationPrintingFlags};
use melior::pass::PassManager;
use melior::{Context, ExecutionEngine, utility};

/// From tensors to the `llvm` dialect.
const LOWERING: &[&str] = &[
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops \
     function-boundary-type-conversion=identity-layout-map unknown-type-conversion=identity-layout-map}",
    "convert-linalg-to-loops",
    "buffer-deallocation-pipeline",
    "convert-bufferization-to-memref",
    "convert-scf-to-cf",
    "expand-strided-metadata",
    "lower-affine",
    "arith-expand{include-bf16}",
    "convert-math-to-libm",
    // The generic functions are the host's, which count memory and free it after a failure.
    "finalize-memref-to-llvm{use-generic-functions}",
    "convert-to-llvm",
    "reconcile-unrealized-casts",
];

/// LLVM's optimiser takes quadratic time in a function's loops, so text with more lines than this
/// goes without it.
const MOST_OPTIMIZED_LINES: usize = 2000;

/// The module as MLIR prints it, without the repeated constants and casts of its translation.
pub fn tidied(text: &str) -> Result<String, String> {
    with_module(text, &["canonicalize", "cse"], |module| {
        let flags = OperationPrintingFlags::new().enable_debug_info(true, false);
        module.as_operation().to_string_with_flags(flags).ok()
    })
}

/// An engine that compiles the module when a function is first looked up.
pub fn engine(text: &str) -> Result<ExecutionEngine, String> {
    let level = if text.lines().count() <= MOST_OPTIMIZED_LINES { 2 } else { 0 };
    with_module(text, LOWERING, |module| {
        Some(ExecutionEngine::new(module, level, &[], false, true))
    })
}

fn with_module<T>(
    text: &str,
    passes: &[&str],
    finish: impl FnOnce(&Module) -> Option<T>,
) -> Result<T, String> {
    let context = context();
    let diagnostics = Rc::new(RefCell::new(Vec::new()));
    let collected = diagnostics.clone();
    context.attach_diagnostic_handler(move |diagnostic| {
        collected.borrow_mut().push(format!("{}: {diagnostic}", diagnostic.location()));
        true
    });
    let manager = PassManager::new(&context);
    let pipeline = format!("builtin.module({})", passes.join(","));
    utility::parse_pass_pipeline(manager.as_operation_pass_manager(), &pipeline)
        .map_err(|error| error.to_string())?;
    let module = Module::parse(&context, text)
        .and_then(|mut module| manager.run(&mut module).ok().map(|()| module));
    module
        .as_ref()
        .and_then(finish)
        .ok_or_else(|| format!("MLIR refused the translation: {}", diagnostics.borrow().join("; ")))
}

/// One that starts no threads, so that it works on the caller's large stack.
fn context() -> Context {
    let registry = DialectRegistry::new();
    utility::register_all_dialects(&registry);
    utility::register_all_passes();
    let context = Context::new_with_registry(&registry, false);
    utility::register_all_llvm_translations(&context);
    context
}
