//! Plans the frame: buffers whose lives do not overlap share its memory.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tenon_ir::{Func, Op, OpId, Region, Type, Value};

const ALIGNMENT: usize = 64;
/// A larger buffer is allocated only if the code that needs it runs.
const MAX_SLOT_BYTES: usize = 64 << 20;

/// The frame memory that a buffer takes, if its size is static and modest.
fn slot_bytes(ty: &Type) -> Option<usize> {
    let bytes = usize::try_from(ty.as_shaped()?.static_bytes()?)
        .ok()
        .filter(|&bytes| bytes <= MAX_SLOT_BYTES)?;
    Some(bytes.max(1).next_multiple_of(ALIGNMENT))
}

/// Turns allocations into slots where it can, and gives the frame's size.
pub(super) fn plan(func: &mut Func) -> usize {
    let order = func.walk(func.body());
    let last_uses = last_uses(func, &order);
    let mut taken = BTreeMap::<usize, (usize, usize)>::new();
    let mut frame_bytes = 0;
    for (time, &id) in order.iter().enumerate() {
        let (Op::Alloc, &[buffer]) = (func.op(id), func.results(id)) else {
            continue;
        };
        let (Some(bytes), Some(&Some(until))) =
            (slot_bytes(func.ty(buffer)), last_uses.get(&buffer))
        else {
            continue;
        };
        taken.retain(|_, &mut (_, until)| until >= time);
        let mut offset = 0;
        for (&start, &(end, _)) in &taken {
            if start >= offset + bytes {
                break;
            }
            offset = end;
        }
        taken.insert(offset, (offset + bytes, until));
        frame_bytes = frame_bytes.max(offset + bytes);
        func.set_operands(id, &[]);
        func.set_op(id, Op::Slot { offset });
    }
    frame_bytes
}

/// When each buffer is last used, in program order; `None` if something may keep a reference to it.
fn last_uses(func: &Func, order: &[OpId]) -> FxHashMap<Value, Option<usize>> {
    let time: FxHashMap<_, _> = order.iter().copied().zip(0..).collect();
    let mut last_uses = FxHashMap::default();
    for &id in order {
        let only_borrows = func.op(id).dialect() == "kernel"
            || matches!(func.op(id), Op::Dim { .. } | Op::Argsort { .. } | Op::NonZero)
            || copies_an_item(func, id);
        for &operand in
            func.operands(id).iter().filter(|&&operand| matches!(func.ty(operand), Type::Buffer(_)))
        {
            let buffer = func.underlying(operand);
            // A use inside a loop or a kernel lasts until that ends.
            let after = func
                .ancestor_in(func.defining_region(buffer), id)
                .and_then(|user| func.next_op(user));
            let until = after.filter(|_| only_borrows).map(|after| time[&after] - 1);
            let known = last_uses.entry(buffer).or_insert(until);
            *known = known.and(until);
        }
    }
    last_uses
}

/// Whether an op writes to a list whose items all have one shape, and so are rows of its own
/// buffer.
fn copies_an_item(func: &Func, id: OpId) -> bool {
    let has_rows = |ty: &Type| matches!(ty, Type::List(list) if list.item().is_some_and(|item| item.static_count().is_some()));
    matches!(func.op(id), Op::ListSet | Op::ListInsert) && has_rows(func.ty(func.results(id)[0]))
}

/// Hands out slots above those that a function already has.
pub(crate) struct Frames {
    ends: FxHashMap<Region, usize>,
}

impl Frames {
    pub(crate) fn of(func: &Func) -> Self {
        let mut ends = FxHashMap::default();
        for id in func.walk(func.body()) {
            if let (&Op::Slot { offset }, &[buffer]) = (func.op(id), func.results(id)) {
                let end = ends.entry(Self::owner(func, id)).or_insert(0);
                *end = offset.saturating_add(slot_bytes(func.ty(buffer)).unwrap_or(0)).max(*end);
            }
        }
        Self { ends }
    }

    /// The region whose frame an op's slots are in.
    pub(crate) fn owner(func: &Func, mut id: OpId) -> Region {
        loop {
            match func.parent_op(func.parent_region(id)) {
                Some(parent)
                    if !matches!(func.op(parent), Op::Parallel | Op::LibraryCall { .. }) =>
                {
                    id = parent
                }
                _ => return func.parent_region(id),
            }
        }
    }

    /// The first free offset in a frame.
    pub(crate) fn end(&self, owner: Region) -> usize {
        self.ends.get(&owner).copied().unwrap_or(0)
    }

    /// A slot for a buffer at `next`, which then moves past it.
    pub(crate) fn slot(next: &mut usize, ty: &Type) -> Option<Op> {
        let bytes = slot_bytes(ty)?;
        Some(Op::Slot { offset: std::mem::replace(next, *next + bytes) })
    }
}
