//! `assign-buffers`: each tensor becomes a buffer, and each kernel writes its destinations in
//! place.
//!
//! ```mlir
//! %new = kernel.empty %n : tensor<?xf32>        %new = loop.alloc %n : memref<?xf32>
//!                                               %own = loop.unique %old : memref<?xf32>
//! %y:2 = kernel.fused %n, %new, %old            kernel.fused %n (%i) {
//!     (%i, %a, %b) {                      =>
//!   kernel.write %x, %a, %i                       kernel.write %x, %new, %i
//!   kernel.write %x, %b, %i                       kernel.write %x, %own, %i
//! }                                             }
//! return %y#0, %y#1                             return %new, %own
//! ```
//!
//! A destination that something else may read goes through `loop.unique`, which copies it at run
//! time if it has another owner. A scalar stays a `tensor` of rank 0.

use tenon_ir::{Diagnostic, Func, Level, NewOp, Op, OpId, Point, Region, Type, Value};

use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("assign-buffers", "Makes tensors buffers, which kernels write in place", run)
        .at(Level::Kernel..=Level::Kernel)
        .lowering_to(Level::Uncounted)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut kernels = Vec::new();
    let mut allocations = 0;
    retype_arguments(func, func.body());
    for id in func.walk(func.body()) {
        retype_op(func, id);
        if *func.op(id) == Op::Empty {
            func.set_op(id, Op::Alloc);
            allocations += 1;
        } else if !func.destinations(id).is_empty() {
            kernels.push(id);
        }
    }
    let result_types = func.result_types().iter().map(|ty| buffer_type(ty).unwrap_or(ty.clone()));
    func.set_result_types(result_types.collect());
    context.count("buffers-allocated", allocations);

    // All are judged before any is rewritten, while each state of a buffer is a value of its own.
    for &kernel in &kernels {
        context.count("copies-on-write", protect_shared_destinations(func, kernel));
    }
    for kernel in kernels {
        write_in_place(func, kernel);
    }
    Ok(())
}

/// The buffer that stands for a tensor; `None` for a type that stays as it is.
fn buffer_type(ty: &Type) -> Option<Type> {
    let tensor = ty.as_tensor().filter(|tensor| tensor.rank() > Some(0))?;
    Some(Type::Buffer(tensor.without_symbols()))
}

fn retype_op(func: &mut Func, id: OpId) {
    for position in 0..func.results(id).len() {
        retype(func, func.results(id)[position]);
    }
    for position in 0..func.regions(id).len() {
        retype_arguments(func, func.regions(id)[position]);
    }
}

fn retype_arguments(func: &mut Func, region: Region) {
    for position in 0..func.args(region).len() {
        retype(func, func.args(region)[position]);
    }
}

fn retype(func: &mut Func, value: Value) {
    if let Some(buffer) = buffer_type(func.ty(value)) {
        func.set_type(value, buffer);
    }
}

/// Passes each destination that may be shared through `loop.unique`, and tells how many there were.
fn protect_shared_destinations(func: &mut Func, kernel: OpId) -> usize {
    let mut protected = 0;
    for position in func.destinations(kernel) {
        let destination = func.operands(kernel)[position];
        if is_exclusive(func, kernel, destination) {
            continue;
        }
        let unique = NewOp::new(Op::Unique, &[destination], func.loc(kernel));
        let ty = func.ty(destination).clone();
        let unique = func.insert_value(Point::Before(kernel), unique, ty);
        func.set_operand(kernel, position, unique);
        protected += 1;
    }
    protected
}

/// Whether a destination was just allocated, or filled by another kernel, for this one alone.
fn is_exclusive(func: &Func, kernel: OpId, destination: Value) -> bool {
    let Some(producer) = func.def(destination) else {
        return false;
    };
    let is_fresh = *func.op(producer) == Op::Alloc || !func.destinations(producer).is_empty();
    // A kernel in a loop would otherwise find what its last iteration wrote.
    let is_used_once = func.uses(destination).len() == 1
        && func.parent_region(producer) == func.parent_region(kernel);
    is_fresh && is_used_once
}

/// Replaces a kernel's results, and its region's names for them, by the destinations themselves.
fn write_in_place(func: &mut Func, kernel: OpId) {
    let positions = func.destinations(kernel);
    let destinations = func.operands(kernel)[positions.clone()].to_vec();
    for region in func.regions(kernel).to_vec() {
        let indices = func.args(region).len() - destinations.len();
        for (position, &destination) in (indices..).zip(&destinations) {
            func.replace_all_uses(func.args(region)[position], destination);
        }
        func.retain_args(region, |position| position < indices);
    }
    for (position, &destination) in destinations.iter().enumerate() {
        func.replace_all_uses(func.results(kernel)[position], destination);
    }
    func.retain_results(kernel, |_| false);

    // A library kernel still needs its destination. A fused one writes only in its region.
    if matches!(func.op(kernel), Op::Fused { .. }) {
        func.retain_operands(kernel, |position| !positions.contains(&position));
    }
}
