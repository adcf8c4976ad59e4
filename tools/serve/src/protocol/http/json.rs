//! The JSON of an inference request, parsed in bounded memory: whatever could be long stays text of
//! the body.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{Deserializer, Error, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::protocol::{no_classification, no_shared_memory};
use crate::refusal::Refusal;
use crate::request::{MAX_EXTENTS, MAX_TENSORS, SequenceId, SequenceStep};

/// The parser copies a string to unescape it or to complain of it, and keeps a byte for each open
/// bracket. The strings of a tensor may be longer, since `json_data` charges for their copies.
const MAX_STRING_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 128;

pub type Shape = Bounded<usize, MAX_EXTENTS>;

/// Some clients send `null` for what they leave out, so all that is optional is an `Option`.
#[derive(Deserialize)]
#[serde(expecting = "an object with \"inputs\"")]
pub struct Request<'a> {
    pub id: Option<String>,
    #[serde(borrow)]
    pub parameters: Option<Parameters<'a>>,
    #[serde(borrow)]
    pub inputs: Bounded<Input<'a>, MAX_TENSORS>,
    #[serde(borrow)]
    pub outputs: Option<Bounded<Output<'a>, MAX_TENSORS>>,
}

/// A request with its tensors skipped.
#[derive(Deserialize)]
#[serde(expecting = "an object with \"inputs\"")]
pub struct Outline<'a> {
    #[serde(borrow)]
    pub parameters: Option<Parameters<'a>>,
    #[serde(borrow)]
    pub inputs: First<InputOutline<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an input object")]
pub struct InputOutline<'a> {
    #[serde(borrow)]
    pub shape: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(expecting = "an input object")]
pub struct Input<'a> {
    #[serde(borrow)]
    pub name: &'a RawValue,
    #[serde(borrow)]
    pub shape: &'a RawValue,
    #[serde(borrow)]
    pub datatype: &'a RawValue,
    #[serde(borrow)]
    pub parameters: Option<Parameters<'a>>,
    #[serde(borrow)]
    pub data: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(expecting = "an output object")]
pub struct Output<'a> {
    #[serde(borrow)]
    pub name: &'a RawValue,
    #[serde(borrow)]
    pub parameters: Option<Parameters<'a>>,
}

/// Those of a request, an input and an output. Others are ignored, as the protocol leaves them to
/// each server.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(expecting = "an object of parameters")]
pub struct Parameters<'a> {
    /// In microseconds, with 0 for none.
    pub timeout: Option<u64>,
    pub binary_data_output: Option<bool>,
    pub binary_data_size: Option<usize>,
    pub binary_data: Option<bool>,
    // Only a model that has sequences looks at these, so for another they may be anything.
    #[serde(borrow)]
    sequence_id: Option<&'a RawValue>,
    #[serde(borrow)]
    sequence_start: Option<&'a RawValue>,
    #[serde(borrow)]
    sequence_end: Option<&'a RawValue>,
    classification: Option<IgnoredAny>,
    shared_memory_region: Option<IgnoredAny>,
}

/// An array of at most `MAX` items.
pub struct Bounded<T, const MAX: usize>(pub Vec<T>);

/// The first item of an array, with the others skipped.
pub struct First<T>(pub Option<T>);

impl Parameters<'_> {
    pub fn sequence(&self) -> Result<Option<SequenceStep>, Refusal> {
        let id = match self.sequence_id {
            Some(id) if id.get().starts_with('"') => {
                Some(SequenceId::Text(field("sequence_id", id)?))
            }
            Some(id) => Some(SequenceId::Number(field("sequence_id", id)?)),
            None => None,
        };
        let flag = |name, text: Option<&RawValue>| text.map_or(Ok(false), |it| field(name, it));
        let is_start = flag("sequence_start", self.sequence_start)?;
        SequenceStep::new(id, is_start, flag("sequence_end", self.sequence_end)?)
    }
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Refusal> {
    let refuse =
        |cause: String| Refusal::bad_request(format!("the body is no inference request: {cause}"));
    let json = tenon_ir::text::decode(json).map_err(refuse)?.as_bytes();
    check_bounds(json).map_err(refuse)?;
    serde_json::from_slice(json).map_err(|error| {
        let hint = "; send NaN and infinities as strings or as binary data";
        refuse(format!("{error}{}", if is_at_bare_float(json, &error) { hint } else { "" }))
    })
}

