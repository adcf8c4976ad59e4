//! Products, sums, reductions and counts of sparse and ragged tensors.

use Elementwise::{Add, Div, Max, Min, Mul};
use tenon_frontend_common::compose::Sorting;
use tenon_frontend_common::operands::other_axes;

use super::prelude::*;
use super::ragged::Ragged;
use super::sparse::Sparse;

pub(super) fn rows() -> Vec<Row> {
    let sparse = "output_indices:i64 output_values:T output_shape:i64";
    let entries = "output_indices:i64 output_values:T";
    let counted = "output_indices:i64 output_values:output_type output_dense_shape:i64";
    vec![
        op("SparseTensorDenseMatMul", matmul).in_compute_type(),
        op("SparseTensorDenseAdd", add_to_dense),
        op("SparseDenseCwiseAdd", |node| with_dense(node, Add)),
        op("SparseDenseCwiseMul", |node| with_dense(node, Mul)),
        op("SparseDenseCwiseDiv", |node| with_dense(node, Div)),
        multi("SparseAdd", "sum_indices:i64 sum_values:T sum_shape:i64", add),
        multi("SparseSparseMaximum", entries, |node| extreme(node, Max)),
        multi("SparseSparseMinimum", entries, |node| extreme(node, Min)),
        op("SparseReduceSum", |node| Ok(to_dense(&reduce(node, Add)?))),
        op("SparseReduceMax", |node| Ok(to_dense(&reduce(node, Max)?))),
        multi("SparseReduceSumSparse", sparse, |node| Ok(reduce(node, Add)?.results())),
        multi("SparseReduceMaxSparse", sparse, |node| Ok(reduce(node, Max)?.results())),
        op("SparseSoftmax", softmax).in_compute_type(),
        op("SparseBincount", |node| bincount(node, Samples::of_sparse(node)?, 3)),
        op("RaggedBincount", |node| bincount(node, Samples::of_ragged(node)?, 2)),
        multi("DenseCountSparseOutput", counted, |node| count(node, Samples::of_dense(node)?, 1)),
        multi("RaggedCountSparseOutput", counted, |node| count(node, Samples::of_ragged(node)?, 2)),
        multi("SparseCountSparseOutput", counted, |node| count(node, Samples::of_sparse(node)?, 3)),
    ]
}

/// The sparse tensor of three operands, from the one at `first`.
fn sparse_operand<'b>(node: &Node<'b>, first: usize) -> Result<Sparse<'b>> {
    Sparse::new([node.operand(first)?, node.operand(first + 1)?, node.operand(first + 2)?])
}

fn to_dense<'b>(x: &Sparse<'b>) -> Val<'b> {
    x.values.like(0).broadcast(&x.shape).scatter_nd(x.indices, x.values, false, None)
}

/// For each of `count` groups, the combination of the values that belong to it.
fn combine_groups<'b>(
    values: Val<'b>,
    groups: Val<'b>,
    count: Val<'b>,
    combine: Elementwise,
) -> Result<Val<'b>> {
    let element = values.element()?;
    let identity = combine.identity(element);
    let identity = identity.ok_or_else(|| Error::invalid(format!("cannot combine {element}")))?;
    Ok(values.like(identity).broadcast(&[count]).put_along(0, groups, values, false, Some(combine)))
}

fn matmul<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let left = sparse_operand(node, 0)?;
    ensure!(left.shape.len() == 2, "the sparse operand must be a matrix");
    let mut right = node.operand(3)?;
    dims_of::<2>(right, "the dense operand")?;
    if node.attr_or("adjoint_b", false)? {
        right = right.transpose(&[1, 0]);
    }
    let (outer, inner) = if node.attr_or("adjoint_a", false)? { (1, 0) } else { (0, 1) };
    check_shapes(&[left.shape[inner]], &[right.dim(0)], "the contracted axes")?;
    let terms = left.values.unsqueeze(&[1]) * right.take(0, left.column(inner), false);
    let zeros = right.like(0).broadcast(&[left.shape[outer], right.dim(1)]);
    Ok(zeros.scatter_nd(left.column(outer).unsqueeze(&[1]), terms, false, Some(Add)))
}

