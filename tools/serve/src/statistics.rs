//! What one version of a model has done since it was loaded, as Triton's statistics count it.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use prometheus::Histogram;
use tokio::time::Instant;

use crate::lock;
use crate::wire::{BatchStatistics, ModelStatistics, RequestStatistics, Tally};

pub struct Statistics {
    counts: Mutex<Counts>,
    /// The model's metrics, which all its versions add to.
    queue_seconds: Histogram,
    batch_size: Histogram,
}

#[derive(Default)]
struct Counts {
    last_request: Duration,
    successes: Tally,
    failures: Tally,
    queue: Tally,
    /// By requests, so that a run counts for each member of its batch.
    stages: Stages,
    /// By runs, for each size of a batch. `max_batch_size` bounds how many there are.
    batches: BTreeMap<usize, Stages>,
}

/// Decoding, running and encoding.
type Stages = [Tally; 3];

/// When a worker began, and when it ended the stages before the last.
pub struct Stopwatch {
    started: Instant,
    decoded: Instant,
    run: Instant,
}

impl Stopwatch {
    pub fn start() -> Self {
        let now = Instant::now();
        Self { started: now, decoded: now, run: now }
    }

    pub fn note_decoded(&mut self) {
        self.decoded = Instant::now();
    }

    pub fn note_run(&mut self) {
        self.run = Instant::now();
    }
}

impl Statistics {
    pub fn new(queue_seconds: Histogram, batch_size: Histogram) -> Self {
        Self { counts: Mutex::default(), queue_seconds, batch_size }
    }

    pub fn record_request(&self, is_success: bool, time: Duration) {
        let mut counts = lock(&self.counts);
        counts.last_request = SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO);
        add(if is_success { &mut counts.successes } else { &mut counts.failures }, time);
    }

    /// A run of `rows` has been encoded, for requests that were `queued` at these times.
    pub fn record_run(
        &self,
        rows: usize,
        queued: impl IntoIterator<Item = Instant>,
        stopwatch: &Stopwatch,
    ) {
        let Stopwatch { started, decoded, run } = *stopwatch;
        let times = [decoded - started, run - decoded, run.elapsed()];
        let add_times = |stages: &mut Stages| {
            for (tally, time) in stages.iter_mut().zip(times) {
                add(tally, time);
            }
        };
        self.batch_size.observe(rows as f64);
        let mut counts = lock(&self.counts);
        add_times(counts.batches.entry(rows).or_default());
        for queued in queued {
            self.queue_seconds.observe((started - queued).as_secs_f64());
            add(&mut counts.queue, started - queued);
            add_times(&mut counts.stages);
        }
    }

    pub fn describe(&self, name: &str, version: u64) -> ModelStatistics {
        let counts = lock(&self.counts);
        let mut described = ModelStatistics {
            name: name.to_owned(),
            version: version.to_string(),
            last_inference: counts.last_request.as_millis() as u64,
            ..ModelStatistics::default()
        };
        let [compute_input, compute_infer, compute_output] = counts.stages.map(Some);
        described.inference_stats = Some(RequestStatistics {
            success: Some(counts.successes),
            fail: Some(counts.failures),
            queue: Some(counts.queue),
            compute_input,
            compute_infer,
            compute_output,
            cache_hit: Some(Tally::default()),
            cache_miss: Some(Tally::default()),
        });
        for (&rows, stages) in &counts.batches {
            let batch_size = rows as u64;
            let runs = stages[0].count;
            described.execution_count += runs;
            described.inference_count += runs * batch_size;
            let [compute_input, compute_infer, compute_output] = stages.map(Some);
            let batch =
                BatchStatistics { batch_size, compute_input, compute_infer, compute_output };
            described.batch_stats.push(batch);
        }
        described
    }
}

fn add(tally: &mut Tally, time: Duration) {
    tally.count += 1;
    tally.ns = tally.ns.wrapping_add(time.as_nanos() as u64);
}
