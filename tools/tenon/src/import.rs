//! `tenon import`

use std::io::Write;

use anyhow::Result;
use clap::Args;
use tenon_ir::text::Style;

use crate::flags::ModelFlags;

#[derive(Args)]
pub struct Import {
    #[command(flatten)]
    model: ModelFlags,
    /// Leaves out the node's name after each op. Errors then cannot name it.
    #[arg(long)]
    hide_locations: bool,
}

impl Import {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let style = Style::default().debug_info(true).hide_locations(self.hide_locations);
        Ok(write!(out, "{}", style.module(&self.model.open()?))?)
    }
}
