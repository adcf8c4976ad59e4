//! The element types that the protocol has names for, and how one element of each reads and prints
//! as JSON.

use std::io::{self, Write};
use std::str::FromStr;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use half::{bf16, f16};
use serde::Serialize;
use tenon::{ElementType, Port};

use crate::wire::DataType;

/// JSON has no numbers for these, so they travel as strings.
const NAN: &str = "\"NaN\"";
const INFINITY: &str = "\"Infinity\"";
const MINUS_INFINITY: &str = "\"-Infinity\"";

#[derive(Clone, Copy)]
pub struct Datatype {
    pub name: &'static str,
    pub element: ElementType,
    /// Appends the element that a JSON value stands for, as binary data, if it stands for one.
    pub read: fn(&str, &mut Vec<u8>) -> Option<()>,
    pub print: fn(&[u8], &mut Vec<u8>) -> io::Result<()>,
}

const DATATYPES: [Datatype; 14] = [
    Datatype { name: "BOOL", element: ElementType::Bool, read: read_bool, print: print_bool },
    integer::<u8>("UINT8", ElementType::U8),
    integer::<u16>("UINT16", ElementType::U16),
    integer::<u32>("UINT32", ElementType::U32),
    integer::<u64>("UINT64", ElementType::U64),
    integer::<i8>("INT8", ElementType::I8),
    integer::<i16>("INT16", ElementType::I16),
    integer::<i32>("INT32", ElementType::I32),
    integer::<i64>("INT64", ElementType::I64),
    float::<f16, f32>("FP16", ElementType::F16),
    float::<bf16, f32>("BF16", ElementType::BF16),
    float::<f32, f32>("FP32", ElementType::F32),
    float::<f64, f64>("FP64", ElementType::F64),
    Datatype { name: "BYTES", element: ElementType::Str, read: read_string, print: print_string },
];

impl Datatype {
    pub fn of(element: ElementType) -> Option<Self> {
        DATATYPES.into_iter().find(|datatype| datatype.element == element)
    }

    /// Nothing for a list, or if only a run can tell.
    pub fn of_port(port: &Port) -> Option<Self> {
        port.element_type().filter(|_| !port.is_list()).and_then(Self::of)
    }

    /// As Triton's configuration has it.
    pub fn in_config(self) -> DataType {
        let name = if self.element == ElementType::Str { "STRING" } else { self.name };
        DataType::from_str_name(&format!("TYPE_{name}")).expect("each has a name there")
    }

    pub fn named_in_config(name: &str) -> Option<Self> {
        DATATYPES.into_iter().find(|datatype| datatype.in_config().as_str_name() == name)
    }

    pub fn named(name: &str) -> Result<Self, String> {
        DATATYPES.into_iter().find(|datatype| datatype.name == name).ok_or_else(|| {
            format!(
                "the datatype {name:?} is not one of {}",
                DATATYPES.map(|datatype| datatype.name).join(", ")
            )
        })
    }
}

fn read_string(text: &str, bytes: &mut Vec<u8>) -> Option<()> {
    super::strings::append(serde_json::from_str::<String>(text).ok()?.as_bytes(), bytes)
}

fn print_string(bytes: &[u8], text: &mut Vec<u8>) -> io::Result<()> {
    Ok(serde_json::to_writer(text, str::from_utf8(bytes).map_err(io::Error::other)?)?)
}

fn read_bool(text: &str, bytes: &mut Vec<u8>) -> Option<()> {
    bytes.push(text.parse::<bool>().ok()?.into());
    Some(())
}

fn print_bool(bytes: &[u8], text: &mut Vec<u8>) -> io::Result<()> {
    Ok(serde_json::to_writer(text, &(bytes != [0]))?)
}

const fn integer<T: Pod + FromStr + Serialize>(
    name: &'static str,
    element: ElementType,
) -> Datatype {
    Datatype {
        name,
        element,
        read: |text, bytes| {
            text.parse::<T>().ok().map(|number| bytes.extend_from_slice(bytes_of(&number)))
        },
        print: |bytes, text| Ok(serde_json::to_writer(text, &pod_read_unaligned::<T>(bytes))?),
    }
}

/// `Shown` holds every `T` exactly, and prints with the fewest digits that tell it from its
/// neighbours.
const fn float<T, Shown>(name: &'static str, element: ElementType) -> Datatype
where
    T: Pod + FromStr + Into<f64>,
    Shown: From<T> + Serialize,
{
    Datatype { name, element, read: read_float::<T>, print: print_float::<T, Shown> }
}

fn read_float<T: Pod + FromStr + Into<f64>>(text: &str, bytes: &mut Vec<u8>) -> Option<()> {
    let number: T = match text {
        NAN | INFINITY | MINUS_INFINITY => text.trim_matches('"').parse().ok()?,
        _ => text.parse().ok().filter(|&number: &T| number.into().is_finite())?,
    };
    bytes.extend_from_slice(bytes_of(&number));
    Some(())
}

fn print_float<T: Pod + Into<f64>, Shown: From<T> + Serialize>(
    bytes: &[u8],
    text: &mut Vec<u8>,
) -> io::Result<()> {
    let number: T = pod_read_unaligned(bytes);
    match number.into() {
        f64::INFINITY => text.write_all(INFINITY.as_bytes()),
        f64::NEG_INFINITY => text.write_all(MINUS_INFINITY.as_bytes()),
        wide if wide.is_nan() => text.write_all(NAN.as_bytes()),
        _ => Ok(serde_json::to_writer(text, &Shown::from(number))?),
    }
}
