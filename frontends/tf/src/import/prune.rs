//! Drops all that no output and no effect needs, across functions: a result that no caller reads
//! goes, and with it the ops, arguments and carried values that only it used.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{Attr, Attrs, Func, Module, Op, OpId, Value};

use super::calls::{Callees, return_op};
use crate::support::has_effect;

/// Something in a function that may be needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Op(OpId),
    Value(Value),
    Operand(OpId, usize),
}

/// An item, and the position of its function.
type ModuleItem = (usize, Item);

/// What becomes of an op that has an effect, but whose results nothing needs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effects {
    Keep,
    Drop,
}

/// Returns which arguments of the entry remain. Those at the positions `required` always do.
pub(super) fn prune(module: &mut Module, required: &[usize], effects: Effects) -> Vec<bool> {
    let needed = Needs::new(module, effects).close(required);
    let entry = module.func(Module::ENTRY).expect("the entry has been imported");
    let kept = entry
        .args(entry.body())
        .iter()
        .map(|&arg| needed.contains(&(0, Item::Value(arg))))
        .collect();
    for (index, func) in module.funcs_mut().enumerate() {
        sweep(func, |item| needed.contains(&(index, item)));
    }
    module.drop_unreachable();
    kept
}

/// For each item, what it needs.
struct Needs<'a> {
    module: &'a Module,
    effects: Effects,
    positions: FxHashMap<Arc<str>, usize>,
    edges: FxHashMap<ModuleItem, Vec<ModuleItem>>,
}

impl<'a> Needs<'a> {
    fn new(module: &'a Module, effects: Effects) -> Self {
        let positions = module.funcs().map(|func| func.name().clone()).zip(0..).collect();
        let mut needs = Self { module, effects, positions, edges: FxHashMap::default() };
        for func in module.funcs() {
            for id in func.ops(func.body()) {
                needs.add_op(func, id);
            }
            // What a run leaves in a variable matters only if the next run reads it.
            for from_end in 1..=variable_count(func) {
                let argument = needs.arg(func, func.args(func.body()).len() - from_end);
                needs.need(argument, needs.returned(func, func.result_types().len() - from_end));
            }
        }
        needs
    }

    fn key(&self, func: &Func, item: Item) -> ModuleItem {
        (self.positions[func.name()], item)
    }

    /// The `func.return` of a function, which stands for the function's being run.
    fn end(&self, func: &Func) -> ModuleItem {
        self.key(func, Item::Op(return_op(func)))
    }

    fn arg(&self, func: &Func, index: usize) -> ModuleItem {
        self.key(func, Item::Value(func.args(func.body())[index]))
    }

    fn returned(&self, func: &Func, index: usize) -> ModuleItem {
        self.key(func, Item::Operand(return_op(func), index))
    }

    fn need(&mut self, from: ModuleItem, to: ModuleItem) {
        self.edges.entry(from).or_default().push(to);
    }

    /// Keeps two items or drops both, so that every caller still matches its callee.
    fn tie(&mut self, a: ModuleItem, b: ModuleItem) {
        self.need(a, b);
        self.need(b, a);
    }

    fn add_op(&mut self, func: &Func, id: OpId) {
        let position = self.positions[func.name()];
        let op = (position, Item::Op(id));
        let operand = |index| (position, Item::Operand(id, index));
        let result = |index: usize| (position, Item::Value(func.results(id)[index]));
        let operands = func.operands(id).len();
        let results = func.results(id).len();
        for i in 0..operands {
            self.need(operand(i), (position, Item::Value(func.operands(id)[i])));
        }
        let Op::Source { name, attrs } = func.op(id) else {
            return;
        };

        let Some(Callees { selectors, bodies, test }) = Callees::of(self.module, func, id) else {
            for index in 0..operands {
                self.need(op, operand(index));
            }
            for index in 0..results {
                self.tie(op, result(index));
            }
            let is_effect = results == 0 || name.strip_prefix("tf.").is_some_and(has_effect);
            if is_effect && self.effects == Effects::Keep {
                self.need(self.end(func), op);
            }
            let module = self.module;
            let referred =
                attrs.values().flat_map(|attr| attr.symbols()).filter_map(|name| module.func(name));
            for callee in referred {
                self.need_whole(op, callee);
            }
            return;
        };
        // A call may be there for an effect alone.
        if self.effects == Effects::Keep {
            self.need(self.end(func), op);
        }
        for index in 0..results {
            self.need(result(index), op);
        }
        for index in 0..selectors {
            self.need(op, operand(index));
        }
        for &callee in bodies.iter().chain(&test) {
            self.need(op, self.end(callee));
            for index in selectors..operands {
                self.tie(operand(index), self.arg(callee, index - selectors));
            }
        }
        for body in bodies {
            for index in 0..results {
                self.tie(result(index), self.returned(body, index));
            }
        }
        if let Some(test) = test {
            self.need(op, self.returned(test, 0));
            for index in 0..results {
                self.tie(result(index), operand(index));
            }
        }
    }

