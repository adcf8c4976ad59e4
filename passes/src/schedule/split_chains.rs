//! Cuts a long chain of dependent ops in two, and takes a whole tile through each half.
//!
//! ```text
//!                                                   loop.for %row = 0 to 4 {
//! loop.for %row = 0 to 4 {                            loop.for %i = 0 to 128 {vector = true} {
//!   loop.for %i = 0 to 128 {vector = true} {            %r = .. reduces the argument ..
//!     %r = .. reduces the argument ..          =>       loop.store %r, %slot, (128 * %row + %i), 1
//!     %y = .. a polynomial in %r ..                 } }
//! } }                                               loop.for %row = 0 to 4 {
//!                                                     loop.for %i = 0 to 128 {vector = true} {
//!                                                       %r = loop.load %slot, (128 * %row + %i), 1
//!                                                       %y = .. a polynomial in %r ..
//!                                                   } }
//! ```
//!
//! With 16 registers, a step of `exp` or `log` has too few lanes to hide its latency, and is too long
//! for the processor to overlap with the next. Two short steps take a tenth to a third less time,
//! although they pass through memory.
//!
//! A tile is some short rows, or a block of a long one. To cut one short row at a time would gain
//! little, since the second half would wait for the first.

mod cut;

use tenon_ir::build::{Hoisting, Val};
use tenon_ir::ops::loops::WideIsa;
use tenon_ir::{
    Diagnostic, ElementType, Elementwise, Func, Level, Op, OpId, Point, Region, TensorType, Type,
    Value, ValueMap,
};

use super::loops::Loop;
use crate::in_place::{build_before, pooled, with_builder};
use crate::loop_builder::{for_loop, serial_loop};
use crate::{Context, Pass, remove_dead_code};

/// The slots for a larger tile would crowd the first-level cache.
const MAX_TILE_ELEMENTS: i64 = 1024;
/// A row of more elements is cut into blocks of this many.
const BLOCK_ELEMENTS: i64 = MAX_TILE_ELEMENTS / 2;
/// A smaller tile leaves the second half waiting.
const MIN_TILE_ELEMENTS: i64 = 256;
/// The chains of shorter rows are overlapped by `jam-rows`.
const MIN_ROW: i64 = 32;

pub(super) fn pass() -> Pass {
    let summary = "Takes a tile of elements through each half of a long chain in turn";
    Pass::on_functions("split-chains", summary, run).at(Level::Loop..=Level::Loop)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let loops = Loop::all(func);
    let splits: Vec<_> = loops.into_iter().filter_map(|row| Split::of(func, row)).collect();
    context.count("chains-split", splits.len());
    for split in &splits {
        split.apply(func)?;
    }
    // Each copy of a loop still computes the half of the other.
    if !splits.is_empty() {
        remove_dead_code(func);
    }
    Ok(())
}

struct Split {
    /// The vector loop.
    row: Loop,
    tile: Tile,
    /// The vectors that the first half passes on to the second.
    passed: Vec<Value>,
}

/// Some steps of a vector loop, or of the loop around it.
struct Tile {
    of: Loop,
    steps: i64,
    elements_per_step: i64,
}

impl Split {
    fn of(func: &Func, row: Loop) -> Option<Self> {
        let is_plain =
            row.is_vector && row.is_innermost(func) && row.wide_condition(func).is_none();
        if !is_plain || row.wide_isa(func) != Some(WideIsa::Avx2) {
            return None;
        }
        let tile = Tile::of_long_row(func, row).or_else(|| Tile::of_short_rows(func, row))?;
        let passed = cut::narrowest_cut(func, row)?;
        // The region must stay within its limit, even if all its loops are split.
        let region = func.ancestors(row.id).find(|&id| matches!(func.op(id), Op::Wide { .. }))?;
        let has_room = func.walk(func.regions(region)[0]).len() < WideIsa::MAX_OPS / 4;
        (has_room && may_load_before_all_stores(func, tile.of)).then_some(Self {
            row,
            tile,
            passed,
        })
    }

    fn apply(&self, func: &mut Func) -> Result<(), Diagnostic> {
        let tile = &self.tile;
        if func.max_trip_count(tile.of.id).is_none_or(|steps| steps > tile.steps) {
            tile.strip_mine(func)?;
        }
        let mut copies = ValueMap::default();
        let first_half = func.clone_op(Point::Before(tile.of.id), tile.of.id, &mut copies);

        let [first_step, _] = func.loop_bounds(tile.of.id);
        let variables = [tile.of, self.row].map(|each| func.args(each.body)[0]);
        let first_body = func.defining_region(copies[&variables[1]]);
        keep_only_arithmetic(func, first_half, first_body);
        let first_end = func.last_op(first_body).expect("a region ends in a terminator");
        with_builder(func, |b| {
            let position = |[step, column]: [Value; 2]| {
                let start = (b.val(step) - pooled(b, first_step)) * tile.elements_per_step;
                if step == column { start } else { start + b.val(column) }
            };
            for &vector in &self.passed {
                let ty = b.val(vector).ty();
                let element = ty.element().expect("a vector has elements");
                let slot = build_before(b, first_half, || {
                    let ty = TensorType::fixed(element, &[tile.steps * tile.elements_per_step]);
                    Ok(b.emit_value(Op::Slot { offset: None }, &[], Type::Buffer(ty)))
                })?;
                build_before(b, first_end, || {
                    let place = position(variables.map(|variable| copies[&variable]));
                    let operands = [b.val(copies[&vector]), slot, place, b.index(1)];
                    b.emit(Op::Store, &operands, vec![], &[]);
                    Ok(())
                })?;
                let producer = b.func().def(vector).expect("an op of the loop makes it");
                let loaded = build_before(b, producer, || {
                    Ok(b.emit_value(Op::Load, &[slot, position(variables), b.index(1)], ty))
                })?;
                b.func_mut().replace_all_uses(vector, loaded.value());
            }
            Ok(())
        })
    }
}

