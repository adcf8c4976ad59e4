//! Evenly spaced positions, and loop nests of them.
//!
//! Positions in the padding may be far outside any buffer, so arithmetic on them wraps. Those that
//! are read never do.

use std::ops::Range;

use super::{MAX_RANK, PerAxis};

/// An output or a tap, with its share of an input position. The input that an output reads through
/// a tap is the sum of their shares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    pub input: isize,
    /// Among the outputs, or among the taps.
    pub own: isize,
}

impl Position {
    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self { input: self.input.wrapping_add(other.input), own: self.own.wrapping_add(other.own) }
    }

    #[inline]
    fn times(self, factor: isize) -> Self {
        self.scaled(factor, factor)
    }

    #[inline]
    fn scaled(self, input: isize, own: isize) -> Self {
        Self { input: self.input.wrapping_mul(input), own: self.own.wrapping_mul(own) }
    }
}

/// `count` evenly spaced positions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Walk {
    pub count: usize,
    pub start: Position,
    pub step: Position,
}

impl Walk {
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        let start = self.start.plus(self.step.times(range.start as isize));
        Self { count: range.len(), start, step: self.step }
    }

    /// The same walk in other units, given how many of those make one step of each kind.
    #[inline]
    pub fn scaled(self, input: usize, own: usize) -> Self {
        Self {
            count: self.count,
            start: self.start.scaled(input as isize, own as isize),
            step: self.step.scaled(input as isize, own as isize),
        }
    }
}

/// Nested walks, one for each axis, whose positions add up.
pub(super) struct Nest {
    start: Position,
    /// Outermost first, without those of one step.
    outer: PerAxis<Walk>,
    /// Its `start` is part of the nest's.
    pub inner: Walk,
}

impl Nest {
    #[inline]
    pub fn new(walks: impl Iterator<Item = Walk>) -> Self {
        let mut start = Position::default();
        let mut outer = PerAxis::new();
        for walk in walks {
            start = start.plus(walk.start);
            if walk.count != 1 {
                outer.push(walk);
            }
        }
        let inner = outer.pop().unwrap_or(Walk { count: 1, start, step: Position::default() });
        Self { start, outer, inner }
    }

    /// The positions at which the innermost walk starts.
    #[inline]
    pub fn starts(&self) -> impl Iterator<Item = Position> {
        let mut counters = [0; MAX_RANK + 1];
        let mut next = self.start;
        let count = self.outer.iter().map(|walk| walk.count).product();
        (0..count).map(move |_| {
            let current = next;
            // As an odometer: a walk that ends goes back to its start, and steps the one outside.
            for (walk, counter) in self.outer.iter().zip(&mut counters).rev() {
                next = next.plus(walk.step);
                *counter += 1;
                if *counter < walk.count {
                    break;
                }
                next = next.plus(walk.step.times(-(walk.count as isize)));
                *counter = 0;
            }
            current
        })
    }

    /// All positions, in order.
    pub fn positions(&self) -> impl Iterator<Item = Position> {
        let Walk { count, step, .. } = self.inner;
        self.starts().flat_map(move |start| {
            (0..count).map(move |index| start.plus(step.times(index as isize)))
        })
    }
}
