//! Reads a tensor's `data`: one flat array, or arrays nested exactly as its shape says.
//!
//! Numbers go from their text straight to the element type, so 64-bit integers lose nothing. The JSON parser bounds
//! the nesting.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Datatype;

/// How much of a refused value a message shows.
const SHOWN: usize = 40;

pub fn read(data: &RawValue, datatype: Datatype, shape: &[usize]) -> Result<Vec<u8>, String> {
    let count = shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent));
    let is_flat = data.get().strip_prefix('[').is_some_and(|items| !items.trim_start().starts_with('['));
    let mut bytes = Vec::new();
    let level = Level { extents: if is_flat { &[count] } else { shape }, datatype, bytes: &mut bytes };
    level.deserialize(data).map_err(|error| format!("its data does not fit {}{shape:?}: {error}", datatype.name))?;
    Ok(bytes)
}

/// An array of these extents, or with none an element.
struct Level<'a> {
    extents: &'a [usize],
    datatype: Datatype,
    bytes: &'a mut Vec<u8>,
}

impl<'de> DeserializeSeed<'de> for Level<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if !self.extents.is_empty() {
            return deserializer.deserialize_seq(self);
        }
        let text = <&RawValue>::deserialize(deserializer)?.get();
        (self.datatype.read)(text, self.bytes)
            .ok_or_else(|| Error::custom(format_args!("{text:.SHOWN$} is no {}", self.datatype.name)))
    }
}

impl<'de> Visitor<'de> for Level<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an array of {}", self.extents[0])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let (length, extents) = (self.extents[0], &self.extents[1..]);
        let misfit = |found: &dyn fmt::Display| Error::custom(format_args!("expected {length} items, but got {found}"));
        for position in 0..length {
            let item = Level { extents, datatype: self.datatype, bytes: self.bytes };
            items.next_element_seed(item)?.ok_or_else(|| misfit(&position))?;
        }
        items.next_element::<IgnoredAny>()?.map_or(Ok(()), |_| Err(misfit(&"more")))
    }
}
