//! Arithmetic, comparisons and conversions.

use Elementwise::*;

use super::bits::total_order;
use super::body::Computation;
use super::extremes;
use super::prelude::*;

pub(super) fn rows() -> Vec<Lowering> {
    let unary_in_core = [
        ("ceil", Ceil),
        ("cosine", Cos),
        ("exponential", Exp),
        ("exponential_minus_one", Expm1),
        ("floor", Floor),
        ("log", Log),
        ("log_plus_one", Log1p),
        ("logistic", Sigmoid),
        ("negate", Neg),
        ("not", Not),
        ("round_nearest_even", Round),
        ("sine", Sin),
        ("sqrt", Sqrt),
        ("tan", Tan),
        ("tanh", Tanh),
    ];
    let binary_in_core = [
        ("add", Add),
        ("and", And),
        ("atan2", Atan2),
        ("maximum", Max),
        ("minimum", Min),
        ("multiply", Mul),
        ("or", Or),
        ("power", Pow),
        ("subtract", Sub),
        ("xor", Xor),
    ];
    let composed = [
        unary("abs", |x| Ok(x.modulus())),
        unary("cbrt", |x| Ok(cube_root(x))).in_compute_type(),
        unary("is_finite", |x| Ok(x.abs().less(f64::INFINITY))).in_compute_type(),
        unary("round_nearest_afz", |x| Ok(round_away_from_zero(x))).in_compute_type(),
        unary("rsqrt", |x| Ok(1.0 / x.sqrt())).in_compute_type(),
        unary("sign", sign),
        binary("divide", |x, y| divide(Div, x, y, x.like(-1))),
        binary("remainder", |x, y| divide(Rem, x, y, x)),
        Lowering::new("clamp", clamp),
        Lowering::new("compare", compare),
        Lowering::new("convert", convert).conversion(),
        Lowering::new("map", map),
        Lowering::new("select", select),
    ];
    (unary_in_core.map(|(name, function)| unary(name, move |x| Ok(x.map(function)))).into_iter())
        .chain(
            binary_in_core
                .map(|(name, function)| binary(name, move |x, y| combine(function, x, y))),
        )
        .chain(composed)
        .collect()
}

pub(super) fn unary(
    name: &'static str,
    formula: impl Fn(Val) -> Result<Val> + Send + Sync + 'static,
) -> Lowering {
    Lowering::new(name, move |node| formula(node.operand(0)?))
}

pub(super) fn binary(
    name: &'static str,
    formula: impl for<'b> Fn(Val<'b>, Val<'b>) -> Result<Val<'b>> + Send + Sync + 'static,
) -> Lowering {
    Lowering::new(name, move |node| {
        let [x, y] = node.first()?;
        same_shape(&[x, y])?;
        formula(x, y)
    })
}

/// The sum of booleans is their disjunction, and the product their conjunction.
fn combine<'b>(function: Elementwise, x: Val<'b>, y: Val<'b>) -> Result<Val<'b>> {
    Ok(match (x.element()?, function) {
        (ElementType::Bool, Add | Max) => x | y,
        (ElementType::Bool, Mul | Min) => x & y,
        _ => extremes::combine(function, x, y)?,
    })
}

/// A complex number loses its imaginary part even on its way to a boolean.
fn convert<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let to = declared_element(node)?;
    Ok(if to.is_complex() { x } else { x.real() }.cast(to))
}

fn clamp<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [least, x, most] = node.first()?;
    combine(Min, combine(Max, x, least)?, most)
}

/// An integer division by zero gives `by_zero`, and does not fail.
fn divide<'b>(function: Elementwise, x: Val<'b>, y: Val<'b>, by_zero: Val<'b>) -> Result<Val<'b>> {
    if x.element()?.part_type().is_float()
        || y.as_uniform().is_some_and(|divisor| divisor.to_f64() != 0.0)
    {
        return Ok(x.map2(function, y));
    }
    let is_zero = y.equal(0);
    Ok(is_zero.select(by_zero, x.map2(function, is_zero.select(1, y))))
}

/// Zeros and NaN are their own signs.
fn sign(x: Val) -> Result<Val> {
    let element = x.element()?;
    Ok(if element.is_complex() {
        x.equal(0).select(x, x.map_parts(|part| part / x.modulus()))
    } else if element.is_float() {
        x.greater(0).select(1, x.less(0).select(-1, x))
    } else if element.is_signed() {
        x.clamp(-1, 1)
    } else {
        x.min(1)
    })
}

fn round_away_from_zero(x: Val) -> Val {
    let nearest = x.round();
    let away = x.less(0).select(x - 0.5, x + 0.5);
    (x - nearest).abs().equal(0.5).select(away, nearest)
}

/// A step of Newton's method makes up for the rounding of one third.
fn cube_root(x: Val) -> Val {
    if x.is_complex() {
        let size = cube_root(x.modulus());
        let angle = x.angle() / 3;
        return x.builder().complex(size * angle.cos(), size * angle.sin());
    }
    let size = x.abs();
    let guess = size.pow(1.0 / 3.0);
    let root = guess + (size / (guess * guess) - guess) / 3;
    (size.greater(0) & size.less(f64::INFINITY)).select(x.less(0).select(-root, root), x)
}

fn compare<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let mut operands = node.first()?;
    same_shape(&operands)?;
    if node.attr_or("compare_type", "")? == "TOTALORDER" {
        operands = operands.map(total_order);
    }
    let [x, y] = operands;
    Ok(match node.attr("comparison_direction")? {
        "EQ" => x.equal(y),
        "NE" => x.not_equal(y),
        "GE" => x.greater_equal(y),
        "GT" => x.greater(y),
        "LE" => x.less_equal(y),
        "LT" => x.less(y),
        other => return Err(Error::invalid(format!("{other:?} is not a comparison"))),
    })
}

fn map<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    same_shape(node.operands())?;
    Ok(Computation::new(node, node.operands())?.formula(1)?.apply(node.operands())?[0])
}

fn select<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let operands @ [condition, if_true, if_false] = node.first()?;
    same_shape(&operands[usize::from(condition.rank()? == 0)..])?;
    Ok(condition.select(if_true, if_false))
}
