//! Projective transforms of images, which Keras's layers for rotation, zoom and translation write.

use ElementType::{F32, I64};

use super::prelude::*;
use super::quantization::round_away;

pub(super) fn rows() -> Vec<Row> {
    ["ImageProjectiveTransformV2", "ImageProjectiveTransformV3"]
        .map(|name| op(name, transform).returns("dtype"))
        .into()
}

/// Moves coordinates that lie outside an extent into it, as the mode says.
fn fold<'b>(mode: &str, at: Val<'b>, extent: Val<'b>) -> Result<Val<'b>> {
    let length = extent.cast(F32);
    let last = length - 1;
    let whole_periods = |x: Val<'b>, period: Val<'b>| period * (x / period).cast(I64).cast(F32);
    let (before, after) = match mode {
        "CONSTANT" => return Ok(at),
        "NEAREST" => (at, at),
        "WRAP" => {
            let turns = |x: Val<'b>| (x / last).cast(I64).cast(F32);
            (at + length * (turns(-at) + 1), at - length * turns(at))
        }
        "REFLECT" => {
            let period = length * 2;
            let before = at + whole_periods(-at, period);
            let after = at - whole_periods(at, period);
            (
                before.less(-length).select(before + period, -before - 1),
                after.less(length).select(after, period - after - 1),
            )
        }
        other => return Err(Error::invalid(format!("there is no fill_mode {other:?}"))),
    };
    let folded = at.less(0).select(before, at.greater(last).select(after, at));
    Ok(extent.less_equal(1).select(0, folded.min(last).max(0)))
}

/// Each row of operand 1 holds the first eight elements of the matrix that takes a pixel of the
/// output to its place in the input.
fn transform<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [images, matrices, size] = node.first()?;
    let [batch, height, width, channels] = dims_of(images, "the images")?;
    let [count, elements] = dims_of(matrices, "the transforms")?;
    let fits = (count.equal(1) | count.equal(batch)) & elements.equal(8);
    b.check(
        fits,
        "expected one transform of 8 numbers per image, found {} of {}",
        &[count, elements],
    )?;
    let size = size.unpack_counted(2, "output extents")?;
    b.check(size[0].min(size[1]).greater(0), "an output of {} by {} is empty", &size)?;
    let fill = node.optional_operand(3).map_or(b.scalar(F32, 0), scalar).cast(images.element()?);

    let element = |position: i64| matrices.slice(1, position, 1, 1).unsqueeze(&[2, 3]);
    let rows = b.iota(size[0]).cast(F32).along(1, 4);
    let columns = b.iota(size[1]).cast(F32).along(2, 4);
    let linear = |first: i64| element(first) * columns + element(first + 1) * rows;
    let depth = linear(6) + 1;
    let mode = node.attr_or("fill_mode", "CONSTANT")?;
    let x = fold(mode, (linear(0) + element(2)) / depth, width)?;
    let y = fold(mode, (linear(3) + element(5)) / depth, height)?;

    // What lies outside is read from a last row and column that hold the fill.
    let none = (b.index(0), b.index(0));
    let one_more = (b.index(0), b.index(1));
    let framed = images.pad(fill, &[none, one_more, one_more, none]);
    let pixel = |y: Val<'b>, x: Val<'b>| {
        let indices = [(y, height), (x, width)].map(|(at, extent)| {
            (at.greater_equal(0) & at.less(extent.cast(F32))).select(at.cast(I64), extent)
        });
        let shape = [batch, size[0], size[1], channels];
        framed.gather(&[Some(0), None, None, Some(3)], &indices, &shape, false)
    };
    let warped = match node.attr("interpolation")? {
        "NEAREST" => pixel(round_away(y), round_away(x)),
        "BILINEAR" => {
            let blend = |at: Val<'b>, read: &dyn Fn(Val<'b>) -> Val<'b>| {
                let before = at.floor();
                (before + 1 - at) * read(before) + (at - before) * read(before + 1)
            };
            blend(y, &|y| blend(x, &|x| pixel(y, x).cast(F32))).cast(images.element()?)
        }
        other => return Err(Error::invalid(format!("there is no interpolation {other:?}"))),
    };
    Ok(depth.equal(0).select(fill, warped))
}
