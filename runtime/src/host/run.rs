//! What all the code of one run shares, and the one way from running code back to the compiler.

use std::borrow::Cow;

use super::{Controls, Random, RunError, SeededRuns, Value};
use crate::exec::Call;

/// The state of one run, which passes into each `core.dispatch` and out again.
#[derive(Debug)]
pub struct Run<'a> {
    pub controls: Cow<'a, Controls>,
    pub random: Random,
    /// Those of the model that is run, if there is one.
    pub seeded_runs: Option<&'a SeededRuns>,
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
            memory_held: 0,
        }
    }
}

/// Runs the body of a `core.dispatch`, compiling it first if need be.
pub trait Dispatcher: Sync {
    /// `site` is the `id` of the op's body. The results borrow nothing from `args`, and an error
    /// names its node.
    fn dispatch(
        &self,
        site: usize,
        args: &[Value<'_>],
        run: &mut Run<'_>,
    ) -> Result<Vec<Value<'static>>, RunError>;

    /// Answers native code. If the body is native too, [`Call::enter`] spares converting the
    /// values.
    fn dispatch_call(&self, site: usize, call: Call<'_>) -> Result<(), RunError> {
        call.through_host(|args, run| self.dispatch(site, args, run))
    }
}
