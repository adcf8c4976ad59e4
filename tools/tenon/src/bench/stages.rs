//! Sums the time that is spent in the library's `tracing` spans, on all threads.

use std::cell::RefCell;
use std::fmt::{self, Debug};
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

/// How often each stage was entered, and for how long. A span's number is one more than its stage's
/// position.
#[derive(Default)]
pub struct StageTimer(Mutex<IndexMap<String, (usize, Duration)>>);

/// A stage's name is indented by its depth.
pub struct Stages(IndexMap<String, (usize, Duration)>);

impl Stages {
    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{:<28}{:>6}{:>12}", "stage", "count", "ms")?;
        self.0.iter().try_for_each(|(name, (count, time))| {
            writeln!(out, "{name:<28}{count:>6}{:>12.3}", time.as_secs_f64() * 1e3)
        })
    }

    pub fn to_json(&self) -> serde_json::Value {
        let stage = |(name, (count, time)): (&String, &(usize, Duration))| serde_json::json!({"stage": name.trim_start(), "count": count, "time_s": time.as_secs_f64()});
        self.0.iter().map(stage).collect()
    }
}

thread_local! {
    /// When each of this thread's open spans was entered.
    static ENTERED: RefCell<Vec<Instant>> = RefCell::default();
}

impl StageTimer {
    pub fn so_far(&self) -> Stages {
        Stages(self.stages().clone())
    }

    fn stages(&self) -> MutexGuard<'_, IndexMap<String, (usize, Duration)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Subscriber for StageTimer {
    /// Runs are spans of a lower level, so watching does not slow them.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span()
            && *metadata.level() <= Level::INFO
            && metadata.target().starts_with("tenon")
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut name = "  ".repeat(ENTERED.with_borrow(Vec::len)) + span.metadata().name();
        span.record(&mut |_: &Field, value: &dyn Debug| {
            _ = fmt::write(&mut name, format_args!(" {value:?}"))
        });
        let mut stages = self.stages();
        let stage = stages.entry(name);
        let id = Id::from_u64(stage.index() as u64 + 1);
        stage.or_default();
        id
    }

    fn enter(&self, _: &Id) {
        ENTERED.with_borrow_mut(|entered| entered.push(Instant::now()));
    }

    fn exit(&self, span: &Id) {
        let (count, time) = &mut self.stages()[span.into_u64() as usize - 1];
        *count += 1;
        *time +=
            ENTERED.with_borrow_mut(Vec::pop).map_or(Duration::ZERO, |entered| entered.elapsed());
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}
}
