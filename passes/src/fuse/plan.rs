//! Decides, for each tensor, whether it is stored or computed where it is read.

use rustc_hash::FxHashMap;
use tenon_ir::build::{Builder, Val};
use tenon_ir::{Elementwise, Op, OpId, Region, Type};

use super::access::{Access, Layout, Paths, reduces_columns};
use super::groups::{Groups, StageId};
use super::library::{self, Product};
use super::views::{self, long_extents, static_count};

/// How long a chain of ops, and how many different readings of one tensor, a kernel may absorb.
const MAX_DISTANCE: usize = 96;
const MAX_ACCESSES: usize = 16;
/// How many cheap ops in a row may be computed twice rather than stored.
const MAX_RECOMPUTED: usize = 2;
/// On a shorter row than this, calling a maths routine costs more than its work.
const MIN_ROUTINE_ROW: i64 = 32;
/// A product with fewer results than this is followed by a plain loop, which costs less than a callback.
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
struct Demand {
    accesses: Vec<Access>,
    /// When it is first needed whole, by something that is no stage.
    first_other_use: Option<usize>,
}

/// An op under consideration.
struct Site<'b> {
    op: Op,
    operands: Vec<Val<'b>>,
    result: Val<'b>,
    region: Region,
    time: usize,
}

#[derive(Default)]
pub(super) struct Plan<'b> {
    fates: FxHashMap<Val<'b>, Fate>,
    pub groups: Groups<'b>,
    demands: FxHashMap<Val<'b>, Demand>,
    paths: Paths,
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
            match b.results(id).first().copied().filter(|&result| needs_a_kernel(&op, &result.ty())) {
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

    fn need_whole(&mut self, value: Val<'b>, time: usize) {
        self.demands.entry(value).or_default().first_other_use = Some(time);
    }

    fn read(&mut self, value: Val<'b>, access: Access) {
        let accesses = &mut self.demands.entry(value).or_default().accesses;
        match accesses.iter_mut().find(|known| (known.stage, known.path) == (access.stage, access.path)) {
            Some(known) => {
                known.distance = known.distance.max(access.distance);
                known.recomputed = known.recomputed.max(access.recomputed);
            }
            None => accesses.push(access),
        }
    }

    fn decide(&mut self, site: &Site<'b>) {
        let mut demand = self.demands.remove(&site.result).unwrap_or_default();
        if site.result.ty().is_scalar() {
            // Extents refer to scalars in ways that no operand shows.
            demand = Demand { accesses: Vec::new(), first_other_use: Some(site.time) };
        } else if demand.accesses.is_empty() && demand.first_other_use.is_none() {
            return;
        }
        let fate = if let Some(product) = Product::of(site.result) {
            self.store_product(site, &product, &demand)
        } else if has_short_rows_for_its_routine(site, &demand) {
            site.operands.iter().for_each(|&operand| self.need_whole(operand, site.time));
            Fate::Stored(self.groups.start(site.result, site.region, site.time, false))
        } else if let Some(recomputed) = self.inlining_cost(site, &demand) {
            for access in demand.accesses {
                self.read_operands(site, Access { recomputed: access.recomputed + recomputed, ..access });
            }
            Fate::Inline
        } else if views::is_view(&site.op) && views::is_contiguous(&site.op, &site.operands, site.result) {
            self.need_whole(site.operands[0], site.time);
            Fate::Alias
        } else {
            Fate::Stored(self.store(site, &demand))
        };
        self.fates.insert(site.result, fate);
    }

    fn read_operands(&mut self, site: &Site<'b>, access: Access) {
        for (position, &operand) in site.operands.iter().enumerate().filter(|(_, operand)| !operand.ty().is_scalar()) {
            let access = access.through(&site.op, &site.operands, position, site.result, &mut self.paths);
            self.read(operand, access);
        }
    }

    /// If the readers should compute the op themselves: 1 where that repeats work, else 0.
    fn inlining_cost(&self, site: &Site<'b>, demand: &Demand) -> Option<usize> {
        let accesses = &demand.accesses;
        let is_absorbable = demand.first_other_use.is_none()
            && accesses.len() <= MAX_ACCESSES
            && accesses.iter().all(|access| access.distance < MAX_DISTANCE && access.layout != Layout::RowMajor);
        let needs_strides = accesses.iter().any(|access| access.layout == Layout::Strided);
        let share: f64 = accesses.iter().map(|access| access.share).sum();
        if !is_absorbable {
            return None;
        }
        if views::is_view(&site.op) {
            let has_strides = site.op != Op::Tile && !site.operands[0].ty().is_scalar();
            // Gathering scattered elements once beats doing so for every row that they are broadcast to.
            let is_slow = share.is_infinite() && views::scatters_neighbours(&site.op, &site.operands, site.result);
            return (if needs_strides { has_strides } else { !is_slow }).then_some(0);
        }
        let is_local = accesses.iter().all(|access| self.groups.stages[access.stage].region == site.region);
        let is_once = is_local && share <= 1.0 + 1e-9;
        let has_room_for_a_loop = |access: &Access| {
            !access.is_in_reduction
                && (!reduces_columns(&site.op, &site.operands) || self.groups.has_inner_axis(access.stage))
        };
        let may_repeat = is_local && share <= 3.0 && accesses.iter().all(|access| access.recomputed < MAX_RECOMPUTED);
        match site.op {
            _ if needs_strides => None,
            Op::Iota => Some(0),
            Op::Pad => pads_only_outer_axes(site).then_some(0),
            Op::Reduce { .. } | Op::MatMul => (is_once && accesses.iter().all(has_room_for_a_loop)).then_some(0),
            _ if is_piecewise(&site.op) => None,
            // A routine takes a run of neighbours, which a column is not.
            _ if calls_a_routine(site) && accesses.iter().any(|access| access.is_in_column) => None,
            _ if is_once => Some(0),
            _ => (may_repeat && is_as_cheap_as_a_load(site)).then_some(1),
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
                Op::Concat { .. } => self.read(operand, Access { path: usize::MAX - position, ..Access::root(stage) }),
                _ => self.read(operand, Access::root(stage)),
            }
        }
        stage
    }

    fn store_product(&mut self, site: &Site<'b>, product: &Product<'b>, demand: &Demand) -> Fate {
        let reader = self.epilogue_for(site, demand);
        let stage = reader.unwrap_or_else(|| self.groups.start(site.result, site.region, site.time, false));
        let group = self.groups.stages[stage].group;
        self.groups.groups[group].is_open = false;
        self.groups.groups[group].product = Some(site.result);
        for (position, (operand, layout)) in product.operands().into_iter().enumerate() {
            self.read(
                operand,
                Access { layout, path: usize::MAX - position, share: f64::INFINITY, ..Access::root(stage) },
            );
        }
        if reader.is_some() { Fate::BeforeEpilogue } else { Fate::Stored(stage) }
    }

    /// The stage that can update a product in place: its only reader, element by element.
    fn epilogue_for(&self, site: &Site<'b>, demand: &Demand) -> Option<StageId> {
        let (&[access], None) = (&demand.accesses[..], demand.first_other_use) else { return None };
        let (stage, group) = (&self.groups.stages[access.stage], self.groups.group_of(access.stage));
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
pub(crate) fn needs_a_kernel(op: &Op, result: &Type) -> bool {
    let is_tensor_op = matches!(op, Op::Iota | Op::Gather { .. } | Op::Reduce { .. }) || library::is_product(op);
    is_tensor_op || views::is_view(op) || is_piecewise(op) || op.is_elementwise() && !result.is_scalar()
}

/// Whether an op, when stored, is written by other means than one loop nest over its result.
pub(super) fn is_piecewise(op: &Op) -> bool {
    matches!(op, Op::Pack | Op::Concat { .. } | Op::Pad | Op::Tile | Op::Scatter { .. } | Op::Scan { .. })
}

fn calls_a_routine(site: &Site) -> bool {
    matches!(site.op, Op::Map(function) if site.result.element().is_ok_and(|element| function.is_routine(element)))
}

/// Whether fusing a routine would have it called on one short row at a time. It then gets its whole operand at once.
fn has_short_rows_for_its_routine(site: &Site, demand: &Demand) -> bool {
    let extents = long_extents(site.result);
    let is_short = extents.len() > 1 && extents[extents.len() - 1].as_int().is_some_and(|row| row < MIN_ROUTINE_ROW);
    let is_many = static_count(site.result).is_none_or(|count| count >= 8 * MIN_ROUTINE_ROW);
    let is_computed_by_row = |operand: &Val| {
        let is_stretched =
            |input: &Val| input.made_by(&Op::Broadcast).is_some_and(|source| !source[0].ty().is_scalar());
        operand.producer().is_some_and(|(op, inputs)| op.is_elementwise() && inputs.iter().any(is_stretched))
    };
    let is_read_by_row = demand.accesses.iter().any(|access| access.is_in_reduction);
    calls_a_routine(site)
        && site.operands.len() == 1
        && is_short
        && is_many
        && (is_read_by_row || site.operands.iter().any(is_computed_by_row))
}

/// Whether a reader can choose between the fill and a whole run of elements, reading some element in either case.
fn pads_only_outer_axes(site: &Site) -> bool {
    let (source, last) = (site.operands[0], site.result.ty().rank().unwrap_or(1) - 1);
    static_count(source).is_some_and(|count| count > 0) && source.dim(last) == site.result.dim(last)
}

/// One instruction on at most one operand that is as large as the result.
fn is_as_cheap_as_a_load(site: &Site) -> bool {
    let is_large = |operand: &&Val| {
        let source = operand.made_by(&Op::Broadcast).map_or(**operand, |operands| operands[0]);
        long_extents(source).len() == long_extents(site.result).len()
    };
    matches!(site.op, Op::Map(Elementwise::Add | Elementwise::Sub | Elementwise::Mul))
        && site.operands.iter().filter(is_large).count() <= 1
}
