//! `layout-frames`: gives each `loop.slot` its offset, and each frame its size.
//!
//! The function has a frame, and so has each outlined region. Slots whose live ranges do not
//! overlap may share memory. This is the only pass that chooses offsets: the others emit slots
//! without one.
//!
//! ```mlir
//!                                               loop.frame {bytes = 128}
//! %a = loop.slot : memref<16xf32>               %a = loop.slot {offset = 0} : memref<16xf32>
//! %b = loop.slot : memref<16xf32>               %b = loop.slot {offset = 64} : memref<16xf32>
//! loop.copy %b, %a, 16                    =>    loop.copy %b, %a, 16
//! %c = loop.slot : memref<16xf32>               %c = loop.slot {offset = 0} : memref<16xf32>
//! loop.copy %c, %b, 16                          loop.copy %c, %b, 16
//! ```
//!
//! A slot that has an offset keeps it. So the pass may run again whenever slots have been added,
//! and the small ones of later passes only fill the gaps between the large ones.

use std::ops::{Range, RangeInclusive};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tenon_ir::{Diagnostic, Func, Level, NewOp, Op, OpId, Point, Region, Type};

use crate::ownership::{escapes, uses_through_views};
use crate::{Context, Pass};

/// Each slot starts on a cache line.
const SLOT_ALIGNMENT: usize = 64;
/// A frame is allocated whole, so a larger buffer is better allocated only if the code that needs
/// it runs.
const MAX_SLOT_BYTES: i64 = 64 << 20;

pub(crate) fn pass() -> Pass {
    Pass::on_functions("layout-frames", "Places slots in their frames, by liveness", run)
        .at(Level::Buffer..=Level::Loop)
}

/// Whether a buffer of this type should be a `loop.slot`: its size is static and modest.
pub(crate) fn fits_in_frame(buffer: &Type) -> bool {
    let bytes = buffer.as_shaped().and_then(|shaped| shaped.static_bytes());
    bytes.is_some_and(|bytes| bytes <= MAX_SLOT_BYTES)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let order = func.walk(func.body());
    let mut frames = IndexMap::<Region, Vec<Slot>, FxBuildHasher>::default();
    let mut old_sizes = Vec::new();
    for &id in &order {
        if let Op::Slot { offset } = *func.op(id) {
            frames.entry(func.frame_of(id)).or_default().push(Slot::new(func, id, offset));
        } else if matches!(func.op(id), Op::Frame { .. }) {
            old_sizes.push(id);
        }
    }

    let unplaced = frames.values().flatten().filter(|slot| slot.offset.is_none()).count();
    context.count("slots-placed", unplaced);
    if unplaced > 0 {
        let timeline = Timeline::new(func, &order);
        for slots in frames.values_mut() {
            place_slots(func, &timeline, slots)?;
        }
    }

    // Even with nothing to place, a frame shrinks if slots have died since it was last measured.
    for id in old_sizes {
        func.erase(id);
    }
    for (region, slots) in frames {
        let ends = slots.iter().filter_map(Slot::memory).map(|memory| memory.end);
        let bytes = ends.max().expect("a frame is listed for a slot, which is now placed");
        let size = NewOp::new(Op::Frame { bytes }, &[], func.own_loc());
        func.insert(Point::Start(region), size);
        context.count("frame-bytes", bytes);
    }
    Ok(())
}

struct Slot {
    id: OpId,
    bytes: usize,
    offset: Option<usize>,
}

impl Slot {
    fn new(func: &Func, id: OpId, offset: Option<usize>) -> Self {
        let shaped = func.ty(func.results(id)[0]).as_shaped();
        let bytes = shaped.and_then(|shaped| shaped.static_bytes());
        Self { id, bytes: bytes.expect("a slot has a static shape") as usize, offset }
    }

    /// The bytes of the frame that it takes, once it is placed.
    fn memory(&self) -> Option<Range<usize>> {
        self.offset.map(|offset| offset..offset + self.bytes)
    }
}

/// Places the slots of one frame in program order, each at the lowest offset that is free for all
/// of its live range.
fn place_slots(func: &mut Func, timeline: &Timeline, slots: &mut [Slot]) -> Result<(), Diagnostic> {
    let mut intervals: Vec<_> =
        slots.iter_mut().map(|slot| (timeline.live_range(func, slot.id), slot)).collect();
    intervals.sort_by_key(|(live, _)| *live.start());

    // The earlier intervals that have not ended, by their position in `intervals`.
    let mut active: Vec<usize> = Vec::new();
    for current in 0..intervals.len() {
        let live = intervals[current].0.clone();
        active.retain(|&earlier| intervals[earlier].0.end() >= live.start());
        if intervals[current].1.offset.is_none() {
            // A slot that starts later counts too, if an earlier run of the pass has placed it.
            let earlier = active.iter().map(|&earlier| &intervals[earlier]);
            let later = intervals[current..].iter().take_while(|(it, _)| it.start() <= live.end());
            let taken = earlier.chain(later).filter_map(|(_, slot)| slot.memory()).collect();

            let slot = &mut intervals[current].1;
            let offset = first_fit(taken, slot.bytes)
                .ok_or_else(|| Diagnostic::new(func.loc(slot.id), "the frame is too large"))?;
            slot.offset = Some(offset);
            func.set_op(slot.id, Op::Slot { offset: Some(offset) });
        }
        active.push(current);
    }
    Ok(())
}

/// The lowest aligned offset at which `bytes` overlap nothing that is taken.
fn first_fit(mut taken: Vec<Range<usize>>, bytes: usize) -> Option<usize> {
    taken.sort_unstable_by_key(|memory| memory.start);
    let mut offset = 0;
    for memory in taken {
        if memory.start.saturating_sub(offset) >= bytes {
            break;
        }
        offset = offset.max(memory.end.next_multiple_of(SLOT_ALIGNMENT));
    }
    let end = offset.checked_add(bytes)?;
    isize::try_from(end).is_ok().then_some(offset)
}

/// The position of each op in program order.
struct Timeline(Vec<usize>);

impl Timeline {
    const ALWAYS: RangeInclusive<usize> = 0..=usize::MAX;

    fn new(func: &Func, order: &[OpId]) -> Self {
        let mut times = vec![0; func.ops_created()];
        for (time, id) in order.iter().enumerate() {
            times[id.as_u32() as usize] = time;
        }
        Self(times)
    }

    fn time(&self, id: OpId) -> usize {
        self.0[id.as_u32() as usize]
    }

    /// From a slot's definition to its last use.
    fn live_range(&self, func: &Func, slot: OpId) -> RangeInclusive<usize> {
        let start = self.time(slot);
        let mut end = start;
        for found in uses_through_views(func, func.results(slot)[0]) {
            // A loop could carry the buffer back to before its definition.
            if escapes(func, found) {
                return Self::ALWAYS;
            }
            // A use inside a loop or a kernel lasts until that ends.
            let user = func.ancestor_in(func.parent_region(slot), found.op);
            let user = user.expect("a value is used in or below its region");
            let last = func.next_op(user).map_or(self.time(user), |next| self.time(next) - 1);
            end = end.max(last);
        }
        start..=end
    }
}
