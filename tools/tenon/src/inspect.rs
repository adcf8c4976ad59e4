//! `tenon inspect`

use std::io::Write;

use anyhow::Result;
use indexmap::IndexMap;
use tenon::Port;
use tenon_driver::Interface;
use tenon_ir::Diagnostic;

use crate::flags::ModelFlags;
use crate::printable;

pub fn execute(model: &ModelFlags, out: &mut dyn Write) -> Result<()> {
    let signatures = tenon_driver::signatures(&model.path)?;
    if !signatures.is_empty() {
        writeln!(out, "signatures:")?;
        for key in &signatures {
            writeln!(out, "  {}", printable(key))?;
        }
        out.flush()?;
    }
    let module = model.open()?;
    let interface = Interface::of(&module)?;
    ports("inputs", interface.inputs(), out)?;
    ports("outputs", interface.outputs(), out)?;
    if !interface.variables().is_empty() {
        ports("variables", interface.variables(), out)?;
    }
    unsupported(&tenon::Compiler::new().unsupported(&module), out)
}

/// One line for each cause.
fn unsupported(nodes: &[Diagnostic], out: &mut dyn Write) -> Result<()> {
    let mut causes = IndexMap::<_, Vec<_>>::new();
    for node in nodes {
        causes.entry((node.loc().source_op(), node.message())).or_default().push(node);
    }
    writeln!(out, "unsupported:{}", if causes.is_empty() { " nothing" } else { "" })?;
    for nodes in causes.values() {
        let others = if nodes.len() > 1 {
            format!(" (and {} more)", nodes.len() - 1)
        } else {
            String::new()
        };
        writeln!(out, "  {}{others}", nodes[0])?;
    }
    Ok(())
}

fn ports(heading: &str, ports: &[Port], out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{heading}:")?;
    for port in ports {
        let note = if port.is_optional() { " (optional)" } else { "" };
        writeln!(out, "  {}: {port}{note}", printable(port.name()))?;
    }
    Ok(())
}
