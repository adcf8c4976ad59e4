//! Softmax and the normalisations. Each variance is taken around the mean, so that a large mean loses no digits.

use tenon_ir::build::compose::Window;
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Elementwise, ensure};

use super::settings::Settings;
use super::shape::flatten;
use super::{computed, multi, row, shaped, stretched};

type AlongAxis = for<'b> fn(Val<'b>, usize) -> Val<'b>;

pub(super) fn rows() -> Vec<Lowering> {
    let along_axis: [(_, AlongAxis); 3] = [
        ("Hardmax", hardmax),
        ("LogSoftmax", |x, axis| x.log_softmax(&[axis])),
        ("Softmax", |x, axis| x.softmax(&[axis])),
    ];
    let along_axis = along_axis.into_iter().flat_map(|(name, function)| {
        [
            // Before opset 13, the axes from `axis` on count as one.
            computed(name, 1, move |node| {
                let x = node.operand(0)?;
                Ok(function(flatten(x, node.attr_or("axis", 1)?)?, 1).reshape(&x.dims()?))
            }),
            computed(name, 13, move |node| node.operand(0).and_then(|x| Ok(function(x, node.axis(x, -1)?)))),
        ]
    });
    let others = [
        multi("BatchNormalization", 1, batch_normalization),
        computed("GroupNormalization", 18, group_normalization),
        computed("InstanceNormalization", 1, instance_normalization),
        computed("LRN", 1, local_response),
        // It is standard from opset 17, but ONNX Runtime's optimiser writes it into older files too.
        multi("LayerNormalization", 1, layer_normalization),
        computed("LpNormalization", 1, lp_normalization),
        computed("MeanVarianceNormalization", 9, mean_variance),
        row("RMSNormalization", 23, rms_normalization),
    ];
    along_axis.chain(others).collect()
}

fn hardmax(x: Val, axis: usize) -> Val {
    x.then(|b| {
        let marked =
            || Ok(vec![x.arg_extreme(Elementwise::Max, axis, false).one_hot(axis, x.dim(axis)).cast(x.element()?)]);
        Ok(b.if_else(x.dim(axis).equal(0), || Ok(vec![x]), marked)?[0].reshape(&x.dims()?))
    })
}

/// Statistics along some axes, which are kept with extent 1.
struct Moments<'b> {
    mean: Val<'b>,
    centred: Val<'b>,
    variance: Val<'b>,
}

impl<'b> Moments<'b> {
    fn of(x: Val<'b>, axes: impl IntoIterator<Item = usize>) -> Self {
        let axes: Vec<_> = axes.into_iter().collect();
        let mean = x.mean(&axes, true);
        let centred = x - mean;
        Self { mean, centred, variance: (centred * centred).mean(&axes, true) }
    }
}

fn inverse_deviation<'b>(node: &Node<'b>, variance: Val<'b>) -> Result<Val<'b>> {
    Ok(1.0 / (variance + node.attr_or("epsilon", f64::from(1e-5f32))?).sqrt())
}

/// An operand with a value per channel, ready to meet `x`. With `spatial = 0`, old files have one per position too.
fn per_channel<'b>(node: &Node<'b>, position: usize, x: Val<'b>) -> Result<Val<'b>> {
    let operand = node.operand(position)?.cast(x.element()?);
    match (operand.rank()?, x.rank()?) {
        (1, rank @ 2..) => Ok(shaped(operand, &[x.dim(1)], &format!("operand {position}"))?.along(1, rank)),
        _ => Ok(operand),
    }
}

fn batch_normalization<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (x, element) = (node.operand(0)?.promoted(), node.operand(0)?.element()?);
    let (scale, bias) = (per_channel(node, 1, x)?, per_channel(node, 2, x)?);
    let normalized = |mean: Val<'b>, variance| {
        let factor = scale * inverse_deviation(node, variance)?;
        Ok((x * stretched(factor, x) + stretched(bias - mean * factor, x)).cast(element))
    };
    if !node.attr_or("training_mode", false)? {
        if (1..node.result_count()).any(|position| node.is_result_used(position)) {
            return Err(Error::unsupported("statistics are results only with 'training_mode', from opset 14"));
        }
        let y = normalized(per_channel(node, 3, x)?, per_channel(node, 4, x)?)?;
        return Ok(vec![y; node.result_count()]);
    }
    let Moments { mean, variance, .. } = Moments::of(x, (0..x.rank()?).filter(|&axis| axis != 1));
    let momentum = node.attr_or("momentum", f64::from(0.9f32))?;
    let running = |position, current: Val<'b>| {
        let blend = per_channel(node, position, x)? * momentum + current * (1.0 - momentum);
        Ok(blend.flatten().cast(node.operand(position)?.element()?))
    };
    Ok(vec![normalized(mean, variance)?, running(3, mean)?, running(4, variance)?])
}

