//! `sink-updates`: lets a loop update a tensor or a list in place, by moving the update below the
//! last read of the old value.
//!
//! ```mlir
//! %new = core.list_set %old, %i, %x        %y = core.list_get %old, %j
//! %y = core.list_get %old, %j         =>   %new = core.list_set %old, %i, %x
//! ```
//!
//! Both orders mean the same, since values never change. In the first, though, the old value
//! outlives the update, which must then copy it in every iteration.

use rustc_hash::FxHashSet;
use tenon_ir::{Diagnostic, Func, Level, OpId, Point, Value};

use super::updates::{is_whole_view, updated_in_a_loop};
use crate::{Context, Pass};

/// How many ops below an update are searched for readers.
const MAX_DISTANCE: usize = 512;

pub(super) fn pass() -> Pass {
    Pass::on_functions("sink-updates", "Moves an update below the readers of the old value", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut count = 0;
    for id in func.walk(func.body()).into_iter().rev() {
        let Some(old) = updated_in_a_loop(func, id) else {
            continue;
        };
        if let Some(Sinking { ops, last_reader }) = Sinking::of(func, id, old) {
            for &moved in ops.iter().rev() {
                func.move_op(moved, Point::After(last_reader));
            }
            count += 1;
        }
    }
    context.count("updates-sunk", count);
    Ok(())
}

/// A move that takes an update below readers of the old value.
struct Sinking {
    /// The update, and the ops on the way that need the new value.
    ops: Vec<OpId>,
    last_reader: OpId,
}

impl Sinking {
    fn of(func: &Func, update: OpId, old: Value) -> Option<Self> {
        // An update inside a branch moves with the branch.
        let region = func.defining_region(old);
        let first = func.ancestor_in(region, update).expect("a value is used within its region");
        let readers: FxHashSet<_> =
            users(func, old).into_iter().filter_map(|id| func.ancestor_in(region, id)).collect();
        let is_only_reader = readers.len() == 1;
        if is_only_reader || !func.is_repeatable(first) {
            return None;
        }

        let mut ops = vec![first];
        let mut new_values: FxHashSet<_> = func.results(first).iter().copied().collect();
        let mut last_reader = None;
        let mut ops_above_last_reader = 0;
        let below = std::iter::successors(func.next_op(first), |&id| func.next_op(id));
        for id in below.take(MAX_DISTANCE).take_while(|&id| !func.op(id).is_terminator()) {
            if func.inputs(id).iter().any(|input| new_values.contains(input)) {
                // The ops below a check may rely on it, and random draws keep their order.
                if func.has_effects(id) || !func.is_repeatable(id) {
                    break;
                }
                ops.push(id);
                new_values.extend(func.results(id));
            } else if readers.contains(&id) {
                last_reader = Some(id);
                ops_above_last_reader = ops.len();
            }
        }
        ops.truncate(ops_above_last_reader);
        Some(Self { ops, last_reader: last_reader? })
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
