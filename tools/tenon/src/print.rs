//! Values on the screen.

use std::io::{self, Write};

use tenon::{ElementType, List, Outputs, Tensor, Value};
use tenon_cases::{element_at, quoted};
use tenon_ir::Number;

/// A tensor with more elements than this is shown by the few at each end of each axis, as NumPy
/// does.
const SHOWN_WHOLE: usize = 1000;
const SHOWN_AT_ENDS: usize = 3;

pub fn print_outputs(outputs: &Outputs, out: &mut dyn Write) -> io::Result<()> {
    for (name, value) in outputs.iter() {
        print_value(&crate::printable(name), value, out)?;
    }
    Ok(())
}

fn print_value(name: &str, value: &Value, out: &mut dyn Write) -> io::Result<()> {
    match value {
        Value::Tensor(tensor) => print_tensor(name, tensor, out),
        Value::List(list) => print_list(name, list, out),
        Value::Optional(Some(inner)) => print_value(name, inner, out),
        _ => writeln!(out, "{name}: empty"),
    }
}

/// Item 2 of the list `xs` is shown as `xs/2`.
fn print_list(name: &str, list: &List, out: &mut dyn Write) -> io::Result<()> {
    let length = list.slots().len();
    let unwritten = list.slots().iter().filter(|slot| slot.is_none()).count();
    if length == 0 {
        writeln!(out, "{name}: empty")?;
    } else if unwritten > 0 {
        writeln!(out, "{name}: a list of {length}, with {unwritten} unwritten")?;
    }
    for (position, slot) in list.slots().iter().enumerate() {
        if let Some(item) = slot {
            print_tensor(&format!("{name}/{position}"), item, out)?;
        }
    }
    Ok(())
}

fn print_tensor(name: &str, tensor: &Tensor, out: &mut dyn Write) -> io::Result<()> {
    let gap = if tensor.shape().len() > 1 { '\n' } else { ' ' };
    write!(out, "{name}: {tensor:?} ={gap}")?;
    if tensor.is_empty() {
        write!(out, "[]")?;
    } else {
        print_axis(tensor, 0, 0, out)?;
    }
    writeln!(out)
}

/// Prints the part of a tensor that is number `part` among those that the axes before `axis` pick
/// out.
fn print_axis(tensor: &Tensor, axis: usize, part: usize, out: &mut dyn Write) -> io::Result<()> {
    let Some(&extent) = tensor.shape().get(axis) else {
        return match (tensor.element_type(), element_at(tensor, part)) {
            (ElementType::Str, _) => write!(out, "{}", quoted(tensor.string(part))),
            (element, _) if element.is_complex() => {
                let pairs = tensor.view().complex_to_pairs();
                let [re, im] = [0, 1].map(|offset| element_at(&pairs, 2 * part + offset).to_f64());
                match element {
                    ElementType::C64 => write!(out, "{:?}{:+?}j", re as f32, im as f32),
                    _ => write!(out, "{re:?}{im:+?}j"),
                }
            }
            (ElementType::Bool, number) => write!(out, "{}", number != Number::Int(0)),
            (element, Number::Float(value)) if element != ElementType::F64 => {
                write!(out, "{:?}", value as f32)
            }
            (_, number) => write!(out, "{number}"),
        };
    };
    let separator = if axis + 1 == tensor.shape().len() {
        ", ".into()
    } else {
        format!(",\n{}", " ".repeat(axis + 1))
    };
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
