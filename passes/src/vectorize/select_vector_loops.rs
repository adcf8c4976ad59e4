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

use tenon_ir::ops::loops::WideIsa;
use tenon_ir::{Diagnostic, Func, Level, OpId, Region};

use super::marks::{combiners, is_vector_loop, marked_loop};
use super::uniformity::LaneAnalysis;
use crate::{Context, Pass, wide};

/// Lanes that are at most this many elements apart share their cache lines and their loads.
const MAX_SHORT_STRIDE: u64 = 4;

/// In a wide region, to load this many elements of a row one by one costs no more than to combine
/// the lanes of a register.
const MAX_SHORT_REDUCTION_LOADS: i64 = 12;
/// Fewer rows than this do not fill a wide register.
const MIN_ROWS_IN_LANES: i64 = 16;

pub(super) fn pass() -> Pass {
    Pass::on_functions("select-vector-loops", "Marks the loops that are best run in lanes", run)
        .at(Level::Loop..=Level::Loop)
        .with_target()
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let f32_lanes = context.target().loop_vector_bytes / size_of::<f32>();
    let wide_isa = wide::isa_of(&context.target());
    let mut selector =
        Selector { func, min_trip_count: f32_lanes as i64, wide_isa, candidates: Vec::new() };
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
    scattering: usize,
    /// Whether it reduces so few elements that the rows around it had better be the lanes.
    is_short_reduction: bool,
    is_selected: bool,
}

struct Selector<'f> {
    func: &'f Func,
    /// A loop that is known to be shorter than this fills no vector.
    min_trip_count: i64,
    wide_isa: Option<WideIsa>,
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
                && !self.has_nested_call(id, &lanes)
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

    /// Whether an inner loop would call a routine for each lane. Fission cannot take a call out of
    /// there, so that loop had better be the vector loop.
    fn has_nested_call(&self, id: OpId, lanes: &LaneAnalysis) -> bool {
        let func = self.func;
        let mut nested =
            func.walk(lanes.body).into_iter().filter(|&op| func.parent_region(op) != lanes.body);
        nested.any(|op| lanes.routine(func, op).is_some())
            && !self.wide_isa.is_some_and(|isa| wide::takes_once_widened(func, id, isa))
    }

    /// Adds a candidate. It takes the place of those inside it, from `first_inner` on, if it makes
    /// the accesses of none of them more scattered, short reductions aside.
    fn compete(&mut self, id: OpId, lanes: &LaneAnalysis, first_inner: usize) {
        let func = self.func;
        let rivals = &mut self.candidates[first_inner..];
        let trip_count = func.trip_count(id);
        let has_many_rows = trip_count.is_none_or(|trips| trips >= MIN_ROWS_IN_LANES);
        let is_selected = rivals.iter().all(|rival| {
            (rival.is_short_reduction && has_many_rows)
                || scattering(func, lanes, rival.id) <= rival.scattering
        });
        if is_selected {
            for rival in rivals {
                rival.is_selected = false;
            }
        }
        let scattering = scattering(func, lanes, id);
        let loads = trip_count.map(|trips| trips.saturating_mul(lanes.accesses.len() as i64));
        let is_short_reduction = self.wide_isa.is_some()
            && !func.results(id).is_empty()
            && loads.is_some_and(|loads| loads <= MAX_SHORT_REDUCTION_LOADS);
        self.candidates.push(Candidate { id, scattering, is_short_reduction, is_selected });
    }
}

/// How badly the loads and stores in the loop `within` would be scattered, were the loop of `lanes`
/// the vector loop. A short stride counts once, and any other but 0 and 1 twice.
fn scattering(func: &Func, lanes: &LaneAnalysis, within: OpId) -> usize {
    let body = func.regions(within)[0];
    let mut scattered = 0;
    for access in &lanes.accesses {
        let is_contiguous = matches!(access.constant_stride(), Some(0 | 1))
            || access.unit_stride_flag(func).is_some();
        if !is_contiguous && func.ancestor_in(body, access.id).is_some() {
            let is_short =
                access.constant_stride().is_some_and(|it| it.unsigned_abs() <= MAX_SHORT_STRIDE);
            scattered += if is_short { 1 } else { 2 };
        }
    }
    scattered
}
