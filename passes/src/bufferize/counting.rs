//! Inserts `loop.retain` and `loop.release`. A reference moves at its last use instead of being
//! counted, so a list or a buffer with a single owner is updated in place.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use tenon_ir::{Func, NewOp, Op, OpId, Point, Region, Type, Value};

pub(super) fn insert(func: &mut Func) {
    // A function is given its lists, so that the body of a dispatch updates them in place.
    let is_given = |&arg: &Value| matches!(func.ty(arg), Type::List(_) | Type::Optional(_));
    let given = func.args(func.body()).iter().copied().filter(is_given).collect();
    count_in(func, func.body(), given);
}

/// The results of an op that each hold a reference.
fn owned_results(func: &Func, id: OpId) -> Vec<Value> {
    let borrows = matches!(func.op(id), Op::Constant { .. } | Op::Slot { .. } | Op::View);
    func.results(id)
        .iter()
        .copied()
        .filter(|&result| !borrows && !func.ty(result).is_scalar())
        .collect()
}

/// How many of an op's leading operands give up a reference to it.
fn consumed_count(func: &Func, id: OpId) -> usize {
    match func.op(id) {
        Op::Return | Op::Yield | Op::While | Op::Dispatch { .. } => func.operands(id).len(),
        Op::Unique | Op::ListSet | Op::ListInsert | Op::ListErase | Op::ListResize => 1,
        _ => 0,
    }
}

/// Balances a region that starts with one reference to each of `inherited`.
fn count_in(func: &mut Func, region: Region, inherited: Vec<Value>) {
    let ops: Vec<_> = func.ops(region).collect();
    let made = ops.iter().flat_map(|&id| owned_results(func, id));
    let mut unused: FxHashSet<_> = inherited.iter().copied().chain(made).collect();
    for &id in ops.iter().rev() {
        let ignored: Vec<_> =
            owned_results(func, id).into_iter().filter(|result| unused.contains(result)).collect();
        let inputs: Vec<_> =
            func.inputs(id).into_iter().map(|input| func.underlying(input)).collect();
        let mut dying: IndexSet<_> =
            inputs.iter().copied().filter(|input| unused.remove(input)).collect();
        let consumed = consumed_count(func, id);
        for (position, &owner) in inputs.iter().enumerate().take(consumed) {
            let is_constant = matches!(func.producer(owner), Some((Op::Constant { .. }, _)));
            let moves = !inputs[consumed..].contains(&owner) && dying.shift_remove(&owner);
            if !moves && !is_constant && !func.ty(owner).is_scalar() {
                func.insert(
                    Point::Before(id),
                    NewOp::new(Op::Retain, &[func.operands(id)[position]], func.loc(id)),
                );
            }
        }
        match (func.op(id), func.regions(id).to_vec()) {
            (Op::If | Op::Switch, arms) => {
                let handed_over = Vec::from_iter(dying.drain(..));
                arms.into_iter().for_each(|arm| count_in(func, arm, handed_over.clone()));
            }
            (Op::While, regions) => {
                let carried = func
                    .args(regions[1])
                    .iter()
                    .copied()
                    .filter(|&arg| !func.ty(arg).is_scalar())
                    .collect();
                count_in(func, regions[0], Vec::new());
                count_in(func, regions[1], carried);
            }
            _ => {}
        }
        release(func, Point::After(id), id, dying.into_iter().chain(ignored));
    }
    if let Some(&first) = ops.first() {
        release(
            func,
            Point::Start(region),
            first,
            inherited.into_iter().filter(|value| unused.contains(value)),
        );
    }
}

fn release(func: &mut Func, at: Point, origin: OpId, values: impl Iterator<Item = Value>) {
    for value in values {
        func.insert(at, NewOp::new(Op::Release, &[value], func.loc(origin)));
    }
}
