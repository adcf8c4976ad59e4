//! Greedy non-maximum suppression: a loop with one vector pass over the candidates for each box
//! that it keeps.

use crate::Elementwise;
use crate::builder::{Builder, Result, Val};

impl Builder {
    /// The `i64` positions of at most `limit` boxes, by descending score.
    ///
    /// Each row of `corners` is two opposite corners. A box is dropped if its score is not above
    /// `score_floor`, or if its intersection over union with a box that is kept is above `iou`.
    pub fn suppress_overlaps<'b>(
        &'b self,
        corners: Val<'b>,
        scores: Val<'b>,
        limit: Val<'b>,
        iou: Val<'b>,
        score_floor: Option<Val<'b>>,
    ) -> Result<Val<'b>> {
        self.check_boxes(corners, scores)?;
        let eligible = score_floor
            .map_or(self.iota(scores.dim(0)), |floor| scores.greater(floor).nonzero().flatten());
        let order = eligible.take(0, scores.take(0, eligible, false).argsort(true), false);
        let boxes = Boxes::of(corners.promoted().take(0, order, false));
        let count = order.dim(0);
        let ranks = self.iota(order.dim(0));

        // A box is alive until a better one suppresses it; all that are alive before `next` have
        // been kept.
        let initial = [self.index(0), self.index(0), self.boolean(true).broadcast(&[count])];
        let step = |state: &[Val<'b>]| {
            let next = state[0];
            let kept = state[1];
            let is_later = ranks.greater(state[0]);
            let alive = state[2] & !(is_later & boxes.overlap_with(next).greater(iou.promoted()));
            let following =
                (alive & is_later).select(ranks, count).reduce(Elementwise::Min, &[0], false);
            Ok(vec![following, kept + 1, alive])
        };
        let end = self.while_loop(
            &initial,
            |state| Ok(state[0].less(count) & state[1].less(limit)),
            step,
        )?;
        Ok(order.take(0, (end[2] & ranks.less(end[0])).nonzero().flatten(), false))
    }

    /// Soft suppression: each box that is kept multiplies the other scores by
    /// `exp(-iou^2 / (2 * sigma))`. Gives the `i64` positions of at most `limit` boxes, and the
    /// scores, above `score_floor`, that they had when they were kept.
    pub fn decay_overlaps<'b>(
        &'b self,
        corners: Val<'b>,
        scores: Val<'b>,
        limit: Val<'b>,
        sigma: Val<'b>,
        score_floor: Val<'b>,
    ) -> Result<[Val<'b>; 2]> {
        self.check_boxes(corners, scores)?;
        let boxes = Boxes::of(corners);
        let positions = self.iota(scores.dim(0));
        let alive = |scores: Val<'b>| scores.greater(score_floor).select(scores, f64::NEG_INFINITY);
        let first_scores = alive(scores);
        let goes_on = |state: &[Val<'b>]| {
            Ok(state[1].list_length().less(limit)
                & state[0].reduce(Elementwise::Max, &[0], false).greater(score_floor))
        };
        let step = |state: &[Val<'b>]| {
            // An overlap raises a negative score, but the box still waits for the turn that its
            // first score gave it.
            let best = state[0].min(first_scores).arg_extreme(Elementwise::Max, 0, false);
            let iou = boxes.overlap_with(best);
            let decayed = positions
                .equal(best)
                .select(f64::NEG_INFINITY, state[0] * (-0.5 / sigma * iou * iou).exp());
            Ok(vec![
                alive(decayed),
                state[1].list_push(best),
                state[2].list_push(state[0].take(0, best, false)),
            ])
        };
        let elements = [crate::ElementType::I64, scores.element()?];
        let [kept, kept_scores] = elements.map(|element| self.list(Some(element), 0, Some(&[])));
        let end = self.while_loop(&[first_scores, kept, kept_scores], goes_on, step)?;
        Ok([end[1].list_stack(elements[0], None), end[2].list_stack(elements[1], None)])
    }

    fn check_boxes<'b>(&'b self, corners: Val<'b>, scores: Val<'b>) -> Result<()> {
        self.check(corners.dim(1).equal(4), "a box has 4 coordinates, not {}", &[corners.dim(1)])?;
        let counts = [corners.dim(0), scores.dim(0)];
        self.check(counts[0].equal(counts[1]), "there are {} boxes and {} scores", &counts)
    }
}

/// The least and the greatest coordinates along both axes, each a vector over the boxes.
struct Boxes<'b> {
    sides: [(Val<'b>, Val<'b>); 2],
    areas: Val<'b>,
}

impl<'b> Boxes<'b> {
    fn of(corners: Val<'b>) -> Self {
        let column = |at: i64| corners.slice(1, at, 1, 1).squeeze(&[1]);
        let sides = [0, 1]
            .map(|axis| (column(axis).min(column(axis + 2)), column(axis).max(column(axis + 2))));
        Self { sides, areas: (sides[0].1 - sides[0].0) * (sides[1].1 - sides[1].0) }
    }

    /// Each box's intersection over union with the chosen one.
    fn overlap_with(&self, chosen: Val<'b>) -> Val<'b> {
        let own = |vector: Val<'b>| vector.take(0, chosen, false);
        let [height, width] =
            self.sides.map(|(least, most)| (most.min(own(most)) - least.max(own(least))).max(0));
        let shared = height * width;
        shared.greater(0).select(shared / (self.areas + own(self.areas) - shared), 0)
    }
}
