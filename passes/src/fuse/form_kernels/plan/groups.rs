//! Stages, and the kernels that they share.
//!
//! A stage computes one stored tensor. The stages of a group run one after the other inside the
//! same loops over their leading axes, so that each point of those loops takes one row of each.

use tenon_ir::build::Val;
use tenon_ir::{OpId, Region};
use tenon_runtime::target::Target;

use super::access::{Access, StageId, Uses};
use super::node::Node;
use super::reasons::{Reason, Sharing};
use crate::fuse::form_kernels::library::LibraryCall;
use crate::fuse::form_kernels::tensors::{non_unit_extents, non_unit_rank};
use crate::fuse::rows::min_vector_row;

/// A longer row than this leaves the cache before the next stage reads it.
const MAX_ROW: i64 = 1 << 15;
const MAX_STAGES: usize = 16;

pub(crate) struct Stage<'b> {
    pub tensor: Val<'b>,
    /// Whether anything outside the group reads it. If not, it needs only scratch memory.
    pub is_result: bool,
    /// Whether it is computed and stored inside the loops of its first consumer, and has none of
    /// its own.
    pub is_computed_at_consumer: bool,
    pub(super) id: OpId,
    pub(super) region: Region,
    /// Whether its op is a reduction of rows that each take a vector loop.
    pub(super) reduces_vector_rows: bool,
    group: usize,
    /// The position in program order at which it runs within its group.
    time: usize,
}

pub(crate) struct Group<'b> {
    pub kind: GroupKind<'b>,
    /// The last stage to run comes first.
    pub stages: Vec<StageId>,
    /// How many leading non-unit axes the stages share.
    pub shared_axes: usize,
    /// How many rows go through each stage together, if more than one.
    pub row_tile: Option<i64>,
}

pub(crate) enum GroupKind<'b> {
    /// A loop nest over the elements of its stages. It is the one kind that others may join.
    LoopNest,
    /// A loop nest that must have one stage.
    Solitary,
    /// Code for a tensor of rank 0.
    Scalar,
    Piecewise {
        /// The parts of a concatenation that library kernels write in place.
        calls: Vec<PartByCall<'b>>,
    },
    /// The one stage is either the call itself or its epilogue.
    LibraryCall { id: OpId, call: LibraryCall<'b> },
}

/// A library call whose result, after an epilogue, is some columns of a concatenation.
pub(crate) struct PartByCall<'b> {
    /// The position of the part among the operands.
    pub part: usize,
    pub call: LibraryCall<'b>,
}

pub(crate) struct Groups<'b> {
    target: Target,
    stages: Vec<Stage<'b>>,
    pub(super) groups: Vec<Group<'b>>,
}

/// Where a new stage goes in the group of its first consumer.
struct Placement {
    group: usize,
    shared_axes: usize,
    /// The time of the consumer, if it is to be computed there.
    computed_at: Option<usize>,
}

impl<'b> Groups<'b> {
    pub(super) fn new(target: Target) -> Self {
        Self { target, stages: Vec::new(), groups: Vec::new() }
    }

