//! The operators that were experimental until opset 10 dropped them. Models that were converted
//! from Core ML or Caffe2 still hold them, and ONNX Runtime still runs them.

use tenon_frontend_common::activations::softplus;
use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{Dense, ensure};

use super::op;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("Crop", 1, crop),
        op("DynamicSlice", 1, super::slicing::slice),
        op("ImageScaler", 1, scale_image).in_compute_type(),
        op("MeanVarianceNormalization", 1, standardize).in_compute_type(),
        op("ParametricSoftplus", 1, |node| {
            let x = node.operand(0)? * node.attr::<f64>("beta")?;
            Ok(softplus(x) * node.attr::<f64>("alpha")?)
        })
        .in_compute_type(),
        op("Scale", 1, |node| Ok(node.operand(0)? * node.attr_or("scale", 1.0)?)).in_compute_type(),
    ]
}

/// `scale` is the size of the result. With it, the right and bottom borders have no effect.
fn crop<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let x = node.operand(0)?;
    let [_, _, height, width] = dims_of(x, "the input")?;
    let border = node.attr::<Vec<usize>>("border")?.into_iter().map(|it| b.index(it as i64));
    let [left, top, right, bottom] = border.collect::<Vec<_>>()[..] else {
        return Err(Error::invalid("'border' must have four elements"));
    };
    let [height, width] = match node.attr_or::<Vec<i64>>("scale", Vec::new())?[..] {
        [] => [height - top - bottom, width - left - right],
        [height, width] => [b.index(height), b.index(width)],
        _ => return Err(Error::invalid("'scale' must have two elements")),
    };
    Ok(x.slice(2, top, height, 1).slice(3, left, width, 1))
}

fn scale_image<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let [_, channels, _, _] = dims_of(x, "the input")?;
    let scaled = x * node.attr_or("scale", 1.0)?;
    let bias: Vec<f64> = node.attr_or("bias", Vec::new())?;
    if bias.is_empty() {
        return Ok(scaled);
    }
    let bias = node.builder().constant(Dense::vector(x.element()?, bias));
    Ok(scaled + shaped(bias, &[channels], "'bias'")?.along(1, 4))
}

/// Unlike its successor, it adds nothing to the deviation.
fn standardize<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    ensure!(x.rank()? == 4, "the input must have rank 4, but is {}", x.ty());
    let across_channels = node.attr_or("across_channels", false)?;
    let axes: &[usize] = if across_channels { &[0, 1, 2, 3] } else { &[0, 2, 3] };
    let centered = x - x.mean(axes, true);
    if !node.attr_or("normalize_variance", true)? {
        return Ok(centered);
    }
    Ok(centered / (centered * centered).mean(axes, true).sqrt())
}
