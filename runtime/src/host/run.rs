//! What all the code of one run shares.

use std::borrow::Cow;

use super::cache::Transaction;
use super::controls::Controls;
use super::random::{Random, SeededRuns};

/// The state of one run, which passes into each `core.dispatch` and out again.
#[derive(Debug)]
pub struct Run<'a> {
    pub controls: Cow<'a, Controls>,
    pub random: Random,
    /// Those of the model that is run, if there is one.
    pub seeded_runs: Option<&'a SeededRuns>,
    /// What a session lends to native code, by the numbers that its ops use.
    pub caches: &'a [Transaction],
    /// The bytes that the code around this call holds, which count against the memory limit.
    pub memory_held: usize,
}

impl<'a> Run<'a> {
    /// A timeout counts from here.
    #[inline]
    pub fn new(controls: &'a Controls) -> Self {
        Self {
            controls: controls.started(),
            random: Random::default(),
            seeded_runs: None,
            caches: &[],
            memory_held: 0,
        }
    }
}
