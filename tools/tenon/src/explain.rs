//! `tenon explain`: what the compiler makes of a model.

mod dot;
pub mod steps;
mod text;

use std::io::Write;

use anyhow::Result;
use clap::{Args, ValueEnum};
use tenon_driver::{Explanation, Interface};

use crate::flags::{ModelFlags, NumericsFlag};
use crate::inputs::InputFlags;

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    numerics: NumericsFlag,
    /// Draws the kernels as a Graphviz graph, with regions as clusters.
    #[arg(long)]
    dot: bool,
    /// Prints the native functions instead.
    #[arg(long, value_name = "FORM", conflicts_with = "dot")]
    code: Option<Code>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Code {
    /// Cranelift's IR.
    Clif,
    /// Machine instructions.
    Assembly,
}

impl Explain {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let module = self.numerics.apply(self.model.open()?);
        let inputs = self.inputs.read(Interface::of(&module)?.inputs())?;
        let explanation = Explanation::of(&module, inputs.into_iter())?;
        match self.code {
            Some(form) => write_code(&explanation, form, out),
            None if self.dot => Ok(dot::write(explanation.kernels(), out)?),
            None => Ok(text::write(&explanation, out)?),
        }
    }
}

fn write_code(explanation: &Explanation, form: Code, out: &mut dyn Write) -> Result<()> {
    for listing in explanation.listings()? {
        let code = match form {
            Code::Clif => listing
                .clif
                .unwrap_or_else(|| "; a wide region, which Cranelift never sees\n".into()),
            Code::Assembly => listing.assembly,
        };
        writeln!(out, "; {}\n{code}", listing.name.escape_debug())?;
    }
    Ok(())
}
