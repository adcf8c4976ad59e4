//! Estimates what a kernel costs, which decides how many threads it gets.

use tenon_ir::build::Poly;
use tenon_ir::{ElementType, Elementwise, Func, Op, OpId, Region, Value};

/// What a call of a maths routine costs per element, in simple operations.
const ROUTINE_WORK: i64 = 8;

/// Roughly how many scalar operations a `kernel.fused` takes, in values that are known before it.
pub(super) fn estimate(func: &Func, kernel: OpId) -> Poly {
    nest_work(func, func.regions(kernel)[0], kernel)
}

fn nest_work(func: &Func, kernel: Region, nest: OpId) -> Poly {
    let mut own_work = 0;
    let mut inner_work = Poly::default();
    for id in func.ops(func.regions(nest)[0]) {
        match func.op(id) {
            Op::Fold { .. } | Op::ForEach => {
                inner_work = inner_work.plus(&nest_work(func, kernel, id));
            }
            Op::CopyBlock => {
                let count = *func.operands(id).last().expect("a copy has a count");
                inner_work = inner_work.plus(&known_before(func, kernel, count));
            }
            _ => own_work += scalar_work(func, id),
        }
    }
    // An iteration takes time even if all the loops and copies inside it turn out to be empty.
    let mut work = inner_work.plus(&Poly::constant(own_work.max(1)));
    for &extent in func.operands(nest) {
        work = work.times(&known_before(func, kernel, extent));
    }
    work
}

fn scalar_work(func: &Func, id: OpId) -> i64 {
    let element = func.results(id).first().and_then(|&result| func.ty(result).element());
    match (func.op(id), element) {
        (Op::Map(function), Some(element)) if function.is_routine(element) => ROUTINE_WORK,
        // Index arithmetic mostly leaves the loop, or becomes part of an address.
        (Op::Map(_), Some(ElementType::I64)) => 0,
        (Op::Constant { .. } | Op::View | Op::Yield, _) => 0,
        _ => 1,
    }
}

/// An extent, or a guess at one that the kernel computes itself.
fn known_before(func: &Func, kernel: Region, extent: Value) -> Poly {
    if let Some(constant) = func.constant_int(extent) {
        return Poly::constant(constant);
    }
    if !func.is_defined_within(kernel, extent) {
        return Poly::atom(extent);
    }
    // The height of a row tile is a minimum, since the last tile may be short.
    let tile_height = match func.producer(extent) {
        Some((Op::Map(Elementwise::Min), bounds)) => {
            bounds.iter().find_map(|&bound| func.constant_int(bound))
        }
        _ => None,
    };
    Poly::constant(tile_height.unwrap_or(1))
}
