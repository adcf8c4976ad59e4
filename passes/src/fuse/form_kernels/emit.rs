//! Builds the kernels that a plan calls for, each in front of the op that it replaces.
//!
//! This module has the ops of the `kernel` dialect, and knows where each tensor's elements are. Its
//! children emit the different kinds of kernel, and the scalar code inside them.

mod calls;
mod elements;
mod loop_nests;
mod piecewise;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::build::{Builder, Hoisting, Result, Val};
use tenon_ir::{Diagnostic, Elementwise, Op, Region, Type, Value};

use super::piecewise::Piecewise;
use super::plan::{GroupKind, Materialization, Plan};
use super::tensors::{declared_type, extents, planned_op, with_unit_axes, without_unit_axes};
use super::views::View;
use crate::Context;
use crate::in_place::build_before;
use crate::indexing::{is_unit, reshaped_view, row_major_position};

/// Emits all kernels, and gives each value that they replace with its replacement.
///
/// Kernels read the old values. Those must be replaced in the order given, since a scalar's
/// replacement may be an earlier value that is itself replaced.
pub(super) fn kernels<'b>(
    b: &'b Builder,
    plan: &Plan<'b>,
    context: &mut Context<'_>,
) -> std::result::Result<Vec<(Value, Value)>, Diagnostic> {
    let mut replacements = Vec::new();
    for &tensor in &plan.materialized {
        let id = b.func().def(tensor.value()).expect("only the results of ops are planned");
        let emitted = build_before(b, id, || Emitter::new(b, plan).materialize(tensor, context))?;
        replacements.extend(emitted.into_iter().map(|(old, new)| (old.value(), new.value())));
    }
    Ok(replacements)
}

/// Where the current kernel keeps a tensor that it computes.
#[derive(Clone)]
enum Storage<'b> {
    /// The one element that the current point needs.
    Register(Val<'b>),
    /// A destination, which holds all of it.
    Destination(Val<'b>),
    Scratch(ScratchRows<'b>),
}

/// Scratch memory for the row of a tensor that one point of a kernel needs, or for a tile of rows.
/// It has no unit axes.
#[derive(Clone)]
struct ScratchRows<'b> {
    memory: Val<'b>,
    /// How many of the tensor's non-unit axes are those of the kernel.
    shared_axes: usize,
    tile: Option<RowTile<'b>>,
}

/// Some neighbouring points along the last of a kernel's shared axes.
#[derive(Clone, Copy)]
struct RowTile<'b> {
    first_row: Val<'b>,
    height: Val<'b>,
}

/// The elements that one loop has computed, by tensor and index.
type Elements<'b> = FxHashMap<(Val<'b>, Vec<Val<'b>>), Val<'b>>;

/// Emits the kernels for one op.
struct Emitter<'p, 'b> {
    b: &'b Builder,
    plan: &'p Plan<'b>,
    storage: FxHashMap<Val<'b>, Storage<'b>>,
    /// The stages that their first consumer has yet to compute and store.
    awaiting_consumer: FxHashSet<Val<'b>>,
    /// One for each open region. The builder would find equal ops by itself, but only after a walk
    /// over each path to a tensor, of which there can be exponentially many.
    elements: Vec<Elements<'b>>,
}

impl<'p, 'b> Emitter<'p, 'b> {
    fn new(b: &'b Builder, plan: &'p Plan<'b>) -> Self {
        Self {
            b,
            plan,
            storage: FxHashMap::default(),
            awaiting_consumer: FxHashSet::default(),
            elements: vec![Elements::default()],
        }
    }

    /// Emits what runs in place of the op that makes `tensor`, and gives each value that this
    /// replaces.
    fn materialize(
        &mut self,
        tensor: Val<'b>,
        context: &mut Context<'_>,
    ) -> Result<Vec<(Val<'b>, Val<'b>)>> {
        let plan = self.plan;
        let Some(Materialization::Stored(stage)) = plan.materialization(tensor) else {
            return Ok(vec![(tensor, self.alias(tensor))]);
        };
        if plan.groups.last_stage(stage).tensor != tensor {
            return Ok(Vec::new());
        }
        let group = plan.groups.group_of(stage);
        let replacement = match &group.kind {
            GroupKind::LoopNest | GroupKind::Solitary => {
                context.count("loop-nests", 1);
                return self.loop_nest(group);
            }
            GroupKind::Scalar => self.compute(tensor, &[])?,
            GroupKind::Piecewise { calls } => {
                let (op, operands) = planned_op(tensor);
                let piecewise = Piecewise::of(&op).expect("the plan has found it to be");
                context.count(piecewise.statistic(), 1);
                if !calls.is_empty() {
                    context.count("library-calls", calls.len());
                    context.count("parts-written-in-place", calls.len());
                }
                self.piecewise(piecewise, &operands, calls, tensor)?
            }
            GroupKind::LibraryCall { call, .. } => {
                context.count("library-calls", 1);
                self.library_call(call, tensor, self.empty(tensor))?
            }
        };
        Ok(vec![(tensor, replacement)])
    }

