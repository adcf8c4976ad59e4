//! Which of the runtime's maths routines computes each elementwise function.

use tenon_ir::{ElementType, Elementwise};
use tenon_runtime::math::{self, Binary, Unary};

/// The address of the routine `(to, from.., count)` that applies a function to a block of floats.
pub(super) fn block_routine(function: Elementwise, element: ElementType) -> Option<usize> {
    use Elementwise::*;

    let unary = |function| math::unary(function, element).map(|routine| routine as usize);
    let binary = |function| math::binary(function, element).map(|routine| routine as usize);
    match function {
        Exp => unary(Unary::Exp),
        Expm1 => unary(Unary::Expm1),
        Log => unary(Unary::Log),
        Log1p => unary(Unary::Log1p),
        Tanh => unary(Unary::Tanh),
        Sigmoid => unary(Unary::Sigmoid),
        Erf => unary(Unary::Erf),
        Erfc => unary(Unary::Erfc),
        Sin => unary(Unary::Sin),
        Cos => unary(Unary::Cos),
        Tan => unary(Unary::Tan),
        Asin => unary(Unary::Asin),
        Acos => unary(Unary::Acos),
        Atan => unary(Unary::Atan),
        Sinh => unary(Unary::Sinh),
        Cosh => unary(Unary::Cosh),
        Asinh => unary(Unary::Asinh),
        Acosh => unary(Unary::Acosh),
        Atanh => unary(Unary::Atanh),
        Lgamma => unary(Unary::Lgamma),
        Digamma => unary(Unary::Digamma),
        Pow => binary(Binary::Pow),
        Atan2 => binary(Binary::Atan2),
        Rem => binary(Binary::Rem),
        // These are instructions.
        Neg | Abs | Not | Sqrt | Floor | Ceil | Round | Add | Sub | Mul | MulContract | Div
        | Min | Max | And | Or | Xor | Shl | Shr | Eq | Ne | Lt | Le => None,
    }
}
