//! The ways out of a function that fails, and the poll for a reason to stop. Each goes through a
//! cold block to one exit, which returns the number of the site.

use std::sync::Arc;

use cranelift_codegen::ir::{self, Block};
use tenon_ir::{ElementType, Loc, OpId, Value};
use tenon_runtime::exec::layout;
use tenon_runtime::exec::routines::{self, Routine};

use super::bindings::Scalars;
use super::{Emitter, Result};
use crate::clif::Scalar;
use crate::sites::Sites;

/// Which values of a register mean failure.
#[derive(Clone, Copy)]
enum FailsIf {
    Zero,
    NotZero,
}

impl Emitter<'_> {
    pub(super) fn check_op(&mut self, id: OpId, message: &Arc<str>) -> Result<()> {
        let (&condition, shown) = self.func.operands(id).split_first().expect("the op is verified");
        let holds = self.scalar(condition)?;
        // Unrolling decides many of the checks on an index.
        if holds == Scalar::ONE {
            return Ok(());
        }
        let holds = self.clif.materialize(holds, ElementType::Bool);
        self.on_failure(holds, FailsIf::Zero, |emitter| emitter.fail_showing(id, message, shown))
    }

    pub(super) fn fail_op(&mut self, id: OpId, message: &Arc<str>) -> Result<()> {
        self.fail_showing(id, message, self.func.operands(id))?;
        let unreachable = self.clif.new_cold_block();
        self.clif.switch_to(unreachable);
        Ok(())
    }

    pub(super) fn fail_if(&mut self, id: OpId, condition: Scalar, message: &str) {
        let site = self.sites.add_check(self.func.loc(id), message.into(), Vec::new());
        let condition = self.clif.materialize(condition, ElementType::Bool);
        self.on_failure(condition, FailsIf::NotZero, |emitter| emitter.fail_at(site.into()));
    }

    /// Calls a routine that returns 0 if it fails, and then fails at this op.
    pub(super) fn call_checked(
        &mut self,
        id: OpId,
        routine: Routine,
        arguments: &[Scalar],
    ) -> ir::Value {
        self.call_checked_at(self.func.loc(id), routine, arguments)
    }

    pub(super) fn call_checked_at(
        &mut self,
        loc: &Loc,
        routine: Routine,
        arguments: &[Scalar],
    ) -> ir::Value {
        let result = self.clif.call_routine(routine, arguments);
        let site = self.sites.add_call(loc);
        self.on_failure(result, FailsIf::Zero, |emitter| emitter.fail_at(site.into()));
        result
    }

    /// Passes on the failure of a call that has run a function with these sites. `status` is what
    /// the call returned.
    pub(super) fn propagate_failure(&mut self, id: OpId, status: ir::Value, sites: Sites) {
        let offset = self.sites.add_region(self.func.loc(id), sites);
        self.on_failure(status, FailsIf::NotZero, |emitter| {
            let site = emitter.clif.offset(status.into(), offset as i64);
            emitter.fail_at(site);
        });
    }

    /// Counts one step of a loop against the context's fuel. When that runs out, the runtime looks
    /// at the deadline and the cancellation. A run that nothing can stop never runs out.
    pub(super) fn poll(&mut self, id: OpId) {
        let fuel = self.clif.add_to_field(self.clif.context(), layout::CONTEXT_FUEL, -1);
        let out_of_fuel = self.clif.new_cold_block();
        let next = self.clif.new_block();
        self.clif.branch(fuel, (next, &[]), (out_of_fuel, &[]));

        self.clif.switch_to(out_of_fuel);
        let goes_on = self.clif.call_routine(routines::poll(), &[]);
        let site = self.sites.add_call(self.func.loc(id));
        let site = self.clif.word(site);
        let exit = self.failure_exit();
        self.clif.branch(goes_on, (next, &[]), (exit, &[site]));
        self.clif.switch_to(next);
    }

    /// Branches on a register to a cold block, which `fail` must end by leaving the function.
    fn on_failure<T>(
        &mut self,
        register: ir::Value,
        fails_if: FailsIf,
        fail: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let failed = self.clif.new_cold_block();
        let next = self.clif.new_block();
        match fails_if {
            FailsIf::Zero => self.clif.branch(register, (next, &[]), (failed, &[])),
            FailsIf::NotZero => self.clif.branch(register, (failed, &[]), (next, &[])),
        };
        self.clif.enter_scope(failed);
        let outcome = fail(self);
        self.clif.leave_scope();
        self.clif.switch_to(next);
        outcome
    }

    /// Leaves the function with a message that shows some scalars.
    fn fail_showing(&mut self, id: OpId, message: &Arc<str>, shown: &[Value]) -> Result<()> {
        let elements: Vec<_> = shown.iter().map(|&value| self.element_of(value)).collect();
        if !shown.is_empty() {
            let mut bits = Scalars::new();
            for (scalar, &element) in self.scalars(shown)?.into_iter().zip(&elements) {
                bits.push(self.clif.bits_of(scalar, element));
            }
            let details = self.clif.scratch_array(&bits);
            self.clif.call_routine(routines::note_details(), &[details.into(), bits.len().into()]);
        }
        let site = self.sites.add_check(self.func.loc(id), message.clone(), elements);
        self.fail_at(site.into());
        Ok(())
    }

    fn fail_at(&mut self, site: Scalar) {
        let site = self.clif.word(site);
        let exit = self.failure_exit();
        self.clif.jump(exit, &[site]);
    }

    fn failure_exit(&mut self) -> Block {
        *self.failure_exit.get_or_insert_with(|| self.clif.new_cold_block())
    }
}
