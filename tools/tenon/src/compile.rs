//! `tenon compile`

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use tenon::Options;
use tenon_cases::npz;
use tenon_driver::Program;

use crate::flags::{ModelFlags, NumericsFlag};

#[derive(Args)]
pub struct Compile {
    #[command(flatten)]
    model: ModelFlags,
    /// The folder of the compilation cache to fill.
    #[arg(long, value_name = "DIR")]
    cache: PathBuf,
    /// Also runs the model on an archive of inputs, and keeps the code for their shapes. It may be
    /// given several times.
    #[arg(long, value_name = "F.npz")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    numerics: NumericsFlag,
}

impl Compile {
    pub fn execute(&self) -> Result<()> {
        let options = Options::new().cache(&self.cache).numerics(self.numerics.numerics);
        let model = self.model.select(options).load(&self.model.path)?;
        for path in &self.inputs {
            let inputs = npz::read(path, model.inputs())?;
            // As a server would meet them: the code for any shapes runs too, and so the dispatches
            // in it are compiled.
            for _ in 0..=Program::RECURRENCES {
                model.run(inputs.iter().map(|(name, value)| (name, value.view())))?;
                model.wait_for_specialization();
            }
        }
        // Elsewhere this costs only time, but here the cache is the result.
        if let Some(fault) = model.cache_fault() {
            bail!("{fault}");
        }
        Ok(())
    }
}
