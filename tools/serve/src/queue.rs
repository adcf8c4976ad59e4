//! Bounds how many requests wait and how many are worked on, and gives each worker its memory.
//!
//! A request has a place from when its body is complete until the last work for it has ended, even
//! if its client has gone by then. Workers are given out first come, first served.
//!
//! A run cannot tell beforehand what it needs, so all that it may use is reserved first. Where the
//! machine cannot spare the whole limit for every worker, a request starts on a smaller grant, and
//! a step that outgrows that is done again once the whole limit is free.

use std::sync::Arc;

use axum::http::StatusCode;
use tenon::CancelHandle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

use crate::allowance::Allowance;
use crate::limits::Limits;
use crate::pool::{Pool, Reservation};
use crate::refusal::Refusal;

pub struct Queue {
    workers: usize,
    free_workers: Arc<Semaphore>,
    free_places: Arc<Semaphore>,
    /// One permit, for the work that is done for requests that have no worker yet.
    usher: Arc<Semaphore>,
    memory: Pool,
    first_grant: usize,
    memory_limit: usize,
}

pub struct Place<'q> {
    queue: &'q Queue,
    permit: OwnedSemaphorePermit,
}

/// The right to compute, and the memory for it.
pub struct Worker {
    allowance: Allowance,
    memory: Reservation,
    memory_limit: usize,
    _place: OwnedSemaphorePermit,
    _worker: OwnedSemaphorePermit,
}

impl Queue {
    pub fn new(workers: usize, waiting: usize, limits: &Limits, memory: Pool) -> Self {
        Self {
            workers,
            free_workers: Semaphore::new(workers).into(),
            free_places: Semaphore::new(workers + waiting).into(),
            usher: Semaphore::new(1).into(),
            memory,
            first_grant: limits.first_grant,
            memory_limit: limits.request,
        }
    }

    /// How many threads its work may take at once.
    pub fn threads(&self) -> usize {
        self.workers + 1
    }

    pub fn running(&self) -> usize {
        self.workers - self.free_workers.available_permits()
    }

    /// Fails if a request that was complete now would be refused.
    pub fn check_room(&self) -> Result<(), Refusal> {
        if self.free_places.available_permits() == 0 { Err(full()) } else { Ok(()) }
    }

    pub fn enter(&self) -> Result<Place<'_>, Refusal> {
        let permit = self.free_places.clone().try_acquire_owned().map_err(|_| full())?;
        Ok(Place { queue: self, permit })
    }
}

impl Place<'_> {
    /// A worker, if one is free and so is its memory. Otherwise the place is given back.
    pub fn try_worker(self, deadline: Instant, cancel: &CancelHandle) -> Result<Worker, Self> {
        let Ok(worker) = self.queue.free_workers.clone().try_acquire_owned() else {
            return Err(self);
        };
        let mut memory = self.queue.memory.empty_reservation();
        if !memory.try_grow_to(self.queue.first_grant) {
            return Err(self);
        }
        Ok(self.into_worker(worker, memory, deadline, cancel))
    }

    pub async fn wait_for_worker(
        self,
        deadline: Instant,
        cancel: &CancelHandle,
    ) -> Result<Worker, Refusal> {
        let worker = on_time(deadline, acquire(&self.queue.free_workers)).await?;
        let mut memory = self.queue.memory.empty_reservation();
        on_time(deadline, memory.grow_to(self.queue.first_grant)).await?;
        Ok(self.into_worker(worker, memory, deadline, cancel))
    }

    /// Does `work` without a worker, for one request at a time. It must need no memory to speak of.
    pub async fn while_waiting<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let turn = on_time(deadline, acquire(&self.queue.usher)).await?;
        on_thread(deadline, move || {
            let _turn = turn;
            work()
        })
        .await
    }

    fn into_worker(
        self,
        worker: OwnedSemaphorePermit,
        memory: Reservation,
        deadline: Instant,
        cancel: &CancelHandle,
    ) -> Worker {
        let allowance = Allowance::new(deadline, self.queue.first_grant, cancel.clone());
        Worker {
            allowance,
            memory,
            memory_limit: self.queue.memory_limit,
            _place: self.permit,
            _worker: worker,
        }
    }
}

impl Worker {
    /// Does one step of a request, away from the threads that serve connections.
    ///
    /// A step that runs out of memory may be called again, so until then it must change nothing but
    /// its allowance.
    pub async fn perform<T: Send + 'static>(
        mut self,
        mut step: impl FnMut(&mut Allowance) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<(Self, T), Refusal> {
        loop {
            let deadline = self.allowance.deadline;
            // The thread owns the worker, which so stays taken until the work ends, even if this
            // future is dropped.
            let attempt = on_thread(deadline, move || {
                let mut allowance = self.allowance.clone();
                let outcome = step(&mut allowance).map(|result| (result, allowance));
                (self, step, outcome)
            });
            let outcome;
            (self, step, outcome) = attempt.await?;
            match outcome {
                Ok((result, allowance)) => return Ok((Self { allowance, ..self }, result)),
                Err(refusal)
                    if refusal.is_for_memory() && self.allowance.limit < self.memory_limit =>
                {
                    on_time(deadline, self.memory.grow_to(self.memory_limit)).await?;
                    self.allowance.limit = self.memory_limit;
                }
                Err(refusal) => return Err(refusal),
            }
        }
    }

    /// Frees the worker and the place, and all the memory but the `bytes` that the response holds.
    pub fn finish(mut self, bytes: usize) -> Reservation {
        self.memory.shrink_to(bytes);
        self.memory
    }
}

async fn acquire(semaphore: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    semaphore.clone().acquire_owned().await.expect("the semaphore is never closed")
}

async fn on_time<T>(deadline: Instant, future: impl Future<Output = T>) -> Result<T, Refusal> {
    timeout_at(deadline, future).await.map_err(|_| Refusal::late())
}

async fn on_thread<T: Send + 'static>(
    deadline: Instant,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Refusal> {
    let outcome = on_time(deadline, spawn_blocking(work)).await?;
    outcome.map_err(|panic| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, panic.to_string()))
}

fn full() -> Refusal {
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, "the queue is full; try again later")
}
