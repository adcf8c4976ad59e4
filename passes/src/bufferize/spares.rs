//! Lets a loop write each new state over the one before the last, so that an iteration allocates
//! nothing.
//!
//! The loop carries that older buffer as a spare. It takes it through `loop.unique`, so one that
//! something else still refers to, such as an input, is left alone.

use tenon_ir::{Dense, ElementType, Func, NewOp, Op, OpId, Point, Region, Type, Value};

pub(super) fn carry(func: &mut Func, id: OpId) {
    let test = func.regions(id)[0];
    let body = func.regions(id)[1];
    let Some(end) = func.last_op(body).filter(|&end| *func.op(end) == Op::Yield) else {
        return;
    };
    for position in 0..func.operands(end).len() {
        let old = func.args(body)[position];
        let mut allocations = Vec::new();
        let ty = func.ty(old).clone();
        find_allocations(func, body, position, &mut allocations);
        allocations.retain(|&made| *func.ty(func.results(made)[0]) == ty);
        let Some(sizes) = ty.as_shaped().and_then(|shaped| shaped.static_shape()) else {
            continue;
        };
        let Some(&first) = allocations.first().filter(|_| is_only_read(func, old)) else {
            continue;
        };

        let loc = func.loc(first).clone();
        let mut constant = |&size: &i64| {
            let constant = Op::Constant { value: Dense::scalar(ElementType::I64, size) };
            func.insert_value(Point::Before(id), NewOp::new(constant, &[], &loc), Type::index())
        };
        let sizes = Vec::from_iter(sizes.iter().map(&mut constant));
        let initial =
            func.insert_value(Point::Before(id), NewOp::new(Op::Alloc, &sizes, &loc), ty.clone());
        func.set_operands(id, &[func.operands(id), &[initial]].concat());
        func.set_operands(end, &[func.operands(end), &[old]].concat());
        func.add_result(id, ty.clone());
        func.add_arg(test, ty.clone());
        let spare = func.add_arg(body, ty);
        for made in allocations {
            func.set_op(made, Op::Unique);
            func.set_operands(made, &[spare]);
        }
    }
}

/// The `loop.alloc`s of a region, or of the arms of its branches, whose buffers it yields at a
/// position.
fn find_allocations(func: &Func, region: Region, position: usize, found: &mut Vec<OpId>) {
    let Some(&value) = func.yielded(region).and_then(|yielded| yielded.get(position)) else {
        return;
    };
    let Some(id) = func.def(value).filter(|&id| func.parent_region(id) == region) else {
        return;
    };
    match (func.op(id), func.results(id).iter().position(|&result| result == value)) {
        (Op::Alloc, _) => found.push(id),
        (Op::If | Op::Switch, Some(position)) => {
            func.regions(id).iter().for_each(|&arm| find_allocations(func, arm, position, found));
        }
        _ => {}
    }
}

/// Whether nothing would take over a buffer to update it, which one more reference would turn into
/// a copy.
fn is_only_read(func: &Func, buffer: Value) -> bool {
    let mut pending = vec![buffer];
    while let Some(buffer) = pending.pop() {
        for user in func.uses(buffer) {
            match func.op(user.op) {
                Op::View => pending.extend(func.results(user.op)),
                Op::Unique | Op::Yield | Op::While => return false,
                _ => {}
            }
        }
    }
    true
}
