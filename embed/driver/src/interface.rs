//! A model's inputs and outputs by name. No value reaches compiled code without passing through
//! here.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tenon_ir::{Attr, Func, Module, Type};
use tenon_runtime::host::Value;

use crate::complex::{COMPLEX_INPUTS, COMPLEX_OUTPUTS};
use crate::error::Error;
use crate::port::Port;

/// One entry per input; `None` stands for its default.
pub(crate) type Arguments<'a> = SmallVec<[Option<Value<'a>>; 3]>;

/// The inputs and outputs of a module's entry function.
#[derive(Debug)]
pub struct Interface {
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    /// How many of the last inputs, and of the last outputs, are variables. Only sessions see them.
    variable_count: usize,
    positions: FxHashMap<String, usize>,
    /// Inputs that the fetched outputs do not need. A value for one is ignored.
    pruned: FxHashSet<String>,
    strings_are_text: bool,
}

impl Interface {
    /// Reads it from the function's signature and attributes.
    pub fn of(module: &Module) -> Result<Self, Error> {
        let entry = entry(module)?;
        let types = entry.types(entry.args(entry.body()));
        let defaults = entry.attrs().get("defaults").and_then(Attr::as_dict);
        let mut inputs = Vec::new();
        for (name, ty) in input_names(entry)?.into_iter().zip(&types) {
            let default = defaults.and_then(|defaults| defaults.get(&*name)?.as_dense());
            if default.is_some_and(|dense| !ty.is_compatible(&dense.ty().into())) {
                return Err(Error::model(format!("the default of input {name:?} is not a {ty}")));
            }
            inputs.push(Port::new(name, ty, default.cloned()));
        }
        let mut positions = FxHashMap::default();
        for (position, port) in inputs.iter().enumerate() {
            if positions.insert(port.name().to_owned(), position).is_some() {
                return Err(Error::model(format!("two inputs are called {:?}", port.name())));
            }
        }
        let outputs = output_names(entry)?.into_iter().zip(entry.result_types());
        let mut outputs: Vec<_> = outputs.map(|(name, ty)| Port::new(name, ty, None)).collect();
        let variable_count = variable_count(entry)?;
        for (ports, attribute) in [(&mut inputs, COMPLEX_INPUTS), (&mut outputs, COMPLEX_OUTPUTS)] {
            let complex: FxHashSet<_> = strings(entry, attribute).collect();
            // Only compiled code sees the variables, so they stay pairs.
            let seen = ports.len() - variable_count;
            for port in ports[..seen].iter_mut().filter(|port| complex.contains(port.name())) {
                port.present_as_complex()?;
            }
        }
        let pruned = strings(entry, "pruned_inputs").collect();
        let strings_are_text = entry.attrs().contains_key("strings_are_text");
        Ok(Self { inputs, outputs, variable_count, positions, pruned, strings_are_text })
    }

    /// Whether the model's format says that its strings are UTF-8.
    pub fn strings_are_text(&self) -> bool {
        self.strings_are_text
    }

    /// In the model's order.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs[..self.inputs.len() - self.variable_count]
    }

    /// In the model's order.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs[..self.outputs.len() - self.variable_count]
    }

    /// The variables that the model writes, and reads again in a later run.
    pub fn variables(&self) -> &[Port] {
        &self.inputs[self.inputs().len()..]
    }

    /// The inputs, and then the variables.
    pub(crate) fn arguments(&self) -> &[Port] {
        &self.inputs
    }

    /// The outputs, and then the variables.
    pub(crate) fn results(&self) -> &[Port] {
        &self.outputs
    }

    /// The same with each variable as an input and an output like any other.
    pub(crate) fn with_variables_exposed(self) -> Self {
        Self { variable_count: 0, ..self }
    }

    /// The first `count` inputs that have no default or, if those are too few, the first `count` of
    /// all.
    pub fn positional(&self, count: usize) -> Result<Vec<&Port>, Error> {
        let plain = || self.inputs().iter().filter(|port| port.default.is_none());
        match self.inputs().get(..count) {
            Some(_) if count <= plain().count() => Ok(plain().take(count).collect()),
            Some(ports) => Ok(ports.iter().collect()),
            None => Err(Error::input(format!(
                "{count} values were given for {} inputs",
                self.inputs().len()
            ))),
        }
    }

    pub(crate) fn input_position(&self, name: &str) -> Result<usize, Error> {
        self.positions.get(name).copied().ok_or_else(|| self.unknown_input(name))
    }

    pub(crate) fn output_position(&self, name: &str) -> Result<usize, Error> {
        self.outputs().iter().position(|port| port.name() == name).ok_or_else(|| {
            let outputs = listed(self.outputs().iter());
            Error::input(format!("the model has no output {name:?}; its outputs are {outputs}"))
        })
    }

    /// Replaces the outputs' declared types, which are only hints, by those that inference found.
    pub(crate) fn set_output_types(&mut self, types: &[Type]) {
        for (port, ty) in self.outputs.iter_mut().zip(types) {
            port.set_type(ty);
        }
    }

    /// Checks named values, and puts them in order.
    #[inline]
    pub(crate) fn bind<'a, N: AsRef<str>>(
        &self,
        given: impl Iterator<Item = (N, Value<'a>)>,
        arguments: &mut Arguments<'a>,
    ) -> Result<(), Error> {
        self.bind_some(given, arguments)?;
        if arguments.iter().all(Option::is_some) { Ok(()) } else { self.fill(arguments, |_| false) }
    }

    /// As [`Self::bind`], but any input may be left out.
    #[inline]
    pub(crate) fn bind_some<'a, N: AsRef<str>>(
        &self,
        given: impl Iterator<Item = (N, Value<'a>)>,
        arguments: &mut Arguments<'a>,
    ) -> Result<(), Error> {
        arguments.extend(self.inputs.iter().map(|_| None));
        for (name, mut value) in given {
            let name = name.as_ref();
            let Some(&position) = self.positions.get(name) else {
                self.ignore(name)?;
                continue;
            };
            self.inputs[position]
                .admit(&mut value)
                .map_err(|cause| Error::input(format!("input {name:?}: {cause}")))?;
            if arguments[position].replace(value).is_some() {
                return Err(Error::input(format!("input {name:?} is given twice")));
            }
        }
        Ok(())
    }

    fn ignore(&self, name: &str) -> Result<(), Error> {
        if self.pruned.contains(name) {
            return Ok(());
        }
        Err(self.unknown_input(name))
    }

    fn unknown_input(&self, name: &str) -> Error {
        let inputs = listed(self.inputs().iter());
        Error::input(format!("the model has no input {name:?}; its inputs are {inputs}"))
    }

    /// Makes the optional inputs that were left out empty, and names the others that have no
    /// default. It passes over the positions that `is_state`.
    pub(crate) fn fill(
        &self,
        arguments: &mut Arguments,
        is_state: impl Fn(usize) -> bool,
    ) -> Result<(), Error> {
        let mut missing = Vec::new();
        for (position, (port, argument)) in self.inputs.iter().zip(arguments).enumerate() {
            match argument {
                None if is_state(position) => {}
                None if !port.is_optional() => missing.push(port),
                None if port.default.is_none() => *argument = Some(Value::Optional(None)),
                _ => {}
            }
        }
        match missing[..] {
            [] => Ok(()),
            [port] => {
                Err(Error::input(format!("input {:?} is missing; it takes {port}", port.name())))
            }
            _ => Err(Error::input(format!("inputs {} are missing", listed(missing.into_iter())))),
        }
    }
}

