//! A sort that a run's controls can stop.

use std::cmp::Ordering;
use std::hash::{BuildHasher, RandomState};

/// The most items that are sorted or partitioned without a poll.
const CHUNK_LEN: usize = 1 << 16;
/// How many items a pivot is the median of.
const SAMPLES: usize = 31;

/// Sorts items of which no two compare as equal. It needs no memory.
///
/// If there is a `poll`, which may stop it, a long slice is first split as in quicksort, with polls
/// along the way.
pub fn sort_distinct<T: Copy, E>(
    items: &mut [T],
    poll: Option<&dyn Fn() -> Result<(), E>>,
    compare: &impl Fn(&T, &T) -> Ordering,
) -> Result<(), E> {
    let Some(poll) = poll.filter(|_| items.len() > CHUNK_LEN) else {
        items.sort_unstable_by(compare);
        return Ok(());
    };
    let pivot = choose_pivot(items, compare);
    let mut below = 0;
    for start in (0..items.len()).step_by(CHUNK_LEN) {
        poll()?;
        // Lomuto's partition, without a branch to mispredict: every item is swapped, and only the
        // smaller ones count.
        for position in start..items.len().min(start + CHUNK_LEN) {
            let is_below = compare(&items[position], &pivot).is_lt();
            items.swap(below, position);
            below += usize::from(is_below);
        }
    }
    let (low, high) = items.split_at_mut(below);
    sort_distinct(low, Some(poll), compare)?;
    poll()?;
    sort_distinct(high, Some(poll), compare)
}

/// The samples are random so that no input can make every split lopsided. The sorted order does not
/// depend on them.
fn choose_pivot<T: Copy>(items: &[T], compare: &impl Fn(&T, &T) -> Ordering) -> T {
    let random = RandomState::new();
    let stride = items.len() / SAMPLES;
    let mut samples: [T; SAMPLES] = std::array::from_fn(|index| {
        items[index * stride + random.hash_one(index) as usize % stride]
    });
    *samples.select_nth_unstable_by(SAMPLES / 2, compare).1
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::host::{CancelHandle, Controls, RunError};

    #[test]
    fn a_long_sort_is_right_and_stops_soon_after_it_is_cancelled() {
        let count = 4 * CHUNK_LEN;
        let shuffled = Vec::from_iter((0..count).map(|index| index * 12_345 % count));
        let handle = CancelHandle::new();
        let controls = Controls::new().cancel_handle(handle.clone());

        let mut items = shuffled.clone();
        assert_eq!(sort_distinct(&mut items, Some(&|| controls.poll()), &usize::cmp), Ok(()));
        assert!(items.into_iter().eq(0..count));

        let comparisons = Cell::new(0);
        let cancelling = |a: &usize, b: &usize| {
            comparisons.update(|count| count + 1);
            if comparisons.get() == CHUNK_LEN / 2 {
                handle.cancel();
            }
            a.cmp(b)
        };
        assert_eq!(
            sort_distinct(&mut shuffled.clone(), Some(&|| controls.poll()), &cancelling),
            Err(RunError::Cancelled)
        );
        assert!(comparisons.get() < 2 * CHUNK_LEN);
    }
}
