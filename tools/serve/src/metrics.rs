//! Counts for Prometheus. Labels hold only statuses and the names of models that have been in the
//! folder, so no client can add series.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use prometheus::{
    HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
    exponential_buckets, register_histogram_vec_with_registry as histograms,
    register_histogram_with_registry as histogram,
    register_int_counter_vec_with_registry as counters,
    register_int_counter_with_registry as counter,
};
use tokio::time::Instant;

use crate::Server;
use crate::logging::{Compilations, Throttle};
use crate::refusal::Refusal;
use crate::served::Served;
use crate::statistics::Statistics;

/// What proxies log for a client that left before its answer.
const HUNG_UP: u16 = 499;

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    request_seconds: HistogramVec,
    queue_seconds: HistogramVec,
    batch_size: HistogramVec,
    loads: IntCounterVec,
    pub compilations: Compilations,
    /// The requests that have begun to arrive and have no answer yet.
    unanswered: AtomicUsize,
    refusal_log: Throttle,
}

/// Counts one request when it is dropped.
pub struct Record<'a> {
    metrics: &'a Metrics,
    served: &'a Served,
    arrival: Instant,
    code: u16,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let seconds = exponential_buckets(0.000_125, 2.0, 19)?;
        Ok(Self {
            requests: counters!(
                "tenon_requests_total",
                "Inference requests, by model and HTTP status.",
                &["model", "code"],
                registry
            )?,
            request_seconds: histograms!(
                "tenon_request_duration_seconds",
                "Time from arrival to answer.",
                &["model"],
                seconds.clone(),
                registry
            )?,
            queue_seconds: histograms!(
                "tenon_queue_duration_seconds",
                "Time from a complete body to the work that answered it.",
                &["model"],
                seconds.clone(),
                registry
            )?,
            batch_size: histograms!(
                "tenon_batch_size",
                "Rows in a run.",
                &["model"],
                exponential_buckets(1.0, 2.0, 11)?,
                registry
            )?,
            loads: counters!(
                "tenon_model_loads_total",
                "Attempts to load a version, by model and outcome.",
                &["model", "outcome"],
                registry
            )?,
            compilations: Compilations {
                count: counter!("tenon_compilations_total", "Compilations.", registry)?,
                seconds: histogram!(
                    "tenon_compilation_duration_seconds",
                    "Time to compile, or to take a compilation from the cache.",
                    seconds,
                    registry
                )?,
            },
            registry,
            unanswered: AtomicUsize::new(0),
            refusal_log: Throttle::default(),
        })
    }

    /// For a new version of a model.
    pub fn statistics(&self, model: &str) -> Statistics {
        let queue_seconds = self.queue_seconds.with_label_values(&[model]);
        Statistics::new(queue_seconds, self.batch_size.with_label_values(&[model]))
    }

    pub fn record_load(&self, model: &str, is_success: bool) {
        self.loads.with_label_values(&[model, if is_success { "loaded" } else { "failed" }]).inc();
    }

    pub fn begin<'a>(&'a self, served: &'a Served, arrival: Instant) -> Record<'a> {
        self.unanswered.fetch_add(1, Ordering::Relaxed);
        Record { metrics: self, served, arrival, code: HUNG_UP }
    }

    pub fn render(&self, server: &Server) -> prometheus::Result<String> {
        let mut families = self.registry.gather();
        families.extend(self.gauges(server)?.gather());
        TextEncoder::new().encode_to_string(&families)
    }

    /// How things stand now.
    fn gauges(&self, server: &Server) -> prometheus::Result<Registry> {
        let registry = Registry::new();
        let gauge = |name: &str, help: &str, value: usize| {
            let gauge = IntGauge::new(name, help)?;
            gauge.set(value as i64);
            registry.register(Box::new(gauge))
        };
        let running = server.queue.running();
        // A worker may still be busy with a request whose client has gone.
        let waiting = self.unanswered.load(Ordering::Relaxed).saturating_sub(running);
        gauge("tenon_requests_running", "Requests and batches that have a worker.", running)?;
        gauge("tenon_requests_waiting", "Requests with no worker or answer.", waiting)?;
        gauge("tenon_connections", "Open connections.", server.connections.count())?;
        gauge("tenon_sequences", "Sequences that are alive.", server.sequences.sweep())?;
        if let Some(bytes) = resident_bytes() {
            gauge("process_resident_memory_bytes", "Resident memory.", bytes)?;
        }

        let gauges = |name: &str, help: &str, labels: &[&str]| {
            let gauges = IntGaugeVec::new(Opts::new(name, help), labels)?;
            registry.register(Box::new(gauges.clone())).map(|()| gauges)
        };
        let reserved = gauges("tenon_memory_reserved_bytes", "Memory set aside.", &["pool"])?;
        let limits = gauges("tenon_memory_limit_bytes", "The most that may be.", &["pool"])?;
        let pools = [
            ("bodies", &server.bodies),
            ("runs", &server.queue.memory),
            ("sequences", &server.sequences.memory),
        ];
        for (name, pool) in pools {
            reserved.with_label_values(&[name]).set(pool.reserved() as i64);
            limits.with_label_values(&[name]).set(pool.size() as i64);
        }
        let ready = gauges("tenon_model_ready", "Versions being served.", &["model", "version"])?;
        for served in server.models.all_served() {
            ready.with_label_values(&[&served.name, &served.version.to_string()]).set(1);
        }
        Ok(registry)
    }
}

/// On Linux.
fn resident_bytes() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<usize>().ok()? << 10)
}

impl Record<'_> {
    pub fn end<T>(mut self, outcome: &Result<T, Refusal>) {
        let Err(refusal) = outcome else {
            self.code = StatusCode::OK.as_u16();
            return;
        };
        self.code = refusal.status().as_u16();
        if let Some(unlogged) = self.metrics.refusal_log.admit() {
            tracing::warn!(
                model = self.served.name,
                version = self.served.version,
                code = self.code,
                error = refusal.message(),
                unlogged,
                "request failed"
            );
        }
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let Self { metrics, served, arrival, code } = *self;
        let time = arrival.elapsed();
        metrics.unanswered.fetch_sub(1, Ordering::Relaxed);
        metrics.requests.with_label_values(&[&served.name, &code.to_string()]).inc();
        metrics.request_seconds.with_label_values(&[&served.name]).observe(time.as_secs_f64());
        served.statistics.record_request(code == StatusCode::OK, time);
    }
}
