//! What a worker does for a request: decode it, run the model, and encode the response.
//!
//! A change of state is committed only once the response exists. So any failure leaves nothing
//! behind, and the work can be done again with more memory.

use axum::body::Bytes;
use tenon::{Outputs, Tensor, Value};

use crate::allowance::Allowance;
use crate::batching;
use crate::infer::Job;
use crate::refusal::Refusal;
use crate::request::{Inference, Output};
use crate::served::{Served, Signature};
use crate::statistics::Stopwatch;
use crate::tensors::{self, Datatype};

pub fn alone(job: &Job, allowance: &mut Allowance) -> Result<Vec<Bytes>, Refusal> {
    let mut stopwatch = Stopwatch::start();
    let (inference, rows) = decode(job, &job.served, allowance)?;
    stopwatch.note_decoded();
    let run = inference.signature.model.run_uncommitted(inputs(&inference), &allowance.controls());
    let (results, update) = run.map_err(|error| run_refusal(error, allowance))?;
    stopwatch.note_run();
    let outputs = wanted_outputs(&inference, results)?;
    batching::check_outputs(&job.served, &inference, rows, &outputs);
    let parts = encode(&inference, &job.served, outputs, allowance)?;
    if let Some(update) = update {
        allowance.poll()?;
        update.commit();
    }
    job.served.statistics.record_run(rows, [job.queued], &stopwatch);
    Ok(parts)
}

/// The request with its inputs in the model's shapes, and the size of its batch.
pub fn decode(
    job: &Job,
    served: &Served,
    allowance: &mut Allowance,
) -> Result<(Inference, usize), Refusal> {
    let mut inference = job.message.decode(served, allowance)?;
    let max_batch_size = inference.signature.config.max_batch_size;
    let mut rows = None;
    for (name, tensor) in &mut inference.inputs {
        if let (Some(most), Some(&extent)) = (max_batch_size, tensor.shape().first()) {
            if extent > most {
                return Err(Refusal::bad_request(format!(
                    "input {name:?} is a batch of {extent}, but max_batch_size is {most}"
                )));
            }
            rows.get_or_insert(extent);
        }
        inference.signature.reshape_input(name, tensor)?;
    }
    Ok((inference, rows.unwrap_or(1)))
}

pub fn inputs(inference: &Inference) -> impl Iterator<Item = (&str, Tensor<'static>)> {
    inference.inputs.iter().map(|(name, tensor)| (name.as_str(), tensor.clone()))
}

pub fn run_refusal(error: tenon::Error, allowance: &Allowance) -> Refusal {
    let refusal = Refusal::from(error);
    if !refusal.is_for_memory() {
        return refusal;
    }
    // The run knows only of the part of the limit that was left to it.
    let held = allowance.held();
    let limit = allowance.limit;
    refusal.of(format_args!("after the inputs took {held} bytes of the memory limit of {limit}"))
}

/// The results that were not asked for are freed here, and so are never charged.
pub fn wanted_outputs(inference: &Inference, results: Outputs) -> Result<Vec<Output>, Refusal> {
    let signature = &inference.signature;
    let mut outputs = Vec::new();
    if inference.outputs.is_empty() {
        for (name, value) in results.iter() {
            outputs.extend(output(signature, name, value)?);
        }
    }
    for name in &inference.outputs {
        let value = results.get(name).expect("only the model's own outputs can be asked for");
        outputs.extend(output(signature, name, value)?);
    }
    Ok(outputs)
}

pub fn encode(
    inference: &Inference,
    served: &Served,
    outputs: Vec<Output>,
    allowance: &mut Allowance,
) -> Result<Vec<Bytes>, Refusal> {
    for output in &outputs {
        allowance.charge("the response", output.tensor.memory_size())?;
    }
    inference.encoder.encode(served, outputs, allowance)
}

/// Nothing for an optional value that is absent.
fn output(
    signature: &Signature,
    name: &str,
    value: &Value<'static>,
) -> Result<Option<Output>, Refusal> {
    let cannot_carry = |kind: &str| {
        Refusal::bad_request(format!(
            "the protocol cannot carry output {name:?}, {kind}; ask for the others by name"
        ))
    };
    let mut tensor = match value {
        Value::Tensor(tensor) => tensor.clone(),
        Value::Optional(Some(inner)) => return output(signature, name, inner),
        Value::Optional(None) => return Ok(None),
        _ => return Err(cannot_carry("a list")),
    };
    let element = tensor.element_type();
    let datatype = Datatype::of(element)
        .ok_or_else(|| cannot_carry(&format!("a tensor of {}", element.numpy_name())))?;
    if let Some(shapes) = signature.config.outputs.get(name) {
        let shape = shapes.to_client(tensor.shape()).ok_or_else(|| {
            Refusal::bad_request(format!(
                "output {name:?} is {tensor:?}, which does not fit its configured reshape"
            ))
        })?;
        tensor = tensors::reshaped(&tensor, &shape)?;
    }
    Ok(Some(Output { name: name.to_owned(), datatype, tensor }))
}
