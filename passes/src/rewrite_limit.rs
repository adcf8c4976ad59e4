//! A limit on how often patterns fire, for finding the one rewrite that breaks a program.
//!
//! A pass calls `rewrite(func, patterns)` with no context, so the manager leaves the limit in a
//! thread-local for as long as the pass runs.

use std::cell::RefCell;
use std::mem;

use tenon_ir::Loc;

/// One firing of a pattern.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rewrite {
    /// Its place among the rewrites of the run, from 1.
    pub number: usize,
    /// The pass that made it.
    pub pass: &'static str,
    /// The name of the pattern.
    pub pattern: &'static str,
    /// The location of the op that it replaced.
    pub loc: Loc,
}

#[derive(Clone)]
pub(crate) struct RewriteLimit {
    max_rewrites: usize,
    running_pass: &'static str,
    last: Option<Rewrite>,
}

thread_local! {
    static IN_FORCE: RefCell<Option<RewriteLimit>> = const { RefCell::new(None) };
}

/// Puts back the limit that was in force before, even if the pass panics.
struct Restore(Option<RewriteLimit>);

impl Drop for Restore {
    fn drop(&mut self) {
        IN_FORCE.set(mem::take(&mut self.0));
    }
}

impl RewriteLimit {
    pub(crate) fn new(max_rewrites: usize) -> Self {
        Self { max_rewrites, running_pass: "", last: None }
    }

    pub(crate) fn last(&self) -> Option<&Rewrite> {
        self.last.as_ref()
    }

    /// Holds the rewrites that `run` makes to this limit.
    pub(crate) fn enforce<T>(&mut self, pass: &'static str, run: impl FnOnce() -> T) -> T {
        self.running_pass = pass;
        let _restore = Restore(IN_FORCE.replace(Some(self.clone())));
        let outcome = run();
        *self = IN_FORCE.take().expect("a nested run puts the limit back");
        outcome
    }

    fn made(&self) -> usize {
        self.last.as_ref().map_or(0, |last| last.number)
    }
}

/// How many more rewrites the running pass may make.
pub(crate) fn remaining() -> usize {
    IN_FORCE.with_borrow(|limit| match limit {
        Some(limit) => limit.max_rewrites.saturating_sub(limit.made()),
        None => usize::MAX,
    })
}

/// Counts a rewrite of the op at `loc`.
pub(crate) fn spend(pattern: &'static str, loc: &Loc) {
    IN_FORCE.with_borrow_mut(|limit| {
        if let Some(limit) = limit {
            let number = limit.made() + 1;
            let pass = limit.running_pass;
            limit.last = Some(Rewrite { number, pass, pattern, loc: loc.clone() });
        }
    });
}