impl Tile {
    fn of_long_row(func: &Func, row: Loop) -> Option<Self> {
        // Threads get long ranges, but a row of unknown length may be short.
        let [begin, _] = func.loop_bounds(row.id);
        let holder = func.parent_op(func.defining_region(begin));
        let is_range =
            func.def(begin).is_none() && holder.is_some_and(|id| *func.op(id) == Op::Parallel);
        let is_long = func.max_trip_count(row.id).map_or(is_range, |it| it > BLOCK_ELEMENTS);
        // A reduction would combine its lanes after each block, which costs what the cut gains.
        let reduces = !func.results(row.id).is_empty();
        (is_long && !reduces).then_some(Self {
            of: row,
            steps: BLOCK_ELEMENTS,
            elements_per_step: 1,
        })
    }

    fn of_short_rows(func: &Func, row: Loop) -> Option<Self> {
        let rows = Loop::of(func, func.ancestors(row.id).next()?)?;
        let length = row.trip_count(func).filter(|&length| length >= MIN_ROW)?;
        let is_alone = func.ops(rows.body).all(|id| id == row.id || func.regions(id).is_empty());
        let starts_at_zero = func.constant_int(func.loop_bounds(row.id)[0]) == Some(0);
        let most_rows = MAX_TILE_ELEMENTS / length;
        let steps = match func.max_trip_count(rows.id) {
            Some(height) if height <= most_rows => height,
            _ => 1 << most_rows.checked_ilog2()?,
        };
        let is_tile = is_alone && starts_at_zero && func.results(rows.id).is_empty();
        (is_tile && steps * length >= MIN_TILE_ELEMENTS).then_some(Self {
            of: rows,
            steps,
            elements_per_step: length,
        })
    }

    /// Puts its loop inside a new one over the tiles, which takes over its polls.
    fn strip_mine(&self, func: &mut Func) -> Result<(), Diagnostic> {
        let id = self.of.id;
        let no_poll = self.of.schedule(func).no_poll;
        let next = func.next_op(id).expect("a region ends in a terminator");
        let bounds = func.loop_bounds(id);
        with_builder(func, |b| {
            build_before(b, next, || {
                let [begin, end] = bounds.map(|bound| pooled(b, bound));
                // A wide region cannot divide, so the steps are a power of two.
                let rounded_up =
                    ((end - begin).max(0) + (self.steps - 1)).bitcast(ElementType::U64);
                let shift = b.scalar(ElementType::U64, i64::from(self.steps.ilog2()));
                let count = rounded_up.map2(Elementwise::Shr, shift).bitcast(ElementType::I64);
                let tiles = [b.index(0), count];
                for_loop(b, serial_loop(&[]), &tiles, Hoisting::Off, |tile| {
                    let first = begin + tile * self.steps;
                    let tile_bounds = Val::values(&[first, (first + self.steps).min(end)]);
                    let point = b.point();
                    b.func_mut().move_op(id, point);
                    b.func_mut().set_operands(id, &tile_bounds);
                    Ok(vec![])
                })?;
                Ok(())
            })
        })?;
        let tiles = func.ancestors(id).next().and_then(|around| Loop::of(func, around));
        tiles.expect("it was just made").edit_schedule(func, |own| own.no_poll = no_poll);
        self.of.edit_schedule(func, |own| own.no_poll = true);
        Ok(())
    }
}

/// Takes the stores and the reductions out of the copy of a tile's loop. `row` is the body of the
/// vector loop in that.
fn keep_only_arithmetic(func: &mut Func, copy: OpId, row: Region) {
    let row_loop = func.parent_op(row).expect("it is the body of a loop");
    if row_loop != copy {
        // What follows the row uses its results.
        let later = std::iter::successors(func.next_op(row_loop), |&id| func.next_op(id));
        let later: Vec<_> = later.filter(|&id| !func.op(id).is_terminator()).collect();
        for id in later.into_iter().rev() {
            func.erase(id);
        }
    }
    for id in func.walk(func.regions(copy)[0]) {
        if *func.op(id) == Op::Store {
            func.erase(id);
        }
    }

    let mut op = func.op(row_loop).clone();
    if let Op::For { combine, .. } = &mut op {
        *combine = [].into();
    }
    func.set_op(row_loop, op);
    func.retain_results(row_loop, |_| false);
    let terminator = func.last_op(row).expect("a region ends in a terminator");
    func.set_operands(terminator, &[]);
}

/// Whether the loads of later steps may move before the stores of earlier ones, and no op may fail.
fn may_load_before_all_stores(func: &Func, tile: Loop) -> bool {
    let pins_order = |id| matches!(func.op(id), Op::Check { .. } | Op::Slot { .. });
    !func.walk(tile.body).into_iter().any(pins_order) && !tile.reads_what_it_writes(func)
}
