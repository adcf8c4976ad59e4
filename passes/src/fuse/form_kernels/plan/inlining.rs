//! Whether a tensor's consumers should compute its elements themselves, and if not, why.

use tenon_ir::build::Val;
use tenon_ir::ops::library::Layout;
use tenon_ir::{Elementwise, Op, OpId};
use tenon_runtime::target::Target;

use super::access::{Access, Uses};
use super::epilogue::{quantizes_staged_sums, why_not_in_epilogue};
use super::groups::Groups;
use super::node::Node;
use super::reasons::{Cause, Reason};
use crate::fuse::form_kernels::piecewise::Piecewise;
use crate::fuse::form_kernels::tensors::{
    extents, is_scalar, non_unit_extents, non_unit_rank, static_count,
};
use crate::fuse::form_kernels::views::View;
use crate::fuse::rows::is_replicated_row;

/// How long a chain of ops a kernel may absorb.
const MAX_INLINED_OPS: usize = 96;
/// In how many different ways one inlined tensor may be read.
const MAX_ACCESSES: usize = 16;
/// Reuse factors are sums of fractions, so one that is truly 1 may come out a little higher.
const NO_REUSE: f64 = 1.0 + 1e-9;
/// How often a cheap op may be computed for one element, rather than stored.
const MAX_CHEAP_REUSE: f64 = 3.0;
/// How many such ops may follow one another.
const MAX_RECOMPUTED_OPS: usize = 2;
/// On a shorter row than this, calling a maths routine costs more than its work.
const MIN_ROUTINE_ROW: i64 = 32;
/// With fewer elements than this in all, those calls cost less than a kernel of their own.
const MIN_ROUTINE_ELEMENTS: i64 = 8 * MIN_ROUTINE_ROW;
/// A gather is expected to read less than all of a tensor of this many elements.
const MIN_TABLE_ELEMENTS: i64 = 1 << 20;

pub(super) enum Inlining {
    /// It repeats no work.
    Free,
    /// It computes some elements more than once, which costs less than to store them.
    Recomputes,
    Refused(Cause),
}

impl Inlining {
    pub(super) fn decide(node: &Node, uses: &Uses, groups: &Groups, target: Target) -> Self {
        if let Some(whole) = uses.whole {
            return Self::Refused(whole.cause);
        }
        let question = Question { node, uses, groups, target };
        question.answer().unwrap_or_else(|reason| Self::Refused(reason.into()))
    }
}

/// Whether to inline a tensor that only stages read. The first objection is the answer.
struct Question<'a, 'b> {
    node: &'a Node<'b>,
    uses: &'a Uses,
    groups: &'a Groups<'b>,
    target: Target,
}

impl Question<'_, '_> {
    fn answer(&self) -> Result<Inlining, Reason> {
        let node = self.node;
        let view = node.view();
        self.keeps_kernels_small()?;
        let mut memory_needs =
            self.uses.accesses.iter().filter_map(|access| access.memory).peekable();
        if memory_needs.peek().is_some() {
            // A view becomes the strides that a library kernel is given.
            let is_strided = view.is_some_and(|view| view.is_strided());
            let unmet = memory_needs.find(|need| need.layout == Layout::RowMajor || !is_strided);
            return unmet.map_or(Ok(Inlining::Free), |need| Err(need.reason));
        }

        // These only choose an index, so to repeat them costs nothing, even inside a loop.
        if let Some(view) = view {
            return self.reads_well_through(view).map(|()| Inlining::Free);
        }
        if node.op == Op::Iota || node.op == Op::Pad && pads_only_outer_axes(node) {
            return Ok(Inlining::Free);
        }

        if Piecewise::of(&node.op).is_some() {
            return Err(Reason::Piecewise);
        }
        self.object(|access| {
            let is_elsewhere = self.groups.stage(access.stage).region != node.region;
            is_elsewhere.then_some(Reason::ReadInInnerRegion { by: access.consumer })
        })?;
        self.stores_the_narrowest()?;
        self.keeps_vector_loops()?;
        self.repeats_little_work()
    }

    /// Fails with the first objection that some access raises.
    fn object(&self, objection: impl Fn(&Access) -> Option<Reason>) -> Result<(), Reason> {
        self.uses.accesses.iter().find_map(objection).map_or(Ok(()), Err)
    }

    fn keeps_kernels_small(&self) -> Result<(), Reason> {
        let count = self.uses.accesses.len();
        if count > MAX_ACCESSES {
            return Err(Reason::TooManyAccesses { count });
        }
        self.object(|access| {
            let kernel = self.groups.stage(access.stage).id;
            (access.inlined_ops >= MAX_INLINED_OPS).then_some(Reason::KernelIsFull { kernel })
        })
    }

    /// A view that is read over and over is worth a copy if that is much quicker to read.
    fn reads_well_through(&self, view: View) -> Result<(), Reason> {
        let mut accesses = self.uses.accesses.iter();
        let Some(repeated) = accesses.find(|access| access.reuse_factor.is_infinite()) else {
            return Ok(());
        };
        let by = repeated.consumer;
        if view.scatters_neighbours() && !self.is_a_large_table(by) {
            return Err(Reason::ScatteredNeighbours { by });
        }
        if self.node.op == Op::Broadcast
            && let (Some(source), Some(row)) =
                (view.source.ty().dims(), self.node.result.ty().dims())
            && is_replicated_row(source, row, self.target)
        {
            return Err(Reason::ReplicatedRow { by });
        }
        Ok(())
    }

