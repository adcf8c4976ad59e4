//! Ranking, searching and finding distinct values.

use Elementwise::{And, Or};

use tenon_frontend_common::compose::Sorting;

use super::prelude::*;

/// Up to so many boundaries, comparing with all is quicker than bisection.
const MAX_COMPARED_BOUNDARIES: usize = 64;

pub(super) fn rows() -> Vec<Row> {
    let counted = "y:T idx:out_idx=i32 count:out_idx=i32";
    vec![
        multi("TopK", "values:T indices:i32", |node| {
            top_k(node, node.builder().index(node.attr("k")?))
        })
        .lacks(&["index_type"]),
        multi("TopKV2", "values:T indices:index_type=i32", |node| {
            top_k(node, index(node.operand(1)?))
        }),
        op("NthElement", nth_element),
        op("InTopK", |node| in_top_k(node, node.builder().index(node.attr("k")?))).returns("i1"),
        op("InTopKV2", |node| in_top_k(node, index(node.operand(2)?))).returns("i1"),
        multi("Unique", "y:T idx:out_idx=i32", unique),
        multi("UniqueV2", "y:T idx:out_idx=i32", unique),
        multi("UniqueWithCounts", counted, unique),
        multi("UniqueWithCountsV2", counted, unique),
        multi("ListDiff", "out:T idx:out_idx=i32", difference),
        op("LowerBound", |node| search(node, |element, value| element.less(value)))
            .returns("out_type=i32"),
        op("UpperBound", |node| search(node, |element, value| !value.less(element)))
            .returns("out_type=i32"),
        op("Bucketize", bucketize).returns("i32"),
    ]
}

fn top_k<'b>(node: &Node<'b>, k: Val<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let last = axis_in(-1, x.rank()?)?;
    let (values, positions) = x.top_k(last, k, true);
    if x.element()?.is_float() {
        // TensorFlow's comparison is then no order, and its result is an accident that may lack the
        // greatest number.
        let refuse_mixed_rows = || {
            let is_uniform =
                x.is_nan().reduce(And, &[last], false) | !x.is_nan().reduce(Or, &[last], false);
            b.check(reduce_all(is_uniform, And), "cannot rank NaN among numbers", &[])
                .map(|()| Vec::new())
        };
        // `core` ranks NaN first, so the operand needs a second look only if one was chosen.
        b.if_else(reduce_all(values.is_nan(), Or), refuse_mixed_rows, || Ok(Vec::new()))?;
    }
    Ok(vec![values, positions.cast(node.attr_or("index_type", ElementType::I32)?)])
}

fn nth_element<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, n] = node.first()?;
    let last = axis_in(-1, x.rank()?)?;
    let position = x.argsort(node.attr_or("reverse", false)?).slice(last, index(n), 1, 1);
    Ok(x.take_along(last, position, false).squeeze(&[last]))
}

/// Ties count as being in. A target out of range, or a row that is not all finite, does not.
fn in_top_k<'b>(node: &Node<'b>, k: Val<'b>) -> Result<Val<'b>> {
    let [scores, targets] = node.first()?;
    let [batch, classes] = dims_of(scores, "the scores")?;
    check_shapes(&[batch], &targets.dims()?, "the batch and the targets")?;
    let targets = targets.cast(ElementType::I64);
    let inside = targets.clamp(0, classes - 1);
    let better =
        scores.greater(scores.take_along(1, inside.unsqueeze(&[1]), false)).cast(ElementType::I64);
    let is_finite = scores.abs().less(f64::INFINITY).reduce(And, &[1], false);
    Ok(inside.equal(targets) & is_finite & better.sum(&[1], false).less(k))
}

/// In order of first appearance.
fn unique<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let x = node.operand(0)?;
    let axis = match *node.optional_operand(1).map_or(Ok(Vec::new()), |axes| axes_of(x, axes))? {
        [axis] => axis,
        [] => dims_of::<1>(x, "the input").map(|_| 0)?,
        _ => return Err(Error::invalid("takes at most one axis")),
    };
    let found = x.unique(axis, false)?;
    let element = result_element(node, "out_idx", 1)?;
    Ok(vec![found.values, found.inverse.cast(element), found.counts.cast(element)])
}

fn difference<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [x, removed] = node.first()?;
    let [length] = dims_of(x, "the input")?;
    let [_] = dims_of(removed, "the values to remove")?;
    let positions_element = result_element(node, "out_idx", 1)?;
    let keep = |is_kept: Val<'b>| {
        let kept = is_kept.nonzero().flatten();
        Ok(vec![x.take(0, kept, false), kept.cast(positions_element)])
    };
    if x.element()? == ElementType::Str {
        return keep(x.position_in(removed).less(0));
    }
    let sorted = removed.take(0, removed.argsort(false), false);
    let places =
        count_preceding(sorted.unsqueeze(&[0]), x.unsqueeze(&[0]), Val::less)?.reshape(&[length]);
    // One more element keeps the place after the last in range.
    let found = sorted.pad(0, &[(length.like(0), length.like(1))]).take(0, places, false);
    keep(places.equal(sorted.dim(0)) | found.not_equal(x))
}

/// Whether an element of a sorted row comes before a value.
type Precedes<'b> = fn(Val<'b>, Val<'b>) -> Val<'b>;

fn search<'b>(node: &Node<'b>, precede: Precedes<'b>) -> Result<Val<'b>> {
    let [sorted, values] = node.first()?;
    Ok(count_preceding(sorted, values, precede)?.cast(result_element(node, "out_type", 0)?))
}

/// For each element of a matrix of values, how many elements of its sorted row `precede` it, by
/// bisection.
pub(super) fn count_preceding<'b>(
    sorted: Val<'b>,
    values: Val<'b>,
    precede: Precedes<'b>,
) -> Result<Val<'b>> {
    let b = sorted.builder();
    let [batch, length] = dims_of(sorted, "the sorted rows")?;
    let shape = dims_of::<2>(values, "the values")?;
    check_shapes(&[batch], &shape[..1], "the batches of the sorted rows and the values")?;
    let halve = |state: &[Val<'b>]| {
        let start = state[1];
        let half = (state[0] + 1) / 2;
        let goes_right = precede(sorted.take_along(1, start + (half - 1), false), values);
        Ok(vec![state[0] - half, goes_right.select(start + half, start)])
    };
    let found = b.while_loop(
        &[length, b.index(0).broadcast(&shape)],
        |state| Ok(state[0].greater(0)),
        halve,
    )?;
    Ok(found[1])
}

fn bucketize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let boundaries: Vec<f64> = node.attr("boundaries")?;
    ensure!(boundaries.is_sorted(), "the boundaries are not sorted");
    let element =
        if x.element()? == ElementType::F64 { ElementType::F64 } else { ElementType::F32 };
    let x = x.cast(element);
    let are_few = boundaries.len() <= MAX_COMPARED_BOUNDARIES;
    let boundaries = node.builder().constant(tenon_ir::Dense::vector(element, boundaries));
    let precedes: Precedes = |boundary, value| !value.less(boundary);
    if are_few {
        let rank = x.rank()?;
        return Ok(precedes(boundaries, x.unsqueeze(&[rank]))
            .cast(ElementType::I32)
            .sum(&[rank], false));
    }
    let buckets =
        count_preceding(boundaries.unsqueeze(&[0]), x.flatten().unsqueeze(&[0]), precedes)?;
    Ok(buckets.reshape(&x.dims()?).cast(ElementType::I32))
}
