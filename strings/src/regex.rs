//! Regular expressions with the syntax and the meaning of RE2.
//!
//! A search takes time in proportion to the size of the automaton times the length of the text, at
//! worst. The engines of `regex-automata` cannot be interrupted, so they get the searches for which
//! that product is small. A [simulation](paced) of the same automaton, which polls, takes the rest.

mod paced;
mod syntax;
mod tokens;

use std::ops::Range;

use regex_automata::nfa::thompson::{self, NFA};
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Anchored, Input, MatchKind, meta};
use regex_syntax::hir::{Class, Hir, HirKind};
use tenon_runtime::host::{StringWriter, Tally};

use crate::Result;
use crate::call::{Call, find, shown};
use paced::{Goal, Simulation};
pub use tokens::Tokenizer;

/// The most states times bytes of a search that is not polled: some milliseconds at the very worst.
const MAX_UNPOLLED_WORK: usize = 1 << 20;
/// Starting a search takes about as long as looking at this many bytes.
const WORK_PER_SEARCH: usize = 32;
const MAX_PATTERN_BYTES: usize = 1 << 18;
const MAX_AUTOMATON_BYTES: usize = 8 << 20;
/// A rewrite can name the match and nine groups.
const MAX_GROUPS: usize = 10;

/// Where a group starts or ends, if it took part in the match.
type Slot = Option<NonMaxUsize>;

pub struct Regex {
    quick: meta::Regex,
    automaton: NFA,
    /// Which bytes match, if the pattern is one class of ASCII characters. Keras's for punctuation
    /// is, and has so many matches that starting an engine for each would take most of the time.
    single_bytes: Option<[bool; 256]>,
}

impl Regex {
    pub fn new(pattern: &str) -> std::result::Result<Self, String> {
        Self::compile(pattern, &parse("", pattern, "")?)
    }

    pub fn for_whole_strings(pattern: &str) -> std::result::Result<Self, String> {
        Self::compile(pattern, &parse(r"\A", pattern, r"\z")?)
    }

    fn compile(pattern: &str, tree: &Hir) -> std::result::Result<Self, String> {
        let limit = Some(MAX_AUTOMATON_BYTES);
        let automaton = NFA::compiler()
            .configure(thompson::Config::new().utf8(false).nfa_size_limit(limit))
            .build_from_hir(tree)
            .map_err(|_| too_large(pattern))?;
        let quick = quick_engine(pattern, tree, MatchKind::LeftmostFirst)?;
        Ok(Self { quick, automaton, single_bytes: ascii_class(tree) })
    }

    pub fn matches(&self, call: &mut Call) -> Result {
        let mut searcher = Searcher::new(self);
        call.number_for_each(|string, _, tally| Ok(searcher.find(tally, string, 0, 1)?.is_some()))
    }

    pub fn replace(&self, call: &mut Call, all: bool) -> Result {
        let mut rewrites = call.strings(1)?;
        let mut searcher = Searcher::new(self);
        call.string_for_each(|string, offset, writer, tally| {
            let rewrite = Rewrite::new(tally, rewrites.get(offset)?)?;
            // RE2 leaves the string alone if the rewrite names a group that the pattern lacks. With a
            // bad escape it does so too, but for `all` it takes the rewrite as far as that.
            let is_usable =
                rewrite.groups <= self.quick.captures_len() && (all || rewrite.is_whole);
            if !is_usable {
                return writer.append(tally, string);
            }
            searcher.replace(tally, string, &rewrite, all, writer)
        })
    }
}

/// Parses a pattern, between two anchors or none.
fn parse(before: &str, pattern: &str, after: &str) -> std::result::Result<Hir, String> {
    if pattern.len() > MAX_PATTERN_BYTES {
        let cause = format!("it is longer than the limit of {MAX_PATTERN_BYTES} bytes");
        return Err(refusal(pattern, &cause));
    }
    let translated = syntax::translate(pattern).map_err(|cause| refusal(pattern, cause))?;
    // The text is any bytes, and `\C` matches one inside a character.
    let options = regex_automata::util::syntax::Config::new().utf8(false);
    regex_automata::util::syntax::parse_with(&format!("{before}(?:{translated}){after}"), &options)
        // The lines before the last one draw the translation, which is not what the model has.
        .map_err(|error| refusal(pattern, error.to_string().rsplit("error: ").next().unwrap_or("")))
}

