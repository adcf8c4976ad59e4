//! Comparing, measuring, cutting and joining strings.

use tenon_runtime::host::Tally;

use crate::Result;
use crate::call::{Call, WORK_PER_ELEMENT, find, tensor};
use crate::unicode::continues_a_character;

/// As C's `isspace`, which unlike Rust takes the vertical tab.
#[inline]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | b' ')
}

pub fn equal(call: &mut Call) -> Result {
    let mut others = call.strings(1)?;
    call.number_for_each(|string, offset, tally| {
        let other = others.get(offset)?;
        tally.spend(string.len().min(other.len()))?;
        Ok(string == other)
    })
}

pub fn length(call: &mut Call, unicode: bool) -> Result {
    call.number_for_each(|string, _, tally| {
        if !unicode {
            return Ok(string.len() as i64);
        }
        let mut count = 0;
        for stride in string.chunks(Tally::STRIDE) {
            tally.spend(stride.len())?;
            count += stride.iter().filter(|&&byte| !continues_a_character(byte)).count();
        }
        Ok(count as i64)
    })
}

pub fn slice(call: &mut Call, unicode: bool) -> Result {
    let starts = call.numbers::<i64>(1)?;
    let lengths = call.numbers::<i64>(2)?;
    call.string_for_each(|string, offset, writer, tally| {
        let rest = &string[prefix_len(tally, string, starts.get(offset), unicode)?..];
        let len = prefix_len(tally, rest, lengths.get(offset), unicode)?;
        writer.append_prefix(tally, rest, len)
    })
}

/// How many bytes the first `units` of a string take.
#[inline]
fn prefix_len(tally: &mut Tally, string: &[u8], units: i64, unicode: bool) -> Result<usize> {
    let units = units.max(0) as usize;
    if !unicode || units == 0 {
        return Ok(units.min(string.len()));
    }
    let mut begun = 0;
    find(tally, string, |byte| {
        begun += usize::from(!continues_a_character(byte));
        begun > units
    })
}

pub fn join(call: &mut Call) -> Result {
    let mut parts = call.strings(0)?;
    let starts = call.numbers::<i64>(1)?;
    let ends = call.numbers::<i64>(2)?;
    let mut separators = call.strings(3)?;
    call.tabulate_strings(call.common_shape(1)?, |offset, writer, tally| {
        let start = starts.get(offset);
        let end = ends.get(offset);
        let count = parts.len();
        if start < 0 || start > end || end > count as i64 {
            fail!("the range from {start} to {end} does not lie within {count} strings");
        }
        let separator = separators.get(offset)?;
        for position in start..end {
            tally.spend(WORK_PER_ELEMENT)?;
            if position > start {
                writer.append(tally, separator)?;
            }
            writer.append(tally, parts.get(position as usize)?)?;
        }
        Ok(())
    })
}

pub fn case(call: &mut Call, upper: bool) -> Result {
    call.string_for_each(|string, _, writer, tally| {
        if upper {
            writer.append_mapped(tally, string, u8::to_ascii_uppercase)
        } else {
            writer.append_mapped(tally, string, u8::to_ascii_lowercase)
        }
    })
}

pub fn strip(call: &mut Call) -> Result {
    call.string_for_each(|string, _, writer, tally| {
        let stripped = stripped(tally, string)?;
        writer.append(tally, stripped)
    })
}

pub fn stripped<'s>(tally: &mut Tally, string: &'s [u8]) -> Result<&'s [u8]> {
    let mut rest = &string[find(tally, string, |byte| !is_space(byte))?..];
    while let [before @ .., last] = rest
        && is_space(*last)
    {
        tally.spend(1)?;
        rest = before;
    }
    Ok(rest)
}

pub fn bytes(call: &mut Call) -> Result {
    let mut strings = call.strings(0)?;
    let mut total: usize = 0;
    for offset in 0..strings.len() {
        call.tally.spend(WORK_PER_ELEMENT)?;
        total = total.saturating_add(strings.get(offset)?.len());
    }
    let mut bytes = call.tally.vector::<u8>(total)?;
    for offset in 0..strings.len() {
        call.tally.spend(WORK_PER_ELEMENT)?;
        for stride in strings.get(offset)?.chunks(Tally::STRIDE) {
            call.tally.spend(stride.len())?;
            bytes.extend_from_slice(stride);
        }
    }
    tensor(&[total], bytes)
}
