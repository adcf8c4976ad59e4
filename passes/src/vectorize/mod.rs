//! Marks loops as vector loops, and rewrites their bodies to work on one value per lane.
//!
//! The innermost loop is chosen, unless a loop around it walks memory better, as it does for a sum of rows. A loop that
//! calls maths routines runs in blocks, split at each call, so that the routine gets a whole block at once.

mod blocks;
mod lanes;
mod unswitch;
mod widen;

use tenon_ir::build::Builder;
use tenon_ir::{Diagnostic, Func, Op, OpId, Region};

use crate::bufferize::Frames;
use crate::{Pass, remove_dead_code};
use lanes::Lanes;

pub(crate) fn pass() -> Pass {
    Pass::on_functions("vectorize", "Runs loops on vectors, and maths routines on blocks", |func, context| {
        context.count("loops-vectorized", vectorize(func)?);
        Ok(())
    })
}

fn vectorize(func: &mut Func) -> Result<usize, Diagnostic> {
    unswitch::unswitch(func);
    let (frames, source, mut chosen) = (Frames::of(func), func.clone(), Vec::new());
    choose(&source, source.body(), &mut chosen);
    let b = Builder::new(std::mem::replace(func, source.empty_like()), None);
    let mut replaced = Vec::new();
    for lanes in &chosen {
        let (id, loc) = (lanes.id, source.loc(lanes.id));
        let results = b.before(id, || b.at(loc, || blocks::rewrite(&b, lanes, frames.end(Frames::owner(&source, id)))));
        replaced.push((id, results.map_err(|error| error.into_diagnostic(loc))?));
    }
    *func = b.finish();
    replaced.into_iter().for_each(|(id, results)| func.replace_op(id, &results));
    remove_dead_code(func);
    Ok(chosen.len())
}

fn choose<'f>(func: &'f Func, region: Region, chosen: &mut Vec<Lanes<'f>>) {
    for id in func.ops(region).filter(|&id| !matches!(func.op(id), Op::For { vector: true, .. })) {
        match Lanes::of(func, id).filter(|lanes| beats_inner_loops(func, lanes)) {
            Some(lanes) => chosen.push(lanes),
            None => func.regions(id).iter().for_each(|&nested| choose(func, nested, chosen)),
        }
    }
}

fn beats_inner_loops(func: &Func, outer: &Lanes) -> bool {
    let is_loop = |&id: &OpId| matches!(func.op(id), Op::For { .. });
    let nested = |id: OpId| func.walk(func.regions(id)[0]).into_iter().filter(is_loop);
    let mut innermost = nested(outer.id).filter(|&id| nested(id).next().is_none());
    innermost.all(|id| {
        let body = func.regions(id)[0];
        Lanes::of(func, id).is_none_or(|inner| outer.scattered_accesses(body) <= inner.scattered_accesses(body))
    })
}
