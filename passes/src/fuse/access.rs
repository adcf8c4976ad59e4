//! How a stage reads a tensor, followed backwards through the ops that it absorbs.

use tenon_ir::build::Val;
use tenon_ir::{Op, Value};

use super::groups::{MIN_ROW, StageId};
use super::views::{self, extents, is_unit, long_axes_before, long_extents, static_count};

/// The layout that a reader needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// Any element can be computed on request.
    Any,
    /// Memory with one stride per axis.
    Strided,
    /// Memory in row-major order.
    RowMajor,
}

/// One way in which one stage reads a tensor.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub stage: StageId,
    /// The last op on the way that changed the index, with the path to that op; 0 is the stage's
    /// own index.
    pub path: usize,
    /// How often an element is read on average. Infinite where the reader is larger than the
    /// tensor.
    pub share: f64,
    /// Whether each element is read exactly once.
    pub covers: bool,
    /// How many of the tensor's leading long axes are read at the stage's own leading indices.
    pub aligned: usize,
    pub layout: Layout,
    pub is_in_reduction: bool,
    /// Whether that reduction combines elements that are far apart.
    pub is_in_column: bool,
    /// Whether the elements go into a maths routine, which is slow on one at a time.
    pub feeds_a_routine: bool,
    /// How many ops lie between the stage and the tensor, and how many of those are computed more
    /// than once.
    pub distance: usize,
    pub recomputed: usize,
}

/// Numbers each path, given the path that it extends and the op and operand that extend it.
pub(super) type Paths = rustc_hash::FxHashMap<(usize, Value, usize), usize>;

impl Access {
    /// A stage reading the operands of its own root.
    pub(super) fn root(stage: StageId) -> Self {
        Self {
            stage,
            path: 0,
            share: 1.0,
            covers: true,
            aligned: usize::MAX,
            layout: Layout::Any,
            is_in_reduction: false,
            is_in_column: false,
            feeds_a_routine: false,
            distance: 0,
            recomputed: 0,
        }
    }

    /// What reading `result` in this way means for one operand of its op.
    pub(super) fn through(
        self,
        op: &Op,
        operands: &[Val],
        operand: usize,
        result: Val,
        paths: &mut Paths,
    ) -> Self {
        let aligned = if drops_a_loop(op, operands[operand], result) { 0 } else { self.aligned };
        let feeds_a_routine = self.feeds_a_routine || calls_a_routine(op, result);
        let same_index = Self { distance: self.distance + 1, aligned, feeds_a_routine, ..self };
        if op.is_elementwise() || matches!(op, Op::Gather { .. }) && operand > 0 {
            return same_index;
        }
        let fresh = paths.len() + 1;
        let moved = Self {
            path: *paths.entry((self.path, result.value(), operand)).or_insert(fresh),
            ..same_index
        };
        let moved =
            Self { is_in_column: self.is_in_column || reduces_columns(op, operands), ..moved };
        let scattered = Self { share: f64::INFINITY, covers: false, aligned: 0, ..moved };
        match op {
            Op::Reduce { axes, .. } => Self {
                aligned: aligned.min(long_axes_before(operands[0], axes[0])),
                is_in_reduction: true,
                ..moved
            },
            Op::MatMul => Self { is_in_reduction: true, ..scattered },
            _ if op.is_view() => {
                let aligned = aligned.min(views::shared_leading_axes(op, operands, result));
                Self { aligned, ..moved }.through_view(op, operands[0], result)
            }
            _ => scattered,
        }
    }

    fn through_view(self, op: &Op, source: Val, result: Val) -> Self {
        let scaled = |factor: f64| Self { share: self.share * factor, covers: false, ..self };
        match op {
            Op::Reshape if views::reshape_splits(source, result).is_none() => {
                Self { layout: Layout::RowMajor, ..scaled(1.0) }
            }
            Op::Reshape | Op::Transpose { .. } => self,
            Op::Broadcast if long_extents(source) == long_extents(result) => self,
            // An extent that may turn out to be 1 seldom does.
            Op::Broadcast
                if extents(source).into_iter().filter(|&extent| !is_unit(extent)).count()
                    == long_extents(result).len() =>
            {
                scaled(1.0)
            }
            Op::Slice { .. } | Op::Window { .. } => {
                match static_count(result).zip(static_count(source)) {
                    Some((part, whole)) => scaled(part as f64 / whole as f64),
                    None if matches!(op, Op::Slice { .. }) => scaled(1.0),
                    None => scaled(f64::INFINITY),
                }
            }
            _ => scaled(f64::INFINITY),
        }
    }
}

pub(super) fn calls_a_routine(op: &Op, result: Val) -> bool {
    matches!(op, Op::Map(function) if result.element().is_ok_and(|element| function.is_routine(element)))
}

/// Whether an op combines elements that are far apart, so that it vectorises only along an axis of
/// its result.
pub(super) fn reduces_columns(op: &Op, operands: &[Val]) -> bool {
    match op {
        Op::Reduce { axes, .. } => extents(operands[0])
            .into_iter()
            .rposition(|extent| !is_unit(extent))
            .is_some_and(|last| !axes.contains(&last)),
        op => *op == Op::MatMul,
    }
}

/// Whether an op combines runs of neighbours that are long enough to take the vector loop for
/// themselves.
pub(super) fn reduces_long_rows(op: &Op, operands: &[Val]) -> bool {
    let is_long = || {
        long_extents(operands[0])
            .last()
            .is_some_and(|row| row.as_int().is_none_or(|row| row >= MIN_ROW))
    };
    matches!(op, Op::Reduce { .. }) && !reduces_columns(op, operands) && is_long()
}

/// Whether an axis that an op keeps is long in its operand but not in its result, so that their
/// long axes do not pair up. That happens where a check between the two has shown a dynamic extent
/// to be 1.
fn drops_a_loop(op: &Op, operand: Val, result: Val) -> bool {
    let from = extents(operand).into_iter();
    let to = extents(result).into_iter();
    let is_dropped = |(from, to): (Val, Val)| !is_unit(from) && is_unit(to);
    match op {
        Op::Reshape | Op::Transpose { .. } => false,
        Op::Reduce { axes, .. } => from.zip(to).take(axes[0]).any(is_dropped),
        &Op::Slice { axis } | &Op::Window { axis } => from.zip(to).take(axis).any(is_dropped),
        _ => from.rev().zip(to.rev()).any(is_dropped),
    }
}
