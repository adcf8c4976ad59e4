//! Reads the two forms of attributes, and refuses what points nowhere.

use rustc_hash::FxHashMap;
use tenon_ir::ElementType::Str;
use tenon_ir::build::{Error, Result};
use tenon_ir::ensure;
use tenon_ir::lower::Node;

use super::forest::{Child, Forest, MAX_NODES, Split, Test, Vote};
use crate::ops::ml::lists::{Lists, have_one_length};

/// In the order of their numbers, after which comes that of the test of a set.
const TESTS: [(&str, Test); 6] = [
    ("BRANCH_LEQ", Test::LessEqual),
    ("BRANCH_LT", Test::Less),
    ("BRANCH_GTE", Test::GreaterEqual),
    ("BRANCH_GT", Test::Greater),
    ("BRANCH_EQ", Test::Equal),
    ("BRANCH_NEQ", Test::NotEqual),
];

/// The lists that both forms have, with an element for each node.
struct NodeLists {
    features: Vec<i64>,
    thresholds: Vec<f64>,
    on_true: Vec<i64>,
    on_false: Vec<i64>,
    /// It may be empty.
    passes_nan: Vec<i64>,
}

impl NodeLists {
    /// `count` is the length of `nodes_modes`.
    fn new(node: &Node, thresholds: &str, count: usize) -> Result<Self> {
        ensure!(count > 0, "the ensemble has no nodes");
        ensure!(count <= MAX_NODES, "{count} nodes are above the limit of {MAX_NODES}");
        let lists = Self {
            features: node.ints("nodes_featureids")?,
            thresholds: node.floats(thresholds)?,
            on_true: node.ints("nodes_truenodeids")?,
            on_false: node.ints("nodes_falsenodeids")?,
            passes_nan: node.ints("nodes_missing_value_tracks_true")?,
        };
        let nan_flags = if lists.passes_nan.is_empty() { count } else { lists.passes_nan.len() };
        have_one_length(&[
            ("nodes_modes", count),
            ("nodes_featureids", lists.features.len()),
            (thresholds, lists.thresholds.len()),
            ("nodes_truenodeids", lists.on_true.len()),
            ("nodes_falsenodeids", lists.on_false.len()),
            ("nodes_missing_value_tracks_true", nan_flags),
        ])?;
        Ok(lists)
    }

    fn split(&self, at: usize, test: Test, on_true: Child, on_false: Child) -> Result<Split> {
        let feature = self.features[at];
        let out_of_range = |_| Error::invalid(format!("a tree reads feature {feature}"));
        Ok(Split {
            feature: feature.try_into().map_err(out_of_range)?,
            test,
            threshold: self.thresholds[at],
            passes_nan: self.passes_nan.get(at).is_some_and(|&flag| flag != 0),
            on_true,
            on_false,
        })
    }
}

fn vote(target: i64, weight: f64, targets: usize) -> Result<Vote> {
    let is_known = usize::try_from(target).is_ok_and(|target| target < targets);
    ensure!(is_known, "a leaf has a weight for target {target}, but there are {targets}");
    Ok(Vote { target: target as usize, weight })
}

/// Finds nodes by the ids of their trees and their own.
struct Directory {
    /// Where each tree's nodes start. Its first is its root.
    starts: FxHashMap<i64, usize>,
    /// The nodes that do not lie as far from that start as their id says. Most files have none.
    displaced: FxHashMap<(i64, i64), usize>,
    trees: Vec<i64>,
    ids: Vec<i64>,
}

impl Directory {
    fn new(trees: Vec<i64>, ids: Vec<i64>) -> Result<Self> {
        let mut directory =
            Self { starts: FxHashMap::default(), displaced: FxHashMap::default(), trees, ids };
        for at in 0..directory.trees.len() {
            let tree = directory.trees[at];
            let id = directory.ids[at];
            directory.starts.entry(tree).or_insert(at);
            let earlier = match directory.in_place(tree, id) {
                Some(found) => Some(found).filter(|&found| found != at),
                None => directory.displaced.insert((tree, id), at),
            };
            ensure!(earlier.is_none(), "tree {tree} has two nodes with the id {id}");
        }
        Ok(directory)
    }

    fn in_place(&self, tree: i64, id: i64) -> Option<usize> {
        let at = self.starts.get(&tree)?.checked_add(id.try_into().ok()?)?;
        (self.trees.get(at) == Some(&tree) && self.ids[at] == id).then_some(at)
    }

    fn find(&self, tree: i64, id: i64) -> Result<usize> {
        let found = self.in_place(tree, id).or_else(|| self.displaced.get(&(tree, id)).copied());
        found.ok_or_else(|| Error::invalid(format!("tree {tree} has no node {id}")))
    }
}

/// The test of each node of the old form, or `None` for a leaf.
fn named_tests(node: &Node) -> Result<Vec<Option<Test>>> {
    let Some(modes) = node.list("nodes_modes")? else { return Ok(Vec::new()) };
    ensure!(modes.element() == Str, "'nodes_modes' must hold strings");
    let test = |mode: &[u8]| match TESTS.iter().find(|(name, _)| name.as_bytes() == mode) {
        Some(&(_, test)) => Ok(Some(test)),
        None if mode == b"LEAF" => Ok(None),
        None => Err(Error::invalid(format!("{:?} is no mode", String::from_utf8_lossy(mode)))),
    };
    modes.strings().map(test).collect()
}

