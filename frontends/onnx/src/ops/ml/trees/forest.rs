//! Decision trees as a file describes them, whatever its form.
//!
//! A node may have several parents: converters write a test of a set as a chain of tests for
//! equality that share one child.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tenon_ir::build::Result;
use tenon_ir::ensure;

/// The most nodes in an ensemble.
pub(super) const MAX_NODES: usize = 1 << 27;
/// What several parents or trees share is copied for each, so a small file could make huge tables.
/// This many nodes, or members of sets, may be made beyond twice those that it describes.
pub(super) const MAX_COPIES: usize = 1 << 22;

/// The position of a node among those of its kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Child {
    Inner(u32),
    Leaf(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Test {
    LessEqual,
    Less,
    GreaterEqual,
    Greater,
    Equal,
    NotEqual,
    /// Whether the feature equals an element of the set at this position.
    Member(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Split {
    pub feature: u32,
    pub test: Test,
    pub threshold: f64,
    /// Whether NaN passes, whatever the test says of it.
    pub passes_nan: bool,
    pub on_true: Child,
    pub on_false: Child,
}

/// What a leaf gives one target.
#[derive(Clone, Copy, Default)]
pub(super) struct Vote {
    pub target: usize,
    pub weight: f64,
}

/// Every position in it is in range, but it may have cycles.
#[derive(Default)]
pub(super) struct Forest {
    pub roots: Vec<Child>,
    pub splits: Vec<Split>,
    pub sets: Vec<Vec<f64>>,
    /// The votes of each leaf.
    pub leaves: Vec<Range<usize>>,
    pub votes: Vec<Vote>,
    pub targets: usize,
}

impl Split {
    fn inner_children(&self) -> impl Iterator<Item = usize> + use<> {
        [self.on_true, self.on_false].into_iter().filter_map(|child| match child {
            Child::Inner(split) => Some(split as usize),
            Child::Leaf(_) => None,
        })
    }
}

impl Forest {
    pub fn votes_of(&self, leaf: u32) -> &[Vote] {
        &self.votes[self.leaves[leaf as usize].clone()]
    }

    /// Merges chains into tests of sets. It gives the splits that can still be reached, each before
    /// its children.
    pub fn simplify(&mut self) -> Result<Vec<usize>> {
        let order = self.parents_first()?;
        if self.splits.iter().any(|split| split.test == Test::Equal) {
            self.share_equal_subtrees(&order);
        }

        let mut is_reached = vec![false; self.splits.len()];
        for root in &self.roots {
            if let &Child::Inner(split) = root {
                is_reached[split as usize] = true;
            }
        }
        let mut reached = Vec::with_capacity(order.len());
        let mut members = 0;
        let limit = 2 * self.splits.len() + MAX_COPIES;
        for split in order {
            if !is_reached[split] {
                continue;
            }
            members += self.merge_chain(split);
            ensure!(members <= limit, "the sets have more members than the limit of {limit}");
            for child in self.splits[split].inner_children() {
                is_reached[child] = true;
            }
            reached.push(split);
        }
        Ok(reached)
    }

    /// All splits in topological order, by Kahn's algorithm.
    fn parents_first(&self) -> Result<Vec<usize>> {
        let mut parents = vec![0u32; self.splits.len()];
        for child in self.splits.iter().flat_map(Split::inner_children) {
            parents[child] += 1;
        }
        let mut ready: Vec<_> = (0..parents.len()).filter(|&split| parents[split] == 0).collect();
        let mut order = Vec::with_capacity(parents.len());
        while let Some(split) = ready.pop() {
            order.push(split);
            for child in self.splits[split].inner_children() {
                parents[child] -= 1;
                if parents[child] == 0 {
                    ready.push(child);
                }
            }
        }
        ensure!(order.len() == parents.len(), "the nodes of a tree form a cycle");
        Ok(order)
    }

    /// Makes equal subtrees one, since some converters give each link of a chain its own copy. Of
    /// equal splits the last in `order` stays, so that remains an order of parents first.
    fn share_equal_subtrees(&mut self, order: &[usize]) {
        let mut distinct_leaves = FxHashMap::default();
        let leaves: Vec<_> = (0..self.leaves.len() as u32)
            .map(|leaf| {
                let votes = self.votes_of(leaf).iter();
                let votes: Vec<_> =
                    votes.map(|vote| (vote.target, vote.weight.to_bits())).collect();
                *distinct_leaves.entry(votes).or_insert(leaf)
            })
            .collect();

        let mut distinct_splits = FxHashMap::default();
        let mut shared_splits = vec![0; self.splits.len()];
        for &position in order.iter().rev() {
            let split = &mut self.splits[position];
            for child in [&mut split.on_true, &mut split.on_false] {
                *child = match *child {
                    Child::Inner(split) => Child::Inner(shared_splits[split as usize]),
                    Child::Leaf(leaf) => Child::Leaf(leaves[leaf as usize]),
                };
            }
            let Split { feature, test, threshold, passes_nan, on_true, on_false } = *split;
            let identity = (feature, test, threshold.to_bits(), passes_nan, on_true, on_false);
            shared_splits[position] = *distinct_splits.entry(identity).or_insert(position as u32);
        }
    }

    /// Makes `x == a ? t : (x == b ? t : f)` into `x in {a, b} ? t : f`, and counts the members.
    fn merge_chain(&mut self, head: usize) -> usize {
        let mut merged = self.splits[head];
        if merged.test != Test::Equal {
            return 0;
        }
        let mut members = vec![merged.threshold];
        while let Child::Inner(next) = merged.on_false {
            let link = &self.splits[next as usize];
            let continues = (link.test, link.feature) == (Test::Equal, merged.feature);
            if !continues || link.on_true != merged.on_true {
                break;
            }
            members.push(link.threshold);
            merged.passes_nan |= link.passes_nan;
            merged.on_false = link.on_false;
        }
        merged.test = Test::Member(self.sets.len() as u32);
        self.splits[head] = merged;
        let count = members.len();
        self.sets.push(members);
        count
    }
}
