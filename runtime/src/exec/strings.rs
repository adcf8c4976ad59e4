//! The ops on strings, as compiled code calls them. Nothing here knows a particular one.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Result;
use super::boundary::borrow_tensor;
use super::context::Context;
use super::runtime_type::RuntimeType;
use super::tensor::HostTensor;
use super::view::View;
use crate::host::{StringKernel, Tally, Value};

/// One op on strings of a compiled function, ready to run.
#[derive(Clone)]
pub struct StringCall(pub Arc<dyn StringKernel>);

impl<'r> Context<'r> {
    /// Makes the words of the result.
    pub(super) fn call_string_kernel(
        &mut self,
        call: &StringCall,
        operands: &[Option<&View<'_, 'r>>],
        ty: &RuntimeType,
    ) -> Result<()> {
        let operands = operands.iter().flatten().map(|view| borrow_tensor(view));
        let operands = operands.collect::<Result<SmallVec<[_; 4]>>>()?;
        // A tally polls only after much work of its own, which many small ops would never reach.
        self.heap.controls().poll()?;
        let result = Value::from(call.0.run(&operands, &self.strings, &mut self.tally())?);
        self.keep_strings(&result)?;

        let result = result.as_tensor().expect("it was made of one");
        let adopted = HostTensor::adopt(&mut self.heap, result)?;
        self.words.set_tensor(&mut self.heap, &adopted.view(), ty)?;
        adopted.release(&mut self.heap);
        Ok(())
    }

    /// Makes the strings of a value the run's, until it ends.
    pub(super) fn keep_strings(&mut self, made: &Value) -> Result<()> {
        let bytes = self.strings.keep(made)?;
        self.heap.charge_result(bytes)
    }

    /// The same values, with strings that outlive the run.
    pub(super) fn export_strings<'v>(&self, values: Vec<Value<'v>>) -> Result<Vec<Value<'v>>> {
        let mut tally = self.tally();
        values.into_iter().map(|value| self.strings.export(value, &mut tally)).collect()
    }

    fn tally(&self) -> Tally<'r> {
        Tally::new(self.heap.controls(), self.heap.bytes_used())
    }
}
