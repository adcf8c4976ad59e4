//! How a stage reads a tensor, followed backwards through the ops that are inlined into it.

use rustc_hash::FxHashMap;
use tenon_ir::ops::library::Layout;
use tenon_ir::{Op, OpId};

use super::node::Node;
use super::reasons::{Cause, Reason};
use crate::fuse::form_kernels::tensors::{extents, non_unit_axes_before};
use crate::fuse::form_kernels::views::{Coverage, View, drops_a_loop};

/// The reuse factor of an access that may read each element any number of times.
const UNBOUNDED_REUSE: f64 = f64::INFINITY;
/// The alignment of an access that no op has yet moved off the stage's own indices.
const ALL_AXES: usize = usize::MAX;

/// A stage, as the planner numbers them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StageId(pub(super) usize);

/// All that the ops after a tensor need of it.
#[derive(Default)]
pub(super) struct Uses {
    pub accesses: Vec<Access>,
    pub whole: Option<WholeUse>,
}

/// That something other than a stage needs a tensor, and so needs all of it in memory.
#[derive(Clone, Copy)]
pub(super) struct WholeUse {
    /// When that first happens.
    pub time: usize,
    pub cause: Cause,
}

impl Uses {
    /// Adds a use that is earlier than all those so far.
    pub(super) fn need_whole(&mut self, time: usize, cause: Cause) {
        // A result of the function would be stored without any other use.
        let own_result = self.whole.map(|whole| whole.cause).filter(|cause| cause.is_own_result());
        self.whole = Some(WholeUse { time, cause: own_result.unwrap_or(cause) });
    }

    /// Adds an access. Two that read the same element at each point of a stage are one, since the
    /// emitter computes that element once.
    pub(super) fn add(&mut self, access: Access) {
        let is_same =
            |known: &&mut Access| known.stage == access.stage && known.path == access.path;
        match self.accesses.iter_mut().find(is_same) {
            Some(known) => {
                known.inlined_ops = known.inlined_ops.max(access.inlined_ops);
                known.recomputed_ops = known.recomputed_ops.max(access.recomputed_ops);
            }
            None => self.accesses.push(access),
        }
    }

    /// How often an element is read on average, by all stages together.
    pub(super) fn reuse_factor(&self) -> f64 {
        self.accesses.iter().map(|access| access.reuse_factor).sum()
    }
}

/// How the index of an access follows from the stage's own. Equal paths give equal indices.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Path {
    /// It is the stage's own index.
    Identity,
    /// The stage reads this operand of its op apart from the others.
    Operand(usize),
    /// A library kernel reads it, as this input.
    Input { call: OpId, input: usize },
    /// Ops on the way have changed it, and `op` was the last. [`Paths`] gives the number.
    Mapped { op: OpId, number: usize },
}

/// Numbers each mapped path, by the path that it extends and the op and operand that extend it.
pub(super) type Paths = FxHashMap<(Path, OpId, usize), usize>;

/// That an access goes straight to memory.
#[derive(Clone, Copy)]
pub(super) struct MemoryNeed {
    pub layout: Layout,
    pub reason: Reason,
}

/// One way in which one stage reads a tensor.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub stage: StageId,
    pub path: Path,
    /// The nearest op on the way that does more than rearrange elements, or else the stage's own.
    pub consumer: OpId,
    /// With none, any element can be computed on request.
    pub memory: Option<MemoryNeed>,
    /// How often an element is read on average.
    pub reuse_factor: f64,
    /// The nearest op on the way that reads an element more than once.
    pub repeated_by: Option<OpId>,
    /// Whether each element is read exactly once.
    pub is_one_to_one: bool,
    /// How many of the tensor's leading non-unit axes are read at the stage's own leading indices.
    pub aligned_axes: usize,
    /// The nearest reduction in whose loop the elements are read.
    pub reduction: Option<OpId>,
    /// The nearest such reduction that combines elements which are far apart.
    pub column_reduction: Option<OpId>,
    /// The nearest transcendental function that the elements go into.
    pub routine: Option<OpId>,
    /// How many ops lie between the stage and the tensor.
    pub inlined_ops: usize,
    /// How many of those are computed more than once.
    pub recomputed_ops: usize,
}

