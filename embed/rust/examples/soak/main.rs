//! Treats models as a long-lived server does, and fails if they do not bear it.
//!
//! `cargo run --release -p tenon --example soak` runs every check at full size and prints its
//! figures. `cargo test` runs them small, and judges no time.

mod bounds;
mod memory;
mod request;
mod traffic;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use tenon::Specialize;

/// How long after its deadline a run may end.
const MAX_LATENESS: Duration = Duration::from_millis(50);
/// By how many bytes resident memory may grow after warm-up.
const MAX_GROWTH: usize = 20_000_000;

/// Treats models as a long-lived server does. A count of 0 skips its check.
#[derive(Parser)]
struct Sizes {
    /// Threads that share one model.
    #[arg(long, default_value_t = 8)]
    threads: usize,
    /// Calls that they make between them, one in ten of them bad.
    #[arg(long, default_value_t = 100_000)]
    calls: usize,
    /// Times that an endless run is stopped by each bound.
    #[arg(long, default_value_t = 20)]
    stops: usize,
    /// Times that a model is loaded, run and dropped.
    #[arg(long, default_value_t = 2000)]
    cycles: usize,
    /// Different shapes on which one model is called.
    #[arg(long, default_value_t = 2000)]
    shapes: usize,
}

fn main() -> Result<()> {
    let lateness = soak(&Sizes::parse())?;
    ensure!(lateness <= MAX_LATENESS, "a run ended {lateness:?} after its deadline");
    Ok(())
}

/// Returns the longest that a run outlasted its deadline. Memory comes first, while the allocator
/// has none to spare.
fn soak(sizes: &Sizes) -> Result<Duration> {
    if sizes.cycles > 0 {
        judge_growth(
            &format!("{} cycles of load, run and drop", sizes.cycles),
            memory::over_cycles(sizes.cycles)?,
        )?;
    }
    if sizes.shapes > 0 {
        for mode in [Specialize::Off, Specialize::Background, Specialize::Eager] {
            let growth = memory::over_shapes(sizes.shapes, mode)?;
            judge_growth(&format!("{} shapes, specialisation {mode:?}", sizes.shapes), growth)?;
        }
    }
    if sizes.calls > 0 {
        for mode in [Specialize::Off, Specialize::Background] {
            let traffic::Tally { good, bad } =
                traffic::share_a_model(sizes.threads, sizes.calls, mode)?;
            let threads = sizes.threads;
            println!(
                "{threads} threads, specialisation {mode:?}: {good} good and {bad} bad calls ended as they do alone"
            );
        }
    }
    if sizes.stops == 0 {
        return Ok(Duration::ZERO);
    }
    bounds::stop_at_memory_limit(sizes.stops)?;
    println!(
        "a list stopped growing at the memory limit {} times, and the next call was answered",
        sizes.stops
    );
    let lateness = bounds::stop_at_deadline(sizes.stops)?;
    let median = lateness[lateness.len() / 2];
    let worst = lateness[lateness.len() - 1];
    println!(
        "{} endless runs ended after their deadlines by {median:?} (median), {worst:?} (most)",
        lateness.len()
    );
    Ok(worst)
}

fn judge_growth(what: &str, growth: usize) -> Result<()> {
    println!("{what}: resident memory grew by {:.1} MB", growth as f64 / 1e6);
    ensure!(growth < MAX_GROWTH, "resident memory is not flat over {what}");
    Ok(())
}

/// One test, since others in this process would count towards its resident memory.
#[test]
fn a_short_soak_passes() -> Result<()> {
    soak(&Sizes { threads: 8, calls: 1000, stops: 2, cycles: 16, shapes: 12 }).map(drop)
}
