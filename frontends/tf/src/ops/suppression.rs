//! Non-maximum suppression of boxes.

use ElementType::{F32, I32};

use tenon_frontend_common::compose::{self, Sorting};

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let combined = "nmsed_boxes:f32 nmsed_scores:f32 nmsed_classes:f32 valid_detections:i32";
    vec![
        op("NonMaxSuppression", |node| Ok(kept_boxes(node)?.cast(I32))).returns("i32"),
        op("NonMaxSuppressionV2", |node| Ok(kept_boxes(node)?.cast(I32))).returns("i32"),
        op("NonMaxSuppressionV3", |node| Ok(kept_boxes(node)?.cast(I32))).returns("i32"),
        multi("NonMaxSuppressionV4", "selected_indices:i32 valid_outputs:i32", counted),
        multi(
            "NonMaxSuppressionV5",
            "selected_indices:i32 selected_scores:T=f32 valid_outputs:i32",
            scored,
        ),
        multi("CombinedNonMaxSuppression", combined, per_class),
    ]
}

/// Later versions take as operands what earlier ones fix.
fn kept_boxes<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [boxes, scores, limit] = node.first()?;
    dims_of::<2>(boxes, "the boxes")?;
    dims_of::<1>(scores, "the scores")?;
    let iou = node
        .optional_operand(3)
        .map_or(b.scalar(F32, node.attr_or("iou_threshold", 0.5)?), scalar)
        .cast(F32);
    let floor = node.optional_operand(4).map_or(b.scalar(F32, f32::MIN), scalar).cast(F32);
    compose::suppress_overlaps(
        boxes.cast(F32),
        scores.cast(F32),
        checked_limit(limit)?,
        checked_iou(iou)?,
        Some(floor),
    )
}

fn checked_limit(limit: Val) -> Result<Val> {
    let limit = index(limit);
    limit.builder().check(limit.greater_equal(0), "max_output_size is negative: {}", &[limit])?;
    Ok(limit)
}

fn checked_iou(iou: Val) -> Result<Val> {
    let is_valid = iou.greater_equal(0) & iou.less_equal(1);
    iou.builder().check(is_valid, "iou_threshold must be from 0 to 1, not {}", &[iou])?;
    Ok(iou)
}

/// `length` rows: those of `x`, and then `fill`.
fn padded_to<'b>(x: Val<'b>, length: Val<'b>, fill: f64) -> Val<'b> {
    x.then(|b| {
        let mut amounts = vec![(b.index(0), b.index(0)); x.rank()?];
        amounts[0].1 = length - x.dim(0);
        Ok(x.pad(fill, &amounts))
    })
}

/// The vectors, padded if the node asks for that, and then their true length.
fn with_count<'b>(node: &Node<'b>, vectors: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
    let count = vectors[0].dim(0);
    let length = if node.attr_or("pad_to_max_output_size", false)? {
        index(node.operand(2)?)
    } else {
        count
    };
    Ok(vectors.iter().map(|&x| padded_to(x, length, 0.0)).chain([count.cast(I32)]).collect())
}

fn counted<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    with_count(node, &[kept_boxes(node)?.cast(I32)])
}

/// With a positive `sigma`, an overlap lowers a box's score rather than dropping it.
fn scored<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [boxes, scores, limit, iou, floor, sigma] = node.first()?;
    checked_iou(scalar(iou).cast(F32))?;
    let limit = checked_limit(limit)?;
    let [floor, sigma] = [floor, sigma].map(|x| scalar(x).cast(F32));
    b.check(sigma.greater_equal(0), "soft_nms_sigma is negative: {}", &[sigma])?;
    let hard = || kept_boxes(node).map(|kept| vec![kept, scores.take(0, kept, false).cast(F32)]);
    let soft = || {
        compose::decay_overlaps(boxes.cast(F32), scores.cast(F32), limit, sigma, floor)
            .map(Vec::from)
    };
    let found = b.if_else(sigma.equal(0), hard, soft)?;
    with_count(node, &[found[0].cast(I32), found[1].cast(scores.element()?)])
}

/// A detection is a row of a box's four corners, and then these.
const CLASS_COLUMN: i64 = 4;
const SCORE_COLUMN: i64 = 5;

/// Suppresses within each class of each image, and keeps the image's best.
fn per_class<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [boxes, scores, per_class, total, iou, floor] = node.first()?;
    let [batch, count, classes] = dims_of(scores, "the scores")?;
    let [_, _, variants, corners] = dims_of(boxes, "the boxes")?;
    check_shapes(
        &boxes.dims()?[..2],
        &[batch, count],
        "the leading axes of the boxes and the scores",
    )?;
    b.check(
        variants.equal(1) | variants.equal(classes),
        "there are {} boxes for {} classes",
        &[variants, classes],
    )?;
    let per_class = index(per_class);
    let mut total = index(total);
    let iou = checked_iou(scalar(iou))?;
    if node.attr_or("pad_per_class", false)? {
        total = total.min(per_class * classes);
    }

    // Each class of each image gives as many detections. An empty one has the least score of all.
    let rows_per_class = per_class.min(count);
    let width = corners + 2;
    let empty = b.list(Some(F32), 0, Some(&[rows_per_class, width]));
    let lists = b.for_loop(batch * classes, &[empty], |at, lists| {
        let image = at / classes;
        let class = at % classes;
        // All classes may share one box.
        let boxes = boxes.take(0, image, false).take(1, class.min(variants - 1), false);
        let scores = scores.take(0, image, false).take(1, class, false);
        let kept = compose::suppress_overlaps(boxes, scores, per_class, iou, Some(scalar(floor)))?;
        let scores = scores.take(0, kept, false).unsqueeze(&[1]);
        let columns = [boxes.take(0, kept, false), scores.full_like(class.cast(F32)), scores];
        let rows = padded_to(b.concat(&columns, 1), rows_per_class, f64::NEG_INFINITY);
        Ok(vec![lists[0].list_push(rows)])
    })?;
    let all = lists[0].list_stack(F32, None).reshape(&[batch, classes * rows_per_class, width]);
    let no_padding = (b.index(0), b.index(0));
    let lacking = (total - all.dim(1)).max(0);
    let all = all.pad(f64::NEG_INFINITY, &[no_padding, (b.index(0), lacking), no_padding]);

    let (best_scores, order) = all.slice(2, SCORE_COLUMN, 1, 1).top_k(1, total, true);
    let is_valid = best_scores.greater(f64::NEG_INFINITY);
    let best = all.take_along(1, order.broadcast(&[batch, total, width]), false);
    let best = is_valid.select(best, 0);
    let mut boxes = best.slice(2, 0, CLASS_COLUMN, 1);
    if node.attr_or("clip_boxes", true)? {
        boxes = boxes.clamp(0, 1);
    }
    let [scores, classes] =
        [SCORE_COLUMN, CLASS_COLUMN].map(|column| best.slice(2, column, 1, 1).squeeze(&[2]));
    Ok(vec![boxes, scores, classes, is_valid.cast(I32).sum(&[1, 2], false)])
}
