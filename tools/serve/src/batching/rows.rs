//! Checks on real tensors that their first axis counts samples, which the configuration only claims.

use std::sync::atomic::Ordering;

use crate::request::{Inference, Output};
use crate::served::Served;

/// Whether each input of a request is a batch of `rows`.
///
/// A model of unknown rank also takes a sample that was sent without its batch axis. To join two of
/// those would make them one sample, so the configured rank must hold.
pub fn is_batch(inference: &Inference, rows: usize) -> bool {
    let configured = &inference.signature.config.inputs;
    inference.inputs.iter().all(|(name, tensor)| {
        let shape = tensor.shape();
        shape.first() == Some(&rows)
            && configured.get(name).is_none_or(|shapes| shapes.model_rank() == shape.len())
    })
}

/// Looks at the outputs of a request that has run alone, and ends the batching of its version if
/// one has other rows than the inputs.
///
/// Such an output, as a list of detections is, could have the rows of a whole batch by chance. One
/// client would then get what is another's.
pub fn check_outputs(served: &Served, inference: &Inference, rows: usize, outputs: &[Output]) {
    let has_other_rows = |output: &&Output| output.tensor.shape().first() != Some(&rows);
    if inference.signature.may_batch(rows)
        && let Some(Output { name, tensor, .. }) = outputs.iter().find(has_other_rows)
        && is_batch(inference, rows)
        && !served.batcher.is_off.swap(true, Ordering::Relaxed)
    {
        let reason = format!("output {name:?} was {tensor:?} for a batch of {rows}");
        tracing::warn!(model = served.name, version = served.version, reason, "not batched");
    }
}
