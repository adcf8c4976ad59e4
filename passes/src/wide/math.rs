//! Writes `exp` and its like out as arithmetic, so that a chain of ops stays in registers.
//!
//! No formula has a branch. NaN, infinities, signed zeros, subnormals and overflow are as in C.
//! The bounds are in units in the last place of the exact result, and a test of the code generator
//! holds each function to its own.
//!
//! | | `exp` | `expm1` | `log` | `log1p` | `tanh` | `sigmoid` | `erf` | `erfc` |
//! | --- | --- | --- | --- | --- | --- | --- | --- | --- |
//! | `f32` | 1.5 | 2.5 | 1.5 | 2.5 | 6 | 3 | 7 | 8 |
//! | `f64` | 1.5 | 2.5 | 1.5 | 2.5 | 4 | 3 | 3 | |

mod bounds;
mod double;
mod exponential;
mod expression;
mod logarithm;
mod single;

use tenon_ir::ops::loops::WideIsa;
use tenon_ir::{ElementType, Elementwise, Func, Op, OpId};

use self::bounds::{LowerBound, is_at_most_zero};
use self::expression::{Expr, Writer};

/// No function takes more ops than this, with its constants and their splats.
pub(super) const MAX_EXPANDED_OPS: usize = 256;

type Formula = for<'a> fn(Expr<'a>) -> Expr<'a>;

fn formula(function: Elementwise, element: ElementType) -> Option<Formula> {
    use ElementType::{F32, F64};
    use Elementwise::{Erf, Erfc, Exp, Expm1, Log, Log1p, Sigmoid, Tanh};

    Some(match (function, element) {
        (Exp, F32 | F64) => exponential::exp,
        (Expm1, F32 | F64) => exponential::expm1,
        (Log, F32 | F64) => logarithm::log,
        (Log1p, F32 | F64) => logarithm::log1p,
        (Tanh, F32) => single::tanh,
        (Tanh, F64) => double::tanh,
        (Sigmoid, F32) => single::sigmoid,
        (Sigmoid, F64) => double::sigmoid,
        (Erf, F32) => single::erf,
        (Erf, F64) => double::erf,
        (Erfc, F32) => single::erfc,
        _ => return None,
    })
}

fn formula_of(func: &Func, id: OpId) -> Option<Formula> {
    let &Op::Map(function) = func.op(id) else {
        return None;
    };
    let operand = func.operands(id)[0];
    let general = formula(function, func.ty(operand).element()?)?;
    Some(match function {
        Elementwise::Log if LowerBound::of(func, operand) >= LowerBound::Normal => {
            logarithm::log_of_positive
        }
        Elementwise::Exp if is_at_most_zero(func, operand) => exponential::exp_of_negative,
        _ => general,
    })
}

pub(super) fn is_known(function: Elementwise, element: ElementType) -> bool {
    formula(function, element).is_some()
}

pub(crate) fn has_expansion(func: &Func, id: OpId) -> bool {
    formula_of(func, id).is_some()
}

/// Replaces an op of a wide region, for which [`has_expansion`] holds, by its formula. Consumers
/// should go first, since the ops that make an operand may show that a shorter formula will do.
pub(crate) fn expand(func: &mut Func, id: OpId, isa: WideIsa) {
    let operand = func.operands(id)[0];
    let formula = formula_of(func, id).expect("the op has an expansion");
    let writer = Writer::before(func, id, isa);
    let result = formula(writer.expr(operand)).value();
    func.replace_op(id, &[result]);
}
