//! The ops that decode or encode UTF-8.
//!
//! An *ill-formed sequence* is what Unicode calls a maximal subpart: as much of a character as is
//! right, and at least one byte.

use tenon_runtime::host::Tally;

use crate::Result;
use crate::call::Call;
use crate::split::Pieces;

/// In place of the code point of an ill-formed sequence.
const ILL_FORMED: i64 = -1;
/// Changing the case of a character takes about as long as looking at this many bytes.
const WORK_PER_CASED_BYTE: usize = 8;

#[inline]
pub fn continues_a_character(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// Parts of a string that are short enough for one poll, and that decode as they do within it.
fn strides(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let mut len = rest.len();
        if len > Tally::STRIDE {
            // The lower case of a sigma depends on the rest of its word.
            let space = memchr::memrchr(b' ', &rest[..Tally::STRIDE]).map(|at| at + 1);
            let mut last_bytes = Tally::STRIDE + 1 - char::MAX_LEN_UTF8..=Tally::STRIDE;
            let boundary = last_bytes.rfind(|&at| !continues_a_character(rest[at]));
            len = space.or(boundary).unwrap_or(Tally::STRIDE);
        }
        rest.split_off(..len).filter(|stride| !stride.is_empty())
    })
}

pub fn case(call: &mut Call, upper: bool) -> Result {
    call.string_for_each(|string, _, writer, tally| {
        for stride in strides(string) {
            tally.spend(stride.len() * WORK_PER_CASED_BYTE)?;
            let text = String::from_utf8_lossy(stride);
            let changed = if upper { text.to_uppercase() } else { text.to_lowercase() };
            writer.append(tally, changed.as_bytes())?;
        }
        Ok(())
    })
}

pub fn simple_case(call: &mut Call, upper: bool) -> Result {
    let change = if upper { simple_uppercase } else { simple_lowercase };
    let change_ascii = if upper { u8::to_ascii_uppercase } else { u8::to_ascii_lowercase };
    call.string_for_each(|string, _, writer, tally| {
        for stride in strides(string) {
            if stride.is_ascii() {
                writer.append_mapped(tally, stride, change_ascii)?;
                continue;
            }
            tally.spend(stride.len() * WORK_PER_CASED_BYTE)?;
            let changed: String = String::from_utf8_lossy(stride).chars().map(change).collect();
            writer.append(tally, changed.as_bytes())?;
        }
        Ok(())
    })
}

/// The one full mapping to several characters, that of `İ`, starts with the simple one.
fn simple_lowercase(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn simple_uppercase(character: char) -> char {
    let mut full = character.to_uppercase();
    if full.len() == 1 {
        return full.next().unwrap_or(character);
    }
    // Of the characters that become several, only Greek's with an iota below have a simple mapping.
    let distance = match character {
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => 8,
        'ᾳ' | 'ῃ' | 'ῳ' => 9,
        _ => 0,
    };
    char::from_u32(u32::from(character) + distance).unwrap_or(character)
}

pub fn code_points(call: &mut Call) -> Result {
    let mut strings = call.strings(0)?;
    let mut pieces = Pieces::default();
    for offset in 0..strings.len() {
        let mut start = 0;
        for chunk in strides(strings.get(offset)?).flat_map(<[u8]>::utf8_chunks) {
            for character in chunk.valid().chars() {
                pieces.push(call.tally, start, u32::from(character).into())?;
                start += character.len_utf8();
            }
            if !chunk.invalid().is_empty() {
                pieces.push(call.tally, start, ILL_FORMED)?;
                start += chunk.invalid().len();
            }
        }
        pieces.end_string(call.tally)?;
    }
    pieces.finish()
}

pub fn from_code_point(call: &mut Call) -> Result {
    let code_points = call.numbers::<i32>(0)?;
    call.tabulate_strings(call.common_shape(0)?, |offset, writer, tally| {
        let code_point = code_points.get(offset);
        let Some(character) = char::from_u32(code_point.cast_unsigned()) else {
            fail!("{code_point} is no Unicode scalar value");
        };
        writer.append(tally, character.encode_utf8(&mut [0; char::MAX_LEN_UTF8]).as_bytes())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_stride_ends_inside_a_character() {
        for lead in 0..4 {
            let text = "a".repeat(lead) + &"𝄞".repeat(Tally::STRIDE);
            let parts = strides(text.as_bytes()).map(|stride| str::from_utf8(stride).unwrap());
            assert_eq!(parts.collect::<String>(), text);
        }
    }
}
