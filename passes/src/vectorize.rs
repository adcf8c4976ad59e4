//! Marks loops as vector loops, and rewrites their bodies to work on one value per lane.
//!
//! The innermost loop is chosen, unless a loop around it walks memory better, as it does for a sum
//! of rows. A loop that calls maths routines runs in blocks, split at each call, so that the
//! routine gets a whole block at once.

mod blocks;
mod lanes;
mod schedule;
mod unswitch;
mod widen;

use tenon_ir::build::Builder;
use tenon_ir::{Diagnostic, Func, Level, Op, Region};

use crate::{Pass, layout_frames, remove_dead_code};
use lanes::Lanes;

pub(crate) fn pass() -> Pass {
    let widen = Pass::on_functions("widen-loops", "Runs loops on vectors", |func, context| {
        context.count("loops-vectorized", vectorize(func)?);
        Ok(())
    })
    .at(Level::Loop..=Level::Loop);
    let passes = [widen, layout_frames::pass()];
    Pass::sequence("vectorize", "Runs loops on vectors, and maths routines on blocks", passes)
}

fn vectorize(func: &mut Func) -> Result<usize, Diagnostic> {
    unswitch::unswitch(func);
    let source = func.clone();
    let mut chosen = Vec::new();
    choose(&source, source.body(), &mut chosen);
    let b = Builder::new(std::mem::replace(func, source.empty_like()), None);
    let mut replaced = Vec::new();
    for lanes in &chosen {
        let id = lanes.id;
        let loc = source.loc(lanes.id);
        let results = b.before(id, || b.at(loc, || blocks::rewrite(&b, lanes)));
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
    let mut rivals = func.walk(outer.body).into_iter().filter_map(|id| Lanes::of(func, id));
    rivals.all(|inner| outer.scattered_accesses(inner.body) <= inner.scattered_accesses(inner.body))
}
