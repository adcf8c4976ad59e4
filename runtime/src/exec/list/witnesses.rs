//! The few items of a list from which the shapes of all can be judged, so that checking a list's
//! type needs no scan.

use arrayvec::ArrayVec;
use tenon_element::shape::MAX_RANK;

/// The first witness, one for each axis, and one for another rank.
pub(super) type Positions = ArrayVec<usize, { MAX_RANK + 2 }>;

/// The positions of one item, of one that differs from it for each axis on which any does, and of
/// one of another rank if there is any.
#[derive(Clone, Default)]
pub(super) struct Witnesses {
    positions: Positions,
    /// A bit for each axis on which the witnesses differ, and [`OTHER_RANK`].
    differences: u64,
}

const OTHER_RANK: u64 = 1 << MAX_RANK;

impl Witnesses {
    pub fn positions(&self) -> &Positions {
        &self.positions
    }

    /// Takes the item at `position` into account. `shape_at` gives the shape of that item or of a
    /// witness.
    pub fn note<'a>(&mut self, position: usize, shape_at: impl Fn(usize) -> &'a [i64]) {
        let Some(&first) = self.positions.first() else {
            self.positions.push(position);
            return;
        };
        let differences = differences(shape_at(first), shape_at(position));
        let differs_in_a_new_way = differences & !self.differences != 0;
        if differs_in_a_new_way {
            self.differences |= differences;
            self.positions.push(position);
        }
    }
}

fn differences(a: &[i64], b: &[i64]) -> u64 {
    if a.len() != b.len() {
        return OTHER_RANK;
    }
    (0..a.len().min(MAX_RANK)).filter(|&axis| a[axis] != b[axis]).map(|axis| 1 << axis).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_item_that_differs_in_a_new_way_becomes_a_witness() {
        let shapes: [&[i64]; 7] = [&[1, 4], &[1, 4], &[2, 4], &[3, 4], &[4], &[3, 5], &[]];
        let mut witnesses = Witnesses::default();
        for position in 0..shapes.len() {
            witnesses.note(position, |at| shapes[at]);
        }
        assert_eq!(witnesses.positions()[..], [0, 2, 4, 5]);
    }
}