    /// A contiguous view, in the memory of its source.
    fn alias(&self, tensor: Val<'b>) -> Val<'b> {
        let (op, operands) = planned_op(tensor);
        let view = View::of(&op, &operands, tensor).expect("only a view is aliased");
        let origin = vec![self.b.index(0); extents(tensor).len()];
        let offset = match view.source_index(&origin) {
            Some(first) => row_major_position(self.b, &first, &extents(view.source)),
            // A reshape that merges axes starts where its source does.
            None => self.b.index(0),
        };
        self.view(view.source, offset, tensor)
    }

    /// Memory from `offset` on, with the shape of `like`.
    fn view(&self, memory: Val<'b>, offset: Val<'b>, like: Val<'b>) -> Val<'b> {
        let operands = [vec![memory, offset], extents(like)].concat();
        self.b.emit_value(Op::View, &operands, declared_type(like))
    }

    /// New memory for a tensor.
    fn empty(&self, like: Val<'b>) -> Val<'b> {
        self.b.emit_value(Op::Empty, &extents(like), declared_type(like))
    }

    fn read(&self, memory: Val<'b>, index: &[Val<'b>]) -> Result<Val<'b>> {
        let ty = Type::scalar(memory.element()?);
        Ok(self.b.emit_value(Op::Read, &[&[memory], index].concat(), ty))
    }

    fn write(&self, element: Val<'b>, memory: Val<'b>, index: &[Val<'b>]) {
        self.b.emit(Op::Write, &[&[element, memory], index].concat(), vec![], &[]);
    }

    /// Reads an element of a tensor that is not inlined. `shape` is the tensor itself, or else a
    /// reshape of it that merges axes, in which `index` is given.
    fn read_stored(&self, tensor: Val<'b>, shape: Val<'b>, index: &[Val<'b>]) -> Result<Val<'b>> {
        let is_reshaped = shape != tensor;
        match self.storage.get(&tensor) {
            Some(&Storage::Register(element)) => Ok(element),
            Some(Storage::Scratch(rows)) => {
                let (memory, index) = rows.locate(shape, index, is_reshaped)?;
                self.read(memory, &index)
            }
            Some(&Storage::Destination(memory)) if is_reshaped => {
                self.read(reshaped_view(memory, &extents(shape))?, index)
            }
            Some(&Storage::Destination(memory)) => self.read(memory, index),
            None if is_reshaped => self.read(reshaped_view(tensor, &extents(shape))?, index),
            None => self.read(self.with_known_extents(tensor, tensor)?, index),
        }
    }

    /// Writes an element of a stage to wherever that is kept.
    fn write_stored(&self, element: Val<'b>, tensor: Val<'b>, index: &[Val<'b>]) -> Result<()> {
        match self.storage.get(&tensor) {
            Some(&Storage::Destination(memory)) => self.write(element, memory, index),
            Some(Storage::Scratch(rows)) => {
                let (memory, index) = rows.locate(tensor, index, false)?;
                self.write(element, memory, &index);
            }
            // It is about to be a register.
            Some(Storage::Register(_)) | None => {}
        }
        Ok(())
    }

    /// The memory of a tensor, through a view if that tells later passes more of its extents.
    ///
    /// The builder knows, say, that a tensor which a loop carries keeps the extents of an input.
    /// Symbols in types end at bufferisation, and two axes can be collapsed only if the extent of
    /// the memory is seen to be that of the loop.
    fn with_known_extents(&self, memory: Val<'b>, tensor: Val<'b>) -> Result<Val<'b>> {
        let extents = extents(tensor);
        let func = self.b.func();
        let dims = func.ty(tensor.value()).dims().expect("a stored tensor has a rank");
        let is_evident = |axis: usize| {
            let own_dim = (&Op::Dim { axis }, &[tensor.value()][..]);
            dims[axis].as_static().is_some()
                || func.producer(extents[axis].value()) == Some(own_dim)
        };
        // No position depends on the first extent.
        let are_evident = (1..extents.len()).all(is_evident);
        let is_updated_operand = func
            .producer(tensor.value())
            .and_then(|(op, _)| Piecewise::of(op))
            .is_some_and(Piecewise::updates_in_place);
        drop(func);
        // The op that gives a planned tensor its memory lists the extents.
        let are_listed = self.plan.materialization(tensor).is_some() && !is_updated_operand;
        if are_evident || are_listed { Ok(memory) } else { reshaped_view(memory, &extents) }
    }

    /// A `kernel.fused` over the sizes that are not 1. `body` gets an index for all of them, and
    /// the destinations.
    fn fused(
        &mut self,
        sizes: &[Val<'b>],
        destinations: &[Val<'b>],
        order: Order,
        body: impl FnOnce(&mut Self, &[Val<'b>], &[Val<'b>]) -> Result<()>,
    ) -> Result<Vec<Val<'b>>> {
        if sizes.iter().any(|size| size.as_int() == Some(0)) {
            return Ok(destinations.to_vec());
        }
        let loops = without_unit_axes(sizes, sizes);
        let rank = loops.len();
        let types: Vec<_> = destinations.iter().copied().map(declared_type).collect();
        let (region, _) = self.region(rank, &types, |this, index, destinations| {
            body(this, &with_unit_axes(sizes, index), destinations).map(|()| None)
        })?;
        let op = Op::Fused { rank, ordered: order == Order::RowMajor, parallel: None };
        let id = self.b.emit(op, &[&loops, destinations].concat(), types, &[region]);
        Ok(self.b.results(id))
    }

    /// A `kernel.fold` over the sizes that are not 1. `term` gets an index for all of them.
    fn fold(
        &mut self,
        combine: Elementwise,
        sizes: &[Val<'b>],
        term: impl FnOnce(&mut Self, &[Val<'b>]) -> Result<Val<'b>>,
    ) -> Result<Val<'b>> {
        let loops = without_unit_axes(sizes, sizes);
        let (region, types) = self.region(loops.len(), &[], |this, index, _| {
            term(this, &with_unit_axes(sizes, index)).map(Some)
        })?;
        let id = self.b.emit(Op::Fold { combine: [combine].into() }, &loops, types, &[region]);
        Ok(self.b.results(id)[0])
    }

    /// A `kernel.for_each`, unless there is no axis to loop over.
    fn for_each(
        &mut self,
        extents: &[Val<'b>],
        body: impl FnOnce(&mut Self, &[Val<'b>]) -> Result<()>,
    ) -> Result<()> {
        if extents.is_empty() {
            return body(self, &[]);
        }
        let (region, _) =
            self.region(extents.len(), &[], |this, index, _| body(this, index).map(|()| None))?;
        self.b.emit(Op::ForEach, extents, vec![], &[region]);
        Ok(())
    }

    /// A region that takes `rank` indices and then destinations, and the types that it yields.
    fn region(
        &mut self,
        rank: usize,
        destinations: &[Type],
        body: impl FnOnce(&mut Self, &[Val<'b>], &[Val<'b>]) -> Result<Option<Val<'b>>>,
    ) -> Result<(Region, Vec<Type>)> {
        let b = self.b;
        let mut argument_types = vec![Type::index(); rank];
        argument_types.extend_from_slice(destinations);
        self.elements.push(Elements::default());
        let (region, yielded) = b.region(&argument_types, Hoisting::Off, |args| {
            let yielded = body(self, &args[..rank], &args[rank..])?;
            b.emit(Op::Yield, yielded.as_slice(), vec![], &[]);
            Ok(yielded)
        });
        self.elements.pop();
        yielded.map(|yielded| (region, yielded.map(Val::ty).into_iter().collect()))
    }
}

/// In which order a kernel's points may run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Any,
    RowMajor,
}

impl<'b> ScratchRows<'b> {
    /// The memory and the index there for the element at `index` of `shape`, which is the tensor
    /// or, if `is_reshaped`, a reshape of it that keeps the shared axes.
    fn locate(
        &self,
        shape: Val<'b>,
        index: &[Val<'b>],
        is_reshaped: bool,
    ) -> Result<(Val<'b>, Vec<Val<'b>>)> {
        let b = shape.builder();
        let mut sizes = extents(shape);
        let index = without_unit_axes(&sizes, index);
        sizes.retain(|&size| !is_unit(size));
        let mut sizes = sizes.split_off(self.shared_axes);
        let mut local = index[self.shared_axes..].to_vec();
        if let Some(tile) = self.tile {
            sizes.insert(0, tile.height);
            local.insert(0, index[self.shared_axes - 1] - tile.first_row);
        }
        if !is_reshaped {
            return Ok((self.memory, local));
        }
        // A reshape may drop a dynamic axis that it has checked to be 1, but memory needs an axis.
        if sizes.is_empty() {
            sizes.push(b.index(1));
            local.push(b.index(0));
        }
        Ok((reshaped_view(self.memory, &sizes)?, local))
    }
}
