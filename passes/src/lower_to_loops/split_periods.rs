//! `split-periods`: splits a nest's last axis in two where its index is divided by a period, as it
//! is under a tile. The inner loop then reads neighbours, and nothing is divided.
//!
//! ```mlir
//! kernel.fused 56 {rank = 1} (%i) {           kernel.fused 7, 8 {rank = 2} (%repeat, %j) {
//!   %j = core.rem %i, %c8                       %i = (%repeat * 8 + %j)
//!   %e = kernel.read %x, %j             =>      %e = kernel.read %x, %j
//!   kernel.write %e, %y, %i                     kernel.write %e, %y, %i
//! }                                           }
//! ```

use tenon_ir::build::{Builder, Poly, Result, Val};
use tenon_ir::{Diagnostic, Elementwise, Func, Level, Op, OpId, Type, Value};

use super::kernels::{Nest, outermost_kernels};
use crate::in_place::{build_before, pooled, with_builder};
use crate::indexing::f32_lanes;
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("split-periods", "Splits an axis whose index is divided by a period", run)
        .at(Level::Buffer..=Level::Buffer)
        .with_target()
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    // A shorter period fills no vector.
    let min_period = f32_lanes(context.target());
    let mut count = 0;
    for kernel in outermost_kernels(func) {
        for nest in Nest::all_in(func, kernel) {
            if let Some(period) = Period::of(func, &nest, min_period) {
                with_builder(func, |b| build_before(b, kernel, || split(b, &nest, &period)))?;
                count += 1;
            }
        }
    }
    context.count("axes-split", count);
    Ok(())
}

/// A divisor of both the last index of a nest and its extent.
struct Period {
    length: Value,
    repeats: Poly,
}

impl Period {
    fn of(func: &Func, nest: &Nest, min_length: i64) -> Option<Self> {
        let index = *nest.indices.last()?;
        func.uses(index).iter().find_map(|user| {
            let length = divisor_of(func, user.op, index)?;
            let is_suitable = match func.constant_int(length) {
                Some(length) => length >= min_length,
                // An extent is never negative.
                None => {
                    matches!(func.producer(length), Some((Op::Dim { .. }, _)))
                        && !func.is_defined_within(nest.region, length)
                }
            };
            if !is_suitable {
                return None;
            }
            let extent = Poly::of(func, func.operands(nest.id)[nest.indices.len() - 1]);
            Some(Self { length, repeats: extent.over(&Poly::of(func, length))? })
        })
    }
}

/// What an op divides `dividend` by, if it is a quotient or a remainder of that.
fn divisor_of(func: &Func, id: OpId, dividend: Value) -> Option<Value> {
    match (func.op(id), func.operands(id)) {
        (Op::Map(Elementwise::Div | Elementwise::Rem), &[first, divisor]) if first == dividend => {
            Some(divisor)
        }
        _ => None,
    }
}

fn split(b: &Builder, nest: &Nest, period: &Period) -> Result<()> {
    // Splitting a nest around this one may have replaced its extents.
    let mut extents = b.vals(b.func().operands(nest.id));
    let extent = extents.pop().expect("the nest has the axis that is split");
    let length = pooled(b, period.length);
    let repeats = nest
        .compute_extent(b, nest.id, period.repeats.atoms(), || b.evaluate_poly(&period.repeats));
    b.before(nest.id, || check_exact(extent, repeats, length));
    extents.extend([repeats, length]);

    // The old index goes on as the quotient.
    let quotient = *nest.indices.last().expect("the nest has the axis that is split");
    let old_uses = b.func().uses(quotient).to_vec();
    let remainder = b.func_mut().add_arg(nest.region, Type::index());
    let first = b.func().ops(nest.region).next().expect("a region has a terminator");
    let whole = b.before(first, || b.val(quotient) * length + b.val(remainder));
    b.status()?;

    let mut func = b.func_mut();
    let period = Poly::of(&func, period.length);
    for user in old_uses {
        let divisor = divisor_of(&func, user.op, quotient);
        if !divisor.is_some_and(|divisor| Poly::of(&func, divisor) == period) {
            func.set_operand(user.op, user.operand, whole.value());
        } else if *func.op(user.op) == Op::Map(Elementwise::Div) {
            func.replace_op(user.op, &[quotient]);
        } else {
            func.replace_op(user.op, &[remainder]);
        }
    }
    nest.set_extents(&mut func, &Val::values(&extents));
    Ok(())
}

/// Fails the run unless `extent` is truly `repeats` times `length`. Polynomials show that only
/// modulo 2^64.
fn check_exact<'b>(extent: Val<'b>, repeats: Val<'b>, length: Val<'b>) {
    let is_exact = length.equal(0) | (extent / length.max(1)).equal(repeats);
    if is_exact.as_int() != Some(1) {
        let check = Op::Check { message: "an extent is too large: {} times {}".into() };
        extent.builder().emit(check, &[is_exact, repeats, length], vec![], &[]);
    }
}
