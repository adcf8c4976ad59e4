//! `tenon run`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use tenon::{Model, Outputs};
use tenon_cases::{Named, npy, npz};

use crate::flags::{EngineFlags, ModelFlags};
use crate::literal;
use crate::print::print_outputs;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub model: ModelFlags,
    /// An archive of inputs by name, as numpy.savez writes it.
    #[arg(long, value_name = "F.npz")]
    inputs: Option<PathBuf>,
    /// One input, from a file or as JSON, such as 3, true or [[1,2],[3,4]]. It overrides --inputs.
    #[arg(long, value_name = "NAME=F.npy|LITERAL", value_parser = assignment)]
    input: Vec<(String, String)>,
    /// Saves the outputs by name.
    #[arg(long, value_name = "F.npz")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub engine: EngineFlags,
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=F.npy or NAME=LITERAL")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Run {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let model = self.engine.load(&self.model)?;
        let outputs = self.call(&model, &self.read_inputs(&model)?)?;
        match &self.output {
            Some(path) => npz::write(path, &outputs),
            None => Ok(print_outputs(&outputs, out)?),
        }
    }

    pub fn call(&self, model: &Model, inputs: &Named) -> Result<Outputs, tenon::Error> {
        model.run_with(
            inputs.iter().map(|(name, value)| (name, value.view())),
            &self.engine.controls(),
        )
    }

    pub fn read_inputs(&self, model: &Model) -> Result<Named> {
        let mut inputs = match &self.inputs {
            Some(path) => npz::read(path, model.inputs())?,
            None => Named::new(),
        };
        for (name, text) in &self.input {
            let port = model.inputs().iter().find(|port| port.name() == name);
            let value = if text.to_ascii_lowercase().ends_with(".npy") {
                let element = port.and_then(|port| port.element_type());
                npy::read_file(text.as_ref(), element).map(Into::into)
            } else {
                literal::parse(text, port)
            };
            inputs.insert(name.clone(), value.with_context(|| format!("input {name:?}"))?);
        }
        Ok(inputs)
    }
}
