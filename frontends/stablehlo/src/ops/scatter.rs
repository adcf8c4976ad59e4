//! `scatter`. Updates apply in row-major order, and a block that would leave the tensor is dropped
//! whole.

use Elementwise::*;

use super::body::Computation;
use super::extremes::combine_all;
use super::gather::{Blocks, Names};
use super::prelude::*;

const SCATTER: Names = Names {
    block_axes: "update_window_dims",
    collapsed: "inserted_window_dims",
    started: "scatter_dims_to_operand_dims",
    batched: "input_batching_dims",
    batched_indices: "scatter_indices_batching_dims",
};

pub(super) fn rows() -> Vec<Lowering> {
    vec![Lowering::multi("scatter", scatter)]
}

fn scatter<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let count = node.operands().len() / 2;
    ensure!(
        node.operands().len() == 2 * count + 1,
        "needs indices, and one tensor of updates per input"
    );
    let inputs = &node.operands()[..count];
    let updates = &node.operands()[count + 1..];
    same_shape(inputs)?;
    same_shape(updates)?;
    let blocks = Blocks::new(node, &SCATTER, inputs[0], node.operand(count)?)?;
    let extents = inputs[0].dims()?;
    let space = per_axis(updates[0].dims()?, blocks.counts.len(), "update extents")?;
    for (&extent, count) in space.iter().zip(&blocks.counts) {
        check_shapes(&[extent], &[count.unwrap_or(extent)], "the operands")?;
    }
    let size = |axis: usize| blocks.follows[axis].map_or(b.index(1), |along| space[along]);
    let started: Vec<_> =
        (0..extents.len()).filter_map(|axis| Some((axis, blocks.starts[axis]?))).collect();
    let fits = |&(axis, start): &(usize, Val<'b>)| {
        start.greater_equal(0) & start.less_equal(extents[axis] - size(axis))
    };
    let is_inside = started.iter().map(fits).reduce(|a, b| a & b).unwrap_or(b.boolean(true));

    if is_inside.as_uniform().is_some_and(|holds| holds.to_i64() == Some(1)) {
        return write(node, &blocks, inputs, updates);
    }
    let write_all = || write(node, &blocks, inputs, updates);
    if is_inside.rank()? == 0 {
        return b.if_else(is_inside, write_all, || Ok(inputs.to_vec()));
    }
    // The blocks to drop go to a margin along one axis, which is then cut off.
    let write_with_margin = || {
        let margin_axis = started[0].0;
        let margin = |axis: usize| {
            if axis == margin_axis { size(axis) } else { b.index(0) }
        };
        let amounts: Vec<_> = (0..extents.len()).map(|axis| (b.index(0), margin(axis))).collect();
        let mut blocks = blocks.clone();
        for &(axis, start) in &started {
            let elsewhere = if axis == margin_axis { extents[axis] } else { b.index(0) };
            blocks.starts[axis] = Some(is_inside.select(start, elsewhere));
        }
        let padded: Vec<_> = inputs.iter().map(|input| input.pad(0, &amounts)).collect();
        let written = write(node, &blocks, &padded, updates)?;
        Ok(written.iter().map(|x| x.slice(margin_axis, 0, extents[margin_axis], 1)).collect())
    };
    // A margin copies the inputs, which would make a loop of small updates quadratic, and is seldom
    // needed.
    let are_all_inside = is_inside.reduce(And, &Vec::from_iter(0..is_inside.rank()?), false);
    b.if_else(are_all_inside, write_all, write_with_margin)
}

/// Applies updates that all lie inside the inputs.
fn write<'b>(
    node: &Node<'b>,
    blocks: &Blocks<'b>,
    inputs: &[Val<'b>],
    updates: &[Val<'b>],
) -> Result<Vec<Val<'b>>> {
    let body = Computation::new(node, &[inputs, updates].concat())?;
    let (follows, indices) = blocks.addresses(node.builder(), &updates[0].dims()?);
    let overwrites = body.trace(|args, results| Ok(results == &args[inputs.len()..]))?;
    let functions =
        if overwrites { None } else { body.as_maps(&[Add, Sub, Mul, Min, Max, And, Or, Xor])? };
    let is_known_body = overwrites || functions.is_some();
    if !is_known_body || indices.is_empty() {
        return write_one_by_one(&body, blocks, inputs, updates);
    }

    let scatter =
        |combine, pair: &[Val<'b>]| pair[0].scatter(&follows, &indices, pair[1], false, combine);
    let mut results = Vec::new();
    for (position, (&input, &update)) in inputs.iter().zip(updates).enumerate() {
        let pair = [input, update];
        results.push(match &functions {
            Some(functions) => combine_all(functions[position], &pair, |function, pair| {
                scatter(Some(function), pair)
            })?,
            None => scatter(None, &pair),
        });
    }
    Ok(results)
}

/// For any body: a loop over the elements of the updates, on flattened inputs.
fn write_one_by_one<'b>(
    body: &Computation<'_, 'b>,
    blocks: &Blocks<'b>,
    inputs: &[Val<'b>],
    updates: &[Val<'b>],
) -> Result<Vec<Val<'b>>> {
    let b = inputs[0].builder();
    let formula = body.formula(inputs.len())?;
    let extents = inputs[0].dims()?;
    let space = updates[0].dims()?;
    let mut offsets = b.index(0);
    for (axis, &extent) in extents.iter().enumerate() {
        offsets = offsets * extent + blocks.index(b, axis, &space);
    }
    let offsets = offsets.broadcast(&space).flatten();
    let flat =
        |tensors: &[Val<'b>]| -> Vec<_> { tensors.iter().map(|tensor| tensor.flatten()).collect() };
    let updates = flat(updates);
    let written = b.for_loop(offsets.dim(0), &flat(inputs), |step, so_far| {
        let offset = offsets.take(0, step, false);
        let old = so_far.iter().map(|x| x.take(0, offset, false));
        let new = formula.apply(
            &old.chain(updates.iter().map(|x| x.take(0, step, false))).collect::<Vec<_>>(),
        )?;
        Ok(so_far
            .iter()
            .zip(new)
            .map(|(x, new)| x.scatter(&[None], &[offset], new, false, None))
            .collect())
    })?;
    Ok(written.iter().map(|x| x.reshape(&extents)).collect())
}