pub(crate) fn entry(module: &Module) -> Result<&Func, Error> {
    module
        .func(Module::ENTRY)
        .ok_or_else(|| Error::model(format!("the module has no function @{}", Module::ENTRY)))
}

/// How many of a function's last arguments, and of its last results, are variables.
pub(crate) fn variable_count(func: &Func) -> Result<usize, Error> {
    let Some(attr) = func.attrs().get(Module::VARIABLES) else {
        return Ok(0);
    };
    let most = func.args(func.body()).len().min(func.result_types().len());
    let count = attr.as_int().and_then(|count| usize::try_from(count).ok());
    count.filter(|&count| count <= most).ok_or_else(|| {
        Error::model(format!("attribute '{}' must be a number up to {most}", Module::VARIABLES))
    })
}

/// Makes a function return only the outputs of these names, and its variables.
pub(crate) fn select_outputs(func: &mut Func, fetch: &[String]) -> Result<(), Error> {
    let names = output_names(func)?;
    let outputs = &names[..names.len() - variable_count(func)?];
    let mut positions = Vec::new();
    for name in fetch {
        let Some(position) = outputs.iter().position(|output| output == name) else {
            let message = format!("the model has no tensor {name:?} to fetch, only {outputs:?}");
            return Err(Error::model(message));
        };
        positions.push(position);
    }
    positions.extend(outputs.len()..names.len());
    keep_results(func, &positions)
}

/// Makes a function return only the results at these positions, in this order.
pub(crate) fn keep_results(func: &mut Func, positions: &[usize]) -> Result<(), Error> {
    let names = output_names(func)?;
    if let Some((id, returned)) = func.last_op(func.body()).zip(func.yielded(func.body())) {
        let kept: Vec<_> = positions.iter().map(|&position| returned[position]).collect();
        func.set_operands(id, &kept);
    }
    func.set_result_types(
        positions.iter().map(|&position| func.result_types()[position].clone()).collect(),
    );
    let kept = positions.iter().map(|&position| names[position].as_str());
    func.attrs_mut().insert("outputs".into(), Attr::array(kept));
    Ok(())
}

pub(crate) fn input_names(func: &Func) -> Result<Vec<String>, Error> {
    names(func, "inputs", func.args(func.body()).len())
}

pub(crate) fn output_names(func: &Func) -> Result<Vec<String>, Error> {
    names(func, "outputs", func.result_types().len())
}

/// Without the attribute, the names are `input0`, `input1`, `output0` and so on.
fn names(func: &Func, attribute: &str, count: usize) -> Result<Vec<String>, Error> {
    if !func.attrs().contains_key(attribute) {
        let stem = attribute.trim_end_matches('s');
        return Ok((0..count).map(|position| format!("{stem}{position}")).collect());
    }
    let names: Vec<_> = strings(func, attribute).collect();
    if names.len() != count {
        let name = func.name();
        return Err(Error::model(format!(
            "attribute '{attribute}' of @{name} must hold {count} names"
        )));
    }
    Ok(names)
}

pub(crate) fn strings<'f>(
    func: &'f Func,
    attribute: &str,
) -> impl Iterator<Item = String> + use<'f> {
    let items = func.attrs().get(attribute).and_then(Attr::as_array);
    items.into_iter().flatten().filter_map(Attr::as_str).map(str::to_owned)
}

fn listed<'p>(ports: impl ExactSizeIterator<Item = &'p Port>) -> String {
    const SHOWN: usize = 16;
    let more = if ports.len() > SHOWN {
        format!(" and {} more", ports.len() - SHOWN)
    } else {
        String::new()
    };
    format!("{:?}{more}", ports.take(SHOWN).map(Port::name).collect::<Vec<_>>())
}
