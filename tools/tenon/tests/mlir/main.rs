//! The `mlir` feature: its backend against the interpreter and the frameworks, and its export
//! against `mlir-opt`.

mod command;
mod elementwise;
mod failures;
mod lists;

use tenon::{Backend, Controls, Error, Model, Options, Specialize, Tensor, Value};

/// A model as text, with its backend.
struct Program(Model);

impl Program {
    /// `main` takes `%x0`, `%x1` and so on, and returns `%y0`, `%y1` and so on.
    fn load(
        backend: Backend,
        inputs: &[&str],
        outputs: &[&str],
        body: &str,
    ) -> Result<Self, Error> {
        let listed = |types: &[&str], item: &dyn Fn(usize, &str) -> String| {
            Vec::from_iter(types.iter().enumerate().map(|(number, ty)| item(number, ty))).join(", ")
        };
        let text = format!(
            "func.func @main({}) -> ({types}) attributes {{inputs = [{}], outputs = [{}]}} {{\n{body}\nreturn {} : {types}\n}}",
            listed(inputs, &|number, ty| format!("%x{number}: {ty}")),
            listed(inputs, &|number, _| format!("\"x{number}\"")),
            listed(outputs, &|number, _| format!("\"y{number}\"")),
            listed(outputs, &|number, _| format!("%y{number}")),
            types = outputs.join(", "),
        );
        Options::new().backend(backend).specialize(Specialize::Off).load_bytes(text).map(Self)
    }

    /// In MLIR, and on the interpreter.
    fn pair(inputs: &[&str], outputs: &[&str], body: &str) -> [Self; 2] {
        [Backend::Mlir, Backend::Interp]
            .map(|backend| Self::load(backend, inputs, outputs, body).unwrap())
    }

    fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor<'static>>, Error> {
        self.run_with(inputs, &Controls::new())
    }

    fn run_with(
        &self,
        inputs: &[Tensor],
        controls: &Controls,
    ) -> Result<Vec<Tensor<'static>>, Error> {
        let named = inputs
            .iter()
            .enumerate()
            .map(|(number, x)| (format!("x{number}"), Value::from(x.view())));
        let outputs = self.0.run_with(named, controls)?;
        Ok(outputs.iter().map(|(_, y)| y.as_tensor().unwrap().clone().into_owned()).collect())
    }
}

fn vector<T: tenon::Element + 'static>(elements: impl IntoIterator<Item = T>) -> Tensor<'static> {
    let elements = Vec::from_iter(elements);
    Tensor::from_vec(&[elements.len()], elements).unwrap()
}
