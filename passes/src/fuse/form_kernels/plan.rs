//! Decides, for each tensor, whether it is stored or computed where it is read.
//!
//! The walk goes backwards, so all the consumers of a tensor have been decided when its turn comes.
//! What they need of it is gathered in its [`Uses`]. A stored tensor gets a [`Stage`], which starts
//! to read the op's operands; an inlined one passes the accesses of its consumers on to them.

mod access;
mod concatenation;
mod epilogue;
mod groups;
mod inlining;
mod node;
mod reasons;
mod row_tiles;
mod small_products;

use rustc_hash::FxHashMap;
use tenon_ir::build::{Builder, Val};
use tenon_ir::{Func, Op, OpId, Value};
use tenon_runtime::target::Target;

use super::library::LibraryCall;
use super::piecewise::{Piecewise, Reading};
use super::tensors::is_scalar;
use crate::Context;
use crate::fuse::updates::{under_whole_views, updated_in_a_loop};
use access::{Access, Paths, StageId, Uses};
use groups::Groups;
pub(super) use groups::{Group, GroupKind, PartByCall, Stage};
use inlining::{Inlining, has_short_rows_for_its_routine};
use node::Node;
use reasons::{Cause, Reason, Remark};
use small_products::is_small_repeated_product;

/// What becomes of a tensor that `core` computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Materialization {
    /// Each consumer computes the elements that it needs.
    Inlined,
    /// It is a run of its operand's memory.
    Aliased,
    /// A stage stores it.
    Stored(StageId),
    /// A library kernel hands it to its one consumer, in that one's memory or staged in blocks.
    BeforeEpilogue,
}

pub(super) struct Plan<'b> {
    target: Target,
    decisions: FxHashMap<Val<'b>, Materialization>,
    /// The tensors that are aliased or stored, last first.
    pub materialized: Vec<Val<'b>>,
    pub groups: Groups<'b>,
    /// Last first.
    remarks: Vec<Remark>,
    /// Of the tensors that the walk has yet to reach.
    uses: FxHashMap<Val<'b>, Uses>,
    paths: Paths,
    /// For each tensor that a loop updates in place, the op that next does so, and its time.
    next_updates: FxHashMap<Value, (OpId, usize)>,
    /// How many kernels take several rows at a time, if any may.
    row_tiles: Option<usize>,
}

impl<'b> Plan<'b> {
    /// Plans the function that the builder holds. With `tiles_rows`, kernels may take several rows at
    /// a time.
    pub(super) fn new(b: &'b Builder, target: Target, tiles_rows: bool) -> Self {
        let mut plan = Self {
            target,
            decisions: FxHashMap::default(),
            materialized: Vec::new(),
            groups: Groups::new(target),
            remarks: Vec::new(),
            uses: FxHashMap::default(),
            paths: Paths::default(),
            next_updates: FxHashMap::default(),
            row_tiles: None,
        };
        let order = b.func().walk(b.func().body());
        let first = *order.first().expect("a function ends in a terminator");
        // What checks have shown by the end of the function does not hold all over it. An extent
        // that they have found to be 1 must count as a loop at every step of planning, as it does
        // for the emitter.
        b.before(first, || {
            for (time, &id) in order.iter().enumerate().rev() {
                plan.note_updates(&b.func(), id, time);
                match Node::of(b, id, time, target) {
                    Some(node) => plan.decide(&node),
                    None => plan.keep_op(b, id, time),
                }
            }
            plan.row_tiles = tiles_rows.then(|| row_tiles::choose(&mut plan.groups));
        });
        plan
    }

    /// `None` for a value that fusion leaves alone.
    pub(super) fn materialization(&self, value: Val<'b>) -> Option<Materialization> {
        self.decisions.get(&value).copied()
    }

    /// Counts the decisions, and says why each tensor passes through memory.
    pub(super) fn report(&self, b: &Builder, context: &mut Context<'_>) {
        if let Some(count) = self.row_tiles {
            context.count("row-tiles", count);
        }
        let count = |wanted| self.decisions.values().filter(|&&found| found == wanted).count();
        context.count("tensors-inlined", count(Materialization::Inlined));
        context.count("tensors-aliased", count(Materialization::Aliased));
        context.count("epilogues", count(Materialization::BeforeEpilogue));
        context.count("stages-merged", self.groups.merged_stages());
        if context.wants_remarks() {
            for remark in self.remarks.iter().rev() {
                context.remark(remark.diagnostic(&b.func()));
            }
        }
    }

