//! Runs: the caller's values go in, and the results become values that are the caller's alone.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use tenon::{Controls, ElementType, List};
use tenon_drop_in::{Code, Declaration, Error, Labels, Outline, ValueType};

use crate::abi::{Array, Buffer, In, Length, Lent, Result, Text};
use crate::entry::Reply;
use crate::run_options::{RunOptions, controls};
use crate::session::Session;
use crate::status::Status;
use crate::tensor::Tensor;
use crate::value::{Value, unranked};

/// An output's place in the caller's array: null, or a tensor to copy the result to.
type Slot = Option<Box<Value>>;

type Callback = extern "C" fn(*mut c_void, *mut Slot, usize, Option<Box<Status>>);

/// Gives a value for each of `outputs`. That of one with a target is the target, written over.
pub fn execute(
    session: &Session,
    controls: &Controls,
    inputs: &[(&str, &Value)],
    outputs: &[(&str, Option<&Value>)],
) -> Result<Vec<Value>> {
    let session = &session.0;
    if outputs.is_empty() {
        return Err(Error::invalid_argument("no output is asked for"));
    }
    let positions = outputs.iter().map(|(name, _)| session.output_position(name));
    let positions = positions.collect::<Result<Vec<_>>>()?;
    let views = views(session.outline(), inputs)?;
    let (names, views): (Vec<_>, Vec<_>) = views.into_iter().unzip();
    let inputs = names.iter().map(|name| &**name).zip(views).collect();
    let results = session.run(inputs, controls)?.into_values();

    let mut exporter = Exporter::default();
    let mut values = Vec::new();
    for (&position, &(name, target)) in positions.iter().zip(outputs) {
        let value = exporter.export(&results[position], &session.outline().outputs[position])?;
        if let Some(target) = target {
            check_fit(name, value.tensor()?, target.tensor()?)?;
        }
        values.push(value);
    }
    // Only now, so that a run that fails writes nothing.
    for (value, &(_, target)) in values.iter_mut().zip(outputs) {
        if let Some(target) = target {
            target.tensor()?.overwrite(value.tensor()?);
            *value = target.clone();
        }
    }
    Ok(values)
}

/// The inputs as the compiled model takes them, in which a map is two.
fn views<'v>(
    outline: &Outline,
    inputs: &[(&'v str, &'v Value)],
) -> Result<Vec<(Cow<'v, str>, tenon::Value<'v>)>> {
    let mut views = Vec::new();
    for &(name, value) in inputs {
        let view = match value {
            Value::Tensor(tensor) => tensor.view()?.into(),
            Value::Sequence(items, _) => {
                items.iter().map(|item| item.tensor()?.view()).collect::<Result<List>>()?.into()
            }
            Value::Absent(_) => tenon::Value::Optional(None),
            Value::Map(keys, values) => {
                let input = outline.inputs.iter().find(|input| input.name == name);
                let Some(parts) = input.and_then(Declaration::map_parts) else {
                    return Err(Error::invalid_argument(format!("no input {name:?} takes a map")));
                };
                for (part, vector) in parts.into_iter().zip([keys, values]) {
                    views.push((part.into(), vector.view()?.into()));
                }
                continue;
            }
        };
        views.push((name.into(), view));
    }
    Ok(views)
}

fn check_fit(name: &str, result: &Tensor, target: &Tensor) -> Result {
    if result.element != target.element || result.shape != target.shape {
        return Err(Error::invalid_argument(format!(
            "output {name:?} is {}, but the tensor that is given for it is {}",
            result.describe(),
            target.describe()
        )));
    }
    Ok(())
}

/// Makes the values of one run's outputs, so that writing to one changes no other.
#[derive(Default)]
struct Exporter {
    /// The memory that values have taken over.
    taken: Vec<Range<*const u8>>,
}

impl Exporter {
    fn export(&mut self, result: &tenon::Value<'static>, output: &Declaration) -> Result<Value> {
        let declared = match &output.ty {
            ValueType::Optional(content) => content,
            ty => ty,
        };
        Ok(match (result, &output.labels, declared) {
            (tenon::Value::Tensor(matrix), Some(labels), _) => maps(labels, matrix)?,
            (tenon::Value::Tensor(tensor), None, _) => Value::Tensor(self.tensor(tensor)?.into()),
            (tenon::Value::Optional(Some(content)), ..) => self.export(content, output)?,
            (tenon::Value::List(list), _, declared) => {
                let item_type = match (list.element_type(), declared) {
                    (Some(element), _) => unranked(element),
                    (None, ValueType::Sequence(item)) => (**item).clone(),
                    (None, _) => ValueType::Unknown,
                };
                let items = list.slots().iter().flatten().map(Tensor::copy_of);
                let items = items.map(|item| Ok(Value::Tensor(item?.into())));
                Value::Sequence(items.collect::<Result<_>>()?, item_type)
            }
            _ => Value::Absent(declared.clone()),
        })
    }

