//! `tenon bench`

mod stages;
mod steps;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tenon_cases::{Named, npz};
use tenon_driver::Profiler;
use tenon_runtime::target::Target;

use crate::run::Run;
use crate::timing::{steady_runs, timed, warm_up};
use stages::StageTimer;
use steps::Steps;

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
        let first_run = warm_up(&model, || self.run.call(&model, &inputs))?;
        let (times, outputs) = steady_runs(|| self.run.call(&model, &inputs))?;
        self.run
            .output
            .iter()
            .try_for_each(|path| npz::write(path, outputs.iter(), model.strings_are_text()))?;
        drop((model, outputs));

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
        let call = || self.run.call(&model, inputs);
        warm_up(&model, call)?;
        let (outcome, measurements) = profiler.watch(|| steady_runs(call));
        Ok(Steps::new(&measurements, outcome?.0.len(), steady))
    }
}
