//! Sparse tensors, and the ops that rearrange their entries.
//!
//! Values are only gathered and joined, so they may have any element type.

use Elementwise::And;

use super::partitions::occurrences;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let sparse = "output_indices:i64 output_values:T output_shape:i64";
    vec![
        multi("SparseReshape", "output_indices:i64 output_shape:i64", reshape),
        multi("SparseReorder", "output_indices:i64 output_values:T", |node| {
            let sorted = Sparse::new(node.first()?)?.sorted();
            Ok(vec![sorted.indices, sorted.values])
        }),
        multi("SparseSlice", sparse, slice),
        multi("SparseConcat", sparse, concat),
        multi(
            "SparseSplit",
            "output_indices:num_split*i64 output_values:num_split*T output_shape:num_split*i64",
            split,
        ),
        multi(
            "SparseFillEmptyRows",
            "output_indices:i64 output_values:T empty_row_indicator:i1 reverse_index_map:i64",
            |node| {
                let [indices, values, shape, default] = node.first()?;
                fill_empty_rows(Sparse::new([indices, values, shape])?, default)
            },
        ),
        multi(
            "RaggedFillEmptyRows",
            "output_value_rowids:i64 output_values:T empty_row_indicator:i1 reverse_index_map:i64",
            |node| {
                let [ids, values, rows, default] = node.first()?;
                let column = Sparse::new([ids.unsqueeze(&[1]), values, rows.flatten()])?;
                let mut results = fill_empty_rows(column, default)?;
                results[0] = results[0].flatten();
                Ok(results)
            },
        ),
    ]
}

#[derive(Clone)]
pub(super) struct Sparse<'b> {
    /// An `i64` matrix, with a row for each entry and a column for each axis.
    pub indices: Val<'b>,
    pub values: Val<'b>,
    pub shape: Vec<Val<'b>>,
}

impl<'b> Sparse<'b> {
    pub fn new([indices, values, shape]: [Val<'b>; 3]) -> Result<Self> {
        let (indices, shape) = indices_and_shape(indices, shape)?;
        check_shapes(&values.dims()?, &[indices.dim(0)], "the values and a column of the indices")?;
        Ok(Self { indices, values, shape })
    }

    /// Its three tensors.
    pub fn results(&self) -> Vec<Val<'b>> {
        vec![self.indices, self.values, self.indices.builder().shape(&self.shape)]
    }

    /// Each entry's index along an axis.
    pub fn column(&self, axis: usize) -> Val<'b> {
        column(self.indices, axis)
    }

    /// The entries at a vector of positions.
    pub fn take(&self, positions: Val<'b>) -> Self {
        Self {
            indices: self.indices.take(0, positions, false),
            values: self.values.take(0, positions, false),
            shape: self.shape.clone(),
        }
    }

    /// The entries in row-major order.
    pub fn sorted(&self) -> Self {
        // Stable sorts, from the last axis. One number for an entry's position might not fit.
        let mut order = self.indices.builder().iota(self.indices.dim(0));
        for axis in (0..self.shape.len()).rev() {
            order = order.take(0, self.column(axis).take(0, order, false).argsort(false), false);
        }
        self.take(order)
    }

    /// The part of that shape which begins at the `starts`.
    fn window(&self, starts: &[Val<'b>], shape: Vec<Val<'b>>) -> Self {
        let b = self.indices.builder();
        let indices = self.indices - b.shape(starts);
        let is_inside = indices.greater_equal(0) & indices.less(b.shape(&shape));
        let kept = is_inside.reduce(And, &[1], false).nonzero().flatten();
        Self { indices, values: self.values, shape }.take(kept)
    }
}

/// Checks the two against each other. Either may be the one that tells the rank.
fn indices_and_shape<'b>(indices: Val<'b>, shape: Val<'b>) -> Result<(Val<'b>, Vec<Val<'b>>)> {
    let b = indices.builder();
    let [count, width] = dims_of(indices, "the indices")?;
    let [rank] = dims_of(shape, "the dense shape")?;
    b.check(width.equal(rank), "the indices have {} columns for {} axes", &[width, rank])?;
    let rank = if width.as_int().is_some() { width } else { rank };
    let shape = shape.reshape(&[rank]).unpack_indices()?;
    for &extent in &shape {
        b.check(extent.greater_equal(0), "the dense shape has an extent of {}", &[extent])?;
    }
    Ok((indices.cast(ElementType::I64).reshape(&[count, b.index(shape.len() as i64)]), shape))
}

fn column(matrix: Val, position: usize) -> Val {
    matrix.slice(1, position, 1, 1).flatten()
}

