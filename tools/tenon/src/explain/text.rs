//! An explanation as text: the kernels, why fusion stopped where it did, what waits for a run,
//! which loops stay narrow, and the memory plan.

use std::io::{Result, Write};

use tenon_driver::Explanation;
use tenon_ir::{Diagnostic, Func, Op, Region};

use super::steps::{inner_regions, is_step, origin, sources, title};

pub fn write(explanation: &Explanation, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "kernels:")?;
    steps(explanation.kernels(), explanation.kernels().body(), 2, out)?;
    writeln!(out, "stored rather than fused:")?;
    reasons(explanation.storage_reasons(), "a tensor", out)?;
    if !explanation.dispatch_reasons().is_empty() {
        writeln!(out, "compiled at run time, with all that depends on it:")?;
        reasons(explanation.dispatch_reasons(), "an op", out)?;
    }
    if !explanation.narrow_loop_reasons().is_empty() {
        writeln!(out, "narrower than the machine:")?;
        reasons(explanation.narrow_loop_reasons(), "a kernel", out)?;
    }
    writeln!(out, "memory:")?;
    memory(explanation.buffers(), out)
}

fn steps(func: &Func, region: Region, indent: usize, out: &mut dyn Write) -> Result<()> {
    for id in func.ops(region).filter(|&id| is_step(func, id)) {
        writeln!(out, "{:indent$}{}", "", title(func, id))?;
        for source in sources(func, id) {
            writeln!(out, "{:indent$}  from {source}", "")?;
        }
        for (name, inner) in inner_regions(func, id) {
            writeln!(out, "{:indent$}  {name}:", "")?;
            steps(func, inner, indent + 4, out)?;
        }
    }
    Ok(())
}

/// `nameless` stands for the subject of a remark that comes from no node.
fn reasons(remarks: &[Diagnostic], nameless: &str, out: &mut dyn Write) -> Result<()> {
    for remark in remarks {
        let subject = origin(remark.loc());
        writeln!(out, "  {}: {}", subject.as_deref().unwrap_or(nameless), remark.message())?;
    }
    Ok(())
}

fn memory(func: &Func, out: &mut dyn Write) -> Result<()> {
    let mut frame_bytes = 0;
    for id in func.walk(func.body()) {
        let Some(&buffer) = func.results(id).first() else {
            continue;
        };
        let ty = func.ty(buffer);
        let Some(shaped) = ty.as_shaped() else {
            continue;
        };
        let place = match *func.op(id) {
            Op::Slot { offset: Some(offset) } => {
                let bytes = shaped.static_bytes().expect("a buffer in the frame has a static size");
                let end = offset + bytes as usize;
                frame_bytes = frame_bytes.max(end);
                format!("frame {offset}..{end}")
            }
            Op::Alloc => "pool".into(),
            Op::Unique => "in place unless shared".into(),
            _ => continue,
        };
        match origin(func.loc(id)) {
            Some(node) => writeln!(out, "  {place}: {ty} {node}")?,
            None => writeln!(out, "  {place}: {ty}")?,
        }
    }
    writeln!(out, "  the frame takes {frame_bytes} bytes")
}
