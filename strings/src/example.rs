//! TensorFlow's `Example` and `SequenceExample` records, read straight from the wire.
//!
//! ```text
//! record       1: a map of features (a SequenceExample's context)    2: a map of feature lists
//! map          1, repeated: an entry, with 1: its name and 2: its value
//! feature      one of   1: a list of strings   2: a list of floats   3: a list of integers
//! list         1, repeated: a value. Numbers may be packed. A feature list's values are features.
//! ```
//!
//! As in TensorFlow, the last entry of a name counts, so records can be merged by joining them, and
//! a feature that nobody asks for is not looked into.

mod wire;

use tenon_ir::ElementType;
use tenon_runtime::host::{RunError, StringWriter, Tally};

use crate::Result;
use crate::call::{Call, WORK_PER_ELEMENT, shown, tensor};
use crate::lookup::{ConstantKeys, StringKeys};
use wire::{Fault, Field, Message};

const FEATURES_FIELD: u64 = 1;
const FEATURE_LISTS_FIELD: u64 = 2;
/// Of an entry in a map, and of a value in a list.
const ITEM_FIELD: u64 = 1;
const NAME_FIELD: u64 = 1;
const VALUE_FIELD: u64 = 2;
const STRINGS_FIELD: u64 = 1;
const FLOATS_FIELD: u64 = 2;
const INTEGERS_FIELD: u64 = 3;

pub fn features(call: &mut Call, constant: Option<&ConstantKeys>, lists: bool) -> Result {
    let keys = StringKeys::new(call, constant)?;
    let mut names = call.strings(0)?;
    let mut records = call.strings(1)?;
    let record_count = records.len();
    let shape = [names.len(), record_count];
    let tally = &mut *call.tally;

    // The records are read one by one, but the result has a row for each name.
    let count = names.len().saturating_mul(record_count);
    let mut found: Vec<Option<&[u8]>> = tally.vector(count)?;
    while found.len() < count {
        tally.spend(Tally::STRIDE.min(count - found.len()))?;
        found.resize(count.min(found.len() + Tally::STRIDE), None);
    }
    let map_field = if lists { FEATURE_LISTS_FIELD } else { FEATURES_FIELD };
    let mut text_len: usize = 0;
    for position in 0..record_count {
        let record = records.get(position)?;
        let read = for_each_entry(tally, record, map_field, |tally, name, value| {
            if let Some(row) = keys.find(tally, name)? {
                found[row * record_count + position] = Some(value);
                text_len = text_len.saturating_add(value.len());
            }
            Ok(())
        });
        read.map_err(|fault| {
            fault.or_failure(|| {
                format!("record {position} is no valid tf.Example: {}", shown(record))
            })
        })?;
    }

    let mut writer = StringWriter::new(tally, count, text_len)?;
    for position in 0..names.len() {
        // A name may be asked for twice.
        let row = keys.find(tally, names.get(position)?)?.expect("the names are the keys");
        for value in &found[row * record_count..][..record_count] {
            if let Some(value) = value {
                if lists {
                    writer.append(tally, &wire::header(STRINGS_FIELD, value.len()))?;
                }
                writer.append(tally, value)?;
            }
            writer.end(tally)?;
        }
    }
    writer.finish(tally, &shape)
}

/// Visits the name and the value of each entry of one of a record's maps.
fn for_each_entry<'r>(
    tally: &mut Tally,
    record: &'r [u8],
    map_field: u64,
    mut visit: impl FnMut(&mut Tally, &'r [u8], &'r [u8]) -> Result<()>,
) -> std::result::Result<(), Fault> {
    let mut record = Message(record);
    while let Some(map) = record.next_bytes(tally, map_field)? {
        let mut map = Message(map);
        while let Some(entry) = map.next_bytes(tally, ITEM_FIELD)? {
            let mut entry = Message(entry);
            let mut name: &[u8] = &[];
            let mut value: &[u8] = &[];
            while let Some(field) = entry.next(tally)? {
                match field {
                    (NAME_FIELD, Field::Bytes(bytes)) => name = bytes,
                    (VALUE_FIELD, Field::Bytes(bytes)) => value = bytes,
                    _ => return Err(Fault::Malformed),
                }
            }
            visit(tally, name, value)?;
        }
    }
    Ok(())
}

/// One value of a feature.
enum Value<'f> {
    String(&'f [u8]),
    Float(f32),
    Integer(i64),
}

/// The features that a call reads, with what it must find in them.
struct Features<'a> {
    name: &'a [u8],
    element: ElementType,
}

