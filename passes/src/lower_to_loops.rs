//! Lowers kernels to loops over buffers.
//!
//! Neighbouring axes that memory does not tell apart become one loop. Each scalar is computed in
//! the outermost loop that allows it, and each address is a pointer from outside the innermost loop
//! plus a position inside it.

mod body;
mod collapse;
mod nest;
mod siblings;
mod work;

use tenon_ir::build::Builder;
use tenon_ir::{Diagnostic, Func, Level, Op, OpId};

use crate::{Pass, layout_frames, remove_dead_code};
use body::Translator;

pub(crate) fn pass() -> Pass {
    let lower =
        Pass::on_functions("lower-kernels", "Turns each kernel into loops", |func, _| lower(func))
            .at(Level::Buffer..=Level::Buffer)
            .lowering_to(Level::Loop);
    let passes = [lower, layout_frames::pass()];
    Pass::sequence("lower-to-loops", "Turns kernels on buffers into loops", passes)
}

fn lower(func: &mut Func) -> Result<(), Diagnostic> {
    let kernels: Vec<_> =
        func.walk(func.body()).into_iter().filter(|&id| is_outermost_kernel(func, id)).collect();
    let source = func.clone();
    let b = Builder::new(std::mem::replace(func, source.empty_like()), None);
    let mut replaced = Vec::new();
    for id in kernels {
        let translator = Translator::new(&b, &source, id);
        let results = b.before(id, || b.at(source.loc(id), || translator.kernel(id)));
        replaced.push((id, results.map_err(|error| error.into_diagnostic(source.loc(id)))?));
    }
    *func = b.finish();
    // Backwards, since a result may stand for that of an earlier kernel.
    replaced.into_iter().rev().for_each(|(id, results)| func.replace_op(id, &results));
    remove_dead_code(func);
    siblings::merge_reductions(func, func.body());
    Ok(())
}

fn is_outermost_kernel(func: &Func, id: OpId) -> bool {
    let is_kernel = match func.op(id) {
        Op::Fused { .. } | Op::Fold { .. } | Op::Read => true,
        Op::LibraryCall { .. } => !func.regions(id).is_empty(),
        _ => false,
    };
    is_kernel
        && func
            .parent_op(func.parent_region(id))
            .is_none_or(|parent| func.op(parent).dialect() == "core")
}
