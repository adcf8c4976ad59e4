//! Live range splitting, for the constants that have no register of their own in a loop.
//!
//! An op on a vector of several registers is as many instructions in a row, with the same constant.
//! If each read that from memory, a chain of such ops would wait for the load ports. So each *run* of
//! neighbouring readers gets a short-lived register, which is loaded once.

use rustc_hash::FxHashMap;

use super::builder::Function;
use super::instruction::{Address, Inst, Reg};

/// The readers of a run are at most this far apart.
const MAX_GAP: usize = 3;
/// For fewer readers, a load of its own saves too little.
const MIN_READERS: usize = 3;

/// Gives each run of readers of these vector constants a new register, which it loads from the
/// constant's address. Their other readers stay as they are.
pub(super) fn split_constants(function: &mut Function, constants: &FxHashMap<Reg, Address>) {
    // For each position, the constants that it reads from a new register, and that register.
    let mut renamed = FxHashMap::<usize, Vec<(Reg, Reg)>>::default();
    let mut loads = FxHashMap::<usize, Vec<Inst>>::default();
    let bytes = function.isa.register_bytes();
    for (constant, readers) in runs(&mut function.code, constants) {
        let to = Reg { number: function.register_count as u32, ..constant };
        function.register_count += 1;
        let load = Inst::Load { to, address: constants[&constant], bytes };
        loads.entry(readers[0]).or_default().push(load);
        for position in readers {
            renamed.entry(position).or_default().push((constant, to));
        }
    }

    for (position, mut inst) in std::mem::take(&mut function.code).into_iter().enumerate() {
        function.code.extend(loads.remove(&position).into_iter().flatten());
        for (constant, short_lived) in renamed.remove(&position).into_iter().flatten() {
            inst.visit(|register, _| {
                if *register == constant {
                    *register = short_lived;
                }
            });
        }
        function.code.push(inst);
    }
}

/// Each run as its constant, and the positions of its readers.
fn runs(code: &mut [Inst], constants: &FxHashMap<Reg, Address>) -> Vec<(Reg, Vec<usize>)> {
    let mut runs: Vec<(Reg, Vec<usize>)> = Vec::new();
    let mut latest_run = FxHashMap::<Reg, usize>::default();
    for (position, inst) in code.iter_mut().enumerate() {
        // Control may arrive here without having passed the load.
        if matches!(inst, Inst::Label(_)) {
            latest_run.clear();
        }
        for constant in inst.sources().into_iter().filter(|it| constants.contains_key(it)) {
            let readers = latest_run.get(&constant).map(|&run| &mut runs[run].1);
            match readers {
                Some(readers) if readers.last() == Some(&position) => {}
                Some(readers) if readers.last().is_some_and(|last| position - last <= MAX_GAP) => {
                    readers.push(position);
                }
                _ => {
                    latest_run.insert(constant, runs.len());
                    runs.push((constant, vec![position]));
                }
            }
        }
    }
    runs.retain(|(_, readers)| readers.len() >= MIN_READERS);
    runs
}
