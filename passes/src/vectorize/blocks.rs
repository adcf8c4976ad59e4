//! Emits a loop by its [`Schedule`]. Each phase is a vector loop over one block, and values pass
//! from phase to phase through memory that stays in the first-level cache.

use rustc_hash::FxHashMap;
use tenon_ir::build::{Builder, Error, Hoisting, Poly, Result, Val};
use tenon_ir::{ElementType, Op, TensorType, Type, Value};

use super::lanes::Lanes;
use super::schedule::{Call, Phase, Schedule};
use super::widen::Widener;
use crate::loop_builder::{advance, for_loop, strip_mine};

const BLOCK: i64 = 256;
/// A loop of known length is cut into equal blocks of up to this many elements, so that none is
/// left nearly empty.
const LONGEST_BLOCK: i64 = 320;
/// Blocks are made of whole vectors of the routines.
const BLOCK_UNIT: i64 = 16;

/// What the phases of a loop share.
struct Blocks<'a, 'b> {
    lanes: &'a Lanes<'a>,
    schedule: &'a Schedule,
    slots: FxHashMap<Value, Val<'b>>,
    /// Each stride of the loop as a value, and the condition under which those that may be 0 or 1
    /// are all 1.
    strides: FxHashMap<Poly, Val<'b>>,
    wide: Option<Val<'b>>,
}

/// Emits the vector form of a loop, and gives its results.
pub(super) fn rewrite(b: &Builder, lanes: &Lanes) -> Result<Vec<Value>> {
    let func = lanes.func;
    let schedule = &Schedule::of(lanes);
    let (Op::For { combine, .. }, &[begin, end]) =
        (func.op(lanes.id), &b.vals(func.operands(lanes.id))[..])
    else {
        return Err(Error::unsupported("only a plain loop can be vectorized"));
    };
    let size = (end - begin).as_int().filter(|&length| length > 0).map_or(BLOCK, block_size);
    let (strides, wide) = strides(b, lanes);
    let mut slots = FxHashMap::default();
    for value in schedule.passed_values() {
        let ty = Type::Buffer(TensorType::fixed(b.val(value).element()?, &[size]));
        slots.insert(value, b.emit_value(Op::Slot { offset: None }, &[], ty));
    }
    let blocks = Blocks { lanes, schedule, slots, strides, wide };
    let results = match schedule.phases.len() {
        1 => blocks.block([begin, end]),
        _ => strip_mine(combine, [begin, end], size, |bounds| blocks.block(bounds)),
    };
    Ok(Val::values(&results?))
}

fn block_size(length: i64) -> i64 {
    // Blocks of equal size, so that the last one is not a short remainder.
    let length = length.unsigned_abs();
    let blocks = length.div_ceil(LONGEST_BLOCK as u64);
    let size = length.div_ceil(blocks);
    size.next_multiple_of(BLOCK_UNIT as u64) as i64
}

fn strides<'b>(b: &'b Builder, lanes: &Lanes) -> (FxHashMap<Poly, Val<'b>>, Option<Val<'b>>) {
    let mut strides = FxHashMap::default();
    let mut wide = None;
    for stride in
        lanes.func.walk(lanes.body).into_iter().filter_map(|id| lanes.stride(lanes.address(id)?))
    {
        let flag = lanes.stride_flag(&stride).map(|flag| b.val(flag));
        wide = flag.into_iter().chain(wide).reduce(|a, b| a & b);
        strides.insert(
            stride.clone(),
            if flag.is_some() { b.index(1) } else { b.evaluate_poly(&stride) },
        );
    }
    (strides, wide)
}

impl<'b> Blocks<'_, 'b> {
    fn block(&self, bounds: [Val<'b>; 2]) -> Result<Vec<Val<'b>>> {
        let mut results = Vec::new();
        for phase in &self.schedule.phases {
            results.extend(phase.results.iter().copied().zip(self.phase(phase, bounds)?));
            results.extend(phase.calls.iter().filter_map(|call| self.call(call, bounds)));
        }
        results.sort_by_key(|&(position, _)| position);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Memory in which a value's element for index `i` is at position `i`, in the block that starts
    /// at `first`.
    fn home(&self, value: &Value, first: Val<'b>) -> Val<'b> {
        let own = self.schedule.in_place.get(value);
        own.map_or_else(
            || advance(self.slots[value], -first),
            |&memory| first.builder().val(memory),
        )
    }

    fn phase(&self, phase: &Phase, [first, end]: [Val<'b>; 2]) -> Result<Vec<Val<'b>>> {
        let b = first.builder();
        let yields = Vec::from_iter(self.lanes.yields());
        let homes = |values: &[Value]| {
            Vec::from_iter(values.iter().map(|value| (*value, self.home(value, first))))
        };
        let reloaded = homes(&phase.reloaded);
        let spilled = homes(&phase.spilled);
        let one = b.index(1);
        let op = Op::For {
            combine: phase.results.iter().map(|&result| yields[result].1).collect(),
            vector: true,
        };
        for_loop(b, op, &[&[first, end], self.wide.as_slice()].concat(), Hoisting::Off, |index| {
            let mut widener = Widener::new(self.lanes, index, &self.strides);
            for (value, memory) in reloaded {
                widener.bind(
                    value,
                    b.emit_value(Op::Load, &[memory, index, one], Type::Vector(memory.element()?)),
                );
            }
            phase.ops.iter().try_for_each(|&id| widener.op(id))?;
            for (value, memory) in spilled {
                b.emit(Op::Store, &[widener.vector(value)?, memory, index, one], vec![], &[]);
            }
            phase.results.iter().map(|&result| widener.vector(yields[result].0)).collect()
        })
    }

    /// Emits a call, and gives the result of the loop that it makes, if any.
    fn call(&self, call: &Call, [first, end]: [Val<'b>; 2]) -> Option<(usize, Val<'b>)> {
        let b = first.builder();
        let start = |value| {
            self.slots
                .get(value)
                .copied()
                .unwrap_or_else(|| advance(self.home(value, first), first))
        };
        let mut operands =
            Vec::from_iter([&call.result].into_iter().chain(&call.arguments).map(start));
        operands.push(end - first);
        if call.shift.is_none() && call.summed.is_none() {
            b.emit(Op::Apply { function: call.function }, &operands, vec![], &[]);
            return None;
        }
        operands
            .push(call.shift.map_or_else(|| b.scalar(ElementType::F32, 0), |shift| b.val(shift)));
        let sum = b.emit_value(Op::SumExp, &operands, Type::scalar(ElementType::F32));
        call.summed.map(|position| (position, sum))
    }
}
