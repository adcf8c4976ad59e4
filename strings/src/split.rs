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
