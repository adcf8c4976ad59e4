//! Moves a run of ops into a region, which yields what the ops after it read.

use tenon_ir::{Func, NewOp, Op, OpId, Point, Region, Type, Use, Value};

/// Moves ops, which follow each other but for constants, into the region of a new op. That must be
/// one which runs its region in place.
pub(super) fn outline(func: &mut Func, ops: &[OpId], op: Op) {
    let loc = func.loc(ops[0]).clone();
    let body = func.new_region();
    let last = ops[ops.len() - 1];
    let holder = func.insert(Point::After(last), NewOp::new(op, &[], &loc).regions([body]));
    for &id in ops {
        func.move_op(id, Point::End(body));
    }

    // Backwards, because the copy of an op is one more use of its operands outside the region.
    let mut live_out = Vec::new();
    for &id in ops.iter().rev() {
        if is_rematerialized(func, id) {
            copy_after(func, id, holder);
            continue;
        }
        for &result in func.results(id).iter().rev() {
            if func.uses(result).iter().any(|&used| is_outside(func, body, used)) {
                live_out.push(result);
            }
        }
    }
    live_out.reverse();

    for &value in &live_out {
        let result = func.add_result(holder, func.ty(value).clone());
        replace_uses_outside(func, body, value, result);
    }
    func.insert(Point::End(body), NewOp::new(Op::Yield, &live_out, &loc));
}

/// Whether an op's result is computed again after its region, rather than yielded. A vector has no
/// lanes outside a vector loop, and weights are packed only if their constant can be seen.
fn is_rematerialized(func: &Func, id: OpId) -> bool {
    let &[result] = func.results(id) else {
        return false;
    };
    makes_vector(func, id) || func.constant(func.underlying(result)).is_some()
}

pub(super) fn makes_vector(func: &Func, id: OpId) -> bool {
    func.results(id).iter().any(|&result| matches!(func.ty(result), Type::Vector(_)))
}

/// Gives the users of an op that come after its region a copy of their own.
fn copy_after(func: &mut Func, id: OpId, holder: OpId) {
    let body = func.regions(holder)[0];
    let original = func.results(id)[0];
    if !func.uses(original).iter().any(|&used| is_outside(func, body, used)) {
        return;
    }
    let op = NewOp::new(func.op(id).clone(), func.operands(id), func.loc(id));
    let copy = func.insert_value(Point::After(holder), op, func.ty(original).clone());
    replace_uses_outside(func, body, original, copy);
    if func.uses(original).is_empty() {
        func.erase(id);
    }
}

fn replace_uses_outside(func: &mut Func, region: Region, old: Value, new: Value) {
    for used in func.uses(old).to_vec() {
        if is_outside(func, region, used) {
            func.set_operand(used.op, used.operand, new);
        }
    }
}

fn is_outside(func: &Func, region: Region, used: Use) -> bool {
    func.ancestor_in(region, used.op).is_none()
}
