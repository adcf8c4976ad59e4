//! How a model is timed.

use std::time::{Duration, Instant};

use tenon::{Error, Model, Outputs};
use tenon_driver::Program;

/// Steady runs go on until there are this many and they have taken this long.
pub const LEAST_RUNS: usize = 5;
pub const LEAST_TIME: Duration = Duration::from_millis(500);

/// Has `call` run a model until that has its final code, and gives the time of the first run.
pub fn warm_up(
    model: &Model,
    call: impl Fn() -> Result<Outputs, Error>,
) -> Result<Duration, Error> {
    let (_, first_run) = timed(&call)?;
    for _ in 1..Program::RECURRENCES {
        call()?;
    }
    model.wait_for_specialization();
    call()?;
    Ok(first_run)
}

/// The time of each run, shortest first, and the outputs of the last.
pub fn steady_runs(
    call: impl Fn() -> Result<Outputs, Error>,
) -> Result<(Vec<Duration>, Outputs), Error> {
    let mut times = Vec::new();
    let started = Instant::now();
    loop {
        let (outputs, time) = timed(&call)?;
        times.push(time);
        if times.len() >= LEAST_RUNS && started.elapsed() >= LEAST_TIME {
            times.sort_unstable();
            return Ok((times, outputs));
        }
    }
}

pub fn timed<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<(T, Duration), Error> {
    let started = Instant::now();
    Ok((work()?, started.elapsed()))
}
