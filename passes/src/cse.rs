//! Common subexpression elimination: an op is dropped where an equal one has surely run, in its
//! region or around it.
//!
//! Random ops, source ops, calls and ops on memory are never merged. Of two checks of one
//! condition, the first stays.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_ir::ops::ResultOwner;
use tenon_ir::{Func, Op, OpId, Region, Type, Value};

use crate::Pass;

pub(crate) fn pass() -> Pass {
    Pass::on_functions("cse", "Merges ops that compute the same value", |func, context| {
        let mut merger =
            Merger { is_bufferized: func.level().has_buffers(), scopes: Vec::new(), merged: 0 };
        merger.visit(func, func.body());
        context.count("ops-merged", merger.merged);
        Ok(())
    })
}

#[derive(PartialEq, Eq, Hash)]
#[expect(clippy::large_enum_variant, reason = "nearly every key is the large one")]
enum Key {
    /// The types count too: a later twin may know more extents, thanks to a check between the two.
    Computes(Op, SmallVec<[Value; 4]>, SmallVec<[Type; 1]>),
    Checks(Value),
}

struct Merger {
    is_bufferized: bool,
    /// What each open region has computed so far.
    scopes: Vec<FxHashMap<Key, OpId>>,
    merged: usize,
}

impl Merger {
    fn visit(&mut self, func: &mut Func, region: Region) {
        let depth = self.scopes.len();
        self.scopes.push(FxHashMap::default());
        for id in func.ops(region).collect::<Vec<_>>() {
            func.regions(id).to_vec().into_iter().for_each(|nested| self.visit(func, nested));
            let Some(key) = self.key(func, id) else {
                continue;
            };
            if let Some(&twin) = self.scopes.iter().find_map(|scope| scope.get(&key)) {
                func.replace_op(id, &SmallVec::<[Value; 2]>::from(func.results(twin)));
                self.merged += 1;
            } else {
                self.scopes[depth].insert(key, id);
            }
        }
        self.scopes.pop();
    }

    fn key(&self, func: &Func, id: OpId) -> Option<Key> {
        let op = func.op(id);
        let mut operands = SmallVec::from(func.operands(id));
        if op.is_terminator() || !func.regions(id).is_empty() || !func.is_repeatable(id) {
            return None;
        }
        if self.is_bufferized && holds_a_reference(func, id) {
            return None;
        }
        match op {
            Op::Check { .. } => return Some(Key::Checks(operands[0])),
            Op::Map(function) if function.is_commutative() => operands.sort(),
            _ => {}
        }
        let types =
            func.results(id).iter().map(|&result| func.ty(result).without_symbols()).collect();
        Some(Key::Computes(op.clone(), operands, types))
    }
}

fn holds_a_reference(func: &Func, id: OpId) -> bool {
    let is_owned = func.op(id).definition().results == ResultOwner::Itself;
    is_owned && func.results(id).iter().any(|&result| func.ty(result).is_counted())
}
