//! Lays trees out as the tables of `core.tree_ensemble`.
//!
//! The two children of a fork lie side by side, and those pairs lie breadth first, so the nodes
//! that most walks pass share a few cache lines. A node with several parents is copied into each
//! pair. The copies lead to the same children, so a tree has two nodes for each fork, and one more.

use std::collections::VecDeque;
use std::ops::Range;

use tenon_ir::ElementType::{self, F32, U32};
use tenon_ir::build::{Error, Result};
use tenon_ir::ops::library::tree_ensemble::{NODE_FIELDS, TREE_FIELDS, node_element};
use tenon_ir::{Dense, ensure};

use super::forest::{Child, Forest, MAX_COPIES, MAX_NODES, Vote};
use super::forks::Forks;

/// The most weights in the table of leaves, beyond twice the votes that the file lists. Each leaf
/// has as many as the widest range of targets that one tree votes for.
const MAX_SPARE_WEIGHTS: usize = 1 << 27;

pub(super) struct Layout {
    trees: Vec<Tree>,
    /// Those of each tree in turn.
    nodes: Vec<Placed>,
}

struct Tree {
    nodes: Range<usize>,
    depth: u32,
}

#[derive(Clone, Copy)]
struct Placed {
    child: Child,
    /// The position in its tree of a fork's first child, and of a leaf itself.
    next: u32,
}

/// What is known of a fork while a tree that has it is laid out.
#[derive(Clone, Copy, Default)]
struct Visit {
    /// Those whose children have not been placed yet.
    waiting_parents: u32,
    /// The most steps that lead to it.
    level: u32,
    children: u32,
}

impl Layout {
    pub fn new(forks: &Forks) -> Result<Self> {
        let described = 2 * forks.forks.len() + forks.roots.len();
        let limit = (2 * described + MAX_COPIES).min(MAX_NODES);
        let mut layout = Self { trees: Vec::new(), nodes: Vec::with_capacity(described) };
        let mut visits = vec![Visit::default(); forks.forks.len()];
        for &root in &forks.roots {
            count_parents(forks, root, &mut visits);
            layout.place_tree(forks, root, &mut visits);
            ensure!(
                layout.nodes.len() <= limit,
                "the trees have more nodes than the limit of {limit}"
            );
        }
        Ok(layout)
    }

    /// A fork's children are placed once all its copies have been, so positions only grow on a
    /// walk.
    fn place_tree(&mut self, forks: &Forks, root: Child, visits: &mut [Visit]) {
        let start = self.nodes.len();
        let mut depth = 0;
        let mut ready = VecDeque::from([(root, 0)]);
        while let Some((child, level)) = ready.pop_front() {
            self.nodes.push(Placed { child, next: (self.nodes.len() - start) as u32 });
            depth = depth.max(level);
            let Child::Inner(fork) = child else { continue };
            let visit = &mut visits[fork as usize];
            visit.level = visit.level.max(level);
            visit.waiting_parents -= 1;
            if visit.waiting_parents == 0 {
                visit.children = (self.nodes.len() - start + ready.len()) as u32;
                let fork = &forks.forks[fork as usize];
                ready.extend([fork.inside, fork.outside].map(|child| (child, visit.level + 1)));
            }
        }
        for node in &mut self.nodes[start..] {
            if let Child::Inner(fork) = node.child {
                node.next = visits[fork as usize].children;
            }
        }
        self.trees.push(Tree { nodes: start..self.nodes.len(), depth });
    }

    /// How many nodes each tree has.
    pub fn tree_sizes(&self) -> impl Iterator<Item = usize> {
        self.trees.iter().map(|tree| tree.nodes.len())
    }

