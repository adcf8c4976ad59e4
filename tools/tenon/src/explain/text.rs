//! An explanation as text: the kernels, why fusion stopped where it did, and the memory plan.

use std::io::{Result, Write};

use tenon_driver::Explanation;
use tenon_ir::{Func, Op, Region};

use super::steps::{is_control_flow, is_step, origin, region_name, sources, title};

pub fn write(explanation: &Explanation, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "kernels:")?;
    steps(explanation.kernels(), explanation.kernels().body(), 2, out)?;
    writeln!(out, "stored rather than fused:")?;
    for remark in explanation.remarks() {
        writeln!(
            out,
            "  {}: {}",
            origin(remark.loc()).as_deref().unwrap_or("a tensor"),
            remark.message()
        )?;
    }
    writeln!(out, "memory:")?;
    memory(explanation.buffers(), out)
}

fn steps(func: &Func, region: Region, indent: usize, out: &mut dyn Write) -> Result<()> {
    for id in func.ops(region).filter(|&id| is_step(func, id)) {
        writeln!(out, "{:indent$}{}", "", title(func, id))?;
        sources(func, id)
            .iter()
            .try_for_each(|source| writeln!(out, "{:indent$}  from {source}", ""))?;
        for (position, &nested) in
            func.regions(id).iter().enumerate().filter(|_| is_control_flow(func, id))
        {
            writeln!(out, "{:indent$}  {}:", "", region_name(func, id, position))?;
            steps(func, nested, indent + 4, out)?;
        }
    }
    Ok(())
}

fn memory(func: &Func, out: &mut dyn Write) -> Result<()> {
    let mut frame_bytes = 0;
    for id in func.walk(func.body()) {
        let Some((ty, shaped)) = func
            .results(id)
            .first()
            .and_then(|&buffer| Some((func.ty(buffer), func.ty(buffer).as_shaped()?)))
        else {
            continue;
        };
        let place = match *func.op(id) {
            Op::Slot { offset: Some(offset) } => {
                let end = offset
                    + shaped.static_bytes().expect("a buffer in the frame has a static size")
                        as usize;
                frame_bytes = frame_bytes.max(end);
                format!("frame {offset}..{end}")
            }
            Op::Alloc => "pool".into(),
            Op::Unique => "in place unless shared".into(),
            _ => continue,
        };
        writeln!(out, "  {place}: {ty} {}", origin(func.loc(id)).unwrap_or_default())?;
    }
    writeln!(out, "  the frame takes {frame_bytes} bytes")
}
