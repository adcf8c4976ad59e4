//! Inputs typed on the command line: JSON, read as the element type that the model declares, and
//! never truncated.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;
use tenon::{ElementType, List, Port, Tensor, Value};
use tenon_ir::Number;

/// A name that is no input's has no `port`. Its value is only for the model to ignore or refuse.
pub fn parse(text: &str, port: Option<&Port>) -> Result<Value<'static>> {
    let json: Json = serde_json::from_str(text)
        .with_context(|| format!("{text:?} is neither a .npy file nor JSON"))?;
    let Some(port) = port.filter(|_| !json.is_null()) else {
        return Ok(Value::Optional(None));
    };
    let element = port
        .element_type()
        .context("the model declares no element type, so it takes a .npy file")?;
    ensure!(!element.is_complex(), "JSON has no complex numbers, so it takes a .npy file");
    match &json {
        Json::Array(items) if port.is_list() => {
            let mut slots = Vec::new();
            for item in items {
                slots.push(if item.is_null() { None } else { Some(tensor(item, element)?) });
            }
            Ok(List::from_parts(Some(element), None, slots).into())
        }
        _ => Ok(tensor(&json, element)?.into()),
    }
}

fn tensor(json: &Json, element: ElementType) -> Result<Tensor<'static>> {
    let firsts = std::iter::successors(json.as_array(), |items| items.first()?.as_array());
    let shape: Vec<_> = firsts.map(Vec::len).collect();
    let mut leaves = Vec::new();
    flatten(json, &shape, &mut leaves)?;
    if element == ElementType::Str {
        let strings =
            leaves.iter().map(|leaf| leaf.as_str().with_context(|| format!("{leaf} is no string")));
        return Ok(Tensor::from_strings(&shape, strings.collect::<Result<Vec<_>>>()?)?);
    }
    let mut bytes = Vec::new();
    for leaf in leaves {
        element.push_bits(&mut bytes, element.encode(number(leaf, element)?));
    }
    Ok(Tensor::from_owner(element, &shape, bytes)?)
}

fn flatten<'j>(json: &'j Json, shape: &[usize], leaves: &mut Vec<&'j Json>) -> Result<()> {
    match (json, shape) {
        (Json::Array(items), [extent, inner @ ..]) if items.len() == *extent => {
            for item in items {
                flatten(item, inner, leaves)?;
            }
        }
        (Json::Array(_), _) | (_, [_, ..]) => bail!("the rows differ in length or depth at {json}"),
        _ => leaves.push(json),
    }
    Ok(())
}

fn number(json: &Json, element: ElementType) -> Result<Number> {
    let number = match json {
        Json::Bool(truth) if element == ElementType::Bool => Some(Number::from(*truth)),
        Json::Number(number) if element.is_float() => number.as_f64().map(Number::Float),
        Json::Number(number) => number.as_i128().map(Number::Int),
        _ => None,
    };
    let number = number.with_context(|| format!("{json} is no {}", element.numpy_name()))?;
    let stored = element.convert(number);
    let fits = if element.is_float() { stored.to_f64().is_finite() } else { stored == number };
    ensure!(fits, "{json} is out of range for {}", element.numpy_name());
    Ok(number)
}
