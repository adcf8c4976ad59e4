//! Classification losses.

use tenon_frontend_common::compose::Softmax;
use tenon_frontend_common::operands::shaped;
use tenon_ir::build::{Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, ensure};

use super::operands::Settings;
use super::{multi, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        op("NegativeLogLikelihoodLoss", 12, |node| likelihood_loss(node, node.operand(0)?))
            .in_compute_type(),
        multi("SoftmaxCrossEntropyLoss", 12, cross_entropy).in_compute_type(),
    ]
}

#[derive(Clone, Copy)]
enum Reduction {
    Mean,
    Sum,
    None,
}

fn cross_entropy<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let logs = node.operand(0)?.log_softmax(&[1]);
    Ok(vec![likelihood_loss(node, logs)?, logs])
}

/// `logs` holds the log-probability of each class along axis 1.
fn likelihood_loss<'b>(node: &Node<'b>, logs: Val<'b>) -> Result<Val<'b>> {
    let mut samples = logs.dims()?;
    ensure!(samples.len() >= 2, "the input needs an axis of classes, but is {}", logs.ty());
    let classes = samples.remove(1);
    let targets = shaped(node.operand(1)?, &samples, "the target")?.cast(ElementType::I64);
    let is_ignored = node
        .optional_attr::<i64>("ignore_index")?
        .map_or(node.builder().boolean(false), |index| targets.equal(index));
    let targets = is_ignored.select(0, targets);
    let weights = match node.optional_operand(2) {
        Some(weights) => shaped(weights, &[classes], "the weights")?.take(0, targets, false),
        None => logs.like(1).broadcast(&samples),
    };
    let losses = is_ignored
        .select(0, -logs.take_along(1, targets.unsqueeze(&[1]), false).squeeze(&[1]) * weights);
    let axes: Vec<_> = (0..samples.len()).collect();
    Ok(
        match node.choice(
            "reduction",
            &[("mean", Reduction::Mean), ("sum", Reduction::Sum), ("none", Reduction::None)],
        )? {
            Reduction::Mean => {
                losses.sum(&axes, false) / is_ignored.select(0, weights).sum(&axes, false)
            }
            Reduction::Sum => losses.sum(&axes, false),
            Reduction::None => losses,
        },
    )
}
