//! Reductions and running totals along axes.

use Elementwise::{Add, And, Max, Min, Mul, Or};

use tenon_frontend_common::compose::{Extremes, Sequences};

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let combining =
        |name, combine| reduction(name, move |x, axes, keep| x.reduce(combine, axes, keep));
    vec![
        combining("Sum", Add),
        combining("Prod", Mul),
        combining("Min", Min),
        combining("Max", Max),
        combining("All", And).returns("i1"),
        combining("Any", Or).returns("i1"),
        reduction("Mean", |x, axes, keep| x.mean(axes, keep)),
        reduction("EuclideanNorm", euclidean_norm).in_compute_type(),
        unary("L2Loss", |x| reduce_all(x * x, Add) * 0.5),
        op("ArgMax", |node| arg_extreme(node, Max)).returns("output_type=i64"),
        op("ArgMin", |node| arg_extreme(node, Min)).returns("output_type=i64"),
        op("Cumsum", |node| cumulative(node, Add)),
        op("Cumprod", |node| cumulative(node, Mul)),
    ]
}

fn reduction(
    name: &'static str,
    reduce: impl for<'b> Fn(Val<'b>, &[usize], bool) -> Val<'b> + Send + Sync + 'static,
) -> Row {
    op(name, move |node| {
        let [x, axes] = node.first()?;
        Ok(reduce(x, &axes_of(x, axes)?, node.attr_or("keep_dims", false)?))
    })
}

fn euclidean_norm<'b>(x: Val<'b>, axes: &[usize], keep: bool) -> Val<'b> {
    x.then(|_| {
        let element = x.element()?;
        let squares = (x * x.conj()).sum(axes, keep);
        Ok(if element.part_type().is_float() {
            squares.sqrt()
        } else {
            squares.cast(ElementType::F64).sqrt().cast(element)
        })
    })
}

/// TensorFlow starts from the worst finite value and moves on only to a better one, which NaN never
/// is.
fn arg_extreme<'b>(node: &Node<'b>, extreme: Elementwise) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, axis] = node.first()?;
    let axis = axis_of(x, axis)?;
    let element = result_element(node, "output_type", 0)?;
    if !x.element()?.is_float() {
        return Ok(x.arg_extreme(extreme, axis, false).cast(element));
    }
    let (least, most) = finite_range(x.element()?);
    let is_better = |x: Val<'b>| {
        if extreme == Max { x.greater(least) } else { x.less(most) }
    };
    let skipping = || {
        let kept = is_better(x).select(x, if extreme == Max { least } else { most });
        Ok(vec![kept.arg_extreme(extreme, axis, false)])
    };
    // Nearly always nothing is skipped, and the plain extreme, which the graph may need anyway,
    // will do.
    b.check(x.dim(axis).greater(0), "an empty axis has no position of an extreme", &[])?;
    let best = x.reduce(extreme, &[axis], true);
    let plain = x.equal(best).find(axis, false);
    Ok(b.if_else(reduce_all(is_better(best), And), || Ok(vec![plain]), skipping)?[0].cast(element))
}

fn cumulative<'b>(node: &Node<'b>, combine: Elementwise) -> Result<Val<'b>> {
    let [x, axis] = node.first()?;
    Ok(x.cumulative(
        combine,
        axis_of(x, axis)?,
        node.attr_or("exclusive", false)?,
        node.attr_or("reverse", false)?,
    ))
}
