//! Runs the body of a `loop.parallel` in place, where no other thread would ever take a part of it.
//!
//! ```text
//! loop.parallel %n, 100 (%begin, %end) {    // in a core.while
//!   loop.for %i = %begin to %end { .. }
//! }
//! ```
//! becomes
//! ```text
//! %any = core.lt %zero, %n
//! core.if %any {                            // unless %n is a constant
//!   loop.for %i = 0 to %n { .. }
//! }
//! ```
//!
//! That saves a call at each step of the loop around it. Outside loops a small kernel stays
//! outlined, since equal functions are compiled only once.
//!
//! The body's slots move to the frame around it, where `layout-frames` must place them again.

use tenon_ir::ops::Control;
use tenon_ir::{Dense, ElementType, Elementwise, Func, Level, NewOp, Op, OpId, Point, Type, Value};

use super::loops::Loop;
use crate::Pass;

pub(super) fn pass() -> Pass {
    let summary = "Inlines parallel loops that are nested, or are small and run repeatedly";
    Pass::on_functions("inline-parallel", summary, |func, context| {
        let min_parallel_work = context.target().min_parallel_work;
        let mut inlined = 0;
        for id in func.walk(func.body()) {
            // Inlining erases a few ops that come later in the walk.
            if !func.is_erased(id)
                && *func.op(id) == Op::Parallel
                && stays_on_one_thread(func, id, min_parallel_work)
            {
                inline(func, id);
                inlined += 1;
            }
        }
        context.count("parallels-inlined", inlined);
        Ok(())
    })
    .at(Level::Loop..=Level::Loop)
    .with_target()
}

fn stays_on_one_thread(func: &Func, parallel: OpId, min_parallel_work: i64) -> bool {
    // An estimate that has overflowed is negative, and stands for a large one.
    let work = func.constant_int(func.operands(parallel)[1]);
    let is_small = work.is_some_and(|work| (0..min_parallel_work).contains(&work));
    func.ancestors(parallel).any(|around| {
        let op = func.op(around);
        op.definition().control == Control::Outlined || (is_small && *op == Op::While)
    })
}

fn inline(func: &mut Func, parallel: OpId) {
    let body = func.regions(parallel)[0];
    let count = func.operands(parallel)[0];
    give_up_frame(func, parallel);
    restore_polls(func, parallel);

    let zero = Op::Constant { value: Dense::scalar(ElementType::I64, 0) };
    let zero = insert_before(func, parallel, zero, &[], ElementType::I64);
    func.replace_all_uses(func.args(body)[0], zero);
    func.replace_all_uses(func.args(body)[1], count);

    let mut ops: Vec<_> = func.ops(body).collect();
    let always_runs = func.constant_int(count).is_some_and(|count| count > 0);
    // A `core.fail` must go on ending a region.
    let destination = if always_runs && func.yielded(body).is_some() {
        ops.pop();
        Point::Before(parallel)
    } else {
        insert_guard(func, parallel, zero, count)
    };
    for id in ops {
        func.move_op(id, destination);
    }
    func.erase(parallel);
}

/// Takes their offsets from the slots of a parallel loop's frame, and erases the frame.
fn give_up_frame(func: &mut Func, parallel: OpId) {
    let body = func.regions(parallel)[0];
    for id in func.walk(body) {
        if matches!(func.op(id), Op::Slot { .. }) && func.frame_of(id) == body {
            func.set_op(id, Op::Slot { offset: None });
        } else if matches!(func.op(id), Op::Frame { .. }) && func.parent_region(id) == body {
            func.erase(id);
        }
    }
}

/// The outermost loops may have relied on the runtime to poll between their ranges.
fn restore_polls(func: &mut Func, parallel: OpId) {
    let body = func.regions(parallel)[0];
    let outermost: Vec<_> = func.ops(body).filter_map(|id| Loop::of(func, id)).collect();
    for found in outermost {
        found.edit_schedule(func, |schedule| schedule.no_poll = false);
    }
}

/// Inserts an empty `core.if` on `0 < count`, and gives the place for its ops.
fn insert_guard(func: &mut Func, parallel: OpId, zero: Value, count: Value) -> Point {
    let loc = func.loc(parallel).clone();
    let less = Op::Map(Elementwise::Lt);
    let has_indices = insert_before(func, parallel, less, &[zero, count], ElementType::Bool);
    let then = func.new_region();
    let otherwise = func.new_region();
    func.insert(Point::End(otherwise), NewOp::new(Op::Yield, &[], &loc));
    let guard = NewOp::new(Op::If, &[has_indices], &loc).regions([then, otherwise]);
    func.insert(Point::Before(parallel), guard);
    Point::End(then)
}

fn insert_before(
    func: &mut Func,
    before: OpId,
    op: Op,
    operands: &[Value],
    element: ElementType,
) -> Value {
    let op = NewOp::new(op, operands, func.loc(before));
    func.insert_value(Point::Before(before), op, Type::scalar(element))
}