impl Access {
    /// A stage reading the elements of its own op, `id`.
    pub(super) fn root(stage: StageId, id: OpId) -> Self {
        Self {
            stage,
            path: Path::Identity,
            consumer: id,
            memory: None,
            reuse_factor: 1.0,
            repeated_by: None,
            is_one_to_one: true,
            aligned_axes: ALL_AXES,
            reduction: None,
            column_reduction: None,
            routine: None,
            inlined_ops: 0,
            recomputed_ops: 0,
        }
    }

    /// A library kernel reading one of its inputs. It reads from memory, as often as it likes.
    pub(super) fn by_library(stage: StageId, call: OpId, input: usize, layout: Layout) -> Self {
        Self {
            memory: Some(MemoryNeed { layout, reason: Reason::ReadFromMemory { by: call } }),
            reuse_factor: UNBOUNDED_REUSE,
            repeated_by: Some(call),
            path: Path::Input { call, input },
            ..Self::root(stage, call)
        }
    }

    /// The same, for an operand that shares no loop with the others, and so no element.
    pub(super) fn in_own_loops(self, operand: usize) -> Self {
        Self { path: Path::Operand(operand), ..self }
    }

    /// What reading an op's result in this way means for one of its operands.
    pub(super) fn through(mut self, node: &Node, operand: usize, paths: &mut Paths) -> Self {
        self.inlined_ops += 1;
        let view = node.view();
        if view.is_none() {
            self.consumer = node.id;
        }
        if node.is_transcendental {
            self.routine = Some(node.id);
        }

        let is_gathered_index = matches!(node.op, Op::Gather { .. }) && operand > 0;
        if node.op.is_elementwise() || is_gathered_index {
            if drops_a_loop(extents(node.operands[operand]).iter().zip(&extents(node.result))) {
                self.aligned_axes = 0;
            }
            return self;
        }

        let fresh = paths.len();
        let number = *paths.entry((self.path, node.id, operand)).or_insert(fresh);
        self.path = Path::Mapped { op: node.id, number };
        if node.is_reduction() {
            self.reduction = Some(node.id);
        }
        if node.reduces_columns() {
            self.column_reduction = Some(node.id);
        }
        match (view, &node.op) {
            (Some(view), _) => self.through_view(view, node.id),
            (None, Op::Reduce { axes, .. }) => self.through_reduction(node, axes[0]),
            // Of any other op nothing is assumed: it may read any element at any point.
            (None, _) => Self { aligned_axes: 0, ..self.repeated(UNBOUNDED_REUSE, node.id) },
        }
    }

    fn through_reduction(mut self, node: &Node, first_axis: usize) -> Self {
        let terms = node.operands[0];
        if drops_a_loop(extents(terms).iter().zip(&extents(node.result)).take(first_axis)) {
            self.aligned_axes = 0;
        }
        self.aligned_axes = self.aligned_axes.min(non_unit_axes_before(terms, first_axis));
        self
    }

    fn through_view(mut self, view: View, id: OpId) -> Self {
        self.aligned_axes = self.aligned_axes.min(view.shared_leading_axes());
        if view.merges_axes() {
            let need =
                MemoryNeed { layout: Layout::RowMajor, reason: Reason::MergesAxes { by: id } };
            return Self { memory: Some(need), is_one_to_one: false, ..self };
        }
        match view.coverage() {
            Coverage::Exact => self,
            Coverage::Average(factor) => self.repeated(factor, id),
            Coverage::Repeated => self.repeated(UNBOUNDED_REUSE, id),
        }
    }

    /// The access behind an op that reads each element `factor` times on average.
    fn repeated(self, factor: f64, id: OpId) -> Self {
        Self {
            reuse_factor: self.reuse_factor * factor,
            repeated_by: if factor > 1.0 { Some(id) } else { self.repeated_by },
            is_one_to_one: false,
            ..self
        }
    }
}
