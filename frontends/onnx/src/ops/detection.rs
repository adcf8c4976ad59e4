//! Operators on boxes. Each loops over them, since the work for one depends on its data.

use tenon_frontend_common::compose::{self, Border, Filter};
use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::ElementType::I64;
use tenon_ir::Elementwise::Max;
use tenon_ir::build::{Result, Val};
use tenon_ir::limits::MAX_EXTENT;
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Type, ensure};

use super::control::{scan_steps, step_of};
use super::op;
use super::operands::Settings;
use super::sampling::{Tap, corners, total};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("MaxRoiPool", 1, max_roi_pool).in_compute_type(),
        op("NonMaxSuppression", 10, non_max_suppression).in_compute_type(),
        op("RoiAlign", 10, |node| roi_align(node, false)).in_compute_type(),
        op("RoiAlign", 16, |node| {
            roi_align(
                node,
                node.choice(
                    "coordinate_transformation_mode",
                    &[("half_pixel", true), ("output_half_pixel", false)],
                )?,
            )
        })
        .in_compute_type(),
    ]
}

fn non_max_suppression<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [boxes, scores] = node.first()?;
    let [batch, classes, count] = dims_of(scores, "the scores")?;
    let mut corners = shaped(boxes, &[batch, count, b.index(4)], "the boxes")?;
    if node.attr_or("center_point_box", false)? {
        // A box of negative size overlaps no other.
        let centres = corners.slice(2, 0, 2, 1);
        let reach = corners.slice(2, 2, 2, 1).max(0) / 2;
        corners = b.concat(&[centres - reach, centres + reach], 2);
    }
    let limit = setting(node, 2).unwrap_or(b.index(0));
    let iou = setting(node, 3).unwrap_or(corners.like(0));
    b.check(
        iou.greater_equal(0) & iou.less_equal(1),
        "the IoU threshold must be in [0, 1], but is {}",
        &[iou],
    )?;
    let score_floor = setting(node, 4);

    // Each class of each image gives a matrix, with a row for each box that it keeps.
    let selected = b.for_loop(batch * classes, &[b.list(Some(I64), 0, None)], |at, lists| {
        let image = at / classes;
        let class = at % classes;
        let scores = scores.take(0, image, false).take(0, class, false);
        let corners = corners.take(0, image, false);
        let kept = compose::suppress_overlaps(corners, scores, limit, iou, score_floor)?;
        let rows = b.stack(&[kept.full_like(image), kept.full_like(class), kept], 1);
        Ok(vec![lists[0].list_push(rows)])
    })?;
    Ok(selected[0].list_concat(I64, 0, Some(&b.indices(&[0, 3]))))
}

/// The one element of an optional operand. An empty one counts as left out.
fn setting<'b>(node: &Node<'b>, position: usize) -> Option<Val<'b>> {
    let operand = node.optional_operand(position)?;
    if operand.count().as_int() == Some(0) { None } else { Some(operand.reshape(&[])) }
}

/// Stacks what `pool` gives for each row of `regions`.
fn per_region<'b>(
    regions: Val<'b>,
    pool: impl Fn(Val<'b>, &[Val<'b>]) -> Result<Val<'b>>,
) -> Result<Val<'b>> {
    let step = |at, _: &[Val<'b>]| Ok(vec![pool(at, &step_of(regions, 0, at).unpack()?)?]);
    Ok(scan_steps(regions.dim(0), false, &[], &[Type::Any], step)?.1[0])
}

fn roi_align<'b>(node: &Node<'b>, is_half_pixel: bool) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, regions, images] = node.first()?;
    let [_, channels, height, width] = dims_of(x, "X")?;
    let [count] = dims_of(images, "batch_indices")?;
    let element = x.element()?;
    let bins = [node.positive("output_height", Some(1))?, node.positive("output_width", Some(1))?];
    let ratio = node.attr_or("sampling_ratio", 0i64)?;
    let takes_max = node.choice("mode", &[("avg", false), ("max", true)])?;
    let regions =
        shaped(regions, &[count, b.index(4)], "rois")? * node.attr_or("spatial_scale", 1.0)?;

    per_region(if is_half_pixel { regions - 0.5 } else { regions }, |at, region| {
        // The axes are the channels, the bins down and across, and the samples of a bin down and
        // across.
        let mut space = vec![channels, bins[0], bins[1]];
        let mut taps = Vec::new();
        let mut is_inside = b.boolean(true);
        for (axis, extent) in [height, width].into_iter().enumerate() {
            let start = region[1 - axis];
            let length = region[3 - axis] - region[1 - axis];
            let bin = if is_half_pixel { length } else { length.max(1) } / bins[axis].cast(element);
            let samples = if ratio > 0 { b.index(ratio) } else { bin.ceil().cast(I64).max(0) };
            let offsets = (b.iota(samples).cast(element) + 0.5) * bin / samples.cast(element);
            let coordinates = (start + b.iota(bins[axis]).cast(element) * bin).along(1 + axis, 5)
                + offsets.along(3 + axis, 5);
            is_inside = is_inside
                & coordinates.greater_equal(-1)
                & coordinates.less_equal(extent.cast(element));
            let clamped = coordinates.clamp(0, (extent - 1).cast(element));
            taps.push(Tap::around(clamped, extent, Some(Filter::Linear), Some(Border::Edge)));
            space.push(samples);
        }
        let corners = corners(x.take(0, step_of(images, 0, at), false), &taps, &space)?;
        let samples = space[3] * space[4];
        if takes_max {
            let most = corners.iter().fold(corners[0], |most, &corner| most.max(corner));
            return Ok(samples
                .equal(0)
                .select(0, is_inside.select(most, 0).reduce(Max, &[3, 4], false)));
        }
        Ok(is_inside.select(total(&corners), 0).sum(&[3, 4], false) / samples.max(1).cast(element))
    })
}

fn max_roi_pool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, regions] = node.first()?;
    let bins = b.indices(&node.attr::<Vec<i64>>("pooled_shape")?);
    let scale = node.attr_or("spatial_scale", 1.0)?;
    ensure!(bins.len() == 2 && x.rank()? == 4, "only images with two spatial axes can be pooled");
    let element = x.element()?;
    // Clamped, so that the distance between two corners cannot wrap.
    let nearest = |at: Val<'b>| {
        (at + at.less(0).select(at.like(-0.5), 0.5)).cast(I64).clamp(-MAX_EXTENT, MAX_EXTENT)
    };

    per_region(shaped(regions, &[regions.dim(0), b.index(5)], "rois")?, |_, region| {
        let mut y = x.take(0, region[0].cast(I64), false);
        let mut is_empty = b.boolean(false);
        for axis in 1..3 {
            let start = nearest(region[3 - axis] * scale);
            let end = nearest(region[5 - axis] * scale);
            let bin = (end - start + 1).max(1).cast(element) / bins[axis - 1].cast(element);
            let numbers = b.iota(bins[axis - 1]).cast(element);
            let bound = |offsets: Val<'b>| (offsets.cast(I64) + start).clamp(0, y.dim(axis));
            let from = bound((numbers * bin).floor());
            let to = bound(((numbers + 1) * bin).ceil());
            let positions = b.iota(y.dim(axis)).along(axis + 1, 4);
            let is_inside =
                positions.greater_equal(from.along(axis, 4)) & positions.less(to.along(axis, 4));
            y = is_inside.select(y.unsqueeze(&[axis]), f64::NEG_INFINITY).reduce(
                Max,
                &[axis + 1],
                false,
            );
            is_empty = is_empty | to.less_equal(from).along(axis, 3);
        }
        Ok(is_empty.select(0, y))
    })
}
