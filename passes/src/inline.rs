//! Replaces every `func.call` by the body of its callee, and drops the private functions that are
//! then unused.
//!
//! Recursion is an error, and so is growth past a limit. Calls inside `core.dispatch` stay, as do
//! the functions that source ops such as `tf.While` refer to.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tenon_ir::limits::{MAX_NESTING, MAX_OPS};
use tenon_ir::{Diagnostic, Func, Module, Op, OpId, Point, ValueMap};

use crate::Pass;

pub(crate) fn pass() -> Pass {
    let pass = Pass::on_module(
        "inline",
        "Replaces calls by the bodies of their callees",
        |module, context| {
            let mut inliner =
                Inliner { module, max_ops: context.option("max-ops")?, copied: 0, inlined: 0 };
            let funcs = inliner.reachable_funcs()?;
            context.count("calls-inlined", inliner.inlined);
            for func in funcs {
                module.insert(func);
            }
            module.drop_unreachable();
            Ok(())
        },
    );
    pass.with_option("max-ops", MAX_OPS, "How many ops may be copied in all")
}

struct Inliner<'a> {
    module: &'a Module,
    max_ops: usize,
    copied: usize,
    inlined: usize,
}

impl Inliner<'_> {
    /// The functions that will stay, without their calls.
    fn reachable_funcs(&mut self) -> Result<Vec<Func>, Diagnostic> {
        let public = self.module.funcs().filter(|func| func.is_public());
        let mut pending: Vec<_> = public.map(|func| func.name().clone()).collect();
        let mut seen = FxHashSet::default();
        let mut funcs = Vec::new();
        while let Some(name) = pending.pop() {
            let Some(mut func) =
                self.module.func(&name).filter(|_| seen.insert(name.clone())).cloned()
            else {
                continue;
            };
            let ops = func.walk(func.body());
            self.inline_among(&mut func, ops, &mut vec![name])?;
            pending.extend(func.callees());
            funcs.push(func);
        }
        Ok(funcs)
    }

    /// Inlines the calls among `ops`, which came from the last function of `callers`.
    fn inline_among(
        &mut self,
        func: &mut Func,
        ops: Vec<OpId>,
        callers: &mut Vec<Arc<str>>,
    ) -> Result<(), Diagnostic> {
        for id in ops {
            if func.is_erased(id) {
                continue;
            }
            let opens_a_level =
                matches!(func.op(id), Op::Call { .. }) || !func.regions(id).is_empty();
            if opens_a_level && depth(func, id) + callers.len() > MAX_NESTING {
                let message =
                    format!("calls and regions nest deeper than the limit of {MAX_NESTING}");
                return Err(Diagnostic::new(func.loc(id), message));
            }
            if let Op::Call { callee } = func.op(id) {
                callers.push(callee.clone());
                let copies = self.inline_call(func, id, callers)?;
                self.inline_among(func, copies, callers)?;
                callers.pop();
            }
        }
        Ok(())
    }

    /// Inlines one call of the last function of `chain`, and returns the new ops.
    fn inline_call(
        &mut self,
        func: &mut Func,
        call: OpId,
        chain: &[Arc<str>],
    ) -> Result<Vec<OpId>, Diagnostic> {
        let refuse = |message| Diagnostic::new(func.loc(call), message);
        let callers = &chain[..chain.len() - 1];
        let name = &chain[chain.len() - 1];
        if let Some(start) = callers.iter().position(|caller| caller == name) {
            return Err(refuse(format!(
                "recursion is not supported: @{}",
                chain[start..].join(" calls @")
            )));
        }
        let callee = self
            .module
            .func(name)
            .ok_or_else(|| refuse(format!("there is no function @{name}")))?;
        self.copied += callee.walk(callee.body()).len();
        self.inlined += 1;
        if self.copied > self.max_ops {
            return Err(refuse(format!(
                "inlining @{name} grows the program past the limit of {} ops",
                self.max_ops
            )));
        }
        Ok(splice(func, call, callee))
    }
}

fn splice(func: &mut Func, call: OpId, callee: &Func) -> Vec<OpId> {
    let mut map: ValueMap =
        callee.args(callee.body()).iter().copied().zip(func.operands(call).to_vec()).collect();
    let mut copies = Vec::new();
    for id in callee.ops(callee.body()).filter(|&id| *callee.op(id) != Op::Return) {
        let copy = func.copy_op(Point::Before(call), callee, id, &mut map);
        copies.push(copy);
        copies.extend(func.regions(copy).iter().flat_map(|&region| func.walk(region)));
    }
    match callee.yielded(callee.body()) {
        Some(returned) => {
            func.replace_op(call, &returned.iter().map(|value| map[value]).collect::<Vec<_>>())
        }
        // The callee's `core.fail` now ends the caller's region.
        None => {
            let unreachable: Vec<_> =
                std::iter::successors(Some(call), |&id| func.next_op(id)).collect();
            unreachable.into_iter().rev().for_each(|id| func.erase(id));
        }
    }
    copies
}

/// How many ops hold this one.
fn depth(func: &Func, id: OpId) -> usize {
    std::iter::successors(Some(id), |&id| func.parent_op(func.parent_region(id))).count() - 1
}
