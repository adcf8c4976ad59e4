//! Orders the nodes of a graph so that each follows what it depends on, with chosen nodes taken
//! together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::graph::{Graph, NodeId};
use crate::Result;

/// The reached nodes in steps: in the file's order where edges allow, and ignoring the back edges
/// of loops.
///
/// A node with no group is a step of its own. The nodes of a group wait for each other, and make
/// one step. If nothing else can run, a group that `may_split` gives up the nodes that are ready.
pub(super) fn steps<G: Ord + Copy>(
    graph: &Graph,
    group_of: impl Fn(NodeId) -> Option<G>,
    may_split: impl Fn(G) -> bool,
) -> Result<Vec<Vec<NodeId>>> {
    let mut successors = vec![Vec::new(); graph.len()];
    let mut blockers = vec![0usize; graph.len()];
    let mut groups = BTreeMap::<G, Group>::new();
    for node in graph.reached() {
        let is_back_edge = |from| graph.op(node) == "Merge" && graph.op(from) == "NextIteration";
        for from in graph.predecessors(node).filter(|&from| !is_back_edge(from)) {
            successors[from].push(node);
            blockers[node] += 1;
        }
        if let Some(group) = group_of(node) {
            groups.entry(group).or_default().blocked += 1;
        }
    }

    let mut ready: BinaryHeap<_> =
        graph.reached().filter(|&node| blockers[node] == 0).map(Reverse).collect();
    let mut splittable = BTreeSet::new();
    let mut steps = Vec::new();
    loop {
        let step = match ready.pop().map(|Reverse(node)| (node, group_of(node))) {
            Some((node, None)) => vec![node],
            Some((node, Some(key))) => {
                splittable.extend(Some(key).filter(|&key| may_split(key)));
                groups.entry(key).or_default().arrive(node)
            }
            None => match splittable.pop_first() {
                Some(key) => std::mem::take(&mut groups.entry(key).or_default().ready),
                None => break,
            },
        };
        for &next in step.iter().flat_map(|&node| &successors[node]) {
            blockers[next] -= 1;
            ready.extend((blockers[next] == 0).then_some(Reverse(next)));
        }
        steps.extend(Some(step).filter(|step| !step.is_empty()));
    }
    match graph.reached().find(|&node| blockers[node] > 0) {
        Some(node) => Err(graph.fault(node, "it depends on a cycle that is not a loop")),
        None => Ok(steps),
    }
}

#[derive(Default)]
struct Group {
    ready: Vec<NodeId>,
    blocked: usize,
}

impl Group {
    /// The whole group if this node is its last, and otherwise nothing.
    fn arrive(&mut self, node: NodeId) -> Vec<NodeId> {
        self.ready.push(node);
        self.blocked -= 1;
        if self.blocked == 0 { std::mem::take(&mut self.ready) } else { Vec::new() }
    }
}
