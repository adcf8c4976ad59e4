//! Reading shapes, and rearranging, repeating, joining and padding tensors.

use tenon_frontend_common::compose::{Border, Padding, Sequences};

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("Shape", |node| shape(node, node.operand(0)?)).returns("out_type=i32"),
        op("VariableShape", |node| shape(node, node.operand(0)?)).returns("out_type=i32"),
        multi("ShapeN", "N*out_type=i32", |node| {
            node.operands().iter().map(|&x| shape(node, x)).collect()
        }),
        op("Size", |node| narrowed(node, node.operand(0)?.count())).returns("out_type=i32"),
        op("Rank", |node| Ok(node.builder().scalar(ElementType::I32, node.operand(0)?.rank()?)))
            .returns("i32"),
        op("BroadcastArgs", broadcast_args).returns("T=i32"),
        op("Reshape", |node| {
            Ok(node.operand(0)?.reshape_inferred(&node.operand(1)?.unpack_indices()?))
        }),
        op("ExpandDims", expand_dims),
        op("Squeeze", squeeze),
        op("Transpose", transpose),
        op("ConjugateTranspose", |node| Ok(transpose(node)?.conj())),
        op("BroadcastTo", |node| {
            Ok(node.operand(0)?.broadcast(&node.operand(1)?.unpack_indices()?))
        }),
        op("Tile", tile),
        op("Pack", pack),
        op("ParallelConcat", |node| {
            node.operand(0).map(|_| node.builder().concat(node.operands(), 0))
        }),
        op("Concat", |node| concat(node.operands().split_first())),
        op("ConcatV2", |node| concat(node.operands().split_last())),
        op("Pad", pad),
        op("PadV2", pad),
        op("MirrorPad", |node| mirror_pad(node, node.first()?)),
        op("Reverse", reverse_by_mask),
        op("ReverseV2", reverse),
        op("ReverseSequence", reverse_sequence),
        op("Roll", roll),
    ]
}

fn shape<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let extents = match x.ty() {
        // A list is one variant.
        Type::List(_) => Vec::new(),
        Type::Optional(_) => vec![super::lists::from_variant_vector(x).list_length()],
        _ => x.dims()?,
    };
    let extents =
        extents.into_iter().map(|extent| narrowed(node, extent)).collect::<Result<Vec<_>>>()?;
    Ok(node.builder().shape(&extents).cast(result_element(node, "out_type", 0)?))
}

/// A size as the op's `out_type`, which it must fit.
fn narrowed<'b>(node: &Node<'b>, size: Val<'b>) -> Result<Val<'b>> {
    let element = result_element(node, "out_type", 0)?;
    if element == ElementType::I32 {
        node.builder().check(
            size.less_equal(i32::MAX),
            "the size {} is too large for an int32",
            &[size],
        )?;
    }
    Ok(size.cast(element))
}

fn broadcast_args<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [left, right] = node.first()?;
    let shapes = [left.unpack_indices()?, right.unpack_indices()?];
    for (&x, &y) in shapes[0].iter().rev().zip(shapes[1].iter().rev()) {
        b.check(
            x.equal(y) | x.equal(1) | y.equal(1),
            "the extents {} and {} do not broadcast",
            &[x, y],
        )?;
    }
    Ok(b.shape(&b.broadcast_extents(&shapes[0], &shapes[1])).cast(left.element()?))
}

fn expand_dims<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, axis] = node.first()?;
    let rank = x.rank()? + 1;
    Ok(x.unsqueeze(&[axis_in(axis.int()?, rank)?]))
}

fn squeeze<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let listed: Vec<i64> = node.attr_or("squeeze_dims", Vec::new())?;
    if !listed.is_empty() {
        return Ok(x.squeeze(
            &listed.into_iter().map(|axis| axis_in(axis, x.rank()?)).collect::<Result<Vec<_>>>()?,
        ));
    }
    let shape = x.static_shape()?;
    Ok(x.squeeze(&(0..shape.len()).filter(|&axis| shape[axis] == 1).collect::<Vec<_>>()))
}

