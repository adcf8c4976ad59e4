//! Elementwise arithmetic, comparisons, logic, casts and selection.

use Elementwise::*;
use tenon_frontend_common::compose::bitcast_through_parts;

use super::lists;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    [functions(), formulas(), predicates(), conversions()].into_iter().flatten().collect()
}

/// The ops that `core` has under another name.
fn functions() -> Vec<Row> {
    #[rustfmt::skip]
    let of_one = [
        ("Abs", Abs), ("Neg", Neg), ("Invert", Not), ("Sqrt", Sqrt), ("Floor", Floor), ("Ceil", Ceil), ("Rint", Round),
        ("Exp", Exp), ("Expm1", Expm1), ("Log", Log), ("Log1p", Log1p), ("Erf", Erf), ("Erfc", Erfc),
        ("Sin", Sin), ("Cos", Cos), ("Tan", Tan), ("Asin", Asin), ("Acos", Acos), ("Atan", Atan),
        ("Sinh", Sinh), ("Cosh", Cosh), ("Tanh", Tanh), ("Asinh", Asinh), ("Acosh", Acosh), ("Atanh", Atanh),
        ("Sigmoid", Sigmoid), ("Lgamma", Lgamma),
    ];
    #[rustfmt::skip]
    let of_two = [
        ("Add", Add), ("AddV2", Add), ("Sub", Sub), ("Mul", Mul), ("Div", Div), ("RealDiv", Div),
        ("Mod", Rem), ("TruncateMod", Rem), ("Minimum", Min), ("Maximum", Max), ("Atan2", Atan2),
        ("BitwiseAnd", And), ("BitwiseOr", Or), ("BitwiseXor", Xor),
    ];
    let of_one = of_one.map(|(name, function)| unary(name, move |x| x.map(function)));
    of_one
        .into_iter()
        .chain(of_two.map(|(name, function)| binary(name, move |x, y| x.map2(function, y))))
        .collect()
}

fn formulas() -> Vec<Row> {
    vec![
        unary("Square", |x| x * x),
        unary("Rsqrt", |x| 1.0 / x.sqrt()),
        unary("Reciprocal", |x| 1.0 / x),
        unary("Inv", |x| 1.0 / x),
        unary("Sign", sign),
        unary("Round", |x| if is_float(x) { x.round() } else { x }),
        binary("SquaredDifference", |x, y| (x - y).conj() * (x - y)),
        unary("Digamma", |x| x.equal(0).select(f64::NEG_INFINITY, x.map(Digamma))),
        op("FloorDiv", |node| node.first().map(|[x, y]| x.floor_div(y))),
        binary("FloorMod", |x, y| x.floor_mod(y)),
        binary("TruncateDiv", |x, y| truncated(x / y)),
        binary("DivNoNan", |x, y| y.equal(0).select(0, x / y)),
        binary("MulNoNan", |x, y| y.equal(0).select(0, x * y)),
        binary("Xdivy", |x, y| x.equal(0).select(0, x / y)),
        binary("Xlogy", |x, y| x.equal(0).select(0, x * y.log())),
        binary("Xlog1py", |x, y| x.equal(0).select(0, x * y.log1p())),
        binary("LeftShift", |x, y| x << shift_count(y)),
        binary("RightShift", |x, y| x >> shift_count(y)),
        op("Pow", power),
        op("NextAfter", next_after),
        op("PopulationCount", population_count).returns("ui8"),
        op("ClipByValue", |node| node.first().map(|[x, least, most]| x.min(most).max(least))),
        op("AddN", add_n),
        op("AccumulateNV2", add_n),
    ]
}

