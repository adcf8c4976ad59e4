//! `tenon explain`: what the compiler makes of a model.

mod dot;
pub mod steps;
mod text;

use std::io::Write;

use anyhow::Result;
use clap::{Args, ValueEnum};
use tenon_driver::Explanation;

use crate::flags::{ModelFlags, NumericsFlag};

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    model: ModelFlags,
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
    Assembly,
}

impl Explain {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let explanation = Explanation::of(&self.numerics.apply(self.model.open()?))?;
        let Some(form) = self.code else {
            return Ok(if self.dot {
                dot::write(explanation.kernels(), out)
            } else {
                text::write(&explanation, out)
            }?);
        };
        for listing in explanation.listings()? {
            let code = match form {
                Code::Clif => listing.clif,
                Code::Assembly => listing.assembly,
            };
            writeln!(out, "; {}\n{code}", listing.name.escape_debug())?;
        }
        Ok(())
    }
}
