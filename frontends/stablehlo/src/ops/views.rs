//! Constants, shapes, and the ops that only move elements. An op with `dynamic` in its name takes
//! as operands what its plain form has in attributes or in its result's type.

use tenon_ir::limits::MAX_EXTENT;

use super::prelude::*;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        Lowering::new("constant", constant),
        Lowering::new("get_dimension_size", dimension_size),
        Lowering::new("iota", |node| iota(node, &declared_sizes(node)?)),
        Lowering::new("dynamic_iota", |node| iota(node, &given_sizes(node, 0)?)),
        Lowering::new("reshape", |node| Ok(node.operand(0)?.reshape(&declared_sizes(node)?))),
        Lowering::new("dynamic_reshape", |node| {
            Ok(node.operand(0)?.reshape(&given_sizes(node, 1)?))
        }),
        Lowering::new("broadcast_in_dim", |node| broadcast_in_dim(node, &declared_sizes(node)?)),
        Lowering::new("dynamic_broadcast_in_dim", |node| {
            broadcast_in_dim(node, &given_sizes(node, 1)?)
        }),
        Lowering::new("broadcast", |node| {
            let x = node.operand(0)?;
            Ok(x.broadcast(&[fixed_sizes(node, "broadcast_sizes")?, x.dims()?].concat()))
        }),
        Lowering::new("transpose", |node| {
            let x = node.operand(0)?;
            Ok(x.transpose(&axes(node, "permutation", x.rank()?)?))
        }),
        Lowering::new("reverse", |node| {
            let x = node.operand(0)?;
            Ok(axes(node, "dimensions", x.rank()?)?.into_iter().fold(x, Val::reverse))
        }),
        Lowering::new("concatenate", |node| {
            Ok(node.builder().concat(node.operands(), node.attr("dimension")?))
        }),
        Lowering::new("slice", |node| {
            let x = node.operand(0)?;
            let names = ["start_indices", "limit_indices", "strides"];
            slice(x, triples(names.map(|name| fixed_sizes(node, name)), x)?)
        }),
        Lowering::new("real_dynamic_slice", real_dynamic_slice),
        Lowering::new("pad", |node| {
            pad(
                node,
                ["edge_padding_low", "edge_padding_high", "interior_padding"]
                    .map(|name| fixed_sizes(node, name)),
            )
        }),
        Lowering::new("dynamic_pad", |node| pad(node, [2, 3, 4].map(|at| given_sizes(node, at)))),
        Lowering::new("dynamic_slice", dynamic_slice),
        Lowering::new("dynamic_update_slice", dynamic_update_slice),
    ]
}

fn constant<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    declared_element(node)?;
    Ok(node.builder().constant(node.attr::<&Dense>("value")?.clone()))
}

/// The check also lets the builder see through the cast, back to the extent.
fn dimension_size<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let extent = node.operand(0)?.dim(node.attr("dimension")?);
    node.builder().check(
        extent.less_equal(i32::MAX),
        "an extent of {} does not fit an i32",
        &[extent],
    )?;
    Ok(extent.cast(ElementType::I32))
}

fn iota<'b>(node: &Node<'b>, sizes: &[Val<'b>]) -> Result<Val<'b>> {
    Ok(node.builder().positions(sizes, node.attr("iota_dimension")?).cast(declared_element(node)?))
}

fn broadcast_in_dim<'b>(node: &Node<'b>, sizes: &[Val<'b>]) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let targets = per_axis(
        axes(node, "broadcast_dimensions", sizes.len())?,
        x.rank()?,
        "broadcast dimensions",
    )?;
    let mut order = Vec::from_iter(0..targets.len());
    order.sort_by_key(|&axis| targets[axis]);
    // Leading axes come from the broadcast itself.
    let first = targets.iter().copied().min().unwrap_or(sizes.len());
    let added: Vec<_> = (first..sizes.len())
        .filter(|axis| !targets.contains(axis))
        .map(|axis| axis - first)
        .collect();
    Ok(x.transpose(&order).unsqueeze(&added).broadcast(sizes))
}

/// The three lists of an op's settings, as one triple per axis.
fn triples<'b>(lists: [Result<Vec<Val<'b>>>; 3], x: Val<'b>) -> Result<Vec<[Val<'b>; 3]>> {
    let rank = x.rank()?;
    let lists = lists
        .into_iter()
        .map(|list| per_axis(list?, rank, "settings"))
        .collect::<Result<Vec<_>>>()?;
    Ok((0..rank).map(|axis| [0, 1, 2].map(|list| lists[list][axis])).collect())
}

