//! An op that needs a kernel, and what the planner asks about it.

use tenon_ir::build::{Builder, Val};
use tenon_ir::{Level, Op, OpId, Region};
use tenon_runtime::target::Target;

use crate::fuse::form_kernels::tensors::{contiguous_axis, non_unit_extents};
use crate::fuse::form_kernels::views::View;
use crate::indexing::f32_lanes;
use crate::wide;

pub(super) struct Node<'b> {
    pub id: OpId,
    pub op: Op,
    pub operands: Vec<Val<'b>>,
    pub result: Val<'b>,
    pub region: Region,
    /// Its position in program order.
    pub time: usize,
    /// Whether it is a function such as `log`, which takes as long for one element as for a vector.
    pub is_transcendental: bool,
    /// Whether it calls a maths routine for that, and is not written out as arithmetic.
    pub calls_a_routine: bool,
}

impl<'b> Node<'b> {
    /// `None` for an op that the code generator takes as it is.
    pub(super) fn of(b: &'b Builder, id: OpId, time: usize, target: Target) -> Option<Self> {
        let func = b.func();
        let op = func.op(id);
        let result = *func.results(id).first()?;
        let ends_at_core = !op.definition().levels.contains(&Level::Kernel);
        let maps_a_tensor = op.is_elementwise() && !func.ty(result).is_scalar();
        let (is_transcendental, calls_a_routine) = match (op, func.ty(result).element()) {
            (&Op::Map(function), Some(element)) => {
                (function.is_routine(element), wide::calls_routine(function, element, &target))
            }
            _ => (false, false),
        };
        (ends_at_core || maps_a_tensor).then(|| Self {
            id,
            op: op.clone(),
            operands: b.vals(func.operands(id)),
            result: b.val(result),
            region: func.parent_region(id),
            time,
            is_transcendental,
            calls_a_routine,
        })
    }

    pub(super) fn view(&self) -> Option<View<'_, 'b>> {
        View::of(&self.op, &self.operands, self.result)
    }

    /// Whether each element of its result takes a loop.
    pub(super) fn is_reduction(&self) -> bool {
        matches!(self.op, Op::Reduce { .. } | Op::MatMul)
    }

    /// Whether it combines elements that are far apart, so that it vectorises only along an axis of
    /// its result.
    pub(super) fn reduces_columns(&self) -> bool {
        match &self.op {
            Op::Reduce { axes, .. } => {
                contiguous_axis(self.operands[0]).is_some_and(|axis| !axes.contains(&axis))
            }
            op => *op == Op::MatMul,
        }
    }

    /// Whether it combines runs of neighbours that fill a vector, and so may take the vector loop for
    /// themselves.
    pub(super) fn reduces_vector_rows(&self, target: Target) -> bool {
        if !self.is_reduction() || self.reduces_columns() {
            return false;
        }
        let row = non_unit_extents(self.operands[0]).pop();
        row.is_some_and(|row| row.as_int().is_none_or(|row| row >= f32_lanes(target)))
    }
}