    fn need_whole(&mut self, from: ModuleItem, func: &Func) {
        self.need(from, self.end(func));
        for index in 0..func.args(func.body()).len() {
            self.need(from, self.arg(func, index));
        }
        for index in 0..func.result_types().len() {
            self.need(from, self.returned(func, index));
        }
    }

    fn close(&self, required: &[usize]) -> FxHashSet<ModuleItem> {
        let entry = self.module.func(Module::ENTRY).expect("the entry has been imported");
        let mut pending: Vec<_> = required.iter().map(|&index| self.arg(entry, index)).collect();
        for func in self.module.funcs().filter(|func| func.is_public()) {
            let outputs = 0..func.result_types().len() - variable_count(func);
            pending.extend(outputs.map(|index| self.returned(func, index)));
            pending.push(self.end(func));
        }
        let mut needed = FxHashSet::default();
        while let Some(key) = pending.pop() {
            if needed.insert(key) {
                pending.extend(self.edges.get(&key).into_iter().flatten());
            }
        }
        needed
    }
}

fn variable_count(func: &Func) -> usize {
    func.attrs().get(Module::VARIABLES).and_then(Attr::as_int).map_or(0, |count| count as usize)
}

fn sweep(func: &mut Func, is_needed: impl Fn(Item) -> bool) {
    if !is_needed(Item::Op(return_op(func))) {
        return;
    }
    for id in func.walk(func.body()).into_iter().rev() {
        if !is_needed(Item::Op(id)) {
            func.erase(id);
            continue;
        }
        let results = func.results(id).to_vec();
        let keeps_operand = |index| is_needed(Item::Operand(id, index));
        let keeps_result = |index: usize| is_needed(Item::Value(results[index]));
        let kept_operands: Vec<_> = (0..func.operands(id).len()).map(keeps_operand).collect();
        let kept_results: Vec<_> = (0..results.len()).map(keeps_result).collect();
        if kept_operands.contains(&false) || kept_results.contains(&false) {
            prune_attrs(func, id, &kept_operands, &kept_results);
            func.retain_operands(id, |index| kept_operands[index]);
            func.retain_results(id, |index| kept_results[index]);
        }
    }
    let args = func.args(func.body()).to_vec();
    func.retain_args(func.body(), |index| is_needed(Item::Value(args[index])));
    func.set_result_types(func.types(func.operands(return_op(func))));
}

/// Shortens the attributes of a call, branch or loop that have an item for each argument or result.
/// The values that the importer has added come last, and have none.
fn prune_attrs(func: &mut Func, id: OpId, kept_operands: &[bool], kept_results: &[bool]) {
    let Op::Source { name, attrs } = func.op(id) else {
        return;
    };
    // The first operand of a branch only chooses the function.
    let is_branch = name.ends_with("If") || name.ends_with("Case");
    let kept_arguments = &kept_operands[usize::from(is_branch)..];
    let mut attrs = Attrs::clone(attrs);
    for (key, kept) in [
        ("T", kept_arguments),
        ("Tin", kept_arguments),
        ("Tout", kept_results),
        ("output_shapes", kept_results),
    ] {
        if let Some(Attr::Array(items)) = attrs.get_mut(key) {
            let kept_items = items.iter().zip(kept).filter(|&(_, &is_kept)| is_kept);
            *items = kept_items.map(|(item, _)| item.clone()).collect();
        }
    }
    func.set_op(id, Op::Source { name: name.clone(), attrs: attrs.into() });
}
