//! Lets a loop update a buffer or a list in place, by moving the update below the last read of the
//! old value.
//!
//! ```mlir
//! %new = core.list_set %old, %i, %x        %y = core.list_get %old, %j
//! %y = core.list_get %old, %j         =>   %new = core.list_set %old, %i, %x
//! ```
//!
//! Both orders mean the same, since values never change. In the first, though, the old value
//! outlives the update, which must then copy it in every iteration.

use rustc_hash::FxHashSet;
use tenon_ir::{Func, Op, OpId, Point, Value};

/// How many ops below an update are searched for readers.
const MAX_DISTANCE: usize = 512;

pub(super) fn sink_below_readers(func: &mut Func) {
    for id in func.walk(func.body()).into_iter().rev() {
        if let Some(old) = updated_in_a_loop(func, id) {
            sink(func, id, old);
        }
    }
}

/// The value whose memory an op would update in place, if each iteration of some loop has a new
/// one.
pub(super) fn updated_in_a_loop(func: &Func, id: OpId) -> Option<Value> {
    if !matches!(
        func.op(id),
        Op::Scatter { .. } | Op::ListSet | Op::ListInsert | Op::ListErase | Op::ListResize
    ) {
        return None;
    }
    let old = under_whole_views(func, func.operands(id)[0]);
    let innermost = func.parent_op(func.defining_region(old));
    let mut around = std::iter::successors(innermost, |&id| func.parent_op(func.parent_region(id)));
    around.any(|id| *func.op(id) == Op::While).then_some(old)
}

/// The tensor that a value is another arrangement of.
pub(super) fn under_whole_views(func: &Func, mut value: Value) -> Value {
    while let Some((_, operands)) = func.producer(value).filter(|(op, _)| is_whole_view(op)) {
        value = operands[0];
    }
    value
}

fn is_whole_view(op: &Op) -> bool {
    matches!(op, Op::Reshape | Op::Transpose { .. })
}

fn sink(func: &mut Func, update: OpId, old: Value) {
    // An update inside a branch moves with the branch.
    let region = func.defining_region(old);
    let first = func.ancestor_in(region, update).expect("a value is used within its own region");
    let readers: FxHashSet<_> =
        users(func, old).into_iter().filter_map(|id| func.ancestor_in(region, id)).collect();
    if readers.len() < 2 || !func.is_repeatable(first) {
        return;
    }

    // What needs the new value has to move too. `target` is the last reader, and how many ops must
    // pass it.
    let mut moving = vec![first];
    let mut new_values: FxHashSet<_> = func.results(first).iter().copied().collect();
    let mut target = None;
    for id in std::iter::successors(func.next_op(first), |&id| func.next_op(id)).take(MAX_DISTANCE)
    {
        let needs_new_value = func.inputs(id).iter().any(|input| new_values.contains(input));
        // The ops below a check may rely on it, and random draws keep their order.
        if func.op(id).is_terminator()
            || needs_new_value && (func.has_effects(id) || !func.is_repeatable(id))
        {
            break;
        }
        if needs_new_value {
            moving.push(id);
            new_values.extend(func.results(id));
        } else if readers.contains(&id) {
            target = Some((id, moving.len()));
        }
    }
    let Some((reader, count)) = target else {
        return;
    };
    for &id in moving[..count].iter().rev() {
        func.move_op(id, Point::After(reader));
    }
}

/// The ops that use a value, or another arrangement of it.
fn users(func: &Func, value: Value) -> Vec<OpId> {
    let mut users = Vec::new();
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        for user in func.uses(value) {
            users.push(user.op);
            if is_whole_view(func.op(user.op)) {
                pending.extend(func.results(user.op));
            }
        }
    }
    users
}
