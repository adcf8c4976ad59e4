//! Lists and optionals as several named arrays, since an archive holds nothing else.
//!
//! | Array | What it says of the value `x` |
//! | --- | --- |
//! | `x/0`, `x/1`, .. | the items of a list that have been written |
//! | `x/length` | the list's length, if it is empty or has unwritten slots |
//! | `x/element_type` | the list's element type, as an empty array, if no item shows it |
//! | `x/item_shape` | the shape that the list declares for its items, with -1 for an unknown extent |
//! | `x/absent` | that the optional holds nothing |
//!
//! An optional that is present is stored as what it holds.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use tenon::{List, Port, Tensor, Value};
use tenon_array_files::{Arrays, Budget};
use tenon_ir::Type;
use tenon_ir::limits::MAX_RANK;

use crate::Named;

const LENGTH: &str = "length";
const ELEMENT_TYPE: &str = "element_type";
const ITEM_SHAPE: &str = "item_shape";
const ABSENT: &str = "absent";

/// Hands `store` each array that `value` is made of, with its name.
pub fn split(
    name: &str,
    value: &Value,
    store: &mut impl FnMut(&str, &Tensor) -> Result<()>,
) -> Result<()> {
    match value {
        Value::Tensor(tensor) => store(name, tensor),
        Value::List(list) => {
            split_list(list, |part, array| store(&format!("{name}/{part}"), array))
        }
        Value::Optional(Some(inner)) => split(name, inner, store),
        Value::Optional(None) => store(&format!("{name}/{ABSENT}"), &Tensor::scalar(true)),
        _ => bail!(
            "an archive cannot hold {name:?}, which is neither a tensor, a list nor an optional"
        ),
    }
}

fn split_list(list: &List, mut store: impl FnMut(&str, &Tensor) -> Result<()>) -> Result<()> {
    let mut written = 0;
    for (position, slot) in list.slots().iter().enumerate() {
        if let Some(item) = slot {
            store(&position.to_string(), item)?;
            written += 1;
        }
    }
    let length = list.slots().len();
    if length == 0 || written < length {
        store(LENGTH, &Tensor::scalar(length as i64))?;
    }
    if written == 0
        && let Some(element) = list.element_type()
    {
        store(ELEMENT_TYPE, &Tensor::from_shared(element, &[0], Default::default())?)?;
    }
    if let Some(shape) = list.declared() {
        store(ITEM_SHAPE, &Tensor::from_slice(&[shape.len()], shape)?)?;
    }
    Ok(())
}

/// Puts together the lists and optionals among `ports`. Every other array stays a tensor of its
/// name.
pub fn join(arrays: Arrays, ports: &[Port], budget: &mut Budget) -> Result<Named> {
    let mut loose = Loose { arrays, port_names: ports.iter().map(Port::name).collect() };
    let mut values = Named::new();
    for port in ports {
        let name = port.name();
        let joined =
            loose.take_value(port, budget).with_context(|| format!("the arrays of {name:?}"))?;
        if let Some(value) = joined {
            ensure!(!loose.arrays.contains_key(name), "{name:?} is both one array and several");
            values.insert(name.to_owned(), value);
        }
    }
    values.extend(loose.arrays.into_iter().map(|(name, array)| (name, array.into())));
    Ok(values)
}

/// The arrays that have not been found to be a part of anything.
struct Loose<'a> {
    arrays: Arrays,
    port_names: HashSet<&'a str>,
}

impl Loose<'_> {
    fn take_value(&mut self, port: &Port, budget: &mut Budget) -> Result<Option<Value<'static>>> {
        let takes_anything = *port.ty() == Type::Any;
        if (takes_anything || port.is_optional())
            && let Some(absent) = self.take(port, ABSENT)
        {
            ensure!(absent == Tensor::scalar(true), "{ABSENT:?} must be the scalar True");
            return Ok(Some(Value::Optional(None)));
        }
        if takes_anything || port.is_list() {
            return Ok(self.take_list(port, budget)?.map(Value::List));
        }
        Ok(None)
    }

    fn take_list(&mut self, port: &Port, budget: &mut Budget) -> Result<Option<List<'static>>> {
        let length = match self.take(port, LENGTH) {
            Some(length) => match length.as_slice::<i64>() {
                Ok(&[length]) if length >= 0 => length as usize,
                _ => bail!("{LENGTH:?} must be one int64 that is not negative"),
            },
            None => {
                match (0..).take_while(|position| self.has(port, &position.to_string())).count() {
                    0 => return Ok(None),
                    count => count,
                }
            }
        };
        let mut slots = budget.vector(length)?;
        slots.extend((0..length).map(|position| self.take(port, &position.to_string())));

        let element = self.take(port, ELEMENT_TYPE).map(|example| example.element_type());
        let item_shape = self.take(port, ITEM_SHAPE);
        let item_shape =
            item_shape.as_ref().map(Tensor::as_slice::<i64>).transpose().context(ITEM_SHAPE)?;
        if let Some(shape) = item_shape {
            ensure!(
                shape.len() <= MAX_RANK,
                "{ITEM_SHAPE:?} is above the limit of {MAX_RANK} extents"
            );
            let misfit = slots.iter().flatten().find(|item| !fits(item.shape(), shape));
            if let Some(item) = misfit {
                bail!("the item {item:?} does not fit the {ITEM_SHAPE:?} {shape:?}");
            }
        }
        Ok(Some(List::from_parts(element, item_shape, slots)))
    }

    fn has(&self, port: &Port, part: &str) -> bool {
        self.key(port, part).is_some_and(|key| self.arrays.contains_key(&key))
    }

    fn take(&mut self, port: &Port, part: &str) -> Option<Tensor<'static>> {
        self.arrays.swap_remove(&self.key(port, part)?)
    }

    /// An array that has the name of a port is that port's value, and no part of another.
    fn key(&self, port: &Port, part: &str) -> Option<String> {
        let key = format!("{}/{part}", port.name());
        (!self.port_names.contains(key.as_str())).then_some(key)
    }
}

fn fits(shape: &[usize], declared: &[i64]) -> bool {
    let agrees = |(&extent, &declared): (&usize, &i64)| declared < 0 || declared == extent as i64;
    shape.len() == declared.len() && shape.iter().zip(declared).all(agrees)
}
