//! The kernel for a group of stages.

use tenon_ir::build::{Result, Val};
use tenon_ir::{Op, Type};

use super::elements::{Emitter, Home};
use super::groups::{Group, Stage};
use super::plan::{Fate, is_piecewise};
use super::views::{self, declared_type, extents, long_extents, position, spread_index};

impl<'b> Emitter<'_, 'b> {
    /// Emits what runs in place of the op that makes `value`, and gives each value that this replaces.
    pub(super) fn replacements_of(&self, value: Val<'b>) -> Result<Vec<(Val<'b>, Val<'b>)>> {
        let (Some(fate), Some((op, operands))) = (self.plan.fate(value), value.producer()) else { return Ok(vec![]) };
        let replacement = match fate {
            Fate::Inline | Fate::BeforeEpilogue => return Ok(vec![]),
            Fate::Alias => self.alias(&op, &operands, value),
            Fate::Stored(stage) => match self.plan.groups.group_of(stage) {
                group if group.stages[0] != stage => return Ok(vec![]),
                &Group { product: Some(product), .. } => self.product(product, value)?,
                _ if is_piecewise(&op) => self.piecewise(&op, &operands, value)?,
                _ if value.ty().is_scalar() => self.compute(value, &[])?,
                group => return self.group(group),
            },
        };
        Ok(vec![(value, replacement)])
    }

    fn alias(&self, op: &Op, operands: &[Val<'b>], result: Val<'b>) -> Val<'b> {
        let origin = vec![self.b.index(0); extents(result).len()];
        let first = views::source_index(op, operands, result, &origin).unwrap_or_default();
        self.view(operands[0], position(result, &first, &extents(operands[0])), result)
    }

    /// Memory from `offset` on, with the shape of `like`.
    pub(super) fn view(&self, memory: Val<'b>, offset: Val<'b>, like: Val<'b>) -> Val<'b> {
        self.b.emit_value(Op::View, &[vec![memory, offset], extents(like)].concat(), declared_type(like))
    }

    /// Memory for a tensor.
    pub(super) fn empty(&self, like: Val<'b>) -> Val<'b> {
        self.b.emit_value(Op::Empty, &extents(like), declared_type(like))
    }

    /// A `kernel.fused` over the sizes that are not 1. `body` gets an index for all of them, and the destinations.
    pub(super) fn kernel(
        &self,
        sizes: &[Val<'b>],
        destinations: &[Val<'b>],
        ordered: bool,
        body: impl FnOnce(&[Val<'b>], &[Val<'b>]) -> Result<()>,
    ) -> Result<Vec<Val<'b>>> {
        if sizes.iter().any(|size| size.as_int() == Some(0)) {
            return Ok(destinations.to_vec());
        }
        let long: Vec<_> = sizes.iter().copied().filter(|&size| !views::is_unit(size)).collect();
        let types: Vec<_> = destinations.iter().map(|&destination| declared_type(destination)).collect();
        let (region, _) = self.body(&[vec![Type::index(); long.len()], types.clone()].concat(), |args| {
            let (index, destinations) = args.split_at(long.len());
            body(&spread_index(sizes, index), destinations).map(|()| vec![])
        })?;
        let operands = [&long, destinations].concat();
        Ok(self.b.results(self.b.emit(Op::Fused { rank: long.len(), ordered }, &operands, types, &[region])))
    }

    fn group(&self, group: &Group<'b>) -> Result<Vec<(Val<'b>, Val<'b>)>> {
        let stages: Vec<_> = group.stages.iter().rev().map(|&stage| &self.plan.groups.stages[stage]).collect();
        let results: Vec<_> = stages.iter().filter(|stage| stage.is_result).map(|stage| stage.value).collect();
        let destinations: Vec<_> = results.iter().map(|&result| self.empty(result)).collect();
        let shared = &long_extents(stages[stages.len() - 1].value)[..group.depth];
        let stored = self.kernel(shared, &destinations, false, |point, destinations| {
            self.homes
                .borrow_mut()
                .extend(results.iter().zip(destinations).map(|(&result, &memory)| (result, Home::Memory(memory, 0))));
            stages.iter().try_for_each(|stage| self.stage(stage, point))
        })?;
        Ok(results.into_iter().zip(stored).collect())
    }

    /// Computes the part of a stage that belongs to one point of the shared loops.
    fn stage(&self, stage: &Stage<'b>, point: &[Val<'b>]) -> Result<()> {
        let (value, sizes) = (stage.value, extents(stage.value));
        let row = &long_extents(value)[point.len()..];
        if row.is_empty() {
            let element = self.compute_and_store(value, &spread_index(&sizes, point))?;
            self.homes.borrow_mut().insert(value, Home::Register(element));
            return Ok(());
        }
        if !stage.is_result {
            let scratch = self.b.emit_value(Op::Scratch, row, self.b.type_of_extents(value.element()?, row)?.into());
            self.homes.borrow_mut().insert(value, Home::Memory(scratch, point.len()));
        }
        if stage.is_hosted {
            self.hosted.borrow_mut().insert(value);
            return Ok(());
        }
        let store = |inner: &[Val<'b>]| {
            self.compute_and_store(value, &spread_index(&sizes, &[point, inner].concat())).map(|_| vec![])
        };
        self.inner_loops(&[], row, store).map(drop)
    }
}
