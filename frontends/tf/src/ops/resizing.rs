//! Resizing and cropping images, whose axes are batch, height, width and channels. Coordinates are
//! computed in `f32`, step for step as TensorFlow does, since their rounding decides which pixel is
//! read.

use std::f64::consts::PI;

use ElementType::{F32, I64};

use tenon_frontend_common::compose::{Filter, Kernel, Resample};

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("ResizeNearestNeighbor", |node| resize(node, nearest)),
        op("ResizeBilinear", |node| bilinear(node, ALIGN_CORNERS)).returns("f32"),
        op("ResizeBicubic", |node| resize(node, cubic)).returns("f32"),
        op("ResizeArea", |node| resize(node, area)).returns("f32").lacks(&["half_pixel_centers"]),
        op("ScaleAndTranslate", scale_and_translate).returns("f32"),
        op("CropAndResize", crop_and_resize).returns("f32"),
    ]
}

/// The attribute that puts the corners of two grids on each other, in all but one op.
pub(super) const ALIGN_CORNERS: &str = "align_corners";

/// How one axis is resized.
pub(super) struct Grid<'b> {
    axis: usize,
    /// The output positions, as floats.
    positions: Val<'b>,
    /// The distance in the input from one output to the next.
    scale: Val<'b>,
    aligns_corners: bool,
    has_half_pixels: bool,
}

impl<'b> Grid<'b> {
    pub fn coordinates(&self) -> Val<'b> {
        if self.has_half_pixels {
            (self.positions + 0.5) * self.scale - 0.5
        } else {
            self.positions * self.scale
        }
    }
}

/// The two extents of the output.
fn output_size<'b>(x: Val<'b>, size: Val<'b>) -> Result<[Val<'b>; 2]> {
    let [_, height, width, _] = dims_of(x, "the input")?;
    let size = indices_of(size)?;
    let least = height.min(width).min(size[0]).min(size[1]);
    let message = "cannot resize {} by {} to {} by {}: every extent must be positive";
    x.builder().check(least.greater(0), message, &[height, width, size[0], size[1]]).map(|()| size)
}

/// The grids of the height and the width.
fn grids<'b>(node: &Node<'b>, corners_attr: &str) -> Result<[Grid<'b>; 2]> {
    let [x, size] = node.first()?;
    let sizes = output_size(x, size)?;
    grids_between(node, corners_attr, [x.dim(1), x.dim(2)], sizes)
}

/// Those from an image of the first height and width to one of the second.
pub(super) fn grids_between<'b>(
    node: &Node<'b>,
    corners_attr: &str,
    extents: [Val<'b>; 2],
    sizes: [Val<'b>; 2],
) -> Result<[Grid<'b>; 2]> {
    let aligns_corners = node.attr_or(corners_attr, false)?;
    let has_half_pixels = node.attr_or("half_pixel_centers", false)?;
    ensure!(
        !(aligns_corners && has_half_pixels),
        "align_corners and half_pixel_centers exclude each other"
    );
    Ok([1, 2].map(|axis| {
        let size = sizes[axis - 1];
        let ends = (size.greater(1) & aligns_corners).select(1, 0);
        let scale = (extents[axis - 1] - ends).cast(F32) / (size - ends).cast(F32);
        let positions = node.builder().iota(size).cast(F32);
        Grid { axis, positions, scale, aligns_corners, has_half_pixels }
    }))
}

fn resize<'b>(node: &Node<'b>, along_axis: fn(Val<'b>, &Grid<'b>) -> Val<'b>) -> Result<Val<'b>> {
    Ok(grids(node, ALIGN_CORNERS)?.iter().fold(node.operand(0)?, along_axis))
}

/// The nearest whole number to a non-negative one, ties going up.
fn rounded_up(x: Val) -> Val {
    (x - x.floor()).less(0.5).select(x.floor(), x.floor() + 1)
}

fn nearest<'b>(x: Val<'b>, grid: &Grid<'b>) -> Val<'b> {
    x.take(grid.axis, nearest_pixels(grid, x.dim(grid.axis)), false)
}

/// For each output, the nearest position in an input of this extent.
pub(super) fn nearest_pixels<'b>(grid: &Grid<'b>, extent: Val<'b>) -> Val<'b> {
    let at = if grid.has_half_pixels { grid.positions + 0.5 } else { grid.positions } * grid.scale;
    let whole = if grid.aligns_corners { rounded_up(at) } else { at.floor() };
    whole.cast(I64).min(extent - 1)
}

/// Blends along one axis and then along the other. A coordinate that is whole reads only its own
/// pixel, so a NaN beside it does not spread.
pub(super) fn bilinear<'b>(node: &Node<'b>, corners_attr: &str) -> Result<Val<'b>> {
    let x = node.operand(0)?.cast(F32);
    let [rows, columns] = grids(node, corners_attr)?;
    let height = rows.positions.dim(0);
    // TensorFlow then copies the image, where blending an infinity with itself would give NaN.
    let keeps_size = height.equal(x.dim(1)) & columns.positions.dim(0).equal(x.dim(2));
    let blend = |x: Val<'b>, grid: &Grid<'b>| {
        let at = grid.coordinates();
        let pixel = |whole: Val<'b>| {
            x.take(grid.axis, whole.cast(I64).clamp(0, x.dim(grid.axis) - 1), false)
        };
        let before = pixel(at.floor());
        keeps_size.select(
            before,
            before + (pixel(at.ceil()) - before) * (at - at.floor()).along(grid.axis, 4),
        )
    };
    // Blending columns is the slower step, so it is done where the image has fewer rows. The order
    // moves only rounding.
    let rows_first = || Ok(vec![blend(blend(x, &rows), &columns)]);
    let columns_first = || Ok(vec![blend(blend(x, &columns), &rows)]);
    Ok(node.builder().if_else(height.less(x.dim(1)), rows_first, columns_first)?[0])
}

