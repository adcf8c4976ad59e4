//! Dynamic batching: requests to one model wait in a line, and share a worker.
//!
//! A batch is only an attempt. Whoever it does not answer runs alone afterwards, within a deadline
//! and a memory limit of its own, so each error comes from the request that has caused it.

mod rows;
mod run;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tenon::CancelHandle;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, timeout_at};

use crate::config::Batching;
use crate::infer::Job;
use crate::queue::Worker;
use crate::request::Answer;
use crate::served::Served;
use crate::{Server, lock};

pub use rows::check_outputs;

/// How often a batch that is running looks for a member that has left. That one may be the reason
/// why it does not end. A batch that takes less is never worth stopping.
const ROLL_CALL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Batcher {
    line: Mutex<Line>,
    arrival: Notify,
    /// Once an output has shown that its first axis is no batch axis.
    is_off: AtomicBool,
}

impl Batcher {
    pub fn is_off(&self) -> bool {
        self.is_off.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
struct Line {
    members: VecDeque<Member>,
    /// Whether a task is forming batches. There is one for as long as there are members.
    is_attended: bool,
}

struct Member {
    /// A request that leaves frees its place and its body at once.
    job: Weak<Job>,
    rows: usize,
    /// When it has waited long enough for others.
    due: Instant,
    verdict: oneshot::Sender<Verdict>,
}

pub enum Verdict {
    Answered(Answer),
    /// With a worker, if one was at hand and nobody else was waiting.
    Alone(Option<Worker>),
}

/// Waits for a batch. The job's model must [allow](crate::served::Signature::may_batch) that.
pub async fn join(server: &Arc<Server>, job: &Arc<Job>, rows: usize, deadline: Instant) -> Verdict {
    let served = &job.served;
    let now = Instant::now();
    // A request in a hurry keeps half of its time for the run.
    let due = now + settings(served).delay.min(deadline.saturating_duration_since(now) / 2);
    let (verdict, awaited) = oneshot::channel();
    let was_attended = {
        let mut line = lock(&served.batcher.line);
        line.drop_leavers();
        line.members.push_back(Member { job: Arc::downgrade(job), rows, due, verdict });
        std::mem::replace(&mut line.is_attended, true)
    };
    if was_attended {
        served.batcher.arrival.notify_one();
    } else {
        tokio::spawn(form_batches(server.clone(), served.clone()));
    }
    awaited.await.unwrap_or(Verdict::Alone(None))
}

fn settings(served: &Served) -> &Batching {
    served.config.batching.as_ref().expect("only a model that is configured for it is batched")
}

async fn form_batches(server: Arc<Server>, served: Arc<Served>) {
    let Batcher { line, arrival, .. } = &served.batcher;
    let settings = settings(&served);
    loop {
        let Some(start) = lock(line).next_start(settings) else {
            return;
        };
        if start > Instant::now() {
            _ = timeout_at(start, arrival.notified()).await;
            continue;
        }
        // The line grows while every worker is busy, so the batch is chosen only after this wait.
        let worker = server.queue.worker().await;
        let mut members = lock(line).take(settings.max_rows);
        if members.len() > 1 {
            // Half of the time is kept for running alone.
            tokio::spawn(attempt(worker, members, Instant::now() + server.timeout / 2));
        } else if let Some(only) = members.pop() {
            _ = only.verdict.send(Verdict::Alone(Some(worker)));
        }
    }
}

async fn attempt(worker: Worker, members: Vec<Member>, deadline: Instant) {
    let present = |member: Member| Some((member.job.upgrade()?, member.verdict));
    let (jobs, verdicts): (Vec<_>, Vec<_>) = members.into_iter().filter_map(present).unzip();
    let cancel = CancelHandle::new();
    let work = worker.perform(deadline, cancel.clone(), move |it| run::together(&jobs, it));
    let someone_leaves = async {
        loop {
            sleep(ROLL_CALL).await;
            if verdicts.iter().any(oneshot::Sender::is_closed) {
                break;
            }
        }
    };
    let outcome = tokio::select! {
        biased;
        outcome = work => outcome.ok(),
        () = someone_leaves => None,
    };
    cancel.cancel();

    // A member whose verdict is dropped runs alone.
    let Some((responses, mut memory)) = outcome else {
        return;
    };
    for (verdict, parts) in verdicts.into_iter().zip(responses) {
        if let Some(parts) = parts {
            _ = verdict.send(Verdict::Answered(Answer::new(parts, &mut memory)));
        }
    }
}

impl Line {
    fn drop_leavers(&mut self) {
        self.members.retain(|member| !member.verdict.is_closed());
    }

    /// When the next batch is to start. With nobody in line, the task that asks is to end.
    fn next_start(&mut self, settings: &Batching) -> Option<Instant> {
        self.drop_leavers();
        self.is_attended = !self.members.is_empty();
        let rows: usize = self.members.iter().map(|member| member.rows).sum();
        if rows >= settings.enough_rows() {
            return Some(Instant::now());
        }
        self.members.iter().map(|member| member.due).min()
    }

    /// The first members, as many as fit a batch.
    fn take(&mut self, max_rows: usize) -> Vec<Member> {
        self.drop_leavers();
        let mut rows = 0;
        let fits = |member: &&Member| {
            rows += member.rows;
            rows <= max_rows
        };
        let count = self.members.iter().take_while(fits).count();
        self.members.drain(..count).collect()
    }
}
