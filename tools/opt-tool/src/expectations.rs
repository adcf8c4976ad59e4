//! `--verify-diagnostics`: holds errors and remarks against the comments that announce them.
//!
//! `// expected-error {{text}}` announces an error on its own line whose message contains the text,
//! and `// expected-remark {{text}}` a remark. `@+1`, `@-1`, `@below` or `@above` before the braces
//! names another line, and `@unknown` a diagnostic that has none.

use tenon_ir::{Diagnostic, Loc};

const MARK: &str = "expected-";
const SYNTAX: &str = "expected 'expected-error' or 'expected-remark', then optionally '@' and a \
                      line, then '{{text}}'";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Severity {
    Error,
    Remark,
}

impl Severity {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Remark => "remark",
        }
    }
}

struct Expectation<'a> {
    severity: Severity,
    /// Counted from 1.
    line: Option<usize>,
    text: &'a str,
}

/// Whether any comment of a text announces a remark.
pub(crate) fn announces_remarks(text: &str) -> bool {
    text.lines()
        .filter_map(announcement)
        .any(|comment| comment.starts_with(Severity::Remark.name()))
}

/// One error for each diagnostic that was announced or produced, but not both.
pub(crate) fn mismatches(
    file: &str,
    text: &str,
    mut produced: Vec<(Severity, Diagnostic)>,
) -> Vec<Diagnostic> {
    let lines: Vec<_> = text.lines().collect();
    let mut unmet = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let Some(comment) = announcement(line) else {
            continue;
        };
        let column = line.len() - comment.len() - MARK.len() + 1;
        let loc = Loc::default().with_position(file, index as u32 + 1, column as u32);
        let Some(expected) = Expectation::parse(comment, index, &lines) else {
            unmet.push(Diagnostic::new(&loc, SYNTAX));
            continue;
        };
        if let Some(position) = produced.iter().position(|found| expected.matches(found)) {
            produced.remove(position);
        } else {
            let severity = expected.severity.name();
            let message = format!("expected {severity} \"{}\" was not produced", expected.text);
            unmet.push(Diagnostic::new(&loc, message));
        }
    }
    let unexpected = produced.into_iter().map(|(severity, found)| {
        Diagnostic::new(found.loc(), format!("unexpected {}: {}", severity.name(), found.message()))
    });
    unexpected.chain(unmet).collect()
}

/// What follows the mark, in a line whose comment starts with it.
fn announcement(line: &str) -> Option<&str> {
    let mut comments = line.match_indices("//").map(|(at, slashes)| &line[at + slashes.len()..]);
    comments.find_map(|comment| comment.trim_start().strip_prefix(MARK))
}

impl<'a> Expectation<'a> {
    /// Reads the announcement in line `index`, counted from 0.
    fn parse(comment: &'a str, index: usize, lines: &[&str]) -> Option<Self> {
        let severities = [Severity::Error, Severity::Remark];
        let severity = severities.into_iter().find(|known| comment.starts_with(known.name()))?;
        let rest = comment[severity.name().len()..].trim_end();
        let (place, text) = rest.strip_suffix("}}")?.split_once("{{")?;

        let announces_nothing = |&other: &usize| announcement(lines[other]).is_none();
        let target = match place.trim() {
            "" => Some(index),
            "@unknown" => None,
            "@below" => Some((index..lines.len()).find(announces_nothing)?),
            "@above" => Some((0..index).rfind(announces_nothing)?),
            offset => Some(index.checked_add_signed(offset.strip_prefix('@')?.parse().ok()?)?),
        };
        Some(Self { severity, line: target.map(|index| index.saturating_add(1)), text })
    }

    fn matches(&self, (severity, found): &(Severity, Diagnostic)) -> bool {
        let line = found.loc().position().map(|(_, line, _)| line as usize);
        *severity == self.severity
            && line == self.line
            && found.loc().describe(found.message()).contains(self.text)
    }
}