fn cubic<'b>(x: Val<'b>, grid: &Grid<'b>) -> Val<'b> {
    let filter = Filter::Cubic(if grid.has_half_pixels { -0.5 } else { -0.75 });
    // TensorFlow looks its weights up in a table of 1024 steps per pixel.
    let at = (grid.coordinates() * 1024).round() / 1024;
    x.cast(F32).resample(
        grid.axis,
        at,
        &Kernel { filter, scale: None, excludes_outside: grid.has_half_pixels },
    )
}

/// The mean over the stretch of the input that each output covers.
fn area<'b>(x: Val<'b>, grid: &Grid<'b>) -> Val<'b> {
    let start = grid.positions * grid.scale;
    let end = (grid.positions + 1) * grid.scale;
    let cells =
        start.floor() + x.builder().iota(grid.scale.ceil().cast(I64) + 1).cast(F32).unsqueeze(&[1]);
    let weights = over_samples(((cells + 1).min(end) - cells.max(start)) / grid.scale, grid.axis);
    // A cell outside the stretch is left out, since a weight of zero would let its NaN in.
    weights.greater(0).select(samples(x, grid.axis, cells) * weights, 0).sum(&[grid.axis], false)
}

/// `positions` has a row per tap and a column per output, and those two axes replace `axis`. A
/// position outside reads the nearest pixel.
fn samples<'b>(x: Val<'b>, axis: usize, positions: Val<'b>) -> Val<'b> {
    x.cast(F32).take(axis, positions.cast(I64).clamp(0, x.dim(axis) - 1), false)
}

/// A table of taps and outputs, shaped to broadcast against [`samples`].
fn over_samples(table: Val, axis: usize) -> Val {
    table.unsqueeze(&Vec::from_iter(2..5 - axis))
}

/// The weight of a pixel, by its distance.
type Weight = fn(Val) -> Val;

/// A filter's radius, and its weight within that.
fn named_filter(name: &str) -> Result<(f64, Weight)> {
    fn lanczos(d: Val, radius: f64) -> Val {
        d.less_equal(1e-3)
            .select(1, radius * (d * PI).sin() * (d * PI / radius).sin() / (d * d * (PI * PI)))
    }
    fn mitchell(d: Val) -> Val {
        let far = ((d * (-7.0 / 18.0) + 2) * d - 10.0 / 3.0) * d + 16.0 / 9.0;
        d.less(1).select((d * (7.0 / 6.0) - 2) * d * d + 8.0 / 9.0, far)
    }
    Ok(match &*name.to_lowercase() {
        "lanczos1" => (1.0, |d| lanczos(d, 1.0)),
        "lanczos3" => (3.0, |d| lanczos(d, 3.0)),
        "lanczos5" => (5.0, |d| lanczos(d, 5.0)),
        "gaussian" => (1.5, |d| (d * d * -2).exp()),
        "box" => (1.0, |d| d.less(0.5).select(1, d.equal(0.5).select(d, 0))),
        "triangle" => (1.0, |d| Filter::Linear.weight(d)),
        "keyscubic" => (2.0, |d| Filter::Cubic(-0.5).weight(d)),
        "mitchellcubic" => (2.0, mitchell),
        _ => return Err(Error::invalid(format!("there is no kernel {name:?}"))),
    })
}

