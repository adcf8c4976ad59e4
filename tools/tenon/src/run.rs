//! `tenon run`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tenon::{Model, Outputs};
use tenon_cases::{Named, npz};

use crate::flags::{EngineFlags, ModelFlags};
use crate::inputs::InputFlags;
use crate::print::print_outputs;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub inputs: InputFlags,
    /// Saves the outputs by name.
    #[arg(long, value_name = "F.npz")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub engine: EngineFlags,
}

impl Run {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let model = self.engine.load(&self.model)?;
        let outputs = self.call(&model, &self.inputs.read(model.inputs())?)?;
        match &self.output {
            Some(path) => npz::write(path, outputs.iter(), model.strings_are_text()),
            None => Ok(print_outputs(&outputs, out)?),
        }
    }

    pub fn call(&self, model: &Model, inputs: &Named) -> Result<Outputs, tenon::Error> {
        model.run_with(
            inputs.iter().map(|(name, value)| (name, value.view())),
            &self.engine.controls(),
        )
    }
}
