//! Decides, for each tensor, whether it is stored or computed where it is read.

use rustc_hash::FxHashMap;
use tenon_ir::build::{Builder, Val};
use tenon_ir::{Func, Level, Op, OpId, Region, Type, Value};

use super::access::{Access, Paths, reduces_columns};
use super::groups::{Groups, StageId};
use super::inlining::{SHORT_ROWS, has_short_rows_for_its_routine, inlining_cost};
use super::library::LibraryCall;
use super::updates::{under_whole_views, updated_in_a_loop};
use super::views::{self, static_count};

/// A product with fewer results than this is followed by a plain loop, which costs less than a
/// callback.
const MIN_EPILOGUE_ELEMENTS: i64 = 2048;

/// What becomes of a tensor that `core` computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    /// Each reader computes the elements that it needs.
    Inline,
    /// It is a run of its operand's memory.
    Alias,
    /// A stage stores it.
    Stored(StageId),
    /// A library routine stores it where its one reader then updates it.
    BeforeEpilogue,
}

/// Who reads a tensor.
#[derive(Default)]
pub(super) struct Demand {
    pub accesses: Vec<Access>,
    /// When it is first needed whole, by something that is no stage.
    pub first_other_use: Option<usize>,
}

/// An op under consideration.
pub(super) struct Site<'b> {
    pub op: Op,
    pub operands: Vec<Val<'b>>,
    pub result: Val<'b>,
    pub region: Region,
    time: usize,
}

#[derive(Default)]
pub(super) struct Plan<'b> {
    fates: FxHashMap<Val<'b>, Fate>,
    pub groups: Groups<'b>,
    /// Each tensor that passes from one kernel to another through memory, last first, and why.
    pub reasons: Vec<(Val<'b>, &'static str)>,
    demands: FxHashMap<Val<'b>, Demand>,
    paths: Paths,
    /// When each tensor that a loop updates in place is next updated.
    update_times: FxHashMap<Value, usize>,
}

impl<'b> Plan<'b> {
    /// `order` lists a function's ops as they run.
    pub(super) fn new(b: &'b Builder, order: &[OpId]) -> Self {
        let mut plan = Self::default();
        for (time, &id) in order.iter().enumerate().rev() {
            let (op, operands, region) = {
                let func = b.func();
                (func.op(id).clone(), b.vals(func.operands(id)), func.parent_region(id))
            };
            plan.note_updates(&b.func(), id, time);
            match b.results(id).first().copied().filter(|&result| needs_a_kernel(&op, &result.ty()))
            {
                Some(result) => plan.decide(&Site { op, operands, result, region, time }),
                None => operands.into_iter().for_each(|operand| plan.need_whole(operand, time)),
            }
        }
        plan
    }

    /// `None` for a value that fusion leaves alone.
    pub(super) fn fate(&self, value: Val<'b>) -> Option<Fate> {
        self.fates.get(&value).copied()
    }

    fn note_updates(&mut self, func: &Func, id: OpId, time: usize) {
        if let Some(old) = updated_in_a_loop(func, id) {
            self.update_times.insert(old, time);
        }
        // A loop that updates a carried tensor in place starts with the memory of its initial
        // value.
        if let (Op::While, &[_, body]) = (func.op(id), func.regions(id)) {
            for (carried, &initial) in func.args(body).iter().zip(func.operands(id)) {
                if self.update_times.contains_key(carried) {
                    self.update_times.insert(under_whole_views(func, initial), time);
                }
            }
        }
    }

    fn need_whole(&mut self, value: Val<'b>, time: usize) {
        self.demands.entry(value).or_default().first_other_use = Some(time);
    }

    fn read(&mut self, value: Val<'b>, access: Access) {
        let accesses = &mut self.demands.entry(value).or_default().accesses;
        match accesses
            .iter_mut()
            .find(|known| (known.stage, known.path) == (access.stage, access.path))
        {
            Some(known) => {
                known.distance = known.distance.max(access.distance);
                known.recomputed = known.recomputed.max(access.recomputed);
            }
            None => accesses.push(access),
        }
    }

    fn decide(&mut self, site: &Site<'b>) {
        let mut demand = self.demands.remove(&site.result).unwrap_or_default();
        let is_used = || !site.result.builder().func().uses(site.result.value()).is_empty();
        if site.result.is_index() || site.result.ty().is_scalar() && is_used() {
            // Extents refer to scalars in ways that no operand shows.
            demand = Demand { accesses: Vec::new(), first_other_use: Some(site.time) };
        } else if demand.accesses.is_empty() && demand.first_other_use.is_none() {
            return;
        }
        let (fate, reason) = if let Some(product) = LibraryCall::of(site.result) {
            (
                self.store_product(site, &product, &demand),
                "a runtime routine computes it, and no one elementwise reader can follow in place",
            )
        } else if self.outlives_an_update(site, &demand) {
            // In a group of its own, it is computed here rather than with its readers.
            let stage = self.groups.start(
                site.result,
                site.region,
                site.time,
                !site.result.ty().is_scalar(),
            );
            self.read_operands(site, Access::root(stage));
            (Fate::Stored(stage), "it is copied out of a tensor that is then updated in place")
        } else if has_short_rows_for_its_routine(site, &demand) {
            site.operands.iter().for_each(|&operand| self.need_whole(operand, site.time));
            (
                Fate::Stored(self.groups.start(site.result, site.region, site.time, false)),
                SHORT_ROWS,
            )
        } else {
            match inlining_cost(site, &demand, &self.groups) {
                Ok(recomputed) => return self.inline(site, &demand, recomputed),
                Err(reason)
                    if site.op.is_view()
                        && views::is_contiguous(&site.op, &site.operands, site.result) =>
                {
                    self.need_whole(site.operands[0], site.time);
                    (Fate::Alias, reason)
                }
                Err(reason) => (Fate::Stored(self.store(site, &demand)), reason),
            }
        };
        if matches!(fate, Fate::Stored(stage) if self.groups.stages[stage].is_result)
            && !site.result.ty().is_scalar()
        {
            self.reasons.push((site.result, reason));
        }
        self.fates.insert(site.result, fate);
    }

