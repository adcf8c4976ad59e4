//! `core.if`, `core.switch` and `core.while` as native branches.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, TrapCode, types};
use tenon_ir::{ElementType, OpId, Region, Value};

use super::{Emitter, Result};

/// A few comparisons are predicted better than one jump through a table.
const MAX_COMPARED_CASES: usize = 4;

impl Emitter<'_> {
    pub(super) fn if_op(&mut self, id: OpId) -> Result<()> {
        let condition = self.condition(self.func.operands(id)[0])?;
        let arms = [self.builder.new_block(), self.builder.new_block()];
        self.builder.branch(condition, (arms[0], &[]), (arms[1], &[]));
        self.arms(id, &arms)
    }

    pub(super) fn switch_op(&mut self, id: OpId) -> Result<()> {
        let arms: Vec<_> = self.func.regions(id).iter().map(|_| self.builder.new_block()).collect();
        let index = self.data(self.func.operands(id)[0])?;
        let index = self.builder.cast(index, ElementType::I64);
        let index = self.builder.send(&index, false)[0];
        let cases = &arms[..arms.len() - 1];
        let default = arms[arms.len() - 1];
        if cases.len() <= MAX_COMPARED_CASES {
            for (&case, number) in cases.iter().zip(0..) {
                let is_taken = self.builder.ins().icmp_imm_u(IntCC::Equal, index, number);
                let next = self.builder.new_block();
                self.builder.branch(is_taken, (case, &[]), (next, &[]));
                self.builder.switch_to(next);
            }
            self.builder.jump(default, &[]);
        } else {
            let last = self.builder.index(cases.len());
            let arm = self.builder.ins().umin(index, last);
            let arm = self.builder.ins().ireduce(types::I32, arm);
            self.builder.branch_table(arm, cases, default);
        }
        self.arms(id, &arms)
    }

    pub(super) fn while_op(&mut self, id: OpId) -> Result<()> {
        let results = self.func.results(id);
        let [test, body] = [0, 1].map(|index| self.func.regions(id)[index]);
        let carried = self.func.args(test);
        let [header, iteration, exit] = [(); 3].map(|()| self.builder.new_block());
        let initial = self.send(self.func.operands(id), carried)?;
        self.builder.jump(header, &initial);
        let was_in_while = std::mem::replace(&mut self.is_in_while, true);

        self.builder.enter_scope(header, None);
        self.receive(header, carried);
        let goes_on = match self.region(test)? {
            Some(yielded) => self.condition(yielded[0])?,
            None => self.builder.index(0),
        };
        self.builder.branch(goes_on, (iteration, &[]), (exit, &[]));
        self.forward(carried, self.func.args(body))?;
        self.builder.switch_to(iteration);
        self.poll(id);
        self.finish_with_jump(body, header, carried)?;
        self.builder.leave_scope();

        self.is_in_while = was_in_while;
        self.builder.switch_to(exit);
        self.forward(carried, results)
    }

    /// Fills the blocks of a branching op with its regions, and goes on where they meet.
    fn arms(&mut self, id: OpId, arms: &[Block]) -> Result<()> {
        let results = self.func.results(id);
        let merge = self.builder.new_block();
        for (&region, &arm) in self.func.regions(id).iter().zip(arms) {
            self.builder.enter_scope(arm, None);
            self.finish_with_jump(region, merge, results)?;
            self.builder.leave_scope();
        }
        self.receive(merge, results);
        self.builder.switch_to(merge);
        Ok(())
    }

    fn finish_with_jump(&mut self, region: Region, block: Block, targets: &[Value]) -> Result<()> {
        match self.region(region)? {
            Some(yielded) => {
                self.send(yielded, targets).map(|values| self.builder.jump(block, &values))?
            }
            // The region has failed already, so Cranelift drops this block.
            None => self.builder.ins().trap(TrapCode::unwrap_user(1)),
        };
        Ok(())
    }

    fn forward(&mut self, values: &[Value], targets: &[Value]) -> Result<()> {
        values
            .iter()
            .zip(targets)
            .try_for_each(|(&value, &target)| self.binding(value).map(|it| self.bind(target, it)))
    }
}
