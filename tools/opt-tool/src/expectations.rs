//! `--verify-diagnostics`: holds errors against the comments that announce them.
//!
//! `// expected-error {{text}}` announces an error on its own line whose message contains the text.
//! `@+1`, `@-1`, `@below` or `@above` before the braces names another line, and `@unknown` an error
//! that has none.

use tenon_ir::{Diagnostic, Loc};

const MARK: &str = "expected-";

struct Expectation<'a> {
    line: Option<usize>,
    text: &'a str,
}

/// One diagnostic for each error that was announced or produced, but not both.
pub(crate) fn mismatches(
    file: &str,
    text: &str,
    mut produced: Option<Diagnostic>,
) -> Vec<Diagnostic> {
    let lines: Vec<_> = text.lines().collect();
    let mut mismatches = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let Some(comment) = announcement(line) else {
            continue;
        };
        let complaint = match Expectation::parse(comment, index, &lines) {
            Some(expected) if produced.take_if(|error| expected.matches(error)).is_some() => {
                continue;
            }
            Some(expected) => format!("expected error \"{}\" was not produced", expected.text),
            None => {
                "expected 'expected-error', then optionally '@' and a line, then '{{text}}'".into()
            }
        };
        let column = line.len() - comment.len() - MARK.len() + 1;
        mismatches.push(Diagnostic::new(
            &Loc::default().with_position(file, index as u32 + 1, column as u32),
            complaint,
        ));
    }
    let unexpected = produced.map(|error| {
        Diagnostic::new(error.loc(), format!("unexpected error: {}", error.message()))
    });
    unexpected.into_iter().chain(mismatches).collect()
}

/// What follows the mark, in a line whose comment starts with it.
fn announcement(line: &str) -> Option<&str> {
    line.match_indices("//").find_map(|(at, _)| line[at + 2..].trim_start().strip_prefix(MARK))
}

impl<'a> Expectation<'a> {
    fn parse(comment: &'a str, index: usize, lines: &[&str]) -> Option<Self> {
        let (place, text) =
            comment.strip_prefix("error")?.trim_end().strip_suffix("}}")?.split_once("{{")?;
        let is_plain = |&other: &usize| announcement(lines[other]).is_none();
        let target = match place.trim() {
            "" => Some(index),
            "@unknown" => None,
            "@below" => Some((index..lines.len()).find(is_plain)?),
            "@above" => Some((0..index).rfind(is_plain)?),
            offset => Some(index.checked_add_signed(offset.strip_prefix('@')?.parse().ok()?)?),
        };
        Some(Self { line: target.map(|index| index.saturating_add(1)), text })
    }

    fn matches(&self, error: &Diagnostic) -> bool {
        error.loc().position().map(|(_, line, _)| line as usize) == self.line
            && error.loc().describe(error.message()).contains(self.text)
    }
}
