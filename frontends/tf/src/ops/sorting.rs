//! Ranking, searching and finding distinct values.

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let counted = "y:T idx:out_idx=i32 count:out_idx=i32";
    vec![
        multi("TopK", "values:T indices:i32", |node| top_k(node, node.builder().index(node.attr("k")?))),
        multi("TopKV2", "values:T indices:index_type=i32", |node| top_k(node, index(node.operand(1)?))),
        op("NthElement", nth_element),
        op("InTopK", |node| in_top_k(node, node.builder().index(node.attr("k")?))).returns("i1"),
        op("InTopKV2", |node| in_top_k(node, index(node.operand(2)?))).returns("i1"),
        multi("Unique", "y:T idx:out_idx=i32", unique),
        multi("UniqueV2", "y:T idx:out_idx=i32", unique),
        multi("UniqueWithCounts", counted, unique),
        multi("UniqueWithCountsV2", counted, unique),
        multi("ListDiff", "out:T idx:out_idx=i32", difference),
        op("LowerBound", |node| search(node, |element, value| element.less(value))).returns("out_type=i32"),
        op("UpperBound", |node| search(node, |element, value| !value.less(element))).returns("out_type=i32"),
        op("Bucketize", bucketize).returns("i32"),
    ]
}

fn top_k<'b>(node: &Node<'b>, k: Val<'b>) -> Result<Vec<Val<'b>>> {
    let x = node.operand(0)?;
    let (values, positions) = x.top_k(axis_in(-1, x.rank()?)?, k, true);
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
    let [batch, classes] = dims_of(scores)?;
    check_shapes(&[batch], &targets.dims()?, "the batch and the targets")?;
    let targets = targets.cast(ElementType::I64);
    let inside = targets.clamp(0, classes - 1);
    let better = scores.greater(scores.take_along(1, inside.unsqueeze(&[1]), false)).cast(ElementType::I64);
    let is_finite = scores.abs().less(f64::INFINITY).reduce(Elementwise::And, &[1], false);
    Ok(inside.equal(targets) & is_finite & better.sum(&[1], false).less(k))
}

/// In order of first appearance.
fn unique<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let x = node.operand(0)?;
    let axis = match *node.optional_operand(1).map_or(Ok(Vec::new()), |axes| axes_of(x, axes))? {
        [axis] => axis,
        [] => dims_of::<1>(x).map(|_| 0)?,
        _ => return Err(Error::invalid("takes at most one axis")),
    };
    let (found, element) = (x.unique(axis, false)?, result_element(node, "out_idx", 1)?);
    Ok(vec![found.values, found.inverse.cast(element), found.counts.cast(element)])
}

fn difference<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [x, removed] = node.first()?;
    let (_, _) = (dims_of::<1>(x)?, dims_of::<1>(removed)?);
    let kept = x.unsqueeze(&[1]).not_equal(removed).reduce(Elementwise::And, &[1], false).nonzero().flatten();
    Ok(vec![x.take(0, kept, false), kept.cast(result_element(node, "out_idx", 1)?)])
}

/// For each value, how many elements of its sorted row `precede` it, by bisection.
fn search<'b>(node: &Node<'b>, precede: fn(Val<'b>, Val<'b>) -> Val<'b>) -> Result<Val<'b>> {
    let (b, [sorted, values]) = (node.builder(), node.first()?);
    let ([batch, length], shape) = (dims_of(sorted)?, dims_of::<2>(values)?);
    check_shapes(&[batch], &shape[..1], "the batches of the sorted rows and the values")?;
    let halve = |state: &[Val<'b>]| {
        let (start, half) = (state[1], (state[0] + 1) / 2);
        let goes_right = precede(sorted.take_along(1, start + (half - 1), false), values);
        Ok(vec![state[0] - half, goes_right.select(start + half, start)])
    };
    let found = b.while_loop(&[length, b.index(0).broadcast(&shape)], |state| Ok(state[0].greater(0)), halve)?;
    Ok(found[1].cast(result_element(node, "out_type", 0)?))
}

fn bucketize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (x, boundaries): (_, Vec<f64>) = (node.operand(0)?, node.attr("boundaries")?);
    ensure!(boundaries.is_sorted(), "the boundaries are not sorted");
    let (rank, element) =
        (x.rank()?, if x.element()? == ElementType::F64 { ElementType::F64 } else { ElementType::F32 });
    let boundaries = node.builder().constant(tenon_ir::Dense::vector(element, boundaries));
    Ok((!x.cast(element).unsqueeze(&[rank]).less(boundaries)).cast(ElementType::I32).sum(&[rank], false))
}
