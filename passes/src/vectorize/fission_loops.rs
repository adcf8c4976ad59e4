//! `fission-loops`: splits each marked loop at its calls of maths routines, so that a routine gets
//! a whole block of elements at once. The runtime's routines have the machine's widest vectors.
//!
//! ```mlir
//!                                               %t = loop.slot : memref<256xf32>
//! loop.for %i = 0 to 1024                       loop.for %block = 0 to 4 {
//!     {vectorize = true} {                        loop.for %i = %begin to %end {vectorize..} {
//!   %a = loop.load %x, %i                           %a = loop.load %x, %i
//!   %b = core.neg %a                      =>        %b = core.neg %a
//!   %c = core.exp %b                                .. stores %b in %t[%i - %begin] ..
//!   loop.store %c, %y, %i                         }
//! }                                               %to = loop.advance %y, %begin
//!                                                 loop.apply %to, %t, 256 {function = "exp"}
//!                                               }
//! ```
//!
//! The loop is strip-mined, and each block goes through the *phases* of its [`plan`]: a marked loop
//! that has no call, and then the calls that it has prepared. A value passes from one phase to the
//! next through a slot that stays in the first-level cache.
//!
//! A loop that calls no routine is left alone. So is one that `form-wide-regions` will take, since
//! that writes its functions out as arithmetic, which stays in registers.

mod calls;
mod plan;

use rustc_hash::FxHashMap;
use tenon_ir::build::{self, Builder, Hoisting, Val};
use tenon_ir::{Diagnostic, ElementType, Func, Level, Op, OpId, TensorType, Type, Value, ValueMap};

use self::calls::{Call, Routine};
use self::plan::{Phase, Plan};
use super::marks::{marked_loop, marked_loops};
use super::uniformity::routine_of;
use crate::in_place::{build_before, with_builder};
use crate::loop_builder::{advance, for_loop, strip_mine};
use crate::{Context, Pass, wide};

/// The size of a block, in vectors of the routines, where the loop's length is not known. That is
/// enough to repay a call.
const BLOCK_VECTORS: u64 = 16;
/// Where the length is known, a block may be this long if that saves a nearly empty one.
const MAX_BLOCK_VECTORS: u64 = 20;

pub(super) fn pass() -> Pass {
    Pass::on_functions(
        "fission-loops",
        "Splits marked loops into blocks around maths routines",
        run,
    )
    .at(Level::Loop..=Level::Loop)
    .with_target()
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut loops = marked_loops(func);
    loops.retain(|&id| func.ops(func.regions(id)[0]).any(|op| routine_of(func, op).is_some()));
    if let Some(isa) = wide::isa_of(&context.target()) {
        loops.retain(|&id| !wide::takes_once_widened(func, id, isa));
    }
    if loops.is_empty() {
        return Ok(());
    }
    let routine_lanes = context.target().routine_lanes as u64;
    with_builder(func, |b| {
        for id in loops {
            let Some(plan) = Plan::of(&b.func(), id) else {
                continue;
            };
            let block_size = block_size(b.func().trip_count(id), routine_lanes);
            let results = build_before(b, id, || emit_blocks(b, id, &plan, block_size))?;
            b.func_mut().replace_op(id, &Val::values(&results));

            context.count("loops-split", 1);
            for call in plan.calls() {
                let is_sum_exp = matches!(call.routine, Routine::SumExp { .. });
                context.count(if is_sum_exp { "sum-exp-calls" } else { "routine-calls" }, 1);
            }
        }
        Ok(())
    })
}

/// How many iterations make a block.
fn block_size(trip_count: Option<i64>, routine_lanes: u64) -> i64 {
    let Some(length @ 1..) = trip_count.map(i64::unsigned_abs) else {
        return (BLOCK_VECTORS * routine_lanes) as i64;
    };
    // Blocks of equal size, so that the last one is not a short remainder.
    let blocks = length.div_ceil(MAX_BLOCK_VECTORS * routine_lanes);
    let size = length.div_ceil(blocks);
    // Whole vectors, so that the routine has a tail only in the last block.
    size.next_multiple_of(routine_lanes) as i64
}