    fn note_updates(&mut self, func: &Func, id: OpId, time: usize) {
        if let Some(old) = updated_in_a_loop(func, id) {
            self.next_updates.insert(old, (id, time));
        }
        // A loop that updates a carried tensor in place starts with the memory of its initial
        // value.
        if let (Op::While, &[_, body]) = (func.op(id), func.regions(id)) {
            for (carried, &initial) in func.args(body).iter().zip(func.operands(id)) {
                if self.next_updates.contains_key(carried) {
                    self.next_updates.insert(under_whole_views(func, initial), (id, time));
                }
            }
        }
    }

    /// An op that stays as it is takes its operands from memory.
    fn keep_op(&mut self, b: &'b Builder, id: OpId, time: usize) {
        let func = b.func();
        let is_return = *func.op(id) == Op::Return;
        let reason = if is_return { Reason::Returned } else { Reason::NeededWhole { by: id } };
        for &operand in func.operands(id) {
            self.need_whole(b.val(operand), time, reason.into());
        }
    }

    fn need_whole(&mut self, tensor: Val<'b>, time: usize, cause: Cause) {
        if !is_scalar(tensor) {
            self.uses.entry(tensor).or_default().need_whole(time, cause);
        }
    }

    fn read(&mut self, tensor: Val<'b>, access: Access) {
        if !is_scalar(tensor) {
            self.uses.entry(tensor).or_default().add(access);
        }
    }

    fn decide(&mut self, node: &Node<'b>) {
        let decision = if is_scalar(node.result) {
            self.decide_scalar(node)
        } else {
            self.uses.remove(&node.result).map(|uses| self.decide_tensor(node, &uses))
        };
        let Some(decision) = decision else {
            return;
        };
        self.decisions.insert(node.result, decision);
        if let Materialization::Aliased | Materialization::Stored(_) = decision {
            self.materialized.push(node.result);
        }
    }

    /// A tensor of rank 0 is a register, and is computed once, where its op stands.
    fn decide_scalar(&mut self, node: &Node<'b>) -> Option<Materialization> {
        let is_used = !node.result.builder().func().uses(node.result.value()).is_empty();
        // Extents refer to indices in ways that no operand shows.
        if !is_used && !node.result.is_index() {
            return None;
        }
        let stage = self.groups.start(node, GroupKind::Scalar);
        self.read_operands(node, Access::root(stage, node.id));
        Some(Materialization::Stored(stage))
    }

    fn decide_tensor(&mut self, node: &Node<'b>, uses: &Uses) -> Materialization {
        if let Some(call) = LibraryCall::of(&node.op, &node.operands, node.result) {
            if is_small_repeated_product(node, self.target) {
                // In a consumer's loop it would have too few columns at a time to hide its latency.
                let stage = self.groups.start(node, GroupKind::LoopNest);
                self.read_operands(node, Access::root(stage, node.id));
                return Materialization::Stored(stage);
            }
            return self.call_library(node, uses, call);
        }
        if let Some(by) = self.update_before_use(node, uses) {
            // In a group of its own, it is computed here rather than with its consumers.
            let stage = self.groups.start(node, GroupKind::LoopNest);
            self.read_operands(node, Access::root(stage, node.id));
            self.remark(uses, Remark::new(node.id, Reason::SourceIsUpdated { by }));
            return Materialization::Stored(stage);
        }
        if has_short_rows_for_its_routine(node, uses) {
            let reason = Reason::ShortRowsForRoutine { routine: node.id };
            self.need_whole(node.operands[0], node.time, reason.into());
            self.remark(uses, Remark::new(node.id, reason));
            return Materialization::Stored(self.groups.start(node, GroupKind::Solitary));
        }
        match Inlining::decide(node, uses, &self.groups, self.target) {
            Inlining::Free => self.inline(node, uses, 0),
            Inlining::Recomputes => self.inline(node, uses, 1),
            Inlining::Refused(cause) => self.materialize(node, uses, cause),
        }
    }