    /// Levels that are made of a call's sums are stored by its epilogue, unless their consumer can
    /// join that too. Otherwise the sums would be, which are four times as large.
    fn stores_the_narrowest(&self) -> Result<(), Reason> {
        if !quantizes_staged_sums(self.node) {
            return Ok(());
        }
        self.object(|access| why_not_in_epilogue(self.node, access, self.groups))
    }

    /// Whether `consumer` looks up what is likely a small part of the tensor, as in an embedding.
    fn is_a_large_table(&self, consumer: OpId) -> bool {
        let b = self.node.result.builder();
        let count = static_count(self.node.result).unwrap_or(0);
        let is_gather = matches!(b.func().op(consumer), Op::Gather { .. });
        let takes_a_part = static_count(b.results(consumer)[0]).is_none_or(|taken| taken < count);
        is_gather && takes_a_part && count >= MIN_TABLE_ELEMENTS
    }

    /// Objects where the op or its consumer would run on one element at a time.
    fn keeps_vector_loops(&self) -> Result<(), Reason> {
        let node = self.node;
        if node.is_reduction() {
            self.object(|access| Some(Reason::NestedReduction { outer: access.reduction? }))?;
        }
        if node.reduces_columns() {
            self.object(|access| {
                let has_vector_axis = self.groups.has_innermost_loop(access.stage);
                (!has_vector_axis).then_some(Reason::NoVectorAxis { consumer: access.consumer })
            })?;
        }
        if node.reduces_vector_rows(self.target) {
            self.object(|access| Some(Reason::FeedsRoutine { routine: access.routine? }))?;
        }
        if node.calls_a_routine {
            self.object(|access| Some(Reason::ReadByColumns { by: access.column_reduction? }))?;
        }
        Ok(())
    }

    fn repeats_little_work(&self) -> Result<Inlining, Reason> {
        let accesses = &self.uses.accesses;
        let reuse_factor = self.uses.reuse_factor();
        if reuse_factor <= NO_REUSE {
            return Ok(Inlining::Free);
        }
        let chain_has_room = accesses.iter().all(|it| it.recomputed_ops < MAX_RECOMPUTED_OPS);
        if reuse_factor <= MAX_CHEAP_REUSE && chain_has_room && is_as_cheap_as_a_load(self.node) {
            return Ok(Inlining::Recomputes);
        }

        let repeating = accesses.iter().find(|access| access.reuse_factor > NO_REUSE);
        Err(match (repeating, &accesses[..]) {
            (None, [first, second, ..]) => self.groups.several_consumers(first, second),
            _ => {
                let access = repeating.unwrap_or(&accesses[0]);
                let through = access.repeated_by.unwrap_or(access.consumer);
                Reason::ReadRepeatedly { by: access.consumer, through }
            }
        })
    }
}

/// Whether inlining a maths routine would have it called on one short row at a time. It then gets
/// its whole operand at once.
pub(super) fn has_short_rows_for_its_routine(node: &Node, uses: &Uses) -> bool {
    let &[operand] = &node.operands[..] else {
        return false;
    };
    if !node.calls_a_routine {
        return false;
    }
    let has_short_rows = match non_unit_extents(node.result)[..] {
        [_, .., row] => row.as_int().is_some_and(|row| row < MIN_ROUTINE_ROW),
        _ => false,
    };
    let is_large = static_count(node.result).is_none_or(|count| count >= MIN_ROUTINE_ELEMENTS);
    // Otherwise the axes collapse into one long loop.
    let is_read_by_row = uses.accesses.iter().any(|access| access.reduction.is_some());
    has_short_rows && is_large && (is_read_by_row || is_computed_by_row(operand))
}

/// Whether a tensor is an elementwise function of a smaller one that is broadcast.
fn is_computed_by_row(tensor: Val) -> bool {
    let is_broadcast =
        |input: &Val| input.made_by(&Op::Broadcast).is_some_and(|source| !is_scalar(source[0]));
    let producer = tensor.producer();
    producer.is_some_and(|(op, inputs)| op.is_elementwise() && inputs.iter().any(is_broadcast))
}

/// Whether a consumer can choose between the fill and a whole run of elements, reading some element
/// in either case.
fn pads_only_outer_axes(node: &Node) -> bool {
    let source = node.operands[0];
    let has_an_element = static_count(source).is_some_and(|count| count > 0);
    has_an_element && extents(source).last() == extents(node.result).last()
}

/// One instruction on at most one operand that is as large as the result.
fn is_as_cheap_as_a_load(node: &Node) -> bool {
    use Elementwise::{Add, Mul, MulContract, Sub};
    let is_large = |operand: &&Val| {
        let source = operand.made_by(&Op::Broadcast).map_or(**operand, |operands| operands[0]);
        non_unit_rank(source) == non_unit_rank(node.result)
    };
    matches!(node.op, Op::Map(Add | Sub | Mul | MulContract) | Op::Bitcast { .. })
        && node.operands.iter().filter(is_large).count() <= 1
}
