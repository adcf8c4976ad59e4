//! The bits behind `core.random`, and the counts behind `core.reserve`. The bits are
//! not fit for cryptography.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::process::{lock, without_fork};

/// SplitMix64's step.
const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// What the runs of one loaded model have drawn with a seed. All its compilations share one.
#[derive(Debug, Default)]
pub struct SeededRuns {
    count: AtomicU64,
    /// Locked only within `without_fork`.
    reserved: Mutex<Reserved>,
}

/// How much of each stream has been reserved.
type Reserved = BTreeMap<i64, u64>;

impl SeededRuns {
    /// Counts a run, and tells how many came before it.
    fn next(&self) -> u64 {
        self.count.fetch_add(1, Ordering::Relaxed)
    }
}

/// One run's source of random bits. Making one costs nothing.
#[derive(Clone, Debug, Default)]
pub struct Random {
    /// The run's place among the [`SeededRuns`], once it has drawn with a seed.
    run_number: Option<u64>,
    /// Counted by seed, so that compilations which order two ops differently still give each the
    /// same bits.
    draws: BTreeMap<i64, u64>,
    /// For a run that belongs to no model.
    reserved: Reserved,
}

impl Random {
    /// With a seed, the bits depend only on it, on how many `runs` came before this one, and on how
    /// often this one has drawn with that seed. Without `runs`, this is the first.
    pub fn draw(&mut self, seed: Option<i64>, runs: Option<&SeededRuns>) -> u64 {
        // Each `RandomState` has keys of its own. The process's number keeps the children of a fork
        // apart.
        let Some(seed) = seed else {
            return RandomState::new().hash_one(std::process::id());
        };
        let run_number = *self.run_number.get_or_insert_with(|| runs.map_or(0, SeededRuns::next));
        let draws = self.draws.entry(seed).or_insert(0);
        *draws += 1;
        // The seed and the run choose a stream of SplitMix64, and the count a place in it.
        let stream = mix(seed as u64 ^ mix(run_number));
        mix(stream.wrapping_add(draws.wrapping_mul(GOLDEN_GAMMA)))
    }

    /// Adds to what `runs`, or else this run alone, have reserved of a stream, and gives what that
    /// was before.
    pub fn reserve(&mut self, stream: i64, count: u64, runs: Option<&SeededRuns>) -> u64 {
        let add = |reserved: &mut Reserved| {
            let total = reserved.entry(stream).or_insert(0);
            std::mem::replace(total, total.wrapping_add(count))
        };
        match runs {
            Some(runs) => without_fork(|| add(&mut lock(&runs.reserved))),
            None => add(&mut self.reserved),
        }
    }
}

/// SplitMix64's finaliser.
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeded_draws_advance_within_a_run_and_from_run_to_run() {
        let sequence = |seed| {
            let runs = SeededRuns::default();
            let mut drawn = Vec::new();
            for _ in 0..3 {
                let mut random = Random::default();
                drawn.extend([
                    random.draw(Some(seed), Some(&runs)),
                    random.draw(Some(seed), Some(&runs)),
                ]);
            }
            drawn
        };
        assert_eq!(sequence(7), sequence(7));
        let distinct: std::collections::BTreeSet<_> =
            [0, 1, 7].into_iter().flat_map(sequence).collect();
        assert_eq!(distinct.len(), 18);
    }

    #[test]
    fn other_draws_do_not_disturb_a_seed() {
        let mut random = Random::default();
        assert_ne!(random.draw(None, None), Random::default().draw(None, None));
        random.draw(Some(8), None);
        assert_eq!(random.draw(Some(7), None), Random::default().draw(Some(7), None));
    }
}
