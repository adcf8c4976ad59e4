//! Replaces the ops of a chain by ops on its cache.

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Diagnostic, Dim, Op, OpId, TensorType, Type, Value};

use super::chain::{Chain, Change, Link};
use crate::in_place::build_before;

/// Makes each change of a chain in the cache of this number, just before the op that stands for it.
pub(super) fn changes(chain: &Chain, cache: usize) -> std::result::Result<(), Diagnostic> {
    let emitter = Emitter { b: chain.state.builder(), chain, cache };
    for link in &chain.links {
        if let Some(change) = &link.change {
            build_before(emitter.b, link.id, || emitter.change(link, change))?;
        }
    }
    Ok(())
}

/// Erases the ops that made the changes, and gives a view of the cache to whatever else read the
/// state. The function must no longer return that.
pub(super) fn reads(chain: &Chain, cache: usize) -> std::result::Result<(), Diagnostic> {
    let b = chain.state.builder();
    let emitter = Emitter { b, chain, cache };
    // Backwards, so that a link's result no longer counts as read by the next link.
    for link in chain.links.iter().rev() {
        // The parts of a stacked state may share their first links.
        if b.func().is_erased(link.id) {
            continue;
        }
        if b.func().uses(link.result.value()).is_empty() {
            b.func_mut().erase(link.id);
        } else if link.change.is_some() {
            let view = build_before(b, link.id, || emitter.result_of(link))?;
            b.func_mut().replace_op(link.id, &[view.value()]);
        }
    }

    // The new ops stand where the argument is first used, or else before the first change.
    let state = chain.state.value();
    if let Some(first) = first_op_to_reach(b, state, cache) {
        let view = build_before(b, first, || emitter.initial_state())?;
        b.func_mut().replace_all_uses(state, view.value());
    }
    Ok(())
}

/// The first op of the body that uses the old state or changes its cache, if any op uses it.
fn first_op_to_reach(b: &Builder, state: Value, number: usize) -> Option<OpId> {
    let func = b.func();
    let users: Vec<_> =
        func.uses(state).iter().filter_map(|it| func.ancestor_in(func.body(), it.op)).collect();
    let changes_it = |id: OpId| {
        matches!(
            *func.op(id),
            Op::CacheResize { cache, .. } | Op::CacheWrite { cache, .. } if cache == number
        )
    };
    if users.is_empty() {
        return None;
    }
    func.ops(func.body()).find(|&id| users.contains(&id) || changes_it(id))
}

struct Emitter<'c, 'b> {
    b: &'b Builder,
    chain: &'c Chain<'b>,
    cache: usize,
}

impl<'b> Emitter<'_, 'b> {
    fn change(&self, link: &Link<'b>, change: &Change<'b>) -> Result<()> {
        match change {
            Change::Append { old, parts, axis } => {
                self.resize(link, true);
                self.append(link, old.dim(*axis), parts, *axis)?;
            }
            Change::Extend => self.resize(link, true),
            Change::Truncate => self.resize(link, false),
            Change::Scatter(scatter) => {
                let op = Op::CacheWrite { cache: self.cache, wrap: scatter.wrap, appends: false };
                self.b.emit(op, &scatter.blocks_and_origins()?, vec![], &[]);
            }
        }
        Ok(())
    }

    fn growth_axis(&self) -> usize {
        self.chain.axis.expect("a chain that resizes has an axis")
    }

    fn resize(&self, link: &Link<'b>, appends: bool) {
        let length = link.window.extent_along(link.result, self.growth_axis());
        self.b.emit(Op::CacheResize { cache: self.cache, appends }, &[length], vec![], &[]);
    }

    /// Writes the parts one after another along their `axis`, from `start` on.
    fn append(&self, link: &Link, start: Val<'b>, parts: &[Val<'b>], axis: usize) -> Result<()> {
        let b = self.b;
        let mut origin = vec![b.index(0); link.window.rank];
        origin[self.growth_axis()] = start;
        if let Some(part) = link.window.part {
            origin[part.axis] = b.index(part.start);
        }
        for &part in parts {
            let operands = [link.window.to_block(part)?, b.op(Op::Pack, &origin)];
            let op = Op::CacheWrite { cache: self.cache, wrap: false, appends: true };
            b.emit(op, &operands, vec![], &[]);
            origin[self.growth_axis()] = origin[self.growth_axis()] + part.dim(axis);
        }
        Ok(())
    }

    /// The argument, as a view of the cache.
    fn initial_state(&self) -> Result<Val<'b>> {
        let memory = self.memory()?;
        let Some(axis) = self.chain.axis else {
            return Ok(memory);
        };
        let length = match self.chain.state.ty().dims().and_then(|dims| dims[axis].as_static()) {
            Some(length) => self.b.index(length),
            None => self.b.emit_value(Op::CacheLength { cache: self.cache }, &[], Type::index()),
        };
        Ok(memory.slice(axis, 0, length, 1))
    }

    /// The result of a link, as a view of the cache once its change has been made.
    fn result_of(&self, link: &Link<'b>) -> Result<Val<'b>> {
        let mut elements = self.memory()?;
        for (axis, extent) in self.chain.state.dims()?.into_iter().enumerate() {
            if self.chain.axis == Some(axis) {
                let length = link.window.extent_along(link.result, axis);
                elements = elements.slice(axis, 0, length, 1);
            } else {
                // This never fails. It makes the two extents one value.
                let found = elements.dim(axis);
                let message = "the extent of a cache has changed from {} to {}";
                self.b.check(extent.equal(found), message, &[extent, found])?;
            }
        }
        Ok(link.window.view(elements))
    }

    /// The cache with its spare room.
    fn memory(&self) -> Result<Val<'b>> {
        let state = self.chain.state;
        let mut dims = state.ty().without_symbols().dims().expect("a cache has a rank").to_vec();
        if let Some(axis) = self.chain.axis {
            dims[axis] = Dim::Dynamic;
        }
        let ty = TensorType::ranked(state.element()?, dims).into();
        let memory = self.b.emit_value(Op::CacheRead { cache: self.cache }, &[], ty);
        Ok(self.b.adopt(memory.value()))
    }
}
