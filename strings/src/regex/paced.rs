//! Pike's simulation of an automaton, which reports each of its steps to the run.
//!
//! It goes through the text once, with a *thread* for each state that the automaton can be in. The
//! threads are in order of preference, so the match is the one that backtracking would find first.

use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::{NonMaxUsize, StateID};
use tenon_runtime::host::Tally;

use super::{MAX_GROUPS, Slot};
use crate::Result;

/// Entering one state takes about as long as looking at this many bytes.
const WORK_PER_STATE: usize = 8;

/// Which match a search is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Of those that start first, the one that the pattern prefers.
    First,
    /// The longest that starts where the search does.
    LongestHere,
}

pub struct Simulation<'r> {
    automaton: &'r NFA,
    /// The threads at the position that is being read, and at the one after it.
    current: Threads,
    next: Threads,
    /// For each state, the number of the last set of threads that has entered it.
    entered_by: Vec<u64>,
    set_number: u64,
    pending: Vec<Step>,
}

#[derive(Default)]
struct Threads {
    states: Vec<StateID>,
    /// Those of each thread, end to end.
    slots: Vec<Slot>,
}

/// What is left to do on the way through the states that read no byte.
enum Step {
    Enter(StateID),
    /// Undoes what a path that has been followed to its end wrote into a slot.
    Restore(usize, Slot),
}

impl<'r> Simulation<'r> {
    pub fn new(tally: &mut Tally, automaton: &'r NFA) -> Result<Self> {
        let count = automaton.states().len();
        let mut entered_by = tally.vector(count)?;
        entered_by.resize(count, 0);
        Ok(Self {
            automaton,
            current: Threads::default(),
            next: Threads::default(),
            entered_by,
            set_number: 0,
            pending: Vec::new(),
        })
    }

    /// Whether there is a match from `start` on, whose groups it then leaves in `found`.
    pub fn search(
        &mut self,
        tally: &mut Tally,
        goal: Goal,
        text: &[u8],
        start: usize,
        found: &mut [Slot],
    ) -> Result<bool> {
        let automaton = self.automaton;
        let width = found.len();
        let slots = &mut [None; 2 * MAX_GROUPS][..width];
        let is_anchored = goal == Goal::LongestHere || automaton.is_always_start_anchored();
        let mut is_found = false;
        self.begin_set();
        for position in start..=text.len() {
            // A match that starts here is preferred least.
            if !is_found && (position == start || !is_anchored) {
                slots.fill(None);
                self.add_threads(tally, automaton.start_anchored(), slots, text, position)?;
            } else if self.next.states.is_empty() {
                break;
            }
            std::mem::swap(&mut self.current, &mut self.next);
            self.begin_set();

            for thread in 0..self.current.states.len() {
                let thread_slots = &self.current.slots[thread * width..][..width];
                let following = match automaton.state(self.current.states[thread]) {
                    State::Match { .. } => {
                        found.copy_from_slice(thread_slots);
                        is_found = true;
                        // The threads after this one could only give a match that is preferred
                        // less.
                        if goal == Goal::First {
                            break;
                        }
                        None
                    }
                    State::ByteRange { trans } => {
                        trans.matches(text, position).then_some(trans.next)
                    }
                    State::Sparse(transitions) => transitions.matches(text, position),
                    State::Dense(transitions) => transitions.matches(text, position),
                    _ => unreachable!("a thread rests only where it reads a byte, or matches"),
                };
                if let Some(following) = following {
                    slots.copy_from_slice(thread_slots);
                    self.add_threads(tally, following, slots, text, position + 1)?;
                }
            }
        }
        Ok(is_found)
    }

    /// Empties the next set of threads.
    fn begin_set(&mut self) {
        self.next.states.clear();
        self.next.slots.clear();
        self.set_number += 1;
    }

    /// Adds to the next set a thread for each state that `first` leads to without reading a byte.
    fn add_threads(
        &mut self,
        tally: &mut Tally,
        first: StateID,
        slots: &mut [Slot],
        text: &[u8],
        position: usize,
    ) -> Result<()> {
        // It holds no more than the automaton has edges.
        self.pending.push(Step::Enter(first));
        while let Some(step) = self.pending.pop() {
            tally.spend(WORK_PER_STATE)?;
            let state = match step {
                Step::Enter(state) => state,
                Step::Restore(slot, value) => {
                    slots[slot] = value;
                    continue;
                }
            };
            let entered_by = &mut self.entered_by[state.as_usize()];
            if std::mem::replace(entered_by, self.set_number) == self.set_number {
                continue;
            }
            match *self.automaton.state(state) {
                State::Fail => {}
                State::Look { look, next } => {
                    if self.automaton.look_matcher().matches(look, text, position) {
                        self.pending.push(Step::Enter(next));
                    }
                }
                State::Union { ref alternates } => {
                    self.pending.extend(alternates.iter().rev().copied().map(Step::Enter));
                }
                State::BinaryUnion { alt1, alt2 } => {
                    self.pending.extend([Step::Enter(alt2), Step::Enter(alt1)]);
                }
                State::Capture { next, slot, .. } => {
                    if let Some(value) = slots.get_mut(slot.as_usize()) {
                        self.pending.push(Step::Restore(slot.as_usize(), *value));
                        *value = NonMaxUsize::new(position);
                    }
                    self.pending.push(Step::Enter(next));
                }
                State::ByteRange { .. }
                | State::Sparse(_)
                | State::Dense(_)
                | State::Match { .. } => {
                    tally.reserve(&mut self.next.states, 1)?;
                    tally.reserve(&mut self.next.slots, slots.len())?;
                    self.next.states.push(state);
                    self.next.slots.extend_from_slice(slots);
                }
            }
        }
        Ok(())
    }
}