fn add_to_dense<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = sparse_operand(node, 0)?;
    let dense = node.operand(3)?;
    check_shapes(&x.shape, &dense.dims()?, "the sparse and the dense operand")?;
    Ok(dense.scatter_nd(x.indices, x.values, false, Some(Add)))
}

/// The values, each combined with the element of a dense tensor that broadcasts to its place.
fn with_dense<'b>(node: &Node<'b>, function: Elementwise) -> Result<Val<'b>> {
    let x = sparse_operand(node, 0)?;
    let dense = node.operand(3)?.broadcast(&x.shape);
    Ok(x.values.map2(function, dense.gather_nd(x.indices, 0, false)))
}

/// The entries of two operands of one shape, combined where both have one, and for each whether
/// they do.
fn union<'b>(node: &Node<'b>, combine: Elementwise) -> Result<(Sparse<'b>, Val<'b>)> {
    let b = node.builder();
    let left = sparse_operand(node, 0)?;
    let right = sparse_operand(node, 3)?;
    check_shapes(&left.shape, &right.shape, "the operands")?;
    let distinct = b.concat(&[left.indices, right.indices], 0).unique(0, true)?;
    let values = b.concat(&[left.values, right.values], 0);
    let values = combine_groups(values, distinct.inverse, distinct.counts.dim(0), combine)?;
    Ok((Sparse { indices: distinct.values, values, shape: left.shape }, distinct.counts.greater(1)))
}

/// A sum of two entries is dropped if its magnitude is below the last operand.
fn add<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (sum, is_shared) = union(node, Add)?;
    let threshold = scalar(node.operand(6)?).cast(sum.values.element()?);
    let is_kept = !is_shared | threshold.less_equal(sum.values.abs());
    Ok(sum.take(is_kept.nonzero().flatten()).results())
}

fn extreme<'b>(node: &Node<'b>, combine: Elementwise) -> Result<Vec<Val<'b>>> {
    let (x, is_shared) = union(node, combine)?;
    Ok(vec![x.indices, is_shared.select(x.values, x.values.map2(combine, 0))])
}

/// Only entries count: the maximum of negative ones is negative.
fn reduce<'b>(node: &Node<'b>, combine: Elementwise) -> Result<Sparse<'b>> {
    let b = node.builder();
    let mut x = sparse_operand(node, 0)?;
    let rank = x.shape.len();
    let axes = node.operand(3)?.ints()?.into_iter().map(|axis| axis_in(axis, rank));
    let axes = axes.collect::<Result<Vec<_>>>()?;
    let constants =
        |numbers: Vec<usize>| b.constant(tenon_ir::Dense::vector(ElementType::I64, numbers));
    if node.attr_or("keep_dims", false)? {
        let is_kept = (0..rank).map(|axis| usize::from(!axes.contains(&axis)));
        x.indices = x.indices * constants(is_kept.collect());
        for &axis in &axes {
            x.shape[axis] = b.index(1);
        }
    } else {
        let kept = other_axes(rank, &[&axes]);
        x.shape = kept.iter().map(|&axis| x.shape[axis]).collect();
        x.indices = x.indices.take(1, constants(kept), false);
    }
    let distinct = x.indices.unique(0, true)?;
    let values = combine_groups(x.values, distinct.inverse, distinct.counts.dim(0), combine)?;
    Ok(Sparse { indices: distinct.values, values, shape: x.shape })
}

/// Over the entries along the last axis. The results are in row-major order.
fn softmax<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = sparse_operand(node, 0)?.sorted();
    ensure!(x.shape.len() >= 2, "the operand must have rank 2 or more");
    let rows = x.indices.slice(1, 0, x.shape.len() - 1, 1).unique(0, true)?;
    let of_row = |values, combine| {
        let combined = combine_groups(values, rows.inverse, rows.counts.dim(0), combine)?;
        Ok::<_, Error>(combined.take(0, rows.inverse, false))
    };
    let weights = (x.values - of_row(x.values, Max)?).exp();
    Ok(weights / of_row(weights, Add)?)
}

/// Integers to count, in one batch or in several.
struct Samples<'b> {
    /// A vector.
    values: Val<'b>,
    /// The batch of each value, and the number of batches.
    batches: Option<(Val<'b>, Val<'b>)>,
}