/// JAX also writes this for a `dynamic_slice` of a symbolic size, and XLA turns it back into one. So
/// a block without strides is moved inside the tensor.
fn real_dynamic_slice<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let mut bounds = triples([1, 2, 3].map(|at| given_sizes(node, at)), x)?;
    for (axis, [start, limit, stride]) in bounds.iter_mut().enumerate() {
        let size = *limit - *start;
        let last_start = x.dim(axis) - size;
        if stride.as_int() == Some(1) && start.as_int() != Some(0) && *start != last_start {
            *start = (*start).min(last_start).max(0);
            *limit = *start + size;
        }
    }
    slice(x, bounds)
}

/// `bounds` has a start, a limit and a stride for each axis.
fn slice<'b>(mut x: Val<'b>, bounds: Vec<[Val<'b>; 3]>) -> Result<Val<'b>> {
    for (axis, [start, limit, stride]) in bounds.into_iter().enumerate() {
        x.builder().check(stride.greater(0), "the stride {} is not positive", &[stride])?;
        // A longer stride reads the same one element, and would wrap the count.
        let stride = stride.min(MAX_EXTENT);
        x = x.slice(axis, start, (limit - start).ceil_div(stride), stride);
    }
    Ok(x)
}

fn pad<'b>(node: &Node<'b>, amounts: [Result<Vec<Val<'b>>>; 3]) -> Result<Val<'b>> {
    let [x, fill] = node.first()?;
    let amounts = triples(amounts, x)?;
    let spread =
        amounts.iter().enumerate().fold(x, |x, (axis, &[.., gap])| dilate(x, axis, gap, fill));
    Ok(spread.pad(fill, &amounts.iter().map(|&[low, high, _]| (low, high)).collect::<Vec<_>>()))
}

/// Puts `gap` copies of `fill` between the elements along an axis.
pub(super) fn dilate<'b>(x: Val<'b>, axis: usize, gap: Val<'b>, fill: Val<'b>) -> Val<'b> {
    x.then(|b| {
        if gap.as_int() == Some(0) {
            return Ok(x);
        }
        b.check(gap.greater_equal(0), "the padding between elements is negative: {}", &[gap])?;
        let mut sizes = x.dims()?;
        let mut amounts = vec![(b.index(0), b.index(0)); x.rank()? + 1];
        (sizes[axis], amounts[axis + 1].1) = (sizes[axis] * (gap + 1), gap);
        let spread = x.unsqueeze(&[axis + 1]).pad(fill, &amounts).reshape(&sizes);
        Ok(spread.slice(axis, 0, (sizes[axis] - gap).max(0), 1))
    })
}

/// Moves the start of a block so that all of the block lies inside an extent.
pub(super) fn clamped_start<'b>(start: Val<'b>, size: Val<'b>, extent: Val<'b>) -> Result<Val<'b>> {
    start.builder().check(
        size.less_equal(extent),
        "a block of {} does not fit an extent of {}",
        &[size, extent],
    )?;
    Ok(if size == extent { size.like(0) } else { positions(start)?.clamp(0, extent - size) })
}

/// The starts of a block of `sizes` in the first operand, from the operands from `first` on.
fn block_starts<'b>(node: &Node<'b>, first: usize, sizes: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
    let extents = per_axis(node.operand(0)?.dims()?, sizes.len(), "extents")?;
    let start = |axis: usize| {
        clamped_start(node.operand(first + axis)?.reshape(&[]), sizes[axis], extents[axis])
    };
    (0..sizes.len()).map(start).collect()
}

fn dynamic_slice<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let sizes = fixed_sizes(node, "slice_sizes")?;
    let starts = block_starts(node, 1, &sizes)?;
    Ok((0..sizes.len())
        .fold(node.operand(0)?, |x, axis| x.slice(axis, starts[axis], sizes[axis], 1)))
}

fn dynamic_update_slice<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, update] = node.first()?;
    let b = node.builder();
    let sizes = update.dims()?;
    let starts = block_starts(node, 2, &sizes)?;
    let follows: Vec<_> =
        (0..sizes.len()).map(|axis| (sizes[axis] == x.dim(axis)).then_some(axis)).collect();
    let index = |axis: usize| {
        if sizes[axis] == b.index(1) {
            starts[axis]
        } else {
            b.positions(&sizes, axis) + starts[axis]
        }
    };
    let indices: Vec<_> =
        (0..sizes.len()).filter(|&axis| follows[axis].is_none()).map(index).collect();
    Ok(if indices.is_empty() { update } else { x.scatter(&follows, &indices, update, false, None) })
}
