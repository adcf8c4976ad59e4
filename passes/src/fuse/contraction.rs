//! Chooses the multiplications that may be fused into the addition that reads them, and so round
//! once.
//!
//! ```mlir
//! %p = core.mul %x, %scale        %p = core.mul_contract %x, %scale
//! %y = core.add %p, %bias    =>   %y = core.add %p, %bias
//! ```
//!
//! That is allowed where no decision depends on the sum, and where the other term is no product:
//! rounding only one of two equal products leaves an error where they should cancel. A difference
//! is never fused, since either of its terms may be a product that was folded into a constant.

use rustc_hash::FxHashSet;
use tenon_ir::{Elementwise, Func, Op, OpId, Value};

use super::decisions::{FloatSources, decisive_values, is_dispatched};

/// A term that is not traced within this many values is taken to be a product.
const MAX_TRACED: usize = 64;
/// Whether the terms of a sum this long cancel depends on their order, which is free anyway.
const MIN_LONG_SUM: i64 = 16;

/// The `core.mul`s that may become `core.mul_contract`, among the ops that `order` lists.
pub(super) fn contractible(func: &Func, order: &[OpId]) -> Vec<OpId> {
    let decisive = decisive_values(func, order);
    let sources = FloatSources::of(func, order);
    let may_contract = |&id: &OpId| {
        let (Op::Map(Elementwise::Mul), &[product]) = (func.op(id), func.results(id)) else {
            return false;
        };
        let is_float = func.ty(product).element().is_some_and(|element| element.is_float());
        let &[user] = func.uses(product) else {
            return false;
        };
        if !is_float || decisive.contains(&product) {
            return false;
        }
        match func.op(user.op) {
            Op::Map(Elementwise::Add) => {
                !may_be_a_product(func, &sources, func.operands(user.op)[1 - user.operand])
            }
            Op::Reduce { combine: Elementwise::Add, axes } => {
                is_square(func, id) || is_long_sum(func, product, axes)
            }
            _ => false,
        }
    };
    order.iter().copied().filter(may_contract).collect()
}

/// Squares have one sign, and so never cancel.
fn is_square(func: &Func, id: OpId) -> bool {
    func.operands(id)[0] == func.operands(id)[1]
}

fn is_long_sum(func: &Func, terms: Value, axes: &[usize]) -> bool {
    let dims = func.ty(terms).dims().expect("a reduction's operand is ranked");
    axes.iter().any(|&axis| dims[axis].as_static().is_some_and(|extent| extent >= MIN_LONG_SUM))
}

/// Whether some element of `term` may be, but for its sign, the result of a multiplication.
fn may_be_a_product(func: &Func, sources: &FloatSources, term: Value) -> bool {
    use Elementwise::{Abs, Add, Max, Min, Mul, Neg};
    let mut traced = FxHashSet::default();
    let mut pending = vec![term];
    while let Some(value) = pending.pop() {
        if !traced.insert(value) {
            continue;
        }
        if traced.len() > MAX_TRACED {
            return true;
        }
        match func.producer(value).map(|(op, _)| op) {
            Some(Op::Map(Mul) | Op::Dispatch { .. }) => return true,
            Some(Op::Reduce { combine: Mul, .. } | Op::Scan { combine: Mul, .. }) => return true,
            None if func.defining_region(value) == func.body() && is_dispatched(func) => {
                return true;
            }
            Some(Op::Map(Neg | Abs | Min | Max)) => pending.extend(sources.behind(value)),
            // These make new numbers. All other ops pass on those of their operands.
            Some(Op::Map(_) | Op::Reduce { combine: Add, .. } | Op::Scan { combine: Add, .. }) => {}
            Some(Op::MatMul | Op::Conv { .. } | Op::ConvTranspose { .. }) => {}
            _ => pending.extend(sources.behind(value)),
        }
    }
    false
}
