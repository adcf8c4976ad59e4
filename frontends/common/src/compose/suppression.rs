//! Greedy non-maximum suppression: a loop over the candidates, best first, which holds each
//! against all the boxes that it has kept in one vector pass.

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
    let room = count.min(limit.max(0));

    // The loop carries the rank of the next candidate, and how many boxes have been kept. Then come
    // their ranks and their columns, each with room for as many as may be kept.
    let mut initial = vec![b.index(0), b.index(0), b.index(0).broadcast(&[room])];
    initial.extend(boxes.columns().map(|column| column.like(0).broadcast(&[room])));
    let last = b.while_loop(
        &initial,
        |carried| Ok(carried[0].less(count) & carried[1].less(room)),
        |carried| {
            let [next, kept, ranks] = three(&carried[..3]);
            let columns = &carried[3..];
            let candidate = boxes.take(next);
            let better = Boxes::from_columns(|column| columns[column].slice(0, 0, kept, 1));
            // Integers of the floats' width keep the loop at its full width, as booleans would not.
            let is_overlap = better.overlap_with(&candidate).greater(iou.promoted());
            let overlaps = is_overlap.cast(ElementType::I32).reduce(Elementwise::Max, &[0], false);

            // The candidate is written even if it is suppressed, and the next one then replaces it.
            let append = |list: Val<'b>, item| list.scatter(&[None], &[kept], item, false, None);
            let now_kept = kept + overlaps.less(1).cast(ElementType::I64);
            let mut results = vec![next + 1, now_kept, append(ranks, next)];
            let items = columns.iter().zip(candidate.columns());
            results.extend(items.map(|(&column, item)| append(column, item)));
            Ok(results)
        },
    )?;

    let [_, kept, ranks] = three(&last[..3]);
    Ok(by_score.take(0, ranks.slice(0, 0, kept, 1), false))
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
            let iou = boxes.overlap_with(&boxes.take(best));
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

/// Where the boxes lie along one axis. Each field is a vector over the boxes, or a scalar for one.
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
    fn shared_with(self, chosen: Self) -> Val<'b> {
        (self.most.min(chosen.most) - self.least.max(chosen.least)).max(0)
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

    fn columns(&self) -> [Val<'b>; 5] {
        let Self { vertical, horizontal, areas } = *self;
        [vertical.least, vertical.most, horizontal.least, horizontal.most, areas]
    }

    /// `column` is given each position in [`Self::columns`].
    fn from_columns(column: impl Fn(usize) -> Val<'b>) -> Self {
        Self {
            vertical: Interval { least: column(0), most: column(1) },
            horizontal: Interval { least: column(2), most: column(3) },
            areas: column(4),
        }
    }

    fn take(&self, position: Val<'b>) -> Self {
        Self::from_columns(|column| self.columns()[column].take(0, position, false))
    }

    /// Each box's intersection over union with the chosen one.
    fn overlap_with(&self, chosen: &Self) -> Val<'b> {
        let height = self.vertical.shared_with(chosen.vertical);
        let intersection = height * self.horizontal.shared_with(chosen.horizontal);
        let union = self.areas + chosen.areas - intersection;
        intersection.greater(0).select(intersection / union, 0)
    }
}
