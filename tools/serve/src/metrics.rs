//! Counts for Prometheus. Labels hold only statuses and the names of loaded models, so no client
//! can add series.

use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
};
use tokio::time::Instant;

use crate::queue::Queue;

/// What proxies log for a client that left before its answer.
const HUNG_UP: u16 = 499;

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    seconds: HistogramVec,
    running: IntGauge,
    waiting: IntGauge,
    /// The requests that have begun to arrive and have no answer yet.
    unanswered: AtomicUsize,
}

/// Counts one request when it is dropped.
pub struct Record<'a> {
    metrics: &'a Metrics,
    model: &'a str,
    arrival: Instant,
    code: u16,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let requests =
            Opts::new("tenon_requests_total", "Inference requests, by model and HTTP status.");
        let seconds =
            HistogramOpts::new("tenon_request_duration_seconds", "Time from arrival to answer.")
                .buckets(prometheus::exponential_buckets(0.000_125, 2.0, 19)?);
        let metrics = Self {
            registry: Registry::new(),
            requests: IntCounterVec::new(requests, &["model", "code"])?,
            seconds: HistogramVec::new(seconds, &["model"])?,
            running: IntGauge::new("tenon_requests_running", "Requests that have a worker.")?,
            waiting: IntGauge::new(
                "tenon_requests_waiting",
                "Requests that are arriving or waiting for a worker.",
            )?,
            unanswered: AtomicUsize::new(0),
        };
        metrics.registry.register(Box::new(metrics.requests.clone()))?;
        metrics.registry.register(Box::new(metrics.seconds.clone()))?;
        metrics.registry.register(Box::new(metrics.running.clone()))?;
        metrics.registry.register(Box::new(metrics.waiting.clone()))?;
        Ok(metrics)
    }

    pub fn begin<'a>(&'a self, model: &'a str, arrival: Instant) -> Record<'a> {
        self.unanswered.fetch_add(1, Ordering::Relaxed);
        Record { metrics: self, model, arrival, code: HUNG_UP }
    }

    pub fn render(&self, queue: &Queue) -> prometheus::Result<String> {
        let running = queue.running();
        self.running.set(running as i64);
        // A worker may still be busy with a request whose client has gone.
        self.waiting.set(self.unanswered.load(Ordering::Relaxed).saturating_sub(running) as i64);
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

impl Record<'_> {
    pub fn end(mut self, status: StatusCode) {
        self.code = status.as_u16();
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        self.metrics.unanswered.fetch_sub(1, Ordering::Relaxed);
        self.metrics.requests.with_label_values(&[self.model, &self.code.to_string()]).inc();
        self.metrics
            .seconds
            .with_label_values(&[self.model])
            .observe(self.arrival.elapsed().as_secs_f64());
    }
}
