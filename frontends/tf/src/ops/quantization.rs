//! Between floats and TensorFlow's quantised types, which are plain integers here. Each integer
//! stands for a float by a range that travels beside it. The arithmetic is `f32`, step for step as
//! in TensorFlow, since its rounding decides the level.

use ElementType::F32;
use tenon_frontend_common::operands::other_axes;

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let with_attr_bits =
        |name| op(name, |node| round_trip(node, node.attr_or("num_bits", 8)?, false));
    vec![
        op("Dequantize", dequantize).returns("dtype=f32"),
        multi("QuantizeV2", "output:T output_min:f32 output_max:f32", quantize),
        op("QuantizeAndDequantize", first_round_trip).in_compute_type(),
        with_attr_bits("QuantizeAndDequantizeV2").in_compute_type(),
        op("QuantizeAndDequantizeV3", |node| round_trip(node, node.operand(3)?.int()?, true))
            .in_compute_type()
            .lacks(&["round_mode"]),
        with_attr_bits("QuantizeAndDequantizeV4").in_compute_type(),
    ]
}

/// The least and the greatest level.
#[derive(Clone, Copy)]
struct Levels {
    least: f64,
    most: f64,
}

impl Levels {
    fn of_type(element: ElementType) -> Result<Self> {
        let range = element.integer_range().filter(|_| element.is_integer());
        let (least, most) =
            range.ok_or_else(|| Error::invalid(format!("{element} has no levels")))?;
        Ok(Self { least: least as f64, most: most as f64 })
    }

    fn of_bits(bits: i64, is_signed: bool) -> Result<Self> {
        ensure!((1..63 - i64::from(is_signed)).contains(&bits), "num_bits cannot be {bits}");
        let count = (1_i64 << bits) as f64;
        let least = if is_signed { -count / 2.0 } else { 0.0 };
        Ok(Self { least, most: least + count - 1.0 })
    }

    fn steps(self) -> f64 {
        self.most - self.least
    }

    /// Without the least level, if the node asks for a range that is symmetric.
    fn narrowed(self, node: &Node) -> Result<Self> {
        Ok(Self { least: self.least + f64::from(node.attr_or("narrow_range", false)?), ..self })
    }

    /// The factors that take each end of a range to its own last level. One is the greatest float
    /// if that end lies on the wrong side of zero.
    fn scales<'b>(self, [low, high]: [Val<'b>; 2]) -> Result<[Val<'b>; 2]> {
        let (_, greatest) = finite_range(low.element()?);
        let scale =
            |level: f64, end: Val<'b>| (level * end).greater(0).select(level / end, greatest);
        Ok([scale(self.least, low), scale(self.most, high)])
    }
}

/// The axis along which each slice has a range of its own, if there is one.
fn range_axis(node: &Node, x: Val) -> Result<Option<usize>> {
    match node.attr_or("axis", -1)? {
        -1 => Ok(None),
        axis => {
            ensure!(axis >= 0, "axis must be -1 or an axis, not {axis}");
            axis_in(axis, x.rank()?).map(Some)
        }
    }
}

/// The ends of the range in operands 1 and 2, shaped to broadcast against operand 0.
fn given_range<'b>(node: &Node<'b>) -> Result<[Val<'b>; 2]> {
    let [x, low, high] = node.first()?;
    Ok(match range_axis(node, x)? {
        Some(axis) => [per_channel(low, x, axis)?, per_channel(high, x, axis)?],
        None => [scalar(low), scalar(high)],
    })
}

/// The nearest whole number, ties going away from zero.
pub(super) fn round_away(x: Val) -> Val {
    let nearest = x.round();
    (x - nearest).abs().equal(0.5).select(x.less(0).select(x - 0.5, x + 0.5), nearest)
}

fn unknown_mode(mode: &str) -> Error {
    Error::invalid(format!("there is no mode {mode:?}"))
}

fn dequantize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let quantized = node.operand(0)?;
    let levels = Levels::of_type(quantized.element()?)?;
    let [low, high] = given_range(node)?;
    let x = quantized.cast(F32);
    let step = (high - low) / levels.steps();
    let y = match node.attr_or("mode", "MIN_COMBINED")? {
        "MIN_COMBINED" => (x - levels.least) * step + low,
        "MIN_FIRST" => {
            // The range is moved so that zero falls on a level.
            let start = low.equal(high).select(low, round_away(low / step) * step);
            (start - levels.least * step) + x * step
        }
        "SCALED" if levels.least == 0.0 => x * (high / levels.most),
        "SCALED" => x * (low / levels.narrowed(node)?.least).max(high / levels.most),
        other => return Err(unknown_mode(other)),
    };
    Ok(y.cast(result_element(node, "dtype", 0)?))
}

