//! Stages and the kernels that they share.
//!
//! A stage computes one stored tensor. The stages of a group run inside the same loops over their
//! leading axes.

use tenon_ir::Region;
use tenon_ir::build::Val;

use super::access::Access;
use super::views::long_extents;

/// A shorter row than this is not worth a vector loop of its own.
pub(super) const MIN_ROW: i64 = 16;
/// A longer row than this leaves the cache.
const MAX_ROW: i64 = 1 << 15;
const MAX_STAGES: usize = 16;

pub(super) type StageId = usize;

pub(super) struct Stage<'b> {
    pub value: Val<'b>,
    pub region: Region,
    pub group: usize,
    /// The position in program order at which it runs within its group.
    pub time: usize,
    /// Whether anything outside the group reads it.
    pub is_result: bool,
    /// Whether it is computed and stored inside the loops of its first reader.
    pub is_hosted: bool,
}

pub(super) struct Group<'b> {
    /// The last stage to run comes first.
    pub stages: Vec<StageId>,
    /// How many leading long axes the stages share.
    pub depth: usize,
    /// Whether it is a plain loop nest that others may join.
    pub is_open: bool,
    /// The product or convolution whose epilogue it is.
    pub product: Option<Val<'b>>,
}

#[derive(Default)]
pub(super) struct Groups<'b> {
    pub stages: Vec<Stage<'b>>,
    pub groups: Vec<Group<'b>>,
}

impl<'b> Groups<'b> {
    /// Adds a stage in a group of its own.
    pub(super) fn start(
        &mut self,
        value: Val<'b>,
        region: Region,
        time: usize,
        is_open: bool,
    ) -> StageId {
        let stage = self.stages.len();
        let group = self.groups.len();
        self.groups.push(Group {
            stages: vec![stage],
            depth: long_extents(value).len(),
            is_open,
            product: None,
        });
        self.stages.push(Stage { value, region, group, time, is_result: true, is_hosted: false });
        stage
    }

    pub(super) fn group_of(&self, stage: StageId) -> &Group<'b> {
        &self.groups[self.stages[stage].group]
    }

    /// When the kernel that holds a stage runs.
    pub(super) fn kernel_time(&self, stage: StageId) -> usize {
        self.stages[self.group_of(stage).stages[0]].time
    }

    /// Whether a stage has loops of its own, beside others that have too, or is alone.
    pub(super) fn has_inner_axis(&self, stage: StageId) -> bool {
        let group = self.group_of(stage);
        let has_row =
            |&member: &StageId| long_extents(self.stages[member].value).len() > group.depth;
        has_row(&stage) || !group.stages.iter().any(has_row)
    }

    /// Moves the newest stage into the group of its first reader, if it is read there row by row.
    ///
    /// `first_other_use` is when something that is no stage first reads it.
    pub(super) fn try_join(
        &mut self,
        stage: StageId,
        accesses: &[Access],
        first_other_use: Option<usize>,
        needs_inner_axis: bool,
    ) {
        let Some(first) = accesses
            .iter()
            .min_by_key(|access| (self.kernel_time(access.stage), self.stages[access.stage].time))
        else {
            return;
        };
        let reader = &self.stages[first.stage];
        let value = self.stages[stage].value;
        let target = reader.group;
        let host_time = reader.time;
        let group = self.group_of(first.stage);
        let inside: Vec<_> =
            accesses.iter().filter(|access| self.stages[access.stage].group == target).collect();
        let depth = inside
            .iter()
            .map(|access| access.aligned)
            .fold(group.depth.min(long_extents(value).len()), usize::min);
        let members: Vec<_> =
            group.stages.iter().map(|&member| self.stages[member].value).chain([value]).collect();
        let has_row = |&member: &Val| long_extents(member).len() > depth;
        let can_join = group.is_open
            && group.stages.len() < MAX_STAGES
            && reader.region == self.stages[stage].region
            && first_other_use.is_none_or(|time| time > self.kernel_time(first.stage))
            && depth > 0
            && members.iter().all(|&member| is_good_row(&long_extents(member)[depth..]))
            && (!needs_inner_axis || has_row(&value) || !members.iter().any(has_row));
        if !can_join {
            return;
        }
        let readers_at_once =
            inside.iter().filter(|access| self.stages[access.stage].time == host_time).count();
        // A reader takes one repeated constant as it is, and so would never store it.
        let is_hosted =
            first.covers && readers_at_once == 1 && has_row(&value) && value.as_uniform().is_none();
        let is_result = first_other_use.is_some() || inside.len() < accesses.len();
        self.groups.pop();
        self.groups[target].stages.push(stage);
        self.groups[target].depth = depth;
        let joined = &mut self.stages[stage];
        *joined = Stage {
            group: target,
            time: if is_hosted { host_time } else { joined.time },
            is_result,
            is_hosted,
            ..*joined
        };
    }
}

fn is_good_row(extents: &[Val]) -> bool {
    match extents
        .iter()
        .try_fold(1i64, |length, extent| Some(length.saturating_mul(extent.as_int()?)))
    {
        Some(length) => extents.is_empty() || (MIN_ROW..=MAX_ROW).contains(&length),
        None => extents.len() == 1,
    }
}
