//! Whole compilations, against answers that are worked out here.

mod division;
mod extents;
mod products;
mod rounding;

use tenon_driver::{Error, Program, Settings};
use tenon_runtime::host::{Controls, Element, Tensor, Value};

/// Compiles a function with one result. `arguments` are as in IR text, and each is an input of its
/// name.
fn compile(arguments: &str, body: &str, settings: Settings) -> Program {
    let names =
        arguments.split('%').filter_map(|argument| argument.split_once(':')).map(|(name, _)| name);
    let result = body.rsplit_once(": ").unwrap().1;
    let text = format!(
        "func.func @main({arguments}) -> {result} attributes {{inputs = {:?}, outputs = [\"y\"]}} {{\n{body}\n}}",
        Vec::from_iter(names)
    );
    Program::new(tenon_ir::text::parse("test", &text).unwrap(), settings).unwrap()
}

fn tensor<T: Element + 'static>(
    shape: &[usize],
    elements: impl IntoIterator<Item = T>,
) -> Value<'static> {
    Tensor::from_vec(shape, elements.into_iter().collect()).unwrap().into()
}

fn run_with<T: Element>(
    program: &Program,
    inputs: &[&Value],
    controls: &Controls,
) -> Result<Vec<T>, Error> {
    let named = program
        .interface()
        .inputs()
        .iter()
        .zip(inputs)
        .map(|(port, input)| (port.name(), input.view()));
    Ok(program.run(named, controls)?[0].as_tensor().unwrap().as_slice().unwrap().to_vec())
}

fn run<T: Element>(program: &Program, inputs: &[&Value]) -> Vec<T> {
    run_with(program, inputs, &Controls::new()).unwrap()
}
