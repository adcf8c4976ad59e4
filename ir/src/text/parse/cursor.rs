//! The tokens of the text, read on demand: `4x?xf32` and `0x4xf32` cannot be split without knowing
//! that a type is due.

use std::sync::Arc;

use crate::text::{continues_identifier, starts_identifier};
use crate::{Diagnostic, Loc};

pub(super) type Parsed<T> = Result<T, Diagnostic>;

/// A place in the text: always the start of a token, or the end.
pub(super) struct Cursor<'a> {
    file: Arc<str>,
    text: &'a str,
    line_starts: Vec<usize>,
    offset: usize,
    /// Where the last token ended.
    previous_end: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(file: &str, text: &'a str) -> Self {
        let line_starts =
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut cursor = Self { file: file.into(), text, line_starts, offset: 0, previous_end: 0 };
        cursor.advance(0);
        cursor
    }

    pub(super) fn offset(&self) -> usize {
        self.offset
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// The offsets of the lines that start with `prefix`.
    pub(super) fn lines_starting_with(&self, prefix: &str) -> Vec<usize> {
        self.line_starts
            .iter()
            .copied()
            .filter(|&start| self.text[start..].starts_with(prefix))
            .collect()
    }

    /// Moves to an offset that was visited before, and returns what [`Self::restore`] needs to come
    /// back.
    pub(super) fn jump(&mut self, offset: usize) -> (usize, usize) {
        let here = (self.offset, self.previous_end);
        self.offset = offset;
        here
    }

    pub(super) fn restore(&mut self, place: (usize, usize)) {
        (self.offset, self.previous_end) = place;
    }

    /// Takes `length` bytes, and skips the space and comments after them.
    pub(super) fn advance(&mut self, length: usize) -> &'a str {
        let (token, mut rest) = self.rest().split_at(length);
        self.previous_end = self.offset + length;
        while let Some(comment) = rest.trim_ascii_start().strip_prefix("//") {
            rest = comment.split_once('\n').map_or("", |(_, after)| after);
        }
        self.offset = self.text.len() - rest.trim_ascii_start().len();
        token
    }

    /// The text from `start` to the end of the last token.
    pub(super) fn spelled_since(&self, start: usize) -> Arc<str> {
        self.text[start..self.previous_end].replace("\r\n", "\n").into()
    }

    pub(super) fn is_on_new_line(&self) -> bool {
        self.text[self.previous_end..self.offset].contains('\n')
    }

    pub(super) fn sees(&self, punctuation: &str) -> bool {
        self.rest().starts_with(punctuation)
    }

    pub(super) fn eat(&mut self, punctuation: &str) -> bool {
        self.sees(punctuation) && !self.advance(punctuation.len()).is_empty()
    }

    pub(super) fn expect(&mut self, punctuation: &str) -> Parsed<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected(&format!("'{punctuation}'"))) }
    }

    /// The identifier that comes next, or nothing.
    pub(super) fn peek_word(&self) -> &'a str {
        if self.rest().bytes().next().is_some_and(starts_identifier) {
            self.peek_while(continues_identifier)
        } else {
            ""
        }
    }

    pub(super) fn word(&mut self, what: &str) -> Parsed<&'a str> {
        match self.peek_word().len() {
            0 => Err(self.expected(what)),
            length => Ok(self.advance(length)),
        }
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    /// The run of ASCII characters that `accept` takes.
    pub(super) fn peek_while(&self, accept: impl Fn(u8) -> bool) -> &'a str {
        &self.rest()[..self.rest().bytes().take_while(|&byte| accept(byte)).count()]
    }

    /// A name such as `%x`, `^bb0`, `#loc1` or `!tf.variant`, with its sigil.
    pub(super) fn prefixed_name(&mut self, sigil: char, what: &str) -> Parsed<&'a str> {
        let name = self.rest().strip_prefix(sigil).unwrap_or_default();
        match name.bytes().take_while(|&byte| continues_identifier(byte) || byte == b'-').count() {
            0 => Err(self.expected(what)),
            length => Ok(self.advance(1 + length)),
        }
    }

    pub(super) fn unsigned<T: std::str::FromStr>(&mut self, what: &str) -> Parsed<T> {
        let digits = self.peek_while(|byte| byte.is_ascii_digit());
        let number = digits.parse().map_err(|_| match digits {
            "" => self.expected(what),
            _ => self.error(format!("{what} is too large")),
        })?;
        self.advance(digits.len());
        Ok(number)
    }

    /// A number, `true` or `false`, as it is spelled. What it means depends on a type that comes
    /// later.
    pub(super) fn literal(&mut self) -> Parsed<&'a str> {
        match self
            .peek_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+'))
            .len()
        {
            0 => Err(self.expected("a number")),
            length => Ok(self.advance(length)),
        }
    }

    /// What stands between the quotes of a string, escapes included.
    pub(super) fn raw_string(&mut self) -> Parsed<&'a str> {
        if !self.sees("\"") {
            return Err(self.expected("a string"));
        }
        let length = string_length(self.rest())
            .ok_or_else(|| self.error("this string has no closing quote"))?;
        Ok(&self.advance(length)[1..length - 1])
    }

    /// A string of any bytes.
    pub(super) fn byte_string(&mut self) -> Parsed<Vec<u8>> {
        let start = self.offset;
        let raw = self.raw_string()?;
        unescape(raw.as_bytes())
            .ok_or_else(|| self.error_at(start, "unknown escape in this string"))
    }

    pub(super) fn string(&mut self) -> Parsed<String> {
        let start = self.offset;
        let bytes = self.byte_string()?;
        String::from_utf8(bytes).map_err(|_| self.error_at(start, "this string is not UTF-8"))
    }

    /// An identifier or a string.
    pub(super) fn name(&mut self, what: &str) -> Parsed<String> {
        if self.sees("\"") { self.string() } else { self.word(what).map(Into::into) }
    }

    /// Skips `<..>`, with whatever it holds, if that comes next.
    pub(super) fn skip_angled(&mut self) -> Parsed<()> {
        let start = self.offset;
        let mut depth = 0usize;
        while depth > 0 || self.offset == start && self.sees("<") {
            match self.rest().chars().next() {
                None => return Err(self.error_at(start, "this '<' is never closed")),
                Some('"') => self.raw_string()?,
                Some('-') if self.sees("->") => self.advance(2),
                Some(character) => {
                    depth = depth + usize::from(character == '<') - usize::from(character == '>');
                    self.advance(character.len_utf8())
                }
            };
        }
        Ok(())
    }

    pub(super) fn loc_at(&self, offset: usize) -> Loc {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let clamped = |number: usize| number.try_into().unwrap_or(u32::MAX);
        Loc::default().with_position(
            self.file.clone(),
            clamped(line),
            clamped(offset - self.line_starts[line - 1] + 1),
        )
    }

    pub(super) fn error_at(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(&self.loc_at(offset), message)
    }

    pub(super) fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.error_at(self.offset, message)
    }

    pub(super) fn expected(&self, what: &str) -> Diagnostic {
        match self.rest() {
            "" => self.error_at(self.previous_end, format!("expected {what}, but the text ends")),
            _ => self.error(format!("expected {what}")),
        }
    }
}

/// The length, with both quotes, of the string that `text` starts with.
fn string_length(text: &str) -> Option<usize> {
    let is_escaped = |at: usize| (at - text[..at].trim_end_matches('\\').len()) % 2 == 1;
    let end = text.match_indices('"').skip(1).map(|(at, _)| at).find(|&at| !is_escaped(at))?;
    (!text[..end].contains('\n')).then_some(end + 1)
}

fn unescape(mut raw: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(raw.len());
    loop {
        let (byte, length) = match raw {
            [] => return Some(bytes),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte @ (b'\\' | b'"'), ..] => (*byte, 2),
            [b'\\', rest @ ..] => (const_hex::decode_to_array::<_, 1>(rest.get(..2)?).ok()?[0], 3),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        raw = &raw[length..];
    }
}
