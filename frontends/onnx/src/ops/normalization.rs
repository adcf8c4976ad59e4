//! Softmax and the normalisations. Narrow floats are widened first, so that their squares do not
//! overflow.
//!
//! Each variance is taken around the mean, so that a large mean loses no digits, and a constant row
//! gives exact zeros.

use tenon_frontend_common::compose::{Extremes, Pooling, Sequences, Softmax, Window};
use tenon_frontend_common::operands::shaped;
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Elementwise, Op, ensure};

use super::operands::Settings;
use super::shapes::flatten;
use super::{multi, op, stretched};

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
            op(name, 1, move |node| {
                let x = node.operand(0)?;
                let axis = node.axis(x, 1)?;
                if axis + 1 == x.rank()? {
                    return Ok(function(x, axis));
                }
                Ok(function(flatten(x, axis as i64)?, 1).reshape(&x.dims()?))
            })
            .in_compute_type(),
            op(name, 13, move |node| {
                node.operand(0).and_then(|x| Ok(function(x, node.axis(x, -1)?)))
            })
            .in_compute_type(),
        ]
    });
    let others = [
        multi("BatchNormalization", 1, batch_normalization),
        op("GroupNormalization", 18, group_normalization),
        op("InstanceNormalization", 1, instance_normalization).in_compute_type(),
        op("LRN", 1, local_response).in_compute_type(),
        // It is standard from opset 17, but ONNX Runtime's optimiser writes it into older files
        // too.
        multi("LayerNormalization", 1, layer_normalization),
        op("LpNormalization", 1, lp_normalization).in_compute_type(),
        op("MeanVarianceNormalization", 9, mean_variance).in_compute_type(),
        multi("RMSNormalization", 23, rms_normalization),
        // ONNX Runtime's own operator, which it registers in the default domain.
        multi("SimplifiedLayerNormalization", 1, rms_normalization),
    ];
    along_axis.chain(others).collect()
}

fn hardmax(x: Val, axis: usize) -> Val {
    x.then(|b| {
        let marked = || {
            Ok(vec![
                x.arg_extreme(Elementwise::Max, axis, false)
                    .one_hot(axis, x.dim(axis))
                    .cast(x.element()?),
            ])
        };
        Ok(b.if_else(x.dim(axis).equal(0), || Ok(vec![x]), marked)?[0].reshape(&x.dims()?))
    })
}

/// Statistics along some axes, which are kept with extent 1.
struct Moments<'b> {
    mean: Val<'b>,
    variance: Val<'b>,
    /// The elements less an estimate of the mean, which a rounded sum leaves a little off.
    deviations: Val<'b>,
    /// 0 where the deviations are all the same, and so nothing but the estimate's error. Elsewhere
    /// it is 1.
    varies: Val<'b>,
}

impl<'b> Moments<'b> {
    /// More than the relative error of a blocked `f32` sum of equal terms.
    const TOLERANCE: f64 = 5e-4;

    fn of(x: Val<'b>, axes: impl IntoIterator<Item = usize>) -> Self {
        let axes: Vec<_> = axes.into_iter().collect();
        Self::with_mean(x, |terms| terms.mean(&axes, true))
    }

    /// Of each group of channels of `[N, C, ..]`, repeated for every channel of the group.
    ///
    /// Each channel is averaged first. So only small tensors are cut into groups, and the large one
    /// can keep the channels-last layout of the convolutions around it.
    fn of_groups(x: Val<'b>, groups: Val<'b>) -> Result<Self> {
        let spatial: Vec<_> = (2..x.rank()?).collect();
        let grouped = [x.dim(0), groups, x.dim(1) / groups];
        Ok(Self::with_mean(x, |terms| {
            let of_channels = terms.mean(&spatial, true);
            let of_groups = of_channels.reshape(&grouped).mean(&[2], true);
            of_groups.then(|_| Ok(of_groups.broadcast(&grouped).reshape(&of_channels.dims()?)))
        }))
    }

    /// The corrected two-pass algorithm: the pass that sums the squares also measures the error of
    /// the first.
    fn with_mean(x: Val<'b>, mean: impl Fn(Val<'b>) -> Val<'b>) -> Self {
        let estimate = mean(x);
        let deviations = x - estimate;
        let error = mean(deviations);
        let mean_square = mean(deviations * deviations);
        // The mean of some numbers is as large as their root mean square only if they are all
        // equal.
        let likeness = error.abs() / (mean_square + f64::from(f32::MIN_POSITIVE)).sqrt();
        // A steep ramp, since a comparison would forbid fused multiply-adds in all that the input
        // is computed from.
        let varies = ((1.0 - Self::TOLERANCE - likeness) / Self::TOLERANCE).clamp(0, 1);
        Self { mean: estimate + error, variance: mean_square * varies, deviations, varies }
    }

    /// The deviations times a factor that is inverse to their size. Those of equal elements give
    /// exact zeros, where a tiny epsilon would blow them up to the order of 1. Subtracting the
    /// corrected mean would do that too, but takes a row kernel one more pass.
    fn scaled(&self, factor: Val<'b>) -> Val<'b> {
        self.deviations * stretched(factor * self.varies, self.deviations)
    }
}

