//! `tenon compare`

mod agreement;
mod costs;
mod peer;
mod random;
mod search;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use tenon::{Model, Outputs, Value};
use tenon_cases::{Named, describe, npz};
use tenon_drop_in::{Outline, read_file};

use crate::flags::EngineFlags;
use crate::inputs::InputFlags;
use crate::printable;
use crate::timing::{steady_runs, timed, warm_up};
use agreement::AgreementFlags;
use costs::{Costs, MemoryMeter};
use peer::Peer;
use random::RandomFlags;

#[derive(Args)]
pub struct Compare {
    /// An .onnx file.
    #[arg(value_name = "MODEL")]
    path: PathBuf,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    random: RandomFlags,
    /// Saves the inputs, the random ones too.
    #[arg(long, value_name = "F.npz")]
    save_inputs: Option<PathBuf>,
    #[command(flatten)]
    agreement: AgreementFlags,
    /// The Python that has onnxruntime [default: the one that runs this command, or else python3].
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineFlags,
}

impl Compare {
    pub fn execute(&self, default_python: &Path, out: &mut dyn Write) -> Result<()> {
        let outline = Outline::decode(read_file(&self.path)?, Some(&self.path))?;
        ensure!(self.path.is_file(), "both runtimes read the model, so it cannot be a pipe");

        let meter = MemoryMeter::start();
        let (model, load) = timed(|| self.engine.for_any_model()?.load(&self.path))?;
        let inputs = self.gather_inputs(&model, &outline, out)?;
        let peer = Peer::new(
            self.python.as_deref().unwrap_or(default_python),
            &self.path,
            &inputs,
            self.engine.threads(),
        )?;

        // The results that are compared are those of the final code.
        let call = || self.call(&model, &inputs);
        let ours = warm_up(&model, call).and_then(|first_run| Ok((first_run, steady_runs(call)?)));
        let memory = meter.growth();
        let theirs = peer.time(model.outputs());
        let ((first_run, (times, outputs)), theirs) = match (ours, theirs) {
            (Ok(ours), Ok(theirs)) => (ours, theirs),
            (Err(ours), Ok(_)) => bail!("ONNX Runtime takes these inputs, but Tenon fails: {ours}"),
            (Ok(_), Err(theirs)) => return Err(theirs),
            (Err(ours), Err(theirs)) => {
                bail!("both fail, so try --inputs or --shape\nTenon: {ours}\n{theirs:#}")
            }
        };
        drop(model);

        let differing = self.print_outputs(&outline, &outputs, &theirs.outputs, out)?;
        let costs = Costs { load, first_run, steady_run: times[times.len() / 2], memory };
        costs.print_beside(&theirs.costs, &theirs.version, out)?;
        if differing == 0 {
            return Ok(());
        }
        out.flush()?;
        self.print_first_difference(&peer, &inputs, out)
            .context("outputs differ, and the inner tensors cannot be compared")?;
        out.flush()?;
        bail!("{differing} of {} outputs differ", outline.outputs.len())
    }

    /// The inputs that are given, and random ones for the others that the model needs.
    fn gather_inputs(
        &self,
        model: &Model,
        outline: &Outline,
        out: &mut dyn Write,
    ) -> Result<Named> {
        let mut inputs = self.inputs.read(model.inputs())?;
        let given = inputs.len();
        self.random.complete(&mut inputs, &outline.inputs)?;
        for (position, (name, value)) in inputs.iter().enumerate() {
            let origin = if position < given { "given" } else { "random" };
            writeln!(out, "input   {}: {}, {origin}", printable(name), describe(value))?;
        }
        if let Some(path) = &self.save_inputs {
            npz::write(path, inputs.iter().map(|(name, value)| (name.as_str(), value)), true)?;
        }
        out.flush()?;
        Ok(inputs)
    }

    fn call(&self, model: &Model, inputs: &Named) -> Result<Outputs, tenon::Error> {
        let inputs = inputs.iter().map(|(name, value)| (name, value.view()));
        model.run_with(inputs, &self.engine.controls())
    }

    /// Prints a verdict on each output, and counts those that differ.
    fn print_outputs(
        &self,
        outline: &Outline,
        ours: &Outputs,
        theirs: &Named,
        out: &mut dyn Write,
    ) -> Result<usize> {
        let mut differing = 0;
        for (declaration, (name, value)) in outline.outputs.iter().zip(ours.iter()) {
            let value = match (&declaration.labels, value) {
                (Some(labels), Value::Tensor(matrix)) => labels.arrange(matrix)?.into(),
                _ => value.clone(),
            };
            let right = theirs.get(name).with_context(|| {
                format!("ONNX Runtime cannot give output {name:?} to Python as an array")
            })?;
            let verdict = match self.agreement.check(&value, right) {
                Ok(distance) => format!("agrees: {}, {distance}", describe(&value)),
                Err(difference) => {
                    differing += 1;
                    format!("{difference:#}")
                }
            };
            writeln!(out, "output  {} {verdict}", printable(name))?;
        }
        Ok(differing)
    }
}