impl<'b> Samples<'b> {
    fn of_dense(node: &Node<'b>) -> Result<Self> {
        let x = node.operand(0)?;
        let extents = x.dims()?;
        ensure!(matches!(extents.len(), 1 | 2), "expected a vector or a matrix, found {}", x.ty());
        let batches = || (node.builder().positions(&extents, 0).flatten(), extents[0]);
        Ok(Self { values: x.flatten(), batches: (extents.len() == 2).then(batches) })
    }

    fn of_sparse(node: &Node<'b>) -> Result<Self> {
        let x = sparse_operand(node, 0)?;
        let batches = (x.shape.len() > 1).then(|| (x.column(0), x.shape[0]));
        Ok(Self { values: x.values, batches })
    }

    fn of_ragged(node: &Node<'b>) -> Result<Self> {
        let [splits, values] = node.first()?;
        let x = Ragged::from_operands(&[splits, values.flatten()])?;
        let (rows, _) = x.partitions[0].coordinates(x.count_at(1));
        Ok(Self { values: x.values, batches: Some((rows, x.count_at(0))) })
    }

    /// For each value its batch, if there are several, and then a bin.
    fn indices(&self, bins: Val<'b>) -> Val<'b> {
        let mut columns = Vec::from_iter(self.batches.map(|(batches, _)| batches));
        columns.push(bins);
        bins.builder().stack(&columns, 1)
    }

    fn shape(&self, bins: Val<'b>) -> Vec<Val<'b>> {
        self.batches.map(|(_, count)| count).into_iter().chain([bins]).collect()
    }

    fn checked_values(&self) -> Result<Val<'b>> {
        let least = reduce_all(self.values, Min);
        let message = "cannot count the negative value {}";
        least.builder().check(least.greater_equal(0), message, &[least])?;
        Ok(self.values.cast(ElementType::I64))
    }

    /// The weight of each value, and how weights combine. An empty operand stands for ones.
    fn weights(&self, node: &Node<'b>, position: usize) -> Result<(Val<'b>, Elementwise)> {
        let given = node.operand(position)?;
        let shape = [self.values.dim(0)];
        let ones = given.like(1).broadcast(&shape);
        if node.attr_or("binary_output", false)? {
            return Ok((ones, Max));
        }
        let reshaped = || Ok(vec![given.reshape(&shape)]);
        let weights =
            node.builder().if_else(given.count().equal(0), || Ok(vec![ones]), reshaped)?;
        Ok((weights[0], Add))
    }
}

/// The operands from `position` on are the number of bins and the weights.
fn bincount<'b>(node: &Node<'b>, samples: Samples<'b>, position: usize) -> Result<Val<'b>> {
    let size = index(node.operand(position)?);
    let (weights, combine) = samples.weights(node, position + 1)?;
    // One more bin takes the values that are too large.
    let indices = samples.indices(samples.checked_values()?.min(size));
    let zeros = weights.like(0).broadcast(&samples.shape(size + 1));
    let counts = zeros.scatter_nd(indices, weights, false, Some(combine));
    Ok(counts.slice(counts.rank()? - 1, 0, size, 1))
}

/// The operand at `position` is the weights.
fn count<'b>(node: &Node<'b>, samples: Samples<'b>, position: usize) -> Result<Vec<Val<'b>>> {
    let (weights, combine) = samples.weights(node, position)?;
    let bins = samples.checked_values()?;
    let mut entries = Sparse { indices: samples.indices(bins), values: weights, shape: Vec::new() };
    let size = match node.attr_or("maxlength", -1i64)? {
        ..0 => (reduce_all(bins, Max).max(0) + 1).max(node.attr_or("minlength", -1i64)?),
        limit => {
            entries = entries.take(bins.less(limit).nonzero().flatten());
            node.builder().index(limit)
        }
    };
    let distinct = entries.indices.unique(0, true)?;
    let values = combine_groups(entries.values, distinct.inverse, distinct.counts.dim(0), combine)?;
    Ok(Sparse { indices: distinct.values, values, shape: samples.shape(size) }.results())
}
