//! What all the code of one run shares, and the one way from running code back to the compiler.

use super::{Controls, Random, RunError, Value};

/// The state of one run, which passes into each `core.dispatch` and out again.
#[derive(Debug)]
pub struct Run<'a> {
    pub controls: &'a Controls,
    pub random: Random,
    /// The bytes that the code around this call holds, which count against the memory limit.
    pub memory_held: usize,
}

impl<'a> Run<'a> {
    #[inline]
    pub fn new(controls: &'a Controls) -> Self {
        Self { controls, random: Random::default(), memory_held: 0 }
    }
}

/// Runs the body of a `core.dispatch`, compiling it first if need be.
pub trait Dispatcher: Sync {
    /// `site` is the `id` of the op's body. The results borrow nothing from `args`, and an error names its node.
    fn dispatch(&self, site: usize, args: &[Value<'_>], run: &mut Run<'_>) -> Result<Vec<Value<'static>>, RunError>;
}
