//! Reductions and running totals.

use tenon_frontend_common::compose::{Extremes, Sequences};
use tenon_ir::Elementwise::{self, Add, Max, Min, Mul};
use tenon_ir::Type;
use tenon_ir::build::{Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};

use super::control::{scan_steps, step_of};
use super::operands::Settings;
use super::{as_floats, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("ArgMax", 1, |node| arg_extreme(node, Max)),
        op("ArgMin", 1, |node| arg_extreme(node, Min)),
        op("CumProd", 26, |node| cumulative(node, Mul)),
        op("CumSum", 11, |node| cumulative(node, Add)),
        op("LogCumSumExp", 29, log_cum_sum_exp).in_compute_type(),
        reduction("ReduceL1", |x, axes| Ok(x.abs().sum(axes, false))),
        reduction("ReduceL2", |x, axes| as_floats(x, |x| (x * x).sum(axes, false).sqrt())),
        reduction("ReduceLogSum", |x, axes| as_floats(x, |x| x.sum(axes, false).log())),
        reduction("ReduceLogSumExp", |x, axes| as_floats(x, |x| log_sum_exp(x, axes))),
        reduction("ReduceMax", |x, axes| Ok(x.reduce(Max, axes, false))),
        reduction("ReduceMean", |x, axes| Ok(x.mean(axes, false))),
        reduction("ReduceMin", |x, axes| Ok(x.reduce(Min, axes, false))),
        reduction("ReduceProd", |x, axes| Ok(x.reduce(Mul, axes, false))),
        reduction("ReduceSum", |x, axes| Ok(x.sum(axes, false))),
        reduction("ReduceSumSquare", |x, axes| Ok((x * x).sum(axes, false))),
    ]
}

/// `reduce` drops the axes that it is given.
fn reduction(
    name: &'static str,
    reduce: for<'b> fn(Val<'b>, &[usize]) -> Result<Val<'b>>,
) -> Lowering {
    op(name, 1, move |node| {
        let x = node.operand(0)?;
        // Absent axes mean the same as an empty list of them.
        let mut axes = node.axes(1, x.rank()?)?.unwrap_or_default();
        if axes.is_empty() && !node.attr_or("noop_with_empty_axes", false)? {
            axes.extend(0..x.rank()?);
        }
        kept(node, reduce(x, &axes)?, &axes)
    })
    .in_compute_type()
}

fn kept<'b>(node: &Node<'b>, reduced: Val<'b>, axes: &[usize]) -> Result<Val<'b>> {
    Ok(if node.attr_or("keepdims", true)? { reduced.unsqueeze(axes) } else { reduced })
}

fn log_sum_exp<'b>(x: Val<'b>, axes: &[usize]) -> Val<'b> {
    let most = x.reduce(Max, axes, false);
    let shift = most.abs().less(f64::INFINITY).select(most, 0);
    (x - shift.unsqueeze(axes)).exp().sum(axes, false).log() + shift
}

fn arg_extreme<'b>(node: &Node<'b>, extreme: Elementwise) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let axis = node.axis(x, 0)?;
    kept(node, x.arg_extreme(extreme, axis, node.attr_or("select_last_index", false)?), &[axis])
}

fn cumulative<'b>(node: &Node<'b>, combine: Elementwise) -> Result<Val<'b>> {
    let [x, axis] = node.first()?;
    let axis = axis_in(axis.int()?, x.rank()?)?;
    Ok(x.cumulative(
        combine,
        axis,
        node.attr_or("exclusive", false)?,
        node.attr_or("reverse", false)?,
    ))
}

/// A loop, since no one shift keeps every prefix from underflowing.
fn log_cum_sum_exp<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let axis = node.axis(x, 0)?;
    let mut others = x.dims()?;
    let count = others.remove(axis);
    let (_, totals) = scan_steps(
        count,
        false,
        &[x.like(f64::NEG_INFINITY).broadcast(&others)],
        &[Type::Any],
        |at, total| {
            let a = total[0];
            let b = step_of(x, axis, at);
            let most = a.max(b);
            let total =
                most.abs().equal(f64::INFINITY).select(most, most + (-(a - b).abs()).exp().log1p());
            Ok(vec![total, total])
        },
    )?;
    Ok(totals[0].move_axis(0, axis))
}
