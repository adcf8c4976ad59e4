//! Gives each random op with a seed a generator of its own.
//!
//! TensorFlow inlines a function wherever it is called, and each copy of such an op starts from
//! the seed. So a function that holds one is copied here for each of its callers.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::limits::{MAX_NESTING, MAX_OPS};
use tenon_ir::{Attr, Func, Module, Op};

use super::Names;
use crate::ops::{STREAM, is_random};
use crate::{Result, refusal};

pub(super) fn number_streams(module: &mut Module, names: &mut Names) -> Result<()> {
    let seeded = reaching_seeded_ops(module);
    let roots = module.funcs().filter(|func| func.is_public() && seeded.contains(func.name()));
    let mut pending: Vec<_> = roots.map(|func| (func.clone(), 0)).collect();
    let mut finished = Vec::new();
    let mut called = FxHashSet::default();
    let mut ops_visited = 0;
    while let Some((mut func, depth)) = pending.pop() {
        for id in func.walk(func.body()) {
            ops_visited += 1;
            if ops_visited > MAX_OPS || depth > MAX_NESTING {
                return Err(refusal("the calls that lead to random ops are too many or too deep"));
            }
            let op = func.op(id).clone();
            let mut attrs = op.attrs();
            let mut is_changed = is_seeded(&op);
            if is_changed {
                attrs.insert(STREAM.into(), (ops_visited as i64).into());
            }
            for symbol in attrs.values_mut().flat_map(symbols_mut) {
                let Some(callee) = module.func(symbol).filter(|_| seeded.contains(symbol)) else {
                    continue;
                };
                let mut callee = callee.clone();
                if !called.insert(symbol.clone()) {
                    *symbol = names.fresh(symbol)?.into();
                    callee.set_name(symbol.clone());
                    is_changed = true;
                }
                pending.push((callee, depth + 1));
            }
            if is_changed {
                func.set_op(id, Op::source(op.name(), attrs));
            }
        }
        finished.push(func);
    }
    for func in finished {
        module.insert(func);
    }
    Ok(())
}

/// The functions that hold an op with a seed, or may run one that does.
fn reaching_seeded_ops(module: &Module) -> FxHashSet<Arc<str>> {
    let mut callers = FxHashMap::<_, Vec<_>>::default();
    for func in module.funcs() {
        for callee in func.callees() {
            callers.entry(callee).or_default().push(func.name().clone());
        }
    }
    let holds_one = |func: &&Func| func.ops(func.body()).any(|id| is_seeded(func.op(id)));
    let mut pending: Vec<_> =
        module.funcs().filter(holds_one).map(|it| it.name().clone()).collect();
    let mut reaching = FxHashSet::default();
    while let Some(name) = pending.pop() {
        pending.extend(callers.remove(&name).into_iter().flatten());
        reaching.insert(name);
    }
    reaching
}

fn is_seeded(op: &Op) -> bool {
    let Op::Source { name, attrs } = op else {
        return false;
    };
    let is_set = |key: &str| attrs.get(key).and_then(Attr::as_int).is_some_and(|seed| seed != 0);
    name.strip_prefix("tf.").is_some_and(is_random) && (is_set("seed") || is_set("seed2"))
}

fn symbols_mut(attr: &mut Attr) -> Vec<&mut Arc<str>> {
    match attr {
        Attr::Symbol(symbol) => vec![symbol],
        Attr::Array(items) => Arc::make_mut(items).iter_mut().flat_map(symbols_mut).collect(),
        _ => Vec::new(),
    }
}