impl<'a> Features<'a> {
    fn new(call: &Call<'a, '_, '_>, element: ElementType) -> Result<Self> {
        Ok(Self { name: call.strings(1)?.get(0)?, element })
    }

    /// Visits the values of the feature at an offset, and tells whether it has a list at all.
    #[inline]
    fn read<'f>(
        &self,
        tally: &mut Tally,
        feature: &'f [u8],
        offset: usize,
        visit: impl FnMut(&mut Tally, Value<'f>) -> Result<()>,
    ) -> Result<bool> {
        let describe =
            |cause: &str| format!("feature {}, at position {offset}, {cause}", shown(self.name));
        let explain = |fault: Fault| fault.or_failure(|| describe("is malformed"));
        let (element, list) = match Message(feature).next(tally).map_err(explain)? {
            None => return Ok(false),
            Some((STRINGS_FIELD, Field::Bytes(list))) => (ElementType::Str, list),
            Some((FLOATS_FIELD, Field::Bytes(list))) => (ElementType::F32, list),
            Some((INTEGERS_FIELD, Field::Bytes(list))) => (ElementType::I64, list),
            Some(_) => return Err(explain(Fault::Malformed)),
        };
        if element != self.element {
            let cause =
                format!("holds {}, not {}", element.numpy_name(), self.element.numpy_name());
            return Err(RunError::Failed(describe(&cause)));
        }
        for_each_value(tally, list, element, visit).map_err(explain)?;
        Ok(true)
    }
}

#[inline]
fn for_each_value<'f>(
    tally: &mut Tally,
    list: &'f [u8],
    element: ElementType,
    mut visit: impl FnMut(&mut Tally, Value<'f>) -> Result<()>,
) -> std::result::Result<(), Fault> {
    let mut list = Message(list);
    while let Some((number, field)) = list.next(tally)? {
        match (element, field) {
            _ if number != ITEM_FIELD => return Err(Fault::Malformed),
            (ElementType::Str, Field::Bytes(string)) => visit(tally, Value::String(string))?,
            (ElementType::F32, Field::Fixed32(bits)) => {
                visit(tally, Value::Float(f32::from_le_bytes(bits)))?;
            }
            (ElementType::F32, Field::Bytes(packed)) => {
                let (floats, []) = packed.as_chunks() else { return Err(Fault::Malformed) };
                for &bits in floats {
                    tally.spend(bits.len())?;
                    visit(tally, Value::Float(f32::from_le_bytes(bits)))?;
                }
            }
            (ElementType::I64, Field::Varint(bits)) => visit(tally, Value::Integer(bits as i64))?,
            (ElementType::I64, Field::Bytes(packed)) => {
                let mut packed = Message(packed);
                while !packed.0.is_empty() {
                    tally.spend(WORK_PER_ELEMENT)?;
                    visit(tally, Value::Integer(packed.varint()? as i64))?;
                }
            }
            _ => return Err(Fault::Malformed),
        }
    }
    Ok(())
}

pub fn lengths(call: &mut Call, element: ElementType) -> Result {
    let features = Features::new(call, element)?;
    call.number_for_each(|feature, offset, tally| {
        let mut length: i64 = 0;
        let has_list = features.read(tally, feature, offset, |_, _| {
            length += 1;
            Ok(())
        })?;
        Ok(if has_list { length } else { -1 })
    })
}

pub fn values(call: &mut Call, element: ElementType) -> Result {
    let features = Features::new(call, element)?;
    let mut serialized = call.strings(0)?;
    let tally = &mut *call.tally;
    // Only the one of the feature's type is written.
    let mut strings = StringWriter::new(tally, 0, 0)?;
    let mut floats = Vec::new();
    let mut integers = Vec::new();
    for offset in 0..serialized.len() {
        tally.spend(WORK_PER_ELEMENT)?;
        features.read(tally, serialized.get(offset)?, offset, |tally, value| match value {
            Value::String(string) => strings.push(tally, string),
            Value::Float(value) => tally.reserve(&mut floats, 1).map(|()| floats.push(value)),
            Value::Integer(value) => tally.reserve(&mut integers, 1).map(|()| integers.push(value)),
        })?;
    }
    match element {
        ElementType::F32 => tensor(&[floats.len()], floats),
        ElementType::I64 => tensor(&[integers.len()], integers),
        _ => {
            let count = strings.count();
            strings.finish(tally, &[count])
        }
    }
}
