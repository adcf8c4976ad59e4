//! Bounds how many requests wait and how many are worked on, and gives each worker its memory.
//!
//! A request has a place from when its body is complete until the last work for it has ended, even
//! if its client has gone by then. Workers are given out first come, first served.
//!
//! A run cannot tell beforehand what it needs, so all that it may use is reserved first. Where the
//! machine cannot spare the whole limit for every worker, a request starts on a smaller grant, and
//! work that outgrows that is done again once the whole limit is free.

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
    pub workers: usize,
    pub places: usize,
    pub memory: Pool,
    free_workers: Arc<Semaphore>,
    free_places: Arc<Semaphore>,
    /// One permit, for the work that is done for requests that have no worker yet.
    usher: Arc<Semaphore>,
    first_grant: usize,
    memory_limit: usize,
}

pub struct Place {
    _permit: OwnedSemaphorePermit,
}

/// The right to compute, and the memory for it.
pub struct Worker {
    memory: Reservation,
    grant: usize,
    memory_limit: usize,
    _permit: OwnedSemaphorePermit,
}

impl Queue {
    pub fn new(workers: usize, waiting: usize, limits: &Limits, memory: Pool) -> Self {
        let places = workers + waiting;
        Self {
            workers,
            places,
            memory,
            free_workers: Semaphore::new(workers).into(),
            free_places: Semaphore::new(places).into(),
            usher: Semaphore::new(1).into(),
            first_grant: limits.first_grant,
            memory_limit: limits.request,
        }
    }

    /// How many threads the work of a queue may take at once.
    pub fn threads(workers: usize) -> usize {
        workers + 1
    }

    pub fn running(&self) -> usize {
        self.workers - self.free_workers.available_permits()
    }

    /// Fails if a request that was complete now would be refused.
    pub fn check_room(&self) -> Result<(), Refusal> {
        if self.free_places.available_permits() == 0 { Err(full()) } else { Ok(()) }
    }

    pub fn enter(&self) -> Result<Place, Refusal> {
        let permit = self.free_places.clone().try_acquire_owned().map_err(|_| full())?;
        Ok(Place { _permit: permit })
    }

    /// A worker, if one is free and so is its memory.
    pub fn try_worker(&self) -> Option<Worker> {
        let mut worker = self.without_memory(self.free_workers.clone().try_acquire_owned().ok()?);
        worker.memory.try_grow_to(worker.grant).then_some(worker)
    }

    pub async fn worker(&self) -> Worker {
        let mut worker = self.without_memory(acquire(&self.free_workers).await);
        worker.memory.grow_to(worker.grant).await;
        worker
    }

    /// Does `work` without a worker, for one request at a time. It must bring its own memory.
    pub async fn usher<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let turn = acquire(&self.usher).await;
        on_thread(move || {
            let _turn = turn;
            work()
        })
        .await
    }

    fn without_memory(&self, permit: OwnedSemaphorePermit) -> Worker {
        Worker {
            memory: self.memory.empty_reservation(),
            grant: self.first_grant,
            memory_limit: self.memory_limit,
            _permit: permit,
        }
    }
}

impl Worker {
    /// Does `work` away from the threads that serve connections. Then the worker is free, and its
    /// memory is left for the result.
    ///
    /// Work that runs out of memory may be called again, so until then it must change nothing.
    pub async fn perform<T: Send + 'static>(
        mut self,
        deadline: Instant,
        cancel: CancelHandle,
        mut work: impl FnMut(&mut Allowance) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<(T, Reservation), Refusal> {
        let mut allowance = Allowance::new(deadline, self.grant, cancel.clone());
        loop {
            // The thread owns the worker, which so stays taken until the work ends, even if this
            // future is dropped.
            let attempt = on_thread(move || {
                let outcome = work(&mut allowance);
                // The work may have found that the request has a shorter deadline of its own.
                (self, work, outcome, allowance.deadline)
            });
            let outcome;
            let deadline;
            (self, work, outcome, deadline) = attempt.await?;
            match outcome {
                Ok(result) => return Ok((result, self.memory)),
                Err(refusal) if refusal.is_for_memory() && self.grant < self.memory_limit => {
                    self.grant = self.memory_limit;
                    on_time(deadline, self.memory.grow_to(self.grant)).await?;
                    allowance = Allowance::new(deadline, self.grant, cancel.clone());
                }
                Err(refusal) => return Err(refusal),
            }
        }
    }
}

pub async fn on_time<T>(deadline: Instant, future: impl Future<Output = T>) -> Result<T, Refusal> {
    timeout_at(deadline, future).await.map_err(|_| Refusal::late())
}

async fn acquire(semaphore: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    semaphore.clone().acquire_owned().await.expect("the semaphore is never closed")
}

async fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Refusal> {
    spawn_blocking(work).await.map_err(|panic| Refusal::internal(panic.to_string()))
}

fn full() -> Refusal {
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, "the queue is full; try again later")
}