fn predicates() -> Vec<Row> {
    let rows = [
        op("Equal", |node| compare_shapes_first(node, Eq)),
        op("NotEqual", |node| compare_shapes_first(node, Ne)),
        binary("Less", |x, y| x.less(y)),
        binary("LessEqual", |x, y| x.less_equal(y)),
        binary("Greater", |x, y| x.greater(y)),
        binary("GreaterEqual", |x, y| x.greater_equal(y)),
        op("ApproximateEqual", approximately_equal),
        unary("IsNan", |x| x.is_nan()),
        unary("IsInf", |x| x.abs().equal(f64::INFINITY)),
        unary("IsFinite", |x| x.abs().less(f64::INFINITY)),
        unary("LogicalNot", |x| !x),
        binary("LogicalAnd", |x, y| x & y),
        binary("LogicalOr", |x, y| x | y),
    ];
    rows.map(|row| row.returns("i1")).into()
}

fn conversions() -> Vec<Row> {
    vec![
        op("Cast", cast).returns("DstT"),
        op("Bitcast", bitcast).returns("type"),
        op("Select", select_rows),
        op("SelectV2", |node| node.first().map(|[condition, x, y]| condition.select(x, y))),
    ]
}

fn is_float(x: Val) -> bool {
    x.element().is_ok_and(ElementType::is_float)
}

pub(super) fn square(x: Val) -> Val {
    x * x
}

fn sign(x: Val) -> Val {
    if x.is_complex() {
        return x.equal(0).select(0, x.map_parts(|part| part / x.modulus()));
    }
    x.greater(0).select(1, x.less(0).select(-1, x.abs()))
}

fn truncated(x: Val) -> Val {
    if is_float(x) { x.less(0).select(x.ceil(), x.floor()) } else { x }
}

fn shift_count(count: Val) -> Val {
    count.then(|_| Ok(count.clamp(0, count.element()?.bits() as i32 - 1)))
}

fn power<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, y] = node.first()?;
    if y.element()?.is_signed() {
        let least = reduce_all(y, Min);
        node.builder().check(
            least.greater_equal(0),
            "an integer is raised to the negative power {}",
            &[least],
        )?;
    }
    Ok(x.pow(y))
}

/// The unsigned integer type as wide as this one.
fn bits_of(element: ElementType) -> ElementType {
    [ElementType::U8, ElementType::U16, ElementType::U32, ElementType::U64]
        [element.part_type().size().ilog2() as usize]
}

fn next_after<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, toward] = node.first()?;
    let element = x.element()?;
    let bits = x.bitcast(bits_of(element));
    let stepped = x.less(toward).equal(x.greater(0)).select(bits + 1, bits - 1).bitcast(element);
    let tiniest = x.like(element.decode(1));
    let next = x.equal(0).select(toward.less(0).select(-tiniest, tiniest), stepped);
    Ok((x.is_nan() | toward.is_nan()).select(f64::NAN, x.equal(toward).select(toward, next)))
}

fn population_count<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let element = bits_of(x.element()?);
    // Adds neighbouring fields of one bit, then of two, and so on.
    let counts = (0..element.bits().ilog2()).map(|level| 1 << level).fold(
        x.cast(element),
        |x, width: i32| {
            let low_fields = u64::MAX / ((1 << width) + 1);
            (x & low_fields) + ((x >> width) & low_fields)
        },
    );
    Ok(counts.cast(ElementType::U8))
}

fn add_n<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let first = node.operand(0)?;
    let rest = &node.operands()[1..];
    if let Type::List(_) = first.ty() {
        return rest.iter().try_fold(first, |total, &list| lists::add(total, list));
    }
    for x in rest {
        check_shapes(&first.dims()?, &x.dims()?, "the terms")?;
    }
    Ok(rest.iter().fold(first.promoted(), |total, x| total + x.promoted()).cast(first.element()?))
}

