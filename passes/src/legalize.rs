//! Inference and legalisation, which are one walk: each source op is lowered through a builder, and
//! calls are lowered in place. `legalize` keeps the ops that this builds, and `shape-inference`
//! keeps only their types.

mod dispatch;
mod inference;
mod specialize;
mod walk;

use tenon_ir::lower::Dialect;
use tenon_ir::{Diagnostic, Level, Module, Op};

use inference::infer_shapes;
pub(crate) use specialize::SPECIALIZED;
pub use specialize::{Known, specialize};

use crate::rewrite::folding_builder;
use crate::{Pass, remove_dead_code};
use walk::{Engine, Mode};

/// The `legalize` pass, for source ops of these dialects.
pub fn legalize_pass(dialects: Vec<&'static Dialect>) -> Pass {
    Pass::on_module(
        "legalize",
        "Lowers source ops to core, with their types and guards",
        move |module, _| legalize(module, &dialects),
    )
}

/// The `shape-inference` pass, for `core` and for source ops of these dialects.
pub fn shape_inference_pass(dialects: Vec<&'static Dialect>) -> Pass {
    Pass::on_module(
        "shape-inference",
        "Refines types through ops, regions and calls",
        move |module, _| infer_shapes(module, &dialects),
    )
}

/// Lowers every public function to `core`. Of the others, only those that a `core.dispatch` needs
/// are kept.
///
/// `core` ops are rebuilt too, so the result's types and guards owe nothing to what the text
/// declared.
pub fn legalize(module: &mut Module, dialects: &[&Dialect]) -> Result<(), Diagnostic> {
    module.drop_unreachable();
    if let Some(unknown) = unsupported_ops(module, dialects).into_iter().next() {
        return Err(unknown);
    }
    let mut lowered = Vec::new();
    for func in module.funcs().filter(|func| func.is_public()) {
        if func.level() > Level::Core {
            return Err(Diagnostic::new(
                func.own_loc(),
                "kernel and loop code cannot be legalised",
            ));
        }
        let b = folding_builder(func);
        Engine::new(&b, module, dialects, Mode::Legalize).run(func)?;
        lowered.push(b.finish());
    }
    for mut func in lowered {
        func.set_level(Level::Core);
        remove_dead_code(&mut func);
        module.insert(func);
    }
    module.drop_unreachable();
    Ok(())
}

/// One diagnostic for each source op that has no lowering.
pub fn unsupported_ops(module: &Module, dialects: &[&Dialect]) -> Vec<Diagnostic> {
    let mut unknown = Vec::new();
    for func in module.funcs() {
        for id in func.walk(func.body()) {
            let Op::Source { name, .. } = func.op(id) else {
                continue;
            };
            if !func.op(id).is_terminator()
                && !walk::is_absent(func, id)
                && walk::find_lowering(module, dialects, name).is_none()
            {
                unknown.push(Diagnostic::new(
                    func.loc(id),
                    format!("the operator {name} is not supported"),
                ));
            }
        }
    }
    unknown
}