/// The form before opset 5, in which leaves are nodes too, and ids name them. The attributes of the
/// votes start with `prefix`.
pub(super) fn by_id(node: &Node, prefix: &str, targets: usize) -> Result<Forest> {
    let tests = named_tests(node)?;
    let lists = NodeLists::new(node, "nodes_values", tests.len())?;
    let trees = node.ints("nodes_treeids")?;
    let ids = node.ints("nodes_nodeids")?;
    have_one_length(&[
        ("nodes_modes", tests.len()),
        ("nodes_treeids", trees.len()),
        ("nodes_nodeids", ids.len()),
    ])?;
    let directory = Directory::new(trees, ids)?;

    let mut children = Vec::with_capacity(tests.len());
    let mut leaf_count = 0;
    for (at, test) in (0..).zip(&tests) {
        let is_leaf = test.is_none();
        children.push(if is_leaf {
            Child::Leaf(leaf_count)
        } else {
            Child::Inner(at - leaf_count)
        });
        leaf_count += u32::from(is_leaf);
    }

    let mut forest = Forest { targets, ..Forest::default() };
    for (at, test) in tests.into_iter().enumerate() {
        let tree = directory.trees[at];
        if directory.starts[&tree] == at {
            forest.roots.push(children[at]);
        }
        if let Some(test) = test {
            let on_true = children[directory.find(tree, lists.on_true[at])?];
            let on_false = children[directory.find(tree, lists.on_false[at])?];
            forest.splits.push(lists.split(at, test, on_true, on_false)?);
        }
    }

    let mut votes = listed_votes(node, prefix, &directory, &children, targets)?;
    votes.sort_by_key(|&(leaf, _)| leaf);
    forest.leaves = vec![0..0; leaf_count as usize];
    for of_leaf in votes.chunk_by(|a, b| a.0 == b.0) {
        // skl2onnx repeats the weight for each class where it wants a leaf's number, and ONNX
        // Runtime takes only the first if there is one target.
        let counted = if targets == 1 { &of_leaf[..1] } else { of_leaf };
        let start = forest.votes.len();
        forest.votes.extend(counted.iter().map(|&(_, vote)| vote));
        forest.leaves[of_leaf[0].0 as usize] = start..forest.votes.len();
    }
    Ok(forest)
}

/// Each vote with its leaf.
fn listed_votes(
    node: &Node,
    prefix: &str,
    directory: &Directory,
    children: &[Child],
    targets: usize,
) -> Result<Vec<(u32, Vote)>> {
    let names = ["treeids", "nodeids", "ids", "weights"].map(|name| format!("{prefix}_{name}"));
    let trees = node.ints(&names[0])?;
    let ids = node.ints(&names[1])?;
    let voted = node.ints(&names[2])?;
    let weights = node.floats(&names[3])?;
    have_one_length(&[
        (&names[0], trees.len()),
        (&names[1], ids.len()),
        (&names[2], voted.len()),
        (&names[3], weights.len()),
    ])?;

    let mut votes = Vec::with_capacity(trees.len());
    for at in 0..trees.len() {
        // Old converters give weights to inner nodes too, which count for nothing.
        if let Child::Leaf(leaf) = children[directory.find(trees[at], ids[at])?] {
            votes.push((leaf, vote(voted[at], weights[at], targets)?));
        }
    }
    Ok(votes)
}

/// The form of opset 5, in which nodes and leaves go by their positions in lists of their own.
pub(super) fn by_position(node: &Node) -> Result<Forest> {
    let modes = node.ints("nodes_modes")?;
    let lists = NodeLists::new(node, "nodes_splits", modes.len())?;
    let true_is_leaf = node.ints("nodes_trueleafs")?;
    let false_is_leaf = node.ints("nodes_falseleafs")?;
    have_one_length(&[
        ("nodes_modes", modes.len()),
        ("nodes_trueleafs", true_is_leaf.len()),
        ("nodes_falseleafs", false_is_leaf.len()),
    ])?;
    let voted = node.ints("leaf_targetids")?;
    let weights = node.floats("leaf_weights")?;
    have_one_length(&[("leaf_targetids", voted.len()), ("leaf_weights", weights.len())])?;

    let mut forest = Forest { targets: node.attr("n_targets")?, ..Forest::default() };
    for (leaf, (target, weight)) in voted.into_iter().zip(weights).enumerate() {
        forest.votes.push(vote(target, weight, forest.targets)?);
        forest.leaves.push(leaf..leaf + 1);
    }
    let leaf_count = forest.leaves.len();
    let child = |is_leaf: bool, position: i64| match u32::try_from(position) {
        Ok(leaf) if is_leaf && (leaf as usize) < leaf_count => Ok(Child::Leaf(leaf)),
        Ok(split) if !is_leaf && (split as usize) < modes.len() => Ok(Child::Inner(split)),
        _ if is_leaf => Err(Error::invalid(format!("the ensemble has no leaf {position}"))),
        _ => Err(Error::invalid(format!("the ensemble has no node {position}"))),
    };

    // A NaN ends each set.
    let members = node.floats("membership_values")?;
    let mut sets = members.split_inclusive(|member| member.is_nan());
    for (at, &mode) in modes.iter().enumerate() {
        let test = match TESTS.get(mode as usize) {
            Some(&(_, test)) => test,
            None => {
                ensure!(mode == TESTS.len() as i64, "{mode} is no mode");
                let missing = || Error::invalid("'membership_values' has too few sets");
                forest.sets.push(sets.next().ok_or_else(missing)?.to_vec());
                Test::Member(forest.sets.len() as u32 - 1)
            }
        };
        let on_true = child(true_is_leaf[at] != 0, lists.on_true[at])?;
        let on_false = child(false_is_leaf[at] != 0, lists.on_false[at])?;
        forest.splits.push(lists.split(at, test, on_true, on_false)?);
    }
    for root in node.ints("tree_roots")? {
        forest.roots.push(child(false, root)?);
    }
    ensure!(!forest.roots.is_empty(), "the ensemble has no trees");
    Ok(forest)
}
