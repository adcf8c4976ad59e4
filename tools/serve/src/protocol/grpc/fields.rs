//! Walks the fields of a protobuf message where they lie.
//!
//! A generated decoder builds every item of a repeated field before anything can count them, and
//! two bytes on the wire may become two hundred.

use prost::encoding::{WireType, decode_key, decode_varint};

use crate::refusal::Refusal;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub number: u32,
    wire_type: WireType,
    /// Without its key and length. So a number that comes alone reads as a packed run of one.
    pub payload: &'a [u8],
}

/// The fields in the order of the wire. One that is malformed is the last.
pub fn fields(mut message: &[u8]) -> impl Iterator<Item = Result<Field<'_>, Refusal>> {
    std::iter::from_fn(move || {
        let field = (!message.is_empty()).then(|| take_field(&mut message))?;
        if field.is_none() {
            message = &[];
        }
        Some(field.ok_or_else(malformed))
    })
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Option<Field<'a>> {
    let (number, wire_type) = decode_key(rest).ok()?;
    let length = match wire_type {
        WireType::Varint => rest.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1,
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::LengthDelimited => decode_varint(rest).ok()?.try_into().ok()?,
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some(Field { number, wire_type, payload: rest.split_off(..length)? })
}

impl<'a> Field<'a> {
    /// Bytes, or a message.
    pub fn bytes(self) -> Result<&'a [u8], Refusal> {
        self.packed(WireType::LengthDelimited)
    }

    /// The items of a repeated field whose single items have this type.
    pub fn packed(self, item: WireType) -> Result<&'a [u8], Refusal> {
        let fits = self.wire_type == item || self.wire_type == WireType::LengthDelimited;
        if fits { Ok(self.payload) } else { Err(malformed()) }
    }

    pub fn varints(self) -> Result<impl Iterator<Item = Result<u64, Refusal>>, Refusal> {
        let mut rest = self.packed(WireType::Varint)?;
        Ok(std::iter::from_fn(move || {
            (!rest.is_empty()).then(|| decode_varint(&mut rest).map_err(|_| malformed()))
        }))
    }
}

pub fn malformed() -> Refusal {
    Refusal::bad_request("the message is no inference request: its protobuf is malformed")
}
