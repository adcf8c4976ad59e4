//! The ops whose result elements depend only on the operands' elements at the same position.

use tenon_ir::{ElementType, Elementwise};
use tenon_runtime::host::Tensor;

use crate::array::{Elements, tabulate};
use crate::meter::Meter;
use crate::{Result, scalar};

pub fn map(meter: &Meter, function: Elementwise, operands: &[Tensor]) -> Result<Tensor<'static>> {
    let name = function.mnemonic();
    ensure!(operands.len() == function.arity(), "{name} does not take {} operands", operands.len());
    let a = &operands[0];
    let b = &operands[operands.len() - 1];
    alike(a, b)?;
    let element = a.element_type();
    ensure!(function.accepts(element), "{name} does not take {a:?}");
    let result = if function.is_comparison() { ElementType::Bool } else { element };
    tabulate(meter, result, a.shape(), |offset| {
        Ok(result.encode(match operands {
            [x] => scalar::unary(function, element, x.at(offset))?,
            _ => scalar::binary(function, element, a.at(offset), b.at(offset))?,
        }))
    })
}

pub fn cast(meter: &Meter, x: &Tensor, to: ElementType) -> Result<Tensor<'static>> {
    tabulate(meter, to, x.shape(), |offset| Ok(to.encode(x.at(offset))))
}

pub fn bitcast(meter: &Meter, x: &Tensor, to: ElementType) -> Result<Tensor<'static>> {
    ensure!(x.element_type().bits() == to.bits(), "the elements of {x:?} are not as wide as {to}");
    tabulate(meter, to, x.shape(), |offset| Ok(x.bits(offset)))
}

pub fn select(
    meter: &Meter,
    condition: &Tensor,
    if_true: &Tensor,
    if_false: &Tensor,
) -> Result<Tensor<'static>> {
    alike(if_true, if_false)?;
    let fits =
        condition.element_type() == ElementType::Bool && condition.shape() == if_true.shape();
    ensure!(fits, "{condition:?} cannot select from {if_true:?}");
    tabulate(meter, if_true.element_type(), if_true.shape(), |offset| {
        Ok(if condition.bits(offset) != 0 { if_true.bits(offset) } else { if_false.bits(offset) })
    })
}

/// Fails unless two tensors have one element type and shape.
pub fn alike(a: &Tensor, b: &Tensor) -> Result<()> {
    ensure!(a.element_type() == b.element_type(), "{a:?} and {b:?} differ in element type");
    ensure!(a.shape() == b.shape(), "{a:?} and {b:?} differ in shape");
    Ok(())
}
