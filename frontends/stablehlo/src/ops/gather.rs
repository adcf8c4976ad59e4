//! `gather`, and the layout of blocks that it shares with `scatter`.

use super::prelude::*;
use super::views::clamped_start;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        Lowering::new("gather", |node| gather(node, fixed_sizes(node, "slice_sizes")?)),
        Lowering::new("dynamic_gather", |node| gather(node, given_sizes(node, 2)?)),
    ]
}

/// The attributes that lay out an op's blocks.
pub(super) struct Names {
    pub block_axes: &'static str,
    pub collapsed: &'static str,
    pub started: &'static str,
    pub batched: &'static str,
    pub batched_indices: &'static str,
}

/// Blocks of a tensor, one per vector of indices, laid out in a *space*: a gather's result, or a
/// scatter's updates.
#[derive(Clone)]
pub(super) struct Blocks<'b> {
    /// For each axis of the tensor, the axis of the space that moves along it.
    pub follows: Vec<Option<usize>>,
    /// For each axis of the tensor, where the blocks start, in a shape that broadcasts to the
    /// space.
    pub starts: Vec<Option<Val<'b>>>,
    /// For each axis of the space, its extent if it runs over the blocks and not within one.
    pub counts: Vec<Option<Val<'b>>>,
}

impl<'b> Blocks<'b> {
    pub fn new(node: &Node<'b>, names: &Names, x: Val<'b>, indices: Val<'b>) -> Result<Self> {
        let rank = x.rank()?;
        let vector_axis = node.attr("index_vector_dim")?;
        let indices = if vector_axis == indices.rank()? {
            indices.unsqueeze(&[vector_axis])
        } else {
            indices
        };
        let started = axes(node, names.started, rank)?;
        let batched = axes(node, names.batched, rank)?;
        check_shapes(
            &[indices.dim(vector_axis)],
            &[node.builder().index(started.len() as i64)],
            "the operands",
        )?;
        ensure!(
            !started.iter().any(|axis| batched.contains(axis)),
            "a batch axis cannot be indexed"
        );

        let spanned = other_axes(rank, &[&axes(node, names.collapsed, rank)?, &batched]);
        let outer = other_axes(indices.rank()?, &[&[vector_axis]]);
        let space_rank = outer.len() + spanned.len();
        let within =
            per_axis(axes(node, names.block_axes, space_rank)?, spanned.len(), "block dimensions")?;
        let over = other_axes(space_rank, &[&within]);
        let mut blocks = Self {
            follows: vec![None; rank],
            starts: vec![None; rank],
            counts: vec![None; space_rank],
        };
        for (&axis, &along) in spanned.iter().zip(&within) {
            blocks.follows[axis] = Some(along);
        }
        for (&axis, &along) in outer.iter().zip(&over) {
            blocks.counts[along] = Some(indices.dim(axis));
        }

        let partners = per_axis(
            axes(node, names.batched_indices, indices.rank()?)?,
            batched.len(),
            "batch axes",
        )?;
        for (axis, partner) in batched.into_iter().zip(partners) {
            ensure!(partner != vector_axis, "the index vectors cannot lie along a batch axis");
            check_shapes(&[x.dim(axis)], &[indices.dim(partner)], "the operands")?;
            blocks.follows[axis] = Some(over[partner - usize::from(partner > vector_axis)]);
        }
        let is_single = outer.iter().all(|&axis| indices.dim(axis).as_int() == Some(1));
        let spread = blocks.counts.iter().map(|count| count.unwrap_or(node.builder().index(1)));
        let shape: Vec<_> = spread.filter(|_| !is_single).collect();
        for (column, axis) in started.into_iter().enumerate() {
            blocks.starts[axis] =
                Some(positions(indices.slice(vector_axis, column, 1, 1).reshape(&shape))?);
        }
        Ok(blocks)
    }

    /// The position along an axis of the tensor, for each point of the space.
    pub fn index(&self, b: &'b Builder, axis: usize, space: &[Val<'b>]) -> Val<'b> {
        let start = self.starts[axis].unwrap_or(b.index(0));
        let along = self.follows[axis].filter(|&along| space[along].as_int() != Some(1));
        along.map_or(start, |along| b.positions(space, along) + start)
    }

    /// The blocks in the terms of `core.gather`. There is an index unless the tensor is a scalar.
    pub fn addresses(
        &self,
        b: &'b Builder,
        space: &[Val<'b>],
    ) -> (Vec<Option<usize>>, Vec<Val<'b>>) {
        let is_unmoved =
            |axis: usize| self.starts[axis].is_none_or(|start| start.as_int() == Some(0));
        let mut follows: Vec<_> = (0..self.starts.len())
            .map(|axis| self.follows[axis].filter(|_| is_unmoved(axis)))
            .collect();
        if !follows.contains(&None) && !follows.is_empty() {
            follows[0] = None;
        }
        let indices = (0..follows.len())
            .filter(|&axis| follows[axis].is_none())
            .map(|axis| self.index(b, axis, space));
        let indices = indices.collect();
        (follows, indices)
    }
}

const GATHER: Names = Names {
    block_axes: "offset_dims",
    collapsed: "collapsed_slice_dims",
    started: "start_index_map",
    batched: "operand_batching_dims",
    batched_indices: "start_indices_batching_dims",
};

/// A block that would leave the tensor is moved inside it.
fn gather<'b>(node: &Node<'b>, sizes: Vec<Val<'b>>) -> Result<Val<'b>> {
    let [x, indices] = node.first()?;
    let b = node.builder();
    let sizes = per_axis(sizes, x.rank()?, "slice sizes")?;
    let mut blocks = Blocks::new(node, &GATHER, x, indices)?;
    let mut space = blocks.counts.clone();
    for (axis, &size) in sizes.iter().enumerate() {
        if let Some(along) = blocks.follows[axis] {
            space[along].get_or_insert(size);
        }
        if let Some(start) = &mut blocks.starts[axis] {
            *start = clamped_start(*start, size, x.dim(axis))?;
        }
    }
    let space: Vec<_> = space.into_iter().flatten().collect();
    let (follows, indices) = blocks.addresses(b, &space);
    Ok(if indices.is_empty() {
        x.broadcast(&space)
    } else {
        x.gather(&follows, &indices, &space, false)
    })
}
