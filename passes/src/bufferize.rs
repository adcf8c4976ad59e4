//! Bufferisation: tensors become memory.
//!
//! Kernels write their destinations in place. A buffer of static size that only kernels touch gets
//! a fixed place in the function's frame; any other comes from the run's pool, and is reference
//! counted.

mod counting;
mod frame;
mod spares;

use tenon_ir::{Func, Level, NewOp, Op, OpId, Point, Type};

pub(crate) use frame::Frames;

use crate::Pass;

pub(crate) fn pass() -> Pass {
    Pass::on_functions(
        "bufferize",
        "Gives tensors memory: planned in the frame, or reference counted",
        |func, context| {
            let order = func.walk(func.body());
            retype(func, &order);
            order.iter().for_each(|&id| protect_destinations(func, id));
            order.iter().for_each(|&id| write_in_place(func, id));
            for &id in &order {
                if *func.op(id) == Op::While {
                    spares::carry(func, id);
                }
            }
            if context.option("frame")? {
                context.count("frame-bytes", frame::plan(func));
            }
            counting::insert(func);
            Ok(())
        },
    )
    .at(Level::Kernel..=Level::Kernel)
    .lowering_to(Level::Buffer)
    .with_option(
        "frame",
        true,
        "Whether buffers may share the frame, rather than each be allocated",
    )
}

fn retype(func: &mut Func, order: &[OpId]) {
    let buffer = |ty: &Type| match ty {
        Type::Tensor(tensor) if tensor.rank() > Some(0) => Type::Buffer(tensor.without_symbols()),
        other => other.clone(),
    };
    let regions = order.iter().flat_map(|&id| func.regions(id)).copied().chain([func.body()]);
    let args = regions.flat_map(|region| func.args(region));
    let values: Vec<_> =
        order.iter().flat_map(|&id| func.results(id)).chain(args).copied().collect();
    for value in values {
        func.set_type(value, buffer(func.ty(value)));
    }
    func.set_result_types(func.result_types().iter().map(buffer).collect());
}

/// Makes a kernel's results, and its region's names for them, the destinations themselves.
fn write_in_place(func: &mut Func, id: OpId) {
    let positions = func.destinations(id);
    let results = func.results(id).to_vec();
    if *func.op(id) == Op::Empty {
        func.set_op(id, Op::Alloc);
    }
    if positions.is_empty() {
        return;
    }
    let destinations = func.operands(id)[positions.clone()].to_vec();
    for region in func.regions(id).to_vec() {
        let indices = func.args(region).len() - results.len();
        for (position, &destination) in (indices..).zip(&destinations) {
            let arg = func.args(region)[position];
            func.replace_all_uses(arg, destination);
        }
        func.retain_args(region, |position| position < indices);
    }
    for (result, destination) in results.into_iter().zip(destinations) {
        func.replace_all_uses(result, destination);
    }
    func.retain_results(id, |_| false);
    if matches!(func.op(id), Op::Fused { .. }) {
        func.retain_operands(id, |position| position < positions.start);
    }
}

/// Guards each destination with `loop.unique`, unless it was just made for this kernel alone.
fn protect_destinations(func: &mut Func, id: OpId) {
    for operand in func.destinations(id) {
        let value = func.operands(id)[operand];
        let is_new = |made| *func.op(made) == Op::Empty || !func.destinations(made).is_empty();
        let is_private =
            func.uses(value).len() == 1 && func.defining_region(value) == func.parent_region(id);
        if !(is_private && func.def(value).is_some_and(is_new)) {
            let unique = NewOp::new(Op::Unique, &[value], func.loc(id));
            let ty = func.ty(value).clone();
            let unique = func.insert_value(Point::Before(id), unique, ty);
            func.set_operand(id, operand, unique);
        }
    }
}
