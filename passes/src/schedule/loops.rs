//! The `loop.for`s of a function, as the scheduling passes read and edit them.

use tenon_ir::ops::loops::{Schedule, WideIsa};
use tenon_ir::{Func, Op, OpId, Region, Value};

/// One `loop.for`.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub id: OpId,
    pub body: Region,
    pub is_vector: bool,
}

impl Loop {
    pub fn of(func: &Func, id: OpId) -> Option<Self> {
        let &Op::For { vector, .. } = func.op(id) else {
            return None;
        };
        Some(Self { id, body: func.regions(id)[0], is_vector: vector })
    }

    /// Every loop of a function, each before those in it.
    pub fn all(func: &Func) -> Vec<Self> {
        func.walk(func.body()).into_iter().filter_map(|id| Self::of(func, id)).collect()
    }

    /// How many indices it has, if that is a constant.
    pub fn trip_count(self, func: &Func) -> Option<i64> {
        func.trip_count(self.id)
    }

    /// The condition without which a vector loop runs one lane at a time, if it has one.
    pub fn wide_condition(self, func: &Func) -> Option<Value> {
        func.operands(self.id).get(2).copied()
    }

    pub fn is_innermost(self, func: &Func) -> bool {
        func.ops(self.body).all(|id| func.regions(id).is_empty())
    }

    /// Whether it loads from a buffer that it also stores to.
    pub fn reads_what_it_writes(self, func: &Func) -> bool {
        let mut read = Vec::new();
        let mut written = Vec::new();
        for id in func.walk(self.body) {
            match (func.op(id), func.operands(id)) {
                (Op::Load, &[buffer, ..]) => read.push(func.underlying(buffer)),
                (Op::Store, &[_, buffer, ..]) => written.push(func.underlying(buffer)),
                _ => {}
            }
        }
        written.iter().any(|buffer| read.contains(buffer))
    }

    /// The vector loop that this is or lies in.
    pub fn vector_loop(self, func: &Func) -> Option<Self> {
        let mut candidates = std::iter::once(self.id).chain(func.ancestors(self.id));
        candidates.find_map(|id| Self::of(func, id).filter(|found| found.is_vector))
    }

    /// The instructions of the `loop.wide` that it lies in.
    pub fn wide_isa(self, func: &Func) -> Option<WideIsa> {
        func.ancestors(self.id)
            .find_map(|id| if let Op::Wide { isa } = func.op(id) { Some(*isa) } else { None })
    }

    /// The lanes of each stage in which it is emitted.
    pub fn stages(self, func: &Func) -> &[usize] {
        self.vector_loop(func).unwrap_or(self).schedule(func).stages()
    }

    pub fn schedule(self, func: &Func) -> &Schedule {
        let Op::For { schedule, .. } = func.op(self.id) else {
            unreachable!("`Loop::of` has seen a loop.for here");
        };
        schedule
    }

    pub fn edit_schedule(self, func: &mut Func, edit: impl FnOnce(&mut Schedule)) {
        let mut op = func.op(self.id).clone();
        let Op::For { schedule, .. } = &mut op else {
            unreachable!("`Loop::of` has seen a loop.for here");
        };
        edit(schedule);
        func.set_op(self.id, op);
    }
}
