//! The loops around a kernel's region.

use tenon_ir::build::{Hoisting, Poly, Result, Val};
use tenon_ir::{Elementwise, Op, OpId, Region, Value};

use super::body::Translator;
use super::collapse::merged_runs;
use super::work::work;
use crate::layout_frames::fits_in_frame;
use crate::loop_builder::{closed_region, for_loop, strip_mine};

/// A kernel of less work than this stays in line, on the calling thread.
const MIN_PARALLEL_WORK: i64 = 1 << 15;
/// An outermost loop shorter than this is too coarse to share among threads.
const MIN_PARALLEL_EXTENT: i64 = 16;
/// Floats are summed in blocks of this many, so that rounding errors do not pile up in one total.
const SUM_BLOCK: i64 = 4096;
/// An innermost loop does not look whether its run must stop, so one that may be very long goes in
/// blocks of this many.
const POLL_BLOCK: i64 = 1 << 20;
/// A shorter period than this fills no vector.
const MIN_PERIOD: i64 = 4;

/// One loop, and the indices of the axes that it stands for. All but the last of them are 0.
#[derive(Clone, Copy)]
struct Loop<'b> {
    indices: &'b [Value],
    begin: Val<'b>,
    end: Val<'b>,
    part: Part<'b>,
}

/// Which part of an axis's index a loop counts.
#[derive(Clone, Copy)]
enum Part<'b> {
    Whole,
    Quotient,
    /// By this divisor. The loop is inside that of the quotient.
    Remainder(Val<'b>),
}

/// Which loops of a reduction are strip-mined, and into blocks of what size.
#[derive(Clone, Copy)]
enum Blocks {
    Nowhere,
    Innermost(i64),
    Everywhere(i64),
}

type Body<'a, 'b> = &'a dyn Fn() -> Result<Vec<Val<'b>>>;

impl<'b> Translator<'b> {
    /// Emits the loops of an outermost kernel, and gives its results.
    pub(super) fn kernel(&self, id: OpId) -> Result<Vec<Value>> {
        match self.source.op(id) {
            &Op::Fused { ordered, .. } => self.fused(id, ordered)?,
            Op::LibraryCall { .. } => self.epilogue(id)?,
            _ => return Ok(Val::values(&self.op(id)?)),
        }
        Ok(vec![])
    }

