//! `select-vector-loops`: marks the loop of each nest that is best run in lanes.
//!
//! That is the innermost loop that can be, unless a loop around it walks memory at least as well,
//! as it does for a sum of rows:
//!
//! ```mlir
//! loop.for %column = 0 to 32 {                  loop.for %column = 0 to 32 {vectorize = true} {
//!   %sum = loop.for %row = 0 to 50 .. {           %sum = loop.for %row = 0 to 50 .. {
//!     .. loads %x[32 * %row + %column] ..   =>      .. loads %x[32 * %row + %column] ..
//!   }                                             }
//!   loop.store %sum, %y, %column                  loop.store %sum, %y, %column
//! }                                             }
//! ```

use tenon_ir::{Diagnostic, Func, Level, OpId, Region};

use super::marks::{combiners, is_vector_loop, marked_loop};
use super::uniformity::LaneAnalysis;
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("select-vector-loops", "Marks the loops that are best run in lanes", run)
        .at(Level::Loop..=Level::Loop)
        .with_target()
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let f32_lanes = context.target().loop_vector_bytes / size_of::<f32>();
    let mut selector = Selector { func, min_trip_count: f32_lanes as i64, candidates: Vec::new() };
    selector.visit(func.body());

    let mut selected = selector.candidates;
    selected.retain(|candidate| candidate.is_selected);
    for Candidate { id, .. } in &selected {
        func.set_op(*id, marked_loop(combiners(func, *id).clone()));
    }
    context.count("loops-selected", selected.len());
    Ok(())
}

/// A loop that can run in lanes, and is long enough for that.
struct Candidate {
    id: OpId,
    scattered_accesses: usize,
    is_selected: bool,
}

struct Selector<'f> {
    func: &'f Func,
    /// A loop that is known to be shorter than this fills no vector.
    min_trip_count: i64,
    /// Each follows those inside it.
    candidates: Vec<Candidate>,
}

impl Selector<'_> {
    fn visit(&mut self, region: Region) {
        let func = self.func;
        for id in func.ops(region).filter(|&id| !is_vector_loop(func, id)) {
            let first_inner = self.candidates.len();
            for &nested in func.regions(id) {
                self.visit(nested);
            }
            if let Some(lanes) = LaneAnalysis::of(func, id)
                && self.is_long_enough(id, &lanes)
            {
                self.compete(id, &lanes, first_inner);
            }
        }
    }

    fn is_long_enough(&self, id: OpId, lanes: &LaneAnalysis) -> bool {
        let func = self.func;
        let Some(trip_count) = func.trip_count(id) else {
            return true;
        };
        // Even two iterations are worth one call of a routine in place of two.
        let saves_calls =
            trip_count > 1 && func.ops(lanes.body).any(|op| lanes.routine(func, op).is_some());
        trip_count >= self.min_trip_count || saves_calls
    }

    /// Adds a candidate. It takes the place of those inside it, from `first_inner` on, if it makes
    /// the accesses of none of them more scattered.
    fn compete(&mut self, id: OpId, lanes: &LaneAnalysis, first_inner: usize) {
        let func = self.func;
        let rivals = &mut self.candidates[first_inner..];
        let is_selected = rivals
            .iter()
            .all(|rival| scattered_accesses(func, lanes, rival.id) <= rival.scattered_accesses);
        if is_selected {
            for rival in rivals {
                rival.is_selected = false;
            }
        }
        let scattered_accesses = scattered_accesses(func, lanes, id);
        self.candidates.push(Candidate { id, scattered_accesses, is_selected });
    }
}

/// How many loads and stores in the loop `within` would go one lane at a time, were the loop of
/// `lanes` the vector loop.
fn scattered_accesses(func: &Func, lanes: &LaneAnalysis, within: OpId) -> usize {
    let body = func.regions(within)[0];
    let mut scattered = 0;
    for access in &lanes.accesses {
        let is_contiguous = matches!(access.constant_stride(), Some(0 | 1))
            || access.unit_stride_flag(func).is_some();
        if !is_contiguous && func.ancestor_in(body, access.id).is_some() {
            scattered += 1;
        }
    }
    scattered
}
