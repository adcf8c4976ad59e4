//! Branches, checks and polls.

use std::sync::Arc;

use tenon_ir::{ElementType, OpId};
use tenon_runtime::exec::{layout, routines};

use super::{Binding, Emitter, Result, Slot};
use crate::clif::WORD_BYTES;
use crate::image::Symbol;
use crate::x86::{Comparison, Reg, Shape, Vector, Word};

impl Emitter<'_> {
    pub(super) fn if_op(&mut self, id: OpId) -> Result<()> {
        let func = self.func;
        let condition = self.word(func.operands(id)[0]);
        let test = self.code.is_true(&condition);
        let mut variables = Vec::new();
        for &result in func.results(id) {
            let element = self.element_of(result);
            let variable = self.code.branch_variable(!element.is_float());
            variables.push(variable);
            let binding = if element.is_float() {
                Binding::Float(Vector::new(element, variable))
            } else {
                Binding::Word(variable.into())
            };
            self.bindings.insert(result, binding);
        }

        let mut arms = Vec::new();
        for &region in func.regions(id) {
            self.code.open_arm();
            let mut values = Vec::new();
            for &value in self.region(region)? {
                values.push(self.binding(value));
            }
            for (&variable, value) in variables.iter().zip(self.carried_registers(&values)) {
                self.code.assign(variable, value);
            }
            arms.push(self.code.close());
        }
        let otherwise = arms.pop();
        let then = arms.pop().expect("a branch has two arms");
        self.code.branch(test, then, otherwise);
        Ok(())
    }

    pub(super) fn check_op(&mut self, id: OpId, message: &Arc<str>) {
        let (&condition, shown) = self.func.operands(id).split_first().expect("the op is verified");
        let holds = self.word(condition);
        // Unrolling decides many of the checks on an index.
        if holds.as_constant() == Some(1) {
            return;
        }
        let fails = self.code.is_false(&holds);
        let elements = shown.iter().map(|&value| self.element_of(value)).collect();
        let site = self.sites.add_check(self.func.loc(id), message.clone(), elements);
        self.when(fails, |emitter| {
            // All are given their words at once, so that those lie side by side.
            let places: Vec<_> = (0..shown.len())
                .map(|position| emitter.place_of(Slot::Detail(id, position)))
                .collect();
            for (&value, place) in shown.iter().zip(&places) {
                let bits = match emitter.binding(value) {
                    Binding::Word(word) => word,
                    Binding::Float(scalar) => emitter.code.simd(Shape::SCALAR).first_lane(scalar),
                    Binding::Vector(_) => unreachable!("a check shows scalars"),
                };
                emitter.code.store_word(&bits, place, WORD_BYTES);
            }
            if let Some(details) = places.first() {
                let count = Word::from(shown.len() as i64);
                emitter.call(routines::note_details(), &[details, &count]);
            }
            emitter.code.leave(site);
        });
    }

    /// Counts one step of a loop against the context's fuel. When that runs out, the runtime looks
    /// at the deadline and the cancellation.
    pub(super) fn poll(&mut self, id: OpId) {
        let place = self.passed(Slot::Context).plus(layout::CONTEXT_FUEL as i64);
        let fuel = self.code.load_word(ElementType::I64, &place).plus(-1);
        self.code.store_word(&fuel, &place, WORD_BYTES);
        let is_spent = self.code.is_false(&fuel);
        let site = self.sites.add_call(self.func.loc(id));
        self.when(is_spent, |emitter| {
            let goes_on = emitter.call(routines::poll(), &[]);
            let must_stop = emitter.code.is_false(&goes_on.into());
            emitter.when(must_stop, |emitter| emitter.code.leave(site));
        });
    }

    fn when(&mut self, test: Comparison, then: impl FnOnce(&mut Self)) {
        self.code.open_arm();
        then(self);
        let arm = self.code.close();
        self.code.branch(test, arm, None);
    }

    /// Calls a routine of the runtime that takes the context.
    fn call(&mut self, routine: routines::Routine, arguments: &[&Word]) -> Reg {
        let context = self.passed(Slot::Context);
        let mut registers = vec![self.code.register(&context)];
        for argument in arguments {
            registers.push(self.code.register(argument));
        }
        self.code.call(Symbol::Routine(routine.name), &registers)
    }
}
