//! Register allocation by linear scan.
//!
//! A virtual register has one live interval, and keeps one machine register all through it. Where
//! there are too few, the interval with the fewest uses for its length is spilled as a whole. Its
//! readers then take it from memory, or through a temporary that lives for one instruction, and the
//! scan starts again. A constant or an argument is in memory already, and so needs no slot. Where
//! neighbours read one constant, its range is [split](super::split) first.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tenon_ir::ops::loops::WideIsa;

use super::builder::Function;
use super::instruction::{Address, Base, Class, Inst, Reg, Role};
use super::split::split_constants;
use crate::clif::WORD_BYTES;

/// All but `rsp`, `rbp` and `rdi`, which hold the frame and the environment. Those that need not be
/// saved come first.
const GENERAL_REGISTERS: &[u32] = &[0, 1, 2, 6, 8, 9, 10, 11, 3, 12, 13, 14, 15];
/// As a mask, `k0` stands for none.
const MASK_REGISTERS: &[u32] = &[1, 2, 3, 4, 5, 6, 7];

/// How many times more often the body of a loop is taken to run than the code around it.
const LOOP_WEIGHT: f32 = 8.0;
/// Deeper loops count no more, which keeps weights finite.
const MAX_WEIGHED_DEPTH: i32 = 12;
/// What spilling a register that has a home costs, next to one that must be stored.
const HOME_DISCOUNT: f32 = 0.25;

/// The instruction at position `p` reads at the point `2p`, and writes at `2p + 1`. So its result
/// may take the register of a source that it is the last to read.
#[derive(Clone)]
struct Interval {
    register: Reg,
    start: usize,
    end: usize,
    /// How often it is read or written in a run, by estimate.
    uses: f32,
    /// Where its value always is in memory.
    home: Option<Address>,
}

/// Replaces each virtual register by one of the machine, and gives the size of the frame.
pub(super) fn allocate(function: &mut Function) -> usize {
    let mut allocator = Allocator {
        original_count: function.register_count,
        temporaries: FxHashSet::default(),
        frame_bytes: function.scratch_bytes,
        function,
    };
    loop {
        let intervals = allocator.intervals();
        match allocator.scan(&intervals) {
            Ok(assigned) => {
                allocator.rename(&intervals, &assigned);
                return allocator.frame_bytes;
            }
            Err(spilled) => allocator.spill(spilled),
        }
    }
}

struct Allocator<'a> {
    function: &'a mut Function,
    /// The registers from this one on were made by splitting or spilling, and are not split again.
    original_count: usize,
    /// Those that were made by spilling, which are never spilled themselves.
    temporaries: FxHashSet<Reg>,
    frame_bytes: usize,
}

