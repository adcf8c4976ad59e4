//! Writing at positions that are data: scatters, segment reductions and counts. Of two writes, the
//! later one stays.

use Elementwise::{Add, And, Max, Min, Mul, Sub};

use super::gathering::rows_for;
use super::prelude::*;

/// What is made of the rows of one segment.
#[derive(Clone, Copy, PartialEq)]
enum Summary {
    Combined(Elementwise),
    Mean,
    /// The sum over the square root of the count.
    RootMean,
}

pub(super) fn rows() -> Vec<Row> {
    use Summary::{Combined, Mean, RootMean};
    let scatter = |name, combine| op(name, move |node| scatter_into(node, node.first()?, combine));
    let unsorted = |name, combine| op(name, move |node| unsorted_segments(node.first()?, combine));
    let sorted = |name, summary| {
        op(name, move |node| sorted_segments(node.first()?, None, summary)).in_compute_type()
    };
    let sparse =
        |name, summary| op(name, move |node| sparse_segments(node, summary)).in_compute_type();
    vec![
        op("ScatterNd", scatter_nd),
        scatter("TensorScatterUpdate", None),
        scatter("TensorScatterAdd", Some(Add)),
        scatter("TensorScatterSub", Some(Sub)),
        scatter("TensorScatterMin", Some(Min)),
        scatter("TensorScatterMax", Some(Max)),
        scatter("ScatterNdNonAliasingAdd", Some(Add)),
        unsorted("UnsortedSegmentSum", Add),
        unsorted("UnsortedSegmentProd", Mul),
        unsorted("UnsortedSegmentMin", Min),
        unsorted("UnsortedSegmentMax", Max),
        sorted("SegmentSum", Combined(Add)),
        sorted("SegmentProd", Combined(Mul)),
        sorted("SegmentMin", Combined(Min)),
        sorted("SegmentMax", Combined(Max)),
        sorted("SegmentMean", Mean),
        sparse("SparseSegmentSum", Combined(Add)),
        sparse("SparseSegmentMean", Mean),
        sparse("SparseSegmentSqrtN", RootMean),
        sparse("SparseSegmentSumWithNumSegments", Combined(Add)),
        sparse("SparseSegmentMeanWithNumSegments", Mean),
        sparse("SparseSegmentSqrtNWithNumSegments", RootMean),
        op("DynamicStitch", stitch),
        op("ParallelDynamicStitch", stitch),
        op("SparseToDense", sparse_to_dense),
        op("InvertPermutation", invert_permutation).returns("T=i32"),
        op("Bincount", |node| count_values(node, false)).lacks(&["binary_output"]),
        op("DenseBincount", |node| count_values(node, node.operand(0)?.rank()? == 2)),
    ]
}

fn scatter_nd<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [indices, updates, shape] = node.first()?;
    let combine = if updates.element()? == ElementType::Bool { Elementwise::Or } else { Add };
    scatter_into(
        node,
        [updates.like(0).broadcast(&shape.unpack_indices()?), indices, updates],
        Some(combine),
    )
}

fn scatter_into<'b>(
    node: &Node<'b>,
    operands: [Val<'b>; 3],
    combine: Option<Elementwise>,
) -> Result<Val<'b>> {
    let [x, indices, mut updates] = operands;
    // A vector of indices is a list of positions, not one tuple.
    let mut indices = if indices.rank()? == 1 { indices.unsqueeze(&[1]) } else { indices };
    if let Some(is_kept) = tuples_to_keep(node, x, indices)? {
        let kept = is_kept.flatten().nonzero().flatten();
        indices = rows_for(indices, is_kept)?.take(0, kept, false);
        updates = rows_for(updates, is_kept)?.take(0, kept, false);
    }
    // An update replaces an element only if it compares as better, which NaN never does.
    let updates = match combine {
        Some(Min) if updates.element()?.is_float() => {
            updates.is_nan().select(f64::INFINITY, updates)
        }
        Some(Max) if updates.element()?.is_float() => {
            updates.is_nan().select(f64::NEG_INFINITY, updates)
        }
        _ => updates,
    };
    Ok(x.scatter_nd(indices, updates, false, combine))
}

/// `count` rows of `initial`, with each row of `x` combined into the one that its id names.
fn put_rows<'b>(
    x: Val<'b>,
    ids: Val<'b>,
    count: Val<'b>,
    initial: Val<'b>,
    combine: Option<Elementwise>,
) -> Val<'b> {
    x.then(|_| {
        let rows = rows_for(x, ids)?;
        let empty = initial.broadcast(&[&[count], &rows.dims()?[1..]].concat());
        Ok(empty.scatter_nd(ids.flatten().unsqueeze(&[1]), rows, false, combine))
    })
}

/// A row whose id is negative is dropped. An empty segment has the worst finite value as its
/// minimum or maximum.
fn unsorted_segments<'b>([x, ids, count]: [Val<'b>; 3], combine: Elementwise) -> Result<Val<'b>> {
    let ids = ids.cast(ElementType::I64);
    let count = index(count);
    let last = reduce_all(ids, Max);
    x.builder().check(
        last.less(count),
        "the segment id {} is out of range for {} segments",
        &[last, count],
    )?;
    let initial = match (combine, finite_range(x.element()?)) {
        (Max, (least, _)) => x.like(least),
        (Min, (_, most)) => x.like(most),
        _ => x.like(combine == Mul),
    };
    Ok(put_rows(x, ids.less(0).select(count, ids), count + 1, initial, Some(combine))
        .slice(0, 0, count, 1))
}