    pub(crate) fn stage(&self, stage: StageId) -> &Stage<'b> {
        &self.stages[stage.0]
    }

    pub(crate) fn group_of(&self, stage: StageId) -> &Group<'b> {
        &self.groups[self.stage(stage).group]
    }

    /// The last stage to run in the group of `stage`. The kernel stands where its op stood.
    pub(crate) fn last_stage(&self, stage: StageId) -> &Stage<'b> {
        self.stage(self.group_of(stage).stages[0])
    }

    /// A group's stages, in the order in which they run.
    pub(crate) fn stages_of(&self, group: &Group<'b>) -> Vec<&Stage<'b>> {
        group.stages.iter().rev().map(|&stage| self.stage(stage)).collect()
    }

    /// When the kernel that holds a stage runs.
    pub(super) fn kernel_time(&self, stage: StageId) -> usize {
        self.last_stage(stage).time
    }

    /// How many stages have joined the group of another.
    pub(super) fn merged_stages(&self) -> usize {
        self.stages.len() - self.groups.len()
    }

    /// Whether no other stage has a loop further in than this one, which the vectoriser would take
    /// instead.
    pub(super) fn has_innermost_loop(&self, stage: StageId) -> bool {
        let group = self.group_of(stage);
        let has_row =
            |&stage: &StageId| non_unit_rank(self.stage(stage).tensor) > group.shared_axes;
        has_row(&stage) || !group.stages.iter().any(has_row)
    }

    /// Adds a stage in a group of its own.
    pub(super) fn start(&mut self, node: &Node<'b>, kind: GroupKind<'b>) -> StageId {
        let shared_axes = non_unit_rank(node.result);
        self.groups.push(Group { kind, stages: Vec::new(), shared_axes, row_tile: None });
        self.add_stage(node, self.groups.len() - 1)
    }

    fn add_stage(&mut self, node: &Node<'b>, group: usize) -> StageId {
        let stage = StageId(self.stages.len());
        self.groups[group].stages.push(stage);
        self.stages.push(Stage {
            tensor: node.result,
            is_result: true,
            is_computed_at_consumer: false,
            id: node.id,
            region: node.region,
            reduces_vector_rows: node.reduces_vector_rows(self.target),
            group,
            time: node.time,
        });
        stage
    }

    pub(super) fn set_library_call(&mut self, stage: StageId, id: OpId, call: LibraryCall<'b>) {
        let group = self.stage(stage).group;
        self.groups[group].kind = GroupKind::LibraryCall { id, call };
    }

    pub(super) fn add_part_by_call(&mut self, stage: StageId, part: PartByCall<'b>) {
        let group = self.stage(stage).group;
        let GroupKind::Piecewise { calls } = &mut self.groups[group].kind else {
            unreachable!("only a concatenation has parts");
        };
        calls.push(part);
    }

    /// Adds a stage to the group of its first consumer, if that reads it row by row, and otherwise
    /// to a group of its own. Also gives what a remark should say of that.
    pub(super) fn join_or_start(
        &mut self,
        node: &Node<'b>,
        uses: &Uses,
    ) -> (StageId, Option<Sharing>) {
        let run_order = |it: &&Access| (self.kernel_time(it.stage), self.stage(it.stage).time);
        let Some(first) = uses.accesses.iter().min_by_key(run_order) else {
            return (self.start(node, GroupKind::LoopNest), None);
        };
        let placement = match self.place(node, uses, first) {
            Ok(placement) => placement,
            Err(reason) => {
                return (self.start(node, GroupKind::LoopNest), Some(Sharing::Refused(reason)));
            }
        };

        let is_outside = |access: &&Access| self.stage(access.stage).group != placement.group;
        let outsider = uses.accesses.iter().find(is_outside);
        let sharing = outsider.map(|outsider| Sharing::OnlyWith {
            kernel: self.last_stage(first.stage).id,
            other_kernel: self.last_stage(outsider.stage).id,
        });
        self.groups[placement.group].shared_axes = placement.shared_axes;
        let id = self.add_stage(node, placement.group);
        let stage = &mut self.stages[id.0];
        stage.is_result = uses.whole.is_some() || outsider.is_some();
        stage.is_computed_at_consumer = placement.computed_at.is_some();
        stage.time = placement.computed_at.unwrap_or(node.time);
        (id, sharing)
    }

    /// Fits a tensor into the group of `first`, the earliest of its accesses.
    fn place(&self, node: &Node<'b>, uses: &Uses, first: &Access) -> Result<Placement, Reason> {
        let consumer = self.stage(first.stage);
        let group = self.group_of(first.stage);
        let kernel = self.last_stage(first.stage).id;
        if let Some(closed) = self.why_closed(first) {
            return Err(closed);
        }
        if group.stages.len() >= MAX_STAGES {
            return Err(Reason::KernelIsFull { kernel });
        }
        if consumer.region != node.region {
            return Err(Reason::ReadInInnerRegion { by: first.consumer });
        }
        if let Some(whole) = uses.whole.filter(|it| it.time <= self.kernel_time(first.stage)) {
            return Err(whole.cause.reason);
        }

        let is_inside = |access: &&Access| self.stage(access.stage).group == consumer.group;
        let inside: Vec<_> = uses.accesses.iter().filter(is_inside).collect();
        let least_aligned = inside.iter().min_by_key(|it| it.aligned_axes).unwrap_or(&first);
        let shared_axes =
            least_aligned.aligned_axes.min(group.shared_axes).min(non_unit_rank(node.result));
        if shared_axes == 0 {
            return Err(Reason::NoSharedAxis { consumer: least_aligned.consumer });
        }

        let mut members: Vec<_> = group.stages.iter().map(|&it| self.stage(it).tensor).collect();
        members.push(node.result);
        for &member in &members {
            self.check_row(&non_unit_extents(member)[shared_axes..], kernel)?;
        }
        let has_row = |&member: &Val| non_unit_rank(member) > shared_axes;
        if node.reduces_columns() && !has_row(&node.result) && members.iter().any(has_row) {
            return Err(Reason::NoVectorAxis { consumer: first.consumer });
        }

        // The consumer's loops can store each element as they compute it, if they pass each once.
        let first_readers = inside.iter().filter(|it| self.stage(it.stage).time == consumer.time);
        let is_walked_once = first.is_one_to_one && first_readers.count() == 1;
        // A consumer takes one repeated constant as it is, and so would never store it.
        let is_uniform = node.result.as_uniform().is_some();
        let computed_at =
            (is_walked_once && has_row(&node.result) && !is_uniform).then_some(consumer.time);
        Ok(Placement { group: consumer.group, shared_axes, computed_at })
    }

    /// Objects to a row of these extents, unless it fills a vector loop and stays in the cache.
    fn check_row(&self, row: &[Val], kernel: OpId) -> Result<(), Reason> {
        let length =
            row.iter().try_fold(1, |length: i64, it| Some(length.saturating_mul(it.as_int()?)));
        match length {
            // With no row, the stage is a register.
            _ if row.is_empty() => Ok(()),
            Some(length) if length < min_vector_row(self.target) => {
                Err(Reason::RowsTooShort { kernel, length })
            }
            Some(length) if length > MAX_ROW => Err(Reason::RowsTooLong { kernel, length }),
            // One dynamic axis is most likely a true row. Several may be a whole image.
            None if row.len() > 1 => Err(Reason::RowsOfUnknownLength { kernel }),
            _ => Ok(()),
        }
    }

    /// Why nothing can join the group that makes an access, if that is so.
    pub(super) fn why_closed(&self, access: &Access) -> Option<Reason> {
        let consumer = access.consumer;
        let kernel = self.stage(access.stage).id;
        match self.group_of(access.stage).kind {
            GroupKind::LoopNest => None,
            GroupKind::Solitary => Some(Reason::ShortRowsForRoutine { routine: kernel }),
            GroupKind::Scalar => Some(Reason::ConsumerInScalarCode { consumer, kernel }),
            GroupKind::Piecewise { .. } => Some(Reason::ConsumerInPiecewise { consumer, kernel }),
            GroupKind::LibraryCall { id, .. } if id == consumer => {
                Some(Reason::ReadFromMemory { by: id })
            }
            GroupKind::LibraryCall { id, .. } => {
                Some(Reason::ConsumerIsEpilogue { consumer, call: id })
            }
        }
    }

    /// Says who makes two different accesses to one tensor.
    pub(super) fn several_consumers(&self, first: &Access, second: &Access) -> Reason {
        if first.consumer != second.consumer {
            // The walk has met them last first.
            return Reason::SeveralConsumers([second.consumer, first.consumer]);
        }
        let consumer = first.consumer;
        if first.stage == second.stage {
            return Reason::ReadAtSeveralIndices { consumer };
        }
        let stages = [second, first].map(|access| self.stage(access.stage).id);
        Reason::ConsumerIsRecomputed { consumer, stages }
    }
}
