//! `cse`: drops an op where an equal one has surely run, in its region or around it.
//!
//! ```mlir
//! %ab = core.add %a, %b : tensor<4xf32>
//! %ba = core.add %b, %a : tensor<4xf32>
//! %y = core.mul %ab, %ba : tensor<4xf32>
//! ```
//!
//! becomes
//!
//! ```mlir
//! %ab = core.add %a, %b : tensor<4xf32>
//! %y = core.mul %ab, %ab : tensor<4xf32>
//! ```
//!
//! This is the value numbering of finished IR at every level. Random ops, source ops, calls and ops
//! on memory are never merged. Of two checks of one condition, the first stays.

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use tenon_ir::ops::ResultOwner;
use tenon_ir::{Computation, Func, Op, OpId, Region, Type, Value};

use crate::Pass;

pub(crate) fn pass() -> Pass {
    Pass::on_functions("cse", "Merges ops that compute the same value", |func, context| {
        context.count("ops-merged", merge_equal_ops(func, func.body()));
        Ok(())
    })
}

/// Merges the equal ops in and below a region, and returns how many it erased.
pub(crate) fn merge_equal_ops(func: &mut Func, region: Region) -> usize {
    let mut numbering = ValueNumbering::default();
    numbering.visit(func, region);
    numbering.merged
}

/// What an op computes. Two ops with equal expressions are interchangeable.
#[derive(PartialEq, Eq, Hash)]
#[expect(clippy::large_enum_variant, reason = "nearly every expression is the large one")]
enum Expression {
    /// The types count too: a later twin may know more extents, thanks to a check between the two.
    Op(Computation, SmallVec<[Type; 1]>),
    /// Of a condition, with any message.
    Check(Value),
}

#[derive(Default)]
struct ValueNumbering {
    /// The ops that have surely run by now, in order.
    available: IndexMap<Expression, OpId, FxBuildHasher>,
    merged: usize,
}

impl ValueNumbering {
    fn visit(&mut self, func: &mut Func, region: Region) {
        let available_outside = self.available.len();
        let mut next = func.ops(region).next();
        while let Some(id) = next {
            next = func.next_op(id);
            for position in 0..func.regions(id).len() {
                self.visit(func, func.regions(id)[position]);
            }
            let Some(expression) = expression_of(func, id) else {
                continue;
            };
            match self.available.entry(expression) {
                Entry::Occupied(twin) => {
                    let results = SmallVec::<[Value; 2]>::from(func.results(*twin.get()));
                    func.replace_op(id, &results);
                    self.merged += 1;
                }
                Entry::Vacant(entry) => {
                    entry.insert(id);
                }
            }
        }
        self.available.truncate(available_outside);
    }
}

/// `None` for an op that must not be merged.
fn expression_of(func: &Func, id: OpId) -> Option<Expression> {
    let op = func.op(id);
    let is_plain = !op.is_terminator() && func.regions(id).is_empty();
    if !is_plain || !func.is_repeatable(id) || holds_a_reference(func, id) {
        return None;
    }
    let operands = func.operands(id);
    if matches!(op, Op::Check { .. }) {
        return Some(Expression::Check(operands[0]));
    }
    // The types tell the element type.
    let computation = Computation::new(op.clone(), operands.iter().copied(), None);
    let types = func.results(id).iter().map(|&result| func.ty(result).without_symbols());
    Some(Expression::Op(computation, types.collect()))
}

/// Each such result is released once, so two of them must stay two.
fn holds_a_reference(func: &Func, id: OpId) -> bool {
    func.level().has_buffers()
        && func.op(id).definition().results == ResultOwner::Itself
        && func.results(id).iter().any(|&result| func.ty(result).is_counted())
}
