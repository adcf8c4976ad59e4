//! Walks from node to node, several at once: of one row down several trees, or of several rows
//! down one.
//!
//! A step is two loads that wait for each other. The walks of a group take their steps in turn, so
//! the processor always has another to get on with. One that has reached its leaf stays there.

use super::MALFORMED;
use super::tables::{Key, Node, NodeRow, Tables, Tree, Unaligned, Weight};
use crate::kernels::Error;
use crate::kernels::pacer::Pacer;

/// The walks in a group, whose positions just fit the registers of x86-64.
const WALKS: usize = 8;
/// A step takes about as long as this many multiply-adds.
const WORK_PER_STEP: usize = 16;

/// Moves each walk of a group by up to `steps` steps.
#[inline(always)]
fn descend(
    positions: &mut [usize; WALKS],
    steps: usize,
    step: impl Fn(usize, usize) -> Option<usize>,
) -> Option<()> {
    let mut progress = 0;
    for _ in 0..steps {
        let mut total: usize = 0;
        for (walk, position) in positions.iter_mut().enumerate() {
            *position = step(walk, *position)?;
            total = total.wrapping_add(*position);
        }
        // Positions only grow, so all are at leaves. In a lopsided tree that is soon.
        if total <= progress {
            break;
        }
        progress = total;
    }
    Some(())
}

/// Takes the first `rows` of a tile from their positions to leaves.
pub(super) fn finish_tile<K: Key, const ROWS: usize>(
    nodes: &[NodeRow<K>],
    tile: &[[K; ROWS]],
    positions: &mut [u32; ROWS],
    rows: usize,
    steps: usize,
    pacer: &mut Pacer,
) -> Result<(), Error> {
    let groups = positions.as_chunks_mut::<WALKS>().0;
    for (number, group) in groups.iter_mut().enumerate().take(rows.div_ceil(WALKS)) {
        pacer.spend(steps * WALKS * WORK_PER_STEP)?;
        let mut positions = group.map(|position| position as usize);
        let step = |walk, position| {
            let node = Node::<K>::read(nodes.get(position)?);
            Some(node.step(tile.get(node.column)?[number * WALKS + walk]))
        };
        descend(&mut positions, steps, step).ok_or(MALFORMED)?;
        *group = positions.map(|position| position as u32);
    }
    Ok(())
}

/// Combines the leaves that one row reaches in all trees into its scores.
pub(super) fn score_row<K: Key, W: Weight>(
    tables: &Tables<K, W>,
    keys: &[Unaligned<K>],
    scores: &mut [W],
    pacer: &mut Pacer,
) -> Result<(), Error> {
    if let ([score], true) = (&mut *scores, tables.adds_single_weights()) {
        // In a register, each addition need not wait for the store of the one before.
        let mut total = *score;
        for_each_leaf(tables, keys, pacer, |tree, leaf| {
            total = total + tables.single_weight(tree, leaf)?;
            Some(())
        })?;
        *score = total;
        return Ok(());
    }
    for_each_leaf(tables, keys, pacer, |tree, leaf| tables.add_leaf(tree, leaf, scores))
}

#[inline(always)]
fn for_each_leaf<K: Key, W: Weight>(
    tables: &Tables<K, W>,
    keys: &[Unaligned<K>],
    pacer: &mut Pacer,
    mut visit: impl FnMut(&Tree, &NodeRow<K>) -> Option<()>,
) -> Result<(), Error> {
    let nodes = tables.nodes;
    for trees in tables.trees.chunks(WALKS) {
        // The spare walks of the last group repeat its first.
        let mut roots = [trees[0].get().first_node as usize; WALKS];
        let mut steps = 0;
        for (root, tree) in roots.iter_mut().zip(trees) {
            *root = tree.get().first_node as usize;
            steps = steps.max(tree.get().depth as usize);
        }
        pacer.spend(WALKS * (steps * WORK_PER_STEP + tables.width))?;

        let mut positions = roots;
        let step = |walk: usize, position| {
            let node = Node::<K>::read(nodes.get(position)?);
            Some(node.step(keys.get(node.column)?.get()).wrapping_add(roots[walk]))
        };
        descend(&mut positions, steps, step).ok_or(MALFORMED)?;
        for (tree, position) in trees.iter().zip(positions) {
            nodes.get(position).and_then(|leaf| visit(&tree.get(), leaf)).ok_or(MALFORMED)?;
        }
    }
    Ok(())
}
