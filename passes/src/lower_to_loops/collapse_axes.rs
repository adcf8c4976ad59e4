//! `collapse-axes`: merges neighbouring axes of a loop nest that memory does not tell apart, so
//! that one long loop runs in place of many short ones.
//!
//! ```mlir
//! kernel.fused 2, 3 {rank = 2} (%i, %j) {        kernel.fused 6 {rank = 1} (%k) {
//!                                                  %xs = kernel.view %x, 0, 6
//!   %e = kernel.read %x, %i, %j                    %e = kernel.read %xs, %k
//!                                          =>      %ys = kernel.view %y, 0, 6
//!   kernel.write %e, %y, %i, %j                    kernel.write %e, %ys, %k
//! }                                              }
//! ```
//!
//! Two axes merge if their indices serve only to address memory, and if in every access a step of
//! the outer one goes as far as all the steps of the inner one. Each access then goes through a
//! view in which the axes that they index are one, so every index stays within its axis.

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;
use tenon_ir::build::{Builder, Poly, Result, Val};
use tenon_ir::{Diagnostic, Elementwise, Func, Level, Op, OpId, Value};

use super::kernels::{Nest, buffer_extent, memory_operand, outermost_kernels};
use crate::in_place::{build_before, pooled, with_builder};
use crate::indexing::reshaped_view;
use crate::{Context, Pass};

/// A position with more terms than this is not analysed, since products of sums grow exponentially.
const MAX_POSITION_TERMS: usize = 64;

pub(super) fn pass() -> Pass {
    Pass::on_functions("collapse-axes", "Merges axes that memory does not tell apart", run)
        .at(Level::Buffer..=Level::Buffer)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    let kernels = outermost_kernels(func);
    with_builder(func, |b| {
        let mut removed = 0;
        for kernel in kernels {
            let mut nests = Nest::all_in(&b.func(), kernel);
            nests.retain(|nest| may_collapse(&b.func(), nest));
            if !nests.is_empty() {
                removed += build_before(b, kernel, || {
                    nests.iter().map(|nest| collapse(b, nest)).sum::<Result<usize>>()
                })?;
            }
        }
        context.count("axes-collapsed", removed);
        Ok(())
    })
}

fn may_collapse(func: &Func, nest: &Nest) -> bool {
    // The attribute counts axes, which must stay as they were chosen.
    let is_parallel = matches!(func.op(nest.id), Op::Fused { parallel: Some(_), .. });
    nest.indices.len() > 1 && !is_parallel
}

/// Collapses what it can of one nest, and gives the number of axes that are gone.
fn collapse(b: &Builder, nest: &Nest) -> Result<usize> {
    let uses: Vec<_> = nest.indices.iter().map(|&index| IndexUses::of(&b.func(), index)).collect();
    let mut accesses = Accesses::default();
    let mut runs: Vec<Range<usize>> = Vec::new();
    for axis in 0..nest.indices.len() {
        match runs.last_mut() {
            Some(run) if continues_previous_axis(b, nest, axis, &uses, &mut accesses) => {
                run.end += 1;
            }
            _ => runs.push(axis..axis + 1),
        }
    }
    if runs.len() == nest.indices.len() {
        return Ok(0);
    }

    // The last index of each run goes on to count all of its points, and the others become 0.
    let is_kept = |axis: usize| runs.iter().any(|run| run.end == axis + 1);
    let dropped: Vec<_> = (0..nest.indices.len())
        .filter(|&axis| !is_kept(axis))
        .map(|axis| nest.indices[axis])
        .collect();
    for access in accesses.values().flatten() {
        access.merge_axes(b, nest, &runs, &dropped)?;
    }
    let extents: Vec<_> =
        runs.iter().map(|run| product(b, nest, nest.id, &nest.extents[run.clone()])).collect();
    let zero = b.index(0).value();
    let mut func = b.func_mut();
    for &index in &dropped {
        func.replace_all_uses(index, zero);
    }
    func.retain_args(nest.region, is_kept);
    nest.set_extents(&mut func, &Val::values(&extents));
    Ok(dropped.len())
}

/// The accesses that have been analysed so far; `None` for one that is too complicated.
type Accesses = IndexMap<OpId, Option<Access>, FxBuildHasher>;

/// Whether one loop can walk both `axis` and the axis before it.
fn continues_previous_axis(
    b: &Builder,
    nest: &Nest,
    axis: usize,
    uses: &[Option<IndexUses>],
    accesses: &mut Accesses,
) -> bool {
    let [Some(outer), Some(inner)] = &uses[axis - 1..=axis] else {
        return false;
    };
    let inner_extent = Poly::of(&b.func(), nest.extents[axis]);
    outer.accesses.union(&inner.accesses).all(|&id| {
        let Some(Access { position, .. }) = accesses.entry(id).or_insert_with(|| Access::of(b, id))
        else {
            return false;
        };
        // A sum that was too long to expand hides its dependence on the indices.
        let is_affine = position
            .atoms()
            .all(|atom| !outer.derived.contains(&atom) && !inner.derived.contains(&atom));
        let stride = |axis: usize| position.split(nest.indices[axis]).map(|(stride, _)| stride);
        match (stride(axis - 1), stride(axis)) {
            (Some(outer), Some(inner)) => is_affine && outer == inner.times(&inner_extent),
            _ => false,
        }
    })
}

