//! Reads a tensor's `data`: one flat array, or arrays nested exactly as its shape says.
//!
//! Numbers go from their text straight to the element type, so 64-bit integers lose nothing. The
//! JSON parser bounds the nesting.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, SeqAccess, Unexpected, Visitor,
};
use serde_json::value::RawValue;
use tenon::ElementType;

use crate::allowance::{Allowance, ELEMENTS_PER_POLL};
use crate::refusal::Refusal;
use crate::tensors::{self, Datatype, strings};

/// How much of a refused value a message shows.
const SHOWN: usize = 40;

pub fn read(
    data: &RawValue,
    datatype: Datatype,
    shape: &[usize],
    allowance: &mut Allowance,
) -> Result<Vec<u8>, Refusal> {
    let count = tensors::count(shape);
    // Each element but the last takes a digit and a comma, so the vector never has to grow.
    let most_in_text = data.get().len().div_ceil(2);
    let size = match datatype.element {
        // No string is longer than its spelling.
        ElementType::Str => count.min(most_in_text) * strings::LENGTH_BYTES + data.get().len(),
        element => count.min(most_in_text) * element.size(),
    };
    let mut bytes = Vec::new();
    allowance.grow("its data", &mut bytes, size)?;
    // A string is copied on its way. One with escapes first goes to a buffer that grows by doubling.
    let is_text = datatype.element == ElementType::Str;
    let copies = if data.get().contains('\\') { 3 } else { usize::from(is_text) };
    let copied_bytes = copies * data.get().len();
    allowance.charge("its data", copied_bytes)?;

    let is_flat =
        data.get().strip_prefix('[').is_some_and(|items| !items.trim_start().starts_with('['));
    let mut reader = Reader { datatype, bytes, items_read: 0, allowance };
    let flat = [count];
    let outcome = Level { extents: if is_flat { &flat } else { shape }, reader: &mut reader }
        .deserialize(data);
    // If the deadline stopped the parser, the data is not to blame.
    reader.allowance.poll()?;
    outcome.map_err(|error| {
        Refusal::bad_request(format!("its data does not fit {}{shape:?}: {error}", datatype.name))
    })?;
    let bytes = reader.bytes;
    allowance.release(copied_bytes);
    Ok(bytes)
}

struct Reader<'a> {
    datatype: Datatype,
    bytes: Vec<u8>,
    /// Elements and arrays.
    items_read: usize,
    allowance: &'a Allowance,
}

/// An array of these extents, or with none an element.
struct Level<'a, 'r> {
    extents: &'a [usize],
    reader: &'a mut Reader<'r>,
}

impl<'de> DeserializeSeed<'de> for Level<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.reader.items_read += 1;
        if self.reader.items_read.is_multiple_of(ELEMENTS_PER_POLL)
            && self.reader.allowance.poll().is_err()
        {
            return Err(Error::custom("stopped"));
        }
        if !self.extents.is_empty() {
            return deserializer.deserialize_any(self);
        }
        let text = <&RawValue>::deserialize(deserializer)?.get();
        let datatype = self.reader.datatype;
        (datatype.read)(text, &mut self.reader.bytes)
            .ok_or_else(|| Error::custom(format_args!("{text:.SHOWN$} is no {}", datatype.name)))
    }
}

impl<'de> Visitor<'de> for Level<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an array of {}", self.extents[0])
    }

    /// The usual error would quote all of it.
    fn visit_str<E: Error>(self, _: &str) -> Result<(), E> {
        Err(Error::invalid_type(Unexpected::Other("a string"), &self))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let length = self.extents[0];
        let misfit = |found: &dyn fmt::Display| {
            Error::custom(format_args!("expected {length} items, but got {found}"))
        };
        for position in 0..length {
            let item = Level { extents: &self.extents[1..], reader: self.reader };
            items.next_element_seed(item)?.ok_or_else(|| misfit(&position))?;
        }
        items.next_element::<IgnoredAny>()?.map_or(Ok(()), |_| Err(misfit(&"more")))
    }
}
