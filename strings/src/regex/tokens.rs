//! `core.regex_tokens`.
//!
//! The engines prefer matches as Perl does. That finds where the longest match starts too, and a
//! second search from there, which prefers none, finds where it ends.

use std::ops::Range;

use regex_automata::{MatchKind, meta};
use tenon_runtime::host::Tally;

use super::paced::Goal;
use super::{Regex, Searcher, first_character_len, parse, quick_engine};
use crate::Result;
use crate::call::{Call, find};
use crate::split::Pieces;
use crate::unicode::continues_a_character;

pub struct Tokenizer {
    regex: Regex,
    longest: meta::Regex,
    /// In characters, and at least 1.
    min_length: usize,
    /// Whether the pattern matches separators, rather than tokens.
    between: bool,
}

impl Tokenizer {
    pub fn new(
        pattern: &str,
        min_length: usize,
        between: bool,
    ) -> std::result::Result<Self, String> {
        let tree = parse("", pattern, "")?;
        Ok(Self {
            regex: Regex::compile(pattern, &tree)?,
            longest: quick_engine(pattern, &tree, MatchKind::All)?,
            min_length: min_length.max(1),
            between,
        })
    }

    pub fn tokens(&self, call: &mut Call) -> Result {
        let mut strings = call.strings(0)?;
        let mut searcher = Searcher::new(&self.regex);
        let mut pieces = Pieces::default();
        for offset in 0..strings.len() {
            self.push_tokens(call.tally, &mut searcher, strings.get(offset)?, &mut pieces)?;
            pieces.end_string(call.tally)?;
        }
        pieces.finish()
    }

    fn push_tokens(
        &self,
        tally: &mut Tally,
        searcher: &mut Searcher,
        text: &[u8],
        pieces: &mut Pieces,
    ) -> Result<()> {
        let mut start = 0;
        while start < text.len() {
            let found = match self.longest_match(tally, searcher, text, start)? {
                Some(found) => found,
                None => text.len()..text.len(),
            };
            let token = if self.between { start..found.start } else { found.clone() };
            let is_token = self.is_long_enough(tally, &text[token.clone()])?;
            if is_token {
                pieces.push(tally, token.start, token.len() as i64)?;
            }
            let is_consumed = if self.between { !found.is_empty() } else { is_token };
            start = if is_consumed {
                found.end
            } else {
                found.start + first_character_len(&text[found.start..])
            };
        }
        Ok(())
    }

    fn longest_match(
        &self,
        tally: &mut Tally,
        searcher: &mut Searcher,
        text: &[u8],
        start: usize,
    ) -> Result<Option<Range<usize>>> {
        match searcher.find(tally, text, start, 1)? {
            // A class of single bytes has matches of only one length.
            Some(first) if self.regex.single_bytes.is_none() => {
                searcher.search(tally, &self.longest, Goal::LongestHere, text, first.start, 1)
            }
            first => Ok(first),
        }
    }

    fn is_long_enough(&self, tally: &mut Tally, token: &[u8]) -> Result<bool> {
        let mut characters = 0;
        let enough_at = find(tally, token, |byte| {
            characters += usize::from(!continues_a_character(byte));
            characters >= self.min_length
        })?;
        Ok(enough_at < token.len())
    }
}

#[cfg(test)]
mod tests {
    use tenon_runtime::host::Controls;

    use super::*;

    #[test]
    fn the_longest_match_wins_in_the_quick_engines_and_in_the_simulation() {
        let cases = [
            ("a|ab|abc", "xabcd", Some(1..4)),
            ("a+?", "baaab", Some(1..4)),
            ("(a|ab)(c|bcd)?", "abcd", Some(0..4)),
            ("b|abc?", "abb", Some(0..2)),
            (r"\b\w\w+\b", "a béb cd", Some(7..9)),
            ("b*", "abb", Some(0..0)),
            ("[ ,]", "a, b", Some(1..2)),
            ("z", "abc", None),
        ];
        let controls = Controls::new();
        let tally = &mut Tally::new(&controls, 0);
        for (pattern, text, expected) in cases {
            let tokenizer = Tokenizer::new(pattern, 1, false).unwrap();
            for max_unpolled_work in [0, usize::MAX] {
                let searcher =
                    &mut Searcher { max_unpolled_work, ..Searcher::new(&tokenizer.regex) };
                let found = tokenizer.longest_match(tally, searcher, text.as_bytes(), 0).unwrap();
                assert_eq!(found, expected, "{pattern} in {text:?}");
            }
        }
    }
}