fn epsilon(node: &Node) -> Result<f64> {
    node.attr_or("epsilon", f64::from(1e-5f32))
}

fn inverse_deviation<'b>(node: &Node<'b>, variance: Val<'b>) -> Result<Val<'b>> {
    Ok(1.0 / (variance + epsilon(node)?).sqrt())
}

/// A tensor that is normalised over its axes from some first one on, before any scale or bias.
pub(super) struct Normalized<'b> {
    pub values: Val<'b>,
    /// What was subtracted. It keeps those axes with extent 1, as the factor does.
    pub mean: Val<'b>,
    /// What the rest was multiplied by.
    pub factor: Val<'b>,
}

impl<'b> Normalized<'b> {
    /// To a mean of 0 and a variance of 1.
    pub fn by_moments(x: Val<'b>, first_axis: usize, epsilon: f64) -> Result<Self> {
        let moments = Moments::of(x, first_axis..x.rank()?);
        let factor = 1.0 / (moments.variance + epsilon).sqrt();
        Ok(Self { values: moments.scaled(factor), mean: moments.mean, factor })
    }

    /// To a root mean square of 1. Nothing is subtracted.
    pub fn by_rms(x: Val<'b>, first_axis: usize, epsilon: f64) -> Result<Self> {
        let axes: Vec<_> = (first_axis..x.rank()?).collect();
        let factor = 1.0 / ((x * x).mean(&axes, true) + epsilon).sqrt();
        Ok(Self { values: x * factor, mean: factor.full_like(0), factor })
    }
}

/// An operand with a value per channel, ready to meet `x`. With `spatial = 0`, old files have one
/// per position too.
fn per_channel<'b>(node: &Node<'b>, position: usize, x: Val<'b>) -> Result<Val<'b>> {
    let operand = node.operand(position)?.cast(x.element()?);
    match (operand.rank()?, x.rank()?) {
        (1, rank @ 2..) => {
            Ok(shaped(operand, &[x.dim(1)], &format!("operand {position}"))?.along(1, rank))
        }
        _ => Ok(operand),
    }
}

/// Whether BatchNormalization goes by the batch's own statistics. Each range of opsets says so in
/// its own way.
fn is_training(node: &Node) -> Result<bool> {
    if node.version() >= 14 {
        return node.attr_or("training_mode", false);
    }
    // Files that leave `is_test` out and have one result are meant for inference, whatever its
    // default is.
    Ok(node.result_count() > 1 || !node.attr_or("is_test", true)?)
}

fn batch_normalization<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let element = node.operand(0)?.element()?;
    let x = node.operand(0)?.promoted();
    let scale = per_channel(node, 1, x)?;
    let bias = per_channel(node, 2, x)?;
    let stored_mean = per_channel(node, 3, x)?;
    let stored_variance = per_channel(node, 4, x)?;
    let is_used_from =
        |first: usize| (first..node.result_count()).any(|position| node.is_result_used(position));
    if !is_training(node)? {
        ensure!(!is_used_from(1), "statistics are results only with 'training_mode'");
        // One product and one sum, which fold into a convolution's weights.
        let factor = scale * inverse_deviation(node, stored_variance)?;
        let y = x * stretched(factor, x) + stretched(bias - stored_mean * factor, x);
        return Ok(vec![y.cast(element); node.result_count()]);
    }
    if is_used_from(3) {
        // The standard and ONNX Runtime disagree on what they hold.
        return Err(Error::unsupported(
            "the results 'saved_mean' and 'saved_var' are not supported",
        ));
    }
    let end = if node.attr_or("spatial", true)? { x.rank()? } else { 1 };
    let moments = Moments::of(x, (0..end).filter(|&axis| axis != 1));
    let y = moments.scaled(scale * inverse_deviation(node, moments.variance)?) + stretched(bias, x);
    let Moments { mean, variance, .. } = moments;
    let momentum = node.attr_or("momentum", f64::from(0.9f32))?;
    let running = |position, stored: Val<'b>, current: Val<'b>| {
        let operand = node.operand(position)?;
        let blend = stored * momentum + current * (1.0 - momentum);
        Ok(blend.reshape(&operand.dims()?).cast(operand.element()?))
    };
    Ok(vec![
        y.cast(element),
        running(3, stored_mean, mean)?,
        running(4, stored_variance, variance)?,
        mean,
        variance,
    ])
}

