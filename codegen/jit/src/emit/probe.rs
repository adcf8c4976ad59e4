//! `loop.probe`, as a store or two: a call would spill the registers of the loop around it.

use cranelift_codegen::ir::{InstBuilder, types};
use tenon_ir::OpId;

use super::{Emitter, Result};

impl Emitter<'_> {
    pub(super) fn probe_op(&mut self, id: OpId, step: usize, begins: bool) -> Result<()> {
        let addresses = self.program.probes().and_then(|probes| probes.addresses(step));
        let [running, calls] =
            addresses.ok_or_else(|| self.unsupported(id, "no profiler knows the step"))?;
        let step = self.builder.index(step);
        let running = self.builder.index(running);
        self.builder.write(step, running, 0);
        if begins {
            let calls = self.builder.index(calls);
            let count = self.builder.read(types::I64, calls, 0);
            let count = self.builder.ins().iadd_imm_s(count, 1);
            self.builder.write(count, calls, 0);
        }
        Ok(())
    }
}