    /// The op that updates a tensor in place while `node`, which takes a part of it, is still
    /// needed. Reading the part from the tensor then would force the update to copy all of it.
    fn update_before_use(&self, node: &Node<'b>, uses: &Uses) -> Option<OpId> {
        if !matches!(node.op, Op::Slice { .. } | Op::Gather { .. }) {
            return None;
        }
        let func = node.result.builder().func();
        let mut source = under_whole_views(&func, node.operands[0].value());
        while let Some((Op::Slice { .. }, operands)) = func.producer(source) {
            source = under_whole_views(&func, operands[0]);
        }
        let (update, update_time) = *self.next_updates.get(&source)?;
        let is_late = |access: &Access| self.groups.kernel_time(access.stage) >= update_time;
        (uses.whole.is_some() || uses.accesses.iter().any(is_late)).then_some(update)
    }

    fn inline(&mut self, node: &Node<'b>, uses: &Uses, recomputed_ops: usize) -> Materialization {
        for &access in &uses.accesses {
            let recomputed_ops = access.recomputed_ops + recomputed_ops;
            self.read_operands(node, Access { recomputed_ops, ..access });
        }
        Materialization::Inlined
    }

    /// Passes an access to an op's result on to its operands.
    fn read_operands(&mut self, node: &Node<'b>, access: Access) {
        for (position, &operand) in node.operands.iter().enumerate() {
            if !is_scalar(operand) {
                let access = access.through(node, position, &mut self.paths);
                self.read(operand, access);
            }
        }
    }

    /// Gives memory to a tensor that cannot be inlined.
    fn materialize(&mut self, node: &Node<'b>, uses: &Uses, cause: Cause) -> Materialization {
        if let Some(view) = node.view().filter(|view| view.is_contiguous()) {
            // To return all of a tensor in another shape is still to return that tensor.
            let is_same_result = cause.is_own_result() && !view.takes_a_part();
            let cause = if is_same_result { cause } else { cause.for_view(node.id) };
            self.need_whole(view.source, node.time, cause);
            return Materialization::Aliased;
        }
        let mut remark = Remark::new(node.id, cause);
        let stage = match Piecewise::of(&node.op) {
            Some(piecewise) => self.store_piecewise(node, piecewise),
            None => {
                let (stage, sharing) = self.groups.join_or_start(node, uses);
                self.read_operands(node, Access::root(stage, node.id));
                remark.sharing = sharing;
                stage
            }
        };
        if self.groups.stage(stage).is_result {
            self.remark(uses, remark);
        }
        Materialization::Stored(stage)
    }

    fn store_piecewise(&mut self, node: &Node<'b>, piecewise: Piecewise) -> StageId {
        let stage = self.groups.start(node, GroupKind::Piecewise { calls: Vec::new() });
        let root = Access::root(stage, node.id);
        for (position, &operand) in node.operands.iter().enumerate() {
            match piecewise.reading(position) {
                Reading::Whole => {
                    self.need_whole(operand, node.time, Reason::NeededWhole { by: node.id }.into());
                }
                Reading::SharedLoops => self.read(operand, root),
                Reading::OwnLoops => self.read(operand, root.in_own_loops(position)),
            }
        }
        stage
    }

    fn call_library(
        &mut self,
        node: &Node<'b>,
        uses: &Uses,
        mut call: LibraryCall<'b>,
    ) -> Materialization {
        if let Some(place) = concatenation::find(node, &call, uses, &self.groups) {
            self.read_inputs(place.stage, node, &call);
            call.callee = call.callee.into_columns(place.columns);
            self.groups.add_part_by_call(place.stage, PartByCall { part: place.part, call });
            return Materialization::BeforeEpilogue;
        }
        let (stage, decision) = match epilogue::find(node, &call, uses, &self.groups) {
            Ok(consumer) => (consumer, Materialization::BeforeEpilogue),
            Err(cause) => {
                self.remark(uses, Remark::of_library_call(node.id, cause));
                let stage = self.groups.start(node, GroupKind::Solitary);
                (stage, Materialization::Stored(stage))
            }
        };
        self.read_inputs(stage, node, &call);
        self.groups.set_library_call(stage, node.id, call);
        decision
    }

    fn read_inputs(&mut self, stage: StageId, node: &Node<'b>, call: &LibraryCall<'b>) {
        for (position, (input, layout)) in call.inputs().enumerate() {
            self.read(input, Access::by_library(stage, node.id, position, layout));
        }
    }

    /// Notes why a tensor is stored, unless it is a result of the function, which has to be.
    fn remark(&mut self, uses: &Uses, remark: Remark) {
        if !uses.whole.is_some_and(|whole| whole.cause.is_own_result()) {
            self.remarks.push(remark);
        }
    }
}