fn transpose<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, perm] = node.first()?;
    Ok(x.transpose(&axes_of(x, perm)?))
}

fn tile<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, multiples] = node.first()?;
    Ok(x.tile(&multiples.unpack_counted(x.rank()?, "multiples")?))
}

fn pack<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let rank = node.operand(0)?.rank()?;
    let axis = axis_in(node.attr_or("axis", 0)?, rank + 1)?;
    Ok(if rank == 0 { b.pack(node.operands()) } else { b.stack(node.operands(), axis) })
}

fn concat<'b>(operands: Option<(&Val<'b>, &[Val<'b>])>) -> Result<Val<'b>> {
    let Some((&axis, parts @ &[first, ..])) = operands else {
        return Err(Error::invalid("there is nothing to join"));
    };
    Ok(first.builder().concat(parts, axis_of(first, axis)?))
}

fn pad<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, amounts] = node.first()?;
    Ok(x.pad(node.optional_operand(2).map_or(x.like(0), scalar), &pairs(amounts)?))
}

pub(super) fn mirror_border(node: &Node) -> Result<Border> {
    match node.attr("mode")? {
        "REFLECT" => Ok(Border::Reflect),
        "SYMMETRIC" => Ok(Border::Symmetric),
        other => Err(Error::invalid(format!("there is no mode {other:?}"))),
    }
}

pub(super) fn mirror_pad<'b>(node: &Node<'b>, [x, amounts]: [Val<'b>; 2]) -> Result<Val<'b>> {
    let border = mirror_border(node)?;
    let skipped = i64::from(border == Border::Reflect);
    let amounts = pairs(amounts)?;
    ensure!(amounts.len() == x.rank()?, "has {} pairs of paddings for {}", amounts.len(), x.ty());
    for (&(low, high), extent) in amounts.iter().zip(x.dims()?) {
        let fits = low.max(high).less_equal((extent - skipped).max(0));
        node.builder().check(
            fits,
            "a padding of {} is too large to mirror an extent of {}",
            &[low.max(high), extent],
        )?;
    }
    Ok(x.pad_from(border, &amounts))
}

fn reverse_by_mask<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let mask = node.operand(1)?.ints()?;
    ensure!(mask.len() == x.rank()?, "has {} flags for {}", mask.len(), x.ty());
    Ok((0..mask.len()).filter(|&axis| mask[axis] != 0).fold(x, Val::reverse))
}

fn reverse<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, axes] = node.first()?;
    let axes = axes_of(x, axes)?;
    ensure!(
        (0..axes.len()).all(|next| !axes[..next].contains(&axes[next])),
        "the axes {axes:?} repeat"
    );
    Ok(axes.into_iter().fold(x, Val::reverse))
}

fn reverse_sequence<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, lengths] = node.first()?;
    let time = axis_in(node.attr("seq_dim")?, x.rank()?)?;
    let batch = axis_in(node.attr_or("batch_dim", 0)?, x.rank()?)?;
    Ok(x.reverse_prefixes(time, batch, lengths))
}

fn roll<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, shifts, axes] = node.first()?;
    let axes = axes_of(x, axes)?;
    let shifts = shifts.unpack_indices()?;
    ensure!(axes.len() == shifts.len(), "has {} shifts for {} axes", shifts.len(), axes.len());
    Ok(axes.into_iter().zip(shifts).fold(x, |x, (axis, shift)| {
        let extent = x.dim(axis);
        let wrapped = shift.floor_mod(x.dim(axis).max(1));
        let parts =
            [x.slice(axis, extent - wrapped, wrapped, 1), x.slice(axis, 0, extent - wrapped, 1)];
        node.builder().concat(&parts, axis)
    }))
}
