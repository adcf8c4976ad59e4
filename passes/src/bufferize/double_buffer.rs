//! `double-buffer`: a loop writes each new state over the one before the last, so that an iteration
//! allocates nothing.
//!
//! ```mlir
//!                                               %spare = loop.alloc 4
//! core.while %x {..} (%old) {                   core.while %x, %spare {..} (%old, %back) {
//!   %new = loop.alloc 4                   =>      %new = loop.unique %back
//!   .. fills %new from %old ..                    .. fills %new from %old ..
//!   core.yield %new                               core.yield %new, %old
//! }                                             }
//! ```
//!
//! The back buffer is taken through `loop.unique`, so one that something else still refers to, such
//! as an input, is left alone.

use tenon_ir::{
    Dense, Diagnostic, ElementType, Func, Level, Loc, NewOp, Op, OpId, Point, Region, Type, Value,
};

use crate::in_place::{carry, feed_carried};
use crate::ownership::{is_consumed, uses_through_views};
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("double-buffer", "Lets a loop reuse the memory of an earlier state", run)
        .at(Level::Uncounted..=Level::Uncounted)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut doubled = 0;
    for id in func.walk(func.body()) {
        if *func.op(id) != Op::While {
            continue;
        }
        for position in 0..func.operands(id).len() {
            if let Some(state) = LoopState::of(func, id, position) {
                state.add_back_buffer(func, id);
                doubled += 1;
            }
        }
    }
    context.count("states-double-buffered", doubled);
    Ok(())
}

/// A buffer of static shape that a loop carries, and allocates anew in each iteration.
struct LoopState {
    /// The body's argument.
    old: Value,
    shape: Vec<i64>,
    /// One of these, at most, makes the next state.
    allocations: Vec<OpId>,
}

impl LoopState {
    fn of(func: &Func, while_loop: OpId, position: usize) -> Option<Self> {
        let body = func.regions(while_loop)[1];
        let old = func.args(body)[position];
        let shape = func.ty(old).as_shaped()?.static_shape()?.to_vec();

        let mut allocations = Vec::new();
        find_allocations(func, body, position, &mut allocations);
        allocations.retain(|&allocation| func.ty(func.results(allocation)[0]) == func.ty(old));
        if allocations.is_empty() {
            return None;
        }
        // An op that takes the old state over may update it in place. The reference that the back
        // buffer adds would turn that into a copy.
        if uses_through_views(func, old).into_iter().any(|found| is_consumed(func, found)) {
            return None;
        }
        Some(Self { old, shape, allocations })
    }

    fn add_back_buffer(self, func: &mut Func, while_loop: OpId) {
        let ty = func.ty(self.old).clone();
        let loc = func.loc(self.allocations[0]).clone();
        let initial = allocate(func, Point::Before(while_loop), &self.shape, &ty, &loc);
        let back_buffer = carry(func, while_loop, ty);
        feed_carried(func, while_loop, initial, self.old);

        for allocation in self.allocations {
            func.set_op(allocation, Op::Unique);
            func.set_operands(allocation, &[back_buffer]);
        }
    }
}

/// Finds the `loop.alloc`s of a region, or of the arms of its branches, whose buffers it yields at
/// a position.
fn find_allocations(func: &Func, region: Region, position: usize, found: &mut Vec<OpId>) {
    let Some(yielded) = func.yielded(region) else {
        return;
    };
    let buffer = yielded[position];
    let Some(producer) = func.def(buffer).filter(|&id| func.parent_region(id) == region) else {
        return;
    };
    if *func.op(producer) == Op::Alloc {
        found.push(producer);
    } else if matches!(func.op(producer), Op::If | Op::Switch) {
        let position = func.results(producer).iter().position(|&result| result == buffer);
        let position = position.expect("a value is a result of its producer");
        for &arm in func.regions(producer) {
            find_allocations(func, arm, position, found);
        }
    }
}

fn allocate(func: &mut Func, at: Point, shape: &[i64], ty: &Type, loc: &Loc) -> Value {
    let mut sizes = Vec::new();
    for &size in shape {
        let constant = Op::Constant { value: Dense::scalar(ElementType::I64, size) };
        sizes.push(func.insert_value(at, NewOp::new(constant, &[], loc), Type::index()));
    }
    func.insert_value(at, NewOp::new(Op::Alloc, &sizes, loc), ty.clone())
}
