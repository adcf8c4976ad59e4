//! Binds inputs to the arrays of a file, once and for all. They become constants of the model, and
//! so are folded and packed as its own weights are.
//!
//! JAX names an input by its path in the arguments, as in `params['dense']['kernel']`, while those
//! who save a tree join its keys with `/` or `.`, and leave out the argument's name. So an array
//! belongs to the input of the very same name or, failing that, to the one with the same keys.

use std::path::Path;

use rustc_hash::FxHashMap;
use tenon_array_files::Wish;
use tenon_ir::{Attr, Dense, Func, Loc, Module, NewOp, Op, Point};
use tenon_runtime::host::{Tensor, Value};

use crate::interface::{Interface, input_names};
use crate::{Error, Port};

/// Binds each input for which an `.npz` or safetensors file has an array. Other arrays are not read:
/// JAX leaves the parameters that a function does not use out of its export.
pub(crate) fn bind_parameters(module: &mut Module, path: &Path) -> Result<(), Error> {
    let refused = |cause| Error::model(format!("cannot bind the parameters in {path:?}: {cause}"));
    let interface = Interface::of(module)?;
    let inputs = interface.inputs();
    let constants = read_constants(path, inputs).map_err(refused)?;
    let entry = module.func_mut(Module::ENTRY).expect("it has an interface");
    replace_arguments(entry, &constants)
}

/// For each input that has an array, its position and its value.
fn read_constants(path: &Path, inputs: &[Port]) -> Result<FxHashMap<usize, Dense>, String> {
    let names = Names::of(inputs);
    let wanted = |key: &str| match names.candidates(key).first() {
        Some(&input) => Wish::Read { expected: inputs[input].element_type() },
        None => Wish::Skip,
    };
    let arrays =
        tenon_array_files::read_some(path, wanted).map_err(|error| format!("{error:#}"))?;
    let mut constants = FxHashMap::default();
    for (key, array) in arrays {
        let position = match *names.candidates(&key) {
            [only] => only,
            [first, second, ..] => {
                let [first, second] = [first, second].map(|input| inputs[input].name());
                return Err(format!("{key:?} could be either {first:?} or {second:?}"));
            }
            [] => unreachable!("only the arrays of inputs are read"),
        };
        let name = inputs[position].name();
        let constant = constant_for(&inputs[position], array)
            .map_err(|cause| format!("{key:?} does not fit input {name:?}: {cause}"))?;
        if constants.insert(position, constant).is_some() {
            return Err(format!("{key:?} is a second array for input {name:?}"));
        }
    }
    if constants.is_empty() {
        let example = inputs.first().map_or("", Port::name);
        return Err(format!("no array has the name of an input, such as {example:?}"));
    }
    Ok(constants)
}

fn constant_for(input: &Port, array: Tensor<'static>) -> Result<Dense, String> {
    let mut value = Value::Tensor(array);
    input.admit(&mut value)?;
    let (Value::Tensor(array), Some(_)) = (value, input.ty().as_tensor()) else {
        return Err("only a tensor can be bound".into());
    };
    if array.strings().is_ok() {
        return Err("strings cannot be bound".into());
    }
    let shape: Vec<_> = array.shape().iter().map(|&extent| extent as i64).collect();
    Dense::new(array.element_type(), &shape, array.shared_bytes())
}

/// Puts constants in the place of some arguments, by position.
fn replace_arguments(func: &mut Func, constants: &FxHashMap<usize, Dense>) -> Result<(), Error> {
    let body = func.body();
    let mut kept = Vec::new();
    let args = func.args(body).to_vec();
    for (position, (name, arg)) in input_names(func)?.into_iter().zip(args).enumerate() {
        let Some(value) = constants.get(&position) else {
            kept.push(name);
            continue;
        };
        let op = NewOp::new(Op::Constant { value: value.clone() }, &[], &Loc::default());
        let constant = func.insert_value(Point::Start(body), op, value.ty().into());
        func.replace_all_uses(arg, constant);
    }
    func.retain_args(body, |position| !constants.contains_key(&position));
    func.attrs_mut().insert("inputs".into(), Attr::array(kept.iter().map(String::as_str)));
    Ok(())
}

/// The positions of the inputs, by each way to name one.
struct Names<'a> {
    exact: FxHashMap<&'a str, usize>,
    by_path: FxHashMap<Vec<&'a str>, Vec<usize>>,
    /// By the path within its argument.
    by_keys: FxHashMap<Vec<&'a str>, Vec<usize>>,
}

impl<'a> Names<'a> {
    fn of(inputs: &'a [Port]) -> Self {
        let mut names = Self {
            exact: FxHashMap::default(),
            by_path: FxHashMap::default(),
            by_keys: FxHashMap::default(),
        };
        for (position, input) in inputs.iter().enumerate() {
            names.exact.insert(input.name(), position);
            let path = segments(input.name());
            if path.len() > 1 {
                names.by_keys.entry(path[1..].to_vec()).or_default().push(position);
            }
            names.by_path.entry(path).or_default().push(position);
        }
        names
    }

    /// The inputs that an array's name fits best.
    fn candidates(&self, key: &str) -> Vec<usize> {
        if let Some(&position) = self.exact.get(key) {
            return vec![position];
        }
        let path = segments(key);
        self.by_path.get(&path).or_else(|| self.by_keys.get(&path)).cloned().unwrap_or_default()
    }
}

/// `a['b'][0].c`, `a/b/0/c` and `a.b.0.c` all have the same four.
fn segments(name: &str) -> Vec<&str> {
    name.split(['[', ']', '\'', '"', '.', '/']).filter(|segment| !segment.is_empty()).collect()
}
