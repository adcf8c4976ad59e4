//! Biases and normalisation.

use super::arithmetic::square;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let results_v1 = "y:T batch_mean:T batch_variance:T reserve_space_1:T reserve_space_2:T";
    let results_v2 = "y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U";
    let results_v3 =
        "y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U reserve_space_3:U";
    vec![
        op("BiasAdd", bias_add),
        op("BiasAddV1", bias_add).lacks(&["data_format"]),
        multi("FusedBatchNorm", results_v1, batch_norm),
        multi("FusedBatchNormV2", results_v2, batch_norm),
        multi("FusedBatchNormV3", results_v3, batch_norm),
        op("BatchNormWithGlobalNormalization", global_batch_norm).in_compute_type(),
        op("LRN", local_response).returns("T=f32").in_compute_type(),
    ]
}

fn bias_add<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, bias] = node.first()?;
    Ok(x + per_channel(bias, x, channel_axis(node, x.rank()?)?)?)
}

fn batch_norm<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [given, scale, offset, running_mean, running_variance] = node.first()?;
    let x = given.promoted();
    let channels = channel_axis(node, given.rank()?)?;
    let spread = |vector| per_channel(vector, x, channels);
    let mut statistics = [running_mean, running_variance, running_mean, running_variance];
    if node.attr_or("is_training", true)? {
        let others: Vec<_> = (0..x.rank()?).filter(|&axis| axis != channels).collect();
        // Sums are taken around each channel's first element, so that their rounding cannot move a
        // constant channel.
        let first = others
            .iter()
            .fold(x, |x, &axis| x.slice(axis, 0, x.dim(axis).min(1), 1))
            .sum(&others, false);
        let centre = first.abs().less(f64::INFINITY).select(first, 0);
        let mean = centre + (x - spread(centre)?).mean(&others, false);
        let variance = square(x - spread(mean)?).mean(&others, false);
        let count = (x.count() / x.dim(channels).max(1)).cast(x.element()?);
        let weight = node.attr_or("exponential_avg_factor", 1.0)?;
        // With all the weight on the batch, the running statistics may be empty.
        let blend = |old: Val<'b>, new: Val<'b>| {
            if weight == 1.0 { new } else { (1.0 - weight) * old + weight * new }
        };
        let unbiased = variance * (count / (count - 1).max(1));
        statistics = [blend(running_mean, mean), blend(running_variance, unbiased), mean, variance];
    }
    let factor = spread(scale)? / (spread(statistics[3])? + node.attr_or("epsilon", 1e-4)?).sqrt();
    let y = (x - spread(statistics[2])?) * factor + spread(offset)?;
    Ok([&[y.cast(given.element()?)], &statistics[..], &[x.like(0)]].concat())
}

fn global_batch_norm<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [x, mean, variance, offset, scale] = node.first()?;
    let scale = if node.attr("scale_after_normalization")? { scale } else { x.like(1) };
    Ok((x - mean) * (scale / (variance + node.attr::<f64>("variance_epsilon")?).sqrt()) + offset)
}

fn local_response<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let norm =
        nearby_sums(node, square(x))? * node.attr_or("alpha", 1.0)? + node.attr_or("bias", 1.0)?;
    Ok(x * norm.pow(-node.attr_or("beta", 0.5)?))
}

/// For each channel of images, the sum of those within `depth_radius`.
pub(super) fn nearby_sums<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let radius = b.index(node.attr_or("depth_radius", 5)?).min(dims_of::<4>(x, "the input")?[3]);
    let none = (b.index(0), b.index(0));
    let padded = x.pad(0, &[none, none, none, (radius, radius)]);
    Ok(padded.windows(3, radius * 2 + 1, 1, 1).sum(&[4], false))
}
