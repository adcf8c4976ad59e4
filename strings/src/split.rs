//! `core.string_split`.

use std::ops::Range;

use memchr::memmem::Finder;
use tenon_ir::ops::strings::PIECE_COLUMNS;
use tenon_runtime::host::Tally;

use crate::Result;
use crate::call::{Call, WORK_PER_ELEMENT, find, tensor};
use crate::text::is_space;

/// The rows that describe the pieces of strings.
#[derive(Default)]
pub struct Pieces {
    rows: Vec<i64>,
    string: i64,
    /// The position of the next piece among those of its string.
    ordinal: i64,
}

impl Pieces {
    /// Adds a piece of the current string, with what its last two columns hold.
    #[inline]
    pub fn push(&mut self, tally: &mut Tally, start: usize, last_column: i64) -> Result<()> {
        tally.spend(WORK_PER_ELEMENT)?;
        tally.reserve(&mut self.rows, PIECE_COLUMNS)?;
        self.rows.extend_from_slice(&[self.string, self.ordinal, start as i64, last_column]);
        self.ordinal += 1;
        Ok(())
    }

    pub fn end_string(&mut self, tally: &mut Tally) -> Result<()> {
        self.string += 1;
        self.ordinal = 0;
        tally.spend(WORK_PER_ELEMENT)
    }

    pub fn finish(self) -> Result {
        tensor(&[self.rows.len() / PIECE_COLUMNS, PIECE_COLUMNS], self.rows)
    }
}

/// Where strings are cut.
enum Cuts<'a> {
    /// Runs of white space, of which those at either end of a string cut nothing off.
    WhiteSpace,
    Substring(Finder<'a>),
    /// Each byte whose entry is set.
    AnyByte([bool; 256]),
    BetweenBytes,
}

impl<'a> Cuts<'a> {
    fn new(tally: &mut Tally, separator: &'a [u8], at_any_byte: bool) -> Result<Self> {
        Ok(match (at_any_byte, separator.is_empty()) {
            (false, true) => Self::WhiteSpace,
            (false, false) => Self::Substring(Finder::new(separator)),
            (true, true) => Self::BetweenBytes,
            (true, false) => {
                let mut is_separator = [false; 256];
                for &byte in separator {
                    tally.spend(1)?;
                    is_separator[usize::from(byte)] = true;
                }
                Self::AnyByte(is_separator)
            }
        })
    }

    /// Where the first piece starts, if there is one.
    fn first_piece(&self, tally: &mut Tally, string: &[u8]) -> Result<Option<usize>> {
        let start = match self {
            Self::Substring(_) => return Ok(Some(0)),
            Self::WhiteSpace => find(tally, string, |byte| !is_space(byte))?,
            Self::AnyByte(_) | Self::BetweenBytes => 0,
        };
        Ok((start < string.len()).then_some(start))
    }

    /// The bytes that lie between the piece that `rest` starts with and the next one.
    #[inline]
    fn next(&self, tally: &mut Tally, rest: &[u8]) -> Result<Option<Range<usize>>> {
        Ok(match self {
            Self::WhiteSpace if rest.is_empty() => None,
            Self::WhiteSpace => {
                let start = find(tally, rest, is_space)?;
                Some(start..start + find(tally, &rest[start..], |byte| !is_space(byte))?)
            }
            Self::Substring(finder) => {
                let cut = finder.find(rest).map(|start| start..start + finder.needle().len());
                tally.spend(cut.as_ref().map_or(rest.len(), |cut| cut.end))?;
                cut
            }
            Self::AnyByte(is_separator) => {
                let start = find(tally, rest, |byte| is_separator[usize::from(byte)])?;
                (start < rest.len()).then_some(start..start + 1)
            }
            Self::BetweenBytes => (rest.len() > 1).then_some(1..1),
        })
    }
}

pub fn split(call: &mut Call, at_any_byte: bool, skip_empty: bool) -> Result {
    let mut strings = call.strings(0)?;
    let cuts = Cuts::new(call.tally, call.strings(1)?.get(0)?, at_any_byte)?;
    let max_splits = Some(call.numbers::<i64>(2)?.get(0)).filter(|&most| most > 0);
    let tally = &mut *call.tally;
    let mut pieces = Pieces::default();
    for offset in 0..strings.len() {
        let string = strings.get(offset)?;
        if matches!(cuts, Cuts::WhiteSpace) && max_splits.is_none() {
            push_words(tally, string, &mut pieces)?;
            pieces.end_string(tally)?;
            continue;
        }
        let mut next_piece = cuts.first_piece(tally, string)?;
        let mut splits = 0;
        while let Some(start) = next_piece {
            let rest = &string[start..];
            let is_remainder = Some(splits) == max_splits;
            let cut = if is_remainder { None } else { cuts.next(tally, rest)? };
            splits += 1;
            next_piece = cut.as_ref().map(|cut| start + cut.end);
            let len = cut.map_or(rest.len(), |cut| cut.start);
            // TensorFlow gives the remainder after the last cut at white space even if it is empty.
            let is_trailing_space = matches!(cuts, Cuts::WhiteSpace) && !is_remainder;
            if len > 0 || !(skip_empty || is_trailing_space) {
                pieces.push(tally, start, len as i64)?;
            } else {
                tally.spend(1)?;
            }
        }
        pieces.end_string(tally)?;
    }
    pieces.finish()
}

/// The usual split, at all white space. It finds the edges of words as the bits of a mask, since a
/// test of each byte in turn is mispredicted at every edge.
fn push_words(tally: &mut Tally, string: &[u8], pieces: &mut Pieces) -> Result<()> {
    const BLOCK_BYTES: usize = u64::BITS as usize;

    let (blocks, tail) = string.as_chunks();
    // A blank after the string ends its last word.
    let mut last_block = [b' '; BLOCK_BYTES];
    last_block[..tail.len()].copy_from_slice(tail);
    let mut word_start = None;
    for (index, block) in blocks.iter().chain([&last_block]).enumerate() {
        tally.spend(BLOCK_BYTES)?;
        let in_words = mask_of(block.map(|byte| u8::from(!is_space(byte))));
        let mut edges = in_words ^ (in_words << 1 | u64::from(word_start.is_some()));
        while edges != 0 {
            let edge = index * BLOCK_BYTES + edges.trailing_zeros() as usize;
            edges &= edges - 1;
            match word_start.take() {
                Some(start) => pieces.push(tally, start, (edge - start) as i64)?,
                None => word_start = Some(edge),
            }
        }
    }
    Ok(())
}

/// A bit for each flag, which is 0 or 1. The first is the lowest.
#[inline]
fn mask_of(flags: [u8; 64]) -> u64 {
    // The product has the low bit of each of eight bytes in its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let eight = |flags: [u8; 8]| (u64::from_le_bytes(flags).wrapping_mul(GATHER) >> 56) as u8;
    u64::from_le_bytes(std::array::from_fn(|group| eight(flags.as_chunks().0[group])))
}