    /// The votes of each leaf of a tree, in the order of their rows.
    fn leaves_of<'f>(&self, tree: &Tree, forest: &'f Forest) -> impl Iterator<Item = &'f [Vote]> {
        self.nodes[tree.nodes.clone()].iter().filter_map(|node| match node.child {
            Child::Leaf(leaf) => Some(forest.votes_of(leaf)),
            Child::Inner(_) => None,
        })
    }

    /// Whether each target has a tree whose every leaf votes for it.
    pub fn always_votes_for_all(&self, forest: &Forest) -> bool {
        let mut is_certain = vec![false; forest.targets];
        // For each target, the number of the last leaf in an unbroken run that votes for it.
        let mut last_voter = vec![0; forest.targets];
        let mut number = 0;
        for tree in &self.trees {
            let first = number + 1;
            let mut last_votes: &[Vote] = &[];
            for votes in self.leaves_of(tree, forest) {
                number += 1;
                for vote in votes {
                    if number == first || last_voter[vote.target] == number - 1 {
                        last_voter[vote.target] = number;
                    }
                }
                last_votes = votes;
            }
            for vote in last_votes {
                is_certain[vote.target] |= last_voter[vote.target] == number;
            }
        }
        is_certain.into_iter().all(|is_certain| is_certain)
    }

    pub fn node_table(&self, forks: &Forks, key: ElementType) -> Result<Dense> {
        let element = node_element(key).expect("keys have a type of keys");
        let all_keys = u64::MAX >> (u64::BITS - key.bits());
        let mut bytes = Vec::with_capacity(self.nodes.len() * NODE_FIELDS * element.size());
        for tree in &self.trees {
            let mut leaves = 0;
            for &Placed { child, next } in &self.nodes[tree.nodes.clone()] {
                let fields: [u64; NODE_FIELDS] = if let Child::Inner(fork) = child {
                    let fork = &forks.forks[fork as usize];
                    [fork.column.into(), fork.first, fork.last - fork.first, next.into()]
                } else {
                    leaves += 1;
                    [0, leaves - 1, all_keys, next.into()]
                };
                for field in fields {
                    element.push_bits(&mut bytes, field);
                }
            }
        }
        table(element, self.nodes.len(), NODE_FIELDS, bytes)
    }

    /// The table of trees and that of leaves, whose weights are what `weigh` makes of the votes.
    pub fn leaf_tables(
        &self,
        forest: &Forest,
        element: ElementType,
        keeps_maximum: bool,
        weigh: impl Fn(&Vote) -> f64,
    ) -> Result<[Dense; 2]> {
        let most_targets = u32::MAX as usize;
        ensure!(
            (1..=most_targets).contains(&forest.targets),
            "there are {} targets",
            forest.targets
        );
        let limit = 2 * forest.votes.len() + MAX_SPARE_WEIGHTS;
        let all_leaves = || self.trees.iter().flat_map(|tree| self.leaves_of(tree, forest));
        let votes: usize = all_leaves().map(<[Vote]>::len).sum();
        ensure!(votes <= limit, "the leaves have more weights than the limit of {limit}");
        let ranges = self.target_ranges(forest);
        let width = ranges.iter().map(Range::len).fold(1, usize::max);
        let leaf_count = all_leaves().count();
        ensure!(
            leaf_count * width <= limit,
            "{leaf_count} leaves for {width} targets each are above the limit of {limit} weights"
        );

        let mut trees = Vec::new();
        let mut leaves = Vec::with_capacity(leaf_count * width * element.size());
        let mut first_leaf = 0;
        let mut row = vec![0.0; width];
        for (tree, range) in self.trees.iter().zip(ranges) {
            let first_target = range.start.min(forest.targets - width);
            let Tree { ref nodes, depth } = *tree;
            for field in [nodes.start, nodes.len(), depth as usize, first_leaf, first_target] {
                U32.push_bits(&mut trees, field as u64);
            }
            for votes in self.leaves_of(tree, forest) {
                row.fill(if keeps_maximum { f64::NEG_INFINITY } else { 0.0 });
                for vote in votes {
                    let weight = &mut row[vote.target - first_target];
                    *weight =
                        if keeps_maximum { weight.max(weigh(vote)) } else { *weight + weigh(vote) };
                }
                for &weight in &row {
                    let bits = if element == F32 {
                        (weight as f32).to_bits().into()
                    } else {
                        weight.to_bits()
                    };
                    element.push_bits(&mut leaves, bits);
                }
                first_leaf += 1;
            }
        }
        let trees = table(U32, self.trees.len(), TREE_FIELDS, trees)?;
        Ok([trees, table(element, leaf_count, width, leaves)?])
    }

    /// For each tree, a range that holds all the targets that it votes for.
    fn target_ranges(&self, forest: &Forest) -> Vec<Range<usize>> {
        let range_of = |tree| {
            let votes = self.leaves_of(tree, forest).flatten();
            let ranges = votes.map(|vote| vote.target..vote.target + 1);
            ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
        };
        self.trees.iter().map(range_of).collect()
    }
}

/// Counts the edges that lead to each fork of a tree, where one leads to its root.
fn count_parents(forks: &Forks, root: Child, visits: &mut [Visit]) {
    let mut pending = vec![root];
    while let Some(child) = pending.pop() {
        let Child::Inner(fork) = child else { continue };
        let visit = &mut visits[fork as usize];
        visit.waiting_parents += 1;
        if visit.waiting_parents == 1 {
            visit.level = 0;
            let fork = &forks.forks[fork as usize];
            pending.extend([fork.inside, fork.outside]);
        }
    }
}

fn table(element: ElementType, rows: usize, fields: usize, bytes: Vec<u8>) -> Result<Dense> {
    Dense::new(element, &[rows as i64, fields as i64], bytes).map_err(Error::invalid)
}
