//! The ways out of a function that fails, all through cold blocks, and the poll for a reason to
//! stop.

use std::sync::Arc;

use cranelift_codegen::ir::{self, InstBuilder, types};
use tenon_ir::{ElementType, Loc, OpId, Value};
use tenon_runtime::exec::layout;
use tenon_runtime::exec::routines::{self, Routine};

use super::{Emitter, Result};
use crate::clif::Word;
use crate::program::{Site, Sites};

impl Emitter<'_> {
    pub(super) fn check_op(&mut self, id: OpId, message: &Arc<str>) -> Result<()> {
        let condition = self.func.operands(id)[0];
        let shown = &self.func.operands(id)[1..];
        if self.word(condition)? == Word::Known(1) {
            return Ok(());
        }
        let holds = self.condition(condition)?;
        self.unless(holds, true, |emitter| emitter.report(id, message, shown))
    }

    pub(super) fn fail_op(&mut self, id: OpId, message: &Arc<str>) -> Result<()> {
        self.report(id, message, self.func.operands(id))?;
        let unreachable = self.builder.new_cold_block();
        self.builder.switch_to(unreachable);
        Ok(())
    }

    pub(super) fn fail_if(&mut self, id: OpId, condition: Word, message: &str) {
        let site = self.sites.add(Site {
            loc: self.func.loc(id).clone(),
            check: Some((message.into(), Vec::new())),
        });
        let condition = self.builder.hold(condition, ElementType::Bool);
        self.unless(condition, false, |emitter| emitter.leave(site.into()));
    }

    /// Calls a routine that returns 0 if it fails.
    pub(super) fn call(&mut self, id: OpId, routine: Routine, words: &[Word]) -> ir::Value {
        self.call_at(self.func.loc(id), routine, words)
    }

    pub(super) fn call_at(&mut self, loc: &Loc, routine: Routine, words: &[Word]) -> ir::Value {
        let result = self.builder.call(routine, words);
        let site = self.sites.add(Site { loc: loc.clone(), check: None });
        self.unless(result, true, |emitter| emitter.leave(site.into()));
        result
    }

    /// Calls a routine that runs a region with these sites, and returns the one that failed.
    pub(super) fn call_with_region(
        &mut self,
        id: OpId,
        routine: Routine,
        words: &[Word],
        sites: Sites,
    ) {
        let failed = self.builder.call(routine, words);
        let first = self.sites.add_region(self.func.loc(id), sites);
        self.unless(failed, false, |emitter| {
            let site = emitter.builder.offset(failed.into(), first as i64);
            emitter.leave(site);
        });
    }

    /// Burns fuel on a back edge. A run that nothing can stop never runs out.
    pub(super) fn poll(&mut self, id: OpId) {
        let context = self.builder.context();
        let fuel = self.builder.read(types::I64, context, layout::CONTEXT_FUEL);
        let fuel = self.builder.ins().iadd_imm_s(fuel, -1);
        self.builder.write(fuel, context, layout::CONTEXT_FUEL);
        let empty = self.builder.new_cold_block();
        let next = self.builder.new_block();
        self.builder.branch(fuel, (next, &[]), (empty, &[]));
        self.builder.switch_to(empty);
        let goes_on = self.builder.call(routines::poll(), &[]);
        let site = self.sites.add(Site { loc: self.func.loc(id).clone(), check: None });
        let site = self.builder.index(site);
        let exit = self.exit();
        self.builder.branch(goes_on, (next, &[]), (exit, &[site]));
        self.builder.switch_to(next);
    }

    /// Runs `fail`, which must leave the function, unless `value` is as true as expected.
    fn unless<T>(
        &mut self,
        value: ir::Value,
        expected: bool,
        fail: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let failed = self.builder.new_cold_block();
        let next = self.builder.new_block();
        let [then, otherwise] = if expected { [next, failed] } else { [failed, next] };
        self.builder.branch(value, (then, &[]), (otherwise, &[]));
        self.builder.enter_scope(failed, None);
        let outcome = fail(self);
        self.builder.leave_scope();
        self.builder.switch_to(next);
        outcome
    }

    /// Leaves the function with a message that shows some scalars.
    fn report(&mut self, id: OpId, message: &Arc<str>, shown: &[Value]) -> Result<()> {
        let elements: Vec<_> =
            shown.iter().filter_map(|&value| self.func.ty(value).element()).collect();
        if !shown.is_empty() {
            let words = self.words(shown)?;
            let bits: Vec<_> = words
                .iter()
                .zip(&elements)
                .map(|(&word, &element)| self.builder.bits_of(word, element))
                .collect();
            let details = self.builder.spill_words(&bits);
            self.builder.call(routines::note_details(), &[details.into(), bits.len().into()]);
        }
        let site = self
            .sites
            .add(Site { loc: self.func.loc(id).clone(), check: Some((message.clone(), elements)) });
        self.leave(site.into());
        Ok(())
    }

    fn leave(&mut self, site: Word) {
        let site = self.builder.index(site);
        let exit = self.exit();
        self.builder.jump(exit, &[site]);
    }

    fn exit(&mut self) -> ir::Block {
        *self.exit.get_or_insert_with(|| self.builder.new_cold_block())
    }
}