/// Emits the loop over the blocks, and gives its results.
fn emit_blocks<'b>(
    b: &'b Builder,
    id: OpId,
    plan: &Plan,
    block_size: i64,
) -> build::Result<Vec<Val<'b>>> {
    let mut slots = FxHashMap::default();
    for value in plan.values_in_slots() {
        let ty = Type::Buffer(TensorType::fixed(b.val(value).element()?, &[block_size]));
        slots.insert(value, b.emit_value(Op::Slot { offset: None }, &[], ty));
    }
    let bounds = b.func().loop_bounds(id).map(|bound| b.val(bound));
    strip_mine(&plan.combiners, bounds, block_size, |[begin, end]| {
        Block { b, plan, slots: &slots, begin, end }.emit()
    })
}

/// Emits the phases for the indices from `begin` to `end`.
struct Block<'a, 'b> {
    b: &'b Builder,
    plan: &'a Plan,
    slots: &'a FxHashMap<Value, Val<'b>>,
    begin: Val<'b>,
    end: Val<'b>,
}

impl<'b> Block<'_, 'b> {
    /// Gives the block's share of each result of the loop.
    fn emit(&self) -> build::Result<Vec<Val<'b>>> {
        let mut results = vec![None; self.plan.combiners.len()];
        for phase in &self.plan.phases {
            if phase.needs_a_loop() {
                for (&position, result) in phase.results.iter().zip(self.emit_loop(phase)?) {
                    results[position] = Some(result);
                }
            }
            for call in &phase.calls {
                if let Some((position, sum)) = self.emit_call(call) {
                    results[position] = Some(sum);
                }
            }
        }
        Ok(results.into_iter().map(|it| it.expect("a phase or a call gives each result")).collect())
    }

    fn emit_loop(&self, phase: &Phase) -> build::Result<Vec<Val<'b>>> {
        let b = self.b;
        let plan = self.plan;
        let reloaded: Vec<_> = phase.reloads.iter().map(|&it| self.indexed_memory(it)).collect();
        let spilled: Vec<_> = phase.spills.iter().map(|&it| self.indexed_memory(it)).collect();
        let op = marked_loop(phase.results.iter().map(|&it| plan.combiners[it]).collect());

        for_loop(b, op, &[self.begin, self.end], Hoisting::Off, |index| {
            let mut copies = ValueMap::from_iter([(plan.induction_variable, index.value())]);
            for (&value, memory) in phase.reloads.iter().zip(reloaded) {
                let ty = Type::scalar(memory.element()?);
                copies.insert(value, b.emit_value(Op::Load, &[memory, index], ty).value());
            }
            let point = b.point();
            for &op in &phase.ops {
                b.func_mut().clone_op(point, op, &mut copies);
            }
            let copy_of = |value: Value| b.val(copies.get(&value).copied().unwrap_or(value));
            for (&value, memory) in phase.spills.iter().zip(spilled) {
                b.emit(Op::Store, &[copy_of(value), memory, index], vec![], &[]);
            }
            Ok(phase.results.iter().map(|&position| copy_of(plan.terms[position])).collect())
        })
    }

    /// Emits a call. If it gives a result of the loop, returns that with its position.
    fn emit_call(&self, call: &Call) -> Option<(usize, Val<'b>)> {
        let b = self.b;
        let mut operands = vec![self.block_memory(call.result)];
        operands.extend(call.arguments.iter().map(|&argument| self.block_memory(argument)));
        operands.push(self.end - self.begin);
        match call.routine {
            Routine::Apply(function) => {
                b.emit(Op::Apply { function }, &operands, vec![], &[]);
                None
            }
            Routine::SumExp { shift, sum_position } => {
                operands.push(shift.map_or_else(|| b.scalar(ElementType::F32, 0), |it| b.val(it)));
                let sum = b.emit_value(Op::SumExp, &operands, Type::scalar(ElementType::F32));
                sum_position.map(|position| (position, sum))
            }
        }
    }

    /// Memory in which a value's element for the index `i` is at position `i`.
    fn indexed_memory(&self, value: Value) -> Val<'b> {
        match self.plan.in_place.get(&value) {
            Some(&buffer) => self.b.val(buffer),
            None => advance(self.slots[&value], -self.begin),
        }
    }

    /// Memory that starts with a value's first element of this block.
    fn block_memory(&self, value: Value) -> Val<'b> {
        match self.plan.in_place.get(&value) {
            Some(&buffer) => advance(self.b.val(buffer), self.begin),
            None => self.slots[&value],
        }
    }
}