fn scale_and_translate<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [mut x, size, scales, shifts] = node.first()?;
    let (radius, filter) = named_filter(node.attr_or("kernel_type", "lanczos3")?)?;
    for (axis, size) in (1..).zip(output_size(x, size)?) {
        let [scale, shift] =
            [scales, shifts].map(|pair| pair.take(0, b.index(axis as i64 - 1), false));
        b.check(scale.greater(0), "the scale must be positive, not {}", &[scale])?;
        let step = 1.0 / scale;
        let extent = x.dim(axis).cast(F32);
        let width = if node.attr_or("antialias", true)? { step.max(1) } else { step.like(1) };
        let centres = (b.iota(size).cast(F32) + 0.5) * step - step * shift;
        let taps = b
            .iota(((width * radius).ceil() * 2 + 1).min(extent).cast(I64))
            .cast(F32)
            .unsqueeze(&[1]);
        let pixels = (centres - width * radius - 0.5).ceil().max(0) + taps;
        let distances = ((pixels + 0.5 - centres) * (1.0 / width)).abs();
        let counts = distances.less(radius)
            & pixels.less(extent)
            & centres.greater_equal(0)
            & centres.less_equal(extent);
        let weights = counts.select(filter(distances), 0);
        let total = weights.sum(&[0], true);
        let weights = total.equal(0).select(0, weights / total);
        x = (samples(x, axis, pixels) * over_samples(weights, axis)).sum(&[axis], false);
    }
    Ok(x)
}

fn crop_and_resize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, boxes, images, size] = node.first()?;
    let size = output_size(x, size)?;
    let [count] = dims_of(images, "the box indices")?;
    check_shapes(&boxes.dims()?, &[count, b.index(4)], "the boxes and four corners per index")?;
    b.check(
        reduce_all(boxes.abs().less(f64::INFINITY), Elementwise::And),
        "a corner of a box is not finite",
        &[],
    )?;
    let [(rows, rows_inside), (columns, columns_inside)] = [0, 1].map(|side| {
        let [from, to] =
            [side, side + 2].map(|corner| boxes.slice(1, corner, 1, 1).unsqueeze(&[2, 3]));
        let last = (x.dim(side + 1) - 1).cast(F32);
        let steps = (size[side] - 1).cast(F32);
        let spread = from * last
            + b.iota(size[side]).cast(F32).along(side + 1, 4) * ((to - from) * last / steps);
        let at = steps.greater(0).select(spread, 0.5 * (from + to) * last);
        let is_inside = at.greater_equal(0) & at.less_equal(last);
        (is_inside.select(at, 0), is_inside)
    });
    let pixel = |row: Val<'b>, column: Val<'b>| {
        let at = [images.along(0, 4), row.cast(I64), column.cast(I64)];
        x.gather(&[None, None, None, Some(3)], &at, &[count, size[0], size[1], x.dim(3)], false)
            .cast(F32)
    };
    let blend = |at: Val<'b>, read: &dyn Fn(Val<'b>) -> Val<'b>| {
        let before = read(at.floor());
        before + (read(at.ceil()) - before) * (at - at.floor())
    };
    let sampled = match node.attr_or("method", "bilinear")? {
        "bilinear" => blend(rows, &|row| blend(columns, &|column| pixel(row, column))),
        "nearest" => pixel(rounded_up(rows), rounded_up(columns)),
        other => return Err(Error::invalid(format!("there is no method {other:?}"))),
    };
    Ok((rows_inside & columns_inside).select(sampled, node.attr_or("extrapolation_value", 0.0)?))
}
