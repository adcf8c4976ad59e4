//! `tenon bench`

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use tenon_driver::Program;

use crate::arrays::npz;
use crate::profile::Profile;
use crate::run::Run;

/// Steady runs go on until there are this many and they have taken this long.
const LEAST_RUNS: usize = 5;
const LEAST_TIME: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    run: Run,
    /// Also shows the time that importing, each pass and code generation took, over all compilations.
    #[arg(long)]
    profile: bool,
    /// Makes the last line one JSON object, with times in seconds.
    #[arg(long)]
    json: bool,
}

impl Bench {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let profile = self.profile.then(Arc::<Profile>::default);
        profile.clone().map(tracing::subscriber::set_global_default).transpose()?;
        let (model, load) = timed(|| self.run.engine.load(&self.run.model))?;
        let inputs = self.run.read_inputs(&model)?;
        let call = || self.run.call(&model, &inputs);
        let (_, first_run) = timed(call)?;
        for _ in 1..Program::RECURRENCES {
            call()?;
        }
        model.wait_for_specialization();
        call()?;

        let (mut times, started) = (Vec::new(), Instant::now());
        let outputs = loop {
            let (outputs, time) = timed(call)?;
            times.push(time);
            if times.len() >= LEAST_RUNS && started.elapsed() >= LEAST_TIME {
                break outputs;
            }
        };
        self.run.output.iter().try_for_each(|path| npz::write(path, &outputs))?;
        profile.iter().try_for_each(|profile| profile.print(out))?;
        times.sort_unstable();
        self.report(load, first_run, &times, out)
    }

    fn report(&self, load: Duration, first_run: Duration, sorted: &[Duration], out: &mut dyn Write) -> Result<()> {
        let (runs, first_result) = (sorted.len(), load + first_run);
        let (least, median, slow) = (sorted[0], sorted[runs / 2], sorted[runs * 99 / 100]);
        if self.json {
            let figures = serde_json::json!({
                "first_result_s": first_result.as_secs_f64(),
                "median_s": median.as_secs_f64(),
                "load_s": load.as_secs_f64(),
                "min_s": least.as_secs_f64(),
                "p99_s": slow.as_secs_f64(),
                "runs": runs,
            });
            return Ok(writeln!(out, "{figures}")?);
        }
        writeln!(out, "first result  {first_result:.3?} (load {load:.3?}, first run {first_run:.3?})")?;
        Ok(writeln!(out, "steady run    {median:.3?} (median of {runs}; least {least:.3?}, 99% {slow:.3?})")?)
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T, tenon::Error>) -> Result<(T, Duration), tenon::Error> {
    let started = Instant::now();
    Ok((work()?, started.elapsed()))
}
