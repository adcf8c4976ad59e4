//! `core.tree_ensemble`: one row down one tree at a time.

use tenon_ir::Number;
use tenon_ir::ops::library::tree_ensemble::{NODE_FIELDS, TREE_FIELDS};
use tenon_runtime::host::Tensor;

use crate::Result;
use crate::array::{Elements, Output};
use crate::meter::Meter;

pub fn tree_ensemble(
    meter: &Meter,
    operands: &[Tensor],
    targets: usize,
    keeps_maximum: bool,
) -> Result<Tensor<'static>> {
    let [keys, trees, nodes, leaves] = operands else {
        fail!("an ensemble has keys and three tables, not {operands:?}")
    };
    let rows = keys.extent(0)?;
    let width = leaves.extent(1)?;
    let mut scores = Output::new(meter, leaves.element_type(), &[rows, targets])?;
    if scores.len() == 0 {
        return scores.finish();
    }
    for row in 0..rows {
        meter.spend(targets)?;
        if keeps_maximum {
            for target in 0..targets {
                scores.set(row * targets + target, Number::Float(f64::NEG_INFINITY));
            }
        }
        for tree in 0..trees.extent(0)? {
            let [first_node, node_count, depth, first_leaf, first_target] =
                table_row::<TREE_FIELDS>(trees, tree)?.map(|field| field as usize);
            let tree = Tree { nodes, first_node, node_count, depth };
            let leaf = tree.leaf_of(meter, keys, row)?.saturating_add(first_leaf);
            ensure!(leaf < leaves.extent(0)?, "there is no leaf {leaf}");
            ensure!(first_target + width <= targets, "a tree has more than {targets} targets");

            meter.spend(width)?;
            for column in 0..width {
                let offset = row * targets + first_target + column;
                let score = scores.at(offset).to_f64();
                let weight = leaves.at(leaf * width + column).to_f64();
                let combined = match keeps_maximum {
                    true if weight > score => weight,
                    true => score,
                    false => score + weight,
                };
                scores.set(offset, Number::Float(combined));
            }
        }
    }
    scores.finish()
}

struct Tree<'a> {
    nodes: &'a Tensor<'a>,
    first_node: usize,
    node_count: usize,
    depth: usize,
}

impl Tree<'_> {
    /// The number, within the tree, of the leaf that a row of keys reaches.
    fn leaf_of(&self, meter: &Meter, keys: &Tensor, row: usize) -> Result<usize> {
        let columns = keys.extent(1)?;
        let key_mask = u64::MAX >> (u64::BITS - keys.element_type().bits());
        let mut position = 0;
        for _ in 0..=self.depth {
            meter.spend(NODE_FIELDS)?;
            ensure!(position < self.node_count, "a tree has no node {position}");
            let [column, first, span, next] =
                table_row::<NODE_FIELDS>(self.nodes, self.first_node + position)?;
            let next = next as usize;
            if next == position {
                return Ok(first as usize);
            }
            ensure!(next > position, "node {position} of a tree leads back to node {next}");
            ensure!(column < columns as u64, "there is no column {column} of keys");
            let key = keys.bits(row * columns + column as usize);
            let is_outside = key.wrapping_sub(first) & key_mask > span & key_mask;
            position = next.saturating_add(is_outside.into());
        }
        fail!("a tree is more than {} deep", self.depth)
    }
}

fn table_row<const FIELDS: usize>(table: &Tensor, row: usize) -> Result<[u64; FIELDS]> {
    ensure!(row < table.len() / FIELDS, "{table:?} has no row {row}");
    Ok(std::array::from_fn(|field| table.bits(row * FIELDS + field)))
}