/// An empty segment gives 0, or 1 for a product.
fn sorted_segments<'b>(
    [x, ids]: [Val<'b>; 2],
    count: Option<Val<'b>>,
    summary: Summary,
) -> Result<Val<'b>> {
    let b = x.builder();
    let element = x.element()?;
    let ids = ids.cast(ElementType::I64);
    let pairs = (dims_of::<1>(ids, "the segment ids")?[0] - 1).max(0);
    let ascend = ids.slice(0, 0, pairs, 1).less_equal(ids.slice(0, 1, pairs, 1));
    b.check(reduce_all(ascend, And), "the segment ids are not sorted", &[])?;
    let count = count.unwrap_or_else(|| reduce_all(ids, Max).max(-1) + 1);
    let combine = if let Summary::Combined(combine) = summary { combine } else { Add };
    let identity = combine
        .identity(element)
        .ok_or_else(|| Error::invalid(format!("cannot combine {element}")))?;
    let totals = put_rows(x, ids, count, x.like(identity), Some(combine));
    let sizes = put_rows(ids.full_like(1), ids, count, b.index(0), Some(Add)).along(0, x.rank()?);
    Ok(match summary {
        Summary::Combined(Add | Mul) => totals,
        Summary::Combined(_) => sizes.equal(0).select(0, totals),
        Summary::Mean => totals / sizes.max(1).cast(element),
        Summary::RootMean => totals / sizes.max(1).cast(element).sqrt(),
    })
}

fn sparse_segments<'b>(node: &Node<'b>, summary: Summary) -> Result<Val<'b>> {
    let [x, indices, ids] = node.first()?;
    sorted_segments([x.take(0, indices, false), ids], node.optional_operand(3).map(index), summary)
}

fn stitch<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let operands = node.operands();
    ensure!(
        !operands.is_empty() && operands.len() % 2 == 0,
        "needs as many tensors of data as of indices"
    );
    let (indices, data) = operands.split_at(operands.len() / 2);
    let rows = data
        .iter()
        .zip(indices)
        .map(|(&x, &indices)| rows_for(x, indices))
        .collect::<Result<Vec<_>>>()?;
    let rows = b.concat(&rows, 0);
    let ids = b.concat(&indices.iter().map(|x| x.flatten()).collect::<Vec<_>>(), 0);
    let count = reduce_all(ids.cast(ElementType::I64), Max).max(-1) + 1;
    Ok(put_rows(rows, ids, count, rows.like(0), None))
}

fn sparse_to_dense<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [indices, shape, values, default] = node.first()?;
    let indices = if indices.rank()? < 2 { indices.flatten().unsqueeze(&[1]) } else { indices };
    let extents = shape.unpack_indices()?;
    let dense = scalar(default).broadcast(&extents);
    if node.attr_or("validate_indices", true)? {
        let [count, _] = dims_of(indices, "the indices")?;
        let mut offsets = node.builder().index(0).broadcast(&[count]);
        for (axis, &extent) in extents.iter().enumerate() {
            offsets =
                offsets * extent + indices.slice(1, axis, 1, 1).flatten().cast(ElementType::I64);
        }
        let pairs = (count - 1).max(0);
        let ascend = offsets.slice(0, 0, pairs, 1).less(offsets.slice(0, count.min(1), pairs, 1));
        node.builder().check(
            reduce_all(ascend, And),
            "the indices repeat or are out of order",
            &[],
        )?;
    }
    Ok(dense.scatter_nd(indices, values.broadcast(&[indices.dim(0)]), false, None))
}

fn invert_permutation<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let [count] = dims_of(x, "the input")?;
    let inverse = put_rows(b.iota(count), x, count, b.index(-1), None);
    b.check(reduce_all(inverse, Min).greater_equal(0), "the operand is not a permutation", &[])?;
    Ok(inverse.cast(x.element()?))
}

/// How often each value below a size occurs, in all or in each row, with weights unless there are
/// none.
fn count_values<'b>(node: &Node<'b>, by_row: bool) -> Result<Val<'b>> {
    let b = node.builder();
    let [values, size, weights] = node.first()?;
    let size = index(size);
    let least = reduce_all(values, Min);
    b.check(least.greater_equal(0), "cannot count the negative value {}", &[least])?;
    let shape = if by_row { values.dims()? } else { vec![b.index(1), values.count()] };
    let ones = || Ok(vec![weights.like(1).broadcast(&shape)]);
    let given = || Ok(vec![weights.reshape(&shape)]);
    let is_binary = node.attr_or("binary_output", false)?;
    let combine = if is_binary { Max } else { Add };
    // An empty tensor of weights stands for ones.
    let weights =
        if is_binary { ones()? } else { b.if_else(weights.count().equal(0), ones, given)? }[0];
    let bins = values.cast(ElementType::I64).min(size).reshape(&shape);
    let counts = weights.like(0).broadcast(&[shape[0], size + 1]).put_along(
        1,
        bins,
        weights,
        false,
        Some(combine),
    );
    let counts = counts.slice(1, 0, size, 1);
    Ok(if by_row { counts } else { counts.squeeze(&[0]) })
}