/// The number of elements of a dense shape. It is never stored, so only `i64` limits it.
fn volume<'b>(b: &'b Builder, shape: &[Val<'b>]) -> Result<Val<'b>> {
    let mut volume = b.index(1);
    for &extent in shape {
        let fits = volume.less_equal(b.index(i64::MAX) / extent.max(1));
        b.check(fits, "a dense shape has more elements than i64 can count", &[])?;
        volume = volume * extent;
    }
    Ok(volume)
}

fn reshape<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [indices, old_shape, wanted] = node.first()?;
    let (indices, old_shape) = indices_and_shape(indices, old_shape)?;
    dims_of::<1>(wanted, "the new shape")?;
    let wanted = wanted.unpack_indices()?;

    let mut open_count = b.index(0);
    let mut given = Vec::new();
    for &extent in &wanted {
        b.check(extent.greater_equal(-1), "the new shape has an extent of {}", &[extent])?;
        open_count = open_count + extent.less(0).select(1, 0);
        given.push(extent.less(0).select(1, extent));
    }
    let total = volume(b, &old_shape)?;
    let given = volume(b, &given)?;
    let can_infer = open_count.equal(0) | (open_count.equal(1) & given.greater(0));
    b.check(can_infer, "the extent of -1 in the new shape could be any", &[])?;
    let inferred = total / given.max(1);
    let shape: Vec<_> = wanted.iter().map(|&size| size.less(0).select(inferred, size)).collect();
    let new_total = b.product(&shape);
    b.check(new_total.equal(total), "cannot reshape {} elements to {}", &[total, new_total])?;

    let count = indices.dim(0);
    let mut offsets = b.index(0).broadcast(&[count]);
    for (axis, &extent) in old_shape.iter().enumerate() {
        offsets = offsets * extent + column(indices, axis);
    }
    let Some((_, inner)) = shape.split_first() else {
        return Ok(vec![indices.slice(1, 0, 0, 1), b.shape(&[])]);
    };
    let mut columns = Vec::new();
    for &extent in inner.iter().rev() {
        columns.push(offsets % extent.max(1));
        offsets = offsets / extent.max(1);
    }
    columns.push(offsets);
    columns.reverse();
    Ok(vec![b.stack(&columns, 1), b.shape(&shape)])
}

fn slice<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [indices, values, shape, starts, sizes] = node.first()?;
    let x = Sparse::new([indices, values, shape])?;
    let starts = starts.unpack_counted(x.shape.len(), "starts")?;
    let sizes = sizes.unpack_counted(x.shape.len(), "sizes")?;
    let mut shape = Vec::new();
    for ((&extent, &start), size) in x.shape.iter().zip(&starts).zip(sizes) {
        node.builder().check(size.greater_equal(0), "a size is negative: {}", &[size])?;
        shape.push(size.min((extent - start).max(0)));
    }
    Ok(x.window(&starts, shape).results())
}

/// If the extent is no multiple of the number of parts, the first parts are one longer.
fn split<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [axis, indices, values, shape] = node.first()?;
    let x = Sparse::new([indices, values, shape])?;
    let axis = axis_in(axis.int()?, x.shape.len())?;
    let count = node.result_count() / 3;
    let extent = x.shape[axis];
    ensure!(count > 0, "num_split must be positive");
    let message = format!("cannot split an extent of {{}} into {count} parts");
    b.check(extent.greater_equal(count), &message, &[extent])?;

    let mut starts = vec![b.index(0); x.shape.len()];
    let mut parts = Vec::new();
    for part in 0..count {
        let mut shape = x.shape.clone();
        shape[axis] = extent / count + (extent % count).greater(part).select(1, 0);
        let end = starts[axis] + shape[axis];
        parts.push(x.window(&starts, shape).results());
        starts[axis] = end;
    }
    Ok((0..3).flat_map(|tensor| parts.iter().map(move |part| part[tensor])).collect())
}

fn concat<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let operands = node.operands();
    let count = operands.len() / 3;
    ensure!(
        count > 0 && operands.len() % 3 == 0,
        "needs indices, values and a shape for each part"
    );
    let part = |at: usize| Sparse::new([0, 1, 2].map(|tensor| operands[tensor * count + at]));
    let parts = (0..count).map(part).collect::<Result<Vec<_>>>()?;
    let mut shape = parts[0].shape.clone();
    let axis = axis_in(node.attr("concat_dim")?, shape.len())?;

    let mut starts = vec![b.index(0); shape.len()];
    let mut indices = Vec::new();
    for part in &parts {
        ensure!(part.shape.len() == shape.len(), "the parts differ in rank");
        shape[axis] = part.shape[axis];
        check_shapes(&shape, &part.shape, "the parts, but for one axis,")?;
        indices.push(part.indices + b.shape(&starts));
        starts[axis] = starts[axis] + part.shape[axis];
    }
    shape[axis] = starts[axis];
    let values: Vec<_> = parts.iter().map(|part| part.values).collect();
    let joined = Sparse { indices: b.concat(&indices, 0), values: b.concat(&values, 0), shape };
    Ok(joined.sorted().results())
}

/// Gives each empty row one entry. The entries come out by row, and within one as they were.
fn fill_empty_rows<'b>(x: Sparse<'b>, default: Val<'b>) -> Result<Vec<Val<'b>>> {
    let b = default.builder();
    ensure!(!x.shape.is_empty(), "a scalar has no rows");
    let is_empty = occurrences(x.column(0), x.shape[0]).equal(0);
    let empty_rows = is_empty.nonzero();
    let other_axes = b.index(x.shape.len() as i64 - 1);
    let added_indices = empty_rows.pad(0, &[(b.index(0), b.index(0)), (b.index(0), other_axes)]);
    let added_values = scalar(default).broadcast(&[empty_rows.dim(0)]);
    let all = Sparse {
        indices: b.concat(&[x.indices, added_indices], 0),
        values: b.concat(&[x.values, added_values], 0),
        shape: x.shape,
    };
    let order = all.column(0).argsort(false);
    let filled = all.take(order);
    let places = order.full_like(0).put_along(0, order, b.iota(order.dim(0)), false, None);
    Ok(vec![filled.indices, filled.values, is_empty, places.slice(0, 0, x.indices.dim(0), 1)])
}
