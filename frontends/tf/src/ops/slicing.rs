//! Taking tensors apart. Every result is a view, whether its bounds are constants or not.

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("Slice", slice),
        op("StridedSlice", |node| strided_slice(node, node.operand(0)?)),
        op("TensorStridedSliceUpdate", |node| update_slice(node, node.operand(0)?)),
        op("StridedSliceGrad", strided_slice_gradient),
        multi("Split", "num_split*T", split_evenly),
        multi("SplitV", "num_split*T", split),
        multi("Unpack", "num*T", unpack),
    ]
}

fn slice<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [mut x, starts, sizes] = node.first()?;
    let rank = x.rank()?;
    let starts = starts.unpack_indices()?;
    let sizes = sizes.unpack_indices()?;
    ensure!(
        starts.len() == rank && sizes.len() == rank,
        "needs one start and one size per axis of {}",
        x.ty()
    );
    for (axis, (start, size)) in starts.into_iter().zip(sizes).enumerate() {
        let is_inside = start.greater_equal(0) & start.less_equal(x.dim(axis));
        node.builder().check(
            is_inside,
            "the start {} is out of range for an extent of {}",
            &[start, x.dim(axis)],
        )?;
        x = x.slice(axis, start, size.equal(-1).select(x.dim(axis) - start, size), 1);
    }
    Ok(x)
}

/// Python's `x[...]`. Operands 1 to 3 and the masks describe one subscript per position.
fn strided_slice<'b>(node: &Node<'b>, mut x: Val<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let rank = x.rank()?;
    let [_, begin, end, strides] = node.first()?;
    let begin = begin.unpack_indices()?;
    let end = end.unpack_indices()?;
    let strides = strides.unpack_indices()?;
    let count = begin.len();
    ensure!(
        end.len() == count && strides.len() == count,
        "begin, end and strides differ in length"
    );
    let mask =
        |name| node.attr_or(name, 0i64).map(|bits| move |at: usize| at < 64 && bits >> at & 1 == 1);
    let is_ellipsis = mask("ellipsis_mask")?;
    let is_new = mask("new_axis_mask")?;
    let is_index = mask("shrink_axis_mask")?;
    let is_open_begin = mask("begin_mask")?;
    let is_open_end = mask("end_mask")?;
    ensure!(
        (0..count).filter(|&at| is_ellipsis(at)).count() <= 1,
        "a subscript has more than one ellipsis"
    );
    let named = (0..count).filter(|&at| !is_ellipsis(at) && !is_new(at)).count();
    ensure!(named <= rank, "{named} subscripts are too many for {}", x.ty());

    let mut axis = 0;
    let mut shape = Vec::new();
    for at in 0..count {
        if is_ellipsis(at) {
            shape.extend(&x.dims()?[axis..axis + rank - named]);
            axis += rank - named;
        } else if is_new(at) {
            shape.push(b.index(1));
        } else if is_index(at) {
            let extent = x.dim(axis);
            let position = begin[at].less(0).select(begin[at] + extent, begin[at]);
            let is_inside = position.greater_equal(0) & position.less(extent);
            b.check(
                is_inside,
                "index {} is out of range for an extent of {}",
                &[begin[at], extent],
            )?;
            x = x.slice(axis, position, 1, 1);
            axis += 1;
        } else {
            let start = (!is_open_begin(at)).then_some(begin[at]);
            let stop = (!is_open_end(at)).then_some(end[at]);
            x = x.slice_range(axis, start, stop, strides[at]);
            shape.push(x.dim(axis));
            axis += 1;
        }
    }
    shape.extend(&x.dims()?[axis..]);
    Ok(x.reshape(&shape))
}

/// Writes operand 4 where [`strided_slice`] would read.
fn update_slice<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let positions = strided_slice(node, node.builder().iota(x.count()).reshape(&x.dims()?))?;
    let updates = node.operand(4)?.broadcast(&positions.dims()?);
    Ok(x.flatten().scatter(&[None], &[positions], updates, false, None).reshape(&x.dims()?))
}

fn strided_slice_gradient<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    update_slice(node, node.operand(4)?.like(0).broadcast(&node.operand(0)?.unpack_indices()?))
}

fn split_evenly<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [axis, x] = node.first()?;
    let count = node.result_count();
    let axis = axis_of(x, axis)?;
    ensure!(count > 0, "cannot split into no parts");
    let message = format!("an extent of {{}} does not split evenly into {count} parts");
    node.builder().check((x.dim(axis) % count).equal(0), &message, &[x.dim(axis)])?;
    let size = x.dim(axis) / count;
    Ok((0..count).map(|part| x.slice(axis, size * part, size, 1)).collect())
}

/// One size may be -1, for what the others leave.
fn split<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [x, sizes, axis] = node.first()?;
    let axis = axis_of(x, axis)?;
    let sizes = sizes.unpack_indices()?;
    ensure!(
        sizes.len() == node.result_count(),
        "has {} sizes for {} results",
        sizes.len(),
        node.result_count()
    );
    let left = sizes.iter().fold(x.dim(axis), |left, size| left - size.max(0));
    x.split(axis, &sizes.iter().map(|&size| size.equal(-1).select(left, size)).collect::<Vec<_>>())
}

fn unpack<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let x = node.operand(0)?;
    let count = node.result_count();
    let axis = axis_in(node.attr_or("axis", 0)?, x.rank()?)?;
    let message = format!("cannot unpack an extent of {{}} into {count} tensors");
    node.builder().check(x.dim(axis).equal(count), &message, &[x.dim(axis)])?;
    Ok((0..count).map(|position| x.slice(axis, position, 1, 1).squeeze(&[axis])).collect())
}
