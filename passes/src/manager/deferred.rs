//! Finds the functions that wait for a `core.dispatch` to compile them.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tenon_ir::{Func, Module, Op};

/// The private functions that the body of some `core.dispatch` can reach.
///
/// They stay at the source level until that body is compiled, so the passes that do not take that
/// level leave them as they are.
pub(super) fn deferred_functions(module: &Module) -> FxHashSet<Arc<str>> {
    let mut deferred = FxHashSet::default();
    if module.funcs().all(Func::is_public) {
        return deferred;
    }
    let mut pending = Vec::new();
    for func in module.funcs() {
        for id in func.walk(func.body()) {
            if let Op::Dispatch { body, .. } = func.op(id) {
                pending.extend(body.callees());
            }
        }
    }
    while let Some(name) = pending.pop() {
        if let Some(func) = module.func(&name)
            && !func.is_public()
            && deferred.insert(name)
        {
            pending.extend(func.callees());
        }
    }
    deferred
}
