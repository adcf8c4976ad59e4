//! Strip-mines loops that exist already, without building their bodies again.

use tenon_ir::build::{Builder, Val};
use tenon_ir::{Diagnostic, Func, Op, OpId, Point};

use crate::in_place::{built_before, with_builder};
use crate::loop_builder::strip_mine;

/// The scalar loops that may run for more than `block_size` iterations, and that `wants` accepts,
/// each become a loop over one block, inside a new loop over the blocks. Gives their number.
pub(super) fn block_loops(
    func: &mut Func,
    block_size: i64,
    wants: impl Fn(&Func, OpId) -> bool,
) -> Result<usize, Diagnostic> {
    let mut loops = func.walk(func.body());
    loops.retain(|&id| {
        matches!(func.op(id), Op::For { vector: false, .. })
            && func.max_trip_count(id).is_none_or(|trips| trips > block_size)
            && wants(func, id)
    });
    if !loops.is_empty() {
        with_builder(func, |b| loops.iter().try_for_each(|&id| block_loop(b, id, block_size)))?;
    }
    Ok(loops.len())
}

fn block_loop(b: &Builder, id: OpId, block_size: i64) -> Result<(), Diagnostic> {
    let func = b.func();
    let Op::For { combine, .. } = func.op(id).clone() else {
        unreachable!("only loops are chosen");
    };
    let loc = func.loc(id).clone();
    let bounds = func.loop_bounds(id).map(|bound| b.val(bound));
    let uses: Vec<_> = func.results(id).iter().map(|&result| func.uses(result).to_vec()).collect();
    // The loop itself is about to move, so it cannot mark the place.
    let next = func.next_op(id).expect("a terminator follows the loop");
    let outermost = outermost_loop_with_same_bounds(&func, id);
    drop(func);
    let mark = b.mark();

    let adopt_loop = |block: [Val; 2]| {
        let point = b.point();
        b.func_mut().move_op(id, point);
        b.func_mut().set_operands(id, &Val::values(&block));
        Ok(b.results(id))
    };
    let totals =
        b.before(next, || b.at(&loc, || strip_mine(&combine, bounds, block_size, adopt_loop)));
    let totals = totals.map_err(|error| error.into_diagnostic(&loc))?;
    for (total, uses) in totals.into_iter().zip(uses) {
        for user in uses {
            b.func_mut().set_operand(user.op, user.operand, total.value());
        }
    }

    // What was built before the loop over blocks is their number, which is divided out only once.
    if outermost != id {
        let mut func = b.func_mut();
        let blocks = func.previous_op(next).expect("the loop over blocks was just built");
        let counting: Vec<_> = built_before(&func, blocks, mark).collect();
        for id in counting.into_iter().rev() {
            func.move_op(id, Point::Before(outermost));
        }
    }
    Ok(())
}

/// The outermost loop that is `id` or holds it, and in which the bounds of `id` do not change.
fn outermost_loop_with_same_bounds(func: &Func, id: OpId) -> OpId {
    let bounds = func.loop_bounds(id);
    let mut outermost = id;
    loop {
        let region = func.parent_region(outermost);
        let defines_a_bound = bounds.iter().any(|&bound| func.defining_region(bound) == region);
        match func.parent_op(region) {
            Some(holder) if matches!(func.op(holder), Op::For { .. }) && !defines_a_bound => {
                outermost = holder;
            }
            _ => return outermost,
        }
    }
}
