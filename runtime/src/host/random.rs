//! The bits behind `core.random`. They are not fit for cryptography.

use std::hash::{BuildHasher, RandomState};

/// One run's source of random bits. Making one costs nothing.
#[derive(Clone, Debug, Default)]
pub struct Random {
    seeded_draws: u64,
}

impl Random {
    /// With a seed, the bits depend only on it and on how many seeded draws came before.
    pub fn draw(&mut self, seed: Option<i64>) -> u64 {
        // Each `RandomState` has keys of its own. The process's number keeps the children of a fork apart.
        let Some(seed) = seed else { return RandomState::new().hash_one(std::process::id()) };
        self.seeded_draws += 1;
        mix(mix(seed as u64).wrapping_add(self.seeded_draws.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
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
    fn only_seeded_draws_repeat_from_run_to_run() {
        let (mut one, mut other) = (Random::default(), Random::default());
        let first = one.draw(Some(7));
        assert_ne!(other.draw(None), Random::default().draw(None));
        assert_eq!(other.draw(Some(7)), first);
        assert_ne!(one.draw(Some(7)), first);
        assert_ne!(Random::default().draw(Some(8)), first);
    }
}
