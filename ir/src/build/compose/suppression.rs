//! Greedy non-maximum suppression: a loop with one vector pass over the candidates for each box that it keeps.

use crate::Elementwise;
use crate::build::{Builder, Result, Val};

impl Builder {
    /// The `i64` positions of at most `limit` boxes, by descending score.
    ///
    /// Each row of `corners` is two opposite corners. A box is dropped if its score is not above `score_floor`, or if
    /// its intersection over union with a box that is kept is above `iou`.
    pub fn suppress_overlaps<'b>(
        &'b self,
        corners: Val<'b>,
        scores: Val<'b>,
        limit: Val<'b>,
        iou: Val<'b>,
        score_floor: Option<Val<'b>>,
    ) -> Result<Val<'b>> {
        self.check(corners.dim(1).equal(4), "a box has 4 coordinates, not {}", &[corners.dim(1)])?;
        let counts = [corners.dim(0), scores.dim(0)];
        self.check(counts[0].equal(counts[1]), "there are {} boxes and {} scores", &counts)?;
        let eligible = score_floor.map_or(self.iota(counts[0]), |floor| scores.greater(floor).nonzero().flatten());
        let order = eligible.take(0, scores.take(0, eligible, false).argsort(true), false);
        let boxes = Boxes::of(corners.promoted().take(0, order, false));
        let (count, ranks) = (order.dim(0), self.iota(order.dim(0)));

        // A box is alive until a better one suppresses it; all that are alive before `next` have been kept.
        let initial = [self.index(0), self.index(0), self.boolean(true).broadcast(&[count])];
        let step = |state: &[Val<'b>]| {
            let (next, kept, is_later) = (state[0], state[1], ranks.greater(state[0]));
            let alive = state[2] & !(is_later & boxes.overlap_with(next, iou.promoted()));
            let following = (alive & is_later).select(ranks, count).reduce(Elementwise::Min, &[0], false);
            Ok(vec![following, kept + 1, alive])
        };
        let end = self.while_loop(&initial, |state| Ok(state[0].less(count) & state[1].less(limit)), step)?;
        Ok(order.take(0, (end[2] & ranks.less(end[0])).nonzero().flatten(), false))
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
        let sides = [0, 1].map(|axis| (column(axis).min(column(axis + 2)), column(axis).max(column(axis + 2))));
        Self { sides, areas: (sides[0].1 - sides[0].0) * (sides[1].1 - sides[1].0) }
    }

    fn overlap_with(&self, chosen: Val<'b>, iou: Val<'b>) -> Val<'b> {
        let own = |vector: Val<'b>| vector.take(0, chosen, false);
        let [height, width] = self.sides.map(|(least, most)| (most.min(own(most)) - least.max(own(least))).max(0));
        let shared = height * width;
        shared.greater(0) & (shared / (self.areas + own(self.areas) - shared)).greater(iou)
    }
}
