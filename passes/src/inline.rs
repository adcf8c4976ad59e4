//! `inline`: replaces every `func.call` by the body of its callee, and drops the private functions
//! that are then unused.
//!
//! ```mlir
//! func.func @main(%x: tensor<f32>) -> tensor<f32> {
//!   %y = func.call @negate(%x) : (tensor<f32>) -> tensor<f32>
//!   return %y : tensor<f32>
//! }
//! func.func private @negate(%x: tensor<f32>) -> tensor<f32> { ... }
//! ```
//!
//! becomes
//!
//! ```mlir
//! func.func @main(%x: tensor<f32>) -> tensor<f32> {
//!   %y = core.neg %x : tensor<f32>
//!   return %y : tensor<f32>
//! }
//! ```
//!
//! Recursion is an error, and so is growth past a limit. Calls inside `core.dispatch` stay, as do
//! the functions that source ops such as `tf.While` refer to.

use std::iter::successors;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tenon_ir::limits::{MAX_NESTING, MAX_OPS};
use tenon_ir::{Diagnostic, Func, Level, Module, Op, OpId, Point, ValueMap};

use crate::{Context, Pass};

pub(crate) fn pass() -> Pass {
    Pass::on_module("inline", "Replaces calls by the bodies of their callees", inline).with_option(
        "max-ops",
        MAX_OPS,
        "How many ops may be copied in all",
    )
}

fn inline(module: &mut Module, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut inliner = Inliner {
        module,
        max_ops: context.option("max-ops")?,
        call_stack: Vec::new(),
        ops_copied: 0,
        calls_inlined: 0,
    };
    let changed = inliner.inline_reachable()?;
    context.count("calls-inlined", inliner.calls_inlined);
    for func in changed {
        module.insert(func);
    }
    module.drop_unreachable();
    Ok(())
}

struct Inliner<'a> {
    module: &'a Module,
    max_ops: usize,
    /// The function that is edited, then the callees whose ops are being copied into it.
    call_stack: Vec<Arc<str>>,
    ops_copied: usize,
    calls_inlined: usize,
}

impl Inliner<'_> {
    /// New versions of the functions that will stay and that have calls.
    fn inline_reachable(&mut self) -> Result<Vec<Func>, Diagnostic> {
        let public = self.module.funcs().filter(|func| func.is_public());
        let mut pending: Vec<_> = public.map(|func| func.name().clone()).collect();
        let mut seen = FxHashSet::default();
        let mut changed = Vec::new();
        while let Some(name) = pending.pop() {
            let Some(original) = self.module.func(&name) else {
                continue;
            };
            if !seen.insert(name.clone()) {
                continue;
            }
            if !has_calls(original) {
                pending.extend(original.callees());
                continue;
            }
            let mut func = original.clone();
            self.call_stack = vec![name];
            self.inline_among(&mut func, original.walk(original.body()))?;
            pending.extend(func.callees());
            changed.push(func);
        }
        Ok(changed)
    }

    /// Inlines the calls among `ops`, which came from the innermost function of the call stack.
    fn inline_among(&mut self, func: &mut Func, ops: Vec<OpId>) -> Result<(), Diagnostic> {
        for id in ops {
            // A callee that always fails takes the ops after its call with it.
            if func.is_erased(id) {
                continue;
            }
            let nests = matches!(func.op(id), Op::Call { .. }) || !func.regions(id).is_empty();
            if nests && depth(func, id) + self.call_stack.len() > MAX_NESTING {
                let message =
                    format!("calls and regions nest deeper than the limit of {MAX_NESTING}");
                return Err(Diagnostic::new(func.loc(id), message));
            }
            if let Op::Call { callee } = func.op(id) {
                let callee = callee.clone();
                let copies = self.inline_call(func, id, &callee)?;
                self.call_stack.push(callee);
                self.inline_among(func, copies)?;
                self.call_stack.pop();
            }
        }
        Ok(())
    }

    /// Inlines one call, and returns the new ops.
    fn inline_call(
        &mut self,
        func: &mut Func,
        call: OpId,
        name: &Arc<str>,
    ) -> Result<Vec<OpId>, Diagnostic> {
        let refusal = |message| Err(Diagnostic::new(func.loc(call), message));
        if let Some(start) = self.call_stack.iter().position(|caller| caller == name) {
            let cycle = self.call_stack[start..].join(" calls @");
            return refusal(format!("recursion is not supported: @{cycle} calls @{name}"));
        }
        let Some(callee) = self.module.func(name) else {
            return refusal(format!("there is no function @{name}"));
        };
        self.ops_copied += callee.walk(callee.body()).len();
        self.calls_inlined += 1;
        let limit = self.max_ops;
        if self.ops_copied > limit {
            return refusal(format!(
                "inlining @{name} grows the program past the limit of {limit} ops"
            ));
        }
        Ok(splice(func, call, callee))
    }
}

fn has_calls(func: &Func) -> bool {
    func.level() == Level::Source
        && func.walk(func.body()).into_iter().any(|id| matches!(func.op(id), Op::Call { .. }))
}

/// Puts a copy of the callee's ops in the place of a call, and returns them with all that they
/// hold.
fn splice(func: &mut Func, call: OpId, callee: &Func) -> Vec<OpId> {
    let args = callee.args(callee.body()).iter().copied();
    let mut values: ValueMap = args.zip(func.operands(call).iter().copied()).collect();
    let mut copies = Vec::new();
    for id in callee.ops(callee.body()).filter(|&id| *callee.op(id) != Op::Return) {
        let copy = func.copy_op(Point::Before(call), callee, id, &mut values);
        copies.push(copy);
        copies.extend(func.regions(copy).iter().flat_map(|&region| func.walk(region)));
    }

    if let Some(returned) = callee.yielded(callee.body()) {
        let results: Vec<_> = returned.iter().map(|value| values[value]).collect();
        func.replace_op(call, &results);
    } else {
        // The callee's `core.fail` now ends the caller's region.
        let unreachable: Vec<_> = successors(Some(call), |&id| func.next_op(id)).collect();
        for id in unreachable.into_iter().rev() {
            func.erase(id);
        }
    }
    copies
}

/// How many ops hold this one.
fn depth(func: &Func, id: OpId) -> usize {
    let holder = |&id: &OpId| func.parent_op(func.parent_region(id));
    successors(holder(&id), holder).count()
}