    /// Whether an op takes a part of a tensor, and is still needed when that is updated. Reading
    /// the part from the tensor then would force the update to copy all of it.
    fn outlives_an_update(&self, site: &Site<'b>, demand: &Demand) -> bool {
        if !matches!(site.op, Op::Slice { .. } | Op::Gather { .. }) {
            return false;
        }
        let func = site.result.builder().func();
        let mut whole = under_whole_views(&func, site.operands[0].value());
        while let Some((Op::Slice { .. }, operands)) = func.producer(whole) {
            whole = under_whole_views(&func, operands[0]);
        }
        let Some(&update_time) = self.update_times.get(&whole) else {
            return false;
        };
        let is_read_late = |access: &Access| self.groups.kernel_time(access.stage) >= update_time;
        demand.first_other_use.is_some() || demand.accesses.iter().any(is_read_late)
    }

    fn inline(&mut self, site: &Site<'b>, demand: &Demand, recomputed: usize) {
        for &access in &demand.accesses {
            self.read_operands(
                site,
                Access { recomputed: access.recomputed + recomputed, ..access },
            );
        }
        self.fates.insert(site.result, Fate::Inline);
    }

    fn read_operands(&mut self, site: &Site<'b>, access: Access) {
        for (position, &operand) in
            site.operands.iter().enumerate().filter(|(_, operand)| !operand.ty().is_scalar())
        {
            let access =
                access.through(&site.op, &site.operands, position, site.result, &mut self.paths);
            self.read(operand, access);
        }
    }

    fn store(&mut self, site: &Site<'b>, demand: &Demand) -> StageId {
        let is_plain = !is_piecewise(&site.op) && !site.result.ty().is_scalar();
        let stage = self.groups.start(site.result, site.region, site.time, is_plain);
        if !is_piecewise(&site.op) {
            if is_plain {
                self.groups.try_join(
                    stage,
                    &demand.accesses,
                    demand.first_other_use,
                    reduces_columns(&site.op, &site.operands),
                );
            }
            self.read_operands(site, Access::root(stage));
            return stage;
        }
        for (position, &operand) in site.operands.iter().enumerate() {
            match site.op {
                Op::Scatter { .. } if position == 0 => self.need_whole(operand, site.time),
                Op::Tile => self.need_whole(operand, site.time),
                // Each part of a concatenation has loops of its own.
                Op::Concat { .. } => self
                    .read(operand, Access { path: usize::MAX - position, ..Access::root(stage) }),
                _ => self.read(operand, Access::root(stage)),
            }
        }
        stage
    }

    fn store_product(
        &mut self,
        site: &Site<'b>,
        product: &LibraryCall<'b>,
        demand: &Demand,
    ) -> Fate {
        let reader = self.epilogue_for(site, demand).filter(|_| product.takes_epilogue());
        let stage =
            reader.unwrap_or_else(|| self.groups.start(site.result, site.region, site.time, false));
        let group = self.groups.stages[stage].group;
        self.groups.groups[group].is_open = false;
        self.groups.groups[group].product = Some(site.result);
        for (position, (operand, layout)) in product.inputs().enumerate() {
            self.read(
                operand,
                Access {
                    layout,
                    path: usize::MAX - position,
                    share: f64::INFINITY,
                    ..Access::root(stage)
                },
            );
        }
        if reader.is_some() { Fate::BeforeEpilogue } else { Fate::Stored(stage) }
    }

    /// The stage that can update a product in place: its only reader, element by element.
    fn epilogue_for(&self, site: &Site<'b>, demand: &Demand) -> Option<StageId> {
        let (&[access], None) = (&demand.accesses[..], demand.first_other_use) else {
            return None;
        };
        let stage = &self.groups.stages[access.stage];
        let group = self.groups.group_of(access.stage);
        let fits = access.path == 0
            && group.is_open
            && group.stages.len() == 1
            && stage.region == site.region
            && stage.value.ty().element() == site.result.ty().element()
            && static_count(site.result).is_none_or(|count| count >= MIN_EPILOGUE_ELEMENTS);
        fits.then_some(access.stage)
    }
}

/// Whether an op with a result of this type is beyond the code generator until it is fused.
fn needs_a_kernel(op: &Op, result: &Type) -> bool {
    let ends_at_core = !op.definition().levels.contains(&Level::Kernel);
    ends_at_core || op.is_elementwise() && !result.is_scalar()
}

/// Whether an op, when stored, is written by other means than one loop nest over its result.
pub(super) fn is_piecewise(op: &Op) -> bool {
    matches!(
        op,
        Op::Pack | Op::Concat { .. } | Op::Pad | Op::Tile | Op::Scatter { .. } | Op::Scan { .. }
    )
}
