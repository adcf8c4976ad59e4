//! Conversions between element types.

use tenon_ir::ElementType::{self, *};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};

use super::op;
use super::operands::{Settings, required};
use super::strings::{from_strings, to_strings};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("BitCast", 26, bit_cast),
        op("Cast", 6, |node| cast(node, required(node.element_attr("to"), "to")?)).conversion(),
        op("CastLike", 15, |node| cast(node, node.operand(1)?.element()?)).conversion(),
    ]
}

fn bit_cast<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let to = required(node.element_attr("to"), "to")?;
    // ONNX counts a boolean as a byte.
    let as_byte = |element| if element == Bool { U8 } else { element };
    Ok(x.cast(as_byte(x.element()?)).bitcast(as_byte(to)).cast(to))
}

fn cast<'b>(node: &Node<'b>, to: ElementType) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    if x.element()? == to {
        return Ok(x);
    }
    // From there, a float is rounded and saturated as any other.
    let x =
        if x.element()? == Str { from_strings(x, if to.is_float() { F64 } else { to }) } else { x };
    Ok(match to {
        _ if x.element()? == to => x,
        Str => to_strings(x)?,
        F8E8M0 => to_power_of_two(node, x)?,
        _ if x.element()?.is_float() && to.is_integer() && to.bits() < 32 => {
            to_narrow_integer(x.cast(I32), to)
        }
        _ => saturating(node, x, to)?,
    })
}

/// ONNX leaves open what a float out of range gives. This follows NumPy: types of whole bytes wrap,
/// others give 0.
fn to_narrow_integer(whole: Val, to: ElementType) -> Val {
    let wrapped = whole.cast(to);
    if to.bits() < 8 { wrapped.cast(I32).equal(whole).select(whole, 0).cast(to) } else { wrapped }
}

/// Casts. Unless the attribute `saturate` is 0, what an 8-bit float cannot hold becomes its largest
/// value.
pub(super) fn saturating<'b>(node: &Node<'b>, x: Val<'b>, to: ElementType) -> Result<Val<'b>> {
    let largest = match to {
        _ if !node.attr_or("saturate", true)? => return Ok(x.cast(to)),
        F8E4M3 => 448,
        F8E4M3Uz => 240,
        F8E5M2 | F8E5M2Uz => 57344,
        _ => return Ok(x.cast(to)),
    };
    let x = x.cast(if x.element()? == F64 { F64 } else { F32 });
    let clamped = x.clamp(-largest, largest);
    // Before opset 24, an infinity becomes NaN in these types.
    let loses_infinity = node.version() < 24 && matches!(to, F8E4M3Uz | F8E5M2Uz);
    Ok(if loses_infinity { x.abs().equal(f64::INFINITY).select(x, clamped) } else { clamped }
        .cast(to))
}

/// Rounds by adding to the mantissa of an `f64`, whose exponent is then the result.
fn to_power_of_two<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Val<'b>> {
    const NAN: i64 = 255;
    let increment =
        node.choice("round_mode", &[("up", (1i64 << 52) - 1), ("nearest", 1 << 51), ("down", 0)])?;
    let exponent = ((x.cast(F64).abs().bitcast(I64) + increment) >> 52) - (1023 - 127);
    let clamped = exponent.clamp(0, NAN - 1);
    let is_lost = exponent.not_equal(clamped) & !node.attr_or("saturate", true)?;
    Ok((is_lost | x.is_nan()).select(NAN, clamped).cast(U8).bitcast(F8E8M0))
}
