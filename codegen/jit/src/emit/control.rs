//! `core.if`, `core.switch` and `core.while` as native branches.

use cranelift_codegen::ir::{Block, InstBuilder, TrapCode};
use tenon_ir::{OpId, Region, Value};

use super::{Emitter, Result};
use crate::clif::Scalar;
use crate::machine::RegisterAllocation;

/// Ends a block that nothing jumps to. Cranelift drops such a block, so the trap is never emitted.
const UNREACHABLE: TrapCode = TrapCode::unwrap_user(1);

impl Emitter<'_> {
    pub(super) fn if_op(&mut self, id: OpId) -> Result<()> {
        let [condition] = self.operands(id);
        let condition = self.condition(condition)?;
        let then = self.clif.new_block();
        let otherwise = self.clif.new_block();
        self.clif.branch(condition, (then, &[]), (otherwise, &[]));
        self.arms(id, &[then, otherwise])
    }

    pub(super) fn switch_op(&mut self, id: OpId) -> Result<()> {
        let arms: Vec<_> = self.func.regions(id).iter().map(|_| self.clif.new_block()).collect();
        let (&default, cases) = arms.split_last().expect("a switch has a region");
        let [index] = self.operands(id);
        let index = self.extended_integer(index)?;
        let index = self.clif.word(index);
        self.clif.switch(index, cases, default);
        self.arms(id, &arms)
    }

    pub(super) fn while_op(&mut self, id: OpId) -> Result<()> {
        self.clif.registers = RegisterAllocation::Backtracking;
        let &[test, body] = self.func.regions(id) else {
            unreachable!("the op is verified");
        };
        let carried = self.func.args(test);
        let header = self.clif.new_block();
        let iteration = self.clif.new_block();
        let exit = self.clif.new_block();
        let initial = self.edge_arguments(self.func.operands(id), carried)?;
        self.clif.jump(header, &initial);

        self.clif.enter_scope(header);
        self.bind_parameters(header, carried);
        let goes_on = match self.region(test)? {
            Some(yielded) => self.condition(yielded[0])?,
            None => self.clif.word(Scalar::ZERO),
        };
        self.clif.branch(goes_on, (iteration, &[]), (exit, &[]));

        // The header dominates both the body and the exit, so they use its parameters as they are.
        self.bind_to_same(self.func.args(body), carried)?;
        self.clif.switch_to(iteration);
        self.poll(id);
        self.region_then_jump(body, header, carried)?;
        self.clif.leave_scope();

        self.clif.switch_to(exit);
        self.bind_to_same(self.func.results(id), carried)
    }

    /// Fills the blocks of a branching op with its regions, and goes on where they meet.
    fn arms(&mut self, id: OpId, arms: &[Block]) -> Result<()> {
        let results = self.func.results(id);
        let merge = self.clif.new_block();
        for (&region, &arm) in self.func.regions(id).iter().zip(arms) {
            self.clif.enter_scope(arm);
            self.region_then_jump(region, merge, results)?;
            self.clif.leave_scope();
        }
        self.bind_parameters(merge, results);
        self.clif.switch_to(merge);
        Ok(())
    }

    /// Emits a region, and takes what it yields to the parameters `targets` of a block.
    fn region_then_jump(&mut self, region: Region, block: Block, targets: &[Value]) -> Result<()> {
        if let Some(yielded) = self.region(region)? {
            let arguments = self.edge_arguments(yielded, targets)?;
            self.clif.jump(block, &arguments);
        } else {
            self.clif.ins().trap(UNREACHABLE);
        }
        Ok(())
    }

    fn bind_to_same(&mut self, targets: &[Value], sources: &[Value]) -> Result<()> {
        for (&target, &source) in targets.iter().zip(sources) {
            let binding = self.binding(source)?;
            self.bind(target, binding);
        }
        Ok(())
    }
}
