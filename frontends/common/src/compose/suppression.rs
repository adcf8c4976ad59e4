//! Greedy non-maximum suppression: a loop with one vector pass over the candidates for each box
//! that it keeps.

use tenon_ir::build::{Result, Val};
use tenon_ir::{ElementType, Elementwise};

use super::Extremes;

/// The `i64` positions of at most `limit` boxes, by descending score.
///
/// Each row of `corners` is two opposite corners. A box is dropped if its score is not above
/// `score_floor`, or if its intersection over union with a box that is kept is above `iou`.
pub fn suppress_overlaps<'b>(
    corners: Val<'b>,
    scores: Val<'b>,
    limit: Val<'b>,
    iou: Val<'b>,
    score_floor: Option<Val<'b>>,
) -> Result<Val<'b>> {
    let b = corners.builder();
    check_boxes(corners, scores)?;
    let eligible = match score_floor {
        Some(floor) => true_positions(scores.greater(floor)),
        None => b.iota(scores.dim(0)),
    };
    let by_score = eligible.take(0, scores.take(0, eligible, false).argsort(true), false);
    let boxes = Boxes::new(corners.promoted().take(0, by_score, false));
    let count = by_score.dim(0);
    let ranks = b.iota(count);

    // The loop carries the rank of the next box to keep, how many have been kept, and which boxes
    // are alive. A box is alive until a better one suppresses it.
    let initial = [b.index(0), b.index(0), b.boolean(true).broadcast(&[count])];
    let last = b.while_loop(
        &initial,
        |carried| {
            let [next, kept, _] = three(carried);
            Ok(next.less(count) & kept.less(limit))
        },
        |carried| {
            let [next, kept, alive] = three(carried);
            let is_later = ranks.greater(next);
            let is_suppressed = is_later & boxes.overlap_with(next).greater(iou.promoted());
            let alive = alive & !is_suppressed;
            let candidates = (alive & is_later).select(ranks, count);
            let following = candidates.reduce(Elementwise::Min, &[0], false);
            Ok(vec![following, kept + 1, alive])
        },
    )?;

    // The boxes that have been kept are those that are alive before the one where the loop stopped.
    let [next, _, alive] = three(&last);
    Ok(by_score.take(0, true_positions(alive & ranks.less(next)), false))
}

/// Soft suppression: each box that is kept multiplies the other scores by
/// `exp(-iou^2 / (2 * sigma))`. Gives the `i64` positions of at most `limit` boxes, and the scores,
/// above `score_floor`, that they had when they were kept.
pub fn decay_overlaps<'b>(
    corners: Val<'b>,
    scores: Val<'b>,
    limit: Val<'b>,
    sigma: Val<'b>,
    score_floor: Val<'b>,
) -> Result<[Val<'b>; 2]> {
    let b = corners.builder();
    check_boxes(corners, scores)?;
    let boxes = Boxes::new(corners);
    let positions = b.iota(scores.dim(0));
    let first_scores = above_floor(scores, score_floor);
    let score_element = scores.element()?;
    let no_positions = b.list(Some(ElementType::I64), 0, Some(&[]));
    let no_scores = b.list(Some(score_element), 0, Some(&[]));

    let last = b.while_loop(
        &[first_scores, no_positions, no_scores],
        |carried| {
            let [scores, kept, _] = three(carried);
            let has_room = kept.list_length().less(limit);
            let has_candidate = scores.reduce(Elementwise::Max, &[0], false).greater(score_floor);
            Ok(has_room & has_candidate)
        },
        |carried| {
            let [scores, kept, kept_scores] = three(carried);
            // An overlap raises a negative score, but the box still waits for the turn that its
            // first score gave it.
            let best = scores.min(first_scores).arg_extreme(Elementwise::Max, 0, false);
            let iou = boxes.overlap_with(best);
            let is_best = positions.equal(best);
            let decay = (-0.5 / sigma * iou * iou).exp();
            let decayed = is_best.select(f64::NEG_INFINITY, scores * decay);
            Ok(vec![
                above_floor(decayed, score_floor),
                kept.list_push(best),
                kept_scores.list_push(scores.take(0, best, false)),
            ])
        },
    )?;

    let [_, kept, kept_scores] = three(&last);
    Ok([kept.list_stack(ElementType::I64, None), kept_scores.list_stack(score_element, None)])
}

fn check_boxes<'b>(corners: Val<'b>, scores: Val<'b>) -> Result<()> {
    let b = corners.builder();
    let coordinates = corners.dim(1);
    b.check(coordinates.equal(4), "a box has 4 coordinates, not {}", &[coordinates])?;
    let counts = [corners.dim(0), scores.dim(0)];
    b.check(counts[0].equal(counts[1]), "there are {} boxes and {} scores", &counts)
}

/// The values that one of the loops above carries.
fn three<'b>(carried: &[Val<'b>]) -> [Val<'b>; 3] {
    carried.try_into().expect("the loop starts with three values")
}

fn true_positions(mask: Val) -> Val {
    mask.nonzero().flatten()
}

/// The scores, with minus infinity for those that are out of the running.
fn above_floor<'b>(scores: Val<'b>, floor: Val<'b>) -> Val<'b> {
    scores.greater(floor).select(scores, f64::NEG_INFINITY)
}

/// Where the boxes lie along one axis. Each field is a vector over the boxes.
#[derive(Clone, Copy)]
struct Interval<'b> {
    least: Val<'b>,
    most: Val<'b>,
}

impl<'b> Interval<'b> {
    /// The two corners of a box may come in either order.
    fn along(corners: Val<'b>, axis: i64) -> Self {
        let one = corners.slice(1, axis, 1, 1).squeeze(&[1]);
        let other = corners.slice(1, axis + 2, 1, 1).squeeze(&[1]);
        Self { least: one.min(other), most: one.max(other) }
    }

    fn length(self) -> Val<'b> {
        self.most - self.least
    }

    /// The length that each box shares with the chosen one.
    fn shared_with(self, chosen: Val<'b>) -> Val<'b> {
        let end = self.most.min(self.most.take(0, chosen, false));
        let start = self.least.max(self.least.take(0, chosen, false));
        (end - start).max(0)
    }
}

struct Boxes<'b> {
    vertical: Interval<'b>,
    horizontal: Interval<'b>,
    areas: Val<'b>,
}

impl<'b> Boxes<'b> {
    fn new(corners: Val<'b>) -> Self {
        let vertical = Interval::along(corners, 0);
        let horizontal = Interval::along(corners, 1);
        Self { vertical, horizontal, areas: vertical.length() * horizontal.length() }
    }

    /// Each box's intersection over union with the chosen one.
    fn overlap_with(&self, chosen: Val<'b>) -> Val<'b> {
        let intersection = self.vertical.shared_with(chosen) * self.horizontal.shared_with(chosen);
        let intersects = intersection.greater(0);
        let union = self.areas + self.areas.take(0, chosen, false) - intersection;
        intersects.select(intersection / union, 0)
    }
}
