//! Linear models.

use tenon_ir::ElementType::{F32, I64};
use tenon_ir::build::{Result, Val};
use tenon_ir::ensure;
use tenon_ir::lower::{Lowering, Node};

use super::lists::Lists;
use super::scores::{FirstScore, Labels, Transform, samples};
use crate::ops::{multi, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        multi("ai.onnx.ml::LinearClassifier", 1, classify),
        op("ai.onnx.ml::LinearRegressor", 1, regress),
    ]
}

/// A list of floats as a matrix of `rows` rows.
pub(super) fn matrix<'b>(node: &Node<'b>, name: &str, rows: usize) -> Result<Val<'b>> {
    let weights = node.weights(name)?;
    let len = weights.dim(0).int()? as usize;
    ensure!(rows > 0 && len.is_multiple_of(rows), "the {len} '{name}' do not make {rows} rows");
    Ok(weights.reshape(&node.builder().indices(&[rows as i64, (len / rows) as i64])))
}

/// The samples as `f32`, once they are checked to have a feature for each column of `weights`.
pub(super) fn samples_for<'b>(node: &Node<'b>, weights: Val<'b>) -> Result<Val<'b>> {
    let x = samples(node)?;
    let counts = [x.dim(1), weights.dim(1)];
    let message = "the input has {} features, but the model takes {}";
    node.builder().check(counts[0].equal(counts[1]), message, &counts)?;
    Ok(x.cast(F32))
}

/// The product of each sample with each row of `weights`.
pub(super) fn products<'b>(node: &Node<'b>, weights: Val<'b>) -> Result<Val<'b>> {
    Ok(samples_for(node, weights)?.matmul(weights.transpose(&[1, 0])))
}

fn raw_scores<'b>(node: &Node<'b>, targets: usize) -> Result<Val<'b>> {
    let scores = products(node, matrix(node, "coefficients", targets)?)?;
    let Some(intercepts) = node.list("intercepts")? else { return Ok(scores) };
    let count = intercepts.len();
    ensure!(count == targets, "there are {count} 'intercepts' for {targets} targets");
    Ok(scores + node.weights("intercepts")?)
}

fn regress<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    Ok(Transform::of(node)?.apply(raw_scores(node, node.attr_or("targets", 1)?)?))
}

/// `multi_class` tells only how the model was trained.
fn classify<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let labels = Labels::of(node, "classlabels_ints")?;
    let transform = Transform::of(node)?;
    let targets = node.list("intercepts")?.map_or(labels.count, |intercepts| intercepts.len());
    let scores = raw_scores(node, targets)?;
    if targets > 1 {
        ensure!(targets == labels.count, "there are {} labels for {targets} classes", labels.count);
        return Ok(vec![labels.of_best(scores), transform.apply(scores)]);
    }

    let is_positive = scores.squeeze(&[1]).greater(0);
    if labels.count == 2 {
        let results = transform.apply_to_pair(scores, FirstScore::Complement);
        return Ok(vec![labels.at(is_positive), results]);
    }
    // Without a label for each side, the sides go by their numbers.
    let b = node.builder();
    let sides = if labels.are_strings {
        is_positive.select(b.string("1"), b.string("0"))
    } else {
        is_positive.cast(I64)
    };
    Ok(vec![sides, transform.apply(scores)])
}
