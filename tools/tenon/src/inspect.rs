//! `tenon inspect`

use std::io::Write;

use anyhow::Result;
use tenon::Port;
use tenon_driver::Interface;

use crate::flags::ModelFlags;

pub fn execute(model: &ModelFlags, out: &mut dyn Write) -> Result<()> {
    let module = model.open()?;
    let interface = Interface::of(&module)?;
    ports("inputs", interface.inputs(), out)?;
    ports("outputs", interface.outputs(), out)?;
    Ok(())
}

fn ports(heading: &str, ports: &[Port], out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{heading}:")?;
    for port in ports {
        let note = if port.is_optional() { " (optional)" } else { "" };
        writeln!(out, "  {}: {port}{note}", port.name().escape_debug())?;
    }
    Ok(())
}