fn quick_engine(
    pattern: &str,
    tree: &Hir,
    kind: MatchKind,
) -> std::result::Result<meta::Regex, String> {
    let config = meta::Config::new()
        .match_kind(kind)
        .utf8_empty(false)
        .nfa_size_limit(Some(MAX_AUTOMATON_BYTES));
    meta::Builder::new().configure(config).build_from_hir(tree).map_err(|_| too_large(pattern))
}

fn too_large(pattern: &str) -> String {
    refusal(pattern, &format!("it needs more than {MAX_AUTOMATON_BYTES} bytes"))
}

fn refusal(pattern: &str, cause: &str) -> String {
    format!("the pattern {} is refused: {cause}", shown(pattern.as_bytes()))
}

fn ascii_class(tree: &Hir) -> Option<[bool; 256]> {
    let HirKind::Class(Class::Unicode(class)) = tree.kind() else {
        return None;
    };
    let mut is_member = [false; 256];
    for range in class.to_byte_class()?.iter() {
        is_member[usize::from(range.start())..=usize::from(range.end())].fill(true);
    }
    Some(is_member)
}

/// What a match is replaced by.
struct Rewrite<'r> {
    /// Each backslash in it is followed by a digit or by another backslash.
    template: &'r [u8],
    /// Whether that is all that was given.
    is_whole: bool,
    /// One more than the highest group that is named, the match being group 0.
    groups: usize,
}

impl<'r> Rewrite<'r> {
    fn new(tally: &mut Tally, given: &'r [u8]) -> Result<Self> {
        let mut rewrite = Self { template: given, is_whole: true, groups: 1 };
        let mut bytes = given.iter().enumerate();
        while let Some((offset, &byte)) = bytes.next() {
            tally.spend(1)?;
            if byte != b'\\' {
                continue;
            }
            match bytes.next() {
                Some((_, digit @ b'0'..=b'9')) => {
                    rewrite.groups = rewrite.groups.max(usize::from(digit - b'0') + 1);
                }
                Some((_, b'\\')) => {}
                _ if rewrite.is_whole => {
                    rewrite.template = &given[..offset];
                    rewrite.is_whole = false;
                }
                _ => {}
            }
        }
        Ok(rewrite)
    }
}

/// The searches of one call.
struct Searcher<'r> {
    regex: &'r Regex,
    /// Those of the last match.
    slots: [Slot; 2 * MAX_GROUPS],
    /// Most calls need none.
    simulation: Option<Simulation<'r>>,
    max_unpolled_work: usize,
}

impl<'r> Searcher<'r> {
    fn new(regex: &'r Regex) -> Self {
        Self { regex, slots: [None; _], simulation: None, max_unpolled_work: MAX_UNPOLLED_WORK }
    }

    /// The first match from `start` on. It also finds where the first `groups` are.
    #[inline]
    fn find(
        &mut self,
        tally: &mut Tally,
        text: &[u8],
        start: usize,
        groups: usize,
    ) -> Result<Option<Range<usize>>> {
        if let Some(is_member) = &self.regex.single_bytes {
            let found = start + find(tally, &text[start..], |byte| is_member[usize::from(byte)])?;
            self.slots[..2].copy_from_slice(&[found, found + 1].map(NonMaxUsize::new));
            return Ok(self.group(0).filter(|_| found < text.len()));
        }
        self.search(tally, &self.regex.quick, Goal::First, text, start, groups)
    }

    /// Searches with `quick`, which must have been built for this goal, or else by simulation.
    #[inline]
    fn search(
        &mut self,
        tally: &mut Tally,
        quick: &meta::Regex,
        goal: Goal,
        text: &[u8],
        start: usize,
        groups: usize,
    ) -> Result<Option<Range<usize>>> {
        let automaton = &self.regex.automaton;
        let slots = &mut self.slots[..2 * groups];
        let worst_case = (text.len() - start + 1).saturating_mul(automaton.states().len());
        let is_found = if worst_case <= self.max_unpolled_work {
            tally.spend(WORK_PER_SEARCH + worst_case)?;
            slots.fill(None);
            let anchored = if goal == Goal::LongestHere { Anchored::Yes } else { Anchored::No };
            quick.search_slots(&Input::new(text).range(start..).anchored(anchored), slots).is_some()
        } else {
            let simulation = match &mut self.simulation {
                Some(simulation) => simulation,
                none => none.insert(Simulation::new(tally, automaton)?),
            };
            simulation.search(tally, goal, text, start, slots)?
        };
        Ok(self.group(0).filter(|_| is_found))
    }

