//! Pooling. Windows slide with the channels last, as in the convolutions around them.

use tenon_frontend_common::compose::{Pooling, Window};
use tenon_frontend_common::operands::shaped;
use tenon_ir::Elementwise::{Add, Max, Min};
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};

use super::convolution::{channels_first, channels_last, spatial, windows};
use super::operands::Settings;
use super::{multi, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("AveragePool", 1, average_pool).in_compute_type(),
        op("GlobalAveragePool", 1, |node| global(node, |x, axes| Ok(x.mean(axes, true))))
            .in_compute_type(),
        op("GlobalLpPool", 2, |node| {
            global(node, |x, axes| lp_norm(node, x, |x| x.sum(axes, true)))
        })
        .in_compute_type(),
        op("GlobalMaxPool", 1, |node| global(node, |x, axes| Ok(x.reduce(Max, axes, true))))
            .in_compute_type(),
        op("LpPool", 2, lp_pool).in_compute_type(),
        multi("MaxPool", 1, max_pool).in_compute_type(),
        op("MaxUnpool", 9, max_unpool),
    ]
}

fn global<'b>(
    node: &Node<'b>,
    reduce: impl FnOnce(Val<'b>, &[usize]) -> Result<Val<'b>>,
) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let axes: Vec<_> = (1..=spatial(x)?.len()).collect();
    reduce(channels_last(x), &axes).map(channels_first)
}

fn stated_windows<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Vec<Window<'b>>> {
    windows(node, &spatial(x)?, &node.builder().indices(&node.attr::<Vec<i64>>("kernel_shape")?))
}

/// The windows, with the padding that `ceil_mode` adds for a last one that sticks out. None starts
/// past the input.
pub(super) fn pooling_windows<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Vec<Window<'b>>> {
    let windows = stated_windows(node, x)?;
    if !node.attr_or("ceil_mode", false)? {
        return Ok(windows);
    }
    let extended = |(window, extent): (Window<'b>, Val<'b>)| {
        let rounded_up = Window { high: window.high + (window.stride - 1), ..window }.count(extent);
        let count = rounded_up.min((extent + window.low).ceil_div(window.stride));
        let needed = (count - 1) * window.stride + window.span() - extent - window.low;
        Window { high: needed.max(window.high), ..window }
    };
    Ok(windows.into_iter().zip(spatial(x)?).map(extended).collect())
}

fn average_pool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let input = node.operand(0)?;
    let zero = node.builder().index(0);
    let mut x = channels_last(input);
    let mut windows = pooling_windows(node, input)?;
    if node.attr_or("count_include_pad", false)? {
        // Padding that counts becomes data. What `ceil_mode` adds counts in ONNX's reference, but
        // not in PyTorch, whose exports must keep their meaning. Its windows are never dilated.
        let is_dilated = windows.iter().any(|window| window.dilation > 1);
        let counted = if is_dilated { windows.clone() } else { stated_windows(node, input)? };
        let mut amounts = vec![(zero, zero); x.rank()?];
        for (axis, stated) in counted.into_iter().enumerate() {
            amounts[axis + 1] = (stated.low, stated.high);
            windows[axis] = Window { low: zero, high: windows[axis].high - stated.high, ..stated };
        }
        x = x.pad(0, &amounts);
    }
    Ok(channels_first(x.average_pool(1, &windows)))
}

fn lp_norm<'b>(
    node: &Node<'b>,
    x: Val<'b>,
    sum: impl FnOnce(Val<'b>) -> Val<'b>,
) -> Result<Val<'b>> {
    let p = node.positive("p", Some(2))?;
    Ok(match p.as_int() {
        Some(1) => sum(x.abs()),
        Some(2) => sum(x * x).sqrt(),
        _ => sum(x.abs().pow(p.cast(x.element()?))).pow(1.0 / p.cast(x.element()?)),
    })
}

fn lp_pool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let windows = pooling_windows(node, x)?;
    lp_norm(node, channels_last(x), |powers| powers.pool(Add, 1, &windows)).map(channels_first)
}

fn max_pool<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let x = node.operand(0)?;
    let windows = pooling_windows(node, x)?;
    let y = channels_first(channels_last(x).pool(Max, 1, &windows));
    Ok(if node.result_count() > 1 {
        vec![y, positions_of_maxima(node, x, y, &windows)?]
    } else {
        vec![y]
    })
}

/// Where in the whole input each window's first maximum lies.
fn positions_of_maxima<'b>(
    node: &Node<'b>,
    x: Val<'b>,
    maxima: Val<'b>,
    windows: &[Window<'b>],
) -> Result<Val<'b>> {
    let b = node.builder();
    let mut extents = x.dims()?;
    let taps: Vec<_> = (0..windows.len()).map(|axis| 3 + 2 * axis).collect();
    let values = x.patches(2, windows, 0);
    let numbering = b.iota(x.count());
    let is_maximum = values.equal(maxima.unsqueeze(&taps)) | values.is_nan();
    let positions = numbering.reshape(&extents).patches(2, windows, i64::MAX);
    let first = is_maximum.select(positions, i64::MAX).reduce(Min, &taps, false);
    if !node.attr_or("storage_order", false)? {
        return Ok(first);
    }
    extents[2..].reverse();
    let perm: Vec<_> = (0..2).chain((2..extents.len()).rev()).collect();
    Ok(numbering.reshape(&extents).transpose(&perm).flatten().take(0, first, false))
}

fn max_unpool<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [x, positions] = node.first()?;
    let unpooled = |(window, extent): (Window<'b>, Val<'b>)| {
        (extent - 1) * window.stride + window.size - window.low - window.high
    };
    let implied = stated_windows(node, x)?.into_iter().zip(spatial(x)?).map(unpooled);
    let shape = node
        .indices("output_shape", 2)?
        .unwrap_or_else(|| [x.dim(0), x.dim(1)].into_iter().chain(implied).collect());
    let zeros = x.like(0).broadcast(&[b.product(&shape)]);
    let positions = shaped(positions, &x.dims()?, "the indices")?;
    Ok(zeros.put_along(0, positions.flatten(), x.flatten(), false, None).reshape(&shape))
}
