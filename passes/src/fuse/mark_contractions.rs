//! `mark-contractions`: chooses the multiplications that may be fused into the addition that reads
//! them, and so round once.
//!
//! ```mlir
//! %p = core.mul %x, %scale        %p = core.mul_contract %x, %scale
//! %y = core.add %p, %bias    =>   %y = core.add %p, %bias
//! ```
//!
//! This changes rounding, so the pass does nothing under strict numerics. Otherwise it is allowed
//! where no [decision](super::decisions) depends on the sum, and where the other term is no
//! product: rounding only one of two equal products leaves an error where they should cancel. A
//! difference is never fused, since either of its terms may be a product that was folded into a
//! constant.

use rustc_hash::FxHashSet;
use tenon_ir::{Diagnostic, Elementwise, Func, Level, Numerics, Op, OpId, Value};

use super::decisions::{FloatSources, is_dispatched};
use crate::{Context, Pass};

/// A term that is not traced within this many values is taken to be a product.
const MAX_TRACED: usize = 64;
/// Whether the terms of a sum this long cancel depends on their order, which is free anyway.
const MIN_LONG_SUM: i64 = 16;

pub(super) fn pass() -> Pass {
    Pass::on_functions("mark-contractions", "Marks products that may fuse into a sum", run)
        .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    if context.numerics() == Numerics::Strict {
        return Ok(());
    }
    let mut sources = FloatSources::new(func);
    let mut products = func.walk(func.body());
    products.retain(|&id| is_contractible_term(func, id, &mut sources));
    if !products.is_empty() {
        let decisive = sources.decisive_values();
        products.retain(|&id| !decisive.contains(&func.results(id)[0]));
    }
    context.count("products-marked", products.len());
    for id in products {
        func.set_op(id, Op::Map(Elementwise::MulContract));
    }
    Ok(())
}

/// Whether an op is a product of floats, used only in a sum in which no other product may cancel
/// it.
fn is_contractible_term(func: &Func, id: OpId, sources: &mut FloatSources) -> bool {
    let (Op::Map(Elementwise::Mul), &[product]) = (func.op(id), func.results(id)) else {
        return false;
    };
    let &[user] = func.uses(product) else {
        return false;
    };
    if !func.ty(product).element().is_some_and(|element| element.is_float()) {
        return false;
    }
    match func.op(user.op) {
        Op::Map(Elementwise::Add) => {
            let other_term = func.operands(user.op)[1 - user.operand];
            !may_be_a_product(func, other_term, sources)
        }
        Op::Reduce { combine: Elementwise::Add, axes } => {
            // Squares have one sign, and so never cancel.
            let is_square = func.operands(id)[0] == func.operands(id)[1];
            is_square || is_long_sum(func, product, axes)
        }
        // A masked sum, which `unswitch-loops` may yet make a plain one.
        Op::Select => {
            let terms = func.results(user.op)[0];
            let &[sum] = func.uses(terms) else {
                return false;
            };
            let Op::Reduce { combine: Elementwise::Add, axes } = func.op(sum.op) else {
                return false;
            };
            is_long_sum(func, terms, axes)
        }
        _ => false,
    }
}

fn is_long_sum(func: &Func, terms: Value, axes: &[usize]) -> bool {
    let Some(dims) = func.ty(terms).dims() else {
        return false;
    };
    let mut extents = axes.iter().filter_map(|&axis| dims.get(axis)?.as_static());
    extents.any(|extent| extent >= MIN_LONG_SUM)
}

/// Whether some element of `term` may be, but for its sign, the result of a multiplication.
fn may_be_a_product(func: &Func, term: Value, sources: &mut FloatSources) -> bool {
    let mut traced = FxHashSet::default();
    let mut pending = vec![term];
    while let Some(value) = pending.pop() {
        if !traced.insert(value) {
            continue;
        }
        if traced.len() > MAX_TRACED {
            return true;
        }
        match origin(func, value) {
            Origin::MaybeProduct => return true,
            Origin::NewNumbers => {}
            Origin::PassedOn => pending.extend(sources.behind(value)),
        }
    }
    false
}

/// Where the numbers of a value come from.
enum Origin {
    MaybeProduct,
    /// They are computed, and not by a multiplication.
    NewNumbers,
    /// Each is, but for its sign, a number of one of the values behind it.
    PassedOn,
}

fn origin(func: &Func, value: Value) -> Origin {
    use Elementwise::{Abs, Add, Max, Min, Mul, MulContract, Neg};
    let Some((op, _)) = func.producer(value) else {
        // The caller of a dispatched function may have multiplied.
        let is_from_caller = func.defining_region(value) == func.body() && is_dispatched(func);
        return if is_from_caller { Origin::MaybeProduct } else { Origin::PassedOn };
    };
    match op {
        Op::Map(Mul | MulContract)
        | Op::Reduce { combine: Mul, .. }
        | Op::Scan { combine: Mul, .. }
        | Op::Dispatch { .. } => Origin::MaybeProduct,
        Op::Map(Neg | Abs | Min | Max) => Origin::PassedOn,
        Op::Map(_)
        | Op::Reduce { combine: Add, .. }
        | Op::Scan { combine: Add, .. }
        | Op::MatMul
        | Op::Conv { .. }
        | Op::ConvTranspose { .. } => Origin::NewNumbers,
        // To trace on is safe for any op: at worst it finds a product that does not matter.
        _ => Origin::PassedOn,
    }
}
