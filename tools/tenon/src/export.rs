//! `tenon export`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use tenon_cases::output_file;

use crate::flags::{ModelFlags, NumericsFlag};

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    numerics: NumericsFlag,
    /// The format to write.
    #[arg(long)]
    to: Format,
    /// The file to write.
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Onnx,
    /// Upstream dialects. Needs the `mlir` feature.
    Mlir,
}

impl Export {
    pub fn execute(self) -> Result<()> {
        let func = tenon_driver::optimized(&self.numerics.apply(self.model.open()?))?;
        let bytes = match self.to {
            Format::Onnx => tenon_onnx_export::export(&func)?,
            Format::Mlir => crate::mlir::export(&func)?.into_bytes(),
        };
        output_file::write(&self.output, |file| file.write_all(&bytes))
            .with_context(|| format!("cannot write {}", self.output.display()))
    }
}
