//! The passes that a model goes through, and the frontends' lowerings that they need.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use tenon_ir::lower::Dialect;
use tenon_ir::{Diagnostic, Func, Level, Module, Op, verify};
use tenon_passes::{PassManager, Pipeline, Registry};
use tenon_runtime::process::without_fork;

use crate::Error;
use crate::interface::entry;

/// From a source dialect, or from `core` as text has it, to optimised `core`.
pub const TO_CORE: &[&str] = &["legalize", "inline", "canonicalize", "cse", "licm", "canonicalize"];

/// From `core` to what the code generator takes.
pub const TO_LOOPS: &[&str] = &["fuse", "bufferize", "lower-to-loops", "vectorize"];

fn dialects() -> Vec<&'static Dialect> {
    // Each is made on first use.
    without_fork(|| -> Vec<&Dialect> {
        vec![&tenon_onnx::DIALECT, &tenon_stablehlo::DIALECT, &tenon_tf::DIALECT]
    })
}

/// Every pass, with the lowerings of every frontend.
pub fn registry() -> Registry {
    let mut registry = Registry::standard();
    registry.add(tenon_passes::legalize_pass(dialects()));
    registry.add(tenon_passes::shape_inference_pass(dialects()));
    registry
}

/// One diagnostic for each node that Tenon cannot run.
pub fn unsupported(module: &Module) -> Vec<Diagnostic> {
    let mut found = without_fork(|| tenon_tf::unsupported(module));
    let explained: FxHashSet<_> =
        found.iter().filter_map(|found| found.loc().node().map(str::to_owned)).collect();
    let unknown = tenon_passes::unsupported_ops(module, &dialects()).into_iter();
    found.extend(
        unknown.filter(|unknown| unknown.loc().node().is_none_or(|node| !explained.contains(node))),
    );
    found
}

/// A module whose entry is `func`, with the functions of `library` that it can reach.
pub(crate) fn extract(library: &Module, mut func: Func) -> Module {
    let mut module = Module::default();
    *module.attrs_mut() = library.attrs().clone();
    let mut pending = func.callees();
    func.set_name(Module::ENTRY.into());
    module.insert(func);
    while let Some(name) = pending.pop() {
        if let Some(mut callee) =
            library.func(&name).filter(|_| module.func(&name).is_none()).cloned()
        {
            pending.extend(callee.callees());
            callee.set_public(false);
            module.insert(callee);
        }
    }
    module
}

pub(crate) fn to_core(module: &mut Module) -> Result<(), Error> {
    run(TO_CORE, module).map(drop)
}

/// From `core` to what the code generator takes, with an edit once the kernels are formed.
///
/// These passes take any valid `core`, so a failure of theirs is never the model's fault.
pub(crate) fn to_loops_with<T>(
    module: &mut Module,
    edit: impl FnOnce(&mut Module) -> T,
) -> Result<T, Error> {
    let (fusion, lowering) = TO_LOOPS.split_at(1);
    run(fusion, module).map_err(Error::into_internal)?;
    let edited = edit(module);
    run(lowering, module).map_err(Error::into_internal)?;
    verify(module)
        .map_err(|fault| Error::internal(format_args!("the passes left invalid IR: {fault}")))?;
    Ok(edited)
}

/// Leaves `core` as it is.
pub(crate) fn legalize_if_source(module: &mut Module) -> Result<(), Error> {
    let is_source = |func: &Func| {
        func.walk(func.body()).into_iter().any(|id| matches!(func.op(id), Op::Source { .. }))
    };
    if module.funcs().any(is_source) { run(&["legalize"], module).map(drop) } else { Ok(()) }
}

/// The least that takes `kernel` or `loop` code to the code generator.
pub(crate) fn finish_loops(module: &mut Module) -> Result<(), Error> {
    if entry(module)?.level() == Level::Kernel {
        run(&["bufferize"], module)?;
    }
    if entry(module)?.level() == Level::Uncounted {
        run(&["count-references"], module)?;
    }
    if entry(module)?.level() == Level::Buffer {
        run(&["lower-to-loops"], module)?;
    }
    run(&["layout-frames"], module).map(drop)
}

/// Runs passes by name, and gives their remarks.
pub(crate) fn run(passes: &[&str], module: &mut Module) -> Result<Vec<Diagnostic>, Error> {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(registry);
    let registry = without_fork(|| &*REGISTRY);
    let mut remarks = Vec::new();
    for name in passes {
        let _span = tracing::info_span!("pass", %name).entered();
        let pipeline = Pipeline::parse(name, registry).map_err(Error::internal)?;
        // Verified apart from the manager, whose one error type cannot tell a refused model from a
        // broken pass.
        let mut manager = PassManager::default().verify_each(false);
        // Passes lock the constants that all compilations share.
        let report = without_fork(|| manager.run(&pipeline, module))?;
        remarks.extend(report.remarks().cloned());
        if cfg!(debug_assertions) {
            verify(module).map_err(|fault| {
                Error::internal(format_args!("pass '{name}' left invalid IR: {fault}"))
            })?;
        }
    }
    Ok(remarks)
}