impl Allocator<'_> {
    /// Those of all registers, in the order of their starts.
    fn intervals(&mut self) -> Vec<Interval> {
        let loops = self.loops();
        let mut depths = vec![0; self.function.code.len()];
        for &[header, latch] in &loops {
            for depth in &mut depths[header..=latch] {
                *depth += 1;
            }
        }

        let mut intervals: Vec<Interval> = Vec::new();
        let mut interval_of = vec![None; self.function.register_count];
        for (position, inst) in self.function.code.iter_mut().enumerate() {
            let frequency = LOOP_WEIGHT.powi(MAX_WEIGHED_DEPTH.min(depths[position]));
            let home = home_of_result(inst);
            inst.visit(|&mut register, role| {
                let point = 2 * position + usize::from(role == Role::Write);
                let number = *interval_of[register.index()].get_or_insert_with(|| {
                    intervals.push(Interval {
                        register,
                        start: point,
                        end: point,
                        uses: 0.0,
                        home,
                    });
                    intervals.len() - 1
                });
                let interval = &mut intervals[number];
                interval.end = interval.end.max(point);
                interval.uses += frequency;
            });
        }

        // What enters a loop from outside is needed again in its next step. Inner loops come first.
        for [header, latch] in loops {
            for interval in intervals.iter_mut().take_while(|it| it.start < 2 * header) {
                if interval.end > 2 * header {
                    interval.end = interval.end.max(2 * latch + 1);
                }
            }
        }
        intervals
    }

    /// The positions of the header and of the backward branch of each loop.
    fn loops(&self) -> Vec<[usize; 2]> {
        let mut label_positions = vec![None; self.function.label_count];
        let mut loops = Vec::new();
        for (position, inst) in self.function.code.iter().enumerate() {
            if let Inst::Label(label) = inst {
                label_positions[label.0] = Some(position);
            } else if let Inst::Branch { label, .. } = inst
                && let Some(header) = label_positions[label.0]
            {
                loops.push([header, position]);
            }
        }
        loops
    }

    /// The machine register of each virtual one, or else the intervals that got none.
    fn scan<'i>(&mut self, intervals: &'i [Interval]) -> Result<Vec<u32>, Vec<&'i Interval>> {
        let vector_registers: Vec<_> = (0..self.function.isa.register_count() as u32).collect();
        let mut assigned = vec![0; self.function.register_count];
        // For each class and machine register, the last interval that has held it.
        let mut holders = [[None::<&Interval>; 32]; 3];
        let mut spilled = Vec::new();

        for interval in intervals {
            let class = interval.register.class;
            let candidates = match class {
                Class::General => GENERAL_REGISTERS,
                Class::Vector => &vector_registers,
                Class::Mask => MASK_REGISTERS,
            };
            let holders = &mut holders[class as usize];
            let is_free = |&number: &u32| {
                holders[number as usize].is_none_or(|holder| holder.end < interval.start)
            };
            // Taking over the register of a source saves a move.
            let mut hints = self.function.code[interval.start / 2].sources();
            hints.retain(|source| source.class == class);
            let hinted = hints.iter().map(|source| assigned[source.index()]);
            let free = hinted.filter(|number| candidates.contains(number)).find(is_free);
            let free = free.or_else(|| candidates.iter().copied().find(is_free));

            let number = match free {
                Some(number) => number,
                None => {
                    let holder = |number: u32| holders[number as usize].expect("none is free");
                    let weight = |&number: &u32| self.spill_weight(holder(number));
                    let cheapest =
                        candidates.iter().copied().min_by(|a, b| weight(a).total_cmp(&weight(b)));
                    let cheapest = cheapest.expect("each class has registers");
                    if weight(&cheapest) >= self.spill_weight(interval) {
                        spilled.push(interval);
                        continue;
                    }
                    spilled.push(holder(cheapest));
                    cheapest
                }
            };
            holders[number as usize] = Some(interval);
            assigned[interval.register.index()] = number;
        }
        if spilled.is_empty() { Ok(assigned) } else { Err(spilled) }
    }

    fn spill_weight(&self, interval: &Interval) -> f32 {
        if self.temporaries.contains(&interval.register) {
            return f32::INFINITY;
        }
        let discount = if interval.home.is_some() { HOME_DISCOUNT } else { 1.0 };
        discount * interval.uses / (interval.end - interval.start + 1) as f32
    }

    /// Rewrites the code so that it no longer mentions the registers of these intervals.
    fn spill(&mut self, spilled: Vec<&Interval>) {
        let mut constants = FxHashMap::default();
        for interval in spilled.iter().filter(|it| it.register.index() < self.original_count) {
            let address = interval.home.filter(|home| home.base == Base::Pool);
            constants.extend(address.map(|address| (interval.register, address)));
        }
        split_constants(self.function, &constants);

        let places = self.spill_places(spilled);
        let isa = self.function.isa;
        for mut inst in std::mem::take(&mut self.function.code) {
            let mut mentioned = SmallVec::<[(Reg, Address); 4]>::new();
            inst.visit(|&mut register, _| {
                if let Some(address) = places[register.index()]
                    && !mentioned.contains(&(register, address))
                {
                    mentioned.push((register, address));
                }
            });
            if home_of_result(&inst).is_some() && !mentioned.is_empty() {
                continue;
            }

            let mut stores = SmallVec::<[Inst; 2]>::new();
            for (register, address) in mentioned {
                let bytes = class_bytes(register.class, isa);
                inst.fold_load(register, address, bytes);
                let temporary = Reg { number: self.function.register_count as u32, ..register };
                self.function.register_count += 1;
                self.temporaries.insert(temporary);
                let mut is_read = false;
                let mut is_written = false;
                inst.visit(|mention, role| {
                    if *mention == register {
                        *mention = temporary;
                        is_read |= role == Role::Read;
                        is_written |= role == Role::Write;
                    }
                });
                if is_read {
                    self.function.code.push(Inst::Load { to: temporary, address, bytes });
                }
                if is_written {
                    stores.push(Inst::Store { from: temporary, address, bytes });
                }
            }
            self.function.code.push(inst);
            self.function.code.extend(stores);
        }
    }

    /// For each register, where it is spilled to. Intervals that do not overlap share a slot.
    fn spill_places(&mut self, mut spilled: Vec<&Interval>) -> Vec<Option<Address>> {
        spilled.sort_by_key(|interval| interval.start);
        let mut places = vec![None; self.function.register_count];
        // Each with the end of the last interval that it has held.
        let mut slots: Vec<(Address, usize)> = Vec::new();
        for interval in spilled {
            let address = if let Some(home) = interval.home {
                home
            } else if let Some(slot) = slots.iter_mut().find(|(_, end)| *end < interval.start) {
                slot.1 = interval.end;
                slot.0
            } else {
                let address = self.new_slot();
                slots.push((address, interval.end));
                address
            };
            places[interval.register.index()] = Some(address);
        }
        places
    }

    fn new_slot(&mut self) -> Address {
        let address = Address::at(Base::Frame, self.frame_bytes);
        self.frame_bytes += self.function.isa.register_bytes();
        address
    }

    /// Puts the machine's registers in the code, and saves those that live across a call.
    fn rename(&mut self, intervals: &[Interval], assigned: &[u32]) {
        let physical = |register: Reg| Reg { number: assigned[register.index()], ..register };
        let mut save_slots = Vec::new();
        for (position, mut inst) in std::mem::take(&mut self.function.code).into_iter().enumerate()
        {
            inst.visit(|register, _| *register = physical(*register));
            let mut restores = Vec::new();
            if matches!(inst, Inst::Call { .. }) {
                let earlier = intervals.iter().take_while(|it| it.start < 2 * position);
                for interval in earlier.filter(|it| it.end > 2 * position) {
                    if save_slots.len() == restores.len() {
                        save_slots.push(self.new_slot());
                    }
                    let address = save_slots[restores.len()];
                    let register = physical(interval.register);
                    let bytes = class_bytes(register.class, self.function.isa);
                    self.function.code.push(Inst::Store { from: register, address, bytes });
                    restores.push(Inst::Load { to: register, address, bytes });
                }
            }
            self.function.code.push(inst);
            self.function.code.extend(restores);
        }
    }
}

/// The memory that an instruction loads a whole register from, if that never changes.
fn home_of_result(inst: &Inst) -> Option<Address> {
    let &Inst::Load { to, address, .. } = inst else {
        return None;
    };
    let is_argument = address.base == Base::Environment && to.class == Class::General;
    (is_argument || address.base == Base::Pool).then_some(address)
}

fn class_bytes(class: Class, isa: WideIsa) -> usize {
    match class {
        Class::General | Class::Mask => WORD_BYTES,
        Class::Vector => isa.register_bytes(),
    }
}
