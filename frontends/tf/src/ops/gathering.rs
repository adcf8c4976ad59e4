//! Reading at positions that are data. An index out of range, or negative, fails.

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("Gather", |node| gather(node, Some(0))).returns("Tparams").lacks(&["batch_dims"]),
        op("GatherV2", |node| gather(node, Some(node.operand(2)?.int()?))).returns("Tparams"),
        op("ResourceGather", |node| gather(node, None)).returns("dtype"),
        op("GatherNd", gather_nd).returns("Tparams"),
        op("ResourceGatherNd", gather_nd).returns("dtype").lacks(&["bad_indices_policy"]),
        op("Where", |node| Ok(node.operand(0)?.nonzero())).returns("i64"),
        multi("DynamicPartition", "num_partitions*T", partition),
        op("UnravelIndex", unravel_index).returns("Tidx=i32"),
    ]
}

/// Without an axis, it is the first after the batch.
fn gather<'b>(node: &Node<'b>, axis: Option<i64>) -> Result<Val<'b>> {
    let [x, indices] = node.first()?;
    let extents = x.dims()?;
    let index_extents = indices.dims()?;
    let batch = match node.attr_or("batch_dims", 0)? {
        from_end @ ..0 => axis_in(from_end, index_extents.len())?,
        batch => batch as usize,
    };
    let axis = axis_in(axis.unwrap_or(batch as i64), extents.len())?;
    if batch == 0 {
        return Ok(x.take(axis, indices, false));
    }
    ensure!(
        batch <= axis.min(index_extents.len()),
        "batch_dims {batch} is out of range for axis {axis}"
    );
    check_shapes(
        &extents[..batch],
        &index_extents[..batch],
        "the batches of the data and the indices",
    )?;
    let space = [&extents[..axis], &index_extents[batch..], &extents[axis + 1..]].concat();
    let trailing = axis + index_extents.len() - batch..space.len();
    let follows: Vec<_> =
        (0..axis).map(Some).chain([None]).chain(trailing.clone().map(Some)).collect();
    let indices = indices.unsqueeze(&(batch..axis).chain(trailing).collect::<Vec<_>>());
    Ok(x.gather(&follows, &[indices], &space, false))
}

fn gather_nd<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, indices] = node.first()?;
    let Some(is_kept) = tuples_to_keep(node, x, indices)? else {
        return Ok(x.gather_nd(indices, 0, false));
    };
    let tuple_axis = is_kept.rank()?;
    let gathered = x.gather_nd(is_kept.unsqueeze(&[tuple_axis]).select(indices, 0), 0, false);
    Ok(is_kept.unsqueeze(&Vec::from_iter(tuple_axis..gathered.rank()?)).select(gathered, 0))
}

/// `x` with its leading axes, which must be those of `indices`, flattened into one.
pub(super) fn rows_for<'b>(x: Val<'b>, indices: Val<'b>) -> Result<Val<'b>> {
    let extents = x.dims()?;
    let leading = indices.dims()?;
    let (shared, row) = extents.split_at(leading.len().min(extents.len()));
    check_shapes(shared, &leading, "the indices and the data's leading axes")?;
    Ok(x.reshape(&[&[indices.count()], row].concat()))
}

fn partition<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [x, parts] = node.first()?;
    let count = node.result_count();
    let rows = rows_for(x, parts)?;
    let parts = parts.flatten();
    let are_valid = reduce_all(parts.greater_equal(0) & parts.less(count), Elementwise::And);
    node.builder().check(
        are_valid,
        &format!("a partition is out of range for {count} partitions"),
        &[],
    )?;
    Ok((0..count).map(|part| rows.take(0, parts.equal(part).nonzero().flatten(), false)).collect())
}

fn unravel_index<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [positions, shape] = node.first()?;
    let element = positions.element()?;
    let extents = shape.unpack_indices()?;
    ensure!(!extents.is_empty(), "the shape is empty");
    let (_, most) = finite_range(element);
    let mut count = b.index(1);
    for &extent in &extents {
        b.check(extent.greater(0), "an extent of the shape is {}", &[extent])?;
        let fits = count.less_equal(count.like(most) / extent);
        b.check(fits, &format!("the shape has more elements than {element} can count"), &[])?;
        count = count * extent;
    }
    let positions = positions.cast(ElementType::I64);
    let are_inside =
        reduce_all(positions.greater_equal(0) & positions.less(count), Elementwise::And);
    b.check(are_inside, "an index is out of range for {} elements", &[count])?;
    let along = |axis: usize| positions / b.product(&extents[axis + 1..]) % extents[axis];
    Ok(b.stack(&(0..extents.len()).map(along).collect::<Vec<_>>(), 0).cast(element))
}
