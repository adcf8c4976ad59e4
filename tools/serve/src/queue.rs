//! Bounds how many requests the server holds, and how many of them run.
//!
//! A request keeps its place from before its body is read until the last work for it has ended, even if its client
//! has gone by then. Workers are given out first come, first served.

use std::sync::Arc;

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::refusal::Refusal;

pub struct Queue {
    workers: usize,
    places: usize,
    free_workers: Arc<Semaphore>,
    free_places: Arc<Semaphore>,
}

pub struct Place {
    permit: Arc<OwnedSemaphorePermit>,
    free_workers: Arc<Semaphore>,
}

impl Queue {
    pub fn new(workers: usize, waiting: usize) -> Self {
        let places = workers + waiting;
        Self {
            workers,
            places,
            free_workers: Semaphore::new(workers).into(),
            free_places: Semaphore::new(places).into(),
        }
    }

    pub fn places(&self) -> usize {
        self.places
    }

    pub fn running(&self) -> usize {
        self.workers - self.free_workers.available_permits()
    }

    pub fn waiting(&self) -> usize {
        (self.places - self.free_places.available_permits()).saturating_sub(self.running())
    }

    pub fn enter(&self) -> Result<Place, Refusal> {
        let permit = self
            .free_places
            .clone()
            .try_acquire_owned()
            .map_err(|_| Refusal::new(StatusCode::TOO_MANY_REQUESTS, "the queue is full; try again later"))?;
        Ok(Place { permit: permit.into(), free_workers: self.free_workers.clone() })
    }
}

impl Place {
    /// Does `work` at once, away from the threads that serve connections.
    pub async fn prepare<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        holding(self.permit.clone(), work).await
    }

    /// Does `work` once a worker is free.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let worker = self.free_workers.acquire_owned().await.map_err(internal)?;
        holding((worker, self.permit), work).await
    }
}

async fn holding<T: Send + 'static>(
    permits: impl Send + 'static,
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let task = tokio::task::spawn_blocking(move || {
        let _permits = permits;
        work()
    });
    task.await.map_err(internal)?
}

fn internal(error: impl ToString) -> Refusal {
    Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}