fn product<'b>(b: &'b Builder, nest: &Nest, user: OpId, extents: &[Value]) -> Val<'b> {
    let factors: Vec<_> = extents.iter().map(|&extent| pooled(b, extent)).collect();
    if let [only] = factors[..] {
        return only;
    }
    nest.compute_extent(b, user, Val::values(&factors), || b.product(&factors))
}

/// Where an index goes that serves only to address memory.
struct IndexUses {
    accesses: IndexSet<OpId, FxBuildHasher>,
    /// The sums and products on the way.
    derived: FxHashSet<Value>,
}

impl IndexUses {
    /// `None` if the index has any other use.
    fn of(func: &Func, index: Value) -> Option<Self> {
        let mut uses = Self { accesses: IndexSet::default(), derived: FxHashSet::default() };
        let mut pending = vec![index];
        while let Some(value) = pending.pop() {
            for user in func.uses(value) {
                let op = func.op(user.op);
                if memory_operand(op).is_some_and(|memory| user.operand > memory) {
                    uses.accesses.insert(user.op);
                } else if let Op::Map(Elementwise::Add | Elementwise::Sub | Elementwise::Mul) = op {
                    let result = func.results(user.op)[0];
                    if uses.derived.insert(result) {
                        pending.push(result);
                    }
                } else {
                    return None;
                }
            }
        }
        Some(uses)
    }
}

/// A read or a write, with its indices as polynomials.
struct Access {
    id: OpId,
    memory_operand: usize,
    memory: Value,
    indices: SmallVec<[Poly; 4]>,
    /// The row-major position of the element.
    position: Poly,
}

impl Access {
    fn of(b: &Builder, id: OpId) -> Option<Self> {
        let func = b.func();
        let memory_operand = memory_operand(func.op(id)).expect("the op is a read or a write");
        let indices = func.operands(id)[memory_operand + 1..].iter();
        let indices: SmallVec<[_; 4]> = indices.map(|&index| Poly::of(&func, index)).collect();
        let memory = func.operands(id)[memory_operand];
        drop(func);

        let mut position = indices[0].clone();
        for (axis, index) in indices.iter().enumerate().skip(1) {
            let extent = b.poly(buffer_extent(b, memory, axis));
            position = position.times(&extent).plus(index);
            if position.terms().count() > MAX_POSITION_TERMS {
                return None;
            }
        }
        Some(Self { id, memory_operand, memory, indices, position })
    }

    /// Partitions the memory's axes, so that all those which one run of the nest indexes, and any
    /// between them, are in one group.
    fn axis_groups(&self, nest: &Nest, runs: &[Range<usize>]) -> Vec<Range<usize>> {
        let mut joins_previous = vec![false; self.indices.len()];
        for run in runs.iter().filter(|run| run.len() > 1) {
            let run = &nest.indices[run.clone()];
            let is_indexed = |index: &Poly| index.atoms().any(|atom| run.contains(&atom));
            let first = self.indices.iter().position(is_indexed);
            let last = self.indices.iter().rposition(is_indexed);
            if let Some((first, last)) = first.zip(last) {
                joins_previous[first + 1..last + 1].fill(true);
            }
        }
        let mut groups: Vec<Range<usize>> = Vec::new();
        for (axis, joins_previous) in joins_previous.into_iter().enumerate() {
            match groups.last_mut() {
                Some(group) if joins_previous => group.end += 1,
                _ => groups.push(axis..axis + 1),
            }
        }
        groups
    }

    /// Sends the access through a view that has one axis for each run of the nest.
    fn merge_axes(
        &self,
        b: &Builder,
        nest: &Nest,
        runs: &[Range<usize>],
        dropped: &[Value],
    ) -> Result<()> {
        let groups = self.axis_groups(nest, runs);
        if groups.len() == self.indices.len() {
            return Ok(());
        }
        let mut sizes = Vec::new();
        for group in &groups {
            let extents = group.clone().map(|axis| buffer_extent(b, self.memory, axis).value());
            sizes.push(product(b, nest, self.id, &Vec::from_iter(extents)));
        }

        let old = b.func().operands(self.id).to_vec();
        let mut operands = old[..self.memory_operand].to_vec();
        b.before(self.id, || {
            operands.push(reshaped_view(b.val(self.memory), &sizes)?.value());
            for group in groups {
                let unchanged = old[self.memory_operand + 1 + group.start];
                operands.push(if group.len() == 1 {
                    unchanged
                } else {
                    self.merged_index(b, group, dropped)
                });
            }
            b.status()
        })?;
        b.func_mut().set_operands(self.id, &operands);
        Ok(())
    }

    /// The index along the axis that `axes` become, once the `dropped` indices are 0.
    fn merged_index(&self, b: &Builder, axes: Range<usize>, dropped: &[Value]) -> Value {
        let mut merged = b.index(0);
        for axis in axes {
            let index = self.indices[axis].filter(|factor| !dropped.contains(&factor));
            // Nearly always, all but the last are 0, and the last is an index of the nest.
            let index = index.as_atom().map_or_else(|| b.evaluate_poly(&index), |atom| b.val(atom));
            merged = match merged.as_int() {
                Some(0) => index,
                _ => merged * buffer_extent(b, self.memory, axis) + index,
            };
        }
        merged.value()
    }
}
