//! Takes a request of any protocol from its complete body to its answer: alone, in a batch, or as a
//! step of a sequence.
//!
//! A client that hangs up makes its protocol drop the future, and that cancels whatever is being
//! done for it.

use std::sync::Arc;

use tenon::CancelHandle;
use tokio::time::Instant;

use crate::Server;
use crate::batching::{self, Verdict};
use crate::execute;
use crate::queue::{Place, Worker, on_time};
use crate::refusal::Refusal;
use crate::request::{Answer, Message, Outline};
use crate::sequences;
use crate::served::Served;

/// A request that has a place. A thread that works for it shares it, so the place stays taken until
/// that work has ended.
pub struct Job {
    pub served: Arc<Served>,
    /// Whether the request has asked for that version, and not for whichever is the highest.
    pub names_version: bool,
    pub message: Box<dyn Message>,
    pub cancel: CancelHandle,
    /// When it began to wait.
    pub queued: Instant,
    _place: Place,
}

struct CancelOnDrop(CancelHandle);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub async fn infer(
    server: &Arc<Server>,
    served: Arc<Served>,
    names_version: bool,
    message: impl Message,
    deadline: Instant,
) -> Result<Answer, Refusal> {
    let cancel = CancelOnDrop(CancelHandle::new());
    let job = Arc::new(Job {
        served,
        names_version,
        message: Box::new(message),
        cancel: cancel.0.clone(),
        queued: Instant::now(),
        _place: server.queue.enter()?,
    });
    let config = &job.served.config;
    let runs_alone = config.batching.is_none() && config.sequencing.is_none();
    if runs_alone && let Some(worker) = server.queue.try_worker() {
        return on_time(deadline, run_alone(worker, job, deadline)).await?;
    }

    // A request's own timeout bounds its wait too, so that much is read before it has a worker.
    let outline = if job.message.is_short() {
        job.message.outline(&job.served)?
    } else {
        let job = job.clone();
        on_time(deadline, server.queue.usher(move || job.message.outline(&job.served))).await???
    };
    let deadline = outline.deadline.map_or(deadline, |own| own.min(deadline));
    on_time(deadline, schedule(server, job, outline, deadline)).await?
}

async fn schedule(
    server: &Arc<Server>,
    job: Arc<Job>,
    outline: Outline,
    deadline: Instant,
) -> Result<Answer, Refusal> {
    let signature = job.served.signature(outline.signature.as_deref())?;
    if signature.config.sequencing.is_some() {
        return sequences::step(server, job, outline.sequence, deadline).await;
    }
    let verdict = match outline.rows {
        Some(rows) if signature.may_batch(rows) && !job.served.batcher.is_off() => {
            batching::join(server, &job, rows, deadline).await
        }
        _ => Verdict::Alone(None),
    };
    let worker = match verdict {
        Verdict::Answered(answer) => return Ok(answer),
        Verdict::Alone(Some(worker)) => worker,
        Verdict::Alone(None) => server.queue.worker().await,
    };
    run_alone(worker, job, deadline).await
}

async fn run_alone(worker: Worker, job: Arc<Job>, deadline: Instant) -> Result<Answer, Refusal> {
    let cancel = job.cancel.clone();
    let (parts, mut memory) =
        worker.perform(deadline, cancel, move |allowance| execute::alone(&job, allowance)).await?;
    Ok(Answer::new(parts, &mut memory))
}
