//! Triton's sequences: the requests of one id take turns on a session of their own.
//!
//! A sequence stays with the version that it began on, and keeps that loaded. Its state is reserved
//! for as long as it lives, which is until its end or until it has been idle for too long.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::StatusCode;
use tenon::Session;
use tokio::sync::Mutex as Turns;
use tokio::time::{Instant, sleep};

use crate::allowance::Allowance;
use crate::config::Sequencing;
use crate::infer::Job;
use crate::pool::{Pool, Reservation};
use crate::refusal::Refusal;
use crate::request::{Answer, SequenceId, SequenceStep};
use crate::served::Served;
use crate::statistics::Stopwatch;
use crate::{Server, execute, heap, lock};

/// A request sees an expiry at once. This is only how soon the memory goes back.
const SWEEP_PERIOD: Duration = Duration::from_secs(1);

pub struct Sequences {
    slots: Mutex<HashMap<Key, Slot>>,
    max_count: usize,
    pub memory: Pool,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    model: String,
    /// The one that its requests name. A client may send one id to two versions, to compare them.
    version: Option<u64>,
    id: SequenceId,
}

/// Each request that has or awaits its turn shares it. It is empty until a start has succeeded, and
/// after the end.
type Slot = Arc<Turns<Option<Sequence>>>;

struct Sequence {
    served: Arc<Served>,
    session: Session,
    state: Reservation,
    expiry: Instant,
}

impl Sequences {
    pub fn new(max_count: usize, memory: Pool) -> Self {
        Self { slots: Mutex::default(), max_count, memory }
    }

    /// Drops the sequences that have ended or expired, and counts the others.
    pub fn sweep(&self) -> usize {
        let mut slots = lock(&self.slots);
        slots.retain(|_, slot| is_in_use(slot));
        slots.len()
    }

    pub async fn sweep_for_ever(&self) {
        loop {
            sleep(SWEEP_PERIOD).await;
            self.sweep();
        }
    }

    fn slot(&self, job: &Job, step: &SequenceStep) -> Result<Slot, Refusal> {
        let served = &job.served;
        let version = job.names_version.then_some(served.version);
        let key = Key { model: served.name.clone(), version, id: step.id.clone() };
        let mut slots = lock(&self.slots);
        if let Some(slot) = slots.get(&key).filter(|slot| is_in_use(slot)) {
            return Ok(slot.clone());
        }
        if !step.is_start {
            return Err(not_begun(step));
        }
        slots.retain(|_, slot| is_in_use(slot));
        let too_many = |limit: &str, count: usize| {
            let message = format!("the limit of {count} sequences ({limit}) has been reached");
            Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message))
        };
        if slots.len() >= self.max_count {
            return too_many("--sequences", self.max_count);
        }
        if let Some(most) = settings(served).max_count
            && slots.keys().filter(|key| key.model == served.name).count() >= most
        {
            return too_many("max_candidate_sequences", most);
        }
        Ok(slots.entry(key).or_default().clone())
    }
}

/// Runs one request to a model that is configured for sequences.
pub async fn step(
    server: &Server,
    job: Arc<Job>,
    step: Option<SequenceStep>,
    deadline: Instant,
) -> Result<Answer, Refusal> {
    let step = step.ok_or_else(|| {
        Refusal::bad_request("the model has sequence_batching, so a request needs a sequence_id")
    })?;
    // The turn comes first, so that no worker waits for one.
    let mut turn = server.sequences.slot(&job, &step)?.lock_owned().await;
    let worker = server.queue.worker().await;
    let pool = server.sequences.memory.clone();
    let cancel = job.cancel.clone();
    let work = move |allowance: &mut Allowance| {
        let parts = if step.is_start {
            // It replaces a sequence of the same id, but only if it succeeds.
            let mut sequence = Sequence::new(&job.served, &pool)?;
            let parts = sequence.run(&job, &step, allowance)?;
            *turn = Some(sequence);
            parts
        } else {
            turn.as_mut().ok_or_else(|| not_begun(&step))?.run(&job, &step, allowance)?
        };
        if step.is_end {
            *turn = None;
        }
        Ok(parts)
    };
    let (parts, mut memory) = worker.perform(deadline, cancel, work).await?;
    Ok(Answer::new(parts, &mut memory))
}

impl Sequence {
    fn new(served: &Arc<Served>, pool: &Pool) -> Result<Self, Refusal> {
        Ok(Self {
            served: served.clone(),
            session: served.signature(None)?.session()?,
            state: pool.empty_reservation(),
            expiry: Instant::now(),
        })
    }

    fn run(
        &mut self,
        job: &Job,
        step: &SequenceStep,
        allowance: &mut Allowance,
    ) -> Result<Vec<Bytes>, Refusal> {
        let outcome = self.advance(job, step, allowance);
        // A request that fails is a sign of life too.
        self.expiry = Instant::now() + settings(&self.served).max_idle;
        outcome
    }

    fn advance(
        &mut self,
        job: &Job,
        step: &SequenceStep,
        allowance: &mut Allowance,
    ) -> Result<Vec<Bytes>, Refusal> {
        let mut stopwatch = Stopwatch::start();
        let (inference, rows) = execute::decode(job, &self.served, allowance)?;
        let inputs = execute::inputs(&inference).chain(inference.signature.controls(step)?);
        stopwatch.note_decoded();
        let run = self.session.run_uncommitted(inputs, &allowance.controls());
        let (results, update) = run.map_err(|error| execute::run_refusal(error, allowance))?;
        stopwatch.note_run();
        let state_bytes = update.state_bytes();
        allowance.charge("the state", state_bytes)?;
        let outputs = execute::wanted_outputs(&inference, results)?;
        let parts = execute::encode(&inference, &self.served, outputs, allowance)?;

        allowance.poll()?;
        if !step.is_end {
            if !self.state.try_grow_to(state_bytes) {
                let message = format!(
                    "the memory for the state of sequences has no room for {state_bytes} bytes"
                );
                return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message));
            }
            self.state.shrink_to(state_bytes);
            update.commit();
        }
        self.served.statistics.record_run(rows, [job.queued], &stopwatch);
        Ok(parts)
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        heap::note_freed(self.state.bytes());
    }
}

/// Only to be asked under the table's lock, without which nobody comes to share a slot.
fn is_in_use(slot: &Slot) -> bool {
    let is_alive = |sequence: &Sequence| sequence.expiry > Instant::now();
    Arc::strong_count(slot) > 1
        || slot.try_lock().is_ok_and(|sequence| sequence.as_ref().is_some_and(is_alive))
}

fn settings(served: &Served) -> &Sequencing {
    served.config.sequencing.as_ref().expect("only a model that is configured for it has sequences")
}

fn not_begun(step: &SequenceStep) -> Refusal {
    Refusal::bad_request(format!(
        "sequence {} has not begun, has ended or was idle for too long; begin with sequence_start",
        step.id
    ))
}