/// Without `incompatible_shape_error`, tensors that cannot broadcast are simply not equal, and the
/// result is a scalar. So where only a run can tell whether they do, the result's rank is unknown.
fn compare_shapes_first<'b>(node: &Node<'b>, comparison: Elementwise) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, y] = node.first()?;
    if node.attr_or("incompatible_shape_error", true)? {
        return Ok(x.map2(comparison, y));
    }
    let unequal = b.boolean(comparison == Ne);
    let mut do_broadcast = b.boolean(true);
    for (left, right) in x.dims()?.into_iter().rev().zip(y.dims()?.into_iter().rev()) {
        if left == right || left.as_int() == Some(1) || right.as_int() == Some(1) {
            continue;
        }
        let do_fit = left.equal(right) | left.equal(1) | right.equal(1);
        if do_fit.as_int() == Some(0) {
            return Ok(unequal);
        }
        do_broadcast = do_broadcast & do_fit;
    }
    Ok(b.if_else(do_broadcast, || Ok(vec![x.map2(comparison, y)]), || Ok(vec![unequal]))?[0])
}

fn approximately_equal<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, y] = node.first()?;
    check_shapes(&x.dims()?, &y.dims()?, "the operands")?;
    Ok((x - y).abs().less(node.attr_or("tolerance", 1e-5)?))
}

fn cast<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let to = result_element(node, "DstT", 0)?;
    if node.attr_or("Truncate", false)?
        && is_float(x)
        && to.is_float()
        && to.bits() < x.element()?.bits()
    {
        return Ok(without_low_bits(x, to)?.cast(to));
    }
    Ok(x.cast(to))
}

/// Floats with the bits of their fractions cleared that a narrower type lacks.
fn without_low_bits(x: Val, narrower: ElementType) -> Result<Val> {
    let fraction_bits = |element| match element {
        ElementType::F64 => Ok(52),
        ElementType::F32 => Ok(23),
        ElementType::F16 => Ok(10),
        ElementType::BF16 => Ok(7),
        _ => Err(Error::unsupported(format!("truncation to {element} is not supported"))),
    };
    let kept = fraction_bits(narrower)?;
    let x = x.promoted();
    let element = x.element()?;
    let cleared = fraction_bits(element)? - kept;
    let bits = x.bitcast(if element.bits() == 64 { ElementType::U64 } else { ElementType::U32 });
    Ok(x.is_nan().select(x, ((bits >> cleared) << cleared).bitcast(element)))
}

/// Between types of different widths, the narrow one has an extra last axis, least significant part
/// first.
fn bitcast<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    bitcast_through_parts(node.operand(0)?, result_element(node, "type", 0)?, regroup_bits)
}

/// The same bits as another type. The parts of a wider element lie along a last axis.
pub(super) fn regroup_bits(x: Val, to: ElementType) -> Result<Val> {
    let b = x.builder();
    let from = x.element()?;
    let rank = x.rank()?;
    if from.size() == to.size() {
        return Ok(x.bitcast(to));
    }
    let narrow = from.size().min(to.size());
    let wide = bits_of(if from.size() < to.size() { to } else { from });
    let shifts = (b.iota(wide.size() / narrow) * (8 * narrow)).cast(wide);
    let bits = x.bitcast(bits_of(from));
    if from.size() > to.size() {
        return Ok((bits.unsqueeze(&[rank]) >> shifts).cast(bits_of(to)).bitcast(to));
    }
    let last = axis_in(-1, rank)?;
    check_shapes(&[x.dim(last)], &shifts.dims()?, "the last axis and the parts of a wide element")?;
    Ok((bits.cast(wide) << shifts).reduce(Or, &[last], false).bitcast(to))
}

/// The condition is a scalar, has the shape of the arms, or is a vector that picks their rows.
fn select_rows<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [condition, x, y] = node.first()?;
    let chooser = condition.dims()?;
    let extents = x.dims()?;
    check_shapes(&extents, &y.dims()?, "the arms")?;
    let condition = match chooser.len() {
        0 => condition,
        1 if extents.len() > 1 => {
            check_shapes(&chooser, &extents[..1], "the condition and the arms' first dimension")?;
            condition.along(0, extents.len())
        }
        _ => check_shapes(&chooser, &extents, "the condition and the arms").map(|()| condition)?,
    };
    Ok(condition.select(x, y))
}
