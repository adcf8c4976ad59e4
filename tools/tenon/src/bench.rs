//! `tenon bench`

mod stages;
mod steps;

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use tenon::{Model, Outputs};
use tenon_cases::{Named, npz};
use tenon_driver::{Profiler, Program};
use tenon_runtime::target::Target;

use crate::run::Run;
use stages::StageTimer;
use steps::Steps;

/// Steady runs go on until there are this many and they have taken this long.
const LEAST_RUNS: usize = 5;
const LEAST_TIME: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    run: Run,
    /// Also shows where a steady run's time goes, by source node, and the time that each stage of
    /// compiling took.
    #[arg(long)]
    profile: bool,
    /// Makes the last line one JSON object, with times in seconds.
    #[arg(long)]
    json: bool,
}

impl Bench {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let timer = self.profile.then(Arc::<StageTimer>::default);
        timer.clone().map(tracing::subscriber::set_global_default).transpose()?;
        let (model, load) = timed(|| self.run.engine.load(&self.run.model))?;
        let inputs = self.run.inputs.read(model.inputs())?;
        let first_run = self.warm_up(&model, &inputs)?;
        let (mut times, outputs) = self.steady_runs(&model, &inputs)?;
        self.run
            .output
            .iter()
            .try_for_each(|path| npz::write(path, &outputs, model.strings_are_text()))?;
        drop((model, outputs));
        times.sort_unstable();

        let runs = times.len();
        let first_result = load + first_run;
        let least = times[0];
        let median = times[runs / 2];
        let slow = times[runs * 99 / 100];
        let target = Target::host();
        let mut figures = serde_json::json!({
            "first_result_s": first_result.as_secs_f64(),
            "median_s": median.as_secs_f64(),
            "load_s": load.as_secs_f64(),
            "min_s": least.as_secs_f64(),
            "p99_s": slow.as_secs_f64(),
            "runs": runs,
            "isa": target.isa.name(),
        });
        if let Some(stages) = timer.map(|timer| timer.so_far()) {
            stages.print(out)?;
            figures["stages"] = stages.to_json();
        }
        if self.profile && self.run.engine.is_jit() {
            let steps = self.steps(&inputs, median)?;
            steps.print(out)?;
            figures["steps"] = steps.to_json();
        }
        if self.json {
            return Ok(writeln!(out, "{figures}")?);
        }
        writeln!(out, "instructions  {}", target.isa)?;
        writeln!(
            out,
            "first result  {first_result:.3?} (load {load:.3?}, first run {first_run:.3?})"
        )?;
        Ok(writeln!(
            out,
            "steady run    {median:.3?} (median of {runs}; least {least:.3?}, 99% {slow:.3?})"
        )?)
    }

    /// Runs a model until it has its final code, and gives the time of the first run.
    fn warm_up(&self, model: &Model, inputs: &Named) -> Result<Duration> {
        let call = || self.run.call(model, inputs);
        let (_, first_run) = timed(call)?;
        for _ in 1..Program::RECURRENCES {
            call()?;
        }
        model.wait_for_specialization();
        call()?;
        Ok(first_run)
    }

    /// The time of each run, and the outputs of the last.
    fn steady_runs(&self, model: &Model, inputs: &Named) -> Result<(Vec<Duration>, Outputs)> {
        let mut times = Vec::new();
        let started = Instant::now();
        loop {
            let (outputs, time) = timed(|| self.run.call(model, inputs))?;
            times.push(time);
            if times.len() >= LEAST_RUNS && started.elapsed() >= LEAST_TIME {
                return Ok((times, outputs));
            }
        }
    }

    /// Loads the model again with probes in its code, so that they are not in the code that is
    /// timed.
    fn steps(&self, inputs: &Named, steady: Duration) -> Result<Steps> {
        let profiler = Profiler::default();
        let model = self
            .run
            .engine
            .options(&self.run.model)?
            .profiler(profiler.clone())
            .load(&self.run.model.path)?;
        self.warm_up(&model, inputs)?;
        let (outcome, measurements) = profiler.watch(|| self.steady_runs(&model, inputs));
        Ok(Steps::new(&measurements, outcome?.0.len(), steady))
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T, tenon::Error>) -> Result<(T, Duration), tenon::Error> {
    let started = Instant::now();
    Ok((work()?, started.elapsed()))
}
