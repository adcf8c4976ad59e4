//! Values in files, on the command line and on the screen.

pub mod literal;
pub mod npy;
pub mod npz;

use std::io::{self, Write};

use indexmap::IndexMap;
use tenon::{ElementType, Outputs, Tensor, Value};
use tenon_ir::Number;

pub type Named = IndexMap<String, Value<'static>>;

/// A tensor with more elements than this is shown by the few at each end of each axis, as NumPy does.
const SHOWN_WHOLE: usize = 1000;
const SHOWN_AT_ENDS: usize = 3;

pub fn element_at(tensor: &Tensor, offset: usize) -> Number {
    tensor.element_type().decode(tensor.element_type().read_bits(tensor.bytes(), offset))
}

/// Each tensor in a value, by name: item 2 of the list `xs` is `xs/2`. What is absent or unwritten is left out.
pub fn flatten<'v, 'a>(name: &str, value: &'v Value<'a>) -> Vec<(String, &'v Tensor<'a>)> {
    match value {
        Value::Tensor(tensor) => vec![(name.to_owned(), tensor)],
        Value::List(list) => {
            let slots = list.slots().iter().enumerate();
            slots.filter_map(|(position, slot)| Some((format!("{name}/{position}"), slot.as_ref()?))).collect()
        }
        Value::Optional(Some(inner)) => flatten(name, inner),
        _ => Vec::new(),
    }
}

pub fn print(outputs: &Outputs, out: &mut dyn Write) -> io::Result<()> {
    for (name, value) in outputs.iter() {
        let tensors = flatten(name, value);
        if tensors.is_empty() {
            writeln!(out, "{}: empty", crate::printable(name))?;
        }
        for (name, tensor) in tensors {
            let gap = if tensor.shape().len() > 1 { '\n' } else { ' ' };
            write!(out, "{}: {tensor:?} ={gap}", crate::printable(&name))?;
            if tensor.is_empty() { write!(out, "[]") } else { print_axis(tensor, 0, 0, out) }?;
            writeln!(out)?;
        }
    }
    Ok(())
}

/// Prints the part of a tensor that is number `part` among those that the axes before `axis` pick out.
fn print_axis(tensor: &Tensor, axis: usize, part: usize, out: &mut dyn Write) -> io::Result<()> {
    let Some(&extent) = tensor.shape().get(axis) else {
        return match (tensor.element_type(), element_at(tensor, part)) {
            (ElementType::Bool, number) => write!(out, "{}", number != Number::Int(0)),
            (element, Number::Float(value)) if element != ElementType::F64 => write!(out, "{:?}", value as f32),
            (_, number) => write!(out, "{number}"),
        };
    };
    let separator = if axis + 1 == tensor.shape().len() { ", ".into() } else { format!(",\n{}", " ".repeat(axis + 1)) };
    let is_cut = tensor.len() > SHOWN_WHOLE && extent > 2 * SHOWN_AT_ENDS;
    let hidden = if is_cut { SHOWN_AT_ENDS..extent - SHOWN_AT_ENDS } else { extent..extent };
    for index in (0..hidden.start).chain(hidden.end..extent) {
        if index == hidden.end {
            write!(out, "{separator}...")?;
        }
        write!(out, "{}", if index == 0 { "[" } else { &separator })?;
        print_axis(tensor, axis + 1, part * extent + index, out)?;
    }
    write!(out, "]")
}