fn instance_normalization<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let Moments { centred, variance, .. } = Moments::of(x, 2..x.rank()?);
    Ok(centred * (inverse_deviation(node, variance)? * per_channel(node, 1, x)?) + per_channel(node, 2, x)?)
}

/// The scale and the bias have a value per channel or, before opset 21, per group.
fn group_normalization<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let ([x, scale, bias], groups) = (node.first()?, node.positive("num_groups", None)?);
    let extents = x.dims()?;
    ensure!(extents.len() >= 2, "the input needs a channel axis, but is {}", x.ty());
    let grouped = x.reshape(&[&[extents[0], groups, extents[1] / groups], &extents[2..]].concat());
    let Moments { centred, variance, .. } = Moments::of(grouped, 2..=extents.len());
    let spread = |values: Val<'b>| {
        let values = values.reshape(&[groups, values.count() / groups]);
        stretched(values.unsqueeze(&(2..extents.len()).collect::<Vec<_>>()), grouped)
    };
    Ok((centred * inverse_deviation(node, variance)? * spread(scale) + spread(bias)).reshape(&extents))
}

/// The input in its compute type, or in the attribute `stash_type` if that is wider.
fn stashed<'b>(node: &Node<'b>) -> Result<(Val<'b>, ElementType)> {
    let (x, stash) = (node.operand(0)?, node.element_attr("stash_type")?.unwrap_or(ElementType::F32));
    Ok((if stash == ElementType::F64 { x.cast(stash) } else { x.promoted() }, stash))
}

fn layer_normalization<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (x, stash) = stashed(node)?;
    let Moments { mean, centred, variance } = Moments::of(x, node.axis(x, -1)?..x.rank()?);
    let (factor, wide) = (inverse_deviation(node, variance)?, x.element()?);
    let scaled = centred * factor * stretched(node.operand(1)?.cast(wide), x);
    let y = node.optional_operand(2).map_or(scaled, |bias| scaled + stretched(bias.cast(wide), x));
    Ok(vec![y.cast(node.operand(0)?.element()?), mean.cast(stash), factor.cast(stash)])
}

fn rms_normalization<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let ((x, _), scale) = (stashed(node)?, node.operand(1)?);
    let mean_square = (x * x).mean(&(node.axis(x, -1)?..x.rank()?).collect::<Vec<_>>(), true);
    let y = x * inverse_deviation(node, mean_square)? * stretched(scale.cast(x.element()?), x);
    Ok(y.cast(scale.element()?))
}

fn mean_variance<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let mut axes = node.axes(1, x.rank()?)?.unwrap_or(vec![0, 2, 3]);
    if axes.is_empty() {
        axes.extend(0..x.rank()?);
    }
    let Moments { centred, variance, .. } = Moments::of(x, axes);
    Ok(centred / (variance.sqrt() + node.attr_or("epsilon", f64::from(1e-9f32))?))
}

fn lp_normalization<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let axes = [node.axis(x, -1)?];
    // Scaling first keeps the squares of huge and tiny elements in range.
    let most = x.abs().reduce(Elementwise::Max, &axes, true);
    let x = x / (most.greater(0) & most.less(f64::INFINITY)).select(most, 1);
    let norm = match node.attr_or("p", 2i64)? {
        1 => x.abs().sum(&axes, true),
        2 => (x * x).sum(&axes, true).sqrt(),
        p => return Err(Error::invalid(format!("attribute 'p' must be 1 or 2, not {p}"))),
    };
    Ok(x / norm.equal(0).select(1, norm))
}

fn local_response<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let (x, size) = (node.operand(0)?, node.positive("size", None)?);
    let squares = (x * x).pool(Elementwise::Add, 1, &[Window::same(x.dim(1), size, 1, 1, false)]);
    let weight = node.attr_or("alpha", f64::from(1e-4f32))? / size.cast(x.element()?);
    Ok(x / (squares * weight + node.attr_or("bias", 1.0)?).pow(node.attr_or("beta", 0.75)?).reshape(&x.dims()?))
}
