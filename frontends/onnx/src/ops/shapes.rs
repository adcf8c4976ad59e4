//! Operators that read a shape, or rearrange all of a tensor's elements.

use tenon_frontend_common::operands::dims_of;
use tenon_ir::build::{Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};

use super::op;
use super::operands::{Settings, required};

/// Squeeze without axes branches on at most this many dynamic extents.
const MAX_UNDECIDED_AXES: usize = 3;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("Concat", 4, |node| {
            Ok(node
                .builder()
                .concat(node.operands(), axis_in(node.attr("axis")?, node.operand(0)?.rank()?)?))
        }),
        op("DepthToSpace", 1, depth_to_space),
        op("Expand", 8, expand),
        op("Flatten", 1, |node| flatten(node.operand(0)?, node.attr_or("axis", 1)?)),
        op("Identity", 1, |node| node.operand(0)),
        op("Reshape", 5, reshape),
        op("Shape", 1, shape),
        op("Size", 1, |node| Ok(node.operand(0)?.count())),
        op("SpaceToDepth", 1, space_to_depth),
        op("Squeeze", 1, squeeze),
        op("Tile", 6, tile),
        op("Transpose", 1, transpose),
        op("Unsqueeze", 1, unsqueeze),
    ]
}

fn shape<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let extents = node.operand(0)?.dims()?;
    let rank = extents.len() as i64;
    let bound = |axis: i64| (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize;
    let start = bound(node.attr_or("start", 0)?);
    let end = bound(node.attr_or("end", rank)?);
    Ok(node.builder().shape(&extents[start..end.max(start)]))
}

fn reshape<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let mut sizes = node.operand(1)?.unpack_indices()?;
    if node.attr_or("allowzero", false)? {
        return Ok(x.reshape_inferred(&sizes));
    }
    // A size of 0 copies the input's extent. Wherever that cannot change it, a size stays the
    // symbol that it is.
    let fits_as_given = b.product(&sizes) == x.count();
    for (size, extent) in sizes.iter_mut().zip(x.dims()?) {
        match size.as_int() {
            Some(0) => *size = extent,
            Some(_) => {}
            None if b.poly(extent).over(&b.poly(*size)).is_some() => {}
            None if fits_as_given => {
                let message = "cannot reshape: a size of 0 copies an extent of {}, but the shape calls for none";
                b.check(size.not_equal(0) | extent.equal(0), message, &[extent])?;
            }
            None => *size = size.equal(0).select(extent, *size),
        }
    }
    Ok(x.reshape_inferred(&sizes))
}

/// A matrix whose columns are the axes from `axis` on, which may be none.
pub(super) fn flatten(x: Val, axis: i64) -> Result<Val> {
    let b = x.builder();
    let extents = x.dims()?;
    let axis =
        if axis == extents.len() as i64 { extents.len() } else { axis_in(axis, extents.len())? };
    Ok(x.reshape(&[b.product(&extents[..axis]), b.product(&extents[axis..])]))
}

fn squeeze<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    if let Some(axes) = node.axes(1, x.rank()?)?.filter(|axes| !axes.is_empty()) {
        return Ok(x.squeeze(&axes));
    }
    if x.dims()?.iter().filter(|extent| extent.as_int().is_none()).count() > MAX_UNDECIDED_AXES {
        x.static_shape()?;
    }
    without_unit_axes(x, &[], &x.dims()?)
}

/// Reshapes to `kept` and those of `rest` that are not 1. Branching keeps the result's rank the
/// only unknown.
fn without_unit_axes<'b>(x: Val<'b>, kept: &[Val<'b>], rest: &[Val<'b>]) -> Result<Val<'b>> {
    let Some((&extent, rest)) = rest.split_first() else {
        return Ok(x.reshape(kept));
    };
    let keeping = |kept: &[Val<'b>]| Ok(vec![without_unit_axes(x, kept, rest)?]);
    Ok(x.builder().if_else(
        extent.equal(1),
        || keeping(kept),
        || keeping(&[kept, &[extent]].concat()),
    )?[0])
}

fn unsqueeze<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let added = required(node.indices("axes", 1), "axes")?.len();
    Ok(x.unsqueeze(&required(node.axes(1, x.rank()? + added), "axes")?))
}

fn transpose<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    Ok(x.transpose(&node.attr_or("perm", (0..x.rank()?).rev().collect::<Vec<_>>())?))
}

fn expand<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, sizes] = node.first()?;
    Ok(b.broadcast_together(&[x, b.boolean(false).broadcast(&sizes.unpack_indices()?)])?[0])
}

fn tile<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, repeats] = node.first()?;
    Ok(x.tile(&repeats.unpack_counted(x.rank()?, "repeats")?))
}

/// The side of a block, and whether a block's elements are adjacent channels.
fn blocks<'b>(node: &Node<'b>) -> Result<(Val<'b>, bool)> {
    Ok((node.positive("blocksize", None)?, node.choice("mode", &[("DCR", false), ("CRD", true)])?))
}

fn depth_to_space<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let (side, are_adjacent) = blocks(node)?;
    let [batch, channels, height, width] = dims_of(x, "the input")?;
    let depth = channels / (side * side);
    let spread = if are_adjacent {
        x.reshape(&[batch, depth, side, side, height, width]).transpose(&[0, 1, 4, 2, 5, 3])
    } else {
        x.reshape(&[batch, side, side, depth, height, width]).transpose(&[0, 3, 4, 1, 5, 2])
    };
    Ok(spread.reshape(&[batch, depth, height * side, width * side]))
}

fn space_to_depth<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let (side, are_adjacent) = blocks(node)?;
    let [batch, channels, height, width] = dims_of(x, "the input")?;
    let perm = if are_adjacent { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
    let split = x.reshape(&[batch, channels, height / side, side, width / side, side]);
    Ok(split.transpose(&perm).reshape(&[
        batch,
        channels * side * side,
        height / side,
        width / side,
    ]))
}
