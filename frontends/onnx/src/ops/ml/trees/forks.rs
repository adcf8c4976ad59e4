//! Turns every test into tests of one kind: whether an integer lies in an interval.
//!
//! A float's *key* is its bits, changed so that they rise with its value:
//!
//! ```text
//! 0 .. NaN ..  -inf .. -0  +0 .. +inf  .. NaN .. the greatest key
//! ```
//!
//! So each test is true on some intervals of keys, with no rounding. `x <= t` is true from `-inf`
//! to `t`. If NaN passes too, it is false from just above `t` to `+inf`.

use tenon_ir::ElementType::{self, F32, F64, I32, I64, U32, U64};
use tenon_ir::build::Val;

use super::forest::{Child, Forest, Split, Test};

/// The floats that are compared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeySpace {
    Single,
    Double,
}

impl KeySpace {
    /// The narrowest that holds an input of type `element`, and all that it is compared with.
    pub fn of(forest: &Forest, element: ElementType) -> Self {
        let thresholds = forest.splits.iter().map(|split| split.threshold);
        let mut compared = thresholds.chain(forest.sets.iter().flatten().copied());
        let is_single = |value: f64| value.is_nan() || f64::from(value as f32) == value;
        if element == F32 && compared.all(is_single) { Self::Single } else { Self::Double }
    }

    pub fn key_element(self) -> ElementType {
        if self == Self::Single { U32 } else { U64 }
    }

    fn key(self, value: f64) -> u64 {
        let (bits, sign) = match self {
            Self::Single => (u64::from((value as f32).to_bits()), 1 << 31),
            Self::Double => (value.to_bits(), 1 << 63),
        };
        if bits & sign == 0 { bits | sign } else { !bits & (sign - 1) }
    }

    /// The key of each element.
    pub fn keys(self, x: Val) -> Val {
        let (float, signed, sign) = match self {
            Self::Single => (F32, I32, i64::from(i32::MIN)),
            Self::Double => (F64, I64, i64::MIN),
        };
        let bits = x.cast(float).bitcast(signed);
        bits.less(0).select(!bits, bits ^ sign).bitcast(self.key_element())
    }

    /// The first key of the numbers that equal `value`, and the first after those.
    fn bounds(self, value: f64) -> [u64; 2] {
        let [least, most] = if value == 0.0 { [-0.0, 0.0] } else { [value; 2] };
        [self.key(least), self.key(most) + 1]
    }
}

/// A test of whether a key is from `first` to `last`.
#[derive(Clone, Copy)]
pub(super) struct Fork {
    /// At first the feature. [`Columns`](super::bins::Columns) numbers them anew.
    pub column: u32,
    pub first: u64,
    pub last: u64,
    pub inside: Child,
    pub outside: Child,
}

/// Trees whose inner nodes are forks, and whose leaves are those of a forest.
pub(super) struct Forks {
    pub roots: Vec<Child>,
    pub forks: Vec<Fork>,
}

impl Forks {
    /// `order` has the splits that can be reached, each before its children.
    pub fn new(forest: &Forest, order: &[usize], space: KeySpace) -> Self {
        let mut forks = Self { roots: Vec::new(), forks: Vec::with_capacity(order.len()) };
        let mut of_splits = vec![Child::Leaf(0); forest.splits.len()];
        let translate = |of_splits: &[Child], child| match child {
            Child::Inner(split) => of_splits[split as usize],
            leaf => leaf,
        };
        let mut edges = Vec::new();
        for &position in order.iter().rev() {
            let split = &forest.splits[position];
            let nan_passes = find_edges(forest, split, space, &mut edges);
            let on_true = translate(&of_splits, split.on_true);
            let on_false = translate(&of_splits, split.on_false);
            let sides = if nan_passes { [on_true, on_false] } else { [on_false, on_true] };
            of_splits[position] = forks.choose(split.feature, &edges, sides);
        }
        forks.roots = forest.roots.iter().map(|&root| translate(&of_splits, root)).collect();
        forks
    }

    /// A subtree that leads to `even` for a key that has an even number of `edges` at or below it,
    /// and else to `odd`. It has a fork for each two edges, and is balanced.
    fn choose(&mut self, column: u32, edges: &[u64], [even, odd]: [Child; 2]) -> Child {
        if edges.is_empty() || even == odd {
            return even;
        }
        let (lower, upper) = edges.split_at(edges.len().div_ceil(4) * 2);
        let &[first, ref between @ .., end] = lower else { unreachable!("edges come in pairs") };
        let inside = self.choose(column, between, [odd, even]);
        let outside = self.choose(column, upper, [even, odd]);
        self.forks.push(Fork { column, first, last: end - 1, inside, outside });
        Child::Inner(self.forks.len() as u32 - 1)
    }
}

/// Leaves in `edges`, in order, each key whose outcome differs from that of the key before. It
/// gives the outcome for NaN, which is that of the first key and of the last.
fn find_edges(forest: &Forest, split: &Split, space: KeySpace, edges: &mut Vec<u64>) -> bool {
    let [least, _] = space.bounds(f64::NEG_INFINITY);
    let [_, end] = space.bounds(f64::INFINITY);
    edges.clear();

    // First the intervals of numbers that pass.
    if let Test::Member(set) = split.test {
        let members = forest.sets[set as usize].iter().filter(|member| !member.is_nan());
        let mut intervals: Vec<_> = members.map(|&member| space.bounds(member)).collect();
        intervals.sort_unstable();
        intervals.dedup();
        edges.extend(intervals.as_flattened());
    } else if split.threshold.is_nan() {
        if split.test == Test::NotEqual {
            edges.extend([least, end]);
        }
    } else {
        let [at, above] = space.bounds(split.threshold);
        match split.test {
            Test::LessEqual => edges.extend([least, above]),
            Test::Less => edges.extend([least, at]),
            Test::GreaterEqual => edges.extend([at, end]),
            Test::Greater => edges.extend([above, end]),
            Test::NotEqual => edges.extend([least, at, above, end]),
            Test::Equal | Test::Member(_) => edges.extend([at, above]),
        }
    }

    let nan_passes = split.passes_nan || split.test == Test::NotEqual;
    if nan_passes {
        edges.insert(0, least);
        edges.push(end);
    }
    // Two edges at one key undo each other.
    let mut kept = 0;
    for next in 0..edges.len() {
        if kept > 0 && edges[kept - 1] == edges[next] {
            kept -= 1;
        } else {
            edges[kept] = edges[next];
            kept += 1;
        }
    }
    edges.truncate(kept);
    nan_passes
}
