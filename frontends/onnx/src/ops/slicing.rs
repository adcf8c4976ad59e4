//! Operators that cut or pad along axes. Their bounds may be known only when the model runs.

use tenon_frontend_common::compose::{Border, Padding};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::ensure;
use tenon_ir::limits::MAX_EXTENT;
use tenon_ir::lower::{Lowering, Node};

use super::operands::{Settings, required};
use super::{multi, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("CenterCropPad", 18, center_crop_pad),
        op("Pad", 2, pad),
        op("Slice", 1, slice),
        multi("Split", 2, split),
        op("Trilu", 14, trilu),
    ]
}

pub(super) fn slice<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let mut x = node.operand(0)?;
    let starts = required(node.indices("starts", 1), "starts")?;
    let ends = required(node.indices("ends", 2), "ends")?;
    let axes = node.axes(3, x.rank()?)?.unwrap_or_else(|| (0..starts.len()).collect());
    let steps =
        node.indices("steps", 4)?.unwrap_or_else(|| vec![node.builder().index(1); starts.len()]);
    ensure!(
        [ends.len(), axes.len(), steps.len()] == [starts.len(); 3],
        "starts, ends, axes and steps differ in length"
    );
    for (at, axis) in axes.into_iter().enumerate() {
        let is_backward = steps[at].less(0);
        // Unlike Python, a backward slice that starts before the first element takes that element.
        let start = is_backward.select(starts[at].max(-x.dim(axis)), starts[at]);
        // ONNX Runtime reads the largest integers as "no end" in either direction, and exporters
        // rely on it.
        let is_open = ends[at].equal(i32::MAX) | ends[at].equal(i64::MAX);
        let end = is_backward.select(is_open.select(i64::MIN, ends[at]), ends[at]);
        x = x.slice_range(axis, Some(start), Some(end), steps[at]);
    }
    Ok(x)
}

fn split<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let x = node.operand(0)?;
    let count = node.result_count();
    let axis = node.axis(x, 0)?;
    let sizes = match (
        node.indices("split", 1)?.filter(|sizes| !sizes.is_empty()),
        node.optional_attr::<usize>("num_outputs")?,
    ) {
        (Some(_), Some(_)) => {
            return Err(Error::invalid("only one of 'split' and 'num_outputs' may be given"));
        }
        (Some(sizes), None) => sizes,
        (None, None) => vec![x.dim(axis) / count; count],
        (None, Some(stated)) => {
            ensure!(
                stated == count && count > 0,
                "'num_outputs' is {stated}, but there are {count} results"
            );
            let size = x.dim(axis).ceil_div(count);
            (0..count).map(|part| (x.dim(axis) - size * part).clamp(0, size)).collect()
        }
    };
    ensure!(sizes.len() == count, "there are {} sizes for {count} results", sizes.len());
    x.split(axis, &sizes)
}

fn pad<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let rank = x.rank()?;
    let zero = node.builder().index(0);
    let axes = node.axes(3, rank)?.unwrap_or_else(|| (0..rank).collect());
    let pads = match node.optional_operand(1) {
        Some(pads) => pads.flatten().unpack_counted(2 * axes.len(), "pads")?,
        None => node.builder().indices(&node.attr::<Vec<i64>>("pads")?),
    };
    ensure!(pads.len() == 2 * axes.len(), "there are {} pads for {} axes", pads.len(), axes.len());
    for &amount in &pads {
        node.builder().check(
            amount.greater_equal(-MAX_EXTENT),
            "a pad of {} removes too much",
            &[amount],
        )?;
    }
    let mut amounts = vec![(zero, zero); rank];
    for (at, &axis) in axes.iter().enumerate() {
        amounts[axis] = (pads[at], pads[axes.len() + at]);
    }
    let modes = [
        ("constant", None),
        ("edge", Some(Border::Edge)),
        ("reflect", Some(Border::Reflect)),
        ("wrap", Some(Border::Wrap)),
    ];
    Ok(match node.choice("mode", &modes)? {
        Some(border) => x.pad_from(border, &amounts),
        None => x.pad(node.scalar(2)?.unwrap_or(x.like(node.attr_or("value", 0.0)?)), &amounts),
    })
}

fn center_crop_pad<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let sizes = node.operand(1)?.unpack_indices()?;
    let rank = x.rank()?;
    let zero = node.builder().index(0);
    let axes = node.axes(2, rank)?.unwrap_or_else(|| (0..rank).collect());
    ensure!(sizes.len() == axes.len(), "there are {} sizes for {} axes", sizes.len(), axes.len());
    let mut amounts = vec![(zero, zero); rank];
    for (axis, size) in axes.into_iter().zip(sizes) {
        node.builder().check(size.greater_equal(0), "a size is negative: {}", &[size])?;
        let growth = size - x.dim(axis);
        amounts[axis] = (growth / 2, growth - growth / 2);
    }
    Ok(x.pad(0, &amounts))
}

fn trilu<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    ensure!(x.rank()? >= 2, "expected matrices, found {}", x.ty());
    let matrix = x.dims()?.split_off(x.rank()? - 2);
    let k = node.index(1)?.unwrap_or(b.index(0));
    let diagonals = b.positions(&matrix, 1) - b.positions(&matrix, 0);
    Ok(if node.attr_or("upper", true)? {
        diagonals.greater_equal(k)
    } else {
        diagonals.less_equal(k)
    }
    .select(x, 0))
}
