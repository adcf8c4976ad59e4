//! `loop.probe`, as a store or two: a call would spill the registers of the loop around it.

use super::{Emitter, Result};
use crate::image::Symbol;

impl Emitter<'_> {
    pub(super) fn probe_op(&mut self, step: usize, begins: bool) -> Result<()> {
        let number = self.clif.word(step);
        let running = self.clif.symbol_address(Symbol::RunningStep);
        self.clif.write(number, running, 0);
        if begins {
            let calls = self.clif.symbol_address(Symbol::StepCalls(step));
            self.clif.add_to_field(calls, 0, 1);
        }
        Ok(())
    }
}