    fn loops_of(&self, id: OpId) -> Vec<Loop<'b>> {
        let all_indices = self.source.args(self.source.regions(id)[0]);
        let all_extents = self.source.operands(id);
        let mut indices = all_indices;
        let mut extents = all_extents;
        let take = |run: usize| {
            let own = indices.split_off(..run).expect("the runs add up to the rank");
            let sizes = extents.split_off(..run).expect("the runs add up to the rank");
            Loop {
                indices: own,
                begin: self.b.index(0),
                end: self.b.product(&self.get(sizes)),
                part: Part::Whole,
            }
        };
        let mut loops: Vec<_> =
            merged_runs(self.source, all_indices, all_extents).into_iter().map(take).collect();
        if let Some(last) = loops.last_mut()
            && let Some([repeats, period]) = self.periods(*last)
        {
            let inner = Loop { end: period, part: Part::Remainder(period), ..*last };
            *last = Loop { end: repeats, part: Part::Quotient, ..*last };
            loops.push(inner);
        }
        loops
    }

    /// How many whole periods a loop has, and their length, if its body divides the index by that,
    /// as a tile does. A loop over one period then reads neighbours.
    fn periods(&self, along: Loop<'b>) -> Option<[Val<'b>; 2]> {
        let (source, &[index]) = (self.source, along.indices) else {
            return None;
        };
        let is_outside = |value| !source.is_defined_within(source.defining_region(index), value);
        let periods = source.uses(index).iter().filter_map(|found| match source.op(found.op) {
            Op::Map(Elementwise::Rem | Elementwise::Div) if found.operand == 0 => {
                Some(source.operands(found.op)[1])
            }
            _ => None,
        });
        periods.filter(|&period| is_outside(period)).map(|period| self.get(&[period])[0]).find_map(
            |period| {
                let repeats = self.b.poly(along.end).over(&self.b.poly(period))?;
                let is_extent = || matches!(period.producer(), Some((Op::Dim { .. }, _)));
                let fits = period.as_int().map_or_else(is_extent, |period| period >= MIN_PERIOD);
                fits.then(|| [self.exact_repeats(along.end, &repeats, period), period])
            },
        )
    }

    /// Computes `repeats`, and fails the run if its product with the period is `length` only by
    /// wrapping.
    fn exact_repeats(&self, length: Val<'b>, repeats: &Poly, period: Val<'b>) -> Val<'b> {
        let repeats = self.b.evaluate_poly(repeats);
        let is_exact = period.equal(0) | (length / period.max(1)).equal(repeats);
        if is_exact.as_int() != Some(1) {
            let operands = [is_exact, repeats, period];
            let check = Op::Check { message: "an extent is too large: {} times {}".into() };
            self.b.hoisted(&operands, false, || self.b.emit(check, &operands, vec![], &[]));
        }
        repeats
    }

    fn fused(&self, id: OpId, ordered: bool) -> Result<()> {
        let b = self.b;
        let region = self.source.regions(id)[0];
        let loops = self.loops_of(id);
        let work = work(b, self.source, id);
        let run = || match &loops[..] {
            [_, ..] if !ordered && work.as_int().is_none_or(|work| work >= MIN_PARALLEL_WORK) => {
                self.parallel(region, &loops, work)
            }
            [outer @ .., last] if ordered && self.needs_polls(*last, region, outer.is_empty()) => {
                self.with_scratch(region, || self.points_in_blocks(outer, *last, region))
            }
            _ => self.with_scratch(region, || self.points(&loops, region)),
        };
        // Loads and checks leave the loops, so they must not run if the loops do not.
        let has_points = loops.iter().fold(b.boolean(true), |all, next| all & next.end.greater(0));
        if has_points.as_int() == Some(1) {
            return run().map(drop);
        }
        let arms = [
            closed_region(b, 0, Hoisting::Off, |_| run())?.0,
            closed_region(b, 0, Hoisting::Off, |_| Ok(vec![]))?.0,
        ];
        b.emit(Op::If, &[has_points], vec![], &arms);
        Ok(())
    }

    fn parallel(&self, region: Region, loops: &[Loop<'b>], work: Val<'b>) -> Result<Vec<Val<'b>>> {
        // The last loop is left whole for the vectoriser, unless that will take a loop inside it.
        let has_inner_loops = self.source.ops(region).any(|id| self.walks_a_row(id));
        let is_coarse = loops[0].end.as_int().is_none_or(|extent| extent < MIN_PARALLEL_EXTENT);
        let shares_two = is_coarse && loops.len() + usize::from(has_inner_loops) > 2;
        let count = if shares_two { loops[0].end * loops[1].end } else { loops[0].end };
        let (body, _) = closed_region(self.b, 2, Hoisting::Off, |range| {
            let shared = Loop { begin: range[0], end: range[1], ..loops[0] };
            self.with_scratch(region, || match shares_two {
                false => self.points(&[&[shared], &loops[1..]].concat(), region),
                true => self.one_loop(Loop { indices: &[], ..shared }, &[], Hoisting::On, &|| {
                    let both = self.indices.borrow()[0];
                    let outer = both / loops[1].end;
                    self.bind_loop(loops[0], outer);
                    self.bind_loop(loops[1], both - outer * loops[1].end);
                    self.points(&loops[2..], region)
                }),
            })
        })?;
        self.b.emit(Op::Parallel, &[count, work], vec![], &[body]);
        Ok(vec![])
    }

    /// Whether an op is a `kernel.fold` that reads neighbouring elements in turn.
    fn walks_a_row(&self, id: OpId) -> bool {
        let source = self.source;
        let (Op::Fold { .. }, &[region]) = (source.op(id), source.regions(id)) else {
            return false;
        };
        let slope = |read: OpId| {
            Poly::of(source, source.operands(read)[1])
                .split(*source.args(region).last()?)?
                .0
                .as_constant()
        };
        source.ops(region).any(|id| *source.op(id) == Op::Read && slope(id) == Some(1))
    }

    fn epilogue(&self, id: OpId) -> Result<()> {
        let region = self.source.regions(id)[0];
        let indices = self.source.args(region);
        let (block, _) = closed_region(self.b, 4, Hoisting::Off, |bounds| {
            let along = |axis: usize| Loop {
                indices: &indices[axis..=axis],
                begin: bounds[2 * axis],
                end: bounds[2 * axis + 1],
                part: Part::Whole,
            };
            self.points(&[along(0), along(1)], region)
        })?;
        self.b.emit(
            self.source.op(id).clone(),
            &self.get(self.source.operands(id)),
            vec![],
            &[block],
        );
        Ok(())
    }

    /// Gives a kernel its scratch memory once, for all of its points on this thread.
    fn with_scratch(
        &self,
        region: Region,
        build: impl FnOnce() -> Result<Vec<Val<'b>>>,
    ) -> Result<Vec<Val<'b>>> {
        let b = self.b;
        let source = self.source;
        let mut allocated = Vec::new();
        for id in source.ops(region).filter(|&id| *source.op(id) == Op::Scratch) {
            let ty = source.ty(source.results(id)[0]).clone();
            let memory = if fits_in_frame(&ty) {
                b.emit_value(Op::Slot { offset: None }, &[], ty)
            } else {
                *allocated.push_mut(b.emit_value(Op::Alloc, &self.get(source.operands(id)), ty))
            };
            self.bind(source.results(id), &[memory]);
        }
        let built = build();
        allocated.into_iter().for_each(|memory| _ = b.emit(Op::Release, &[memory], vec![], &[]));
        built
    }

    /// The loops of the kernel itself, none of which is empty.
    fn points(&self, loops: &[Loop<'b>], region: Region) -> Result<Vec<Val<'b>>> {
        match loops.split_first() {
            Some((&first, rest)) => {
                self.one_loop(first, &[], Hoisting::On, &|| self.points(rest, region))
            }
            None => {
                self.point.set(self.indices.borrow().last().copied());
                self.region(region)
            }
        }
    }

    /// As [`Self::points`], with the last loop in blocks.
    fn points_in_blocks(
        &self,
        outer: &[Loop<'b>],
        last: Loop<'b>,
        region: Region,
    ) -> Result<Vec<Val<'b>>> {
        match outer.split_first() {
            Some((&first, rest)) => self
                .one_loop(first, &[], Hoisting::On, &|| self.points_in_blocks(rest, last, region)),
            None => strip_mine(&[], [last.begin, last.end], POLL_BLOCK, |[begin, end]| {
                self.points(&[Loop { begin, end, ..last }], region)
            }),
        }
    }

    /// Whether an innermost loop may run too long between two looks at the deadline.
    ///
    /// One that steps through memory is no longer than a stored row, and the loop around it polls.
    /// Any other may walk a tensor that is never stored, such as a broadcast to 2^56.
    fn needs_polls(&self, innermost: Loop<'b>, region: Region, stands_alone: bool) -> bool {
        let source = self.source;
        let index = *innermost.indices.last().expect("a kernel's loop stands for an axis");
        let steps_through_memory = |id: OpId| {
            let position = match source.op(id) {
                Op::Read => source.operands(id)[1],
                Op::Write => source.operands(id)[2],
                _ => return false,
            };
            let stride =
                Poly::of(source, position).split(index).and_then(|(slope, _)| slope.as_constant());
            stride.is_some_and(|stride| stride != 0)
        };
        stands_alone || !source.ops(region).any(steps_through_memory)
    }

    pub(super) fn fold(&self, id: OpId, combine: &[Elementwise]) -> Result<Vec<Val<'b>>> {
        let is_float = |&result: &Value| {
            self.source.ty(result).element().is_some_and(|element| element.is_float())
        };
        let sums_floats = combine
            .iter()
            .zip(self.source.results(id))
            .any(|(&how, result)| how == Elementwise::Add && is_float(result));
        let region = self.source.regions(id)[0];
        let mut loops = self.loops_of(id);
        // Where an inner loop is empty there is nothing to combine, however long the outer ones
        // are.
        if let [outermost, inner @ ..] = &mut loops[..] {
            let has_terms =
                inner.iter().fold(self.b.boolean(true), |all, next| all & next.end.greater(0));
            outermost.end = has_terms.select(outermost.end, 0);
        }
        let stands_alone = self.indices.borrow().is_empty();
        let blocks = match loops.last() {
            _ if sums_floats => Blocks::Everywhere(SUM_BLOCK),
            Some(&last) if self.needs_polls(last, region, stands_alone) => {
                Blocks::Innermost(POLL_BLOCK)
            }
            _ => Blocks::Nowhere,
        };
        self.fold_loops(&loops, combine, blocks, region)
    }

    fn fold_loops(
        &self,
        loops: &[Loop<'b>],
        combine: &[Elementwise],
        blocks: Blocks,
        region: Region,
    ) -> Result<Vec<Val<'b>>> {
        let Some((&first, rest)) = loops.split_first() else {
            return self.region(region);
        };
        let hoisting = if first.end.as_int() > Some(0) { Hoisting::On } else { Hoisting::PureOnly };
        let part = |[begin, end]: [Val<'b>; 2]| {
            self.one_loop(Loop { begin, end, ..first }, combine, hoisting, &|| {
                self.fold_loops(rest, combine, blocks, region)
            })
        };
        match blocks {
            Blocks::Everywhere(size) => strip_mine(combine, [first.begin, first.end], size, part),
            Blocks::Innermost(size) if rest.is_empty() => {
                strip_mine(combine, [first.begin, first.end], size, part)
            }
            Blocks::Innermost(_) | Blocks::Nowhere => part([first.begin, first.end]),
        }
    }

    fn one_loop(
        &self,
        along: Loop<'b>,
        combine: &[Elementwise],
        hoisting: Hoisting,
        body: Body<'_, 'b>,
    ) -> Result<Vec<Val<'b>>> {
        let op = Op::For {
            combine: combine.into(),
            vector: false,
            vectorize: false,
            schedule: Default::default(),
        };
        for_loop(self.b, op, &[along.begin, along.end], hoisting, |index| {
            self.bind_loop(along, index);
            self.indices.borrow_mut().push(index);
            let yielded = body();
            self.indices.borrow_mut().pop();
            yielded
        })
    }

    fn bind_loop(&self, along: Loop<'b>, index: Val<'b>) {
        let Some((&last, merged)) = along.indices.split_last() else {
            return;
        };
        self.bind(merged, &vec![self.b.index(0); merged.len()]);
        match along.part {
            Part::Whole => self.bind(&[last], &[index]),
            Part::Quotient => _ = self.quotients.borrow_mut().insert(last, index),
            Part::Remainder(period) => {
                let quotient = self.quotients.borrow()[&last];
                let whole = quotient * period + index;
                self.bind(&[last], &[whole]);
                self.divisions.borrow_mut().insert([whole, period], [quotient, index]);
            }
        }
    }
}