    fn tensor(&mut self, tensor: &tenon::Tensor<'static>) -> Result<Tensor> {
        let memory = tensor.bytes().as_ptr_range();
        let overlaps = |other: &Range<_>| other.start < memory.end && memory.start < other.end;
        if tensor.element_type() == ElementType::Str || self.taken.iter().any(overlaps) {
            return Tensor::copy_of(tensor);
        }
        self.taken.push(memory);
        Tensor::adopting(tensor.clone())
    }
}

/// The sequence of maps that the result of a `ZipMap` stands for.
fn maps(labels: &Labels, result: &tenon::Tensor) -> Result<Value> {
    let matrix = labels.arrange(result)?;
    let keys = Arc::new(Tensor::copy_of(&labels.keys)?);
    let width = labels.keys.len();
    let mut maps = Vec::new();
    for row in 0..matrix.shape()[0] {
        let values = Tensor::adopting(matrix.part(row * width, &[width])?)?;
        maps.push(Value::Map(keys.clone(), values.into()));
    }
    let item_type = ValueType::Map(keys.element, unranked(ElementType::F32).into());
    Ok(Value::Sequence(maps.into(), item_type))
}

/// The arguments of a run, copied out of the caller's arrays.
struct Request {
    session: Session,
    controls: Controls,
    inputs: Vec<(String, Value)>,
    output_names: Vec<String>,
}

impl Request {
    fn new(
        session: In<Session>,
        options: In<RunOptions>,
        input_names: &[Text],
        inputs: &[In<Value>],
        output_names: &[Text],
    ) -> Result<Self> {
        let owned = |name: &Text| name.get().map(String::from);
        let inputs = input_names.iter().zip(inputs);
        let inputs = inputs.map(|(name, value)| Ok((owned(name)?, value.get()?.clone())));
        Ok(Self {
            session: session.get()?.clone(),
            controls: controls(&options)?,
            inputs: inputs.collect::<Result<_>>()?,
            output_names: output_names.iter().map(owned).collect::<Result<_>>()?,
        })
    }

    fn execute(self, slots: &mut [Slot]) -> Result {
        let inputs: Vec<_> =
            self.inputs.iter().map(|(name, value)| (name.as_str(), value)).collect();
        let targets = slots.iter().map(Option::as_deref);
        let outputs: Vec<_> = self.output_names.iter().map(String::as_str).zip(targets).collect();
        let values = execute(&self.session, &self.controls, &inputs, &outputs)?;
        for (slot, value) in slots.iter_mut().zip(values) {
            slot.get_or_insert_with(|| value.into());
        }
        Ok(())
    }
}

#[expect(clippy::too_many_arguments, reason = "they are the API's")]
pub fn run(
    session: In<Session>,
    options: In<RunOptions>,
    input_names: Array<Text>,
    inputs: Array<In<Value>>,
    input_count: Length,
    output_names: Array<Text>,
    output_count: Length,
    mut outputs: Buffer<Slot>,
) -> Result {
    let input_names = input_names.get(input_count)?;
    let output_names = output_names.get(output_count)?;
    Request::new(session, options, input_names, inputs.get(input_count)?, output_names)?
        .execute(outputs.items(output_count)?)
}

/// Runs on a thread of its own, which then calls back.
#[expect(clippy::too_many_arguments, reason = "they are the API's")]
pub fn run_async(
    session: In<Session>,
    options: In<RunOptions>,
    input_names: Array<Text>,
    inputs: Array<In<Value>>,
    input_count: Length,
    output_names: Array<Text>,
    output_count: Length,
    mut outputs: Buffer<Slot>,
    callback: Option<Callback>,
    user_data: *mut c_void,
) -> Result {
    let callback = callback.ok_or_else(|| Error::invalid_argument("the callback is null"))?;
    let input_names = input_names.get(input_count)?;
    let output_names = output_names.get(output_count)?;
    let request =
        Request::new(session, options, input_names, inputs.get(input_count)?, output_names)?;
    let slots = outputs.items(output_count)?.as_mut_ptr();
    let lent = Lent((outputs, slots, user_data));
    let work = move || {
        // Named whole, or the closure would capture only the field, which is not `Send`.
        let lent = lent;
        let (mut outputs, slots, user_data) = lent.0;
        let status = Result::of(|| request.execute(outputs.items(output_count)?));
        let count = if status.is_none() { output_count.get() } else { 0 };
        callback(user_data, slots, count, status);
    };
    let thread = std::thread::Builder::new().name("tenon-run".into()).spawn(work);
    thread
        .map(drop)
        .map_err(|cause| Error::new(Code::Fail, format!("cannot start a thread: {cause}")))
}