/// The results are the levels, and the range that they stand for.
fn quantize<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let x = node.operand(0)?;
    let element = result_element(node, "T", 0)?;
    let levels = Levels::of_type(element)?;
    let [low, high] = given_range(node)?;
    let is_ordered = reduce_all(!high.less(low), Elementwise::And);
    node.builder().check(is_ordered, "max_range is less than min_range", &[])?;
    // The range takes in zero, and is never empty.
    let least_width =
        low.abs().max(high.abs()).max(1) * node.attr_or("ensure_minimum_range", 0.01)?;
    let mut low = low.min(0);
    let mut high = high.max(low + least_width).max(0);

    let scale = (levels.steps() / (high - low).cast(ElementType::F64)).cast(F32);
    let whole = match node.attr_or("mode", "MIN_COMBINED")? {
        "MIN_COMBINED" if levels.least == 0.0 => (x.clamp(low, high) - low) * scale + 0.5,
        "MIN_COMBINED" => round_away((x.clamp(low, high) - low) * scale + levels.least),
        "MIN_FIRST" => round_away(x * scale) - (round_away(low * scale) - levels.least),
        "SCALED" => {
            let levels = levels.narrowed(node)?;
            let [for_low, for_high] = levels.scales([low, high])?;
            let scale = for_low.min(for_high);
            low = levels.least / scale;
            high = levels.most / scale;
            let scaled = x.clamp(low, high) * scale;
            let is_to_even = node.attr_or("round_mode", "")? == "HALF_TO_EVEN";
            if is_to_even { scaled.round() } else { round_away(scaled) }
        }
        other => return Err(unknown_mode(other)),
    };
    let is_per_slice = range_axis(node, x)?.is_some();
    let [low, high] = [low, high].map(|end| if is_per_slice { end.flatten() } else { end });
    Ok(vec![whole.cast(element), low, high])
}

/// The oldest form has its range in attributes.
fn first_round_trip<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let levels =
        Levels::of_bits(node.attr_or("num_bits", 8)?, node.attr_or("signed_input", true)?)?;
    let range = if node.attr_or("range_given", false)? {
        [x.like(node.attr_or("input_min", 0.0)?), x.like(node.attr_or("input_max", 0.0)?)]
    } else {
        [Elementwise::Min, Elementwise::Max].map(|extreme| reduce_all(x, extreme))
    };
    nearest_level(x, levels, range, false)
}

fn round_trip<'b>(node: &Node<'b>, bits: i64, is_range_given: bool) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let mut levels = Levels::of_bits(bits, node.attr_or("signed_input", true)?)?;
    if levels.least < 0.0 {
        levels = levels.narrowed(node)?;
    }
    let range = if node.attr_or("range_given", is_range_given)? {
        let [low, high] = given_range(node)?;
        let is_ordered = reduce_all(low.less_equal(high), Elementwise::And);
        node.builder().check(is_ordered, "input_max is less than input_min", &[])?;
        [low, high]
    } else {
        let axes = other_axes(x.rank()?, &[range_axis(node, x)?.as_slice()]);
        [Elementwise::Min, Elementwise::Max].map(|extreme| x.reduce(extreme, &axes, true))
    };
    nearest_level(x, levels, range, node.attr_or("round_mode", "")? == "HALF_UP")
}

/// The float that the level nearest to each element stands for. Zero is a level, so only one end of
/// the range can be the last; the other moves out.
fn nearest_level<'b>(
    x: Val<'b>,
    levels: Levels,
    [low, high]: [Val<'b>; 2],
    rounds_up: bool,
) -> Result<Val<'b>> {
    let [for_low, for_high] = levels.scales([low, high])?;
    let keeps_low = for_low.less(for_high);
    let step = keeps_low.select(low / levels.least, high / levels.most);
    let low = keeps_low.select(low, levels.least * step);
    let high = keeps_low.select(levels.most * step, high);
    let scaled = x.min(high).max(low) * for_low.min(for_high);
    Ok(if rounds_up { (scaled + 0.5).floor() } else { scaled.round() } * step)
}
