//! The log on standard error, one event to a line.
//!
//! A thread of its own writes it. If nobody reads, lines are lost and no request waits.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use prometheus::{Histogram, HistogramTimer, IntCounter};
use tracing::span::{Attributes, Id};
use tracing::{Level, Metadata, Subscriber};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use crate::lock;

/// The library's spans. A compilation that comes from the cache has only the first.
const COMPILE_SPAN: &str = "compile";
const CODEGEN_SPAN: &str = "codegen";
const MAX_UNWRITTEN_LINES: usize = 1024;
/// How long the last lines may hold up the exit.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);
const THROTTLED_LINES_PER_SECOND: u32 = 10;

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum LogFormat {
    /// A message, and then key=value pairs.
    #[default]
    Text,
    /// An object with the time, the level, the message and the same keys.
    Json,
}

/// Dropping it waits for the lines so far to be written.
pub struct Log(Arc<Lines>);

struct Lines(SyncSender<Entry>);

enum Entry {
    Line(Vec<u8>),
    /// Dropped once the lines before it are written.
    Marker(#[expect(dead_code, reason = "it is only dropped")] SyncSender<()>),
}

impl Log {
    /// The library reports its compilations in the same way, and `compilations` counts them.
    pub fn start(format: LogFormat, compilations: Compilations) -> io::Result<Self> {
        let (sender, entries) = mpsc::sync_channel(MAX_UNWRITTEN_LINES);
        thread::Builder::new().name("log".to_owned()).spawn(|| write_lines(entries))?;
        let lines = Arc::new(Lines(sender));
        let printer = fmt::layer().with_writer(lines.clone()).with_target(false);
        let printer = match format {
            LogFormat::Text => printer.without_time().with_level(false).boxed(),
            LogFormat::Json => printer.json().flatten_event(true).boxed(),
        };
        let is_ours =
            |it: &Metadata| it.target().starts_with("tenon") && *it.level() <= Level::INFO;
        let is_logged = filter_fn(move |it| is_ours(it) && it.is_event());
        let is_compilation =
            filter_fn(move |it| is_ours(it) && [COMPILE_SPAN, CODEGEN_SPAN].contains(&it.name()));
        tracing_subscriber::registry()
            .with(printer.with_filter(is_logged))
            .with(compilations.with_filter(is_compilation))
            .init();
        Ok(Self(lines))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let (marker, reached) = mpsc::sync_channel(0);
        _ = self.0.0.try_send(Entry::Marker(marker));
        _ = reached.recv_timeout(FLUSH_PATIENCE);
    }
}

/// An event is written in one call.
impl Write for &Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        _ = self.0.try_send(Entry::Line(line.to_vec()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_lines(entries: Receiver<Entry>) {
    for entry in entries {
        if let Entry::Line(line) = entry {
            // The server outlives whoever reads the log.
            _ = io::stderr().write_all(&line);
        }
    }
}

#[derive(Clone)]
pub struct Compilations {
    pub count: IntCounter,
    pub seconds: Histogram,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Compilations {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        if attributes.metadata().name() == CODEGEN_SPAN {
            self.count.inc();
        } else if let Some(span) = context.span(id) {
            span.extensions_mut().insert(self.seconds.start_timer());
        }
    }

    fn on_close(&self, id: Id, context: Context<S>) {
        if let Some(span) = context.span(&id)
            && let Some(timer) = span.extensions_mut().remove::<HistogramTimer>()
        {
            timer.observe_duration();
        }
    }
}

/// Keeps clients from filling the log.
#[derive(Default)]
pub struct Throttle(Mutex<Window>);

#[derive(Default)]
struct Window {
    start: Option<Instant>,
    logged: u32,
    unlogged: u64,
}

impl Throttle {
    /// If a line may be logged now, how many were not since the last one.
    pub fn admit(&self) -> Option<u64> {
        let mut window = lock(&self.0);
        if window.start.is_none_or(|start| start.elapsed() >= Duration::from_secs(1)) {
            window.start = Some(Instant::now());
            window.logged = 0;
        }
        if window.logged == THROTTLED_LINES_PER_SECOND {
            window.unlogged += 1;
            return None;
        }
        window.logged += 1;
        Some(std::mem::take(&mut window.unlogged))
    }
}