/// Parses a field that was kept as text.
pub fn field<'a, T: Deserialize<'a>>(name: &str, text: &'a RawValue) -> Result<T, Refusal> {
    T::deserialize(text).map_err(|error| Refusal::bad_request(format!("{name}: {error}")))
}

/// To ignore these extensions would be to answer another question than the one asked.
pub fn supported(parameters: Option<Parameters<'_>>) -> Result<Parameters<'_>, Refusal> {
    let parameters = parameters.unwrap_or_default();
    if parameters.classification.is_some() {
        return Err(no_classification());
    }
    if parameters.shared_memory_region.is_some() {
        return Err(no_shared_memory());
    }
    Ok(parameters)
}

/// Bounds what the parser allocates by itself. Whether the text is JSON at all is for the parser to
/// say.
fn check_bounds(json: &[u8]) -> Result<(), String> {
    let mut depth = 0usize;
    // The depth around the array of a tensor's data, while that is open.
    let mut around_data = None;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'[' | b'{' if depth == MAX_DEPTH => {
                return Err(format!("it nests deeper than the limit of {MAX_DEPTH}"));
            }
            b'[' | b'{' => {
                let before = &json[..json.len() - bytes.len() - 1];
                if around_data.is_none() && *byte == b'[' && ends_in_data_key(before) {
                    around_data = Some(depth);
                }
                depth += 1;
            }
            b']' | b'}' => {
                depth = depth.saturating_sub(1);
                around_data.take_if(|around| *around == depth);
            }
            b'"' => {
                let left_at_start = bytes.len();
                while let Some(b'\\') = bytes.find(|byte| matches!(byte, b'"' | b'\\')) {
                    bytes.next();
                }
                if around_data.is_none() && left_at_start - bytes.len() > MAX_STRING_BYTES {
                    return Err(format!(
                        "a string is longer than the limit of {MAX_STRING_BYTES} bytes"
                    ));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Wherever a member has that key, its value is kept as text or skipped.
fn ends_in_data_key(json: &[u8]) -> bool {
    let key = json.trim_ascii_end().strip_suffix(b":");
    key.is_some_and(|key| key.trim_ascii_end().ends_with(br#""data""#))
}

/// Python writes NaN and the infinities without quotes, which is not JSON.
fn is_at_bare_float(json: &[u8], error: &serde_json::Error) -> bool {
    let line = json.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1));
    let rest = line.and_then(|line| line.get(error.column().saturating_sub(1)..));
    rest.is_some_and(|rest| rest.starts_with(b"NaN") || rest.starts_with(b"Infinity"))
}

impl<'de, T: Deserialize<'de>, const MAX: usize> Deserialize<'de> for Bounded<T, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(BoundedVisitor(PhantomData))
    }
}

struct BoundedVisitor<T, const MAX: usize>(PhantomData<T>);

impl<'de, T: Deserialize<'de>, const MAX: usize> Visitor<'de> for BoundedVisitor<T, MAX> {
    type Value = Bounded<T, MAX>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element()? {
            if items.len() == MAX {
                return Err(Error::custom(format_args!(
                    "an array is above the limit of {MAX} items"
                )));
            }
            items.try_reserve(1).map_err(Error::custom)?;
            items.push(item);
        }
        Ok(Bounded(items))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for First<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(FirstVisitor(PhantomData))
    }
}

struct FirstVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for FirstVisitor<T> {
    type Value = First<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let first = array.next_element()?;
        while array.next_element::<IgnoredAny>()?.is_some() {}
        Ok(First(first))
    }
}
