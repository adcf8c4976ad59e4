//! The flags that give a model its inputs.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use tenon::Port;
use tenon_array_files::npy;
use tenon_cases::{Named, npz};

use crate::literal;

#[derive(Args)]
pub struct InputFlags {
    /// An archive of inputs by name, as numpy.savez writes it.
    #[arg(long, value_name = "F.npz")]
    inputs: Option<PathBuf>,
    /// One input, from a file or as JSON, such as 3, true, ["a","b"] or [[1,2],[3,4]]. It overrides --inputs.
    #[arg(long, value_name = "NAME=F.npy|LITERAL", value_parser = assignment)]
    input: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=F.npy or NAME=LITERAL")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl InputFlags {
    pub fn read(&self, ports: &[Port]) -> Result<Named> {
        let mut inputs = match &self.inputs {
            Some(path) => npz::read(path, ports)?,
            None => Named::new(),
        };
        for (name, text) in &self.input {
            let port = ports.iter().find(|port| port.name() == name);
            let value = if text.to_ascii_lowercase().ends_with(".npy") {
                npy::read_file(text.as_ref(), port.and_then(Port::element_type)).map(Into::into)
            } else {
                literal::parse(text, port)
            };
            inputs.insert(name.clone(), value.with_context(|| format!("input {name:?}"))?);
        }
        Ok(inputs)
    }
}
