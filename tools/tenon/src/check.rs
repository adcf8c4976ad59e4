//! `tenon check`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use tenon_cases::{Runner, Tally};

use crate::flags::EngineFlags;

#[derive(Args)]
pub struct Check {
    /// Folders with cases below them: those that hold a case.json, or a model.onnx and
    /// test_data_set_N.
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    engine: EngineFlags,
}

impl Check {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let runner =
            Runner { options: self.engine.for_any_model()?, controls: &|| self.engine.controls() };
        let Tally { passed, failed } = runner.check_all(&self.folders, out)?;
        writeln!(out, "{passed} passed, {failed} failed")?;
        ensure!(failed == 0, "{failed} of {} cases failed", passed + failed);
        Ok(())
    }
}
