//! Removes the instructions whose results nothing reads, and folds each load that has one reader
//! into that reader.

use rustc_hash::FxHashMap;

use super::builder::Function;
use super::instruction::Inst;

pub(super) fn simplify(function: &mut Function) {
    let mut reads = vec![0_u32; function.register_count];
    for inst in &mut function.code {
        for register in inst.sources() {
            reads[register.index()] += 1;
        }
    }
    let mut is_removed = vec![false; function.code.len()];
    mark_dead(&mut function.code, &mut reads, &mut is_removed);
    fold_loads(&mut function.code, &reads, &mut is_removed);

    let mut is_removed = is_removed.into_iter();
    function.code.retain(|_| is_removed.next() == Some(false));
}

/// Backwards, so that what only a dead instruction reads is dead too.
fn mark_dead(code: &mut [Inst], reads: &mut [u32], is_removed: &mut [bool]) {
    for (inst, is_removed) in code.iter_mut().zip(is_removed).rev() {
        let is_read = inst.result().is_some_and(|result| reads[result.index()] > 0);
        if !is_read && !inst.has_effects() {
            *is_removed = true;
            for register in inst.sources() {
                reads[register.index()] -= 1;
            }
        }
    }
}

fn fold_loads(code: &mut [Inst], reads: &[u32], is_removed: &mut [bool]) {
    // The loads that could still be made here, in place of where they stand.
    let mut movable = FxHashMap::default();
    for (position, inst) in code.iter_mut().enumerate() {
        if is_removed[position] {
            continue;
        }
        for register in inst.sources() {
            if let Some((load, address, bytes)) = movable.remove(&register)
                && inst.fold_load(register, address, bytes)
            {
                is_removed[load] = true;
            }
        }
        if inst.has_effects() {
            movable.clear();
        } else if let Inst::Load { to, address, bytes } = *inst
            && reads[to.index()] == 1
        {
            movable.insert(to, (position, address, bytes));
        }
    }
}
