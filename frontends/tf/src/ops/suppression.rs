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
    let _ = dims_of::<2>(boxes, "the boxes")?;
    let _ = dims_of::<1>(scores, "the scores")?;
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
    limit
        .builder()
        .check(limit.greater_equal(0), "max_output_size is negative: {}", &[limit])
        .map(|()| limit)
}

fn checked_iou(iou: Val) -> Result<Val> {
    let is_valid = iou.greater_equal(0) & iou.less_equal(1);
    iou.builder().check(is_valid, "iou_threshold must be from 0 to 1, not {}", &[iou]).map(|()| iou)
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

    // A detection is a row of its corners, its class and its score. An empty row has no score above
    // the floor.
    let detect = |image: Val<'b>, class: Val<'b>| {
        let boxes = boxes.take(0, image, false).take(1, class.min(variants - 1), false);
        let scores = scores.take(0, image, false).take(1, class, false);
        let kept = compose::suppress_overlaps(boxes, scores, per_class, iou, Some(scalar(floor)))?;
        let scores = scores.take(0, kept, false).unsqueeze(&[1]);
        let rows =
            b.concat(&[boxes.take(0, kept, false), scores.full_like(class.cast(F32)), scores], 1);
        Ok(padded_to(rows, per_class.min(count), f64::NEG_INFINITY))
    };
    let empty = b.list(Some(F32), 0, Some(&[per_class.min(count), corners + 2]));
    let all = b.for_loop(batch * classes, &[empty], |at, all| {
        Ok(vec![all[0].list_push(detect(at / classes, at % classes)?)])
    })?;
    let all =
        all[0].list_stack(F32, None).reshape(&[batch, classes * per_class.min(count), corners + 2]);
    let none = (b.index(0), b.index(0));
    let all = all.pad(f64::NEG_INFINITY, &[none, (none.0, (total - all.dim(1)).max(0)), none]);

    let (best_scores, order) = all.slice(2, 5, 1, 1).top_k(1, total, true);
    let is_valid = best_scores.greater(f64::NEG_INFINITY);
    let best =
        is_valid.select(all.take_along(1, order.broadcast(&[batch, total, corners + 2]), false), 0);
    let boxes = best.slice(2, 0, 4, 1);
    let column = |at: i64| best.slice(2, at, 1, 1).squeeze(&[2]);
    let boxes = if node.attr_or("clip_boxes", true)? { boxes.clamp(0, 1) } else { boxes };
    Ok(vec![boxes, column(5), column(4), is_valid.cast(I32).sum(&[1, 2], false)])
}
