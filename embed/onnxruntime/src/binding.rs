//! `OrtIoBinding`: inputs and outputs that stay bound from run to run.
//!
//! Inputs are read where they lie, when a run starts. An output that is bound to a tensor is copied
//! there.

use std::collections::BTreeMap;

use tenon_drop_in::{Error, ValueType};

use crate::abi::{In, InOut, New, Out, Result, Text};
use crate::allocator::Allocator;
use crate::environment::Ignored;
use crate::run::execute;
use crate::run_options::{RunOptions, controls};
use crate::session::Session;
use crate::value::Value;

pub struct Binding {
    session: Session,
    inputs: BTreeMap<String, Value>,
    /// In the order in which they were first bound.
    outputs: Vec<Output>,
}

struct Output {
    name: String,
    /// The caller's tensor, or else the result of the last run.
    value: Value,
    is_callers: bool,
}

impl Binding {
    fn bind_output(&mut self, output: Output) {
        match self.outputs.iter_mut().find(|other| other.name == output.name) {
            Some(other) => *other = output,
            None => self.outputs.push(output),
        }
    }
}

pub fn create(session: In<Session>, out: New<Binding>) -> Result {
    let session = session.get()?.clone();
    out.create(Binding { session, inputs: BTreeMap::new(), outputs: Vec::new() })
}

pub fn bind_input(mut binding: InOut<Binding>, name: Text, value: In<Value>) -> Result {
    let binding = binding.get()?;
    let name = name.get()?;
    let outline = binding.session.0.outline();
    if !outline.inputs.iter().chain(&outline.overridable).any(|input| input.name == name) {
        return Err(Error::invalid_argument(format!("the model has no input {name:?}")));
    }
    binding.inputs.insert(name.into(), value.get()?.clone());
    Ok(())
}

pub fn bind_output(mut binding: InOut<Binding>, name: Text, value: In<Value>) -> Result {
    let value = value.get()?.clone();
    binding.get()?.bind_output(Output { name: name.get()?.into(), value, is_callers: true });
    Ok(())
}

pub fn bind_output_to_device(mut binding: InOut<Binding>, name: Text, _info: Ignored) -> Result {
    let value = Value::Absent(ValueType::Unknown);
    binding.get()?.bind_output(Output { name: name.get()?.into(), value, is_callers: false });
    Ok(())
}

pub fn clear_inputs(mut binding: InOut<Binding>) {
    if let Ok(binding) = binding.get() {
        binding.inputs.clear();
    }
}

pub fn clear_outputs(mut binding: InOut<Binding>) {
    if let Ok(binding) = binding.get() {
        binding.outputs.clear();
    }
}

/// The header calls the binding constant, but it keeps the results.
pub fn run(session: In<Session>, options: In<RunOptions>, mut binding: InOut<Binding>) -> Result {
    let binding = binding.get()?;
    let inputs: Vec<_> =
        binding.inputs.iter().map(|(name, value)| (name.as_str(), value)).collect();
    let mut outputs = Vec::new();
    for Output { name, value, is_callers } in &binding.outputs {
        outputs.push((name.as_str(), is_callers.then_some(value)));
    }
    let values = execute(session.get()?, &controls(&options)?, &inputs, &outputs)?;
    for (output, value) in binding.outputs.iter_mut().zip(values) {
        output.value = value;
    }
    Ok(())
}

/// The names are joined, with no zero bytes.
pub fn output_names(
    binding: In<Binding>,
    allocator: In<Allocator>,
    joined: Out<*mut u8>,
    lengths: Out<*mut usize>,
    count: Out<usize>,
) -> Result {
    let allocator = allocator.get()?;
    let outputs = &binding.get()?.outputs;
    let names = || outputs.iter().map(|output| output.name.as_str());
    count.set(outputs.len())?;
    lengths.set(allocator.hand_over(names().map(str::len).collect())?)?;
    joined.set(allocator.hand_over(names().flat_map(str::bytes).collect())?)
}

pub fn output_values(
    binding: In<Binding>,
    allocator: In<Allocator>,
    values: Out<*mut Box<Value>>,
    count: Out<usize>,
) -> Result {
    let outputs = &binding.get()?.outputs;
    count.set(outputs.len())?;
    let shared = outputs.iter().map(|output| Box::new(output.value.clone()));
    values.set(allocator.get()?.hand_over(shared.collect())?)
}