    fn group(&self, number: usize) -> Option<Range<usize>> {
        Some(self.slots[2 * number]?.get()..self.slots[2 * number + 1]?.get())
    }

    fn replace(
        &mut self,
        tally: &mut Tally,
        text: &[u8],
        rewrite: &Rewrite,
        all: bool,
        writer: &mut StringWriter,
    ) -> Result<()> {
        let mut copied = 0;
        let mut start = 0;
        let mut has_matched = false;
        while start <= text.len()
            && let Some(found) = self.find(tally, text, start, rewrite.groups)?
        {
            // An empty match does not count where the one before it ended.
            if has_matched && found == (copied..copied) {
                start = copied + first_character_len(&text[copied..]);
                continue;
            }
            writer.append(tally, &text[copied..found.start])?;
            self.expand(tally, text, rewrite.template, writer)?;
            has_matched = true;
            copied = found.end;
            start = found.end;
            if !all {
                break;
            }
        }
        writer.append(tally, &text[copied..])
    }

    /// Writes a rewrite for the last match.
    fn expand(
        &self,
        tally: &mut Tally,
        text: &[u8],
        mut template: &[u8],
        writer: &mut StringWriter,
    ) -> Result<()> {
        while let Some(backslash) = memchr::memchr(b'\\', template) {
            tally.spend(1)?;
            writer.append(tally, &template[..backslash])?;
            let escaped: &[u8] = match template[backslash + 1] {
                b'\\' => b"\\",
                digit => self.group(usize::from(digit - b'0')).map_or(&[], |group| &text[group]),
            };
            writer.append(tally, escaped)?;
            template = &template[backslash + 2..];
        }
        writer.append(tally, template)
    }
}

/// The bytes of the character that a text starts with, or else 1.
fn first_character_len(text: &[u8]) -> usize {
    let start = &text[..text.len().min(char::MAX_LEN_UTF8)];
    let first = start.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
    first.map_or(1, char::len_utf8)
}

#[cfg(test)]
mod tests {
    use tenon_runtime::host::Controls;

    use super::*;

    #[test]
    fn the_simulation_finds_what_the_quick_engines_do() {
        let patterns = [
            "",
            "a|ab|abc",
            "(a*)(ab)?(b*)",
            "(a+?)(b*?)c?",
            r"\b(\w+) (\w+)\b",
            "^|$",
            "(?m)^(.*)$",
            "(é|(b))+",
            r"(?i)\pL{2,3}",
            "(?:(a)|(b)|(c))*",
            r"\C\B",
            "[^a]",
            "(|a)+",
            "(a|ab)(c|bcd)",
        ];
        let texts: [&[u8]; 7] =
            [b"", b"abcd", b"aabb abc", "bébé É".as_bytes(), b"a\nb\n", b"\xffa\xc3", b"cab cab"];
        let controls = Controls::new();
        let tally = &mut Tally::new(&controls, 0);
        for pattern in patterns {
            let regex = Regex::new(pattern).unwrap();
            let groups = regex.quick.captures_len();
            let mut quick = Searcher::new(&regex);
            let mut paced = Searcher { max_unpolled_work: 0, ..Searcher::new(&regex) };
            for text in texts {
                for start in 0..=text.len() {
                    let expected = quick.find(tally, text, start, groups).unwrap();
                    let found = paced.find(tally, text, start, groups).unwrap();
                    assert_eq!(found, expected, "{pattern} in {text:?} from {start}");
                    for group in (0..groups).filter(|_| found.is_some()) {
                        assert_eq!(paced.group(group), quick.group(group), "{pattern} in {text:?}");
                    }
                }
            }
        }
    }

    #[test]
    fn what_re2_does_not_have_is_refused() {
        for pattern in
            ["a)(b", "(a", "[a", r"(a)\1", "(?=a)", r"\y", "a{1001}", "[b-a]", r"\p{No such}"]
        {
            let error = Regex::for_whole_strings(pattern).err().expect(pattern);
            assert!(error.contains("is refused: ") && !error.contains('\n'), "{error}");
        }
        assert!(Regex::new(r"((\pL{1000}){1000}){1000}").err().unwrap().contains("needs more"));
    }
}