fn instance_normalization<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    ensure!(x.rank()? >= 3, "the input needs a spatial axis, but is {}", x.ty());
    if let Some(channels) = before_grouping(x) {
        let scale = per_channel(node, 1, x)?;
        let bias = per_channel(node, 2, x)?;
        return Ok(by_groups(node, channels, x.dim(1), scale, bias)?.reshape(&x.dims()?));
    }
    let moments = Moments::of(x, 2..x.rank()?);
    Ok(moments.scaled(inverse_deviation(node, moments.variance)? * per_channel(node, 1, x)?)
        + per_channel(node, 2, x)?)
}

/// The `[N, C, ..]` that has been reshaped to `[N, groups, ..]`, if that is what `x` is. PyTorch
/// writes a group normalisation as an InstanceNormalization between two such reshapes.
fn before_grouping(x: Val) -> Option<Val> {
    let source = x.made_by(&Op::Reshape)?[0];
    let &[batch, channels, _, ..] = &source.dims().ok()?[..] else {
        return None;
    };
    let channels = channels.as_int()?;
    let groups = x.dim(1).as_int()?;
    let has_whole_groups = (1..=channels).contains(&groups) && channels % groups == 0;
    (has_whole_groups && batch == x.dim(0)).then_some(source)
}

/// The scale and the bias have a value per channel or, before opset 21, per group.
fn group_normalization<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [input, scale, bias] = node.first()?;
    let (x, _) = stashed(node)?;
    ensure!(x.rank()? >= 2, "the input needs a channel axis, but is {}", x.ty());
    let groups = node.positive("num_groups", None)?;
    Ok(by_groups(node, x, groups, scale, bias)?.cast(input.element()?))
}

/// Normalises each group of channels. The scale and the bias have a value per channel or per group.
fn by_groups<'b>(
    node: &Node<'b>,
    x: Val<'b>,
    groups: Val<'b>,
    scale: Val<'b>,
    bias: Val<'b>,
) -> Result<Val<'b>> {
    let channels = x.dim(1);
    let for_each_channel = |values: Val<'b>| -> Result<_> {
        let grouped = values.cast(x.element()?).reshape(&[groups, values.count() / groups]);
        let repeated = grouped.broadcast(&[groups, channels / groups]);
        Ok(repeated.reshape(&[channels]).along(1, x.rank()?))
    };
    let moments = Moments::of_groups(x, groups)?;
    let factor = inverse_deviation(node, moments.variance)? * for_each_channel(scale)?;
    Ok(moments.scaled(factor) + for_each_channel(bias)?)
}

/// The input in its compute type, or in the attribute `stash_type` if that is wider.
fn stashed<'b>(node: &Node<'b>) -> Result<(Val<'b>, ElementType)> {
    let x = node.operand(0)?;
    let stash = node.element_attr("stash_type")?.unwrap_or(ElementType::F32);
    Ok((if stash == ElementType::F64 { x.cast(stash) } else { x.promoted() }, stash))
}

fn layer_normalization<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (x, stash) = stashed(node)?;
    let Normalized { values, mean, factor } =
        Normalized::by_moments(x, node.axis(x, -1)?, epsilon(node)?)?;
    let wide = x.element()?;
    let scaled = values * stretched(node.operand(1)?.cast(wide), x);
    let y = node.optional_operand(2).map_or(scaled, |bias| scaled + stretched(bias.cast(wide), x));
    // Before the standard had the op, ONNX Runtime's took a scale of another type than the data,
    // and gave its result that type.
    let typed_like = node.operand(if node.version() < 17 { 1 } else { 0 })?;
    Ok(vec![y.cast(typed_like.element()?), mean.cast(stash), factor.cast(stash)])
}

fn rms_normalization<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let (x, stash) = stashed(node)?;
    let scale = node.operand(1)?;
    let Normalized { values, factor, .. } =
        Normalized::by_rms(x, node.axis(x, -1)?, epsilon(node)?)?;
    let y = values * stretched(scale.cast(x.element()?), x);
    Ok(vec![y.cast(scale.element()?), factor.cast(stash)])
}

fn mean_variance<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let mut axes = node.axes(1, x.rank()?)?.unwrap_or(vec![0, 2, 3]);
    if axes.is_empty() {
        axes.extend(0..x.rank()?);
    }
    let moments = Moments::of(x, axes);
    Ok(moments
        .scaled(1.0 / (moments.variance.sqrt() + node.attr_or("epsilon", f64::from(1e-9f32))?)))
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
        p => {
            return Err(Error::invalid(format!("attribute 'p' must be 1 or 2, not {p}")));
        }
    };
    Ok(x / norm.equal(0).select(1, norm))
}

fn local_response<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let size = node.positive("size", None)?;
    let squares = (x * x).pool(Elementwise::Add, 1, &[Window::same(x.dim(1), size, 1, 1, false)]);
    let weight = node.attr_or("alpha", f64::from(1e-4f32))? / size.cast(x.element()?);
    Ok(x / (squares * weight + node.attr_or("bias", 1.0)?)
        .pow(node.attr_or("beta", 0.75)?)
        .reshape(&x.dims()?))
}
