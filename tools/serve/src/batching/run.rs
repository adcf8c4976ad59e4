//! Joins the inputs of several requests along their first axis, runs the model once, and gives each
//! request its rows of the outputs.

use std::sync::Arc;

use axum::body::Bytes;
use tenon::Tensor;

use super::rows::is_batch;
use crate::allowance::Allowance;
use crate::execute;
use crate::infer::Job;
use crate::refusal::Refusal;
use crate::request::Inference;
use crate::statistics::Stopwatch;
use crate::tensors;

struct Decoded<'a> {
    /// Among the jobs.
    position: usize,
    job: &'a Job,
    /// Its inputs are sorted by name, and each has `rows` rows.
    inference: Inference,
    rows: usize,
}

/// For each job its response, unless it has to run alone. Jobs whose inputs differ in more than
/// their rows make separate runs.
pub fn together(
    jobs: &[Arc<Job>],
    allowance: &mut Allowance,
) -> Result<Vec<Option<Vec<Bytes>>>, Refusal> {
    let mut stopwatch = Stopwatch::start();
    let mut groups: Vec<Vec<Decoded>> = Vec::new();
    for (position, job) in jobs.iter().enumerate() {
        // One request's own timeout is not that of the others.
        let deadline = allowance.deadline;
        let decoded = execute::decode(job, &job.served, allowance);
        allowance.deadline = deadline;
        let Some((mut inference, rows)) = unless_failed(decoded)? else {
            continue;
        };
        if job.served.batcher.is_off() || !is_batch(&inference, rows) {
            continue;
        }
        inference.inputs.sort_by(|a, b| a.0.cmp(&b.0));
        let decoded = Decoded { position, job, inference, rows };
        match groups.iter_mut().find(|group| are_alike(&group[0].inference, &decoded.inference)) {
            Some(group) => group.push(decoded),
            None => groups.push(vec![decoded]),
        }
    }

    let mut responses = vec![None; jobs.len()];
    for group in groups {
        let answered = unless_failed(run(&group, &mut stopwatch, allowance))?;
        for (member, parts) in group.iter().zip(answered.into_iter().flatten()) {
            responses[member.position] = parts;
        }
        stopwatch = Stopwatch::start();
    }
    Ok(responses)
}

/// Only a lack of memory ends the whole attempt, since the worker may get more for another.
fn unless_failed<T>(outcome: Result<T, Refusal>) -> Result<Option<T>, Refusal> {
    match outcome {
        Err(refusal) if refusal.is_for_memory() => Err(refusal),
        outcome => Ok(outcome.ok()),
    }
}

fn are_alike(a: &Inference, b: &Inference) -> bool {
    a.inputs.len() == b.inputs.len()
        && a.inputs.iter().zip(&b.inputs).all(|((a_name, a), (b_name, b))| {
            a_name == b_name
                && a.element_type() == b.element_type()
                && a.shape()[1..] == b.shape()[1..]
        })
}

fn run(
    group: &[Decoded],
    stopwatch: &mut Stopwatch,
    allowance: &mut Allowance,
) -> Result<Vec<Option<Vec<Bytes>>>, Refusal> {
    let first = &group[0];
    let served = &first.job.served;
    let all_rows = group.iter().map(|member| member.rows).sum();
    let mut inputs = Vec::new();
    for (position, (name, _)) in first.inference.inputs.iter().enumerate() {
        let parts: Vec<_> = group.iter().map(|it| &it.inference.inputs[position].1).collect();
        let joined = tensors::concatenate(&parts, allowance)?;
        inputs.push((name, joined));
    }
    stopwatch.note_decoded();
    let results = first.inference.signature.model.run_with(inputs, &allowance.controls())?;
    stopwatch.note_run();
    let tensors = results.iter().filter_map(|(_, value)| value.as_tensor());
    let results_size = tensors.map(Tensor::memory_size).sum();
    allowance.charge("the outputs of the batch", results_size)?;

    let mut responses = Vec::new();
    let mut start = 0;
    for member in group {
        let mut outputs = execute::wanted_outputs(&member.inference, results.clone())?;
        for output in &mut outputs {
            if output.tensor.shape().first() != Some(&all_rows) {
                return Err(Refusal::bad_request("an output has no batch axis"));
            }
            // A copy, or one slow client would hold the memory of the whole batch.
            let rows = tensors::rows(&output.tensor, start..start + member.rows)?;
            output.tensor = tensors::concatenate(&[&rows], allowance)?;
        }
        responses.push(unless_failed(member.inference.encoder.encode(served, outputs, allowance))?);
        start += member.rows;
    }
    allowance.release(results_size);
    served.statistics.record_run(all_rows, group.iter().map(|it| it.job.queued), stopwatch);
    Ok(responses)
}
